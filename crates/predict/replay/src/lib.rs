//! Plays a run, or a time-independent trace of SimGrid's, on another machine. `docs/predicting.md` says what
//! it assumes.
//!
//! ```
//! use rankscope_engine::Machine;
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//! use rankscope_replay::{ReplayInput, Replay};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1)?;
//! let site = writer.site("MPI_Finalize", &[]);
//! writer.push(WorldRank(0), &Event::call(site, Nanos(100), Nanos(100), vec![]))?;
//! writer.finish()?;
//!
//! let (run, machine) = (Run::open(folder.path())?, Machine::ideal(1));
//! let replay = Replay { compute_scale: 0.5, ..Replay::of(&machine) };
//! assert_eq!(replay.play(&ReplayInput::Run(&run), &mut |_| {})?.duration, Nanos(50));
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

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rankscope_engine::Machine;
use rankscope_format::{
    Communicator, Group, GroupId, MadeBy, Nanos, OpenError, Run, RunWriter, SiteId, WorldRank, layout,
};

pub use assumptions::Assumption;
pub use independent::IndependentTrace;
use player::{BackgroundWriter, ScriptPlayer};
use script::RankScript;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Run(#[from] OpenError),
    #[error(transparent)]
    Trace(#[from] rankscope_simgrid_trace::Error),
    #[error(transparent)]
    Engine(#[from] rankscope_engine::Error),
    #[error("{} has no timeline to replay; record it without --totals-only", .0.display())]
    NoTimeline(PathBuf),
    #[error(
        "{} cannot be replayed: rank {rank} waits for sends or other calls that were not recorded. That happens \
         when the program, or a tool that is linked into it, calls PMPI_ functions",
        path.display()
    )]
    Unrecorded { path: PathBuf, rank: WorldRank },
    #[error("cannot write the replayed run")]
    Write(#[from] io::Error),
}

pub enum ReplayInput<'a> {
    Run(&'a Run),
    Trace(&'a IndependentTrace),
}

pub trait ComputeEdit: Sync {
    /// What multiplies a rank's computation between two moments of its record, which leads up to a call at `site`.
    fn factor(&self, rank: WorldRank, site: SiteId, from: Nanos, to: Nanos) -> f64;
}

#[derive(Clone)]
pub struct Replay<'a> {
    pub machine: &'a Machine,
    /// Multiplies the time of all computation.
    pub compute_scale: f64,
    /// Between any two blocking collectives of all ranks, each computes for their mean time.
    pub balances: bool,
    /// Changes some of a run's computation.
    pub edit: Option<&'a dyn ComputeEdit>,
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
    /// By site, as far as the last that was called: the time in its calls, over all ranks.
    pub site_times: Vec<Nanos>,
}

impl Prediction {
    /// Whether every rank came to its end.
    pub fn is_complete(&self) -> bool {
        self.truncated.is_empty() && self.stuck.is_empty()
    }

    /// Whether ranks wait for ever although no timeline has run out.
    fn is_deadlocked(&self) -> bool {
        self.truncated.is_empty() && !self.stuck.is_empty()
    }
}

impl ReplayInput<'_> {
    pub fn ranks(&self) -> u32 {
        match self {
            Self::Run(run) => run.world_size,
            Self::Trace(trace) => trace.ranks(),
        }
    }

    fn scripts<'a>(
        &'a self,
        &Replay { machine, edit, .. }: &Replay<'a>,
        counts_channels: bool,
    ) -> Result<Vec<Box<dyn RankScript + 'a>>, Error> {
        match self {
            Self::Run(run) => recorded::scripts(run, edit, counts_channels),
            Self::Trace(trace) => trace.scripts(machine),
        }
    }

    /// By rank: what the machine's hosts multiply the times of its script's computation by.
    fn host_scales(&self, machine: &Machine) -> Vec<f64> {
        let mut scales = machine.slowdowns();
        if !machine.settings.simulates_computation {
            scales.fill(0.0);
        } else if let Self::Run(run) = self
            && !machine.is_ideal()
        {
            // A run that was itself predicted has the slowness of its own hosts in its times.
            let before = |rank| run.network.as_ref().map_or(1.0, |network| network.slowdowns.of(rank));
            let reference = machine.reference_speed() / machine.fastest_speed();
            (0..).zip(&mut scales).for_each(|(rank, scale)| *scale *= reference / before(WorldRank(rank)));
        }
        scales
    }

    fn tables(&self) -> IdTables<'_> {
        match self {
            Self::Run(run) => IdTables { comms: (&run.comms).into(), groups: (&run.groups).into() },
            Self::Trace(trace) => {
                let (key, group) = (Communicator::WORLD_KEY, GroupId(0));
                let world = Communicator { key, group, other_group: None, is_window: false };
                IdTables { comms: vec![world].into(), groups: vec![Group::world(trace.ranks())].into() }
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
struct IdTables<'a> {
    comms: Cow<'a, [Communicator]>,
    groups: Cow<'a, [Group]>,
}

impl<'a> Replay<'a> {
    /// Changes nothing and writes nothing.
    pub fn of(machine: &'a Machine) -> Self {
        Self { machine, compute_scale: 1.0, balances: false, edit: None, output: None }
    }

    /// The machine must have the input's ranks. `progress` gets the share that is done, from 0 to 1.
    pub fn play(&self, input: &ReplayInput, progress: &mut dyn FnMut(f64)) -> Result<Prediction, Error> {
        let mut prediction = self.play_once(input, false, progress)?;
        let (ReplayInput::Run(run), true) = (input, prediction.is_deadlocked()) else {
            return Ok(prediction);
        };

        // The original got further, so either this machine buffers less, or calls are missing from the run.
        let is_whole = run.is_complete() && run.ranks.iter().all(|rank| rank.has_whole_timeline());
        if is_whole {
            self.output.map_or(Ok(()), |folder| fs::remove_file(folder.join(layout::ALL_RANKS)))?;
            prediction = self.play_once(input, true, progress)?;
        }
        if prediction.is_deadlocked() {
            // Where no sender is held up, only a missing call can stop a rank.
            let unhindered =
                Replay::of(&Machine::ideal(run.world_size)).play_once(input, is_whole, progress)?;
            if unhindered.is_deadlocked() {
                return Err(Error::Unrecorded { path: run.path.clone(), rank: unhindered.stuck[0].0 });
            }
        }
        Ok(prediction)
    }

    fn play_once(
        &self,
        input: &ReplayInput,
        counts_channels: bool,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Prediction, Error> {
        let (tables, fresh) = (input.tables(), || input.scripts(self, counts_channels));
        let scripts = if self.balances { balance::scripts(fresh, &tables)? } else { fresh()? };
        let writer = self
            .output
            .map(|folder| BackgroundWriter::start(input.writer(folder, self.machine)?))
            .transpose()?;
        let scales = input.host_scales(self.machine).iter().map(|scale| scale * self.compute_scale).collect();
        ScriptPlayer::new(self, tables, scripts, scales, writer).play(progress)
    }
}
