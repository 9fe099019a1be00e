//! A part of a run, such as a range of time, as a run of its own.
//!
//! Its timelines have the calls in the part, cut to its edges. All others pass as a gap in the recording does, so that
//! messages still match. Whatever reads a run can therefore read a part.

use std::collections::VecDeque;

use super::{OpenError, Rank, Run, Selection};
use crate::skipped::SkippedEvents;
use crate::span::SpanBound;
use crate::{Event, EventKind, Nanos, Op, SiteId};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RunPart {
    /// Such as `phase 2`.
    pub name: String,
    /// Whether it lasts until the job ended, hung or died.
    pub has_end: bool,
}

impl Run {
    /// The part that has, for each rank, the intervals that `kept` gives: in order, and on the rank's own clock.
    /// Its totals come from the timelines, so they lack what those lack.
    pub fn part(
        &self,
        name: String,
        kept: impl Fn(&Rank) -> Result<Vec<(Nanos, Nanos)>, OpenError>,
    ) -> Result<Self, OpenError> {
        let (mut part, mut has_end) = (self.clone(), false);
        for rank in &mut part.ranks {
            let (began, end) = (rank.began, rank.end().max(rank.began));
            let clamp = |(from, to): (Nanos, Nanos)| (from.clamp(began, end), to.max(from).clamp(began, end));
            let mut kept: Vec<_> = kept(rank)?.into_iter().map(clamp).collect();
            if let Some(earlier) = &rank.kept {
                kept = kept.into_iter().flat_map(|(from, to)| within(earlier, from, to)).collect();
            }
            if kept.is_empty() {
                kept.push((began, began));
            }
            let (from, to) = (kept[0].0, kept[kept.len() - 1].1);
            has_end |= to == end;
            (rank.began, rank.ended, rank.last_seen) = (from, rank.ended.clamp(from, to), to);
            rank.timeline_end = rank.timeline_end.filter(|&(_, at)| at < to);
            rank.open_calls.retain(|call| call.enter < to);
            rank.open_calls.iter_mut().for_each(|call| call.enter = call.enter.max(from));
            rank.dropped.retain(|&(start, stop)| start < to && from < stop);
            rank.dropped
                .iter_mut()
                .for_each(|(start, stop)| (*start, *stop) = (from.max(*start), to.min(*stop)));
            rank.kept = Some(kept);

            let (mut selection, mut paused) = (Selection::default(), Nanos::ZERO);
            let mut timeline = self.timeline(rank);
            while let Some(event) = timeline.next_event()? {
                if event.kind == EventKind::Gap && !event.is_dropped() {
                    paused += event.exit - event.enter;
                } else if self.bound_of(event).is_none() {
                    selection.add(self, rank, event);
                }
            }
            (rank.totals, rank.paused) = (selection.totals(), paused);
        }
        Ok(Self { part: Some(RunPart { name, has_end }), ..part })
    }

    fn bound_of(&self, event: &Event) -> Option<SpanBound> {
        let is_call = event.kind == EventKind::Call;
        self.bounds.get(event.site.index()).copied().flatten().filter(|_| is_call)
    }
}

/// What lies between `from` and `to` of some intervals, which are in order.
pub(super) fn within(
    kept: &[(Nanos, Nanos)],
    from: Nanos,
    to: Nanos,
) -> impl Iterator<Item = (Nanos, Nanos)> {
    let later = kept[kept.partition_point(|&(_, end)| end <= from)..].iter();
    later.take_while(move |&&(start, _)| start < to).map(move |&(start, end)| (start.max(from), end.min(to)))
}

/// Turns a rank's events into those of a part.
#[derive(Clone)]
pub(super) struct PartFilter<'a> {
    kept: &'a [(Nanos, Nanos)],
    /// How many of the intervals have begun.
    entered: usize,
    skipped: SkippedEvents,
    /// That of the latest event that was kept.
    site: SiteId,
    pub ready: VecDeque<Event>,
}

impl<'a> PartFilter<'a> {
    pub fn new(kept: &'a [(Nanos, Nanos)]) -> Self {
        let (entered, skipped, site, ready) = Default::default();
        Self { kept, entered, skipped, site, ready }
    }

    pub fn take(&mut self, run: &Run, event: &Event) {
        let interval = self.kept.partition_point(|&(_, to)| to <= event.enter);
        let overlaps = |&(from, _): &(Nanos, Nanos)| from < event.exit || from <= event.enter;
        let (from, to) = match (run.bound_of(event), self.kept.get(interval).copied().filter(overlaps)) {
            _ if event.kind == EventKind::Lost => return self.ready.push_back(event.clone()),
            (Some(SpanBound::Init), _) => (self.kept[0].0, self.kept[0].0),
            (Some(SpanBound::Finalize), _) => {
                self.finish();
                (self.end(), self.end())
            }
            (None, Some(edges)) => {
                self.enter(interval);
                self.site = event.site;
                edges
            }
            (None, None) => return self.skipped.add(event),
        };
        let [enter, exit] = [event.enter, event.exit].map(|moment| moment.clamp(from, to));
        let mut cut = Event { enter, exit, ..event.clone() };
        if exit - enter < event.exit - event.enter {
            let share = (exit - enter).0 as f64 / (event.exit - event.enter).0 as f64;
            cut.ops.iter_mut().for_each(|op| shorten(op, share));
        }
        self.ready.push_back(cut);
    }

    /// Passes on what has been skipped up to the end of the timeline.
    pub fn finish(&mut self) {
        self.enter(self.kept.len() - 1);
        self.close_gap(self.end(), self.end());
    }

    fn end(&self) -> Nanos {
        self.kept[self.kept.len() - 1].1
    }

    /// Passes on the gaps before each interval up to this one.
    fn enter(&mut self, interval: usize) {
        while self.entered <= interval {
            let from = self.kept[self.entered].0;
            self.close_gap(self.entered.checked_sub(1).map_or(from, |last| self.kept[last].1), from);
            self.entered += 1;
        }
    }

    fn close_gap(&mut self, enter: Nanos, exit: Nanos) {
        let site = self.skipped.site();
        let (ops, marks) = std::mem::take(&mut self.skipped).finish(exit);
        if site.is_some() || enter < exit {
            let gap = Event::call(site.unwrap_or(self.site), enter, exit, ops);
            self.ready.push_back(Event { kind: EventKind::Gap, ..gap });
        }
        self.ready.extend(marks);
    }
}

/// An event of many calls that an edge cuts keeps its `share` of them.
fn shorten(op: &mut Op, share: f64) {
    match op {
        Op::Polls { count, time, .. } | Op::Dropped { count, time, .. } => {
            (*count, *time) = ((*count as f64 * share).ceil() as u64, time.times(share))
        }
        Op::LongGaps { idle, work } => (*idle, *work) = (idle.times(share), work.times(share)),
        _ => {}
    }
}
