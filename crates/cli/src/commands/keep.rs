//! `rankscope __keep`: the process that the recorder starts beside each rank, to outlive it.

use std::ffi::OsString;
use std::process::ExitCode;

use rankscope_format::WorldRank;
use rankscope_spool::settings;

use crate::run_folder;

#[derive(clap::Args)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let kept = rankscope_spool::keep(&args.arguments)?;
    // Inside a launcher, nothing else of ours runs after the job while its binaries are at hand.
    if kept.rank == WorldRank(0) && std::env::var_os(settings::INSIDE).is_some() {
        run_folder::await_keepers(&kept.folder);
        rankscope_analysis::store_symbols(&kept.folder)?;
    }
    Ok(ExitCode::SUCCESS)
}
