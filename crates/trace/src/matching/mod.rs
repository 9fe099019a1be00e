//! Finding each operation's partner. A rank keeps a *ticket* for an operation and sends a note about it
//! to one shard's matcher, which answers each ticket once.

mod channels;
mod collectives;
mod instance;
mod locks;

use rankscope_format::{CommId, Nanos};

pub use channels::{Class, Half, Key, Role};
pub use collectives::Excuse;
pub use instance::{Arrival, Seat};
pub use locks::{LockNote, Release};

use crate::mail::{Inbox, Mail};
use crate::output::Output;
use crate::world::{NEVER, World};
use crate::{Call, Queues};

/// Why an operation has no partner. Where several reasons hold, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Absence {
    /// The partner's rank ended without it.
    Never,
    /// The partner's rank is still running.
    NotYet,
    /// The partner may exist, but no timeline shows when.
    Hidden,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    /// The last of the calls that the operation depends on.
    Partner(Call),
    /// It depends on no call.
    Independent,
    Absent(Absence),
}

#[derive(Clone, Copy)]
pub struct Answer {
    /// The rank's place in its shard.
    pub rank: u32,
    pub ticket: u32,
    /// The [`Outcome`], taken apart: the compiler moves an enum with a large variant by way of the stack,
    /// which stalls the processor. `partner` has a meaning only if `found` is `Ok(true)`.
    partner: Call,
    found: Result<bool, Absence>,
    /// It is a fence, and no member made an access since the previous one.
    pub idle: bool,
}

impl Answer {
    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        match self.found {
            Ok(true) => Outcome::Partner(self.partner),
            Ok(false) => Outcome::Independent,
            Err(absence) => Outcome::Absent(absence),
        }
    }
}

/// What ranks tell the matchers.
pub struct Notes {
    pub halves: Mail<(Nanos, Half)>,
    pub arrivals: Mail<Arrival>,
    pub excuses: Mail<(CommId, Excuse)>,
    pub locks: Mail<(Nanos, LockNote)>,
}

impl Notes {
    pub fn new(shards: usize) -> Self {
        Self {
            halves: Mail::new(shards),
            arrivals: Mail::new(shards),
            excuses: Mail::new(shards),
            locks: Mail::new(shards),
        }
    }
}

/// Where a matcher's results go.
pub struct Replies<'a> {
    pub world: &'a World<'a>,
    pub answers: &'a mut Mail<Answer>,
    pub output: &'a mut Output,
}

impl Replies<'_> {
    #[inline(always)]
    fn answer(&mut self, to: Call, ticket: Option<u32>, outcome: Outcome, idle: bool) {
        if let Some(ticket) = ticket {
            let (shard, rank) = self.world.home(to.rank);
            let (partner, found) = match outcome {
                Outcome::Partner(partner) => (partner, Ok(true)),
                Outcome::Independent => (to, Ok(false)),
                Outcome::Absent(absence) => (to, Err(absence)),
            };
            self.answers.post(shard, Answer { rank: rank as u32, ticket, partner, found, idle });
        }
    }
}

/// Matches the messages to one shard's ranks, and the collectives and locks of its communicators.
pub struct Matcher {
    halves: Inbox<Half>,
    channels: channels::Channels,
    collectives: collectives::Collectives,
    lock_notes: Inbox<LockNote>,
    locks: locks::Locks,
}

impl Matcher {
    pub fn new(ranks: usize) -> Self {
        let (halves, collectives, lock_notes, locks) = Default::default();
        Self { halves, channels: channels::Channels::new(ranks), collectives, lock_notes, locks }
    }

    /// Every rank has been read up to `frontier`. `closed` has, by index, those that will send no more notes.
    pub fn advance(
        &mut self,
        notes: &mut Notes,
        frontier: Nanos,
        closed: &[Option<Absence>],
        replies: &mut Replies,
    ) {
        self.halves.deliver(&mut notes.halves, frontier, |half| self.channels.take(half, replies));
        self.channels.give_up(closed, frontier == NEVER, replies);
        notes.arrivals.receive(|arrival| self.collectives.arrive(arrival, replies.world));
        notes.excuses.receive(|(comm, excuse)| self.collectives.excuse(comm, excuse, replies.world));
        self.collectives.settle(frontier == NEVER, replies);
        self.lock_notes.deliver(&mut notes.locks, frontier, |note| self.locks.take(note, replies));
    }

    /// By each rank's place in the shard.
    pub fn queues(&self) -> impl Iterator<Item = Queues> {
        self.channels.queues()
    }
}
