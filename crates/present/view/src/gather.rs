//! Turns the streams of the analysis into spans.

use std::io;

use rankscope_format::{
    Bytes, Event, EventKind, Nanos, Nesting, Op, Rank, RankState, RegionStep, RegionVisit, RmaKind, Run,
    SiteId, TimelineEnd, WorldRank,
};
use rankscope_wait_states::{
    ClockAlignment, ClockCorrection, MatchedMessage, ObservedStreams, Observer, PathSegment, RmaEpoch, Wait,
};

use crate::classes::{SpanClasses, TimelineAbsence, TimelineArrow};
use crate::lanes::LaneWriter;
use crate::report::{SiteCalls, ThreadInstance};
use crate::span::{Span, SpanNote, SpanTrack};
use crate::tile::RANKS;

pub struct SpanCollector<'a> {
    run: &'a Run,
    progress: &'a mut dyn FnMut(f64),
    pub lanes: LaneWriter<'a>,
    pub classes: SpanClasses,
    /// By site.
    pub sites: Vec<SiteCalls>,
    /// By rank: the end of its latest event, and whether damage took what came after it.
    positions: Vec<(Option<Nanos>, bool)>,
    /// By rank, if the run has regions.
    nestings: Vec<Nesting<'a>>,
}

impl<'a> SpanCollector<'a> {
    pub fn new(run: &'a Run, lanes: LaneWriter<'a>, progress: &'a mut dyn FnMut(f64)) -> Self {
        let (sites, positions) =
            (vec![SiteCalls::default(); run.sites.len()], vec![(None, false); run.world_size as usize]);
        let nested = if run.regions.is_empty() { 0 } else { run.world_size };
        let nestings = (0..nested).map(|rank| Nesting::new(&run.regions, WorldRank(rank))).collect();
        Self { run, progress, lanes, classes: SpanClasses::of(run), sites, positions, nestings }
    }

    /// Adds what no stream has: open calls, and what the timelines leave out at their end.
    pub fn finish(&mut self, clocks: &ClockAlignment) -> io::Result<()> {
        for rank in &self.run.ranks {
            let clock = clocks.corrections.get(rank.clock).copied().unwrap_or_default();
            self.finish_rank(rank, clock)?;
        }
        Ok(())
    }

    fn finish_rank(&mut self, rank: &Rank, clock: ClockCorrection) -> io::Result<()> {
        let (position, is_lost) = self.positions[rank.rank.index()];
        let position = position.unwrap_or(clock.apply(rank.began));
        let is_over = matches!(rank.state, RankState::Finalized | RankState::Unknown);
        let end = clock.apply(if is_over { rank.ended } else { rank.last_seen }).max(position);
        let absence = match rank.timeline_end {
            _ if is_lost => Some(TimelineAbsence::Damaged),
            Some((TimelineEnd::Paused, _)) => Some(TimelineAbsence::Paused),
            stop => stop.map(|_| TimelineAbsence::Stopped),
        };
        if let Some(absence) = absence {
            let blocked = rank.open_calls.iter().filter(|call| !call.polling);
            let until = blocked.map(|call| clock.apply(call.enter)).fold(end, Nanos::min);
            self.absent(rank.rank, position, until, absence)?;
        }
        for call in &rank.open_calls {
            let whole = Span::new(clock.apply(call.enter).0, end.0, self.classes.function(call.site));
            let first = call.awaited.first();
            let (peer, tag) = (first.and_then(|it| it.peer), first.and_then(|it| it.tag));
            let details = details(call.site, peer, tag, SpanNote::NeverReturned);
            let time = if call.polling { 0 } else { whole.time };
            self.lanes.push(
                rank.rank,
                call.thread,
                SpanTrack::Calls,
                &Span { time, count: 0, details, ..whole },
            )?;
        }
        let last = if absence.is_some() {
            position
        } else if is_over {
            clock.apply(rank.ended)
        } else {
            end
        };
        self.regions(rank.rank, |nesting, step| nesting.finish(last, step))?;
        self.lanes.live(rank.rank, clock.apply(rank.began).0, end.0);
        Ok(())
    }

    /// Stores the stays and events that come of `advance`.
    fn regions(
        &mut self,
        rank: WorldRank,
        advance: impl FnOnce(&mut Nesting, &mut dyn FnMut(RegionStep)),
    ) -> io::Result<()> {
        let Some(nesting) = self.nestings.get_mut(rank.index()) else { return Ok(()) };
        let mut steps = Vec::new();
        advance(nesting, &mut |step| steps.push(step));
        steps.iter().enumerate().try_for_each(|(index, &step)| {
            let (thread, span) = match step {
                RegionStep::Enter(_) => return Ok(()),
                RegionStep::Leave(RegionVisit { thread, region, depth, from, resumed }, to) => {
                    let span = Span::new(from.0, to.0, self.classes.region(region, depth));
                    // Time in a region counts once, however deep its recursion.
                    let left = steps[index..].iter().filter_map(|step| {
                        if let RegionStep::Leave(stay, _) = step { Some(stay) } else { None }
                    });
                    let mut around = nesting
                        .open(thread)
                        .iter()
                        .chain(left)
                        .filter(|it| it.thread == thread && it.depth < depth);
                    let is_inner = around.any(|outer| outer.region == region);
                    let time = if is_inner { 0 } else { span.time };
                    (thread, Span { time, count: (!resumed).into(), details: [depth, 0, 0, 0], ..span })
                }
                RegionStep::Instant { thread, region, at, value } => (
                    thread,
                    Span {
                        details: [0, value as u32, 0, 0],
                        ..Span::new(at.0, at.0, self.classes.region(region, 0))
                    },
                ),
            };
            self.lanes.push(rank, thread, SpanTrack::Regions, &span)
        })
    }

    fn absent(&mut self, rank: WorldRank, from: Nanos, to: Nanos, why: TimelineAbsence) -> io::Result<()> {
        self.lanes.push_absence(rank, &Span::new(from.0, to.0, why as u32))
    }

    fn call(&mut self, rank: WorldRank, event: &Event, site: SiteId, span: &Span) -> io::Result<()> {
        let call = ThreadInstance { rank: rank.0, thread: event.thread, from: span.from, to: span.to };
        self.sites[site.index()].add(span.count, span.time, Some(call));
        self.lanes.push(
            rank,
            event.thread,
            if event.nested { SpanTrack::Nested } else { SpanTrack::Calls },
            span,
        )
    }

    /// Keeps an arrow at its `home`, and a copy at its other end if that is in another tile.
    fn arrow(
        &mut self,
        home: (WorldRank, u32),
        other: (WorldRank, u32),
        tag: i32,
        span: Span,
    ) -> io::Result<()> {
        let seen = |(rank, thread): (WorldRank, u32)| [rank.0, thread, tag as u32, 0];
        self.lanes.push(home.0, home.1, SpanTrack::Arrows, &Span { details: seen(other), ..span })?;
        if home.0.0 / RANKS == other.0.0 / RANKS {
            return Ok(());
        }
        self.lanes.push(other.0, other.1, SpanTrack::Copies, &Span { details: seen(home), ..span })
    }

    fn plain_call(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        let (from, to) = (event.enter.0, event.exit.0);
        let (mut bytes, mut partners) = (Bytes::ZERO, None);
        for op in &event.ops {
            bytes += self.run.bytes_of(rank, op);
            // A call with several different partners names none.
            if let Some(partner) = op.partner() {
                partners =
                    Some(if partners.is_none_or(|known| known == partner) { partner } else { (None, None) });
            }
            if let Op::Rma { kind, target, written, read, .. } = *op
                && target.0 < self.run.world_size
            {
                let arrow = match kind {
                    RmaKind::Put | RmaKind::Accumulate => TimelineArrow::Put,
                    RmaKind::Get => TimelineArrow::Get,
                    _ => TimelineArrow::Exchange,
                };
                let span = Span { bytes: (written + read).0, ..Span::new(from, to, arrow as u32) };
                self.arrow((rank, event.thread), (target, 0), 0, span)?;
            }
        }
        let (peer, tag) = partners.unwrap_or_default();
        let details = details(event.site, peer, tag, SpanNote::None);
        let span = Span { bytes: bytes.0, details, ..Span::new(from, to, self.classes.function(event.site)) };
        self.call(rank, event, event.site, &span)
    }
}

fn details(site: SiteId, peer: Option<WorldRank>, tag: Option<i32>, note: SpanNote) -> [u32; 4] {
    let peer = peer.filter(|&peer| peer != WorldRank::OUTSIDE).map_or(0, |peer| peer.0.wrapping_add(1));
    [site.0 + 1, peer, tag.map_or(0, |tag| (tag as u32).wrapping_add(1)), note as u32]
}

impl Observer for SpanCollector<'_> {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams::ALL
    }

    fn progress(&mut self, done: f64) {
        (self.progress)(done);
    }

    fn event(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        let (position, is_lost) = self.positions[rank.index()];
        self.regions(rank, |nesting, step| nesting.take(event, step))?;
        if event.kind == EventKind::Lost {
            self.positions[rank.index()].1 = true;
            return Ok(());
        }
        if is_lost {
            let began = self.run.rank(rank).map(|rank| rank.began);
            self.absent(rank, position.or(began).unwrap_or_default(), event.enter, TimelineAbsence::Damaged)?;
        }
        self.positions[rank.index()] = (position.max(Some(event.exit)), false);
        match event.kind {
            EventKind::Call => self.plain_call(rank, event),
            EventKind::Gap if event.is_dropped() => {
                self.absent(rank, event.enter, event.exit, TimelineAbsence::Stopped)
            }
            EventKind::Gap => self.absent(rank, event.enter, event.exit, TimelineAbsence::Paused),
            _ => event.ops.iter().try_for_each(|op| {
                let Op::Polls { site, count, time } = *op else { return Ok(()) };
                let whole = Span::new(event.enter.0, event.exit.0, self.classes.function(site));
                let (time, details) =
                    (time.0.max(0) as u64, details(site, None, None, SpanNote::FailedPolls));
                self.call(rank, event, site, &Span { time, count, details, ..whole })
            }),
        }
    }

    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        let MatchedMessage { send, receive, received, tag, bytes, .. } = *message;
        let span =
            Span { bytes: bytes.0, ..Span::new(send.enter.0, received.0, TimelineArrow::Message as u32) };
        self.arrow((receive.rank, receive.thread), (send.rank, send.thread), tag, span)
    }

    fn epoch(&mut self, epoch: &RmaEpoch) -> io::Result<()> {
        let peer = epoch.peer.filter(|&peer| peer != WorldRank::OUTSIDE).map_or(0, |peer| peer.0 + 1);
        let details = [peer, epoch.window.0, epoch.accesses.try_into().unwrap_or(u32::MAX), 0];
        let span = Span::new(epoch.open.enter.0, epoch.closed.0, self.classes.epoch(epoch.kind));
        self.lanes.push(epoch.open.rank, epoch.open.thread, SpanTrack::Epochs, &Span { details, ..span })
    }

    fn wait(&mut self, &Wait { pattern, call, end, cause }: &Wait) -> io::Result<()> {
        let details = [call.site.0, cause.rank.0, cause.site.0, cause.thread];
        let span = Span { details, ..Span::new(call.enter.0, end.0, self.classes.pattern(pattern)) };
        self.lanes.push(call.rank, call.thread, SpanTrack::Waits, &span)
    }

    fn critical_segment(&mut self, &PathSegment { rank, thread, from, to }: &PathSegment) -> io::Result<()> {
        self.lanes.push(rank, thread, SpanTrack::Path, &Span::new(from.0, to.0, 0))
    }
}
