//! `rankscope __srun`: what the recorder turns a script's srun into. It adapts `--export`, and becomes srun again.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use crate::launch::program::NotRunnable;
use crate::launch::{PreloadEnvironment, slurm};

#[derive(clap::Args)]
pub struct SrunArgs {
    program: OsString,
    /// The words that srun was started with, from its own name on.
    #[arg(required = true, last = true)]
    words: Vec<OsString>,
}

pub fn execute(SrunArgs { program, mut words }: SrunArgs) -> anyhow::Result<ExitCode> {
    let mut command = Command::new(&program);
    if let Some(injection) = PreloadEnvironment::inherited() {
        slurm::adapt_export(Some(&mut words[1..]), &injection).apply(&mut command);
    }
    command.arg0(&words[0]).args(&words[1..]);
    Err(NotRunnable::at_start(&program, command.exec()).into())
}
