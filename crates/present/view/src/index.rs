//! The index of a run: all that its page needs, in one file.
//!
//! The file holds the trees, the cached tiles, the contents (lanes, tile cache, report and highlights), and then the
//! contents' offset and checksum.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rankscope_analysis::{Analysis, timeline_bytes};
use rankscope_format::Run;
use rankscope_format::wire::{Wire, unzigzag, zigzag};

use crate::document::pack;
use crate::gather::SpanCollector;
use crate::lanes::{LaneWriter, TimelineRow};
use crate::report;
use crate::source_lines::{self, FindingPlaces};
use crate::tile::TiledTimeline;
use crate::tile_cache::TileCache;
use crate::tree::PageAllocator;

/// Roughly what one level of one track may hold back, over all ranks.
const BUFFER_BUDGET: usize = 16 << 20;
/// Roughly the share of the work that comes before the tile cache is filled.
const GATHERING: f64 = 0.7;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Analysis(rankscope_wait_states::Error),
    #[error("cannot write the timeline's index: {0}")]
    Write(#[from] io::Error),
}

pub struct TimelineIndex {
    pub(crate) timeline: TiledTimeline,
    /// JSON, as `page/report.d.ts` describes it.
    pub(crate) report: String,
    /// The worst instances of the findings: each a rank, and when it began and ended.
    pub(crate) highlights: Vec<(u32, i64, i64)>,
    places: FindingPlaces,
    /// Whether its pages show the source around the findings. They do not unless this is set.
    pub shows_source: bool,
    /// Without it, a server has no findings for a selected range.
    pub diagnose_range: Option<RangeDiagnosis>,
}

/// Gives the efficiency and the findings between two times from the job's start, as sentences.
pub type RangeDiagnosis =
    Box<dyn Fn(rankscope_format::Nanos, rankscope_format::Nanos) -> io::Result<Vec<String>> + Send + Sync>;

type IndexContents = ((Vec<TimelineRow>, TileCache), (String, (Vec<(u32, (u64, u64))>, FindingPlaces)));

impl TimelineIndex {
    /// Analyses a run into an empty file. `progress` gets the share that is done, from 0 to 1.
    pub fn build(run: &Run, file: File, progress: &mut dyn FnMut(f64)) -> Result<Self, Error> {
        if timeline_bytes(run) == 0 {
            return Ok(Self::of_totals(run, file)?);
        }
        let page_size = (BUFFER_BUDGET / run.world_size.max(1) as usize).clamp(1 << 10, 16 << 10);
        let lanes = LaneWriter::new(PageAllocator::new(&file, 0, page_size), run.world_size);
        let mut gathered = |done| progress(GATHERING * done);
        let mut gatherer = SpanCollector::new(run, lanes, &mut gathered);
        let trace = rankscope_wait_states::observe(run, &mut gatherer).map_err(|error| match error {
            rankscope_wait_states::Error::Observer(cause) => Error::Write(cause),
            other => Error::Analysis(other),
        })?;
        gatherer.finish(&trace)?;
        let SpanCollector { lanes, classes, sites, .. } = gatherer;
        let (lanes, mut end) = lanes.finish()?;
        let mut timeline = TiledTimeline::new(file, lanes);
        let mut cached = |done| progress(GATHERING + (1.0 - GATHERING) * done);
        timeline.tile_cache = TileCache::fill(&timeline, &mut end, &mut cached)?;

        let analysis = Analysis::new(run, Some(trace));
        let instances = report::WorstInstances::new(&analysis, &timeline, &sites);
        let manifest = report::manifest(&analysis, &timeline, &classes)?;
        let report = report::json(&analysis, &classes, &instances, Some(manifest))?;
        let mut highlights = Vec::new();
        for finding in &analysis.findings {
            highlights.extend(instances.worst(finding)?.map(|(it, _)| (it.rank, it.from, it.to)));
        }
        Ok(Self {
            timeline,
            report,
            highlights,
            places: source_lines::places(&analysis),
            shows_source: false,
            diagnose_range: None,
        }
        .seal(end)?)
    }

    /// Makes an index without a timeline, and reads none.
    pub fn of_totals(run: &Run, file: File) -> io::Result<Self> {
        let (analysis, classes) = (Analysis::of_totals(run), crate::classes::SpanClasses::of(run));
        let timeline = TiledTimeline::new(file, Vec::new());
        let instances = report::WorstInstances::new(&analysis, &timeline, &[]);
        let report = report::json(&analysis, &classes, &instances, None)?;
        Self {
            timeline,
            report,
            highlights: Vec::new(),
            places: source_lines::places(&analysis),
            shows_source: false,
            diagnose_range: None,
        }
        .seal(0)
    }

    /// Opens the file of an index. `None` if it is not whole. Bytes after `len` are not its own.
    pub(crate) fn open(file: File, len: u64) -> Option<Self> {
        let (mut offset, mut checksum) = ([0; 8], [0; 4]);
        let end = len.checked_sub(12)?;
        file.read_exact_at(&mut offset, end)
            .and_then(|()| file.read_exact_at(&mut checksum, end + 8))
            .ok()?;
        let offset = u64::from_le_bytes(offset);
        let mut contents = vec![0; end.checked_sub(offset)? as usize];
        file.read_exact_at(&mut contents, offset).ok()?;
        let contents = Some(contents).filter(|bytes| crc32fast::hash(bytes).to_le_bytes() == checksum)?;
        let ((lanes, tile_cache), (report, (highlights, places))) =
            IndexContents::from_bytes(&contents).ok()?;
        let highlights =
            highlights.into_iter().map(|(rank, (from, to))| (rank, unzigzag(from), unzigzag(to)));
        let timeline = TiledTimeline { tile_cache, ..TiledTimeline::new(file, lanes) };
        Some(Self {
            timeline,
            report,
            highlights: highlights.collect(),
            places,
            shows_source: false,
            diagnose_range: None,
        })
    }

    /// The report, and the source if that is shown, packed for the page.
    pub(crate) fn packed(&self) -> String {
        let sources = if self.shows_source { source_lines::read(&self.places) } else { Vec::new() };
        pack(format!("[{},{}]", self.report, serde_json::json!(sources)).as_bytes())
    }

    /// Writes the contents at `end`.
    fn seal(self, end: u64) -> io::Result<Self> {
        let highlights = self.highlights.iter().map(|&(rank, from, to)| (rank, (zigzag(from), zigzag(to))));
        let mut bytes = self.timeline.lanes.to_bytes();
        self.timeline.tile_cache.put(&mut bytes);
        self.report.put(&mut bytes);
        highlights.collect::<Vec<_>>().put(&mut bytes);
        self.places.put(&mut bytes);
        let checksum = crc32fast::hash(&bytes);
        bytes.extend(end.to_le_bytes().into_iter().chain(checksum.to_le_bytes()));
        self.timeline.file.write_all_at(&bytes, end)?;
        Ok(self)
    }
}
