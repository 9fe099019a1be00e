//! `rankscope replay`: what a run would do on another machine.

mod sweep;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use rankscope_analysis::{Analysis, words};
use rankscope_engine::{CollectiveSelector, Machine};
use rankscope_format::{OpenError, Run, Scenario};
use rankscope_replay::{IndependentTrace, Prediction, Replay, ReplayInput};
use rankscope_report::json;
use rankscope_report::text::{self, TerminalStyle};
use rankscope_staging::Draft;

use crate::interruption;
use crate::machine::MachineArgs;
use crate::output::OutputArgs;
use crate::part::PartArgs;
use crate::reading::{print, totals, unopened, with_progress};
use sweep::ParameterSweep;

const EXAMPLES: &str = "\
Examples:
  rankscope replay RUN --latency 2us --bandwidth 25GBps --ranks-per-host 32
  rankscope replay RUN --platform cluster.xml --balance
  rankscope replay RUN --latency 2us --sweep bandwidth=1GBps,10GBps,100GBps";

/// Predict what a run would take on another machine, or with other computation
#[derive(Clone, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReplayArgs {
    /// A run's folder, a packed run, or the list file of a time-independent trace of SimGrid's
    run: PathBuf,

    #[command(flatten)]
    output: OutputArgs,

    /// Multiply the time of all computation: 0.5 for processors twice as fast
    #[arg(long, value_name = "X", default_value = "1", value_parser = scale)]
    compute_scale: f64,

    /// Even computation out between the ranks
    #[arg(long)]
    balance: bool,

    /// Replay once for each value, and plot the times. KEY is latency, bandwidth, ranks-per-host,
    /// compute-scale, platform, hostfile, or a key of --cfg
    #[arg(long, value_name = "KEY=V,V,...", conflicts_with = "output")]
    sweep: Option<ParameterSweep>,

    /// Print the prediction as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    machine: MachineArgs,

    #[command(flatten)]
    part: PartArgs,
}

fn scale(text: &str) -> Result<f64, String> {
    let scale = text.parse().ok().filter(|scale| (0.0..f64::INFINITY).contains(scale));
    scale.ok_or_else(|| "expected a number that is not negative".into())
}

pub fn execute(args: ReplayArgs) -> anyhow::Result<ExitCode> {
    let (trace, run);
    let input = match rankscope_symbols::open_job(&args.run, args.part.job) {
        Err(OpenError::NotARun { .. }) if args.run.is_file() => {
            ensure!(
                args.part == PartArgs::default(),
                "a time-independent trace has no jobs, times or regions to choose"
            );
            trace = IndependentTrace::open(&args.run)?;
            ReplayInput::Trace(&trace)
        }
        opened => {
            run = args.part.narrow(opened.map_err(|error| unopened(&args.run, &error))?)?;
            ReplayInput::Run(&run)
        }
    };
    match &args.sweep {
        Some(sweep) => sweep.execute(&args, &input),
        None => once(&args, &input),
    }
}

fn once(args: &ReplayArgs, input: &ReplayInput) -> anyhow::Result<ExitCode> {
    let machine = args.machine.build(input.ranks(), selector(input))?;
    if let Some(folder) = &args.output.output {
        let is_input = fs::canonicalize(folder).ok() == Some(fs::canonicalize(&args.run)?);
        ensure!(!is_input, "{} is the run to replay; choose another name with -o", folder.display());
    }
    let new_run = args.output.create()?;
    let scenario = scenario(args, &machine);
    let prediction =
        play_into(args, input, (&machine, &scenario), &new_run.folder).inspect_err(|_| new_run.discard())?;
    let folder = new_run.finish(|_| status(&args.run, &prediction).is_ok());
    if args.json {
        print(|out| json::prediction(&prediction, &folder, out))?;
    } else {
        let replayed = Run::open(&folder)?;
        let original = if let ReplayInput::Run(run) = input { Some(*run) } else { None };
        let mut runs: Vec<_> = original.into_iter().map(totals).collect();
        // The timelines tell which of the stuck ranks' operations have met their partners.
        let explained = (!prediction.is_complete()).then(|| Analysis::of_timelines(&replayed, |_| {}).ok());
        runs.push(explained.flatten().unwrap_or_else(|| Analysis::of_totals(&replayed)));
        let summary = text::prediction(
            &prediction,
            &describe(args, &machine, &scenario),
            &runs,
            TerminalStyle::of(&io::stdout()),
        );
        print(|out| out.write_all(summary.as_bytes()))?;
    }
    status(&args.run, &prediction)
}

/// Replays into `folder`, which an interrupt removes.
fn play_into(
    args: &ReplayArgs,
    input: &ReplayInput,
    (machine, scenario): (&Machine, &Scenario),
    folder: &Path,
) -> anyhow::Result<Prediction> {
    let (empty_folder, cannot_write) =
        (folder.to_owned(), || format!("cannot write to {}", folder.display()));
    interruption::remove_drafts_and(move || drop(fs::remove_dir(empty_folder)))?;
    let draft = Draft::in_folder(folder).with_context(cannot_write)?;
    let prediction = play(args, input, machine, Some(&draft.path()))?;
    scenario.store(&draft.path()).and_then(|()| draft.install(&[])).with_context(cannot_write)?;
    Ok(prediction)
}

fn scenario(args: &ReplayArgs, machine: &Machine) -> Scenario {
    let mut scenario = crate::scenario::describe(&args.machine, machine);
    scenario
        .options
        .extend((args.compute_scale != 1.0).then(|| format!("--compute-scale {}", args.compute_scale)));
    scenario.options.extend(args.balance.then(|| "--balance".into()));
    scenario
}

/// A trace that ends early is no fault, but one that deadlocks is.
fn status(path: &Path, prediction: &Prediction) -> anyhow::Result<ExitCode> {
    match prediction.stuck.is_empty() || !prediction.truncated.is_empty() {
        true => Ok(ExitCode::SUCCESS),
        false => Err(anyhow!("{} deadlocks on this machine", path.display())),
    }
}

fn play(
    args: &ReplayArgs,
    input: &ReplayInput,
    machine: &Machine,
    output: Option<&Path>,
) -> anyhow::Result<Prediction> {
    let replay = Replay { machine, compute_scale: args.compute_scale, balances: args.balance, output };
    Ok(with_progress("Replaying", |progress| replay.play(input, progress))?)
}

/// Collectives are chosen as the MPI of the original would. Most others derive from MPICH.
fn selector(input: &ReplayInput) -> CollectiveSelector {
    match input {
        ReplayInput::Run(run) if ["MPICH", "Intel", "MVAPICH"].iter().any(|name| run.mpi.contains(name)) => {
            CollectiveSelector::Mpich
        }
        _ => CollectiveSelector::OpenMpi,
    }
}

fn describe(args: &ReplayArgs, machine: &Machine, scenario: &Scenario) -> String {
    let mut facts = vec![
        format!("{} replayed on {}", words::counted(machine.hosts.len() as u64, "rank"), scenario.machine),
        format!("collectives chosen as by {}", machine.settings.selector().name()),
    ];
    facts.extend((args.compute_scale != 1.0).then(|| format!("computation times {}", args.compute_scale)));
    facts.extend(args.balance.then(|| "computation evened out".into()));
    facts.join(", ")
}
