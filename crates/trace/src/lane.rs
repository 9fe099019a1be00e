//! One thread's calls: those whose wait is still undecided, and the history behind them.

use std::collections::VecDeque;

use rankscope_format::{GroupId, Nanos, SiteId, WorldRank};

use crate::history::{History, Profile};
use crate::output::Found;
use crate::world::World;
use crate::{Call, Pattern, Wait};

/// For how many groups a thread remembers its last synchronising collective.
const MEETINGS: usize = 8;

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
    undecided: VecDeque<Undecided>,
    /// The number of the first undecided call.
    decided: u64,
    end: Nanos,
    /// The latest first.
    meetings: Vec<(GroupId, Nanos)>,
    pub history: History,
}

impl Lane {
    pub fn new(origin: Nanos) -> Self {
        let (undecided, meetings) = Default::default();
        Self { undecided, decided: 0, end: origin, meetings, history: History::new(origin) }
    }

    /// The exit of its last call.
    pub fn end(&self) -> Nanos {
        self.end
    }

    pub fn undecided(&self) -> usize {
        self.undecided.len()
    }

    /// Returns the call's number.
    #[inline]
    pub fn push(&mut self, call: Call, exit: Nanos) -> u64 {
        self.end = exit;
        self.undecided.push_back(Undecided {
            enter: call.enter,
            exit,
            site: call.site,
            holds: 0,
            best: None,
            met: None,
        });
        self.decided + self.undecided.len() as u64 - 1
    }

    #[inline]
    fn get(&mut self, number: u64) -> Option<&mut Undecided> {
        self.undecided.get_mut(number.checked_sub(self.decided)? as usize)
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
    #[inline]
    pub fn propose(&mut self, number: u64, candidate: Candidate) -> bool {
        let Some(call) = self.get(number) else { return false };
        if call.best.is_none_or(|best| best.strength() < candidate.strength()) {
            call.best = Some(candidate);
        }
        true
    }

    /// The undecided call that began before `moment` and had not ended earlier.
    pub fn call_at(&self, moment: Nanos) -> Option<(u64, SiteId)> {
        let index = self.undecided.partition_point(|call| call.exit < moment);
        let call = self.undecided.get(index).filter(|call| call.enter < moment)?;
        Some((self.decided + index as u64, call.site))
    }

    /// The latest moment, up to `until`, by which no call has ended that still awaits an answer.
    pub fn settled(&self, until: Nanos) -> Nanos {
        let held = self.undecided.iter().take_while(|call| call.exit <= until).find(|call| call.holds > 0);
        held.map_or(until, |call| call.exit - Nanos(1))
    }

    /// Moves the calls that ended by `until` into the history.
    pub fn decide(
        &mut self,
        rank: WorldRank,
        thread: u32,
        until: Nanos,
        world: &World,
        scratch: &mut Profile,
        mut report: impl FnMut(Found),
    ) {
        let count = self.undecided.partition_point(|call| call.exit <= until);
        self.decided += count as u64;
        for Undecided { enter, exit, site, best, met, .. } in self.undecided.drain(..count) {
            if let Some(Candidate { pattern, end, cause }) = best {
                let meeting = self.meetings.iter().find(|(group, _)| world.is_member(cause.rank, *group));
                let wait = Wait { pattern, call: Call { enter, rank, thread, site }, end, cause };
                report(Found { wait, since: meeting.map_or(world.origin, |&(_, moment)| moment) });
            }
            let waited_until = best.map_or(enter, |best| best.end);
            if let Some(group) = met {
                self.meetings.retain(|&(other, _)| other != group);
                self.meetings.truncate(MEETINGS - 1);
                self.meetings.insert(0, (group, waited_until));
            }
            self.history.push(site, enter, waited_until, exit, scratch);
        }
        self.history.next = self.undecided.front().map(|call| (call.site, call.enter));
        if self.undecided.capacity() > 8 * (self.undecided.len() + count) + 64 {
            self.undecided.shrink_to(2 * (self.undecided.len() + count));
        }
    }

    /// The moments in its own history at which a later wait's interval may start.
    pub fn meetings(&self) -> impl Iterator<Item = Nanos> {
        self.meetings.iter().map(|&(_, moment)| moment)
    }

    /// A call may go on for long after its wait has ended, and will then ask about its cause's past.
    pub fn overdue(&self) -> Option<Candidate> {
        self.undecided.front()?.best
    }
}
