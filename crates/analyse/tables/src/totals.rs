//! The tables that need no timeline.

use rankscope_analysis::{Analysis, RunProfile};
use rankscope_format::{Rank, RankState, Run, TimelineEnd, TrafficKind, VariableId};
use serde::Serialize;

use crate::fields::{SiteFields, TotalFields, peer};
use crate::samples::ThreadFields;

#[derive(Serialize)]
pub struct DamageRow<'a> {
    pub file: Option<&'a str>,
    pub text: &'a str,
}

pub fn damage(run: &Run) -> impl Iterator<Item = DamageRow<'_>> {
    run.damage.iter().map(|damage| DamageRow { file: damage.file.as_deref(), text: &damage.what })
}

#[derive(Serialize)]
pub struct RankRow<'a> {
    pub rank: u32,
    pub host: &'a str,
    pub program: &'a str,
    pub state: &'static str,
    pub mpi_s: f64,
    pub computation_s: f64,
    pub paused_s: f64,
    #[serde(flatten)]
    pub outside_mpi: ThreadFields<'a>,
    pub threads: usize,
    pub timeline: &'static str,
    pub timeline_stopped_s: Option<f64>,
    pub timeline_bytes: u64,
}

pub fn per_rank<'a>(Analysis { run, profile, code, .. }: &'a Analysis) -> impl Iterator<Item = RankRow<'a>> {
    run.ranks.iter().zip(&profile.ranks).enumerate().map(|(index, (rank, time))| RankRow {
        rank: rank.rank.0,
        host: &run.hosts[rank.host],
        program: &run.programs[rank.program],
        state: match rank.state {
            RankState::Finalized => "finalized",
            RankState::Died => "died",
            RankState::Running => "running",
            RankState::Lost | RankState::Unknown => "unknown",
        },
        mpi_s: time.mpi.seconds(),
        computation_s: time.computation.seconds(),
        paused_s: time.paused.seconds(),
        outside_mpi: code.as_ref().and_then(|code| code.ranks[index].as_ref()).into(),
        threads: rank.totals.threads.len(),
        timeline: match rank.timeline_end {
            Some((TimelineEnd::TotalsOnly, _)) => "none",
            Some((TimelineEnd::Paused, _)) => "paused",
            Some(_) => "stopped",
            None if rank.has_whole_timeline() => "whole",
            None if rank.matches_to_its_end() => "stretches",
            None => "damaged",
        },
        timeline_stopped_s: rank
            .timeline_end
            .filter(|end| end.0 != TimelineEnd::TotalsOnly)
            .map(|end| end.1.seconds()),
        timeline_bytes: rank.timeline_bytes(),
    })
}

#[derive(Serialize)]
pub struct OpenCallRow<'a> {
    pub rank: u32,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    pub thread: u32,
    pub polling: bool,
    pub open_s: f64,
}

pub fn open_calls<'a>(Analysis { run, places, .. }: &'a Analysis) -> impl Iterator<Item = OpenCallRow<'a>> {
    run.ranks.iter().flat_map(move |rank| {
        rank.open_calls.iter().map(move |call| OpenCallRow {
            rank: rank.rank.0,
            path: places.path(call.site).into(),
            peer: peer(call.awaited.first().and_then(|awaited| awaited.peer)),
            tag: call.awaited.first().and_then(|awaited| awaited.tag),
            thread: call.thread,
            polling: call.polling,
            open_s: (rank.last_seen - call.enter).seconds(),
        })
    })
}

#[derive(Serialize)]
pub struct VariableRow<'a> {
    pub rank: u32,
    pub name: &'a str,
    pub samples: u64,
    pub largest: Option<u64>,
    pub last: Option<u64>,
}

pub fn variables(run: &Run) -> impl Iterator<Item = VariableRow<'_>> {
    let mut variables: Vec<_> = run.variables.iter().zip((0..).map(VariableId)).collect();
    variables.sort();
    run.ranks.iter().flat_map(move |rank| {
        variables.clone().into_iter().map(|(name, id)| {
            let totals = rank.totals.variables.get(&id);
            let (largest, last) = totals.map(|totals| (totals.largest, totals.last)).unzip();
            VariableRow {
                rank: rank.rank.0,
                name,
                samples: totals.map_or(0, |totals| totals.samples),
                largest,
                last,
            }
        })
    })
}

#[derive(Serialize)]
pub struct CallRow<'a> {
    pub rank: u32,
    pub function: &'a str,
    #[serde(flatten)]
    pub totals: TotalFields,
}

pub fn calls(run: &Run) -> impl Iterator<Item = CallRow<'_>> {
    run.ranks.iter().flat_map(|rank| {
        let row =
            |(function, totals)| CallRow { rank: rank.rank.0, function, totals: TotalFields::from(totals) };
        RunProfile::calls(run, rank).into_iter().map(row)
    })
}

/// A site, or one of the call paths that lead to it, which has no count of failed polls.
#[derive(Serialize)]
pub struct SiteRow<'a> {
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    #[serde(flatten)]
    pub totals: TotalFields,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_polls: Option<u64>,
}

pub fn sites(profile: &RunProfile) -> impl Iterator<Item = SiteRow<'_>> {
    let mut sites: Vec<_> = profile.sites.iter().collect();
    sites.sort_by_key(|site| (&site.function, &site.place));
    sites.into_iter().map(|site| SiteRow {
        path: SiteFields::without_callers(&site.function, &site.place),
        totals: site.totals.into(),
        failed_polls: Some(site.failed_polls.count),
    })
}

/// Empty unless the run has callers.
pub fn call_paths<'a>(Analysis { profile, places, .. }: &'a Analysis) -> impl Iterator<Item = SiteRow<'a>> {
    let paths = profile.sites.iter().flat_map(|site| &site.paths);
    let mut paths: Vec<_> = paths.map(|path| (places.path(path.site), path.totals)).collect();
    if paths.iter().all(|(path, _)| path.callers.is_empty()) {
        paths.clear();
    }
    paths.sort_by_key(|&(path, _)| path);
    paths.into_iter().map(|(path, totals)| SiteRow {
        path: path.into(),
        totals: totals.into(),
        failed_polls: None,
    })
}

#[derive(Serialize)]
pub struct SizeRow {
    pub kind: &'static str,
    pub min_bytes: u64,
    pub max_bytes: u64,
    pub count: u64,
    pub bytes: u64,
}

pub fn sizes(profile: &RunProfile) -> impl Iterator<Item = SizeRow> {
    profile.sizes.iter().map(|(&(kind, bin), totals)| SizeRow {
        kind: kind_name(kind),
        min_bytes: bin.smallest().0,
        max_bytes: bin.largest().0,
        count: totals.count,
        bytes: totals.bytes.0,
    })
}

#[derive(Serialize)]
pub struct TrafficRow {
    pub kind: &'static str,
    pub origin: u32,
    pub target: u32,
    pub messages: u64,
    pub bytes_out: u64,
    pub bytes_in: u64,
}

/// The kinds of traffic that have rows. Collectives have a row for nearly every pair of ranks.
pub fn traffic_kinds(with_collectives: bool) -> impl Iterator<Item = TrafficKind> {
    [TrafficKind::Collective, TrafficKind::P2p, TrafficKind::Rma]
        .into_iter()
        .skip(usize::from(!with_collectives))
}

pub fn traffic(run: &Run, origin: &Rank, kind: TrafficKind) -> impl Iterator<Item = TrafficRow> + use<> {
    let by_target = match kind {
        TrafficKind::Collective => run.collective_traffic(origin),
        TrafficKind::P2p => origin.totals.p2p.clone(),
        TrafficKind::Rma => origin.totals.rma.clone(),
        TrafficKind::Io => Default::default(),
    };
    let origin = origin.rank.0;
    by_target.into_iter().map(move |(target, traffic)| TrafficRow {
        kind: kind_name(kind),
        origin,
        target: target.0,
        messages: traffic.messages,
        bytes_out: traffic.bytes_out.0,
        bytes_in: traffic.bytes_in.0,
    })
}

pub fn kind_name(kind: TrafficKind) -> &'static str {
    match kind {
        TrafficKind::P2p => "p2p",
        TrafficKind::Collective => "collective",
        TrafficKind::Rma => "rma",
        TrafficKind::Io => "io",
    }
}
