//! The rows of the timeline: a *lane* for each thread of each rank, with a tree for each track.

use std::io;
use std::ops::Range;

use rankscope_format::WorldRank;
use rankscope_format::wire::{Cursor, Malformed, Wire, unzigzag, zigzag};

use crate::span::{HORIZON, Span, SpanTrack, TRACKS};
use crate::summing::{OpenSums, SpanBudget};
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

    fn join(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    fn or_empty(self) -> Self {
        if self.from <= self.to { self } else { Self { from: 0, to: 0 } }
    }

    pub fn touches(self, from: i64, to: i64) -> bool {
        self.from <= to && self.to >= from
    }
}

/// What becomes of the spans. One is *long* from the length that is given here.
pub enum SpanKeeping {
    All,
    /// Long ones stay as they are, and the others are summed: within a budget for each rank, and one for the critical path.
    Sums {
        long: i64,
        ranks: Vec<SpanBudget>,
        path: SpanBudget,
    },
    /// Only those that [`Self::Sums`] may have summed, and that an excerpt of the run can tell.
    Short {
        long: i64,
    },
}

impl SpanKeeping {
    /// Whether [`Self::Sums`] has this span as well as any index does.
    pub fn is_final(track: SpanTrack, span: &Span, long: i64) -> bool {
        matches!(track, SpanTrack::Path | SpanTrack::Absent)
            || !track.has_arrows() && !span.is_sum && span.to - span.from >= long
    }
}

pub struct LaneWriter<'a> {
    pub pages: PageAllocator<'a>,
    pub keeping: SpanKeeping,
    first_rank: u32,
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
    sums: [OpenSums; TRACKS],
}

impl ThreadLane {
    fn new(thread: u32, absences: usize) -> Self {
        Self {
            thread,
            life: TimeExtent::NONE,
            reach: TimeExtent::NONE,
            absences,
            trees: Default::default(),
            sums: Default::default(),
        }
    }

    #[inline]
    fn push(&mut self, track: SpanTrack, span: &Span, pages: &mut PageAllocator) -> io::Result<()> {
        self.reach.cover(span);
        self.trees[track as usize].push(span, pages)
    }
}

impl<'a> LaneWriter<'a> {
    pub fn new(pages: PageAllocator<'a>, ranks: Range<u32>, keeping: SpanKeeping) -> Self {
        let rank = |_| RankLanes {
            life: TimeExtent::NONE,
            threads: vec![ThreadLane::new(0, 0)],
            absences: Vec::new(),
        };
        Self { pages, keeping, first_rank: ranks.start, ranks: ranks.map(rank).collect() }
    }

    #[inline]
    pub fn push(&mut self, rank: WorldRank, thread: u32, track: SpanTrack, span: &Span) -> io::Result<()> {
        let place = rank.0.wrapping_sub(self.first_rank) as usize;
        let is_wanted = match self.keeping {
            SpanKeeping::All => true,
            SpanKeeping::Sums { .. } => track != SpanTrack::Copies,
            SpanKeeping::Short { long } => !SpanKeeping::is_final(track, span, long),
        };
        let Some(RankLanes { life, threads, absences }) = self.ranks.get_mut(place).filter(|_| is_wanted)
        else {
            return Ok(());
        };
        if !track.has_arrows() {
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
        let SpanKeeping::Sums { long, ranks, path } = &mut self.keeping else {
            return lane.push(track, span, &mut self.pages);
        };
        let budget = if track == SpanTrack::Path { path } else { &mut ranks[place] };
        match track {
            SpanTrack::Calls => budget.earn(1),
            SpanTrack::Path => budget.earn(span.time),
            _ => {}
        }
        if !track.has_arrows() && span.to - span.from >= *long {
            return lane.push(track, span, &mut self.pages);
        }
        lane.reach.cover(span);
        let tree = &mut lane.trees[track as usize];
        lane.sums[track as usize].add(span, budget, |sum| tree.push(sum, &mut self.pages))
    }

    /// Adds a stretch of which a rank has no record. Threads other than the first get it with their next call, so
    /// that those which have ended cost nothing.
    pub fn push_absence(&mut self, rank: WorldRank, span: &Span) -> io::Result<()> {
        if matches!(self.keeping, SpanKeeping::Short { .. }) {
            return Ok(());
        }
        let RankLanes { threads, absences, .. } = &mut self.ranks[(rank.0 - self.first_rank) as usize];
        absences.extend((threads.len() > 1).then_some(*span));
        threads[0].push(SpanTrack::Absent, span, &mut self.pages)
    }

    /// Notes that a rank was there for this long, at the least.
    pub fn live(&mut self, rank: WorldRank, from: i64, to: i64) {
        self.ranks[(rank.0 - self.first_rank) as usize].life.cover(&Span::new(from, to, 0));
    }

    /// The lanes in order, for [`join_rows`], and the end of their trees in the file.
    pub fn finish(mut self) -> io::Result<(Vec<TimelineRow>, u64)> {
        let mut lanes = Vec::new();
        for (RankLanes { life: rank_life, threads, .. }, rank) in
            self.ranks.into_iter().zip(self.first_rank..)
        {
            for ThreadLane { thread, life, reach, trees, sums, .. } in threads {
                let mut roots = Vec::new();
                for ((mut tree, mut sums), track) in trees.into_iter().zip(sums).zip(0..) {
                    sums.close(|sum| tree.push(sum, &mut self.pages))?;
                    roots.extend(tree.finish(&mut self.pages)?.map(|root| (track, root)));
                }
                let life = if thread == 0 { rank_life } else { life };
                lanes.push(TimelineRow { rank, thread, life, reach, roots });
            }
        }
        Ok((lanes, self.pages.end))
    }
}

/// Makes one row of those that several writers have for a thread. No two have the same track.
pub fn join_rows(mut rows: Vec<TimelineRow>) -> Vec<TimelineRow> {
    rows.sort_by_key(|row| (row.rank, row.thread));
    rows.dedup_by(|later, row| {
        let is_same = (later.rank, later.thread) == (row.rank, row.thread);
        if is_same {
            (row.life, row.reach) = (row.life.join(later.life), row.reach.join(later.reach));
            row.roots.append(&mut later.roots);
            row.roots.sort_by_key(|&(track, _)| track);
        }
        is_same
    });
    rows.iter_mut().for_each(|row| (row.life, row.reach) = (row.life.or_empty(), row.reach.or_empty()));
    rows
}

impl Wire for TimeExtent {
    fn put(&self, out: &mut Vec<u8>) {
        (zigzag(self.from), zigzag(self.to)).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let moment = |stored| unzigzag(stored).clamp(-HORIZON, HORIZON);
        Wire::take(input).map(|(from, to)| Self { from: moment(from), to: moment(to) })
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
