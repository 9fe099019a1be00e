//! What an analysis finds. Moments are on the aligned clock, and every list has a fixed order.

use rankscope_format::samples::StateTimes;
use rankscope_format::{Bytes, CollectiveKind, CommId, Nanos, RequestId, SiteId, StackId, WorldRank};
use serde::{Deserialize, Serialize};

use crate::ClockAlignment;

/// How many operations without a partner are listed.
pub const LISTED: usize = 1000;

/// Everything that follows from a run's timelines. `docs/analysis.md` has the definitions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WaitAnalysis {
    pub coverage: Coverage,
    pub clocks: ClockAlignment,
    pub matching: MatchingResults,
    /// By rank, pattern, site and cause.
    pub waits: Vec<WaitTotal>,
    /// By rank and site.
    pub polling: Vec<FailedPolls>,
    pub critical_path: CriticalPath,
    /// The costliest first. With [`Self::unexplained`], their costs add up to [`Self::waiting`].
    pub delays: Vec<Delay>,
    /// By site.
    pub late_work: Vec<LateWork>,
    /// Each rank's computing before each site, by both, without what is under a ten-thousandth of the run.
    pub computing: Vec<(WorldRank, SiteId, Nanos)>,
    /// Waiting that no delay accounts for.
    pub unexplained: Nanos,
    /// By rank, for those that were sent a message or posted a receive.
    pub queues: Vec<QueueStatistics>,
    /// By site.
    pub epochs: Vec<EpochUse>,
}

impl WaitAnalysis {
    /// The sum of all waits.
    pub fn waiting(&self) -> Nanos {
        self.waits.iter().map(|wait| wait.time).sum()
    }
}

/// How much of the run the timelines hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage {
    /// The first rank's return from `MPI_Init`.
    pub from: Nanos,
    /// The end of the run, or the moment at which the first timeline breaks off.
    pub to: Nanos,
    /// The last rank's entry into `MPI_Finalize`, or the last event.
    pub run_end: Nanos,
    /// Ranks whose timeline breaks off, through its budget or damage.
    pub cut_short: Vec<WorldRank>,
    /// The time in gaps, summed over the ranks.
    pub paused: Nanos,
    /// The events that were read. A run of failed polls is one.
    pub events: u64,
    /// If only stretches were analysed, their share of the run. The sums are then estimates for the whole.
    pub stretches: Option<f64>,
    /// If timelines lack calls that the totals count, the least share of the run that one has. The sums are estimates too.
    pub within_budget: Option<f64>,
}

impl Coverage {
    pub fn is_estimated(&self) -> bool {
        self.stretches.or(self.within_budget).is_some()
    }
}

/// One call by one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimedCall {
    pub enter: Nanos,
    pub rank: WorldRank,
    pub thread: u32,
    pub site: SiteId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MatchingResults {
    /// Pairs of a send and a receive.
    pub messages: u64,
    /// Instances of collectives that all their members joined.
    pub collectives: u64,
    /// Sends and completed receives without a partner.
    pub unmatched: u64,
    /// The earliest [`LISTED`] of them.
    pub unmatched_messages: Vec<CommOperation>,
    /// Collectives that a member never joined, and posts, starts and completes without a partner.
    pub unmatched_others: u64,
    /// The earliest [`LISTED`] of them.
    pub unmatched_other_operations: Vec<CommOperation>,
    /// Operations whose partner may be in a gap, past the end of a timeline, on a missing rank or outside
    /// the world. They score no wait.
    pub not_covered: u64,
    /// The earliest [`LISTED`] instances whose members disagree on the collective or its root.
    pub mismatches: Vec<MismatchedCalls>,
    /// The operations that ranks with open calls had not completed, by rank and age.
    pub pending: Vec<UnfinishedOperation>,
    /// The locks that ranks with open calls had asked for and not given up, in order.
    pub held_locks: Vec<HeldLock>,
    /// Calls that ended before their cause began, even on the aligned clock.
    pub clock_violations: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HeldLock {
    pub rank: WorldRank,
    pub window: CommId,
    /// `None` for all.
    pub target: Option<WorldRank>,
    pub is_exclusive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperationKind {
    Send,
    Recv,
    Probe,
    Collective(CollectiveKind),
    Finalize,
    /// `MPI_Win_post`, for one origin.
    Post,
    /// `MPI_Win_start`, for one target.
    Start,
    /// `MPI_Win_complete`, for one target.
    Complete,
    /// The end of an exposure epoch, for one origin.
    WinWait,
    /// A call that may have to wait for a lock.
    Lock,
    /// A one-sided call that may have to wait for its target to enter MPI.
    Progress,
    /// A collective call on a file.
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommOperation {
    pub kind: OperationKind,
    /// The call that began it.
    pub call: TimedCall,
    pub comm: CommId,
    /// The destination, source, origin, target or root. `None` for a wildcard, or if it has none.
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
    /// 0 for a receive that never completed.
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnfinishedOperation {
    /// `None` for an operation of the open call itself.
    pub request: Option<RequestId>,
    pub operation: CommOperation,
    /// Whether its partner has begun, in a timeline or in an open call; for a collective, all whom it
    /// needs. `None` if that is not covered.
    pub partner_posted: Option<bool>,
}

/// Two members' calls for the same place in a communicator's sequence of collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MismatchedCalls {
    pub comm: CommId,
    /// How many collectives came before it.
    pub number: u64,
    pub calls: [TimedCall; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitPattern {
    LateSender,
    LateReceiver,
    WaitAtBarrier,
    WaitAtNxn,
    LateBroadcast,
    EarlyReduce,
    EarlyScan,
    WaitAtFence,
    WaitAtCreate,
    WaitAtFree,
    LatePost,
    EarlyWait,
    LockContention,
    WaitAtFinalize,
    LateProgress,
    WaitAtFile,
}

impl WaitPattern {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::LateSender => "late_sender",
            Self::LateReceiver => "late_receiver",
            Self::WaitAtBarrier => "wait_at_barrier",
            Self::WaitAtNxn => "wait_at_nxn",
            Self::LateBroadcast => "late_broadcast",
            Self::EarlyReduce => "early_reduce",
            Self::EarlyScan => "early_scan",
            Self::WaitAtFence => "wait_at_fence",
            Self::WaitAtCreate => "wait_at_create",
            Self::WaitAtFree => "wait_at_free",
            Self::LatePost => "late_post",
            Self::EarlyWait => "early_wait",
            Self::LockContention => "lock_contention",
            Self::WaitAtFinalize => "wait_at_finalize",
            Self::LateProgress => "late_progress",
            Self::WaitAtFile => "wait_at_file",
        }
    }
}

/// The waits of one rank at one site that have the same pattern and cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitTotal {
    pub rank: WorldRank,
    pub pattern: WaitPattern,
    pub site: SiteId,
    /// The rank and the call that came late. `None` sums up the smallest of a rank with very many causes.
    pub cause: Option<(WorldRank, SiteId)>,
    pub count: u64,
    pub time: Nanos,
    /// The longest of them, and when it began.
    pub worst: Nanos,
    pub worst_at: Nanos,
}

/// One rank's failed polls at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedPolls {
    pub rank: WorldRank,
    pub site: SiteId,
    pub count: u64,
    /// The time inside MPI.
    pub time: Nanos,
    /// The idle time between them, and between the others of the loops that began here.
    pub idle: Nanos,
}

/// What a thread does when it is not waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// The program's own work, from the previous call up to the one at this site. Local calls are part of it.
    ComputingBefore(SiteId),
    /// The part of a call that is not waiting.
    Inside(SiteId),
}

impl Activity {
    pub fn site(self) -> SiteId {
        let (Self::ComputingBefore(site) | Self::Inside(site)) = self;
        site
    }
}

/// The chain of activities that sets the length of the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CriticalPath {
    /// Both lists add up to it. It is the length of the run if the last rank's timeline is whole.
    pub length: Nanos,
    /// In the order of the ranks.
    pub by_rank: Vec<(WorldRank, Nanos)>,
    /// The longest first.
    pub by_activity: Vec<PathShare>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathShare {
    pub activity: Activity,
    pub time: Nanos,
    /// By how much `time` exceeds the mean over all ranks of their time in this activity.
    pub imbalance: Nanos,
}

/// The waiting that one rank's activity is to blame for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    pub rank: WorldRank,
    pub activity: Activity,
    /// Waits for this rank.
    pub short_term: Nanos,
    /// Waits for ranks that had themselves been held up by it.
    pub long_term: Nanos,
    /// The rank's time in this activity over the whole run.
    pub time: Nanos,
    /// The mean of that time over the other ranks that have this activity, if any do.
    pub others_time: Option<Nanos>,
}

impl Delay {
    pub fn cost(&self) -> Nanos {
        self.short_term + self.long_term
    }
}

/// Waits, beside what the two threads did since they last synchronised. It has those waits in which the late thread
/// computed more than the other, and most of all before one site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateWork {
    pub site: SiteId,
    /// All computing in those intervals. A late thread's counts once for each that waited for it.
    pub late: Nanos,
    pub waiting: Nanos,
    /// In order: the sites before which the waiting threads computed more than the late ones, and by how much.
    pub counterparts: Vec<(SiteId, Nanos)>,
    /// The late calls with the most extra computing, and that time; the longest first.
    pub largest: Vec<(Nanos, TimedCall)>,
    /// In order: what the samples in those intervals stand for, in the late threads and in the waiting ones.
    pub stacks: Vec<(Option<StackId>, [StateTimes; 2])>,
}

/// One rank's message queues, taking a message to arrive when its send begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueStatistics {
    pub rank: WorldRank,
    /// Its receives that have a partner.
    pub messages: u64,
    /// Those whose send began before they were posted.
    pub early_messages: u64,
    pub early_bytes: Bytes,
    /// The most messages that awaited a receive at once.
    pub most_unexpected: u64,
    /// The most receives that awaited a message at once.
    pub most_posted: u64,
}

/// The one-sided epochs that calls at one site closed, over all ranks: a fence counts once for each
/// member, and `MPI_Win_complete` once for each target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EpochUse {
    pub site: SiteId,
    pub epochs: u64,
    /// Those without any access; for a fence, by any member.
    pub empty: u64,
    /// The time in the calls that closed the empty ones.
    pub empty_time: Nanos,
}
