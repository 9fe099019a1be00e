//! Finding each operation's partner. A rank keeps a *pending op* for an operation and sends a note about it
//! to one shard's matcher, which answers each pending op once.

mod channels;
mod collectives;
mod instance;
mod locks;

use rankscope_format::{CommId, Nanos, WorldRank};
use serde::{Deserialize, Serialize};

pub use channels::{ChannelClass, EndpointRole, MatchChannelKey, MatchEndpoint};
pub use collectives::MissingArrival;
pub use instance::{CollectiveArrival, MemberPosition};
pub use locks::{LockNote, LockRelease};

use crate::mailboxes::{ShardInbox, ShardMailboxes};
use crate::output::ShardOutput;
use crate::pass_context::{NEVER, PassContext};
use crate::{QueueStatistics, TimedCall};

/// Why an operation has no partner. Where several reasons hold, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoPartner {
    /// The partner's rank ended without it.
    Never,
    /// The partner's rank is still running.
    NotYet,
    /// The partner may exist, but no timeline shows when.
    Hidden,
}

#[derive(Clone, Copy)]
pub enum MatchOutcome {
    /// The last of the calls that the operation depends on.
    Partner(TimedCall),
    /// It depends on no call.
    Independent,
    Absent(NoPartner),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MatchAnswer {
    /// The rank's place in its shard.
    pub rank: u32,
    pub pending_op: u32,
    /// The [`MatchOutcome`], taken apart: the compiler moves an enum with a large variant by way of the stack,
    /// which stalls the processor. `partner` has a meaning only if `found` is `Ok(true)`.
    partner: TimedCall,
    found: Result<bool, NoPartner>,
    /// It is a fence, and no member made an access since the previous one.
    pub idle: bool,
}

impl MatchAnswer {
    #[inline(always)]
    pub fn outcome(&self) -> MatchOutcome {
        match self.found {
            Ok(true) => MatchOutcome::Partner(self.partner),
            Ok(false) => MatchOutcome::Independent,
            Err(absence) => MatchOutcome::Absent(absence),
        }
    }
}

/// Asks whether a one-sided call waited for its target to enter MPI. It is due at `exit`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProgressQuestion {
    pub target: WorldRank,
    pub call: TimedCall,
    pub exit: Nanos,
    pub pending_op: u32,
}

/// What ranks tell the matchers.
pub struct MatchNotes {
    pub endpoints: ShardMailboxes<(Nanos, MatchEndpoint)>,
    pub arrivals: ShardMailboxes<CollectiveArrival>,
    pub missing_arrivals: ShardMailboxes<(CommId, MissingArrival)>,
    pub locks: ShardMailboxes<(Nanos, LockNote)>,
    pub progress: ShardMailboxes<(Nanos, ProgressQuestion)>,
}

impl MatchNotes {
    pub fn new(shards: usize) -> Self {
        Self {
            endpoints: ShardMailboxes::new(shards),
            arrivals: ShardMailboxes::new(shards),
            missing_arrivals: ShardMailboxes::new(shards),
            locks: ShardMailboxes::new(shards),
            progress: ShardMailboxes::new(shards),
        }
    }
}

/// Where a matcher's results go.
pub struct MatchReplies<'a> {
    pub pass: &'a PassContext<'a>,
    pub answers: &'a mut ShardMailboxes<MatchAnswer>,
    pub output: &'a mut ShardOutput,
}

impl MatchReplies<'_> {
    #[inline(always)]
    fn answer(&mut self, to: TimedCall, pending_op: Option<u32>, outcome: MatchOutcome, idle: bool) {
        if let Some(pending_op) = pending_op {
            let (shard, rank) = self.pass.home(to.rank);
            let (partner, found) = match outcome {
                MatchOutcome::Partner(partner) => (partner, Ok(true)),
                MatchOutcome::Independent => (to, Ok(false)),
                MatchOutcome::Absent(absence) => (to, Err(absence)),
            };
            self.answers.post(shard, MatchAnswer { rank: rank as u32, pending_op, partner, found, idle });
        }
    }
}

/// Matches the messages to one shard's ranks, and the collectives and locks of its communicators.
pub struct ShardMatcher {
    endpoints: ShardInbox<MatchEndpoint>,
    channels: channels::ChannelMatcher,
    collectives: collectives::CollectiveMatcher,
    lock_notes: ShardInbox<LockNote>,
    locks: locks::LockMatcher,
    progress: ShardInbox<ProgressQuestion>,
}

impl ShardMatcher {
    pub fn new(ranks: usize) -> Self {
        let (endpoints, collectives, lock_notes, locks, progress) = Default::default();
        Self {
            endpoints,
            channels: channels::ChannelMatcher::new(ranks),
            collectives,
            lock_notes,
            locks,
            progress,
        }
    }

    /// Every rank has been read up to `frontier`. `closed` has, by index, those that will send no more notes.
    pub fn advance(
        &mut self,
        notes: &mut MatchNotes,
        frontier: Nanos,
        closed: &[Option<NoPartner>],
        replies: &mut MatchReplies,
    ) {
        self.endpoints
            .deliver(&mut notes.endpoints, frontier, |endpoint| self.channels.take(endpoint, replies));
        self.channels.give_up(closed, frontier == NEVER, replies);
        notes.arrivals.receive(|arrival| self.collectives.arrive(arrival, replies.pass));
        notes.missing_arrivals.receive(|(comm, missing_arrival)| {
            self.collectives.missing_arrival(comm, missing_arrival, replies.pass)
        });
        self.collectives.settle(frontier == NEVER, replies);
        self.lock_notes.deliver(&mut notes.locks, frontier, |note| self.locks.take(note, replies));
    }

    /// `ended_by` gives the call of one of the shard's ranks that has ended an origin's wait.
    pub fn answer_progress(
        &mut self,
        notes: &mut MatchNotes,
        frontier: Nanos,
        ended_by: impl Fn(&ProgressQuestion) -> Option<TimedCall>,
        replies: &mut MatchReplies,
    ) {
        self.progress.deliver(&mut notes.progress, frontier, |question| {
            let outcome = ended_by(question).map_or(MatchOutcome::Independent, MatchOutcome::Partner);
            replies.answer(question.call, Some(question.pending_op), outcome, false);
        });
    }

    /// By each rank's place in the shard.
    pub fn queues(&self) -> impl Iterator<Item = QueueStatistics> {
        self.channels.queues()
    }
}
