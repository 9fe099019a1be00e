//! What the timelines tell in detail: waits, their causes, the critical path and the queues.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_analysis::words::{self, count, percent, ratio};
use rankscope_analysis::{Analysis, CallPaths, causes, transport};
use rankscope_format::{Nanos, WorldRank};
use rankscope_wait_states::{Activity, QueueStatistics, WaitAnalysis, WaitPattern};

use super::SummaryLength;
use super::overview::label;
use super::page::{TextColour, TextPage};
use super::table::{ColumnKind, TextTable};

const ROWS: usize = 12;

fn pattern_name(pattern: WaitPattern) -> String {
    pattern.name().replace('_', " ").replace("nxn", "NxN")
}

/// One line for the overview.
pub(super) fn overview(page: &mut TextPage, analysis: &Analysis) {
    let Analysis { trace, profile, .. } = analysis;
    let Some(trace) = trace.as_ref().filter(|trace| trace.waiting() > Nanos::ZERO) else { return };
    let mut patterns = BTreeMap::<_, Nanos>::new();
    trace.waits.iter().for_each(|wait| *patterns.entry(wait.pattern).or_default() += wait.time);
    let mut patterns: Vec<_> = patterns.into_iter().collect();
    patterns.sort_by_key(|&(_, time)| Reverse(time));
    let share = |time| percent(ratio(time, profile.recorded()));
    patterns.retain(|&(_, time)| ratio(time, trace.waiting()) >= 0.02);
    let part = |&(pattern, time): &(WaitPattern, Nanos)| format!("{} {}", pattern_name(pattern), share(time));
    let parts = match patterns[..] {
        [(only, _)] => pattern_name(only),
        _ => patterns.iter().take(3).map(part).collect::<Vec<_>>().join(", "),
    };
    let bound = if analysis.knows_all_waiting() { "" } else { "at least " };
    let text = format!("{bound}{} of all time: {parts}", share(trace.waiting()));
    page.paragraph(label("Waiting"), TextColour::Plain, &text);
}

pub(super) fn tables(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let Some(trace) = analysis.trace.as_ref().filter(|_| detail == SummaryLength::Full) else { return };
    for table in [waits, delays, critical_path] {
        page.lines(table(&analysis.places, trace).lines(page.style.width));
        page.gap();
    }
}

fn waits(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let mut rows = BTreeMap::<_, (Nanos, BTreeMap<WorldRank, Nanos>)>::new();
    for wait in &trace.waits {
        let (time, causes) = rows.entry((wait.pattern, places.path(wait.site))).or_default();
        *time += wait.time;
        wait.cause.into_iter().for_each(|(rank, _)| *causes.entry(rank).or_default() += wait.time);
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, (time, _))| Reverse(*time));
    let columns = [
        ("Wait", ColumnKind::Name),
        ("In", ColumnKind::Name),
        ("Time", ColumnKind::Number),
        ("Most for", ColumnKind::Number),
    ];
    let mut table = TextTable::new(columns);
    for ((pattern, path), (time, causes)) in rows.into_iter().take(ROWS) {
        let cause =
            causes.into_iter().min_by_key(|&(_, time)| Reverse(time)).map(|(rank, _)| format!("rank {rank}"));
        table.row([pattern_name(pattern), path.to_string(), words::time(time), cause.unwrap_or_default()]);
    }
    table
}

fn activity(places: &CallPaths, activity: Activity) -> String {
    match activity {
        Activity::ComputingBefore(site) => format!("computing before {}", places.path(site)),
        Activity::Inside(site) => format!("inside {}", places.path(site)),
    }
}

fn delays(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let numbers =
        [("Rank", ColumnKind::Number), ("Cost", ColumnKind::Number), ("Passed on", ColumnKind::Extra)];
    let mut table = TextTable::new([("Cause of waiting", ColumnKind::Name)].into_iter().chain(numbers));
    for delay in causes::delays(places, trace).into_iter().take(ROWS) {
        let [cost, passed_on] = [delay.cost(), delay.long_term].map(words::time);
        table.row([activity(places, delay.activity), delay.rank.to_string(), cost, passed_on]);
    }
    table
}

fn critical_path(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let numbers =
        [("Time", ColumnKind::Number), ("Share", ColumnKind::Number), ("Imbalance", ColumnKind::Extra)];
    let mut table = TextTable::new([("Critical path", ColumnKind::Name)].into_iter().chain(numbers));
    for part in causes::critical_path(places, trace).into_iter().take(ROWS) {
        let share = percent(ratio(part.time, trace.critical_path.length));
        table.row([
            activity(places, part.activity),
            words::time(part.time),
            share,
            words::time(part.imbalance),
        ]);
    }
    table
}

/// The queues as the timelines imply them, beside what the library says of its own.
pub(super) fn queues(page: &mut TextPage, Analysis { run, trace, .. }: &Analysis, detail: SummaryLength) {
    if detail == SummaryLength::Screen && run.variables.is_empty() {
        return;
    }
    let queues = trace.as_ref().map_or(&[][..], |trace| &trace.queues);
    let sum = |of: fn(&QueueStatistics) -> u64| queues.iter().map(of).sum::<u64>();
    if let messages @ 1.. = sum(|queues| queues.messages) {
        let text = format!(
            "{} of {} messages were sent before their receive was posted",
            count(sum(|queues| queues.early_messages)),
            count(messages),
        );
        page.paragraph(label("Early"), TextColour::Plain, &text);
    }
    let mut table = TextTable::new([
        ("Queues and MPI_T variables", ColumnKind::Name),
        ("Largest", ColumnKind::Number),
        ("On rank", ColumnKind::Number),
    ]);
    let mut row = |name: &str, largest: Option<(WorldRank, u64)>| match largest {
        Some((rank, value)) => table.row([name.into(), count(value), rank.to_string()]),
        None => table.row([name, "unavailable"]),
    };
    let deepest = |of: fn(&QueueStatistics) -> u64| {
        queues.iter().map(|each| (each.rank, of(each))).min_by_key(|&(_, depth)| Reverse(depth))
    };
    row("unexpected messages, from the timeline", deepest(|queues| queues.most_unexpected));
    row("posted receives, from the timeline", deepest(|queues| queues.most_posted));
    transport::variables(run)
        .into_iter()
        .take(detail.rows(12))
        .for_each(|variable| row(variable.name, variable.largest));
    if run.variables.is_empty() {
        row("the library's own, which `run --transport` samples", None);
    }
    page.lines(table.lines(page.style.width));
}
