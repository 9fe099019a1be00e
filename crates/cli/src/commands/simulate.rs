//! `rankscope simulate`: run an unmodified program on a machine that does not exist.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use rankscope_analysis::words;
use rankscope_engine::CollectiveSelector;
use rankscope_format::privacy::masked_command;
use rankscope_format::{Nanos, WorldRank};
use rankscope_simulator::{SimulatedProgram, SimulationEnd};

use crate::launch::{self, program, supervisor};
use crate::machine::MachineArgs;
use crate::output::{OutputArgs, TimelineArgs};
use crate::say;
use crate::simulation::{ended, judge, run_job};

const EXAMPLES: &str = "\
Examples:
  rankscope simulate -n 64 --latency 2us --bandwidth 25GBps -- lmp -in in.melt
  rankscope simulate -n 1024 --platform cluster.xml -o big -- ./app input.dat
  rankscope simulate -n 4 --platform here.xml --cfg smpi/simulate-computation:no -- python3 solve.py

The program's input and output are its own, and the summary goes to standard error. The exit status is the
program's, or 1 after a deadlock.";

const NO_MPI: &str = "\
nothing was simulated: no rank called MPI_Init. The usual reasons:
  - the program does not use MPI, or ended before MPI_Init;
  - its MPI is linked statically, or has another ABI than Open MPI's, MPICH's or the standard one;
  - a script or container dropped LD_PRELOAD and LD_AUDIT.";

/// Run an unmodified MPI program on a simulated cluster, with real results and simulated time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct SimulateArgs {
    /// How many ranks to start
    #[arg(short = 'n', long, alias = "np", value_name = "RANKS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(WorldRank::LIMIT)))]
    ranks: u32,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    timeline: TimelineArgs,

    /// Print no progress and no summary, unless the simulation fails
    #[arg(short, long)]
    quiet: bool,

    /// The program with its arguments, and no launcher. Further programs follow as `: -n RANKS PROGRAM`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    machine: MachineArgs,
}

pub fn execute(args: SimulateArgs) -> anyhow::Result<ExitCode> {
    if let Some(launcher) = launch::launcher_name(&args.command[0]) {
        bail!(
            "leave {launcher} out: `rankscope simulate -n {} ... -- ./app` starts the ranks itself",
            args.ranks
        );
    }
    let (programs, ranks) = programs(&args)?;
    programs.iter().try_for_each(|it| program::find(&it.command[0]).map(drop))?;
    rankscope_simulator::check_limits(ranks)?;
    let machine = args.machine.build(ranks, CollectiveSelector::OpenMpi)?;
    let new_run = args.output.create()?;
    if !args.quiet {
        new_run.announce();
    }
    let (began, budget) = (Instant::now(), args.timeline.budget());
    let (end, reached) = run_job((&args.machine, &machine), &programs, &new_run, budget, !args.quiet)?;
    let (took, simulated) = (Nanos(began.elapsed().as_nanos() as i64), reached.now.nanos());
    let [took, simulated] = [took, simulated].map(words::time);

    if let SimulationEnd::NoMpi { status } = end {
        match program::first_static(&args.command[..1]) {
            Some(program) => say(format_args!("nothing was simulated: {}", program::static_advice(&program))),
            None if status.success() => say(NO_MPI),
            None => say(format_args!("nothing was simulated: the program {} before MPI_Init", ended(status))),
        }
        new_run.discard();
        return Ok(supervisor::exit_like(status));
    }
    let (fault, status) = judge(end);
    let run = new_run.finish(|_| fault.is_none() && status.success());
    let concluded = match args.quiet && fault.is_none() {
        true => rankscope_symbols::store_symbols(&run).map_err(anyhow::Error::from),
        false => super::report::summarise(&run),
    };
    concluded.unwrap_or_else(|error| say(format_args!("{error:#}")));
    let run = run.display();
    match fault {
        Some(fault) => {
            say(format_args!("after {simulated} of simulated time, {fault}\nThe run so far is in {run}."))
        }
        None if args.quiet => {}
        None => say(format_args!(
            "simulated {simulated} in {took}, into {run}; for more, see `rankscope report {run} --full`"
        )),
    }
    Ok(supervisor::exit_like(status))
}

/// The programs of the command line, and the ranks of all. A `:` without `-n` is an argument like any other.
fn programs(args: &SimulateArgs) -> anyhow::Result<(Vec<SimulatedProgram<'_>>, u32)> {
    let (mut programs, mut rest, mut first, mut ranks) = (Vec::new(), &args.command[..], 0u32, args.ranks);
    loop {
        let starts_next =
            |pair: &[OsString]| pair[0] == ":" && ["-n", "-np", "--np"].iter().any(|it| pair[1] == *it);
        let (command, next) = rest.split_at(rest.windows(2).position(starts_next).unwrap_or(rest.len()));
        ensure!(!command.is_empty(), "program {} of the command line is missing", programs.len() + 1);
        let title = masked_command(command.iter().map(|word| word.to_string_lossy()));
        programs.push(SimulatedProgram { first_rank: WorldRank(first), command, title });
        first = first.saturating_add(ranks);
        ensure!(first <= WorldRank::LIMIT, "the programs have more than {} ranks together", WorldRank::LIMIT);
        if next.is_empty() {
            return Ok((programs, first));
        }
        let count = next.get(2).and_then(|word| word.to_str()?.parse().ok()).filter(|&count| count > 0);
        (ranks, rest) = (count.context("expected a number of ranks after `: -n`")?, &next[3..]);
    }
}
