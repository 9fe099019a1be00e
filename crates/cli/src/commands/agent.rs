//! `rankscope __agent`: what Open MPI starts in place of each rank. It sets the environment and becomes the rank.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use crate::launch::open_mpi;
use crate::launch::program::NotRunnable;

#[derive(clap::Args)]
pub struct Args {
    injection: String,
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let name = &args.command[0];
    let mut command = Command::new(open_mpi::find_program(name)?);
    command.arg0(name).args(&args.command[1..]);
    open_mpi::decode(&args.injection).apply(&mut command);
    Err(NotRunnable::at_start(name, command.exec()).into())
}
