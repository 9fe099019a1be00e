//! Following one rank's timeline.

mod epochs;
pub mod lookahead;
mod op_table;
mod operations;
mod pending_ops;
mod progress;
pub mod stretches;
mod totals;

use std::collections::VecDeque;

use rankscope_format::polling::{PollingLoop, WORKING_GAP};
use rankscope_format::{
    CallTotals, CommId, Event, EventKind, Nanos, Op, OpenError, OpenRequests, Rank, RankState, SiteId,
    Timeline, WorldRank,
};
use rustc_hash::FxHashMap;

use self::lookahead::ForeseenEnding;
use crate::matching::{MatchNotes, MissingArrival, NoPartner};
use crate::output::{DecidedCalls, ShardOutput};
use crate::pass_context::{FIRST_MOMENT, NEVER, PassContext, PassPurpose};
use crate::pending_calls::{PendingCalls, ThreadKey};
use crate::predicting_map::PredictingMap;
use crate::{FailedPolls, TimedCall};

/// A rank is read in chunks of about this many events.
pub const CHUNK: usize = 16;
/// Threads with higher numbers count as the last.
const LANES: u32 = 1 << 12;
/// A local call is part of the computing around it, unless it takes this long.
const LONG_LOCAL_CALL: Nanos = Nanos(1_000_000);

/// What a rank needs while it is read.
pub struct ReadContext<'a> {
    pub pass: &'a PassContext<'a>,
    pub notes: &'a mut MatchNotes,
    pub output: &'a mut ShardOutput,
}

/// An event on the aligned clock. Functions that `RankReader::take` does not inline get a copy, which lets the
/// original stay in registers.
#[derive(Clone, Copy)]
struct AlignedEvent {
    call: TimedCall,
    exit: Nanos,
    /// Its number among its thread's pending calls, unless it is nested, local or a gap.
    number: Option<u32>,
    /// False for a gap.
    timed: bool,
}

pub struct RankReader<'a> {
    pub rank: &'a Rank,
    timeline: Timeline<'a>,
    lookahead: lookahead::Lookahead<'a>,
    pub events: u64,
    /// How many of them were the program's own marks, which play no part in the analysis.
    pub user_marks: u64,
    /// The position after each chunk that may still lie ahead of the other ranks.
    marks: VecDeque<Nanos>,
    /// How many chunks it is kept ahead of the frontier.
    quota: usize,
    finished: bool,
    /// When it sent its last note, and what that means for those who still await one.
    pub closed: Option<(Nanos, NoPartner)>,
    pub tracker: RankTracker,
    /// Present if only stretches are analysed.
    pub skipper: Option<Box<stretches::CallSkipper>>,
}

/// What is known about a rank at the point that its timeline has been read to.
#[derive(Default)]
pub struct RankTracker {
    me: WorldRank,
    /// The latest entry so far. Notes are dated with it, which keeps them in order even between threads.
    position: Nanos,
    pub lanes: Vec<PendingCalls>,
    pending_ops: op_table::PendingOpTable,
    requests: OpenRequests<u32>,
    /// The pending ops of its open calls' own operations.
    blocked: Vec<u32>,
    memberships: PredictingMap<CommId, operations::CommMembership>,
    windows: FxHashMap<CommId, epochs::RankWindow>,
    pub waits: totals::WaitTotals,
    pub polling: FxHashMap<SiteId, FailedPolls>,
    pub paused: Nanos,
    /// By site: the calls with a partner that no timeline has, and the entry of the latest.
    pub uncovered: FxHashMap<SiteId, (Nanos, CallTotals)>,
    pub progress: progress::RankProgress,
}

impl<'a> RankReader<'a> {
    pub fn new(pass: &PassContext<'a>, rank: &'a Rank, stretches: Option<stretches::Stretches>) -> Self {
        let timeline = pass.run.timeline(rank);
        Self {
            rank,
            timeline: if pass.streams.marks { timeline.with_marks() } else { timeline },
            lookahead: lookahead::Lookahead::new(pass.run, rank),
            events: 0,
            user_marks: 0,
            marks: VecDeque::new(),
            quota: 0,
            finished: false,
            closed: None,
            skipper: stretches.map(|stretches| Box::new(stretches::CallSkipper::new(stretches))),
            tracker: RankTracker { me: rank.rank, position: FIRST_MOMENT, ..RankTracker::default() },
        }
    }

    /// The calls that began before this have been read, apart from those that other threads overtook.
    pub fn position(&self) -> Nanos {
        if self.finished { NEVER } else { self.tracker.position }
    }

    pub fn bytes_read(&self) -> u64 {
        self.timeline.bytes_read()
    }

    /// Reads until its quota of chunks, which is at least `least`, lies beyond `frontier`. Returns how many it read.
    ///
    /// Where a few ranks make most of the calls, the least quota fills no round, and rounds would cost the number of ranks
    /// for little gain. So while rounds `may_grow`, a rank that has used most of its quota gets a larger one.
    pub fn top_up(
        &mut self,
        frontier: Nanos,
        (least, may_grow): (usize, bool),
        context: &mut ReadContext,
    ) -> Result<usize, OpenError> {
        let passed = self.marks.drain(..self.marks.partition_point(|&mark| mark <= frontier)).len();
        self.quota = least.max(match self.quota {
            quota if may_grow && 2 * passed >= quota => 2 * quota,
            quota if 8 * passed < quota => quota / 2,
            quota => quota,
        });
        let before = self.marks.len();
        while !self.finished && self.marks.len() < self.quota {
            self.read_chunk(context)?;
        }
        Ok(self.marks.len() - before)
    }

    /// The chunks that it has read beyond the frontier.
    pub fn ahead(&self) -> usize {
        self.marks.len()
    }

    fn read_chunk(&mut self, context: &mut ReadContext) -> Result<(), OpenError> {
        let mut weight = 0;
        while weight < CHUNK {
            let Some(event) = self.timeline.next_event()? else {
                self.finished = true;
                self.close(context);
                break;
            };
            let size = 1 + event.ops.len() / 4;
            self.events += 1;
            if self.skipper.is_none() || !self.skip(context)? {
                weight += size;
                self.take(context)?;
            }
        }
        self.marks.push_back(self.tracker.position);
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, context: &mut ReadContext) -> Result<(), OpenError> {
        let (pass, event) = (context.pass, self.timeline.current());
        let (enter, exit) =
            (pass.align(self.rank.clock, event.enter), pass.align(self.rank.clock, event.exit));
        if pass.streams.events {
            context.output.observer_batch.add_event(self.rank.rank, event, enter, exit);
        }
        if event.kind != EventKind::Call || self.closed.is_some() {
            return self.take_unusual(enter, exit, context);
        }
        let seen = self.tracker.see(event, enter, exit, pass);
        self.take_ops(seen, context)
    }

    #[inline(never)]
    fn take_unusual(
        &mut self,
        enter: Nanos,
        exit: Nanos,
        context: &mut ReadContext,
    ) -> Result<(), OpenError> {
        let (pass, event, tracker) = (context.pass, self.timeline.current(), &mut self.tracker);
        let seen = match event.kind {
            EventKind::Mark => {
                self.user_marks += 1;
                return Ok(());
            }
            EventKind::Lost => {
                self.close_as(NoPartner::Hidden, context);
                return Ok(());
            }
            _ if self.closed.is_some() => {
                tracker.position = tracker.position.max(enter);
                return Ok(());
            }
            _ if event.is_dropped() => {
                let (kind, thread, site) = (EventKind::Gap, event.thread, pass.skipped_site());
                // It takes in the computing before it, which has no call to be named after.
                let since =
                    tracker.lanes.get(thread.min(LANES - 1) as usize).map_or(pass.origin, PendingCalls::end);
                tracker.see(&Event { kind, thread, site, ..Event::default() }, since, exit, pass)
            }
            _ => {
                tracker.paused += if event.kind == EventKind::Gap { exit - enter } else { Nanos::ZERO };
                tracker.see(event, enter, exit, pass)
            }
        };
        self.take_ops(seen, context)
    }

    #[inline(always)]
    fn take_ops(&mut self, seen: AlignedEvent, context: &mut ReadContext) -> Result<(), OpenError> {
        let (event, tracker) = (self.timeline.current(), &mut self.tracker);
        if !seen.timed {
            tracker.abandon_epochs(seen, context);
        } else if context.pass.site(event.site).finalizes && !event.nested {
            tracker.finalize(seen, true, context);
        } else if context.pass.site(event.site).joins_file {
            tracker.join_file(seen, context);
        }
        let mut ops = event.ops.iter();
        while let Some(op) = ops.next() {
            let mut ending = ForeseenEnding::Other;
            if self.lookahead.watches(op) {
                ending = self.lookahead.foresee(op, &self.timeline, self.events)?;
            }
            tracker.apply(op, ops.as_slice(), ending, &seen, context);
        }
        Ok(())
    }

    fn close(&mut self, context: &mut ReadContext) {
        self.end_skipping(context);
        let absence = match self.rank.state {
            _ if !self.rank.matches_to_its_end() || self.closed.is_some() => NoPartner::Hidden,
            RankState::Finalized | RankState::Died => NoPartner::Never,
            RankState::Running | RankState::Lost => NoPartner::NotYet,
            RankState::Unknown => NoPartner::Hidden,
        };
        if absence != NoPartner::Hidden {
            for open in &self.rank.open_calls {
                let enter = context.pass.align(self.rank.clock, open.enter);
                let event = Event { site: open.site, thread: open.thread, ..Event::default() };
                self.tracker.lanes.iter_mut().for_each(|lane| lane.is_polling = false);
                let seen = self.tracker.see(&event, enter, enter, context.pass);
                self.tracker.open_call(open, &seen, context);
            }
        }
        self.close_as(absence, context);
    }

    fn close_as(&mut self, why: NoPartner, context: &mut ReadContext) {
        if self.closed.is_some() {
            return;
        }
        self.closed = Some((self.tracker.position, why));
        // A rank that finalized has joined all its collectives, unless the program is wrong. The last
        // round finds that out without a note for each communicator.
        if why != NoPartner::Never || self.rank.state != RankState::Finalized {
            for comm in context.pass.comms_of(self.rank.rank) {
                let number = self.tracker.memberships.get(comm).map_or(0, |membership| membership.begun);
                let note = (comm, MissingArrival::Gone { number, why });
                context.notes.missing_arrivals.post(context.pass.home_of_comm(comm), note);
            }
        }
    }
}

impl RankTracker {
    /// Adds an event to its thread's pending calls. Only nonsense makes a thread's calls overlap; it is clipped.
    #[inline(always)]
    fn see(&mut self, event: &Event, mut enter: Nanos, exit: Nanos, pass: &PassContext) -> AlignedEvent {
        let thread = event.thread.min(LANES - 1);
        if self.lanes.len() <= thread as usize {
            self.lanes.resize_with(thread as usize + 1, || PendingCalls::new(pass.origin));
        }
        let (traits, mut is_polling) = (pass.site(event.site), false);
        if event.kind == EventKind::Polls {
            let polling = self.count_polls(event);
            (enter, is_polling) = (enter + polling.work(), polling.is_waiting());
        }
        let (lane, timed) = (&mut self.lanes[thread as usize], event.kind != EventKind::Gap);
        let is_local = traits.is_local && timed && event.ops.is_empty() && exit - enter < LONG_LOCAL_CALL;
        let is_step = !event.nested && !is_local && pass.purpose == PassPurpose::Waits;
        // A poll that succeeds is one call with the loop that it ends, so it waits as a blocking call would.
        if is_step
            && std::mem::replace(&mut lane.is_polling, is_polling)
            && traits.polls
            && enter - lane.end() <= WORKING_GAP
        {
            enter = lane.retract().unwrap_or(enter);
        }
        let enter = enter.max(lane.end());
        let (call, exit) = (TimedCall { enter, rank: self.me, thread, site: event.site }, exit.max(enter));
        self.position = self.position.max(enter);
        if pass.has_windows && is_step {
            self.progress.add_call(call, exit);
        }
        AlignedEvent { call, exit, number: is_step.then(|| lane.push(call, exit)).filter(|_| timed), timed }
    }

    fn count_polls(&mut self, event: &Event) -> PollingLoop {
        let (polling, rank) = (PollingLoop::of(event), self.me);
        let mut idle = polling.idle();
        for op in &event.ops {
            if let Op::Polls { site, count, time } = *op {
                let none = FailedPolls { rank, site, count: 0, time: Nanos::ZERO, idle: Nanos::ZERO };
                let total = self.polling.entry(site).or_insert(none);
                total.count = total.count.saturating_add(count);
                total.time += time;
                total.idle += std::mem::take(&mut idle);
            }
        }
        polling
    }

    /// Brings what the answers of a round refer to into the cache.
    pub fn preload(&self) {
        self.pending_ops.preload();
        self.lanes.iter().for_each(PendingCalls::preload);
    }

    /// Decides the waits of the calls that ended by `until`.
    pub fn decide(&mut self, until: Nanos, pass: &PassContext, decided: &mut DecidedCalls) {
        let before = decided.waits.len();
        for (thread, lane) in (0..).zip(&mut self.lanes) {
            lane.decide(ThreadKey(self.me, thread), until, pass, decided);
        }
        for found in &decided.waits[before..] {
            self.waits.add(&found.wait, pass);
        }
    }
}
