//! `rankscope replay`: what a run would do on another machine.

mod basis;
mod sweep;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use rankscope_analysis::what_if::{self, Tolerance};
use rankscope_analysis::{Analysis, CallPaths, words};
use rankscope_engine::Machine;
use rankscope_format::{OpenError, Run, Scenario};
use rankscope_replay::{IndependentTrace, Prediction, Replay, ReplayInput};
use rankscope_report::json;
use rankscope_report::text::{self, PredictionExtras, TerminalStyle};
use rankscope_staging::Draft;

use crate::interruption;
use crate::machine::MachineArgs;
use crate::output::OutputArgs;
use crate::part::PartArgs;
use crate::reading::{print, totals, unopened};
use basis::ReplayBasis;
use sweep::ParameterSweep;

const EXAMPLES: &str = "\
Examples:
  rankscope replay RUN --latency 2us --bandwidth 25GBps --ranks-per-host 32
  rankscope replay RUN --balance                  on a network estimated from the run
  rankscope replay RUN --platform cluster.xml --tolerance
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

    /// Make one of the program's functions X times as fast, by its samples; X is 2 unless it is given
    #[arg(long, value_name = "FUNCTION[=X]", value_parser = speed_up)]
    speed_up: Vec<(String, f64)>,

    /// Find how slow a network the program bears for a long run too, which takes about 20 replays
    #[arg(long, conflicts_with = "sweep")]
    tolerance: bool,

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

fn speed_up(text: &str) -> Result<(String, f64), String> {
    // The name of a C++ operator may have the sign too.
    match text.rsplit_once('=').and_then(|(name, times)| Some((name, times.trim().parse::<f64>().ok()?))) {
        Some((name, times)) if times > 0.0 => Ok((name.trim().into(), times)),
        Some(_) => Err("expected a factor above 0, as in solve=2".into()),
        None => Ok((text.trim().into(), 2.0)),
    }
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
    let basis = ReplayBasis::new(&args, input)?;
    match &args.sweep {
        Some(sweep) => sweep.execute(&args, &basis),
        None => once(&args, &basis),
    }
}

fn once(args: &ReplayArgs, basis: &ReplayBasis) -> anyhow::Result<ExitCode> {
    let (machine, warnings) = basis.machine(args)?;
    warnings.iter().for_each(|warning| crate::say(format_args!("warning: {warning}")));
    if let Some(folder) = &args.output.output {
        let is_input = fs::canonicalize(folder).ok() == Some(fs::canonicalize(&args.run)?);
        ensure!(!is_input, "{} is the run to replay; choose another name with -o", folder.display());
    }
    let new_run = args.output.create()?;
    let scenario = scenario(args, &machine);
    let replay = basis.replay(args, &machine);
    let prediction =
        play_into(basis, &replay, &scenario, &new_run.folder).inspect_err(|_| new_run.discard())?;
    let folder = new_run.finish(|_| status(&args.run, &prediction).is_ok());
    let places = basis.run().map(CallPaths::of);
    let has_tolerance = prediction.stuck.is_empty()
        && (args.tolerance || basis.run().is_some_and(what_if::has_quick_tolerance));
    let tolerance = has_tolerance
        .then(|| Tolerance::of(&replay, &basis.input, &prediction, places.as_ref()))
        .transpose()?;
    let extras = PredictionExtras {
        own_network: basis.own_network.as_ref(),
        tolerance: tolerance.as_ref(),
        places: places.as_ref(),
    };
    if args.json {
        print(|out| json::prediction(&prediction, &extras, &folder, out))?;
    } else {
        let replayed = Run::open(&folder)?;
        let mut runs: Vec<_> = basis.run().into_iter().map(totals).collect();
        // A prediction is set against the time of the slowest rank, and so is the table below it.
        for (original, duration) in
            runs.iter_mut().zip(prediction.original.filter(|_| prediction.is_complete()))
        {
            original.profile.duration = duration;
        }
        // The timelines tell which of the stuck ranks' operations have met their partners.
        let explained = (!prediction.is_complete()).then(|| Analysis::of_timelines(&replayed, |_| {}).ok());
        runs.push(explained.flatten().unwrap_or_else(|| Analysis::of_totals(&replayed)));
        let summary = text::prediction(
            &prediction,
            &extras,
            &describe(args, basis, &machine, &scenario),
            &runs,
            TerminalStyle::of(&io::stdout()),
        );
        print(|out| out.write_all(summary.as_bytes()))?;
    }
    status(&args.run, &prediction)
}

/// Replays into `folder`, which an interrupt removes.
fn play_into(
    basis: &ReplayBasis,
    replay: &Replay,
    scenario: &Scenario,
    folder: &Path,
) -> anyhow::Result<Prediction> {
    let (empty_folder, cannot_write) =
        (folder.to_owned(), || format!("cannot write to {}", folder.display()));
    interruption::remove_drafts_and(move || drop(fs::remove_dir(empty_folder)))?;
    let draft = Draft::in_folder(folder).with_context(cannot_write)?;
    let prediction = basis.play(&Replay { output: Some(&draft.path()), ..replay.clone() })?;
    scenario.store(&draft.path()).and_then(|()| draft.install(&[])).with_context(cannot_write)?;
    Ok(prediction)
}

fn scenario(args: &ReplayArgs, machine: &Machine) -> Scenario {
    let mut scenario = crate::scenario::describe(&args.machine, machine);
    scenario
        .options
        .extend((args.compute_scale != 1.0).then(|| format!("--compute-scale {}", args.compute_scale)));
    scenario.options.extend(args.balance.then(|| "--balance".into()));
    scenario.options.extend(args.speed_up.iter().map(|(name, times)| format!("--speed-up {name}={times}")));
    scenario
}

/// A trace that ends early is no fault, but one that deadlocks is.
fn status(path: &Path, prediction: &Prediction) -> anyhow::Result<ExitCode> {
    match prediction.stuck.is_empty() || !prediction.truncated.is_empty() {
        true => Ok(ExitCode::SUCCESS),
        false => Err(anyhow!("{} deadlocks on this machine", path.display())),
    }
}

fn describe(args: &ReplayArgs, basis: &ReplayBasis, machine: &Machine, scenario: &Scenario) -> String {
    let mut facts = vec![
        format!("{} replayed on {}", words::counted(machine.hosts.len() as u64, "rank"), scenario.machine),
        format!("collectives chosen as by {}", machine.settings.selector().name()),
    ];
    facts.extend((args.compute_scale != 1.0).then(|| format!("computation times {}", args.compute_scale)));
    facts.extend(args.balance.then(|| "computation evened out".into()));
    facts.extend(args.speed_up.iter().map(|(name, times)| format!("{name} {times} times as fast")));
    facts.extend(
        basis
            .faster
            .as_ref()
            .map(|it| format!("which concerns {} of the computation", words::percent(it.share))),
    );
    facts.join(", ")
}
