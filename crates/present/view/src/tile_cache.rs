//! The tiles that are cut in advance and kept in the index, as they cover too many spans to be cut on demand.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use lz4_flex::{compress_prepend_size, decompress_size_prepended};
use rankscope_format::wire::{Cursor, Malformed, Wire};
use rayon::prelude::*;

use crate::tile::{FRAME_RANKS, RANKS, Tile, TileKey, TiledTimeline};
use crate::tree::{GroupLocation, damaged};

/// The most spans that are cut on demand for one column of a frame.
const COLUMN_SPANS: u64 = if cfg!(test) { 5000 } else { 1 << 17 };
/// How many tiles are in memory at once.
const BATCH: usize = 256;

/// The halves of a tile with more spans are cached. A frame of few rows can afford heavier tiles. Those
/// of a single row would take over 200 ms if they had all of it.
fn heavy(timeline: &TiledTimeline, stride: u32) -> u64 {
    COLUMN_SPANS / u64::from(timeline.rows(stride).clamp(2, FRAME_RANKS / RANKS))
}

/// Where each tile is, and whether it is coarse.
#[derive(Default)]
pub struct TileCache(BTreeMap<TileKey, (GroupLocation, bool)>);

impl TileCache {
    /// Writes the tiles at `end`, and moves that on by up to `room`. `progress` gets the share that is done.
    pub fn fill(
        timeline: &TiledTimeline,
        end: &mut u64,
        room: u64,
        progress: &mut dyn FnMut(f64),
    ) -> io::Result<Self> {
        let mut front: Vec<_> = timeline.strides().into_iter().flat_map(|it| timeline.roots(it)).collect();
        let (mut tile_cache, mut expected) = (Self::default(), 1.0);
        let (limit, mut level_bytes) = (end.saturating_add(room), 0);
        // Each level takes about twice as much as the one before.
        while !front.is_empty() && *end + 2 * level_bytes <= limit {
            let start = *end;
            let mut next = Vec::new();
            for batch in front.chunks(BATCH) {
                let mut tiles = timeline.tiles(batch)?;
                tiles.par_iter_mut().for_each(|tile| tile.bytes = compress_prepend_size(&tile.bytes));
                for (&key, tile) in batch.iter().zip(tiles) {
                    let heavy = heavy(timeline, key.stride);
                    if key.level == timeline.top {
                        // Evenly spread spans make at most this many tiles.
                        expected += 4.0 * tile.spans as f64 / heavy as f64;
                    }
                    let Ok(len) = u32::try_from(tile.bytes.len()) else { continue };
                    timeline.file.write_all_at(&tile.bytes, *end)?;
                    tile_cache.0.insert(key, (GroupLocation { offset: *end, len }, tile.is_coarse));
                    *end += u64::from(len);
                    if tile.is_coarse && tile.spans > heavy && key.level > timeline.finest {
                        next.extend(timeline.halves(key));
                    }
                }
                progress((tile_cache.0.len() as f64 / expected).min(1.0));
            }
            (front, level_bytes) = (next, *end - start);
        }
        Ok(tile_cache)
    }

    pub fn has(&self, key: TileKey) -> bool {
        self.0.contains_key(&key)
    }

    /// Reads a tile that it [has](Self::has).
    pub fn read(&self, file: &File, key: TileKey) -> io::Result<Tile> {
        let (GroupLocation { offset, len }, is_coarse) = self.0[&key];
        let mut bytes = vec![0; len as usize];
        file.read_exact_at(&mut bytes, offset)?;
        // LZ4 packs at most 255 to 1, which bounds what a damaged file can ask for.
        let is_sane = bytes.first_chunk().is_some_and(|&size| u32::from_le_bytes(size) / 256 <= len);
        let bytes = is_sane.then(|| decompress_size_prepended(&bytes).ok()).flatten();
        let bytes = bytes.ok_or_else(|| damaged(Malformed("a tile does not unpack")))?;
        Ok(Tile { bytes, is_coarse, spans: 0 })
    }
}

impl Wire for TileCache {
    fn put(&self, out: &mut Vec<u8>) {
        Vec::from_iter(self.0.clone()).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Ok(Self(Vec::take(input)?.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};

    use super::*;
    use crate::{IndexPlan, TimelineIndex};

    #[test]
    fn no_heavy_tile_is_left_and_a_cached_one_is_as_if_cut() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 600).unwrap();
        let site = writer.site("MPI_Comm_rank", &[]);
        for (rank, at) in (0..3).flat_map(|rank| (0..5000).map(move |call| (rank * 50, call * call))) {
            let call = Event::call(site, Nanos(at), Nanos(at + random.i64(0..2)), vec![]);
            writer.push(WorldRank(rank), &call).unwrap();
        }
        writer.finish().unwrap();
        let (run, file) = (Run::open(folder.path()).unwrap(), tempfile::tempfile().unwrap());
        TimelineIndex::build(&run, IndexPlan::WHOLE, file.try_clone().unwrap(), &mut |_| {}).unwrap();
        let len = file.metadata().unwrap().len();
        let caching = TimelineIndex::open(file, len).unwrap().timeline;
        let cutting = TiledTimeline::new(caching.file.try_clone().unwrap(), caching.lanes.clone());

        let mut front: Vec<_> = cutting.roots(1).collect();
        for _ in 0..8 {
            let tiles = cutting.tiles(&front).unwrap().into_iter().zip(caching.tiles(&front).unwrap());
            let mut spans = 0;
            for (&key, (cut, cached)) in front.iter().zip(tiles) {
                assert!(cut.spans <= 500 || caching.tile_cache.has(key), "{key} has {} spans", cut.spans);
                assert_eq!(cut.bytes, cutting.tiles(&[key]).unwrap()[0].bytes, "{key} alone");
                assert_eq!((cut.bytes, cut.is_coarse), (cached.bytes, cached.is_coarse), "{key}");
                spans += cut.spans;
            }
            assert!((15_000..15_100).contains(&spans), "{spans} calls and steps of the critical path");
            front = front.iter().flat_map(|&key| cutting.halves(key)).collect();
        }
    }
}
