//! The tables that come from the timelines.

use std::collections::BTreeMap;

use rankscope_analysis::{CallPaths, causes};
use rankscope_format::{Nanos, Run};
use rankscope_wait_states::{Activity, CommOperation, OperationKind, WaitAnalysis, WaitTotal};
use serde::Serialize;

use crate::fields::{SiteFields, numbers, peer};

#[derive(Serialize)]
pub struct CoverageFields {
    pub from_s: f64,
    pub to_s: f64,
    pub run_end_s: f64,
    pub cut_short: Vec<u32>,
    pub events: u64,
    pub not_covered: u64,
    pub estimated: bool,
}

pub fn coverage(WaitAnalysis { coverage, matching, .. }: &WaitAnalysis) -> CoverageFields {
    CoverageFields {
        from_s: coverage.from.seconds(),
        to_s: coverage.to.seconds(),
        run_end_s: coverage.run_end.seconds(),
        cut_short: numbers(&coverage.cut_short),
        events: coverage.events,
        not_covered: matching.not_covered,
        estimated: coverage.is_estimated(),
    }
}

#[derive(Serialize)]
pub struct ClockRow<'a> {
    pub host: Option<&'a str>,
    pub offset_s: f64,
    pub drift: f64,
    pub uncertainty_s: Option<f64>,
}

pub fn clocks<'a>(run: &'a Run, trace: &'a WaitAnalysis) -> impl Iterator<Item = ClockRow<'a>> {
    let hosts: BTreeMap<_, _> =
        run.ranks.iter().map(|rank| (rank.clock, run.hosts[rank.host].as_str())).collect();
    trace.clocks.corrections.iter().enumerate().map(move |(clock, correction)| ClockRow {
        host: hosts.get(&clock).copied(),
        offset_s: correction.offset.seconds(),
        drift: correction.drift,
        uncertainty_s: correction.uncertainty.map(Nanos::seconds),
    })
}

#[derive(Serialize)]
pub struct UnmatchedRow<'a> {
    pub kind: &'static str,
    pub rank: u32,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    pub bytes: u64,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub at_s: f64,
}

pub fn unmatched<'a>(places: &'a CallPaths, operation: &CommOperation) -> UnmatchedRow<'a> {
    let kind = match operation.kind {
        OperationKind::Send => "send",
        OperationKind::Recv => "receive",
        OperationKind::Probe => "probe",
        OperationKind::Collective(_) => "collective",
        OperationKind::Finalize => "finalize",
        OperationKind::Post => "post",
        OperationKind::Start => "start",
        OperationKind::Complete => "complete",
        OperationKind::WinWait => "wait",
        OperationKind::Lock => "lock",
        OperationKind::Progress => "progress",
        OperationKind::File => "file",
    };
    UnmatchedRow {
        kind,
        rank: operation.call.rank.0,
        peer: peer(operation.peer),
        tag: operation.tag,
        bytes: operation.bytes.0,
        path: places.path(operation.call.site).into(),
        at_s: operation.call.enter.seconds(),
    }
}

#[derive(Serialize)]
pub struct WaitRow<'a> {
    pub pattern: &'static str,
    pub rank: u32,
    pub cause_rank: Option<u32>,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub time_s: f64,
    pub count: u64,
    pub worst_s: f64,
    pub worst_at_s: f64,
    pub cause: Option<SiteFields<'a>>,
}

pub fn waits<'a>(places: &'a CallPaths, trace: &WaitAnalysis) -> impl Iterator<Item = WaitRow<'a>> {
    let (ordinals, mut merged) = (places.ordinals(), trace.waits.clone());
    let key = |wait: &WaitTotal| {
        let (cause_rank, cause) = wait.cause.map(|(rank, site)| (rank, ordinals[site.index()])).unzip();
        (wait.pattern.name(), wait.rank, cause_rank, ordinals[wait.site.index()], cause)
    };
    merged.sort_by_cached_key(key);
    merged.dedup_by(|wait, sum| {
        let is_same = key(wait) == key(sum);
        if is_same {
            let worst = if wait.worst > sum.worst { *wait } else { *sum };
            *sum = WaitTotal { count: sum.count + wait.count, time: sum.time + wait.time, ..worst };
        }
        is_same
    });
    merged.into_iter().map(|wait| WaitRow {
        pattern: wait.pattern.name(),
        rank: wait.rank.0,
        cause_rank: peer(wait.cause.map(|(rank, _)| rank)),
        path: places.path(wait.site).into(),
        time_s: wait.time.seconds(),
        count: wait.count,
        worst_s: wait.worst.seconds(),
        worst_at_s: wait.worst_at.seconds(),
        cause: wait.cause.map(|(_, site)| places.path(site).into()),
    })
}

#[derive(Serialize)]
pub struct PollingRow<'a> {
    pub rank: u32,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub count: u64,
    pub time_s: f64,
}

pub fn polling<'a>(places: &'a CallPaths, trace: &WaitAnalysis) -> impl Iterator<Item = PollingRow<'a>> {
    let mut merged = BTreeMap::<_, (u64, Nanos)>::new();
    for polls in &trace.polling {
        let (count, time) = merged.entry((polls.rank, places.path(polls.site))).or_default();
        (*count, *time) = (count.saturating_add(polls.count), *time + polls.time);
    }
    merged.into_iter().map(|((rank, path), (count, time))| PollingRow {
        rank: rank.0,
        path: path.into(),
        count,
        time_s: time.seconds(),
    })
}

#[derive(Serialize)]
pub struct ActivityFields<'a> {
    pub activity: &'static str,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
}

fn activity(places: &CallPaths, activity: Activity) -> ActivityFields<'_> {
    let (activity, site) = match activity {
        Activity::ComputingBefore(site) => ("computing_before", site),
        Activity::Inside(site) => ("inside", site),
    };
    ActivityFields { activity, path: places.path(site).into() }
}

#[derive(Serialize)]
pub struct DelayRow<'a> {
    pub rank: u32,
    #[serde(flatten)]
    pub activity: ActivityFields<'a>,
    pub cost_s: f64,
    pub short_term_s: f64,
    pub long_term_s: f64,
    pub time_s: f64,
    pub others_time_s: Option<f64>,
}

pub fn delays<'a>(places: &'a CallPaths, trace: &WaitAnalysis) -> impl Iterator<Item = DelayRow<'a>> {
    causes::delays(places, trace).into_iter().map(|delay| DelayRow {
        rank: delay.rank.0,
        activity: activity(places, delay.activity),
        cost_s: delay.cost().seconds(),
        short_term_s: delay.short_term.seconds(),
        long_term_s: delay.long_term.seconds(),
        time_s: delay.time.seconds(),
        others_time_s: delay.others_time.map(Nanos::seconds),
    })
}

#[derive(Serialize)]
pub struct CriticalPathRow<'a> {
    #[serde(flatten)]
    pub activity: ActivityFields<'a>,
    pub time_s: f64,
    pub imbalance_s: f64,
}

pub fn critical_path<'a>(
    places: &'a CallPaths,
    trace: &WaitAnalysis,
) -> impl Iterator<Item = CriticalPathRow<'a>> {
    causes::critical_path(places, trace).into_iter().map(|share| CriticalPathRow {
        activity: activity(places, share.activity),
        time_s: share.time.seconds(),
        imbalance_s: share.imbalance.seconds(),
    })
}

#[derive(Serialize)]
pub struct CriticalRankRow {
    pub rank: u32,
    pub time_s: f64,
}

pub fn critical_path_ranks(trace: &WaitAnalysis) -> impl Iterator<Item = CriticalRankRow> {
    trace
        .critical_path
        .by_rank
        .iter()
        .map(|(rank, time)| CriticalRankRow { rank: rank.0, time_s: time.seconds() })
}

#[derive(Serialize)]
pub struct QueueRow {
    pub rank: u32,
    pub messages: u64,
    pub early_messages: u64,
    pub early_bytes: u64,
    pub most_unexpected: u64,
    pub most_posted: u64,
}

pub fn queues(trace: &WaitAnalysis) -> impl Iterator<Item = QueueRow> {
    trace.queues.iter().map(|queues| QueueRow {
        rank: queues.rank.0,
        messages: queues.messages,
        early_messages: queues.early_messages,
        early_bytes: queues.early_bytes.0,
        most_unexpected: queues.most_unexpected,
        most_posted: queues.most_posted,
    })
}
