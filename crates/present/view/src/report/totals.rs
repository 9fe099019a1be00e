//! The tables of ranks, regions, functions, sites and sizes.

use std::cmp::Reverse;

use rankscope_analysis::{Analysis, SiteTotals, is_outside_span};
use rankscope_format::{CallTotals, Nanos, RankState, SiteId};
use rankscope_tables::totals::kind_name;

use super::instances::WorstInstances;
use super::types::{
    PageCallRow, PageFunctionRow, PageRankRow, PageRankState, PageRankTime, PageRegionRow, PageRows,
    PageSiteRow, PageSizeRow,
};
use super::{place, table};

pub fn ranks(Analysis { run, profile, trace, .. }: &Analysis) -> Vec<PageRankRow> {
    let mut waiting = vec![Nanos::ZERO; run.world_size as usize];
    trace.iter().flat_map(|trace| &trace.waits).for_each(|wait| waiting[wait.rank.index()] += wait.time);
    let rows = run.ranks.iter().zip(&profile.ranks).map(|(rank, time)| {
        let state = match rank.state {
            RankState::Finalized => PageRankState::Finalized,
            RankState::Died => PageRankState::Died,
            RankState::Running => PageRankState::Running,
            RankState::Lost => PageRankState::Lost,
            RankState::Unknown => PageRankState::Unknown,
        };
        PageRankRow {
            rank: rank.rank.0,
            state,
            host: rank.host,
            computation: time.computation.0,
            mpi: time.mpi.0,
            paused: time.paused.0,
            waiting: trace.as_ref().map(|_| waiting[rank.rank.index()].0),
        }
    });
    rows.collect()
}

pub fn regions(analysis: &Analysis) -> Option<PageRows<PageRegionRow>> {
    let mut regions: Vec<_> = analysis.regions.as_ref()?.iter().collect();
    regions.sort_by_cached_key(|totals| Reverse(totals.sum(|rank| rank.time)));
    Some(table(regions.into_iter().map(|totals| PageRegionRow {
        id: totals.region.0,
        count: totals.sum(|rank| rank.count),
        time: totals.sum(|rank| rank.time).0,
        mpi: totals.sum(|rank| rank.mpi).0,
        calls: totals.sum(|rank| rank.calls.count),
        bytes: totals.sum(|rank| rank.calls.bytes).0,
        busiest: totals.longest().map(|it| PageRankTime { rank: it.rank.0, time: it.time.0 }),
    })))
}

pub fn functions(
    Analysis { profile, .. }: &Analysis,
    instances: &WorstInstances,
) -> PageRows<PageFunctionRow> {
    table(profile.functions.iter().map(|row| {
        let sites = profile.sites.iter().filter(|site| site.function == row.function).flat_map(paths);
        let busiest = PageRankTime { rank: row.busiest.0.0, time: row.busiest.1.0 };
        PageFunctionRow { calls: calls(&row.function, row.totals, sites, instances), busiest }
    }))
}

pub fn sites(Analysis { profile, .. }: &Analysis, instances: &WorstInstances) -> PageRows<PageSiteRow> {
    table(profile.sites.iter().map(|row| PageSiteRow {
        calls: calls(&row.function, row.totals, paths(row), instances),
        place: place(&row.place),
    }))
}

fn paths(site: &SiteTotals) -> impl Iterator<Item = SiteId> {
    site.paths.iter().map(|path| path.site)
}

fn calls(
    function: &str,
    totals: CallTotals,
    sites: impl Iterator<Item = SiteId>,
    instances: &WorstInstances,
) -> PageCallRow {
    PageCallRow {
        function: function.into(),
        outside: is_outside_span(function),
        count: totals.count,
        time: totals.time.0,
        bytes: totals.bytes.0,
        longest: instances.longest_call(sites),
    }
}

pub fn sizes(Analysis { profile, .. }: &Analysis) -> Vec<PageSizeRow> {
    let rows = profile.sizes.iter().map(|(&(kind, bin), totals)| PageSizeRow {
        kind: kind_name(kind),
        bits: bin.0,
        count: totals.count,
        bytes: totals.bytes.0,
    });
    rows.collect()
}
