//! Writes one tree's records into a run of neighbouring tiles, in one walk through the tree.
//!
//! A record is the lane, the track, the number of spans, whether it is exact, and two parts behind their sizes.
//! The first has the spans themselves or, if they are too many, each class's share of each bin. The second has
//! the exact sums. `page/timeline/tile.js` reads it.

use std::io;

use rankscope_format::wire::Wire;

use crate::span::{ClassSum, Span, SpanTrack};
use crate::tile::{BINS, Tile};
use crate::tree::{TreeReader, WalkItem};

pub struct TileBuilder {
    /// Where the first tile begins.
    from: i64,
    /// A bin lasts 2^`level` nanoseconds.
    level: u32,
    /// The most spans of an exact record.
    most: u64,
    records: Vec<TileRecord>,
    tiles: Vec<Tile>,
}

/// The record that is being made for one tile.
#[derive(Default)]
struct TileRecord {
    spans: u64,
    /// Those that do not reach in from an earlier tile.
    begun: u64,
    /// Some of them are known only as sums.
    has_sums: bool,
    /// The spans, for as long as they are few.
    kept: Vec<Span>,
    body: Vec<u8>,
    sums: Vec<ClassSum>,
    /// For each of `sums`, the nanoseconds that it has in each bin.
    coverage_buffers: Vec<[f32; BINS]>,
}

impl TileBuilder {
    pub fn new(from: i64, level: u32, tiles: usize, most: u64) -> Self {
        let (records, tiles) = (0..tiles).map(|_| Default::default()).unzip();
        Self { from, level, most: if level == 0 { u64::MAX } else { most }, records, tiles }
    }

    pub fn add(&mut self, tree: &mut TreeReader, lane: usize, track: u8) -> io::Result<()> {
        let Self { from: origin, level, most, .. } = *self;
        let (shift, last) = (level + BINS.ilog2(), self.records.len() as i64 - 1);
        let start = |column: i64| origin + (column << shift);
        let has_coverage_buffers = track != SpanTrack::Arrows as u8 && track != SpanTrack::Copies as u8;
        // A node's time is spread evenly over its extent, so it must be no wider than a bin.
        let grain = if has_coverage_buffers { 1 << level } else { i64::MAX };
        tree.walk(origin, start(last + 1), &mut |piece| match piece {
            WalkItem::Span(span) => {
                let first = ((span.from - origin) >> shift).max(0);
                for column in first..((span.to - origin) >> shift).min(last) + 1 {
                    let (record, start, end) =
                        (&mut self.records[column as usize], start(column), start(column + 1));
                    record.count(span, start, most);
                    let coverage_buffer = record.add(span.within(start, end));
                    if has_coverage_buffers {
                        spread(coverage_buffer, level, (span.from - start, span.to - start), span.time);
                    }
                }
                true
            }
            WalkItem::Node { from, to, spans, sums } => {
                let column = (from - origin) >> shift;
                if to - from > grain || column != (to - origin) >> shift {
                    return false;
                }
                let record = &mut self.records[column as usize];
                if record.spans.saturating_add(spans) <= most {
                    return false;
                }
                record.spans = record.spans.saturating_add(spans);
                record.begun = record.begun.saturating_add(spans);
                for sum in sums {
                    let coverage_buffer = record.add(sum);
                    if has_coverage_buffers {
                        spread(coverage_buffer, level, (from - start(column), to - start(column)), sum.time);
                    }
                }
                true
            }
        })?;
        let records = (0..).zip(self.records.iter_mut().zip(&mut self.tiles));
        for (column, (record, tile)) in records.filter(|(_, (record, _))| record.spans > 0) {
            let is_exact = record.spans <= most && !record.has_sums;
            if is_exact {
                record.put_spans(start(column));
            } else if has_coverage_buffers {
                record.put_coverage_buffers(level);
            }
            tile.is_coarse |= !is_exact;
            tile.spans = tile.spans.saturating_add(if has_coverage_buffers { record.begun } else { 0 });
            ((lane as u64, track), (record.spans, is_exact)).put(&mut tile.bytes);
            record.empty_into(&mut tile.bytes);
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Tile> {
        self.tiles
    }
}

impl TileRecord {
    /// `start` is that of the tile.
    #[inline]
    fn count(&mut self, span: &Span, start: i64, most: u64) {
        if self.spans < most {
            self.kept.push(*span);
        }
        (self.spans, self.has_sums) = (self.spans.saturating_add(span.spans()), self.has_sums || span.is_sum);
        self.begun = self.begun.saturating_add(if span.from >= start { span.spans() } else { 0 });
    }

    /// Returns the coverage buffer of its class.
    #[inline(always)]
    fn add(&mut self, more: ClassSum) -> &mut [f32; BINS] {
        let known = self.sums.iter().position(|sum| sum.class == more.class);
        let index = known.unwrap_or_else(|| self.add_class(more.class));
        self.sums[index] += more;
        &mut self.coverage_buffers[index]
    }

    #[cold]
    fn add_class(&mut self, class: u32) -> usize {
        self.sums.push(ClassSum { class, ..ClassSum::default() });
        self.coverage_buffers.push([0.0; BINS]);
        self.sums.len() - 1
    }

    fn put_spans(&mut self, mut previous: i64) {
        for span in &self.kept {
            span.put(std::mem::replace(&mut previous, span.from), &mut self.body);
        }
    }

    /// For each class: the first bin that is not empty, how many follow from there, and each as 255ths, never
    /// rounded to nothing.
    fn put_coverage_buffers(&mut self, level: u32) {
        let scale = 255.0 / (1i64 << level) as f32;
        for (sum, times) in self.sums.iter().zip(&self.coverage_buffers) {
            // Adding 2^23 rounds into the lowest bits. Unlike a cast, that is done for many bins at once.
            let shares = times.map(|time| {
                let share = (time * scale).clamp(if time > 0.0 { 1.0 } else { 0.0 }, 255.0);
                (share + 8_388_608.0).to_bits() as u8
            });
            let first = shares.iter().position(|&share| share > 0).unwrap_or(0);
            let end = shares.iter().rposition(|&share| share > 0).map_or(0, |last| last + 1);
            sum.class.put(&mut self.body);
            self.body.extend([first as u8, (end - first) as u8]);
            self.body.extend_from_slice(&shares[first..end]);
        }
    }

    fn empty_into(&mut self, out: &mut Vec<u8>) {
        let size = self.body.len();
        self.sums.drain(..).for_each(|sum| sum.put(&mut self.body));
        (size as u64).put(out);
        ((self.body.len() - size) as u64).put(out);
        out.append(&mut self.body);
        self.coverage_buffers.clear();
        self.kept.clear();
        (self.spans, self.begun, self.has_sums) = (0, 0, false);
    }
}

/// The moments count from the start of the tile. Whatever took no time leaves a trace too.
#[inline]
fn spread(coverage_buffer: &mut [f32; BINS], level: u32, (from, to): (i64, i64), time: u64) {
    let (to, time) = (to.max(from + 1), time.clamp(1, i64::MAX as u64) as i64 as f32);
    let (first, last) = (from >> level, (to - 1) >> level);
    if let Some(bin) = coverage_buffer.get_mut(first as usize).filter(|_| first == last) {
        *bin += time;
        return;
    }
    let density = time / (to - from) as f32;
    for bin in first.max(0)..(last + 1).min(BINS as i64) {
        coverage_buffer[bin as usize] +=
            (to.min((bin + 1) << level) - from.max(bin << level)) as f32 * density;
    }
}
