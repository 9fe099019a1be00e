//! A first picture of a long run, estimated from the first calls of some of its blocks.

use std::io;

use rankscope_format::polling::PollingLoop;
use rankscope_format::{Event, EventKind, Rank, Run};
use rayon::prelude::*;

use crate::classes::{SpanClasses, TimelineAbsence};
use crate::lanes::LaneWriter;
use crate::span::{ClassSums, Span, SpanTrack};

/// The most blocks that are looked at, in all and for one rank, and the bytes that are read of them all.
const BLOCKS: (usize, usize) = (1 << 15, 2048);
const BYTES: usize = 4 << 20;

pub fn estimate(run: &Run, classes: &SpanClasses, lanes: &mut LaneWriter) -> io::Result<()> {
    // The page shows many ranks at a stride, which is a power of four.
    let stride = std::iter::successors(Some(1), |it| Some(4 * it))
        .find(|it| run.ranks.len() / it <= BLOCKS.0 / 2)
        .unwrap_or(1);
    let count = (BLOCKS.0 * stride / run.ranks.len()).clamp(1, BLOCKS.1);
    let len = (BYTES * stride / (count * run.ranks.len())).clamp(256, 2048);
    let of_rank = |rank: &Rank| match rank.rank.index().is_multiple_of(stride) {
        true => spans(rank, &run.glimpses(rank, count, len), classes),
        false => Vec::new(),
    };
    for (rank, spans) in run.ranks.iter().zip(run.ranks.par_iter().map(of_rank).collect::<Vec<_>>()) {
        lanes.live(rank.rank, rank.began.0, rank.end().0);
        spans.iter().try_for_each(|(thread, track, span)| lanes.push(rank.rank, *thread, *track, span))?;
    }
    Ok(())
}

/// Takes each glimpse's mix of calls to last until the next glimpse.
fn spans(rank: &Rank, glimpses: &[Vec<Event>], classes: &SpanClasses) -> Vec<(u32, SpanTrack, Span)> {
    let end = rank.timeline_end.map_or(rank.ended, |(_, at)| at);
    let ends = glimpses.iter().skip(1).map(|events| events[0].enter).chain([end]);
    let mut spans = Vec::new();
    for (events, to) in glimpses.iter().zip(ends) {
        let events: Vec<_> =
            events.iter().filter(|event| event.enter >= rank.began && !event.nested).collect();
        let (Some(first), Some(seen)) = (events.first(), events.iter().map(|event| event.exit).max()) else {
            continue;
        };
        let whole = |class| Span::new(first.enter.0, to.0, class);
        if first.is_dropped() {
            spans.push((
                0,
                SpanTrack::Absent,
                Span::new(first.enter.0, seen.0, TimelineAbsence::Stopped as u32),
            ));
            continue;
        }
        let mut sums = std::collections::BTreeMap::<u32, ClassSums>::new();
        for event in events.iter().filter(|event| matches!(event.kind, EventKind::Call | EventKind::Polls)) {
            let work = if event.kind == EventKind::Polls { PollingLoop::of(event).work().0 } else { 0 };
            let call = Span::new(event.enter.0 + work, event.exit.0, classes.function(event.site));
            sums.entry(event.thread).or_default().add(call.within(call.from, call.to));
        }
        let scaled =
            |value: u64| (value as f64 * whole(0).time as f64 / (seen - first.enter).0.max(1) as f64) as u64;
        for (thread, sum) in
            sums.into_iter().flat_map(|(thread, sums)| sums.0.into_iter().map(move |sum| (thread, sum)))
        {
            let (time, count) = (scaled(sum.time), scaled(sum.count));
            let details = [count.clamp(1, u32::MAX.into()) as u32, 0, 0, 0];
            spans.push((
                thread,
                SpanTrack::Calls,
                Span { time, count, details, is_sum: true, ..whole(sum.class) },
            ));
        }
    }
    spans
}
