//! `rankscope place`: which ranks belong on one host.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use rankscope_analysis::what_if::{self, OwnNetwork};
use rankscope_analysis::{timeline_bytes, words};
use rankscope_engine::Machine;
use rankscope_format::{Bytes, Nanos, Run};
use rankscope_placement::TrafficGraph;
use rankscope_platform::HostId;
use rankscope_replay::{Replay, ReplayInput};
use rankscope_report::text::{self, harmless};

use crate::machine::MachineArgs;
use crate::output_file::OutputFile;
use crate::part::PartArgs;
use crate::reading::{print, with_progress};

const EXAMPLES: &str = "\
Examples:
  rankscope place RUN -o hosts.txt --latency 2us --bandwidth 25GBps --ranks-per-host 2
  rankscope place RUN -o placed.txt --platform cluster.xml";

/// A replay that is faster by less than this share shows no saving.
const LEAST_SAVING: f64 = 0.005;

/// Propose a host for each rank from their traffic, and check the saving by replay
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PlaceArgs {
    /// A run's folder, or a packed run
    run: PathBuf,

    /// The hostfile to write, with a line for each rank
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,

    /// The hosts' real names, in the order of the machine's [default: the machine's, or the run's]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = host_name)]
    hosts: Vec<String>,

    /// Go by the traffic alone, which is quicker
    #[arg(long)]
    no_replay: bool,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    machine: MachineArgs,

    #[command(flatten)]
    part: PartArgs,
}

fn host_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim()).filter(|name| is_host_name(name)).map(String::from).ok_or("expected a host's name")
}

fn is_host_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

/// A placement as it is, and as it is proposed.
#[derive(serde::Serialize)]
struct PlacementOutcome {
    hostfile: String,
    ranks: u32,
    hosts: usize,
    /// Whether the file has the proposal.
    improved: bool,
    bytes_between_hosts: [u64; 2],
    duration_s: Option<[f64; 2]>,
}

pub fn execute(args: PlaceArgs) -> anyhow::Result<ExitCode> {
    let file = OutputFile::claim(&args.output, args.force)?;
    let run = args.part.open(&args.run)?;
    let machine = if args.machine.is_empty() {
        let own = with_progress("Estimating the network", |progress| OwnNetwork::of(&run, progress))?;
        crate::say(text::own_network(&own));
        own.machine
    } else {
        args.machine.build(run.world_size, what_if::selector(&run))?
    };
    let mut slots = BTreeMap::<HostId, usize>::new();
    machine.hosts.iter().for_each(|&host| *slots.entry(host).or_default() += 1);
    let (hosts, slots): (Vec<_>, Vec<_>) = slots.into_iter().unzip();
    let names = names(&args, &run, &machine, &hosts)?;

    let graph = TrafficGraph::of(&run);
    let proposal = Machine {
        hosts: graph.place(&slots).into_iter().map(|index| hosts[index]).collect(),
        ..machine.clone()
    };
    let has_replay = !args.no_replay && timeline_bytes(&run) > 0;
    let durations = has_replay.then(|| replay_both(&run, [&machine, &proposal])).transpose()?;
    let improved = durations.map_or_else(
        || graph.crossing(&proposal.hosts) < (1.0 - LEAST_SAVING) * graph.crossing(&machine.hosts),
        |[before, after]| after < (1.0 - LEAST_SAVING) * before,
    );
    let chosen = if improved { &proposal } else { &machine };
    let name = |host| &names[hosts.partition_point(|other| other < host)];
    file.write(|out| chosen.hosts.iter().try_for_each(|host| writeln!(out, "{}", name(host))))?;

    let bytes = TrafficGraph::of_bytes(&run);
    let outcome = PlacementOutcome {
        hostfile: args.output.to_string_lossy().into(),
        ranks: run.world_size,
        hosts: hosts.len(),
        improved,
        bytes_between_hosts: [&machine, &proposal].map(|it| bytes.crossing(&it.hosts) as u64),
        duration_s: durations,
    };
    print(|out| {
        if args.json {
            rankscope_report::json::fields(&outcome, out)
        } else {
            outcome.describe(&args.output, out)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn names(args: &PlaceArgs, run: &Run, machine: &Machine, hosts: &[HostId]) -> anyhow::Result<Vec<String>> {
    if !args.hosts.is_empty() {
        let [given, needed] =
            [args.hosts.len(), hosts.len()].map(|count| words::counted(count as u64, "host"));
        ensure!(args.hosts.len() >= hosts.len(), "--hosts names {given}, and the ranks take {needed}");
        return Ok(args.hosts.clone());
    }
    let are_the_runs = args.machine.platform.is_none()
        && run.hosts.len() == hosts.len()
        && run.hosts.iter().all(|it| is_host_name(it));
    Ok(if are_the_runs {
        run.hosts.clone()
    } else {
        hosts.iter().map(|&host| machine.platform.host_name(host)).collect()
    })
}

/// In seconds. Of a timeline that ends early, they are those of its start.
fn replay_both(run: &Run, machines: [&Machine; 2]) -> anyhow::Result<[f64; 2]> {
    let play = |machine, progress: &mut dyn FnMut(f64)| {
        let prediction = Replay::of(machine).play(&ReplayInput::Run(run), progress)?;
        ensure!(
            prediction.stuck.is_empty() || !prediction.truncated.is_empty(),
            "the run deadlocks on this machine; try --no-replay"
        );
        Ok(prediction.duration.seconds())
    };
    let (before, after) = rayon::join(
        || with_progress("Replaying", |progress| play(machines[0], progress)),
        || play(machines[1], &mut |_| {}),
    );
    Ok([before?, after?])
}

impl PlacementOutcome {
    fn describe(&self, file: &Path, out: &mut dyn Write) -> io::Result<()> {
        let &Self { ranks, hosts, improved, bytes_between_hosts, duration_s, .. } = self;
        writeln!(
            out,
            "{} on {}\n",
            words::counted(ranks.into(), "rank"),
            words::counted(hosts as u64, "host")
        )?;
        let mut row =
            |title, [before, after]: [String; 2]| writeln!(out, "{title:<14} {before:>10} {after:>10}");
        row("", ["As it is", "Proposed"].map(String::from))?;
        row("Between hosts", bytes_between_hosts.map(|bytes| words::size(Bytes(bytes))))?;
        duration_s
            .map_or(Ok(()), |both| row("Replayed", both.map(|it| words::time(Nanos::from_seconds(it)))))?;
        let verdict = match (improved, duration_s) {
            (false, _) => "There is no saving, so the file keeps the ranks where they are.".into(),
            (true, None) => {
                "The file has the proposal. Without a replay, its saving in time is not known.".into()
            }
            (true, Some([before, after])) => {
                let saving = words::time(Nanos::from_seconds(before - after));
                format!(
                    "The file has the proposal, which saves {saving} ({}).",
                    words::percent(1.0 - after / before)
                )
            }
        };
        let file = harmless(&file.to_string_lossy());
        let file = shlex::try_quote(&file).unwrap_or_default();
        writeln!(out, "\n{verdict} To launch with it:\n")?;
        writeln!(out, "  Open MPI  mpirun -n {ranks} --hostfile {file} --map-by seq PROGRAM")?;
        writeln!(out, "  Hydra     mpiexec -n {ranks} -f {file} PROGRAM")?;
        writeln!(out, "  Slurm     SLURM_HOSTFILE={file} srun -n {ranks} --distribution=arbitrary PROGRAM")
    }
}
