//! What a run means: where its time went, who talked to whom, and what to fix first.
//!
//! ```
//! use rankscope_analysis::Analysis;
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2)?;
//! let barrier = writer.site("MPI_Barrier", &[]);
//! writer.push(WorldRank(0), &Event::call(barrier, Nanos(50), Nanos(100), vec![]))?;
//! writer.push(WorldRank(1), &Event::call(barrier, Nanos(100), Nanos(100), vec![]))?;
//! writer.finish()?;
//!
//! let run = Run::open(folder.path())?;
//! let analysis = Analysis::of_totals(&run);
//! assert_eq!(analysis.efficiency.unwrap().load_balance, 0.75);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod causes;
pub mod code;
pub mod compare;
mod efficiency;
pub mod findings;
pub mod gate;
pub mod hang;
pub mod ideal;
pub mod network;
pub mod part;
pub mod phases;
mod places;
mod profile;
pub mod programs;
pub mod regions;
pub mod scaling;
mod scans;
pub mod traffic;
pub mod transport;
pub mod what_if;
pub mod words;

use std::collections::BTreeMap;

use rankscope_format::{CallTotals, Nanos, Rank, Run, SiteId};
use rankscope_wait_states::{ClockAlignment, WaitAnalysis, Workers};

use code::CodeProfile;
pub use efficiency::Efficiency;
use findings::Finding;
use hang::HangReport;
use phases::Phases;
pub use places::{CallPath, CallPaths, SourcePlace};
pub use profile::{FunctionTotals, PathTotals, RankTime, RunProfile, SiteTotals, is_outside_span};
use regions::RegionTotals;
pub use scans::TimelineScans;

/// All that a report tells of one run.
pub struct Analysis<'run> {
    pub run: &'run Run,
    pub places: CallPaths,
    pub profile: RunProfile,
    /// `None` if the run was not sampled.
    pub code: Option<CodeProfile>,
    pub efficiency: Option<Efficiency>,
    /// `None` if the timelines were not read.
    pub trace: Option<WaitAnalysis>,
    /// `None` if the run has regions and the timelines were not read.
    pub regions: Option<Vec<RegionTotals>>,
    /// `None` if every recorded rank finalized.
    pub hang_report: Option<HangReport>,
    /// Empty if the timelines were not read, and in a part of a run.
    pub phases: Phases,
    /// The one whose fix would save the most first.
    pub findings: Vec<Finding>,
}

impl<'run> Analysis<'run> {
    /// What the totals tell. It reads no timeline.
    pub fn of_totals(run: &'run Run) -> Self {
        Self::new(run, None)
    }

    /// The same, but with the hosts' clocks aligned, for which a run with several has its timelines read.
    pub fn of_aligned_totals(
        run: &'run Run,
        progress: impl FnMut(f64),
    ) -> Result<Self, rankscope_wait_states::Error> {
        let clocks = (timeline_bytes(run) > 0)
            .then(|| rankscope_wait_states::align_clocks(run, progress))
            .transpose()?;
        let duration = clocks.and_then(|clocks| aligned_duration(run, &clocks));
        Ok(Self::assemble(run, None, run.regions.is_empty().then(Vec::new), duration))
    }

    /// Reads the timelines too, if there are any. `progress` gets the share that is done, from 0 to 1.
    pub fn of_timelines(
        run: &'run Run,
        progress: impl FnMut(f64),
    ) -> Result<Self, rankscope_wait_states::Error> {
        Self::of_stretches(run, None, progress)
    }

    /// As [`Self::of_timelines`], but from stretches of a run whose timelines would take over about ten seconds.
    pub fn in_limited_time(
        run: &'run Run,
        progress: impl FnMut(f64),
    ) -> Result<Self, rankscope_wait_states::Error> {
        const WHOLE_CALLS: u64 = 30_000_000;
        const CALLS_IN_STRETCHES: f64 = 6e6;
        let calls = timeline_calls(run);
        Self::of_stretches(run, (calls > WHOLE_CALLS).then(|| CALLS_IN_STRETCHES / calls as f64), progress)
    }

    /// From stretches that make up a `share` of the run, or else from all of it.
    fn of_stretches(
        run: &'run Run,
        share: Option<f64>,
        progress: impl FnMut(f64),
    ) -> Result<Self, rankscope_wait_states::Error> {
        if timeline_bytes(run) == 0 {
            return Ok(Self::of_totals(run));
        }
        let (mut scans, mut ideal) = (None, None);
        // The replay is one long task, so a thread of the pool that took it up would hold back its part of the pass.
        let mut analysis = std::thread::scope(|scope| {
            scope.spawn(|| ideal = ideal::quick_duration(run));
            let scan = |clocks: &ClockAlignment| scans = TimelineScans::of(run, Workers::ALONE, clocks).ok();
            rankscope_wait_states::analyse_beside(run, share, progress, scan)
                .map(|trace| Self::with_scans(run, trace, scans))
        })?;
        ideal::split(&mut analysis, ideal);
        Ok(analysis)
    }

    /// The totals of a run that [`regions::narrow`] has narrowed to `region`.
    pub fn of_region(run: &'run Run, region: &RegionTotals) -> Self {
        let mut analysis = Self::of_totals(run);
        analysis.profile.ranks = region.ranks.iter().map(RankTime::from).collect();
        analysis
    }

    /// For a caller that has made its own pass over the timelines.
    pub fn new(run: &'run Run, trace: Option<WaitAnalysis>) -> Self {
        let Some(trace) = trace else {
            return Self::without_extras(run, None, run.regions.is_empty().then(Vec::new));
        };
        match TimelineScans::of(run, Workers::ALONE, &trace.clocks) {
            Ok(scans) => Self::from_scans(run, trace, scans),
            Err(_) => Self::without_extras(run, Some(trace), None),
        }
    }

    /// For a caller that has had workers read the timelines.
    pub fn from_scans(run: &'run Run, trace: WaitAnalysis, scans: TimelineScans) -> Self {
        let mut analysis = Self::with_scans(run, trace, Some(scans));
        ideal::split(&mut analysis, ideal::quick_duration(run));
        analysis
    }

    /// Without the replay. `scans` is `None` if a file has become unreadable.
    fn with_scans(run: &'run Run, trace: WaitAnalysis, scans: Option<TimelineScans>) -> Self {
        let Some(scans) = scans else { return Self::without_extras(run, Some(trace), None) };
        let clocks = trace.clocks.clone();
        let mut analysis = Self::without_extras(run, Some(trace), Some(regions::from_scans(scans.regions)));
        if run.part.is_none() {
            let mut phases = Phases::from_scans(run, &clocks, &scans.phases);
            phases.diagnose(&analysis, &clocks);
            analysis.findings.extend(phases.hidden_findings(&analysis.findings));
            analysis.findings.sort_by_key(Finding::order);
            analysis.phases = phases;
        }
        analysis
    }

    /// Without the phases and the replay, which take passes of their own.
    fn without_extras(
        run: &'run Run,
        trace: Option<WaitAnalysis>,
        regions: Option<Vec<RegionTotals>>,
    ) -> Self {
        let duration = trace.as_ref().and_then(|trace| aligned_duration(run, &trace.clocks));
        Self::assemble(run, trace, regions, duration)
    }

    /// Whether the waits that were found are all that there were. They are not if a timeline is missing or breaks
    /// off, if an operation's partner was not recorded, or if a call never returned.
    pub fn knows_all_waiting(&self) -> bool {
        let is_covered = |trace: &WaitAnalysis| trace.matching.not_covered == 0;
        self.run.is_complete()
            && self.run.ranks.iter().all(Rank::has_whole_timeline)
            && self.trace.as_ref().is_some_and(is_covered)
    }

    fn assemble(
        run: &'run Run,
        trace: Option<WaitAnalysis>,
        regions: Option<Vec<RegionTotals>>,
        aligned_duration: Option<Nanos>,
    ) -> Self {
        let places = CallPaths::of(run);
        let mut profile = RunProfile::of(run, &places);
        profile.duration = aligned_duration.unwrap_or(profile.duration);
        trace.iter().for_each(|trace| profile.cover_waits(run, trace));
        let code = CodeProfile::of(run);
        let efficiency = Efficiency::of(run, &profile, code.as_ref());
        let hang_report = HangReport::of(run, &places, trace.as_ref());
        let mut analysis = Self {
            regions,
            run,
            places,
            profile,
            code,
            efficiency,
            trace,
            hang_report,
            phases: Phases::default(),
            findings: Vec::new(),
        };
        analysis.findings = findings::of(&analysis);
        analysis
    }
}

/// `None` for a run with one clock.
fn aligned_duration(run: &Run, clocks: &ClockAlignment) -> Option<Nanos> {
    let align = |rank: &Rank, moment| clocks.corrections[rank.clock].apply(moment);
    let began = run.ranks.iter().map(|rank| align(rank, rank.began)).min()?;
    let ended = run.ranks.iter().map(|rank| align(rank, rank.end())).fold(began, Nanos::max);
    (clocks.corrections.len() > 1).then(|| ended - began)
}

/// The calls that have an event of their own, which the time to analyse them follows.
pub fn timeline_calls(run: &Run) -> u64 {
    run.ranks.iter().map(rank_timeline_calls).fold(0, u64::saturating_add)
}

pub fn rank_timeline_calls(rank: &Rank) -> u64 {
    let count = |calls: &BTreeMap<SiteId, CallTotals>| {
        calls.values().fold(0, |sum: u64, calls| sum.saturating_add(calls.count))
    };
    // A call takes at least three bytes, which bounds them where the budget has dropped some.
    count(&rank.totals.sites).saturating_sub(count(&rank.totals.failed_polls)).min(rank.timeline_bytes() / 3)
}

/// The size on disk of all timelines.
pub fn timeline_bytes(run: &Run) -> u64 {
    run.ranks.iter().map(Rank::timeline_bytes).sum()
}
