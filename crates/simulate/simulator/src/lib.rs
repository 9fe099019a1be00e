//! Runs an MPI program on a machine that does not exist: it starts the ranks, serves their calls from the
//! engine, and writes an ordinary run.
//!
//! Each rank is a process with the simulator's MPI library in it, and crate `sim-client` says what the two sides
//! tell each other. `processes` passes the turn between them, `server` carries their commands out as simulated
//! time passes, and `journal` turns those into events.
//!
//! ```no_run
//! use rankscope_engine::Machine;
//! use rankscope_simulator::{SimulationEnd, SimulationJob, begin_run, simulate};
//!
//! let machine = &Machine::ideal(4);
//! let environment = &[("LD_PRELOAD", "./librankscope_standin.so".into())];
//! let (first_rank, command) = (rankscope_format::WorldRank(0), &["./solver".into()]);
//! let programs = &[rankscope_simulator::SimulatedProgram { first_rank, command, title: "./solver".into() }];
//! let writer = begin_run("run".as_ref(), machine, programs)?;
//! let job = SimulationJob { machine, programs, environment };
//! let (end, progress) = simulate(&job, writer, &mut |_| {})?;
//! assert!(matches!(end, SimulationEnd::Finished { .. }) && progress.calls > 0);
//! # Ok::<(), rankscope_simulator::Error>(())
//! ```

mod alarms;
mod journal;
mod limits;
mod processes;
mod server;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitStatus;

use rankscope_engine::{Machine, Picos};
use rankscope_format::{MadeBy, RunWriter, WorldRank};

pub use crate::limits::check_limits;
use crate::processes::RankProcesses;
use crate::server::SimulationServer;

pub struct SimulationJob<'a> {
    /// It has a place for each rank.
    pub machine: &'a Machine,
    /// In the order of their ranks: several for an MPMD launch.
    pub programs: &'a [SimulatedProgram<'a>],
    /// The variables under which the program loads the simulator's library.
    pub environment: &'a [(&'a str, OsString)],
}

pub struct SimulatedProgram<'a> {
    pub first_rank: WorldRank,
    /// The program and its arguments.
    pub command: &'a [OsString],
    /// What the run calls it.
    pub title: String,
}

impl SimulationJob<'_> {
    fn ranks(&self) -> u32 {
        self.machine.hosts.len() as u32
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SimulationProgress {
    /// How many ranks have reached `MPI_Init`.
    pub started: u32,
    pub now: Picos,
    pub calls: u64,
}

/// Why a simulation has ended.
#[derive(Debug)]
pub enum SimulationEnd {
    /// All ranks finalized and exited. The status is the first that was a failure, if any was.
    Finished {
        status: ExitStatus,
    },
    /// No rank had reached `MPI_Init` when all had exited, or one had failed. The run is empty.
    NoMpi {
        status: ExitStatus,
    },
    Deadlock,
    /// A rank ended without finalizing.
    Died {
        rank: WorldRank,
        status: ExitStatus,
    },
    /// By `MPI_Abort` or a fatal error. `why` may be empty.
    Aborted {
        rank: WorldRank,
        status: i32,
        why: String,
    },
    Interrupted {
        signal: i32,
    },
    /// The simulator could not go on.
    Failed(Error),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Limit(String),
    #[error("cannot start the program: {0}")]
    Start(io::Error),
    #[error("cannot prepare the simulation: {0}")]
    System(io::Error),
    #[error("cannot write the run: {0}")]
    Write(#[from] io::Error),
    #[error(transparent)]
    Engine(#[from] rankscope_engine::Error),
    #[error("time ran out in a loop of polls, which is probably a deadlock")]
    EndlessPolls,
    #[error("the memory that the ranks share is used up")]
    OutOfMemory,
    #[error("the program has overwritten the memory that rank {0} shares with the simulator")]
    Garbled(WorldRank),
}

/// Leaves the main loop from anywhere. It is boxed to keep the usual `Ok` small.
struct MainLoopExit(Box<SimulationEnd>);

impl From<SimulationEnd> for MainLoopExit {
    #[cold]
    fn from(end: SimulationEnd) -> Self {
        Self(Box::new(end))
    }
}

impl<E: Into<Error>> From<E> for MainLoopExit {
    #[cold]
    fn from(error: E) -> Self {
        SimulationEnd::Failed(error.into()).into()
    }
}

/// Starts a run in `folder`, which from now on reads as a killed job's does.
pub fn begin_run(
    folder: &Path,
    machine: &Machine,
    programs: &[SimulatedProgram],
) -> Result<RunWriter, Error> {
    let mut writer = RunWriter::create(folder, MadeBy::Simulate, machine.hosts.len() as u32)?;
    writer.describe(&programs[0].title, "rankscope's MPI");
    programs[1..].iter().for_each(|program| writer.describe_program(program.first_rank, &program.title));
    machine.place_ranks(&mut writer);
    writer.checkpoint(Vec::new())?;
    Ok(writer)
}

/// Simulates a job to its end, whatever that is, and keeps the run so far. `report` is called ten times a second.
///
/// Meanwhile this process adopts orphans, handles the signals that would end it, and keeps to one core.
pub fn simulate(
    job: &SimulationJob,
    writer: RunWriter,
    report: &mut dyn FnMut(SimulationProgress),
) -> Result<(SimulationEnd, SimulationProgress), Error> {
    let processes = match RankProcesses::new(job, report) {
        Ok(processes) => processes,
        // A finished run has no live file left.
        Err(error) => return writer.finish().map_err(Error::from).and(Err(error)),
    };
    let mut server = SimulationServer::new(job.machine, processes, writer)?;
    let end = server.run();
    Ok((end, server.finish()?))
}
