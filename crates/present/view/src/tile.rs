//! The grid of tiles over the timeline. A tile's size is bounded however many spans it covers.
//!
//! A tile is a [record](crate::tile_builder) for each tree of its lanes.

use std::fs::File;
use std::io;
use std::ops::Range;

use rankscope_format::wire::{Cursor, Malformed, Wire};
use rayon::prelude::*;

use crate::lanes::TimelineRow;
use crate::span::{ClassSum, ClassSums, Span, SpanTrack, TRACKS};
use crate::tile_builder::TileBuilder;
use crate::tile_cache::TileCache;
use crate::tree::{TreeReader, WalkItem};

/// A tile's width and height.
pub const BINS: usize = 128;
pub const RANKS: u32 = 64;
/// The most ranks that one frame reads. To show more, the page takes a stride.
pub const FRAME_RANKS: u32 = 1024;

/// Names a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TileKey {
    /// A bin lasts 2^`level` nanoseconds.
    pub level: u32,
    /// The tile has every `stride`-th rank.
    pub stride: u32,
    pub row: u32,
    pub column: u64,
}

impl TileKey {
    /// `level.stride.row.column`.
    pub fn parse(text: &str) -> Option<Self> {
        let [level, stride, row, column] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            level: level.parse().ok()?,
            stride: stride.parse().ok()?,
            row: row.parse().ok()?,
            column: column.parse().ok()?,
        })
    }
}

impl Wire for TileKey {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.level, self.stride), (self.row, self.column)).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let ((level, stride), (row, column)) = Wire::take(input)?;
        Ok(Self { level, stride, row, column })
    }
}

impl std::fmt::Display for TileKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}.{}.{}", self.level, self.stride, self.row, self.column)
    }
}

#[derive(Clone, Default)]
pub struct Tile {
    pub bytes: Vec<u8>,
    /// Whether some of its spans are only summed up, so that finer tiles would show more.
    pub is_coarse: bool,
    /// If it has just been cut: how many spans begin in it, arrows apart.
    pub spans: u64,
}

/// A run's lanes, and the grid of tiles over them.
pub struct TiledTimeline {
    pub file: File,
    pub lanes: Vec<TimelineRow>,
    pub tile_cache: TileCache,
    pub ranks: u32,
    /// The first moment, where column 0 begins, and the last.
    pub from: i64,
    pub to: i64,
    /// The level at which one column covers everything.
    pub top: u32,
    /// Below this level, tiles show no more of an index that has sums. It is 0 in others.
    pub finest: u32,
}

impl TiledTimeline {
    pub fn new(file: File, lanes: Vec<TimelineRow>) -> Self {
        let seen = || lanes.iter().map(|lane| lane.life).filter(|life| life.from < life.to);
        let from = seen().map(|life| life.from).min().unwrap_or(0);
        let to = seen().map(|life| life.to).max().unwrap_or(1);
        let top = ((to - from + 1) as u64).div_ceil(BINS as u64).next_power_of_two().ilog2();
        let ranks = lanes.last().map_or(0, |lane| lane.rank.saturating_add(1));
        Self { file, lanes, tile_cache: TileCache::default(), ranks, from, to, top, finest: 0 }
    }

    /// From 1 up to the one that shows all ranks in a frame.
    pub fn strides(&self) -> Vec<u32> {
        let coarser = |&stride: &u32| (self.ranks.div_ceil(stride) > FRAME_RANKS).then(|| stride * 4);
        std::iter::successors(Some(1), coarser).collect()
    }

    pub fn rows(&self, stride: u32) -> u32 {
        self.ranks.div_ceil(stride * RANKS)
    }

    /// The column that holds a moment, or the nearest that exists.
    pub fn column(&self, level: u32, moment: i64) -> u64 {
        ((moment.clamp(self.from, self.to) - self.from) >> level) as u64 / BINS as u64
    }

    pub fn has(&self, key: TileKey) -> bool {
        key.level <= self.top
            && self.strides().contains(&key.stride)
            && key.row < self.rows(key.stride)
            && key.column <= self.column(key.level, self.to)
    }

    /// The tiles that cover the whole run at a stride.
    pub fn roots(&self, stride: u32) -> impl Iterator<Item = TileKey> {
        (0..self.rows(stride)).map(move |row| TileKey { level: self.top, stride, row, column: 0 })
    }

    /// The tiles of the next finer level that cover a coarse one.
    pub fn halves(&self, key: TileKey) -> impl Iterator<Item = TileKey> {
        let half = move |half| TileKey { level: key.level - 1, column: 2 * key.column + half, ..key };
        (0..if key.level > 0 { 2 } else { 0 }).map(half).filter(|&key| self.has(key))
    }

    /// Gives tiles that it [has](Self::has), on all cores. Neighbours in time are cut together.
    pub fn tiles(&self, keys: &[TileKey]) -> io::Result<Vec<Tile>> {
        let go_together = |a: &TileKey, b: &TileKey| {
            TileKey { column: a.column + 1, ..*a } == *b
                && !self.tile_cache.has(*a)
                && !self.tile_cache.has(*b)
        };
        let together = keys.len().div_ceil(rayon::current_num_threads()).clamp(1, 8);
        let runs: Vec<_> = keys.chunk_by(go_together).flat_map(|run| run.chunks(together)).collect();
        let runs = runs.into_par_iter().with_max_len(1).map(|run| match self.tile_cache.has(run[0]) {
            true => Ok(vec![self.tile_cache.read(&self.file, run[0])?]),
            false => self.cut(run),
        });
        Ok(runs.collect::<io::Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Where a tile begins and ends.
    pub fn extent(&self, key: TileKey) -> Range<i64> {
        let start = |column: u64| self.from + ((column as i64 * BINS as i64) << key.level);
        start(key.column)..start(key.column + 1)
    }

    /// About how many events all ranks have in a range, from a sample of the lanes.
    pub fn events_in(&self, range: &Range<i64>) -> io::Result<u64> {
        const SAMPLE: usize = 127;
        let (step, mut events) = (self.lanes.len().div_ceil(SAMPLE).max(1), 0);
        let roots = self.lanes.iter().step_by(step).flat_map(|lane| &lane.roots);
        for &(_, root) in roots.filter(|(track, _)| *track == SpanTrack::Calls as u8) {
            TreeReader::new(&self.file, root).walk(range.start, range.end, &mut |piece| {
                events += match piece {
                    WalkItem::Span(span) => {
                        Span { time: span.spans(), ..*span }.within(range.start, range.end).time
                    }
                    WalkItem::Node { spans, .. } => spans,
                };
                true
            })?;
        }
        Ok(events.saturating_mul(step as u64))
    }

    /// The sums of some ranks over a range, by track. Those of the index count in proportion where the range cuts them.
    pub fn sums(&self, ranks: Range<u32>, from: i64, to: i64) -> io::Result<Vec<(u8, ClassSum)>> {
        let lanes = self.lanes[self.lanes_of(ranks)].par_iter().filter(|lane| lane.reach.touches(from, to));
        let trees = lanes.flat_map_iter(|lane| &lane.roots);
        let trees = trees.filter(|(track, _)| *track != SpanTrack::Copies as u8);
        let parts =
            trees.map(|&(track, root)| Ok((track, TreeReader::new(&self.file, root).sums(from, to)?)));
        let mut totals: [ClassSums; TRACKS] = Default::default();
        for (track, sums) in parts.collect::<io::Result<Vec<_>>>()? {
            if let Some(total) = totals.get_mut(usize::from(track)) {
                sums.0.into_iter().for_each(|sum| total.add(sum));
            }
        }
        Ok((0..)
            .zip(totals)
            .flat_map(|(track, sums)| sums.0.into_iter().map(move |sum| (track, sum)))
            .collect())
    }

    /// The thread on which a rank waited from `from` to `to`, and that wait or the sum that it is in.
    pub fn find_wait(&self, rank: u32, from: i64, to: i64) -> io::Result<Option<(u32, Span)>> {
        let lanes = self.lanes[self.lanes_of(rank..rank.saturating_add(1))].iter();
        for lane in lanes.filter(|lane| lane.reach.touches(from, from)) {
            let mut found = None;
            for &(_, root) in lane.roots.iter().filter(|(track, _)| *track == SpanTrack::Waits as u8) {
                TreeReader::new(&self.file, root).walk(from, from.saturating_add(1), &mut |piece| {
                    match piece {
                        WalkItem::Span(span) if (span.from, span.to) == (from, to) => found = Some(*span),
                        WalkItem::Span(span) if span.is_sum && span.from <= from && to <= span.to => {
                            found = found.or(Some(*span))
                        }
                        _ => {}
                    }
                    false
                })?;
            }
            if let Some(span) = found {
                return Ok(Some((lane.thread, span)));
            }
        }
        Ok(None)
    }

    fn lanes_of(&self, ranks: Range<u32>) -> Range<usize> {
        let first = |rank| self.lanes.partition_point(|lane| lane.rank < rank);
        first(ranks.start)..first(ranks.end).max(first(ranks.start))
    }

    /// Cuts neighbouring tiles of one row.
    fn cut(&self, keys: &[TileKey]) -> io::Result<Vec<Tile>> {
        let TileKey { level, stride, row, .. } = keys[0];
        // The fewer ranks a frame can have, the more spans each may bring.
        let most = u64::from(16_384 / self.ranks).clamp(32, 2048);
        let from = self.extent(keys[0]).start;
        let to = from + (((keys.len() * BINS) as i64) << level);
        let mut cutter = TileBuilder::new(from, level, keys.len(), most);
        for index in self.lanes_of(row * stride * RANKS..(row + 1) * stride * RANKS) {
            let lane = &self.lanes[index];
            let is_in_tiles = lane.rank.is_multiple_of(stride) && lane.reach.touches(from, to);
            for &(track, root) in lane.roots.iter().filter(|_| is_in_tiles) {
                cutter.add(&mut TreeReader::new(&self.file, root), index, track)?;
            }
        }
        Ok(cutter.finish())
    }
}
