//! The tables that need no timeline.

use rankscope_analysis::{Analysis, SiteTotals, is_outside_span};
use rankscope_format::{CallTotals, Nanos, SiteId};
use rankscope_report::json::kind_name;
use serde_json::{Value, json};

use super::instances::{Instances, instance};
use super::{place, table};

pub fn ranks(Analysis { run, profile, trace, .. }: &Analysis) -> Value {
    let mut waiting = vec![Nanos::ZERO; run.world_size as usize];
    trace.iter().flat_map(|trace| &trace.waits).for_each(|wait| waiting[wait.rank.index()] += wait.time);
    let rows = run.ranks.iter().zip(&profile.ranks).map(|(rank, time)| {
        json!({
            "rank": rank.rank.0,
            "host": rank.host,
            "computation": time.computation.0,
            "mpi": time.mpi.0,
            "paused": time.paused.0,
            "waiting": trace.as_ref().map(|_| waiting[rank.rank.index()].0),
        })
    });
    rows.collect()
}

pub fn functions(Analysis { profile, .. }: &Analysis, instances: &Instances) -> Value {
    table(profile.functions.iter().map(|row| {
        let sites = profile.sites.iter().filter(|site| site.function == row.function).flat_map(paths);
        let mut keys = calls(&row.function, row.totals, sites, instances);
        keys["busiest"] = json!({ "rank": row.longest.0.0, "time": row.longest.1.0 });
        keys
    }))
}

pub fn sites(Analysis { profile, .. }: &Analysis, instances: &Instances) -> Value {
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
    instances: &Instances,
) -> Value {
    json!({
        "function": function,
        "outside": is_outside_span(function),
        "count": totals.count,
        "time": totals.time.0,
        "bytes": totals.bytes.0,
        "longest": instances.longest(sites).map(instance),
    })
}

pub fn sizes(Analysis { profile, .. }: &Analysis) -> Value {
    let rows = profile.sizes.iter().map(|(&(kind, bin), totals)| {
        json!({ "kind": kind_name(kind), "bits": bin.0, "count": totals.count, "bytes": totals.bytes.0 })
    });
    rows.collect()
}
