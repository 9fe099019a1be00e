//! The part of an index that one worker makes: the trees and checkpoints of its ranks, in a file of its own.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rankscope_analysis::{rank_timeline_calls, timeline_bytes, timeline_calls};
use rankscope_format::wire::Wire;
use rankscope_format::{Run, WorldRank};
use rankscope_wait_states::{ClockAlignment, Observer};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::classes::SeenClasses;
use crate::gather::SpanCollector;
use crate::lanes::{LaneWriter, SpanKeeping};
use crate::report::SiteCalls;
use crate::summing::SpanBudget;
use crate::tree::PageAllocator;

/// Roughly what one level of one track may hold back, over all ranks.
const BUFFER_BUDGET: usize = 16 << 20;
/// The shares of the timelines' size that the ranks' trees, the critical path's and the cached tiles may take.
const TREES: f64 = 0.55;
const PATH: f64 = 0.08;
const TILES: f64 = 0.12;
/// A span is long if all ranks make this many calls meanwhile, or each the second number, on average.
const CALLS_IN_A_LONG_SPAN: (u64, u64) = (100_000, 100);
/// What the sums of one rank take for one grain of time.
const BYTES_A_GRAIN: f64 = 100.0;
/// A picture of the whole run is of no use with fewer grains than the first, and sharp with the second.
const GRAINS: (f64, f64) = (32.0, 512.0);

/// What all makers of an index agree on beforehand.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct IndexPlan {
    /// From this length on, a span is never summed. `None` if none is.
    pub(crate) long: Option<i64>,
    duration: i64,
    bytes: u64,
    ranks: u64,
    /// By how much it may exceed its usual size.
    excess: f64,
}

impl IndexPlan {
    /// Every span as it is, which takes about six times the run's size.
    pub const WHOLE: Self = Self { long: None, duration: 0, bytes: 0, ranks: 1, excess: 1.0 };

    /// [`Self::WHOLE`] for a run of up to so many `calls`, and else an index that is smaller than the run, if that can show anything.
    pub fn whole_up_to(calls: u64, run: &Run) -> Self {
        let (all_calls, ranks, (began, ended)) = (timeline_calls(run), run.ranks.len() as u64, run.span());
        let share = CALLS_IN_A_LONG_SPAN.0.max(CALLS_IN_A_LONG_SPAN.1 * ranks) as f64 / all_calls as f64;
        // The time that a budget has dropped has no calls.
        let dropped =
            run.ranks.iter().map(|rank| rank.dropped.iter().map(|&(from, to)| (to - from).0).sum::<i64>());
        let duration = ((ended - began).0 - dropped.min().unwrap_or(0)).max(1);
        let long = Some(((duration as f64 * share.min(1.0)) as i64).max(1));
        let plan = Self { long, duration, bytes: timeline_bytes(run), ranks, excess: 1.0 };
        match () {
            () if all_calls <= calls => Self::WHOLE,
            () if plan.grains() < GRAINS.0 => plan.sharpened(),
            () => plan,
        }
    }

    /// With room for a sharp picture even if each rank has made few calls, for an index that is not kept.
    pub fn sharpened(self) -> Self {
        Self { excess: self.excess * (GRAINS.1 / self.grains()).max(1.0), ..self }
    }

    /// Into about how many stretches the sums divide the run.
    fn grains(&self) -> f64 {
        self.excess * self.bytes.max(1) as f64 * TREES / (BYTES_A_GRAIN * self.ranks as f64)
    }

    pub fn is_whole(&self) -> bool {
        self.long.is_none()
    }

    /// The bytes for cached tiles.
    pub(crate) fn tile_room(&self) -> u64 {
        if self.is_whole() { u64::MAX } else { (self.excess * self.bytes as f64 * TILES) as u64 }
    }

    /// About the level whose bins are as long as the sums.
    pub(crate) fn finest_level(&self) -> u32 {
        ((self.duration as f64 / self.grains()) as u64).max(1).ilog2()
    }

    /// A writer for the lanes of these `ranks`, of which `run` has those that left a record.
    pub(crate) fn lanes<'a>(&self, run: &Run, ranks: Range<u32>, file: &'a File) -> LaneWriter<'a> {
        let page_size = (BUFFER_BUDGET / run.world_size.max(1) as usize).clamp(1 << 10, 16 << 10);
        let Some(long) = self.long else {
            return LaneWriter::new(PageAllocator::new(file, 0, page_size), ranks, SpanKeeping::All);
        };
        let budget = |rank| {
            let (bytes, calls) =
                run.rank(WorldRank(rank)).map_or((0, 0), |it| (it.timeline_bytes(), rank_timeline_calls(it)));
            SpanBudget::new(self.excess * bytes as f64 * TREES, calls, self.duration)
        };
        let path =
            SpanBudget::new(self.excess * self.bytes as f64 * PATH, self.duration as u64, self.duration);
        let keeping = SpanKeeping::Sums { long, ranks: ranks.clone().map(budget).collect(), path };
        // Each level of each tree leaves about half a page empty.
        let page_size = page_size.min((self.excess * (self.bytes / self.ranks) as f64 / 256.0) as usize);
        LaneWriter::new(PageAllocator::new(file, 0, page_size), ranks, keeping)
    }
}

/// What goes with a share's file.
#[derive(Serialize, Deserialize)]
pub struct IndexShare {
    /// Its rows, as [`Wire`] has them.
    pub(crate) rows: Vec<u8>,
    pub(crate) classes: SeenClasses,
    pub(crate) sites: Vec<SiteCalls>,
    /// Where each rank's checkpoints begin and end in the file. A whole index has none.
    pub(crate) checkpoints: Vec<(u64, u64)>,
    pub(crate) len: u64,
}

impl IndexShare {
    /// Writes the spans of a worker's ranks into an empty file, as `pass` gives them to its observer.
    pub fn gather<T>(
        share: &Run,
        plan: IndexPlan,
        file: &File,
        progress: &mut dyn FnMut(f64),
        pass: impl FnOnce(&mut dyn Observer) -> Result<(ClockAlignment, T), rankscope_wait_states::Error>,
    ) -> Result<(T, Self), Error> {
        let rank = |rank: Option<&rankscope_format::Rank>| rank.map_or(0, |it| it.rank.0);
        let ranks = if plan.is_whole() {
            0..share.world_size
        } else {
            rank(share.ranks.first())..rank(share.ranks.last()) + 1
        };
        let mut collector = SpanCollector::new(share, plan.lanes(share, ranks, file), progress);
        let (clocks, result) = pass(&mut collector)?;
        collector.finish(&clocks)?;
        let mut gathered = Self::of(collector)?;
        for ranks in share.ranks.chunks(256).filter(|_| !plan.is_whole()) {
            let checkpoints = ranks.par_iter().map(|rank| Ok(share.checkpoints(rank)?.to_bytes()));
            for bytes in checkpoints.collect::<Result<Vec<_>, rankscope_wait_states::Error>>()? {
                file.write_all_at(&bytes, gathered.len)?;
                gathered.checkpoints.push((gathered.len, gathered.len + bytes.len() as u64));
                gathered.len += bytes.len() as u64;
            }
        }
        Ok((result, gathered))
    }

    pub(crate) fn of(SpanCollector { lanes, classes, sites, .. }: SpanCollector) -> io::Result<Self> {
        let (rows, len) = lanes.finish()?;
        Ok(Self { rows: rows.to_bytes(), classes: classes.seen, sites, checkpoints: Vec::new(), len })
    }
}
