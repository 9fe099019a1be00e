//! The single calls of a long run, found when the reader has zoomed in far enough to see them.
//!
//! A *window* is a whole index of a short stretch. Its short spans come from analysing an excerpt of the run that is
//! longer on both sides by the shortest long span, so none of them is cut. Long spans come from the run's index.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use rankscope_analysis::part::JobClock;
use rankscope_format::wire::Wire;
use rankscope_format::{Nanos, Run, WorldRank};
use rankscope_wait_states::ClockAlignment;
use serde::{Deserialize, Serialize};

use crate::gather::SpanCollector;
use crate::lanes::{LaneWriter, SpanKeeping, TimelineRow, join_rows};
use crate::span::SpanTrack;
use crate::tile::TiledTimeline;
use crate::tree::{PageAllocator, TreeReader, WalkItem, damaged};

/// The most events of a range that gets a window, which takes about a second.
const MOST_EVENTS: u64 = 1_000_000;
const WINDOWS_KEPT: usize = 8;

/// What an index with sums keeps for making windows.
#[derive(Serialize, Deserialize)]
pub struct DetailPlan {
    pub long: i64,
    pub clocks: ClockAlignment,
    /// Where each rank's checkpoints begin and end in the index's file.
    pub checkpoints: Vec<(u64, u64)>,
}

/// Opens the run that an index was made of.
pub type RunOpener = Box<dyn Fn() -> io::Result<Arc<Run>> + Send + Sync>;

#[derive(Default)]
struct WindowCache {
    run: Option<Arc<Run>>,
    /// The latest used first.
    windows: VecDeque<(Range<i64>, Arc<TiledTimeline>)>,
}

pub struct DetailWindows {
    pub open: RunOpener,
    cache: Mutex<WindowCache>,
}

impl DetailWindows {
    pub fn new(open: RunOpener) -> Self {
        Self { open, cache: Mutex::default() }
    }

    /// A window that has the range `needed`. A new one is made of the range `around` it, unless that has too many events.
    pub fn window(
        &self,
        (index, plan): (&TiledTimeline, &DetailPlan),
        needed: Range<i64>,
        around: Range<i64>,
    ) -> io::Result<Option<Arc<TiledTimeline>>> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cache
            .windows
            .iter()
            .position(|(range, _)| range.start <= needed.start && needed.end <= range.end);
        if let Some(known) = known {
            cache.windows.swap(0, known);
        } else if index.events_in(&around)? <= MOST_EVENTS.max(200 * u64::from(index.ranks)) {
            let run = cache.run.clone().map_or_else(&self.open, Ok)?;
            let range = around.start - plan.long / 2..around.end + plan.long / 2;
            let window = make(&run, (index, plan), &range)?;
            cache.windows.truncate(WINDOWS_KEPT - 1);
            cache.windows.push_front((range, Arc::new(window)));
            cache.run = Some(run);
        } else {
            return Ok(None);
        }
        Ok(Some(cache.windows[0].1.clone()))
    }
}

fn make(
    run: &Run,
    (index, plan): (&TiledTimeline, &DetailPlan),
    range: &Range<i64>,
) -> io::Result<TiledTimeline> {
    let changed = || io::Error::other("the run has changed; start `rankscope view` again");
    let is_same = run.ranks.len() == plan.checkpoints.len()
        && run.ranks.iter().all(|it| it.clock < plan.clocks.corrections.len());
    let clock = is_same.then(|| JobClock::from_zero(&plan.clocks)).ok_or_else(changed)?;
    let excerpt = run.excerpt(|place, rank| {
        let (start, end) = plan.checkpoints[place];
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        index.file.read_exact_at(&mut bytes, start)?;
        let [from, to] =
            [range.start - plan.long - 2, range.end + plan.long + 2].map(|it| clock.moment(rank, Nanos(it)));
        Ok::<_, io::Error>((Wire::from_bytes(&bytes).map_err(damaged)?, from, to))
    })?;
    let (file, mut no_progress) = (tempfile::tempfile()?, |_| {});
    let lanes = LaneWriter::new(
        PageAllocator::new(&file, 0, 4096),
        0..run.world_size,
        SpanKeeping::Short { long: plan.long },
    );
    let mut collector = SpanCollector::new(&excerpt, lanes, &mut no_progress);
    rankscope_wait_states::stream_aligned(&excerpt, &plan.clocks, &mut collector)
        .map_err(io::Error::other)?;
    collector.finish(&plan.clocks)?;
    collector.lanes.keeping = SpanKeeping::All;
    add_final_spans(&mut collector.lanes, (index, plan.long), range)?;

    let own = join_rows(collector.lanes.finish()?.0);
    let row = |row: &TimelineRow| {
        let found = own.binary_search_by_key(&(row.rank, row.thread), |it| (it.rank, it.thread));
        let (reach, roots) =
            found.map_or((row.reach, Vec::new()), |at| (own[at].reach, own[at].roots.clone()));
        TimelineRow { reach, roots, ..*row }
    };
    Ok(TiledTimeline::new(file, index.lanes.iter().map(row).collect()))
}

fn add_final_spans(
    lanes: &mut LaneWriter,
    (index, long): (&TiledTimeline, i64),
    range: &Range<i64>,
) -> io::Result<()> {
    for row in &index.lanes {
        for &(track, root) in &row.roots {
            let Some(&track) = SpanTrack::ALL.get(usize::from(track)).filter(|it| !it.has_arrows()) else {
                continue;
            };
            let mut spans = Vec::new();
            TreeReader::new(&index.file, root).walk(range.start, range.end, &mut |piece| {
                if let WalkItem::Span(span) = piece {
                    spans.extend(SpanKeeping::is_final(track, span, long).then_some(*span));
                }
                false
            })?;
            spans.iter().try_for_each(|span| lanes.push(WorldRank(row.rank), row.thread, track, span))?;
        }
    }
    Ok(())
}
