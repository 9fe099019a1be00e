//! A run's totals, merged over its ranks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_format::{CallTotals, Nanos, Rank, Run, SiteId, SizeBin, TrafficKind, WorldRank};
use rankscope_mpi_spec::{Action, Function};
use rankscope_wait_states::{WaitAnalysis, WaitPattern};

use crate::{CallPath, CallPaths, SourcePlace};

/// Lists of functions, sites and paths have the costliest first.
pub struct RunProfile {
    pub duration: Nanos,
    /// In the order of [`Run::ranks`].
    pub ranks: Vec<RankTime>,
    pub functions: Vec<FunctionTotals>,
    pub sites: Vec<SiteTotals>,
    pub sizes: BTreeMap<(TrafficKind, SizeBin), CallTotals>,
}

/// How a rank spent its part of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankTime {
    pub rank: WorldRank,
    /// That of its busiest thread, with the idle time between its polls.
    pub mpi: Nanos,
    pub computation: Nanos,
    pub paused: Nanos,
}

pub struct FunctionTotals {
    pub function: String,
    pub totals: CallTotals,
    /// The rank that spent the most time in it.
    pub busiest: (WorldRank, Nanos),
}

/// The calls of one function from one place.
pub struct SiteTotals {
    pub function: String,
    pub place: SourcePlace,
    pub totals: CallTotals,
    /// The part of `totals` that was failed polls.
    pub failed_polls: CallTotals,
    /// Never empty.
    pub paths: Vec<PathTotals>,
}

pub struct PathTotals {
    /// As [`CallPaths::merged`] gives it.
    pub site: SiteId,
    pub totals: CallTotals,
    pub failed_polls: CallTotals,
}

/// Whether a function begins or ends MPI, so that its time is no part of the run's duration.
pub fn is_outside_span(function: &str) -> bool {
    use Action::*;
    matches!(Function::named(function).action, Init | Finalize | SessionInit | SessionFinalize)
}

impl RankTime {
    fn of(rank: &Rank) -> Self {
        let ended = rank.end();
        let mut threads: BTreeMap<_, _> =
            rank.totals.threads.iter().map(|(&id, calls)| (id, calls.time)).collect();
        for call in rank.open_calls.iter().filter(|call| !call.polling) {
            *threads.entry(call.thread).or_default() += (ended - call.enter).max(Nanos::ZERO);
        }
        let span = (ended - rank.began).max(Nanos::ZERO);
        let paused = rank.paused.clamp(Nanos::ZERO, span);
        let mpi = threads.into_values().max().unwrap_or_default().clamp(Nanos::ZERO, span - paused);
        Self { rank: rank.rank, mpi, computation: span - paused - mpi, paused }
    }

    /// The time during which it was recorded.
    pub fn recorded(&self) -> Nanos {
        self.mpi + self.computation
    }

    pub fn mpi_share(&self) -> f64 {
        crate::words::ratio(self.mpi, self.recorded())
    }
}

impl RunProfile {
    pub fn of(run: &Run, places: &CallPaths) -> Self {
        let began = run.span().0;
        let mut sizes = BTreeMap::<_, CallTotals>::new();
        for (&bin, &totals) in run.ranks.iter().flat_map(|rank| &rank.totals.sizes) {
            *sizes.entry(bin).or_default() += totals;
        }
        Self {
            duration: run.ranks.iter().map(Rank::end).fold(began, Nanos::max) - began,
            ranks: run.ranks.iter().map(RankTime::of).collect(),
            functions: functions(run),
            sites: sites(run, places),
            sizes,
        }
    }

    /// Totals of format 1 lack the idle time between polls, which the waits then show.
    pub(crate) fn cover_waits(&mut self, run: &Run, trace: &WaitAnalysis) {
        for polls in trace.polling.chunk_by(|a, b| a.rank == b.rank) {
            let Ok(index) = run.ranks.binary_search_by_key(&polls[0].rank, |rank| rank.rank) else {
                continue;
            };
            let waits = trace.waits[trace.waits.partition_point(|wait| wait.rank < polls[0].rank)..].iter();
            let waits = waits
                .take_while(|wait| wait.rank == polls[0].rank)
                .filter(|wait| wait.pattern != WaitPattern::WaitAtFinalize);
            let waited =
                waits.map(|wait| wait.time).sum::<Nanos>().divided(run.ranks[index].totals.threads.len());
            let time = &mut self.ranks[index];
            let lacking = (waited - time.mpi).clamp(Nanos::ZERO, time.computation);
            (time.mpi, time.computation) = (time.mpi + lacking, time.computation - lacking);
        }
    }

    /// One rank's totals by function.
    pub fn calls<'run>(run: &'run Run, rank: &Rank) -> BTreeMap<&'run str, CallTotals> {
        let mut calls = BTreeMap::<_, CallTotals>::new();
        for (site, &totals) in &rank.totals.sites {
            *calls.entry(run.sites[site.index()].function.as_str()).or_default() += totals;
        }
        calls
    }

    /// The recorded time of all ranks together.
    pub fn recorded(&self) -> Nanos {
        self.ranks.iter().map(RankTime::recorded).sum()
    }

    /// The same with the time from each rank's end to that of the run, in which it waits in `MPI_Finalize`.
    pub fn all_time(&self) -> Nanos {
        self.ranks.iter().map(|rank| (self.duration - rank.paused).max(rank.recorded())).sum()
    }

    pub fn mpi(&self) -> Nanos {
        self.ranks.iter().map(|rank| rank.mpi).sum()
    }

    pub fn computation(&self) -> Nanos {
        self.ranks.iter().map(|rank| rank.computation).sum()
    }

    pub fn call_count(&self) -> u64 {
        self.functions.iter().fold(0, |count, function| count.saturating_add(function.totals.count))
    }
}

fn functions(run: &Run) -> Vec<FunctionTotals> {
    let mut functions = BTreeMap::new();
    for rank in &run.ranks {
        for (function, totals) in RunProfile::calls(run, rank) {
            let here = (rank.rank, totals.time);
            let (sum, busiest) = functions.entry(function).or_insert((CallTotals::default(), here));
            *sum += totals;
            if totals.time > busiest.1 {
                *busiest = here;
            }
        }
    }
    let mut functions: Vec<_> = functions
        .into_iter()
        .map(|(function, (totals, busiest))| FunctionTotals { function: function.into(), totals, busiest })
        .collect();
    functions.sort_by_key(|function| Reverse(function.totals.time));
    functions
}

fn sites(run: &Run, places: &CallPaths) -> Vec<SiteTotals> {
    let mut by_id = vec![[CallTotals::default(); 2]; run.sites.len()];
    for rank in &run.ranks {
        for (column, table) in [&rank.totals.sites, &rank.totals.failed_polls].into_iter().enumerate() {
            table.iter().for_each(|(site, &totals)| by_id[site.index()][column] += totals);
        }
    }
    let mut paths = BTreeMap::<&CallPath, PathTotals>::new();
    for (site, [totals, failed_polls]) in
        (0..).map(SiteId).zip(by_id).filter(|(_, [totals, _])| totals.count > 0)
    {
        let none = CallTotals::default();
        let path = paths.entry(places.path(site)).or_insert(PathTotals {
            site: places.merged(site),
            totals: none,
            failed_polls: none,
        });
        path.totals += totals;
        path.failed_polls += failed_polls;
    }
    let mut sites = BTreeMap::new();
    for (CallPath { function, place, .. }, path) in paths {
        let site = sites.entry((function, place)).or_insert_with(|| SiteTotals {
            function: function.clone(),
            place: place.clone(),
            totals: CallTotals::default(),
            failed_polls: CallTotals::default(),
            paths: Vec::new(),
        });
        site.totals += path.totals;
        site.failed_polls += path.failed_polls;
        site.paths.push(path);
    }
    let mut sites: Vec<_> = sites.into_values().collect();
    sites.iter_mut().for_each(|site| site.paths.sort_by_key(|path| Reverse(path.totals.time)));
    sites.sort_by_key(|site| Reverse(site.totals.time));
    sites
}
