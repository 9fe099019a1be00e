//! `rankscope run`: record a job.

use std::ffi::OsString;
use std::process::ExitCode;

/// Record an MPI program
#[derive(clap::Args)]
pub struct Args {
    /// The launcher or program, with its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("cannot record {}: this build has no recorder", args.command[0].display())
}
