//! What `simulate` and `demo` share: running a simulation, and saying how it ended.

mod status_line;

use std::os::unix::process::ExitStatusExt;
use std::path;
use std::process::ExitStatus;

use anyhow::{Context, ensure};
use nix::sys::signal::Signal;
use rankscope_engine::Machine;
use rankscope_report::text::harmless;
use rankscope_simulator::{
    Error, SimulatedProgram, SimulationEnd, SimulationJob, SimulationProgress, begin_run, simulate,
};

use crate::launch::program::NotRunnable;
use crate::machine::MachineArgs;
use crate::mpi_shim::UnpackedShim;
use crate::new_run::NewRun;
use crate::{BAD_INPUT, scenario};
use status_line::StatusLine;

/// Simulates into a folder that has just been made, and removes it if nothing could be started.
pub fn run_job(
    (machine_args, machine): (&MachineArgs, &Machine),
    programs: &[SimulatedProgram],
    new_run: &NewRun,
    budget: u64,
    shows_progress: bool,
) -> anyhow::Result<(SimulationEnd, SimulationProgress)> {
    let attempt = || {
        let run = new_run.folder.as_path();
        // It comes first, so that a signal at any later moment leaves a run that opens.
        let mut writer = begin_run(run, machine, programs)?;
        writer.set_budget(budget);
        let stored = scenario::describe(machine_args, machine).store(run);
        stored.with_context(|| format!("cannot write to {}", run.display()))?;
        let environment = UnpackedShim::unpack(&path::absolute(run)?)?.environment();
        let job = SimulationJob { machine, programs, environment: &environment };
        let mut status = StatusLine::new(machine.hosts.len() as u32, shows_progress);
        match simulate(&job, writer, &mut |progress| status.show(progress))? {
            (SimulationEnd::Failed(Error::Start(error)), reached) => {
                let failed =
                    programs.iter().rfind(|it| it.first_rank.0 < reached.started).unwrap_or(&programs[0]);
                Err(NotRunnable::at_start(&failed.command[0], error).into())
            }
            (SimulationEnd::Failed(error), reached) => {
                ensure!(reached.calls > 0, error);
                Ok((SimulationEnd::Failed(error), reached))
            }
            outcome => Ok(outcome),
        }
    };
    attempt().inspect_err(|_| new_run.discard())
}

/// What went wrong, if anything, and the status to exit with.
pub fn judge(end: SimulationEnd) -> (Option<String>, ExitStatus) {
    let code = |code: i32| ExitStatus::from_raw((code & 0xff) << 8);
    let (fault, status) = match end {
        SimulationEnd::Finished { status } => return (None, status),
        SimulationEnd::NoMpi { status } => (format!("the program {} before MPI_Init", ended(status)), status),
        SimulationEnd::Deadlock => ("no rank can go on: the program is in a deadlock".into(), code(1)),
        SimulationEnd::Died { rank, status } if status.success() => {
            (format!("rank {rank} exited without calling MPI_Finalize"), code(1))
        }
        SimulationEnd::Died { rank, status } => {
            let as_a_shell_gives_it = status.signal().map_or(status, |signal| code(128 + signal));
            (format!("rank {rank} {}", ended(status)), as_a_shell_gives_it)
        }
        SimulationEnd::Aborted { rank, status, why } => {
            let why = if why.is_empty() { why } else { format!(": {}", harmless(&why)) };
            (format!("rank {rank} aborted with status {status}{why}"), code(status))
        }
        SimulationEnd::Interrupted { signal } => {
            (format!("{} ended the simulation", signal_name(signal)), ExitStatus::from_raw(signal))
        }
        SimulationEnd::Failed(error) => (error.to_string(), code(BAD_INPUT.into())),
    };
    (Some(fault), status)
}

pub fn ended(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by {}", signal_name(signal)),
        None => format!("exited with status {}", status.code().unwrap_or(1)),
    }
}

fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}
