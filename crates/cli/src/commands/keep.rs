//! `rankscope __keep`: the process that the recorder starts beside each rank, to outlive it.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use rankscope_format::{Run, layout};
use rankscope_rank_buffer::settings;

use crate::new_run::NewRun;
use crate::{run_folder, say};

#[derive(clap::Args)]
pub struct KeepArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn execute(args: KeepArgs) -> anyhow::Result<ExitCode> {
    rankscope_rank_buffer::keep(&args.arguments, rankscope_sampler::sample, conclude)?;
    Ok(ExitCode::SUCCESS)
}

/// What `run` does after a job that it launched: it stores the symbols while the binaries are at hand, and replaces
/// the earlier run.
fn conclude(folder: &Path) {
    run_folder::await_flush_daemons(&[folder.into()]);
    let opened = rankscope_symbols::open_all(folder).inspect_err(|error| say(error));
    let is_later_job = folder.file_name().is_some_and(|name| layout::is_job_folder(&name.to_string_lossy()));
    let replaces = env::var_os(settings::REPLACES).filter(|_| !is_later_job).map(Into::into);
    NewRun { folder: folder.into(), replaces }
        .finish(|_| opened.is_ok_and(|jobs| jobs.iter().all(Run::is_complete)));
}
