//! `rankscope export`: a run in another tool's format.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use rankscope_export::{ExportFormat, ExportOptions, export};
use rankscope_report::text::harmless;

use crate::part::PartArgs;
use crate::reading::with_progress;
use crate::{interruption, say};

const EXAMPLES: &str = "\
Examples:
  rankscope export RUN --to perfetto -o run.pftrace
  rankscope export RUN --to parquet -o tables";

/// Write a run in another tool's format
#[derive(clap::Args)]
// Here `--to` names the format.
#[command(after_help = EXAMPLES, mut_arg("to", |end| end.long("until").alias(None)))]
pub struct ExportArgs {
    /// A run's folder, or a packed run
    run: PathBuf,

    #[arg(long = "to", value_name = "FORMAT", ignore_case = true)]
    target: ExportTarget,

    /// The file, folder or prefix to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Replace an earlier export at PATH
    #[arg(long)]
    force: bool,

    /// List collective traffic pair by pair even past 256 ranks (ompi-prof, csv, parquet)
    #[arg(long)]
    all_traffic: bool,

    #[command(flatten)]
    part: PartArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExportTarget {
    /// PATH/traces.otf2, for Vampir and other readers of Score-P's traces
    Otf2,
    /// One file, for ui.perfetto.dev
    Perfetto,
    /// One file, for ViTE and pj_dump
    Paje,
    /// PATH.RANK.prof, as Open MPI's monitoring writes them
    OmpiProf,
    /// A file for each table in the folder PATH
    Csv,
    /// The same tables as Parquet
    Parquet,
    /// The list PATH and the folder PATH_files, for smpirun -replay
    SimgridTi,
    /// One file with the samples, for pprof and speedscope
    Pprof,
}

pub fn execute(
    ExportArgs { run, target, output, force, all_traffic, part }: ExportArgs,
) -> anyhow::Result<ExitCode> {
    let format = match target {
        ExportTarget::Otf2 => ExportFormat::Otf2,
        ExportTarget::Perfetto => ExportFormat::Perfetto,
        ExportTarget::Paje => ExportFormat::Paje,
        ExportTarget::OmpiProf => ExportFormat::Monitoring,
        ExportTarget::Csv => ExportFormat::Csv,
        ExportTarget::Parquet => ExportFormat::Parquet,
        ExportTarget::SimgridTi => ExportFormat::SimGrid,
        ExportTarget::Pprof => ExportFormat::Pprof,
    };
    interruption::remove_drafts()?;
    let (run, options) = (part.open(&run)?, ExportOptions { force, all_traffic });
    let notes = with_progress("Exporting", |progress| export(&run, format, &output, options, progress));
    notes.map_err(|error| anyhow!(harmless(&error.to_string())))?.iter().for_each(say);
    Ok(ExitCode::SUCCESS)
}
