//! The keys that come from the timelines. Without any, the lists are empty and the rest is null.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rankscope_analysis::{Analysis, Places, causes};
use rankscope_format::{Nanos, WorldRank};
use rankscope_trace::{Activity, Call, Operation, OperationKind, Trace, WaitTotal};
use serde_json::{Value, json};

use super::fields::{self, joined};
use super::object::Object;

pub(super) fn write(object: &mut Object<impl Write>, analysis: &Analysis) -> io::Result<()> {
    let (places, known) = (&analysis.places, analysis.trace.as_ref());
    let nothing = Trace::default();
    let trace = known.unwrap_or(&nothing);
    let matching = &trace.matching;
    object.value("coverage", known.map(coverage))?;
    object.list("clocks", clocks(analysis, trace))?;
    object.value("clock_violations", known.map(|_| matching.clock_violations))?;
    object.value("matched", known.map(|_| matching.messages))?;
    object.value("unmatched", known.map(|_| matching.unmatched))?;
    object
        .list("unmatched_messages", matching.unmatched_messages.iter().map(|each| operation(places, each)))?;
    object.value("unmatched_others", known.map(|_| matching.unmatched_others))?;
    let others = matching.unmatched_other_operations.iter();
    object.list("unmatched_other_operations", others.map(|each| operation(places, each)))?;
    object.list("waits", waits(places, trace))?;
    object.list("polling", polling(places, trace))?;
    object.list("delays", delays(places, trace))?;
    object.value("unexplained_wait_s", known.map(|_| trace.unexplained.seconds()))?;
    critical_path(object, places, known)?;
    let queues = trace.queues.iter().map(|queues| {
        json!({
            "rank": queues.rank.0,
            "messages": queues.messages,
            "early_messages": queues.early_messages,
            "early_bytes": queues.early_bytes.0,
            "most_unexpected": queues.most_unexpected,
            "most_posted": queues.most_posted,
        })
    });
    object.list("queues", queues)
}

fn coverage(Trace { coverage, matching, .. }: &Trace) -> Value {
    json!({
        "from_s": coverage.from.seconds(),
        "to_s": coverage.to.seconds(),
        "run_end_s": coverage.run_end.seconds(),
        "cut_short": fields::ranks(&coverage.cut_short),
        "events": coverage.events,
        "not_covered": matching.not_covered,
    })
}

fn clocks<'a>(Analysis { run, .. }: &'a Analysis, trace: &'a Trace) -> impl Iterator<Item = Value> + 'a {
    let hosts: BTreeMap<_, _> = run.ranks.iter().map(|rank| (rank.clock, &run.hosts[rank.host])).collect();
    trace.clocks.corrections.iter().enumerate().map(move |(clock, correction)| {
        json!({
            "host": hosts.get(&clock),
            "offset_s": correction.offset.seconds(),
            "drift": correction.drift,
            "uncertainty_s": correction.uncertainty.map(Nanos::seconds),
        })
    })
}

fn operation(places: &Places, operation: &Operation) -> Value {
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
    };
    let Call { rank, site, enter, .. } = operation.call;
    let (peer, bytes) = (fields::peer(operation.peer), operation.bytes.0);
    let what = json!({ "kind": kind, "rank": rank.0, "peer": peer, "tag": operation.tag, "bytes": bytes });
    joined([what, fields::path(places.path(site)), json!({ "at_s": enter.seconds() })])
}

fn waits<'a>(places: &'a Places, trace: &'a Trace) -> impl Iterator<Item = Value> + 'a {
    let mut merged = BTreeMap::<_, WaitTotal>::new();
    for wait in &trace.waits {
        let cause = wait.cause.map(|(rank, site)| (rank, places.path(site)));
        let key =
            (wait.pattern.name(), wait.rank, cause.map(|(rank, _)| rank), places.path(wait.site), cause);
        let add = |sum: &mut WaitTotal| {
            let worst = if wait.worst > sum.worst { *wait } else { *sum };
            *sum = WaitTotal { count: sum.count + wait.count, time: sum.time + wait.time, ..worst };
        };
        merged.entry(key).and_modify(add).or_insert(*wait);
    }
    merged.into_iter().map(|((pattern, rank, cause_rank, path, cause), wait)| {
        joined([
            json!({ "pattern": pattern, "rank": rank.0, "cause_rank": fields::peer(cause_rank) }),
            fields::path(path),
            json!({
                "time_s": wait.time.seconds(),
                "count": wait.count,
                "worst_s": wait.worst.seconds(),
                "worst_at_s": wait.worst_at.seconds(),
                "cause": cause.map(|(_, path)| fields::path(path)),
            }),
        ])
    })
}

fn polling<'a>(places: &'a Places, trace: &'a Trace) -> impl Iterator<Item = Value> + 'a {
    let mut merged = BTreeMap::<_, (u64, Nanos)>::new();
    for polls in &trace.polling {
        let (count, time) = merged.entry((polls.rank, places.path(polls.site))).or_default();
        (*count, *time) = (count.saturating_add(polls.count), *time + polls.time);
    }
    merged.into_iter().map(|((rank, path), (count, time))| {
        joined([
            json!({ "rank": rank.0 }),
            fields::path(path),
            json!({ "count": count, "time_s": time.seconds() }),
        ])
    })
}

fn activity(places: &Places, activity: Activity) -> Value {
    let (name, site) = match activity {
        Activity::ComputingBefore(site) => ("computing_before", site),
        Activity::Inside(site) => ("inside", site),
    };
    joined([json!({ "activity": name }), fields::path(places.path(site))])
}

fn delays<'a>(places: &'a Places, trace: &'a Trace) -> impl Iterator<Item = Value> + 'a {
    causes::delays(places, trace).into_iter().map(|delay| {
        let costs = json!({
            "cost_s": delay.cost().seconds(),
            "short_term_s": delay.short_term.seconds(),
            "long_term_s": delay.long_term.seconds(),
            "time_s": delay.time.seconds(),
            "others_time_s": delay.others_time.map(Nanos::seconds),
        });
        joined([json!({ "rank": delay.rank.0 }), activity(places, delay.activity), costs])
    })
}

fn critical_path(object: &mut Object<impl Write>, places: &Places, trace: Option<&Trace>) -> io::Result<()> {
    object.value("critical_path_s", trace.map(|trace| trace.critical_path.length.seconds()))?;
    let shares = trace.into_iter().flat_map(|trace| causes::critical_path(places, trace));
    let shares = shares.map(|share| {
        let times = json!({ "time_s": share.time.seconds(), "imbalance_s": share.imbalance.seconds() });
        joined([activity(places, share.activity), times])
    });
    object.list("critical_path", shares)?;
    let ranks = trace.into_iter().flat_map(|trace| &trace.critical_path.by_rank);
    let row = |&(rank, time): &(WorldRank, Nanos)| json!({ "rank": rank.0, "time_s": time.seconds() });
    object.list("critical_path_ranks", ranks.map(row))
}
