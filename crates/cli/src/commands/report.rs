//! `rankscope report`: a run's summary, as text, JSON or a web page.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rankscope_analysis::{Analysis, ideal, part, regions};
use rankscope_format::Run;
use rankscope_report::json;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};

use crate::part::PartArgs;
use crate::reading::{analyse, analyse_by, open, print, with_progress};
use crate::workers::WorkerArgs;

const EXAMPLES: &str = "\
Examples:
  rankscope report RUN --full
  rankscope report RUN --phase loop
  rankscope report RUN --html report.html
  rankscope report RUN --json | jq .efficiency
  rankscope report RUN --json -- mpirun -n 4        share the analysis of a large run";

/// Tell where a run's time went and what to fix first, also while the job is running
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArgs {
    /// A run's folder, or a packed run
    run: PathBuf,

    /// Print longer tables, and more of them
    #[arg(long, conflicts_with = "json")]
    full: bool,

    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,

    /// Write the report and the timeline as one web page, which works offline
    #[arg(long, value_name = "FILE", conflicts_with = "full")]
    html: Option<PathBuf>,

    /// Put the lines of your source around each finding into the page
    #[arg(long, requires = "html")]
    source: bool,

    /// Replace the page's FILE if it exists
    #[arg(long, requires = "html")]
    force: bool,

    /// Skip the timelines: quick on any run, but without waits and their causes
    #[arg(long, conflicts_with_all = ["region", "launcher"])]
    totals_only: bool,

    /// Replay a long run too, for the serialisation and transfer efficiencies
    #[arg(long, conflicts_with_all = ["totals_only", "html", "region"])]
    replay: bool,

    /// List collective traffic pair by pair even past 256 ranks
    #[arg(long, requires = "json")]
    all_traffic: bool,

    #[command(flatten)]
    part: PartArgs,

    #[command(flatten)]
    workers: WorkerArgs,
}

pub fn execute(args: ReportArgs) -> anyhow::Result<ExitCode> {
    if let Some(file) = &args.html {
        crate::page::write(
            &args.run,
            (&args.part, &args.workers),
            file,
            args.totals_only,
            args.source,
            args.force,
        )?;
        if !args.json {
            return Ok(ExitCode::SUCCESS);
        }
    }
    if let Some(name) = &args.part.region {
        return one_region(name, &args);
    }
    let run = args.part.open(&args.run)?;
    let mut analysis =
        if args.totals_only { Analysis::of_totals(&run) } else { analyse_with(&args.workers, &run)? };
    if args.replay && !ideal::is_quick(analysis.run) {
        let duration = with_progress("Replaying", |progress| ideal::duration(analysis.run, progress));
        ideal::split(&mut analysis, duration);
    }
    if args.json {
        print(|out| json::report(&analysis, args.all_traffic, out))?;
    } else {
        let detail = if args.full { SummaryLength::Full } else { SummaryLength::Screen };
        print(|out| {
            out.write_all(text::summary(&analysis, TerminalStyle::of(&io::stdout()), detail).as_bytes())
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn analyse_with<'a>(workers: &WorkerArgs, run: &'a Run) -> anyhow::Result<Analysis<'a>> {
    workers.run(run, None)?.map_or_else(|| Ok(analyse(run)), |finished| finished.analysis(run))
}

/// Calls count where their own thread is in the region. Waits and samples count while any thread of the rank is.
fn one_region(name: &str, args: &ReportArgs) -> anyhow::Result<ExitCode> {
    let mut around = args.part.clone();
    around.region = None;
    let mut run = around.open(&args.run)?;
    let id = crate::part::region(&run, name)?;
    let stays = part::in_region(&run, id)?;
    let stays = analyse_with(&args.workers, &stays)?;
    let region = regions::narrow(&mut run, id)?;
    let analysis = Analysis::of_region(&run, &region);
    if args.json {
        print(|out| json::region(&analysis, &stays, &region, args.all_traffic, out))?;
    } else {
        let detail = if args.full { SummaryLength::Full } else { SummaryLength::Screen };
        print(|out| {
            out.write_all(
                text::region(&analysis, &stays, &region, TerminalStyle::of(&io::stdout()), detail).as_bytes(),
            )
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Stores the symbols of a run that has just ended, and prints its summary on standard error.
pub fn summarise(path: &Path) -> anyhow::Result<()> {
    let run = open(path)?;
    if run.jobs.len() > 1 {
        rankscope_symbols::store_symbols(path)?;
    }
    let analysis = analyse_by(&run, |progress| Analysis::in_limited_time(&run, progress));
    let summary = text::summary(&analysis, TerminalStyle::of(&io::stderr()), SummaryLength::Screen);
    Ok(write!(io::stderr(), "\n{summary}\n")?)
}
