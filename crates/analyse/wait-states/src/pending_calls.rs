//! One thread's calls whose wait is still undecided.

use rankscope_format::{GroupId, Nanos, SiteId, WorldRank};
use serde::{Deserialize, Serialize};
use slab::Slab;

use crate::history::HistoryStep;
use crate::output::{CallSeries, DecidedCalls, FoundWait};
use crate::pass_context::{NEVER, PassContext};
use crate::{TimedCall, Wait, WaitPattern};

/// For how many groups a thread remembers its last synchronising collective.
const MEETINGS: usize = 8;

/// A rank, and the number of one of its threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadKey(pub WorldRank, pub u32);

impl ThreadKey {
    pub fn of(call: TimedCall) -> Self {
        Self(call.rank, call.thread)
    }
}

/// A reason for a call to have waited until `end`.
#[derive(Clone, Copy)]
pub struct WaitCandidate {
    pub pattern: WaitPattern,
    pub end: Nanos,
    pub cause: TimedCall,
}

impl WaitCandidate {
    /// The longest wins, but a late receiver counts only if nothing else was late, and late progress only if nothing
    /// else explains as much.
    fn strength(&self) -> (bool, Nanos, bool, TimedCall) {
        (
            self.pattern != WaitPattern::LateReceiver,
            self.end,
            self.pattern != WaitPattern::LateProgress,
            self.cause,
        )
    }
}

struct UndecidedCall {
    enter: Nanos,
    exit: Nanos,
    site: SiteId,
    /// How many of the operations that it ended must have a partner, and have not heard of one yet.
    holds: u32,
    /// Where its best candidate is, and the group whose members were all in the call when its wait ended. Each may be [`NONE`].
    best: u32,
    met: u32,
}

const NONE: u32 = u32::MAX;

pub struct PendingCalls {
    /// The first `stale` of them have been decided, and are dropped once they are the majority.
    calls: Vec<UndecidedCall>,
    stale: usize,
    /// The number of `calls[0]`. Numbers wrap round, long after they have been decided.
    first: u32,
    candidates: Slab<WaitCandidate>,
    end: Nanos,
    /// Its last call is a loop of failed polls that only waits.
    pub is_polling: bool,
    /// The latest first.
    meetings: Vec<(GroupId, Nanos)>,
    /// The cause of its latest wait, and what the next has as its [`FoundWait::previous_end`] if it has the same.
    latest_wait: (ThreadKey, Nanos),
}

impl PendingCalls {
    pub fn new(origin: Nanos) -> Self {
        let (calls, meetings, latest_wait) = (Vec::new(), Vec::new(), (ThreadKey(WorldRank(0), 0), NEVER));
        Self {
            calls,
            stale: 0,
            first: 0,
            candidates: Slab::new(),
            end: origin,
            is_polling: false,
            meetings,
            latest_wait,
        }
    }

    /// The exit of its last call.
    pub fn end(&self) -> Nanos {
        self.end
    }

    pub fn undecided(&self) -> usize {
        self.calls.len() - self.stale
    }

    /// Brings the undecided calls into the cache.
    pub fn preload(&self) {
        std::hint::black_box(
            self.calls[self.stale..].iter().step_by(2).fold(0, |bits, call| bits ^ call.holds),
        );
    }

    /// Returns the call's number.
    #[inline(always)]
    pub fn push(&mut self, call: TimedCall, exit: Nanos) -> u32 {
        self.end = exit;
        self.calls.push(UndecidedCall {
            enter: call.enter,
            exit,
            site: call.site,
            holds: 0,
            best: NONE,
            met: NONE,
        });
        self.first.wrapping_add(self.calls.len() as u32 - 1)
    }

    /// Takes its last call back, unless that has been decided, and returns its entry.
    pub fn retract(&mut self) -> Option<Nanos> {
        let call = (self.undecided() > 0).then(|| self.calls.pop())??;
        self.candidates.try_remove(call.best as usize);
        self.end = call.enter;
        Some(self.end)
    }

    #[inline(always)]
    fn get(&mut self, number: u32) -> Option<&mut UndecidedCall> {
        let index = number.wrapping_sub(self.first) as usize;
        self.calls.get_mut(index).filter(|_| index >= self.stale)
    }

    #[inline]
    pub fn hold(&mut self, number: u32) {
        self.get(number).into_iter().for_each(|call| call.holds += 1);
    }

    #[inline]
    pub fn release(&mut self, number: u32) {
        self.get(number).into_iter().for_each(|call| call.holds -= 1);
    }

    pub fn synchronise(&mut self, number: u32, group: GroupId) {
        self.get(number).into_iter().for_each(|call| call.met = group.0);
    }

    /// Returns false if the call has been decided already.
    #[inline(always)]
    pub fn propose(&mut self, number: u32, candidate: WaitCandidate) -> bool {
        let Some(&mut UndecidedCall { best, .. }) = self.get(number) else { return false };
        match self.candidates.get_mut(best as usize) {
            Some(best) if best.strength() < candidate.strength() => *best = candidate,
            Some(_) => {}
            None => {
                let best = self.candidates.insert(candidate) as u32;
                self.get(number).into_iter().for_each(|call| call.best = best);
            }
        }
        true
    }

    /// The undecided call that began before `moment` and had not ended earlier.
    pub fn call_at(&self, moment: Nanos) -> Option<(u32, SiteId)> {
        let index = self.stale + self.calls[self.stale..].partition_point(|call| call.exit < moment);
        let call = self.calls.get(index).filter(|call| call.enter < moment)?;
        Some((self.first.wrapping_add(index as u32), call.site))
    }

    /// The latest moment, up to `until`, by which no call has ended that still awaits an answer.
    pub fn settled(&self, until: Nanos) -> Nanos {
        let held =
            self.calls[self.stale..].iter().take_while(|call| call.exit <= until).find(|call| call.holds > 0);
        held.map_or(until, |call| call.exit - Nanos(1))
    }

    /// Moves the calls that ended by `until` to `decided`.
    pub fn decide(&mut self, me: ThreadKey, until: Nanos, pass: &PassContext, decided: &mut DecidedCalls) {
        let before = decided.steps.len();
        let ended = self.calls[self.stale..].iter().take_while(|call| call.exit <= until);
        for &UndecidedCall { enter, exit, site, best, met, .. } in ended {
            let mut waited_until = enter;
            let met = (met != NONE).then_some(GroupId(met));
            if let Some(WaitCandidate { pattern, end, cause }) = self.candidates.try_remove(best as usize) {
                let meeting = self.meetings.iter().find(|(group, _)| pass.is_member(cause.rank, *group));
                let wait =
                    Wait { pattern, call: TimedCall { enter, rank: me.0, thread: me.1, site }, end, cause };
                let since = meeting.map_or(pass.origin, |&(_, moment)| moment);
                let previous_end =
                    if self.latest_wait.0 == ThreadKey::of(cause) { self.latest_wait.1 } else { NEVER };
                self.latest_wait = (ThreadKey::of(cause), if end == cause.enter { end } else { NEVER });
                decided.waits.push(FoundWait { wait, since, previous_end, is_meeting: met.is_some() });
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
            decided.steps.push(HistoryStep::new(site, enter, waited_until, exit));
        }
        let count = decided.steps.len() - before;
        self.stale += count;
        let next = self.calls.get(self.stale).map(|call| (call.site, call.enter));
        decided.series.push(CallSeries { thread: me, len: count, next });
        if self.stale > self.undecided() {
            self.first = self.first.wrapping_add(self.stale as u32);
            self.calls.drain(..std::mem::take(&mut self.stale));
        }
        if self.calls.capacity() > 8 * (self.calls.len() + count) + 64 {
            self.calls.shrink_to(2 * (self.calls.len() + count));
            self.candidates.shrink_to_fit();
        }
    }

    /// Where a later wait's interval may start in its own history. Also, a call may go on for long after its
    /// wait has ended, and will then ask about its cause's past.
    pub fn pins(&self, me: ThreadKey) -> impl Iterator<Item = (ThreadKey, Nanos)> {
        let overdue = self.calls.get(self.stale).and_then(|call| self.candidates.get(call.best as usize));
        let meetings = self.meetings.iter().map(move |&(_, moment)| (me, moment));
        meetings.chain(overdue.map(|wait| (ThreadKey::of(wait.cause), wait.end)))
    }
}
