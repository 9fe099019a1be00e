//! The tables of ranks, regions, functions, sites and sizes.

use std::cmp::Reverse;

use rankscope_analysis::{Analysis, SiteTotals, is_outside_span};
use rankscope_format::{CallTotals, Nanos, RankState, SiteId};
use rankscope_tables::totals::kind_name;
use serde_json::{Value, json};

use super::instances::WorstInstances;
use super::{place, table};

pub fn ranks(Analysis { run, profile, trace, .. }: &Analysis) -> Value {
    let mut waiting = vec![Nanos::ZERO; run.world_size as usize];
    trace.iter().flat_map(|trace| &trace.waits).for_each(|wait| waiting[wait.rank.index()] += wait.time);
    let rows = run.ranks.iter().zip(&profile.ranks).map(|(rank, time)| {
        let state = match rank.state {
            RankState::Finalized => "finalized",
            RankState::Died => "died",
            RankState::Running => "running",
            RankState::Lost => "lost",
            RankState::Unknown => "unknown",
        };
        json!({
            "rank": rank.rank.0,
            "state": state,
            "host": rank.host,
            "computation": time.computation.0,
            "mpi": time.mpi.0,
            "paused": time.paused.0,
            "waiting": trace.as_ref().map(|_| waiting[rank.rank.index()].0),
        })
    });
    rows.collect()
}

pub fn regions(analysis: &Analysis) -> Option<Value> {
    let mut regions: Vec<_> = analysis.regions.as_ref()?.iter().collect();
    regions.sort_by_cached_key(|totals| Reverse(totals.sum(|rank| rank.time)));
    Some(table(regions.into_iter().map(|totals| {
        json!({
            "id": totals.region.0,
            "count": totals.sum(|rank| rank.count),
            "time": totals.sum(|rank| rank.time).0,
            "mpi": totals.sum(|rank| rank.mpi).0,
            "calls": totals.sum(|rank| rank.calls.count),
            "bytes": totals.sum(|rank| rank.calls.bytes).0,
            "busiest": totals.longest().map(|it| json!({ "rank": it.rank.0, "time": it.time.0 })),
        })
    })))
}

pub fn functions(Analysis { profile, .. }: &Analysis, instances: &WorstInstances) -> Value {
    table(profile.functions.iter().map(|row| {
        let sites = profile.sites.iter().filter(|site| site.function == row.function).flat_map(paths);
        let mut keys = calls(&row.function, row.totals, sites, instances);
        keys["busiest"] = json!({ "rank": row.longest.0.0, "time": row.longest.1.0 });
        keys
    }))
}

pub fn sites(Analysis { profile, .. }: &Analysis, instances: &WorstInstances) -> Value {
    table(profile.sites.iter().map(|row| {
        let mut keys = calls(&row.function, row.totals, paths(row), instances);
        keys["place"] = place(&row.place);
        keys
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
) -> Value {
    json!({
        "function": function,
        "outside": is_outside_span(function),
        "count": totals.count,
        "time": totals.time.0,
        "bytes": totals.bytes.0,
        "longest": instances.longest_call(sites),
    })
}

pub fn sizes(Analysis { profile, .. }: &Analysis) -> Value {
    let rows = profile.sizes.iter().map(|(&(kind, bin), totals)| {
        json!({ "kind": kind_name(kind), "bits": bin.0, "count": totals.count, "bytes": totals.bytes.0 })
    });
    rows.collect()
}
