//! One thread's calls whose wait is still undecided.

use rankscope_format::{GroupId, Nanos, SiteId, WorldRank};

use crate::history::Step;
use crate::output::{Decided, Found, Series};
use crate::world::World;
use crate::{Call, Pattern, Wait};

/// For how many groups a thread remembers its last synchronising collective.
const MEETINGS: usize = 8;

/// A rank, and the number of one of its lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread(pub WorldRank, pub u32);

impl Thread {
    pub fn of(call: Call) -> Self {
        Self(call.rank, call.thread)
    }
}

/// A reason for a call to have waited until `end`.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub pattern: Pattern,
    pub end: Nanos,
    pub cause: Call,
}

impl Candidate {
    /// The longest wins, but a late receiver counts only if nothing else was late.
    fn strength(&self) -> (bool, Nanos, Call) {
        (self.pattern != Pattern::LateReceiver, self.end, self.cause)
    }
}

struct Undecided {
    enter: Nanos,
    exit: Nanos,
    site: SiteId,
    /// How many of the operations that it ended must have a partner, and have not heard of one yet.
    holds: u32,
    best: Option<Candidate>,
    /// All members of this group were in the call when its wait ended.
    met: Option<GroupId>,
}

pub struct Lane {
    /// The first `stale` of them have been decided, and are dropped once they are the majority.
    calls: Vec<Undecided>,
    stale: usize,
    /// The number of `calls[0]`.
    first: u64,
    end: Nanos,
    /// The latest first.
    meetings: Vec<(GroupId, Nanos)>,
}

impl Lane {
    pub fn new(origin: Nanos) -> Self {
        Self { calls: Vec::new(), stale: 0, first: 0, end: origin, meetings: Vec::new() }
    }

    /// The exit of its last call.
    pub fn end(&self) -> Nanos {
        self.end
    }

    pub fn undecided(&self) -> usize {
        self.calls.len() - self.stale
    }

    /// Returns the call's number.
    #[inline(always)]
    pub fn push(&mut self, call: Call, exit: Nanos) -> u64 {
        self.end = exit;
        self.calls.push(Undecided {
            enter: call.enter,
            exit,
            site: call.site,
            holds: 0,
            best: None,
            met: None,
        });
        self.first + self.calls.len() as u64 - 1
    }

    #[inline(always)]
    fn get(&mut self, number: u64) -> Option<&mut Undecided> {
        let index = number.wrapping_sub(self.first) as usize;
        self.calls.get_mut(index).filter(|_| index >= self.stale)
    }

    #[inline]
    pub fn hold(&mut self, number: u64) {
        self.get(number).into_iter().for_each(|call| call.holds += 1);
    }

    #[inline]
    pub fn release(&mut self, number: u64) {
        self.get(number).into_iter().for_each(|call| call.holds -= 1);
    }

    pub fn synchronise(&mut self, number: u64, group: GroupId) {
        self.get(number).into_iter().for_each(|call| call.met = Some(group));
    }

    /// Returns false if the call has been decided already.
    #[inline(always)]
    pub fn propose(&mut self, number: u64, candidate: Candidate) -> bool {
        let Some(call) = self.get(number) else { return false };
        if call.best.is_none_or(|best| best.strength() < candidate.strength()) {
            call.best = Some(candidate);
        }
        true
    }

    /// The undecided call that began before `moment` and had not ended earlier.
    pub fn call_at(&self, moment: Nanos) -> Option<(u64, SiteId)> {
        let index = self.stale + self.calls[self.stale..].partition_point(|call| call.exit < moment);
        let call = self.calls.get(index).filter(|call| call.enter < moment)?;
        Some((self.first + index as u64, call.site))
    }

    /// The latest moment, up to `until`, by which no call has ended that still awaits an answer.
    pub fn settled(&self, until: Nanos) -> Nanos {
        let held =
            self.calls[self.stale..].iter().take_while(|call| call.exit <= until).find(|call| call.holds > 0);
        held.map_or(until, |call| call.exit - Nanos(1))
    }

    /// Moves the calls that ended by `until` to `decided`.
    pub fn decide(&mut self, me: Thread, until: Nanos, world: &World, decided: &mut Decided) {
        let before = decided.steps.len();
        let ended = self.calls[self.stale..].iter().take_while(|call| call.exit <= until);
        for &Undecided { enter, exit, site, ref best, met, .. } in ended {
            let mut waited_until = enter;
            if let Some(Candidate { pattern, end, cause }) = *best {
                let meeting = self.meetings.iter().find(|(group, _)| world.is_member(cause.rank, *group));
                let wait = Wait { pattern, call: Call { enter, rank: me.0, thread: me.1, site }, end, cause };
                decided
                    .waits
                    .push(Found { wait, since: meeting.map_or(world.origin, |&(_, moment)| moment) });
                waited_until = end;
            }
            match (met, self.meetings.first_mut()) {
                (None, _) => {}
                (Some(group), Some((latest, moment))) if *latest == group => *moment = waited_until,
                (Some(group), _) => {
                    self.meetings.retain(|&(other, _)| other != group);
                    self.meetings.truncate(MEETINGS - 1);
                    self.meetings.insert(0, (group, waited_until));
                }
            }
            decided.steps.push(Step::new(site, enter, waited_until, exit));
        }
        let count = decided.steps.len() - before;
        self.stale += count;
        let next = self.calls.get(self.stale).map(|call| (call.site, call.enter));
        decided.series.push(Series { thread: me, len: count, next });
        if self.stale > self.undecided() {
            self.first += self.stale as u64;
            self.calls.drain(..std::mem::take(&mut self.stale));
        }
        if self.calls.capacity() > 8 * (self.calls.len() + count) + 64 {
            self.calls.shrink_to(2 * (self.calls.len() + count));
        }
    }

    /// Where a later wait's interval may start in its own history. Also, a call may go on for long after its
    /// wait has ended, and will then ask about its cause's past.
    pub fn pins(&self, me: Thread) -> impl Iterator<Item = (Thread, Nanos)> {
        let overdue = self.calls.get(self.stale).and_then(|call| call.best);
        let meetings = self.meetings.iter().map(move |&(_, moment)| (me, moment));
        meetings.chain(overdue.map(|wait| (Thread::of(wait.cause), wait.end)))
    }
}
