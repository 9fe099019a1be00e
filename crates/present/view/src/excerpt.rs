//! The one-file page, and the choice of the tiles that it has room for.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::TimelineIndex;
use crate::document::{html, pack};
use crate::report::types::PageExcerpt;
use crate::tile::{RANKS, Tile, TileKey, TiledTimeline};

/// The most that a page takes, in bytes.
const LIMIT: usize = 19_500_000;
/// The surroundings of a finding are kept at about this many bins to the length of its worst instance.
const HIGHLIGHT_BINS: i64 = 256;
/// How many tiles are cut before their size is checked.
const BATCH: usize = 64;

/// How much of the timeline a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageDetail {
    Full,
    /// Where calls are dense, it has their shares of bins of this many nanoseconds.
    Coarse(u64),
}

/// Writes a page that needs no server.
pub fn write_page(index: &TimelineIndex, out: &mut dyn Write) -> io::Result<PageDetail> {
    write_within(index, LIMIT, out)
}

fn write_within(index: &TimelineIndex, limit: usize, out: &mut dyn Write) -> io::Result<PageDetail> {
    let report = index.packed();
    let room = limit.saturating_sub(html(&report, None).len() + 100);
    let mut excerpt = EmbeddedTiles { index, timeline: &index.timeline, tiles: BTreeMap::new(), size: 0 };
    for &highlight in &index.contents.highlights {
        excerpt.add_highlight(highlight, room / 5)?;
    }
    let detail = excerpt.add_levels(room)?;
    let tiles = excerpt.tiles.into_iter().map(|(key, (packed, _))| (key.to_string(), packed));
    let bin = if let PageDetail::Coarse(bin) = detail { Some(bin) } else { None };
    let excerpt = PageExcerpt { bin, tiles: tiles.collect() };
    out.write_all(html(&report, Some(&excerpt)).as_bytes())?;
    Ok(detail)
}

/// Some tiles. With each, it holds all that are coarser and cover it.
struct EmbeddedTiles<'a> {
    index: &'a TimelineIndex,
    timeline: &'a TiledTimeline,
    /// Each packed, and whether it is coarse.
    tiles: BTreeMap<TileKey, (String, bool)>,
    size: usize,
}

impl EmbeddedTiles<'_> {
    /// Refines the whole run a level at a time, the cheapest stride first, for as long as there is room.
    fn add_levels(&mut self, room: usize) -> io::Result<PageDetail> {
        let timeline = self.timeline;
        let mut fronts: Vec<Vec<_>> =
            timeline.strides().into_iter().map(|stride| timeline.roots(stride).collect()).collect();
        while let Some(front) = fronts.iter_mut().filter(|front| !front.is_empty()).min_by_key(|it| it.len())
        {
            if front[0].level < timeline.finest.min(timeline.top)
                || !self.add(front, room, |keys| timeline.tiles(keys))?
            {
                break;
            }
            *front = self.finer(front);
        }
        let lacking = fronts.iter().flatten().map(|key| key.level).max();
        Ok(lacking.map_or(PageDetail::Full, |level| PageDetail::Coarse(2 << level)))
    }

    /// Adds the tiles that the page shows when it goes to a finding.
    fn add_highlight(&mut self, (rank, from, to): (u32, i64, i64), room: usize) -> io::Result<()> {
        let (index, timeline, length) = (self.index, self.timeline, to.saturating_sub(from).max(1));
        let (from, to) = (from.saturating_sub(length), to.saturating_add(length));
        let finest = (length / HIGHLIGHT_BINS).max(1).ilog2();
        let mut front = vec![TileKey { level: timeline.top, stride: 1, row: rank / RANKS, column: 0 }];
        front.retain(|&key| timeline.has(key));
        while front.first().is_some_and(|key| key.level >= finest)
            && self.add(&front, room, |keys| index.tiles(keys))?
        {
            front = self.finer(&front);
            front.retain(|key| {
                (timeline.column(key.level, from)..=timeline.column(key.level, to)).contains(&key.column)
            });
        }
        Ok(())
    }

    /// Adds all of these tiles, or none if that would take more than `room`.
    fn add(
        &mut self,
        keys: &[TileKey],
        room: usize,
        cut: impl Fn(&[TileKey]) -> io::Result<Vec<Tile>>,
    ) -> io::Result<bool> {
        /// A key and its punctuation.
        const OVERHEAD: usize = 48;
        let lacking: Vec<_> = keys.iter().copied().filter(|key| !self.tiles.contains_key(key)).collect();
        let (mut added, mut size) = (Vec::new(), self.size);
        for batch in lacking.chunks(BATCH) {
            let packed = cut(batch)?.into_par_iter().map(|tile| (pack(&tile.bytes), tile.is_coarse));
            let packed: Vec<_> = packed.collect();
            size += packed.iter().map(|(text, _)| text.len() + OVERHEAD).sum::<usize>();
            if size > room {
                return Ok(false);
            }
            added.extend(batch.iter().copied().zip(packed));
        }
        self.tiles.extend(added);
        self.size = size;
        Ok(true)
    }

    /// The halves of those among these tiles that are coarse.
    fn finer(&self, keys: &[TileKey]) -> Vec<TileKey> {
        keys.iter().filter(|key| self.tiles[key].1).flat_map(|&key| self.timeline.halves(key)).collect()
    }
}

#[cfg(test)]
mod tests {
    use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};

    use super::*;

    #[test]
    fn a_page_gives_up_detail_to_stay_within_its_limit() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2).unwrap();
        let site = writer.site("MPI_Comm_rank", &[]);
        for at in (0..100_000).map(|call| call * 1000) {
            let call = Event::call(site, Nanos(at), Nanos(at + random.i64(0..1000)), vec![]);
            writer.push(WorldRank(0), &call).unwrap();
        }
        writer.finish().unwrap();
        let run = Run::open(folder.path()).unwrap();
        let index =
            TimelineIndex::build(&run, crate::IndexPlan::WHOLE, tempfile::tempfile().unwrap(), &mut |_| {})
                .unwrap();

        let (mut whole, mut coarse) = (Vec::new(), Vec::new());
        assert_eq!(write_page(&index, &mut whole).unwrap(), PageDetail::Full);
        let limit = whole.len() - 1000;
        assert!(matches!(write_within(&index, limit, &mut coarse).unwrap(), PageDetail::Coarse(_)));
        assert!(coarse.len() <= limit);
    }
}
