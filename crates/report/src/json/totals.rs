//! The keys that need no timeline.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rankscope_analysis::{Analysis, Profile, RankTime, SiteTotals};
use rankscope_format::{
    OpenCall, Rank, RankState, Run, TimelineEnd, Traffic, TrafficKind, VariableId, WorldRank,
};
use serde_json::{Value, json};

use super::fields::{self, joined};
use super::object::Object;

pub(super) fn write(
    object: &mut Object<impl Write>,
    analysis: &Analysis,
    collectives: bool,
) -> io::Result<()> {
    let Analysis { run, profile, .. } = analysis;
    let missing = (0..run.world_size).filter(|&rank| run.rank(WorldRank(rank)).is_none());
    object.value("missing_ranks", missing.collect::<Vec<_>>())?;
    object.list(
        "per_rank",
        run.ranks.iter().zip(&profile.ranks).map(|(rank, time)| per_rank(run, rank, time)),
    )?;
    let open_calls = run.ranks.iter().flat_map(|rank| rank.open_calls.iter().map(move |call| (rank, call)));
    object.list("open_calls", open_calls.map(|(rank, call)| open_call(analysis, rank, call)))?;
    object.list("variables", run.ranks.iter().flat_map(|rank| variables(run, rank)))?;
    calls_and_traffic(object, analysis, collectives)
}

pub(super) fn calls_and_traffic(
    object: &mut Object<impl Write>,
    analysis: &Analysis,
    collectives: bool,
) -> io::Result<()> {
    let Analysis { run, profile, .. } = analysis;
    object.list("calls", run.ranks.iter().flat_map(|rank| calls(run, rank)))?;
    sites(object, analysis)?;
    object.list(
        "sizes",
        profile.sizes.iter().map(|(&(kind, bin), totals)| {
            json!({
                "kind": kind_name(kind),
                "min_bytes": bin.smallest().0,
                "max_bytes": bin.largest().0,
                "count": totals.count,
                "bytes": totals.bytes.0,
            })
        }),
    )?;
    object.value("collective_traffic_listed", collectives)?;
    let listed = if collectives { run.ranks.as_slice() } else { &[] };
    let rows = traffic(TrafficKind::Collective, listed, |rank| run.collective_traffic(rank))
        .chain(traffic(TrafficKind::P2p, &run.ranks, |rank| rank.totals.p2p.clone()))
        .chain(traffic(TrafficKind::Rma, &run.ranks, |rank| rank.totals.rma.clone()));
    object.list("traffic", rows)
}

fn per_rank(run: &Run, rank: &Rank, time: &RankTime) -> Value {
    let state = match rank.state {
        RankState::Finalized => "finalized",
        RankState::Died => "died",
        RankState::Running => "running",
        RankState::Lost | RankState::Unknown => "unknown",
    };
    let timeline = match rank.timeline_end {
        Some((TimelineEnd::TotalsOnly, _)) => "none",
        Some((TimelineEnd::Paused, _)) => "paused",
        Some(_) => "stopped",
        None if rank.has_whole_timeline() => "whole",
        None => "damaged",
    };
    let stopped = rank.timeline_end.filter(|&(why, _)| why != TimelineEnd::TotalsOnly);
    json!({
        "rank": rank.rank.0,
        "host": run.hosts[rank.host],
        "state": state,
        "mpi_s": time.mpi.seconds(),
        "computation_s": time.computation.seconds(),
        "paused_s": time.paused.seconds(),
        "threads": rank.totals.threads.len(),
        "timeline": timeline,
        "timeline_stopped_s": stopped.map(|(_, at)| at.seconds()),
        "timeline_bytes": rank.timeline_bytes(),
    })
}

fn open_call(analysis: &Analysis, rank: &Rank, call: &OpenCall) -> Value {
    let first = call.awaited.first();
    joined([
        json!({ "rank": rank.rank.0 }),
        fields::path(analysis.places.path(call.site)),
        json!({
            "peer": fields::peer(first.and_then(|awaited| awaited.peer)),
            "tag": first.and_then(|awaited| awaited.tag),
            "thread": call.thread,
            "polling": call.polling,
            "open_s": (rank.last_seen - call.enter).seconds(),
        }),
    ])
}

fn calls(run: &Run, rank: &Rank) -> impl Iterator<Item = Value> {
    Profile::calls(run, rank).into_iter().map(|(function, totals)| {
        joined([json!({ "rank": rank.rank.0, "function": function }), fields::totals(totals)])
    })
}

fn sites(object: &mut Object<impl Write>, Analysis { profile, places, .. }: &Analysis) -> io::Result<()> {
    let mut sites: Vec<_> = profile.sites.iter().collect();
    sites.sort_by_key(|site| (&site.function, &site.place));
    let row = |site: &&SiteTotals| {
        let polls = json!({ "failed_polls": site.failed_polls.count });
        joined([fields::site(&site.function, &site.place), fields::totals(site.totals), polls])
    };
    object.list("sites", sites.iter().map(row))?;

    let mut paths: Vec<_> =
        sites.iter().flat_map(|site| &site.paths).map(|path| (places.path(path.site), path.totals)).collect();
    if paths.iter().all(|(path, _)| path.callers.is_empty()) {
        paths.clear();
    }
    paths.sort_by_key(|&(path, _)| path);
    object.list(
        "call_paths",
        paths.into_iter().map(|(path, sum)| joined([fields::path(path), fields::totals(sum)])),
    )
}

fn variables(run: &Run, rank: &Rank) -> impl Iterator<Item = Value> {
    let mut variables: Vec<_> = run.variables.iter().zip((0..).map(VariableId)).collect();
    variables.sort();
    variables.into_iter().map(|(name, id)| {
        let totals = rank.totals.variables.get(&id);
        json!({
            "rank": rank.rank.0,
            "name": name,
            "samples": totals.map_or(0, |totals| totals.samples),
            "largest": totals.map(|totals| totals.largest),
            "last": totals.map(|totals| totals.last),
        })
    })
}

fn traffic(
    kind: TrafficKind,
    ranks: &[Rank],
    table: impl Fn(&Rank) -> BTreeMap<WorldRank, Traffic>,
) -> impl Iterator<Item = Value> {
    ranks.iter().flat_map(move |rank| {
        table(rank).into_iter().map(move |(target, traffic)| {
            json!({
                "kind": kind_name(kind),
                "origin": rank.rank.0,
                "target": target.0,
                "messages": traffic.messages,
                "bytes_out": traffic.bytes_out.0,
                "bytes_in": traffic.bytes_in.0,
            })
        })
    })
}

/// Its name in JSON.
pub fn kind_name(kind: TrafficKind) -> &'static str {
    match kind {
        TrafficKind::P2p => "p2p",
        TrafficKind::Collective => "collective",
        TrafficKind::Rma => "rma",
        TrafficKind::Io => "io",
    }
}
