//! The rows of the timeline: a *lane* for each thread of each rank, with a tree for each track.

use std::io;

use rankscope_format::WorldRank;
use rankscope_format::wire::{Cursor, Malformed, Wire, zigzag};

use crate::span::{HORIZON, Span, TRACKS, Track, take_extent};
use crate::tree::{Pages, Root, TreeWriter};

#[derive(Clone, Debug)]
pub struct Lane {
    pub rank: u32,
    pub thread: u32,
    /// When its rank was there to be seen; empty if it left no record.
    pub from: i64,
    pub to: i64,
    /// By track, for those that have spans.
    pub roots: Vec<(u8, Root)>,
}

pub struct LaneWriter<'a> {
    pub pages: Pages<'a>,
    ranks: Vec<RankLanes>,
}

struct RankLanes {
    from: i64,
    to: i64,
    threads: Vec<(u32, [TreeWriter; TRACKS])>,
}

impl<'a> LaneWriter<'a> {
    pub fn new(pages: Pages<'a>, world_size: u32) -> Self {
        let rank = |_| RankLanes { from: HORIZON, to: -HORIZON, threads: vec![Default::default()] };
        Self { pages, ranks: (0..world_size).map(rank).collect() }
    }

    #[inline]
    pub fn push(&mut self, rank: WorldRank, thread: u32, track: Track, span: &Span) -> io::Result<()> {
        let Some(rank) = self.ranks.get_mut(rank.index()) else { return Ok(()) };
        if !matches!(track, Track::Arrows | Track::Copies) {
            (rank.from, rank.to) = (rank.from.min(span.from), rank.to.max(span.to));
        }
        let index = rank.threads.binary_search_by_key(&thread, |(id, _)| *id).unwrap_or_else(|index| {
            rank.threads.insert(index, (thread, Default::default()));
            index
        });
        rank.threads[index].1[track as usize].push(span, &mut self.pages)
    }

    /// Adds a span to each thread that a rank has had so far.
    pub fn push_to_all(&mut self, rank: WorldRank, track: Track, span: &Span) -> io::Result<()> {
        let threads = &mut self.ranks[rank.index()].threads;
        threads.iter_mut().try_for_each(|(_, trees)| trees[track as usize].push(span, &mut self.pages))
    }

    /// Notes that a rank was there for this long, at the least.
    pub fn live(&mut self, rank: WorldRank, from: i64, to: i64) {
        let (rank, Span { from, to, .. }) = (&mut self.ranks[rank.index()], Span::new(from, to, 0));
        (rank.from, rank.to) = (rank.from.min(from), rank.to.max(to));
    }

    /// The lanes in order, and the end of their trees in the file.
    pub fn finish(mut self) -> io::Result<(Vec<Lane>, u64)> {
        let mut lanes = Vec::new();
        for (RankLanes { from, to, threads }, rank) in self.ranks.into_iter().zip(0..) {
            let (from, to) = if from <= to { (from, to) } else { (0, 0) };
            for (thread, trees) in threads {
                let mut roots = Vec::new();
                for (tree, track) in trees.into_iter().zip(0..) {
                    roots.extend(tree.finish(&mut self.pages)?.map(|root| (track, root)));
                }
                lanes.push(Lane { rank, thread, from, to, roots });
            }
        }
        Ok((lanes, self.pages.end))
    }
}

impl Wire for Lane {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.rank, self.thread), (zigzag(self.from), (self.to - self.from) as u64)).put(out);
        self.roots.put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let ((rank, thread), (from, to)) = (Wire::take(input)?, take_extent(0, input)?);
        Ok(Self { rank, thread, from, to, roots: Wire::take(input)? })
    }
}
