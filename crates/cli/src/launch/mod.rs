//! Starting a user's command so that every rank loads our library.

mod arguments;
mod injection;
mod open_mpi;
pub mod own_job;
mod position;
pub mod program;
mod signal_witness;
pub mod slurm;
pub mod supervisor;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

pub use injection::PreloadEnvironment;
pub use position::LaunchPosition;

/// The command that runs `words` with `injection` in every rank that it starts, on any host.
pub fn around_launcher(words: &[OsString], injection: &PreloadEnvironment) -> Command {
    let mut words = arguments::let_through(words, injection);
    let agent_variables = open_mpi::install_agent(injection, &mut words);
    let srun = words.iter().position(|word| base_name(word) == "srun");
    let export = slurm::adapt_export(srun.map(|srun| &mut words[srun + 1..]), injection);
    let mut command = command(&words);
    injection.apply(command.envs(agent_variables));
    export.apply(&mut command);
    command
}

/// `words` is a program and its arguments.
pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn base_name(word: &OsStr) -> &str {
    Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// The launcher that `word` names, if it is an MPI's, Slurm's or SimGrid's.
pub fn launcher_name(word: &OsStr) -> Option<&str> {
    Some(base_name(word)).filter(|&name| is_mpirun(word) || matches!(name, "srun" | "smpirun"))
}

/// Whether `word` names an MPI's own launcher, under any suffix such as `.openmpi` or `.hydra`.
fn is_mpirun(word: &OsStr) -> bool {
    matches!(base_name(word).split('.').next(), Some("mpirun" | "mpiexec" | "orterun" | "prterun" | "oshrun"))
}
