//! Following one rank's timeline.

mod epochs;
mod operations;
mod requests;
pub mod scout;
mod tickets;
mod totals;

use std::collections::VecDeque;

use rankscope_format::{
    CommId, Event, EventKind, Nanos, Op, OpenError, Rank, RankState, SiteId, Timeline, WorldRank,
};
use rustc_hash::FxHashMap;

use crate::lane::{Lane, Thread};
use crate::matching::{Absence, Excuse, Notes};
use crate::output::{Decided, Output};
use crate::slab::Slab;
use crate::table::Table;
use crate::world::{FIRST_MOMENT, NEVER, Purpose, World};
use crate::{Call, Polling};

/// A rank is read in chunks of about this many events.
pub const CHUNK: usize = 16;
/// Threads with higher numbers share the last lane.
const LANES: u32 = 1 << 12;

/// What a rank needs while it is read.
pub struct Context<'a> {
    pub world: &'a World<'a>,
    pub notes: &'a mut Notes,
    pub output: &'a mut Output,
}

/// An event on the aligned clock. Functions that `Reader::take` does not inline get a copy, which lets the
/// original stay in registers.
#[derive(Clone, Copy)]
struct Seen {
    call: Call,
    exit: Nanos,
    /// Its number in its thread's lane, unless it is nested or cannot wait.
    number: Option<u64>,
    /// False for a gap.
    timed: bool,
}

pub struct Reader<'a> {
    pub rank: &'a Rank,
    timeline: Timeline<'a>,
    scout: scout::Scout<'a>,
    pub events: u64,
    /// How many of them were the program's own marks, which play no part in the analysis.
    pub user_marks: u64,
    /// The position after each chunk that may still lie ahead of the other ranks.
    marks: VecDeque<Nanos>,
    finished: bool,
    /// When it sent its last note, and what that means for those who still await one.
    pub closed: Option<(Nanos, Absence)>,
    pub tracker: Tracker,
}

/// What is known about a rank at the point that its timeline has been read to.
#[derive(Default)]
pub struct Tracker {
    me: WorldRank,
    /// The latest entry so far. Notes are dated with it, which keeps them in order even between threads.
    position: Nanos,
    pub lanes: Vec<Lane>,
    tickets: Slab<tickets::Ticket>,
    requests: requests::Requests,
    /// The tickets of its open calls' own operations.
    blocked: Vec<u32>,
    memberships: Table<CommId, operations::Membership>,
    windows: FxHashMap<CommId, epochs::Window>,
    pub waits: totals::WaitTotals,
    pub polling: FxHashMap<SiteId, Polling>,
    pub paused: Nanos,
}

impl<'a> Reader<'a> {
    pub fn new(world: &World<'a>, rank: &'a Rank) -> Self {
        let timeline = world.run.timeline(rank);
        Self {
            rank,
            timeline: if world.streams.marks { timeline.with_marks() } else { timeline },
            scout: scout::Scout::new(world.run, rank),
            events: 0,
            user_marks: 0,
            marks: VecDeque::new(),
            finished: false,
            closed: None,
            tracker: Tracker { me: rank.rank, position: FIRST_MOMENT, ..Tracker::default() },
        }
    }

    /// The calls that began before this have been read, apart from those that other threads overtook.
    pub fn position(&self) -> Nanos {
        if self.finished { NEVER } else { self.tracker.position }
    }

    pub fn bytes_read(&self) -> u64 {
        self.timeline.bytes_read()
    }

    /// Reads until `chunks` of them lie beyond `frontier`, and returns how many it read.
    pub fn top_up(
        &mut self,
        frontier: Nanos,
        chunks: usize,
        context: &mut Context,
    ) -> Result<usize, OpenError> {
        self.marks.drain(..self.marks.partition_point(|&mark| mark <= frontier));
        let before = self.marks.len();
        while !self.finished && self.marks.len() < chunks {
            self.read_chunk(context)?;
        }
        Ok(self.marks.len() - before)
    }

    pub fn read_chunk(&mut self, context: &mut Context) -> Result<(), OpenError> {
        let mut weight = 0;
        while weight < CHUNK {
            let Some(event) = self.timeline.next_event()? else {
                self.finished = true;
                self.close(context);
                break;
            };
            weight += 1 + event.ops.len() / 4;
            self.events += 1;
            self.take(context)?;
        }
        self.marks.push_back(self.tracker.position);
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, context: &mut Context) -> Result<(), OpenError> {
        let (world, event) = (context.world, self.timeline.current());
        let (enter, exit) =
            (world.align(self.rank.clock, event.enter), world.align(self.rank.clock, event.exit));
        if world.streams.events {
            context.output.parcel.add_event(self.rank.rank, event, enter, exit);
        }
        if event.kind == EventKind::Mark {
            self.user_marks += 1;
            return Ok(());
        }
        if event.kind == EventKind::Lost {
            self.close_as(Absence::Hidden, context);
            return Ok(());
        }
        let tracker = &mut self.tracker;
        if self.closed.is_some() {
            tracker.position = tracker.position.max(enter);
            return Ok(());
        }
        let seen = tracker.see(event, enter, exit, world);
        if event.kind == EventKind::Gap {
            tracker.paused += exit - enter;
            tracker.abandon_epochs(seen, context);
        } else if world.site(event.site).finalizes && !event.nested {
            tracker.finalize(seen, true, context);
        }
        for (index, op) in event.ops.iter().enumerate() {
            let ending = self.scout.foresee(op, &self.timeline, self.events)?;
            tracker.apply(op, &event.ops[index + 1..], ending, &seen, context);
        }
        Ok(())
    }

    fn close(&mut self, context: &mut Context) {
        let absence = match self.rank.state {
            _ if !self.rank.has_whole_timeline() || self.closed.is_some() => Absence::Hidden,
            RankState::Finalized | RankState::Died => Absence::Never,
            RankState::Running | RankState::Lost => Absence::NotYet,
            RankState::Unknown => Absence::Hidden,
        };
        if absence != Absence::Hidden {
            for open in &self.rank.open_calls {
                let enter = context.world.align(self.rank.clock, open.enter);
                let event = Event { site: open.site, thread: open.thread, ..Event::default() };
                let seen = self.tracker.see(&event, enter, enter, context.world);
                self.tracker.open_call(open, &seen, context);
            }
        }
        self.close_as(absence, context);
    }

    fn close_as(&mut self, why: Absence, context: &mut Context) {
        if self.closed.is_some() {
            return;
        }
        self.closed = Some((self.tracker.position, why));
        // A rank that finalized has joined all its collectives, unless the program is wrong. The last
        // round finds that out without a note for each communicator.
        if why != Absence::Never || self.rank.state != RankState::Finalized {
            for comm in context.world.comms_of(self.rank.rank) {
                let number = self.tracker.memberships.get(comm).map_or(0, |membership| membership.begun);
                let note = (comm, Excuse::Gone { number, why });
                context.notes.excuses.post(context.world.home_of_comm(comm), note);
            }
        }
    }
}

impl Tracker {
    /// Puts an event into its thread's lane. Only nonsense makes a thread's calls overlap; it is clipped.
    #[inline(always)]
    fn see(&mut self, event: &Event, mut enter: Nanos, exit: Nanos, world: &World) -> Seen {
        if event.kind == EventKind::Polls {
            // What lay between the polls is the program's own work.
            let inside = self.count_polls(&event.ops);
            enter = exit - inside.clamp(Nanos::ZERO, (exit - enter).max(Nanos::ZERO));
        }
        let thread = event.thread.min(LANES - 1);
        if self.lanes.len() <= thread as usize {
            self.lanes.resize_with(thread as usize + 1, || Lane::new(world.origin));
        }
        let lane = &mut self.lanes[thread as usize];
        let enter = enter.max(lane.end());
        let (call, exit) = (Call { enter, rank: self.me, thread, site: event.site }, exit.max(enter));
        self.position = self.position.max(enter);
        let timed = event.kind != EventKind::Gap;
        let number = (!event.nested && world.purpose == Purpose::Waits).then(|| lane.push(call, exit));
        Seen { call, exit, number: number.filter(|_| timed && world.site(event.site).blocks), timed }
    }

    fn count_polls(&mut self, ops: &[Op]) -> Nanos {
        let mut inside = Nanos::ZERO;
        for op in ops {
            if let Op::Polls { site, count, time } = *op {
                let none = Polling { rank: self.me, site, count: 0, time: Nanos::ZERO };
                let total = self.polling.entry(site).or_insert(none);
                total.count = total.count.saturating_add(count);
                total.time += time;
                inside += time;
            }
        }
        inside
    }

    /// Decides the waits of the calls that ended by `until`.
    pub fn decide(&mut self, until: Nanos, world: &World, decided: &mut Decided) {
        let before = decided.waits.len();
        for (thread, lane) in (0..).zip(&mut self.lanes) {
            lane.decide(Thread(self.me, thread), until, world, decided);
        }
        for found in &decided.waits[before..] {
            self.waits.add(&found.wait, world);
        }
    }
}
