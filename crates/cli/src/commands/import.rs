//! `rankscope import`: another tool's trace as a run.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use rankscope_report::text::harmless;

use crate::output::OutputArgs;
use crate::reading::with_progress;
use crate::run_folder::names;
use crate::say;

const EXAMPLES: &str = "\
Examples:
  rankscope import scorep-app/traces.otf2 -o RUN
  rankscope import app_trace -o RUN               EZTrace's folder";

/// Make a run of an OTF2 trace, as Score-P and EZTrace write them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ImportArgs {
    /// The file that ends in .otf2, or its folder
    trace: PathBuf,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn execute(ImportArgs { trace, output }: ImportArgs) -> anyhow::Result<ExitCode> {
    let (anchor, run) = (anchor_file(&trace)?, output.create()?);
    let imported =
        with_progress("Importing", |progress| rankscope_import::import(&anchor, &run.folder, progress));
    imported.inspect_err(|_| run.discard()).map_err(|error| anyhow!(harmless(&error.to_string())))?;
    let run = run.finish(|_| true);
    super::report::summarise(&run)?;
    say(format_args!("imported into {0}; for more, see `rankscope report {0} --full`", run.display()));
    Ok(ExitCode::SUCCESS)
}

fn anchor_file(trace: &Path) -> anyhow::Result<PathBuf> {
    let name = harmless(&trace.to_string_lossy());
    if !trace.metadata().with_context(|| format!("cannot read {name}"))?.is_dir() {
        ensure!(
            trace.extension().is_some_and(|it| it == "otf2"),
            "{name} is no OTF2 trace; name the file that ends in .otf2"
        );
        return Ok(trace.into());
    }
    match &Vec::from_iter(names(trace).into_iter().filter(|name| name.ends_with(".otf2")))[..] {
        [only] => Ok(trace.join(only)),
        [] => {
            bail!("{name} has no file that ends in .otf2; Score-P writes one with SCOREP_ENABLE_TRACING=true")
        }
        _ => bail!("{name} has several files that end in .otf2; name one"),
    }
}
