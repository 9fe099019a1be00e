//! Cuts the timeline into tiles, whose size is bounded however many spans they cover.
//!
//! A tile is a record for each tree of its lanes: the lane, the track, the exact sums, the number of spans, and then either the
//! spans themselves or, if they are too many, each class's share of each bin. `page/timeline/tile.js` reads it.

use std::fs::File;
use std::io;
use std::ops::Range;

use rankscope_format::wire::Wire;
use rayon::prelude::*;

use crate::lanes::Lane;
use crate::span::{Sum, Sums, TRACKS, Track, put};
use crate::tree::{Piece, TreeReader};

/// A tile's width and height.
pub const BINS: usize = 128;
pub const RANKS: u32 = 64;
/// The most ranks that one frame reads. To show more, the page takes a stride.
pub const FRAME_RANKS: u32 = 1024;

/// Names a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// A bin lasts 2^`level` nanoseconds.
    pub level: u32,
    /// The tile has every `stride`-th rank.
    pub stride: u32,
    pub row: u32,
    pub column: u64,
}

impl Key {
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

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}.{}.{}", self.level, self.stride, self.row, self.column)
    }
}

#[derive(Clone, Default)]
pub struct Tile {
    pub bytes: Vec<u8>,
    /// Whether some of its spans are only summed up, so that finer tiles would show more.
    pub is_coarse: bool,
}

/// A run's lanes, and the grid of tiles over them.
pub struct Timeline {
    pub file: File,
    pub lanes: Vec<Lane>,
    pub ranks: u32,
    /// The first moment, where column 0 begins, and the last.
    pub from: i64,
    pub to: i64,
    /// The level at which one column covers everything.
    pub top: u32,
}

impl Timeline {
    pub fn new(file: File, lanes: Vec<Lane>) -> Self {
        let seen = || lanes.iter().filter(|lane| lane.from < lane.to);
        let from = seen().map(|lane| lane.from).min().unwrap_or(0);
        let to = seen().map(|lane| lane.to).max().unwrap_or(1);
        let top = ((to - from + 1) as u64).div_ceil(BINS as u64).next_power_of_two().ilog2();
        let ranks = lanes.last().map_or(0, |lane| lane.rank.saturating_add(1));
        Self { file, lanes, ranks, from, to, top }
    }

    /// From 1 up to the one that shows all ranks in a frame.
    pub fn strides(&self) -> Vec<u32> {
        let coarser = |&stride: &u32| (self.ranks.div_ceil(stride) > FRAME_RANKS).then(|| stride * 4);
        std::iter::successors(Some(1), coarser).collect()
    }

    /// The column that holds a moment, or the nearest that exists.
    pub fn column(&self, level: u32, moment: i64) -> u64 {
        ((moment.clamp(self.from, self.to) - self.from) >> level) as u64 / BINS as u64
    }

    pub fn has(&self, key: Key) -> bool {
        key.level <= self.top
            && self.strides().contains(&key.stride)
            && key.row < self.ranks.div_ceil(key.stride * RANKS)
            && key.column <= self.column(key.level, self.to)
    }

    /// Cuts tiles that it [has](Self::has), on all cores. Those of one row share their reads if they are adjacent.
    pub fn tiles(&self, keys: &[Key]) -> io::Result<Vec<Tile>> {
        let rows: Vec<_> = keys
            .chunk_by(|a, b| Key { column: b.column, ..*a } == *b)
            .flat_map(|row| row.chunks(16))
            .collect();
        let rows = rows.into_par_iter().map(|row| self.row(row)).collect::<io::Result<Vec<_>>>()?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// The exact sums of some ranks over a range, by track.
    pub fn sums(&self, ranks: Range<u32>, from: i64, to: i64) -> io::Result<Vec<(u8, Sum)>> {
        let trees = self.lanes[self.lanes_of(ranks)].par_iter().flat_map_iter(|lane| &lane.roots);
        let trees = trees.filter(|(track, _)| *track != Track::Copies as u8);
        let parts =
            trees.map(|&(track, root)| Ok((track, TreeReader::new(&self.file, root).sums(from, to)?.0)));
        let mut totals: [Sums; TRACKS] = Default::default();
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

    fn lanes_of(&self, ranks: Range<u32>) -> Range<usize> {
        let first = |rank| self.lanes.partition_point(|lane| lane.rank < rank);
        first(ranks.start)..first(ranks.end).max(first(ranks.start))
    }

    fn row(&self, keys: &[Key]) -> io::Result<Vec<Tile>> {
        let Key { level, stride, row, .. } = keys[0];
        let mut tiles = vec![Tile::default(); keys.len()];
        for index in self.lanes_of(row * stride * RANKS..(row + 1) * stride * RANKS) {
            let lane = &self.lanes[index];
            for &(track, root) in lane.roots.iter().filter(|_| lane.rank.is_multiple_of(stride)) {
                let mut tree = TreeReader::new(&self.file, root);
                for (key, tile) in keys.iter().zip(&mut tiles) {
                    let from = self.from + ((key.column as i64 * BINS as i64) << level);
                    self.record(&mut tree, (index, track), Bins { from, level }, tile)?;
                }
            }
        }
        Ok(tiles)
    }

    fn record(
        &self,
        tree: &mut TreeReader,
        (lane, track): (usize, u8),
        bins: Bins,
        tile: &mut Tile,
    ) -> io::Result<()> {
        let (sums, spans) = tree.sums(bins.from, bins.to())?;
        if spans == 0 {
            return Ok(());
        }
        // The fewer ranks a frame can have, the more spans each may bring.
        let is_exact = spans <= u64::from(16_384 / self.ranks).clamp(32, 2048) || bins.level == 0;
        let mut body = Vec::with_capacity(1024);
        if is_exact {
            let mut previous = bins.from;
            for span in tree.spans(bins.from, bins.to())? {
                span.put(std::mem::replace(&mut previous, span.from), &mut body);
            }
        } else if track != Track::Arrows as u8 && track != Track::Copies as u8 {
            // A node's time is spread evenly over its extent. Many ranks accept a little blur for half the reads.
            let grain = if self.ranks > 2 * RANKS { 2 } else { 1 } << bins.level;
            bins.shares(tree, &sums, grain)?.iter().for_each(|shares| put_shares(shares, &mut body));
        }
        ((lane as u64, track), (sums.0, (spans, is_exact))).put(&mut tile.bytes);
        put(body.len() as u64, &mut tile.bytes);
        tile.bytes.extend(body);
        tile.is_coarse |= !is_exact;
        Ok(())
    }
}

/// The bins of one tile.
#[derive(Clone, Copy)]
struct Bins {
    from: i64,
    level: u32,
}

impl Bins {
    fn to(self) -> i64 {
        self.from + ((BINS as i64) << self.level)
    }

    /// For each class of `sums`, the share of each bin that it fills.
    fn shares(self, tree: &mut TreeReader, sums: &Sums, grain: i64) -> io::Result<Vec<[f32; BINS]>> {
        let mut planes = vec![[0.0; BINS]; sums.0.len()];
        let mut add = |class, from, to, time| {
            if let Some(index) = sums.0.iter().position(|sum| sum.class == class) {
                self.spread(&mut planes[index], from, to, time);
            }
        };
        tree.search(self.from, self.to(), grain, &mut |piece| match piece {
            Piece::Span(span) => add(span.class, span.from, span.to, span.time),
            Piece::Node { from, to, sums, .. } => sums.for_each(|sum| add(sum.class, from, to, sum.time)),
        })?;
        Ok(planes)
    }

    /// Whatever took no time leaves a trace too.
    #[inline]
    fn spread(self, plane: &mut [f32; BINS], from: i64, to: i64, time: u64) {
        let (from, to) = (from - self.from, (to - self.from).max(from - self.from + 1));
        let density = time.max(1) as f32 / ((to - from) as f32 * (1i64 << self.level) as f32);
        for bin in from.max(0) >> self.level..=((to - 1) >> self.level).min(BINS as i64 - 1) {
            let overlap = to.min((bin + 1) << self.level) - from.max(bin << self.level);
            plane[bin as usize] += overlap as f32 * density;
        }
    }
}

/// The first bin that is not empty, how many follow from there, and each as 255ths, never rounded to nothing.
fn put_shares(shares: &[f32; BINS], out: &mut Vec<u8>) {
    let first = shares.iter().position(|&share| share > 0.0).unwrap_or(0);
    let end = shares.iter().rposition(|&share| share > 0.0).map_or(0, |last| last + 1);
    out.extend([first as u8, (end - first) as u8]);
    out.extend(
        shares[first..end].iter().map(|&share| ((share * 255.0 + 0.5) as u8).max((share > 0.0).into())),
    );
}
