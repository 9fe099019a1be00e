//! Starting a user's command so that every rank loads our library.

mod arguments;
mod injection;
pub mod open_mpi;
mod position;
pub mod program;
pub mod supervisor;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

pub use injection::Injection;
pub use position::Position;

/// The command that runs `words` with `injection` in every rank that it starts, on any host.
///
/// `agent` is a rankscope program that all hosts can run. Without one, Open MPI injects only on this host.
pub fn around_launcher(words: &[OsString], injection: &Injection, agent: Option<&Path>) -> Command {
    let mut words = arguments::let_through(words, injection);
    let agent_variables = agent.map(|agent| open_mpi::install_agent(agent, injection, &mut words));
    let mut command = command(&words);
    injection.apply(&mut command);
    command.envs(agent_variables.into_iter().flatten()).envs(arguments::slurm_export_variable(injection));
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
