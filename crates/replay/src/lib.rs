//! Plays a run, or a time-independent trace of SimGrid's, on another machine. `docs/predicting.md` says what
//! it assumes.
//!
//! ```
//! use rankscope_engine::Machine;
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//! use rankscope_replay::{Input, Replay};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1)?;
//! let site = writer.site("MPI_Finalize", &[]);
//! writer.push(WorldRank(0), &Event::call(site, Nanos(100), Nanos(100), vec![]))?;
//! writer.finish()?;
//!
//! let (run, machine) = (Run::open(folder.path())?, Machine::ideal(1));
//! let replay = Replay { compute_scale: 0.5, ..Replay::of(&machine) };
//! assert_eq!(replay.play(&Input::Run(&run), &mut |_| {})?.duration, Nanos(50));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each rank has a *script* (`recorded`, `independent`) that gives its steps, which `balance` may change. The
//! `player` carries them out on the engine.
#![forbid(unsafe_code)]

mod assumptions;
mod balance;
mod independent;
mod player;
mod recorded;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use rankscope_engine::Machine;
use rankscope_format::{
    Communicator, Group, GroupId, MadeBy, Nanos, OpenError, Run, RunWriter, SiteId, WorldRank,
};

pub use assumptions::Assumption;
pub use independent::IndependentTrace;
use player::{Player, Scribe};
use script::Script;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Run(#[from] OpenError),
    #[error(transparent)]
    Trace(#[from] rankscope_ti::Error),
    #[error(transparent)]
    Engine(#[from] rankscope_engine::Error),
    #[error("{} has no timeline to replay; record it without --totals-only", .0.display())]
    NoTimeline(PathBuf),
    #[error("cannot write the replayed run")]
    Write(#[from] io::Error),
}

pub enum Input<'a> {
    Run(&'a Run),
    Trace(&'a IndependentTrace),
}

/// Something to change about the program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Change {
    #[default]
    None,
    /// Between any two blocking collectives of all ranks, each computes for their mean time.
    Balance,
    /// The same for just the computation that leads up to these sites, which are in order.
    BalanceBefore(Vec<SiteId>),
    /// No lock is exclusive.
    ShareLocks,
    /// Each call of a rank at a site that communicates first spends this long.
    Charge(BTreeMap<(WorldRank, SiteId), Nanos>),
    /// Calls at these sites that would keep their recorded time take none.
    Waive(BTreeSet<SiteId>),
}

#[derive(Clone)]
pub struct Replay<'a> {
    pub machine: &'a Machine,
    /// Multiplies the time of all computation.
    pub compute_scale: f64,
    pub change: Change,
    /// The folder to write the replayed run into.
    pub output: Option<&'a Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prediction {
    /// From the return from `MPI_Init` to the last entry into `MPI_Finalize`, or as far as it got.
    pub duration: Nanos,
    /// What the part that was replayed took in the original. `None` for a time-independent trace.
    pub original: Option<Nanos>,
    /// The ranks whose calls run out before they have finalized.
    pub truncated: Vec<WorldRank>,
    /// The ranks that wait for ever, with the place in the trace if it has lines.
    pub stuck: Vec<(WorldRank, Option<String>)>,
    pub assumptions: Vec<Assumption>,
}

impl Prediction {
    /// Whether every rank came to its end.
    pub fn is_complete(&self) -> bool {
        self.truncated.is_empty() && self.stuck.is_empty()
    }
}

impl Input<'_> {
    pub fn ranks(&self) -> u32 {
        match self {
            Self::Run(run) => run.world_size,
            Self::Trace(trace) => trace.ranks(),
        }
    }

    fn scripts<'a>(&'a self, machine: &Machine) -> Result<Vec<Box<dyn Script + 'a>>, Error> {
        match self {
            Self::Run(run) => recorded::scripts(run),
            Self::Trace(trace) => trace.scripts(machine),
        }
    }

    fn tables(&self) -> Tables {
        match self {
            Self::Run(run) => Tables { comms: run.comms.clone(), groups: run.groups.clone() },
            Self::Trace(trace) => {
                let (key, group) = (Communicator::WORLD_KEY, GroupId(0));
                let world = Communicator { key, group, other_group: None, is_window: false };
                Tables { comms: vec![world], groups: vec![Group::world(trace.ranks())] }
            }
        }
    }

    fn writer(&self, folder: &Path, machine: &Machine) -> io::Result<RunWriter> {
        let mut writer = match self {
            Self::Run(run) => RunWriter::like(folder, MadeBy::Replay, run)?,
            Self::Trace(trace) => trace.writer(folder)?,
        };
        machine.place_ranks(&mut writer);
        Ok(writer)
    }
}

/// What the ids in the scripts' ops stand for.
struct Tables {
    comms: Vec<Communicator>,
    groups: Vec<Group>,
}

impl<'a> Replay<'a> {
    /// Changes nothing and writes nothing.
    pub fn of(machine: &'a Machine) -> Self {
        Self { machine, compute_scale: 1.0, change: Change::None, output: None }
    }

    /// The machine must have the input's ranks. `progress` gets the share that is done, from 0 to 1.
    pub fn play(&self, input: &Input, progress: &mut dyn FnMut(f64)) -> Result<Prediction, Error> {
        let (tables, fresh) = (input.tables(), || input.scripts(self.machine));
        let scripts = match &self.change {
            Change::Balance => balance::scripts(fresh, &tables, None)?,
            Change::BalanceBefore(sites) => balance::scripts(fresh, &tables, Some(sites))?,
            Change::None | Change::ShareLocks | Change::Charge(_) | Change::Waive(_) => fresh()?,
        };
        let writer =
            self.output.map(|folder| Scribe::start(input.writer(folder, self.machine)?)).transpose()?;
        Player::new(self, tables, scripts, writer).play(progress)
    }
}
