//! From events in the order of their ends to what trace formats want: on each thread, beginnings and ends
//! that nest and never go back in time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use rankscope_format::{
    Event, EventKind, Nanos, Nesting, Op, Rank, RegionId, RegionStep, Run, SiteId, TimelineEnd, WorldRank,
};
use rankscope_wait_states::{ClockAlignment, MatchedMessage, ObservedStreams, Observer};

use crate::ExportFailure;
use crate::clock::ExportClock;

/// How many calls from callbacks wait for the call around them. Past that they are shown before it.
const HELD: usize = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceSubject {
    Call(SiteId),
    /// A call that had not returned when its rank was last heard of.
    OpenCall(SiteId),
    Polls,
    Gap,
    Region(RegionId),
    /// This and the rest are instants.
    Event(RegionId, i32),
    Lost,
    Stopped,
}

impl SliceSubject {
    fn is_instant(self) -> bool {
        matches!(self, Self::Event(..) | Self::Lost | Self::Stopped)
    }
}

/// A moment on one thread, in the export's nanoseconds.
#[derive(Clone, Copy)]
pub struct TrackPoint {
    pub rank: WorldRank,
    pub thread: u32,
    pub at: u64,
}

pub trait SliceSink {
    fn begin(&mut self, point: TrackPoint, subject: SliceSubject, ops: &[Op]) -> io::Result<()>;
    fn end(&mut self, point: TrackPoint, subject: SliceSubject, ops: &[Op]) -> io::Result<()>;
    fn instant(&mut self, point: TrackPoint, subject: SliceSubject) -> io::Result<()>;
}

/// A canvas that draws arrows too.
pub trait ArrowSink: SliceSink {
    /// `to` is not before `from`.
    fn message(&mut self, from: TrackPoint, to: TrackPoint, message: &MatchedMessage) -> io::Result<()>;
}

/// Something whose end is known.
struct ClosedSlice {
    subject: SliceSubject,
    from: Nanos,
    to: Nanos,
    ops: Vec<Op>,
}

#[derive(Default)]
struct ThreadTrack {
    latest: u64,
    /// What happened in callbacks of a call that is still to come.
    held: Vec<ClosedSlice>,
    /// The beginnings and ends in those callbacks of regions that reach outside. They move to the call's end.
    crossing: Vec<RegionStep>,
}

/// Draws on one lane.
struct TrackWriter<'a, C> {
    canvas: &'a mut C,
    clock: &'a ExportClock,
    rank: WorldRank,
    thread: u32,
    lane: &'a mut ThreadTrack,
}

impl<C: SliceSink> TrackWriter<'_, C> {
    fn point(&mut self, moment: Nanos) -> TrackPoint {
        self.lane.latest = self.lane.latest.max(self.clock.stamp(moment));
        TrackPoint { rank: self.rank, thread: self.thread, at: self.lane.latest }
    }

    fn begin(&mut self, moment: Nanos, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        let point = self.point(moment);
        if subject.is_instant() {
            self.canvas.instant(point, subject)
        } else {
            self.canvas.begin(point, subject, ops)
        }
    }

    fn end(&mut self, moment: Nanos, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        let point = self.point(moment);
        self.canvas.end(point, subject, ops)
    }

    fn step(&mut self, step: RegionStep) -> io::Result<()> {
        match step {
            RegionStep::Enter(stay) => self.begin(stay.from, SliceSubject::Region(stay.region), &[]),
            RegionStep::Leave(stay, to) => self.end(to, SliceSubject::Region(stay.region), &[]),
            RegionStep::Instant { region, at, value, .. } => {
                self.begin(at, SliceSubject::Event(region, value), &[])
            }
        }
    }

    fn hold(&mut self, step: RegionStep) {
        let (subject, from, to) = match (step, self.lane.crossing.last()) {
            (RegionStep::Instant { region, at, value, .. }, _) => {
                (SliceSubject::Event(region, value), at, at)
            }
            (RegionStep::Leave(stay, to), Some(RegionStep::Enter(_))) => {
                self.lane.crossing.pop();
                (SliceSubject::Region(stay.region), stay.from, to)
            }
            _ => return self.lane.crossing.push(step),
        };
        self.lane.held.push(ClosedSlice { subject, from, to, ops: Vec::new() });
    }

    /// Draws a call with all that its callbacks did.
    fn call(&mut self, subject: SliceSubject, from: Nanos, to: Nanos, ops: &[Op]) -> io::Result<()> {
        self.begin(from, subject, ops)?;
        self.draw_held()?;
        self.end(to, subject, ops)?;
        self.draw_crossing()
    }

    /// Draws what is held without the call around it.
    fn release(&mut self) -> io::Result<()> {
        self.draw_held()?;
        self.draw_crossing()
    }

    fn draw_crossing(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.lane.crossing).into_iter().try_for_each(|step| self.step(step))
    }

    fn draw_held(&mut self) -> io::Result<()> {
        if self.lane.held.is_empty() {
            return Ok(());
        }
        let (mut held, mut open) = (std::mem::take(&mut self.lane.held), Vec::<ClosedSlice>::new());
        held.sort_by_key(|whole| (whole.from, Reverse(whole.to)));
        for whole in held {
            while let Some(done) = open.pop_if(|outer| outer.to <= whole.from) {
                self.end(done.to, done.subject, &done.ops)?;
            }
            self.begin(whole.from, whole.subject, &whole.ops)?;
            open.extend(Some(whole).filter(|whole| !whole.subject.is_instant()));
        }
        open.iter().rev().try_for_each(|done| self.end(done.to, done.subject, &done.ops))
    }
}

/// Follows one rank.
pub struct RankSlicer<'a> {
    rank: &'a Rank,
    nesting: Nesting<'a>,
    lanes: BTreeMap<u32, ThreadTrack>,
    steps: Vec<RegionStep>,
}

impl<'a> RankSlicer<'a> {
    pub fn new(run: &'a Run, rank: &'a Rank) -> Self {
        Self {
            rank,
            nesting: Nesting::new(&run.regions, rank.rank),
            lanes: BTreeMap::new(),
            steps: Vec::new(),
        }
    }

    /// `event` is on the aligned clock.
    pub fn take(
        &mut self,
        event: &Event,
        clock: &ExportClock,
        canvas: &mut impl SliceSink,
    ) -> io::Result<()> {
        self.nesting.take(event, |step| self.steps.push(step));
        let subject = match event.kind {
            EventKind::Call => SliceSubject::Call(event.site),
            EventKind::Polls => SliceSubject::Polls,
            EventKind::Gap => SliceSubject::Gap,
            EventKind::Mark => return self.draw_steps(event.nested, clock, canvas),
            EventKind::Lost => {
                self.draw_steps(false, clock, canvas)?;
                return self.pen(0, clock, canvas).begin(Nanos(i64::MIN / 2), SliceSubject::Lost, &[]);
            }
        };
        let mut pen = self.pen(event.thread, clock, canvas);
        if !event.nested {
            return pen.call(subject, event.enter, event.exit, &event.ops);
        }
        pen.lane.held.push(ClosedSlice {
            subject,
            from: event.enter,
            to: event.exit,
            ops: event.ops.clone(),
        });
        if pen.lane.held.len() >= HELD { pen.release() } else { Ok(()) }
    }

    /// Draws the calls that never returned, and ends the regions that are still open.
    pub fn finish(mut self, clock: &ExportClock, canvas: &mut impl SliceSink) -> io::Result<()> {
        let rank = self.rank;
        let open_calls = |slicer: &mut Self, canvas: &mut _| {
            rank.open_calls.iter().filter(|call| !call.polling).try_for_each(|call| {
                let (from, to) = (clock.align(rank, call.enter), clock.align(rank, rank.last_seen));
                slicer.pen(call.thread, clock, canvas).call(SliceSubject::OpenCall(call.site), from, to, &[])
            })
        };
        if rank.timeline_end.is_none() {
            open_calls(&mut self, canvas)?;
        }
        for thread in Vec::from_iter(self.lanes.keys().copied()) {
            self.pen(thread, clock, canvas).release()?;
        }
        self.nesting.finish(clock.end_of(rank), |step| self.steps.push(step));
        self.draw_steps(false, clock, canvas)?;
        if let Some((why, _)) = rank.timeline_end {
            if why != TimelineEnd::TotalsOnly {
                self.pen(0, clock, canvas).begin(clock.end_of(rank), SliceSubject::Stopped, &[])?;
            }
            open_calls(&mut self, canvas)?;
        }
        Ok(())
    }

    fn draw_steps(
        &mut self,
        nested: bool,
        clock: &ExportClock,
        canvas: &mut impl SliceSink,
    ) -> io::Result<()> {
        let mut steps = std::mem::take(&mut self.steps);
        for step in steps.drain(..) {
            let mut pen = self.pen(step.thread(), clock, canvas);
            if nested && pen.lane.held.len() + pen.lane.crossing.len() < HELD {
                pen.hold(step);
            } else {
                pen.release()?;
                pen.step(step)?;
            }
        }
        self.steps = steps;
        Ok(())
    }

    fn pen<'b, C>(
        &'b mut self,
        thread: u32,
        clock: &'b ExportClock,
        canvas: &'b mut C,
    ) -> TrackWriter<'b, C> {
        TrackWriter {
            canvas,
            clock,
            rank: self.rank.rank,
            thread,
            lane: self.lanes.entry(thread).or_default(),
        }
    }
}

/// Draws all ranks together, with their messages.
pub fn draw(
    run: &Run,
    canvas: &mut impl ArrowSink,
    progress: &mut dyn FnMut(f64),
) -> Result<ExportClock, ExportFailure> {
    let slicers = run.ranks.iter().map(|rank| (rank.rank, RankSlicer::new(run, rank))).collect();
    let mut painter = SliceObserver { slicers, clock: ExportClock::default(), canvas, progress };
    rankscope_wait_states::stream(run, &mut painter)?;
    let SliceObserver { slicers, clock, canvas, .. } = painter;
    slicers.into_values().try_for_each(|slicer| slicer.finish(&clock, canvas))?;
    Ok(clock)
}

struct SliceObserver<'a, 'b, C> {
    slicers: BTreeMap<WorldRank, RankSlicer<'a>>,
    clock: ExportClock,
    canvas: &'b mut C,
    progress: &'b mut dyn FnMut(f64),
}

impl<C: ArrowSink> Observer for SliceObserver<'_, '_, C> {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams { events: true, marks: true, messages: true, ..ObservedStreams::default() }
    }

    fn progress(&mut self, done: f64) {
        (self.progress)(done);
    }

    fn clocks(&mut self, clocks: &ClockAlignment) {
        self.clock = ExportClock::new(clocks);
    }

    fn event(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        self.slicers.get_mut(&rank).map_or(Ok(()), |slicer| slicer.take(event, &self.clock, self.canvas))
    }

    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        let MatchedMessage { send, receive, received, .. } = *message;
        let from = TrackPoint { rank: send.rank, thread: send.thread, at: self.clock.stamp(send.enter) };
        let to = TrackPoint {
            rank: receive.rank,
            thread: receive.thread,
            at: self.clock.stamp(received).max(from.at),
        };
        self.canvas.message(from, to, message)
    }
}
