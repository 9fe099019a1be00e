//! The index of a run: all that its page needs, in one file.
//!
//! The file holds the trees and checkpoints of each share, the cached tiles, a directory (lanes, tile cache and
//! contents), and then the directory's offset and checksum.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rankscope_analysis::{Analysis, timeline_bytes};
use rankscope_format::Run;
use rankscope_format::wire::Wire;
use rankscope_wait_states::Observer;
use serde::{Deserialize, Serialize};

use crate::classes::SpanClasses;
use crate::detail::{DetailPlan, DetailWindows, RunOpener};
use crate::document::pack;
use crate::gather::SpanCollector;
use crate::lanes::{TimelineRow, join_rows};
use crate::report::types::PageManifest;
use crate::report::{self, SiteCalls};
use crate::share::{IndexPlan, IndexShare};
use crate::source_lines::{self, FindingPlaces};
use crate::span::ClassSum;
use crate::tile::{BINS, Tile, TileKey, TiledTimeline};
use crate::tile_cache::TileCache;
use crate::tree::damaged;

/// Roughly the share of the work that comes before the tile cache is filled.
const GATHERING: f64 = 0.85;
/// About how many tiles lie side by side on a screen.
const TILES_A_SCREEN: i64 = 12;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Analysis(rankscope_wait_states::Error),
    #[error("cannot write the timeline's index: {0}")]
    Write(#[from] io::Error),
}

impl From<rankscope_wait_states::Error> for Error {
    fn from(error: rankscope_wait_states::Error) -> Self {
        match error {
            rankscope_wait_states::Error::Observer(cause) => Self::Write(cause),
            other => Self::Analysis(other),
        }
    }
}

/// All but the timeline.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexContents {
    /// JSON, as `page/report.d.ts` describes it.
    pub report: String,
    /// The worst instances of the findings: each a rank, and when it began and ended.
    pub highlights: Vec<(u32, i64, i64)>,
    places: FindingPlaces,
    /// Present if the index has sums.
    detail: Option<DetailPlan>,
}

pub struct TimelineIndex {
    pub(crate) timeline: TiledTimeline,
    pub(crate) contents: IndexContents,
    windows: Option<DetailWindows>,
    /// Whether its pages show the source around the findings. They do not unless this is set.
    pub shows_source: bool,
    /// Without it, a server has no findings for a selected range.
    pub diagnose_range: Option<RangeDiagnosis>,
}

/// Gives the efficiency and the findings between two times from the job's start, as sentences.
pub type RangeDiagnosis =
    Box<dyn Fn(rankscope_format::Nanos, rankscope_format::Nanos) -> io::Result<Vec<String>> + Send + Sync>;

impl TimelineIndex {
    /// Analyses a run into an empty file. `progress` gets the share that is done, from 0 to 1.
    pub fn build(
        run: &Run,
        plan: IndexPlan,
        file: File,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        if timeline_bytes(run) == 0 {
            return Ok(Self::of_totals(run, file)?);
        }
        let (trace, share) =
            IndexShare::gather(run, plan, &file, &mut |done| progress(GATHERING * done), |observer| {
                rankscope_wait_states::observe(run, observer).map(|trace| (trace.clocks.clone(), trace))
            })?;
        let cached = &mut |done| progress(GATHERING + (1.0 - GATHERING) * done);
        Self::assemble(&Analysis::new(run, Some(trace)), plan, file, vec![share], cached)
    }

    /// Makes the index, in an empty file, of what workers have gathered. `conclude` gives its observer the critical path.
    pub fn of_shares<'a>(
        run: &'a Run,
        plan: IndexPlan,
        mut file: File,
        shares: impl IntoIterator<Item = io::Result<(IndexShare, File)>>,
        conclude: impl FnOnce(&mut dyn Observer) -> Result<Analysis<'a>, rankscope_wait_states::Error>,
    ) -> Result<Self, Error> {
        let mut no_progress = |_| {};
        let mut path = SpanCollector::new(run, plan.lanes(run, 0..run.world_size, &file), &mut no_progress);
        let (analysis, mut all) = (conclude(&mut path)?, vec![IndexShare::of(path)?]);
        for share in shares {
            let (share, mut own_file) = share?;
            file.seek(SeekFrom::Start(all.iter().map(|share| share.len).sum()))?;
            io::copy(&mut own_file, &mut file)?;
            all.push(share);
        }
        Self::assemble(&analysis, plan, file, all, &mut |_| {})
    }

    /// The files of the `shares` follow each other in `file`.
    fn assemble(
        analysis: &Analysis,
        plan: IndexPlan,
        file: File,
        shares: Vec<IndexShare>,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        let run = analysis.run;
        let (mut classes, mut sites) = (SpanClasses::of(run), vec![SiteCalls::default(); run.sites.len()]);
        // A rank that left no record has a row too.
        let (mut rows, mut end) = IndexPlan::WHOLE.lanes(run, 0..run.world_size, &file).finish()?;
        let mut checkpoints = Vec::new();
        for share in shares {
            let mut own = Vec::<TimelineRow>::from_bytes(&share.rows).map_err(damaged)?;
            own.iter_mut().flat_map(|row| &mut row.roots).for_each(|(_, root)| root.base = end);
            rows.extend(own);
            checkpoints.extend(share.checkpoints.iter().map(|(start, stop)| (end + start, end + stop)));
            classes.seen.add(share.classes);
            sites.iter_mut().zip(share.sites).for_each(|(site, more)| site.merge(more));
            end += share.len;
        }
        let mut timeline =
            TiledTimeline { finest: plan.finest_level(), ..TiledTimeline::new(file, join_rows(rows)) };
        timeline.tile_cache = TileCache::fill(&timeline, &mut end, plan.tile_room(), progress)?;
        let clocks = analysis.trace.as_ref().map(|trace| trace.clocks.clone());
        let detail = plan.long.zip(clocks).map(|(long, clocks)| DetailPlan { long, clocks, checkpoints });
        let manifest = report::manifest(analysis, &timeline, &classes)?;
        Ok(Self::new(analysis, timeline, (&classes, &sites), Some(manifest), detail)?.seal(end)?)
    }

    /// Makes an index without a timeline, and reads none.
    pub fn of_totals(run: &Run, file: File) -> io::Result<Self> {
        let timeline = TiledTimeline::new(file, Vec::new());
        Self::new(&Analysis::of_totals(run), timeline, (&SpanClasses::of(run), &[]), None, None)?.seal(0)
    }

    /// Makes an index of the totals and an estimated timeline, in about the same time for any run.
    pub fn preview(run: &Run, file: File) -> io::Result<Self> {
        let (analysis, classes) = (Analysis::of_totals(run), SpanClasses::of(run));
        let mut lanes = IndexPlan::WHOLE.lanes(run, 0..run.world_size, &file);
        crate::preview::estimate(run, &classes, &mut lanes)?;
        let rows = join_rows(lanes.finish()?.0);
        let timeline = TiledTimeline::new(file, rows);
        let manifest = PageManifest { preview: true, ..report::manifest(&analysis, &timeline, &classes)? };
        Self::new(&analysis, timeline, (&classes, &[]), Some(manifest), None)
    }

    fn new(
        analysis: &Analysis,
        timeline: TiledTimeline,
        (classes, sites): (&SpanClasses, &[SiteCalls]),
        manifest: Option<PageManifest>,
        detail: Option<DetailPlan>,
    ) -> io::Result<Self> {
        let (instances, mut highlights) =
            (report::WorstInstances::new(analysis, &timeline, sites), Vec::new());
        let report = report::json(analysis, classes, &instances, manifest)?;
        for finding in &analysis.findings {
            highlights.extend(instances.worst(finding)?.map(|(it, _)| (it.rank, it.from, it.to)));
        }
        Ok(Self::with(
            timeline,
            IndexContents { report, highlights, places: source_lines::places(analysis), detail },
        ))
    }

    fn with(timeline: TiledTimeline, contents: IndexContents) -> Self {
        Self { timeline, contents, windows: None, shows_source: false, diagnose_range: None }
    }

    /// Opens the file of an index. `None` if it is not whole. Bytes after `len` are not its own.
    pub(crate) fn open(file: File, len: u64) -> Option<Self> {
        let (mut offset, mut checksum) = ([0; 8], [0; 4]);
        let end = len.checked_sub(12)?;
        file.read_exact_at(&mut offset, end)
            .and_then(|()| file.read_exact_at(&mut checksum, end + 8))
            .ok()?;
        let offset = u64::from_le_bytes(offset);
        let mut bytes = vec![0; end.checked_sub(offset)? as usize];
        file.read_exact_at(&mut bytes, offset).ok()?;
        let bytes = Some(bytes).filter(|bytes| crc32fast::hash(bytes).to_le_bytes() == checksum)?;
        let mut input = rankscope_format::wire::Cursor(&bytes);
        let (lanes, (tile_cache, finest)) = Wire::take(&mut input).ok()?;
        let timeline = TiledTimeline { tile_cache, finest, ..TiledTimeline::new(file, lanes) };
        Some(Self::with(timeline, postcard::from_bytes(input.0).ok()?))
    }

    /// Lets an index with sums show single calls, from the run that `open` gives when it is first needed.
    pub fn take_detail_from(&mut self, open: RunOpener) {
        self.windows = Some(DetailWindows::new(open));
    }

    /// The run itself, if [`Self::take_detail_from`] has said where it is.
    pub(crate) fn run(&self) -> Option<io::Result<Arc<Run>>> {
        self.windows.as_ref().map(|windows| (windows.open)())
    }

    fn window(&self, needed: Range<i64>, around: Range<i64>) -> io::Result<Option<Arc<TiledTimeline>>> {
        let Some((windows, plan)) = self.windows.as_ref().zip(self.contents.detail.as_ref()) else {
            return Ok(None);
        };
        windows.window((&self.timeline, plan), needed, around)
    }

    /// Gives tiles that the timeline has, with single calls where a screen of them has few enough.
    pub(crate) fn tiles(&self, keys: &[TileKey]) -> io::Result<Vec<Tile>> {
        let mut tiles = Vec::new();
        for keys in keys.chunk_by(|a, b| a.level == b.level) {
            let extents = keys.iter().map(|&key| self.timeline.extent(key));
            let needed = extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
            let spare =
                (((TILES_A_SCREEN * BINS as i64) << keys[0].level) - (needed.end - needed.start)).max(0) / 2;
            let window = self.window(needed.clone(), needed.start - spare..needed.end + spare)?;
            tiles.extend(window.as_deref().unwrap_or(&self.timeline).tiles(keys)?);
        }
        Ok(tiles)
    }

    /// The sums of some ranks over a range by track, and whether they are exact.
    pub(crate) fn sums(
        &self,
        ranks: Range<u32>,
        from: i64,
        to: i64,
    ) -> io::Result<(Vec<(u8, ClassSum)>, bool)> {
        let is_all = from <= self.timeline.from && to >= self.timeline.to;
        let window = if is_all { None } else { self.window(from..to, from..to)? };
        let is_exact = is_all || window.is_some() || self.contents.detail.is_none();
        Ok((window.as_deref().unwrap_or(&self.timeline).sums(ranks, from, to)?, is_exact))
    }

    /// The report, and the source if that is shown, packed for the page.
    pub(crate) fn packed(&self) -> String {
        let sources = if self.shows_source { source_lines::read(&self.contents.places) } else { Vec::new() };
        pack(format!("[{},{}]", self.contents.report, serde_json::json!(sources)).as_bytes())
    }

    /// Writes the contents at `end`.
    fn seal(self, end: u64) -> io::Result<Self> {
        let mut bytes = self.timeline.lanes.to_bytes();
        self.timeline.tile_cache.put(&mut bytes);
        self.timeline.finest.put(&mut bytes);
        let mut bytes = postcard::to_extend(&self.contents, bytes).map_err(io::Error::other)?;
        let checksum = crc32fast::hash(&bytes);
        bytes.extend(end.to_le_bytes().into_iter().chain(checksum.to_le_bytes()));
        self.timeline.file.write_all_at(&bytes, end)?;
        Ok(self)
    }
}
