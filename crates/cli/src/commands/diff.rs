//! `rankscope diff`: what changed between runs.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use rankscope_analysis::compare::{Comparison, GateFailure};
use rankscope_report::json;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};

use crate::part::PartArgs;
use crate::reading::{print, totals};
use crate::say;

const EXAMPLES: &str = "\
Examples:
  rankscope diff before after --fail-above 5
  rankscope diff ranks-16 ranks-64 ranks-256";

/// Compare runs with the first: by function, call site and efficiency, and as a scaling table
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    /// Two or more runs; the first is the baseline
    #[arg(required = true, num_args = 2.., value_name = "RUN")]
    runs: Vec<PathBuf>,

    /// Print longer tables
    #[arg(long, conflicts_with = "json")]
    full: bool,

    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,

    /// Exit 1 if a run takes more than PERCENT longer than the first, or if one did not finish
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_above: Option<f64>,

    #[command(flatten)]
    part: PartArgs,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage of 0 or more, such as 5")
}

pub fn execute(args: DiffArgs) -> anyhow::Result<ExitCode> {
    let runs = args.runs.iter().map(|path| args.part.open(path)).collect::<Result<Vec<_>, _>>()?;
    let analyses: Vec<_> = runs.iter().map(totals).collect();
    let comparison = Comparison::of(&analyses);
    let limit = args.fail_above.map(|percent| percent / 100.0);
    if args.json {
        print(|out| json::diff(&comparison, limit, out))?;
    } else {
        let detail = if args.full { SummaryLength::Full } else { SummaryLength::Screen };
        print(|out| {
            out.write_all(text::diff(&comparison, TerminalStyle::of(&io::stdout()), detail).as_bytes())
        })?;
    }

    let failures = limit.map(|limit| comparison.failures(limit)).unwrap_or_default();
    let name = |run: usize| text::harmless(&args.runs[run].to_string_lossy());
    for &(run, failure) in &failures {
        let why = match failure {
            GateFailure::Slower(share) => format!("took {:.1}% longer than {}", share * 100.0, name(0)),
            GateFailure::Unfinished => "did not finish".into(),
        };
        say(format_args!("{} {why}, which trips --fail-above", name(run)));
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
