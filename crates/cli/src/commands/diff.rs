//! `rankscope diff`: what changed between runs.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use rankscope_analysis::Analysis;
use rankscope_analysis::compare::Comparison;
use rankscope_analysis::gate::{Gate, GateLimits};
use rankscope_analysis::scaling::ScalingFit;
use rankscope_report::json;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};

use crate::part::PartArgs;
use crate::reading::{print, totals};
use crate::say;

const EXAMPLES: &str = "\
Examples:
  rankscope diff before after
  rankscope diff old-1 old-2 old-3 --vs new-1 new-2 new-3 --fail-above 5 --markdown
  rankscope diff ranks-16 ranks-64 ranks-256 --predict 1024";

/// Compare runs with the first: by function, call site and efficiency, and as a scaling table
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    /// Two or more runs, of which the first is the baseline; with --vs, repeated runs of the baseline
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,

    /// Repeated runs of the change. A limit then trips only beyond the spread of the runs
    #[arg(long, num_args = 1.., value_name = "RUN")]
    vs: Vec<PathBuf>,

    /// From runs of three sizes or more, predict this one [default: four times the largest]
    #[arg(long, value_name = "RANKS", conflicts_with = "vs", value_parser = clap::value_parser!(u32).range(1..))]
    predict: Option<u32>,

    /// Print longer tables
    #[arg(long, conflicts_with = "json")]
    full: bool,

    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,

    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten)]
    part: PartArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Exit 1 if a run did not finish, is of another program, or")]
struct LimitArgs {
    /// Takes more than PERCENT longer than the baseline
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_above: Option<f64>,

    /// Has a parallel efficiency more than POINTS lower
    #[arg(long, value_name = "POINTS", value_parser = percentage, allow_negative_numbers = true)]
    fail_efficiency: Option<f64>,

    /// Makes more than PERCENT more calls, failed polls aside
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_calls: Option<f64>,

    /// Sends or writes more than PERCENT more bytes
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_bytes: Option<f64>,

    /// Let runs of different programs pass
    #[arg(long)]
    any_program: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage of 0 or more, such as 5")
}

pub fn execute(args: DiffArgs) -> anyhow::Result<ExitCode> {
    ensure!(args.runs.len() + args.vs.len() > 1, "name two or more runs to compare");
    let runs =
        args.runs.iter().chain(&args.vs).map(|path| args.part.open(path)).collect::<Result<Vec<_>, _>>()?;
    let analyses: Vec<_> = runs.iter().map(totals).collect();
    let LimitArgs { fail_above, fail_efficiency, fail_calls, fail_bytes, any_program } = args.limits;
    let shares = [fail_above, fail_efficiency, fail_calls, fail_bytes].map(|percent| Some(percent? / 100.0));
    let repeats = (!args.vs.is_empty()).then_some(args.runs.len());
    let gate = Gate::of(&analyses, repeats, GateLimits { shares, allows_other_program: any_program });
    if args.json {
        let comparison = Comparison::of(&analyses);
        let fit = ScalingFit::of(&comparison, args.predict).filter(|_| repeats.is_none());
        print(|out| json::diff(&comparison, &gate, fit.as_ref(), out))?;
    } else {
        let shown = match repeats {
            Some(repeats) => median_runs(analyses, repeats),
            None => analyses,
        };
        let (comparison, detail) =
            (Comparison::of(&shown), if args.full { SummaryLength::Full } else { SummaryLength::Screen });
        let fit = ScalingFit::of(&comparison, args.predict);
        let text = match args.markdown {
            true => text::diff_markdown(&comparison, &gate, fit.as_ref(), detail),
            false => text::diff(&comparison, &gate, fit.as_ref(), TerminalStyle::of(&io::stdout()), detail),
        };
        print(|out| out.write_all(text.as_bytes()))?;
    }
    gate.failures.iter().for_each(|(_, sentence)| say(text::harmless(sentence)));
    Ok(if gate.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The run of median duration among the first `repeats`, and that among the rest.
fn median_runs(mut before: Vec<Analysis>, repeats: usize) -> Vec<Analysis> {
    let after = before.split_off(repeats);
    let sides = [before, after].into_iter().map(|mut side| {
        side.sort_by_key(|each| each.profile.duration);
        side.swap_remove((side.len() - 1) / 2)
    });
    sides.collect()
}
