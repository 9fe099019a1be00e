//! Opening a run. Totals and definitions are read at once; timelines are streamed on demand.

mod assemble;
mod clock;
mod excerpt;
mod ids;
mod jobs;
mod live;
mod pack;
mod part;
mod samples;
mod scan;
#[cfg(feature = "serde")]
mod share;
mod survey;
mod timeline;
mod worlds;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

pub use excerpt::TimelineCheckpoint;
pub(crate) use ids::{Interner, peers};
pub use jobs::JobSummary;
pub use live::{host_name, orphaned_live_files};
pub use part::RunPart;
pub use timeline::Timeline;

use crate::block::VERSION;
use crate::counters::count_op;
use crate::samples::SamplingSetup;
use crate::span::{self, SpanBound};
use crate::totals::Tally;
use crate::{
    Bytes, CollectiveRecipients, CommId, Communicator, Event, EventKind, Group, GroupId, MadeBy, Module,
    Nanos, NetworkProfile, Op, OpenCall, Regions, Scenario, Site, StackId, StackNode, Symbols, TimelineEnd,
    Totals, Traffic, WorldRank,
};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{} has format version {version}, from a newer rankscope; this one reads up to version {VERSION}",
        path.display()
    )]
    Newer { path: PathBuf, version: u32 },
    #[error("{} is not a rankscope run", path.display())]
    NotARun { path: PathBuf },
    #[error("{} has no job {number}; {}", path.display(), if *count == 1 { "it has job 1 only".into() } else { format!("its jobs are 1 to {count}") })]
    NoSuchJob { path: PathBuf, number: u32, count: usize },
    /// `reasons` are the recorder's notes and the damage that was found.
    #[error("{} holds no recorded rank{}", path.display(), reasons.iter().map(|reason| format!("; {reason}")).collect::<String>())]
    NoRanks { path: PathBuf, reasons: Vec<String> },
}

/// Something that is missing from a run or wrong with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The name of the file concerned, if there is one.
    pub file: Option<String>,
    pub what: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}: {}", self.what),
            None => f.write_str(&self.what),
        }
    }
}

/// One job. Ids in its events and totals index its tables, and mean the same on every rank. Moments
/// count from the earliest rank's first call. They are exact between ranks with the same
/// [`Rank::clock`], and otherwise only as good as the hosts' wall clocks.
#[derive(Clone)]
pub struct Run {
    pub path: PathBuf,
    /// Its number among [`Self::jobs`].
    pub job: u32,
    /// All jobs of the run, in the order of start.
    pub jobs: Arc<[JobSummary]>,
    /// If it has several `MPI_COMM_WORLD`s, through spawning or ports: each by itself, in the order of their ranks.
    pub worlds: Vec<Run>,
    /// Present if this is only a part of the job.
    pub part: Option<RunPart>,
    pub made_by: MadeBy,
    pub world_size: u32,
    /// The MPI library's name for itself.
    pub mpi: String,
    /// The command line of each program's lowest rank, with ` : ` between them and secrets masked.
    pub command: String,
    /// The file names of the programs: several after an MPMD launch.
    pub programs: Vec<String>,
    /// When it began, in nanoseconds since 1970; 0 unless it was recorded.
    pub started_unix_ns: u64,
    /// The ranks that left a record, in order.
    pub ranks: Vec<Rank>,
    pub hosts: Vec<String>,
    pub sites: Vec<Site>,
    pub modules: Vec<Module>,
    /// The call stacks of all ranks' samples.
    pub stacks: Vec<StackNode>,
    pub groups: Vec<Group>,
    pub comms: Vec<Communicator>,
    /// The names of the MPI_T variables that were sampled.
    pub variables: Vec<String>,
    pub regions: Regions,
    pub symbols: Symbols,
    /// Remarks by whatever made the run.
    pub notes: Vec<String>,
    /// What the simulated network saw; `None` for a recorded run.
    pub network: Option<NetworkProfile>,
    /// What a replayed or simulated run predicts, if it says so.
    pub scenario: Option<Scenario>,
    /// Includes missing ranks.
    pub damage: Vec<Damage>,
    /// By site: whether its calls begin or end a rank's span.
    bounds: Vec<Option<SpanBound>>,
    /// Where this job's files are, if the run is not packed.
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// The definitions blocks that all ranks share.
    shared_blocks: Vec<survey::StoredBlock>,
    /// How much of `damage` was found in the files, rather than inferred from what they lack.
    file_damage: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RankState {
    Finalized,
    /// It ended without returning from `MPI_Finalize`.
    Died,
    Running,
    /// It was killed together with its flush daemon, or its node was lost. The record holds its flush daemon's last snapshot.
    Lost,
    /// Its record breaks off: its file was damaged, or its recorder gave up.
    Unknown,
}

#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Rank {
    pub rank: WorldRank,
    /// An index into [`Run::programs`].
    pub program: usize,
    /// An index into [`Run::hosts`].
    pub host: usize,
    /// Ranks with the same number read the same clock. Numbers count from 0.
    pub clock: usize,
    pub state: RankState,
    /// The return from `MPI_Init`, or from the first `MPI_Session_init`.
    pub began: Nanos,
    /// The entry into `MPI_Finalize`, or else its last event.
    pub ended: Nanos,
    /// When it was last heard of: an open call has lasted until then.
    pub last_seen: Nanos,
    /// How long `MPI_Pcontrol` kept its recording off.
    pub paused: Nanos,
    /// Why and when its timeline stopped, while the totals went on.
    pub timeline_end: Option<(TimelineEnd, Nanos)>,
    /// The times whose calls were dropped from its timeline to keep to the budget, in order.
    pub dropped: Vec<(Nanos, Nanos)>,
    pub totals: Totals,
    pub open_calls: Vec<OpenCall>,
    /// In a [part](Run::part) of a run: the intervals of its time that are kept, in order. Never empty.
    kept: Option<Vec<(Nanos, Nanos)>>,
    blocks: survey::RankBlocks,
    #[cfg_attr(feature = "serde", serde(skip))]
    ids: Arc<ids::RankIds>,
    #[cfg_attr(feature = "serde", serde(skip))]
    sample_ids: Arc<ids::RankIds>,
    time: clock::TickConverter,
}

impl Rank {
    /// The end of its time. A rank that has not finalized went on computing, or waiting, after its last event.
    pub fn end(&self) -> Nanos {
        match self.state {
            RankState::Finalized | RankState::Unknown => self.ended,
            RankState::Died | RankState::Running | RankState::Lost => self.last_seen.max(self.ended),
        }
    }

    /// The size of its timeline on disk.
    pub fn timeline_bytes(&self) -> u64 {
        self.blocks.timeline.values().map(|block| u64::from(block.head.len)).sum()
    }

    /// `None` if it was not sampled.
    pub fn sampling(&self) -> Option<&SamplingSetup> {
        self.sample_ids.sampling.as_ref()
    }

    /// Whether its timeline holds every call that its totals count.
    pub fn has_whole_timeline(&self) -> bool {
        self.dropped.is_empty() && self.matches_to_its_end()
    }

    /// Whether its timeline reaches its end, and tells how many operations each of its gaps had.
    pub fn matches_to_its_end(&self) -> bool {
        self.timeline_end.is_none() && self.blocks.lost_timeline_blocks() == 0
    }
}

impl Run {
    /// Opens a run's folder or a packed run, and checks every block. Damage is no error while a rank remains.
    /// Of several jobs, it takes the one with the most core-seconds.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_job(path, None)
    }

    /// Whether every rank finalized and every block is intact.
    pub fn is_complete(&self) -> bool {
        self.damage.is_empty() && self.ranks.iter().all(|rank| rank.state == RankState::Finalized)
    }

    /// From the first rank's return from `MPI_Init` to the last one's entry into `MPI_Finalize`, or to
    /// the last event.
    pub fn span(&self) -> (Nanos, Nanos) {
        let began = self.ranks.iter().map(|rank| rank.began).min().unwrap_or_default();
        (began, self.ranks.iter().map(|rank| rank.ended).fold(began, Nanos::max))
    }

    /// Whether some communicator reaches processes that are not among its ranks.
    pub fn has_outsiders(&self) -> bool {
        self.groups.iter().any(|group| group.position(WorldRank::OUTSIDE).is_some())
    }

    pub fn rank(&self, rank: WorldRank) -> Option<&Rank> {
        self.ranks.binary_search_by_key(&rank, |each| each.rank).ok().map(|index| &self.ranks[index])
    }

    /// Streams a rank's events. It holds one block at a time, and no file open.
    pub fn timeline<'a>(&'a self, rank: &'a Rank) -> Timeline<'a> {
        Timeline::new(self, rank)
    }

    /// A stack and those of its callers, from the innermost outwards.
    pub fn stack(&self, stack: Option<StackId>) -> impl Iterator<Item = &StackNode> {
        let node = |id: Option<StackId>| id.map(|id| &self.stacks[id.index()]);
        std::iter::successors(node(stack), move |inner| node(inner.caller))
    }

    /// The group that the peers of `rank` come from: on an intercommunicator, the one it is not in.
    pub fn peers(&self, comm: CommId, rank: WorldRank) -> GroupId {
        peers(&self.comms[comm.index()], &self.groups, rank)
    }

    /// What an op of `rank` sent or wrote, as the totals count it.
    #[inline]
    pub fn bytes_of(&self, rank: WorldRank, op: &Op) -> Bytes {
        count_op(&mut (), rank, op, |comm| self.sized_peers(comm, rank))
    }

    fn sized_peers(&self, comm: CommId, rank: WorldRank) -> (GroupId, u32) {
        let group = self.peers(comm, rank);
        (group, self.groups[group.index()].len())
    }

    /// A rank's collective contributions to each other rank.
    pub fn collective_traffic(&self, rank: &Rank) -> BTreeMap<WorldRank, Traffic> {
        let mut by_peer = BTreeMap::<_, Traffic>::new();
        for (&audience, &traffic) in &rank.totals.collective {
            let mut add = |peer| {
                if peer != rank.rank && peer != WorldRank::OUTSIDE {
                    *by_peer.entry(peer).or_default() += traffic;
                }
            };
            match audience {
                CollectiveRecipients::One(peer) => add(peer),
                CollectiveRecipients::All(group) => self.groups[group.index()].members().for_each(add),
                CollectiveRecipients::Higher(group) => {
                    self.groups[group.index()].members().skip_while(|&peer| peer != rank.rank).for_each(add);
                }
            }
        }
        by_peer
    }

    /// The totals of those events in a rank's timeline that `wanted` picks. It sees all, in order.
    pub fn tally(&self, rank: &Rank, mut wanted: impl FnMut(&Event) -> bool) -> Result<Totals, OpenError> {
        let (mut selection, mut timeline) = (Selection::default(), self.timeline(rank));
        while let Some(event) = timeline.next_event()? {
            if wanted(event) {
                selection.add(self, rank, event);
            }
        }
        Ok(selection.totals())
    }
}

/// Counts some of one rank's events, by the rules of its totals.
#[derive(Default)]
pub struct Selection(Tally);

impl Selection {
    pub fn add(&mut self, run: &Run, rank: &Rank, event: &Event) {
        if event.kind != EventKind::Lost {
            let bound = run.bounds.get(event.site.index()).copied().flatten();
            let in_span = span::contains((rank.began, rank.ended), event, bound);
            self.0.count(rank.rank, event, in_span, |comm| run.sized_peers(comm, rank.rank));
        }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.0.counters().into_iter().for_each(|counter| totals.add(counter, |ns| Nanos(ns as i64)));
        totals
    }
}
