//! The rows of the timeline: a *lane* for each thread of each rank, with a tree for each track.

use std::io;

use rankscope_format::WorldRank;
use rankscope_format::wire::{Cursor, Malformed, Wire, zigzag};

use crate::span::{HORIZON, Span, SpanTrack, TRACKS, take_extent};
use crate::tree::{PageAllocator, TreeRoot, TreeWriter};

#[derive(Clone, Debug)]
pub struct TimelineRow {
    pub rank: u32,
    pub thread: u32,
    /// When the thread is known to have existed. A rank's first thread lasts as long as the rank, and any other from
    /// its first call or region to its last. It is empty if the rank left no record.
    pub life: TimeExtent,
    /// Covers all its spans. An arrow, an epoch or the critical path may reach beyond its life.
    pub reach: TimeExtent,
    /// By track, for those that have spans.
    pub roots: Vec<(u8, TreeRoot)>,
}

/// A first and a last moment.
#[derive(Clone, Copy, Debug)]
pub struct TimeExtent {
    pub from: i64,
    pub to: i64,
}

impl TimeExtent {
    /// The extent that has covered nothing yet.
    const NONE: Self = Self { from: HORIZON, to: -HORIZON };

    #[inline]
    fn cover(&mut self, span: &Span) {
        (self.from, self.to) = (self.from.min(span.from), self.to.max(span.to));
    }

    fn or_empty(self) -> Self {
        if self.from <= self.to { self } else { Self { from: 0, to: 0 } }
    }

    pub fn touches(self, from: i64, to: i64) -> bool {
        self.from <= to && self.to >= from
    }
}

pub struct LaneWriter<'a> {
    pub pages: PageAllocator<'a>,
    ranks: Vec<RankLanes>,
}

struct RankLanes {
    life: TimeExtent,
    /// In the order of their numbers, and never without thread 0.
    threads: Vec<ThreadLane>,
    /// The stretches without a record since the rank has had several threads.
    absences: Vec<Span>,
}

struct ThreadLane {
    thread: u32,
    life: TimeExtent,
    reach: TimeExtent,
    /// How many of its rank's absences it has taken or has no part in.
    absences: usize,
    trees: [TreeWriter; TRACKS],
}

impl ThreadLane {
    fn new(thread: u32, absences: usize) -> Self {
        Self { thread, life: TimeExtent::NONE, reach: TimeExtent::NONE, absences, trees: Default::default() }
    }

    #[inline]
    fn push(&mut self, track: SpanTrack, span: &Span, pages: &mut PageAllocator) -> io::Result<()> {
        self.reach.cover(span);
        self.trees[track as usize].push(span, pages)
    }
}

impl<'a> LaneWriter<'a> {
    pub fn new(pages: PageAllocator<'a>, world_size: u32) -> Self {
        let rank = |_| RankLanes {
            life: TimeExtent::NONE,
            threads: vec![ThreadLane::new(0, 0)],
            absences: Vec::new(),
        };
        Self { pages, ranks: (0..world_size).map(rank).collect() }
    }

    #[inline]
    pub fn push(&mut self, rank: WorldRank, thread: u32, track: SpanTrack, span: &Span) -> io::Result<()> {
        let Some(RankLanes { life, threads, absences }) = self.ranks.get_mut(rank.index()) else {
            return Ok(());
        };
        if !matches!(track, SpanTrack::Arrows | SpanTrack::Copies) {
            life.cover(span);
        }
        let index = threads.binary_search_by_key(&thread, |lane| lane.thread).unwrap_or_else(|index| {
            threads.insert(index, ThreadLane::new(thread, absences.len()));
            index
        });
        let lane = &mut threads[index];
        if thread > 0 && matches!(track, SpanTrack::Calls | SpanTrack::Nested | SpanTrack::Regions) {
            lane.life.cover(span);
            while let Some(absence) = absences.get(lane.absences).filter(|it| it.to <= span.to) {
                lane.absences += 1;
                if absence.to > lane.life.from {
                    let part = Span::new(absence.from.max(lane.life.from), absence.to, absence.class);
                    lane.push(SpanTrack::Absent, &part, &mut self.pages)?;
                }
            }
        }
        lane.push(track, span, &mut self.pages)
    }

    /// Adds a stretch of which a rank has no record. Threads other than the first get it with their next call, so
    /// that those which have ended cost nothing.
    pub fn push_absence(&mut self, rank: WorldRank, span: &Span) -> io::Result<()> {
        let RankLanes { threads, absences, .. } = &mut self.ranks[rank.index()];
        absences.extend((threads.len() > 1).then_some(*span));
        threads[0].push(SpanTrack::Absent, span, &mut self.pages)
    }

    /// Notes that a rank was there for this long, at the least.
    pub fn live(&mut self, rank: WorldRank, from: i64, to: i64) {
        self.ranks[rank.index()].life.cover(&Span::new(from, to, 0));
    }

    /// The lanes in order, and the end of their trees in the file.
    pub fn finish(mut self) -> io::Result<(Vec<TimelineRow>, u64)> {
        let mut lanes = Vec::new();
        for (RankLanes { life: rank_life, threads, .. }, rank) in self.ranks.into_iter().zip(0..) {
            for ThreadLane { thread, life, reach, trees, .. } in threads {
                let mut roots = Vec::new();
                for (tree, track) in trees.into_iter().zip(0..) {
                    roots.extend(tree.finish(&mut self.pages)?.map(|root| (track, root)));
                }
                let life = if thread == 0 { rank_life } else { life };
                lanes.push(TimelineRow {
                    rank,
                    thread,
                    life: life.or_empty(),
                    reach: reach.or_empty(),
                    roots,
                });
            }
        }
        Ok((lanes, self.pages.end))
    }
}

impl Wire for TimeExtent {
    fn put(&self, out: &mut Vec<u8>) {
        (zigzag(self.from), (self.to - self.from) as u64).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        take_extent(0, input).map(|(from, to)| Self { from, to })
    }
}

impl Wire for TimelineRow {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.rank, self.thread), (self.life, self.reach)).put(out);
        self.roots.put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let ((rank, thread), (life, reach)) = Wire::take(input)?;
        Ok(Self { rank, thread, life, reach, roots: Wire::take(input)? })
    }
}
