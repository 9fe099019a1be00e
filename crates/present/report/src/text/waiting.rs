//! What the timelines tell in detail: waits, their causes, the critical path and the queues.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_analysis::words::{self, count, percent, ratio};
use rankscope_analysis::{Analysis, CallPaths, transport};
use rankscope_format::{Nanos, WorldRank};
use rankscope_tables::timelines::{self, ActivityFields};
use rankscope_wait_states::{QueueStatistics, WaitAnalysis, WaitPattern};

use super::SummaryLength;
use super::overview::label;
use super::page::{TextColour, TextPage};
use super::table::{ColumnKind, TextTable};

const ROWS: usize = 12;

fn pattern_name(name: &str) -> String {
    name.replace('_', " ").replace("nxn", "NxN")
}

/// One line for the overview.
pub(super) fn overview(page: &mut TextPage, analysis: &Analysis) {
    let Analysis { trace, profile, .. } = analysis;
    let Some(trace) = trace.as_ref().filter(|trace| trace.waiting() > Nanos::ZERO) else { return };
    let mut patterns = BTreeMap::<_, Nanos>::new();
    trace.waits.iter().for_each(|wait| *patterns.entry(wait.pattern).or_default() += wait.time);
    let mut patterns: Vec<_> = patterns.into_iter().collect();
    patterns.sort_by_key(|&(_, time)| Reverse(time));
    let share = |time| percent(ratio(time, profile.all_time().max(trace.waiting())));
    patterns.retain(|&(_, time)| ratio(time, trace.waiting()) >= 0.02);
    let part =
        |&(pattern, time): &(WaitPattern, Nanos)| format!("{} {}", pattern_name(pattern.name()), share(time));
    let parts = match patterns[..] {
        [(only, _)] => pattern_name(only.name()),
        _ => patterns.iter().take(3).map(part).collect::<Vec<_>>().join(", "),
    };
    let bound = match trace.coverage.is_estimated() {
        true => "an estimated ",
        false if analysis.knows_all_waiting() => "",
        false => "at least ",
    };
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

fn seconds(seconds: f64) -> String {
    words::time(Nanos::from_seconds(seconds))
}

fn waits(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let mut rows = BTreeMap::<_, (f64, BTreeMap<u32, f64>)>::new();
    for wait in timelines::waits(places, trace) {
        let (time, causes) = rows.entry((wait.pattern, wait.path.to_string())).or_default();
        *time += wait.time_s;
        wait.cause_rank.into_iter().for_each(|rank| *causes.entry(rank).or_default() += wait.time_s);
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    let columns = [
        ("Wait", ColumnKind::Name),
        ("In", ColumnKind::Name),
        ("Time", ColumnKind::Number),
        ("Most for", ColumnKind::Number),
    ];
    let mut table = TextTable::new(columns);
    for ((pattern, path), (time, causes)) in rows.into_iter().take(ROWS) {
        let cause =
            causes.into_iter().min_by(|a, b| b.1.total_cmp(&a.1)).map(|(rank, _)| format!("rank {rank}"));
        table.row([pattern_name(pattern), path, seconds(time), cause.unwrap_or_default()]);
    }
    table
}

fn activity(ActivityFields { activity, path }: &ActivityFields) -> String {
    format!("{} {path}", activity.replace('_', " "))
}

fn delays(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let numbers =
        [("Rank", ColumnKind::Number), ("Cost", ColumnKind::Number), ("Passed on", ColumnKind::Extra)];
    let mut table = TextTable::new([("Cause of waiting", ColumnKind::Name)].into_iter().chain(numbers));
    for delay in timelines::delays(places, trace).take(ROWS) {
        let [cost, passed_on] = [delay.cost_s, delay.long_term_s].map(seconds);
        table.row([activity(&delay.activity), delay.rank.to_string(), cost, passed_on]);
    }
    table
}

fn critical_path(places: &CallPaths, trace: &WaitAnalysis) -> TextTable {
    let numbers =
        [("Time", ColumnKind::Number), ("Share", ColumnKind::Number), ("Imbalance", ColumnKind::Extra)];
    let mut table = TextTable::new([("Critical path", ColumnKind::Name)].into_iter().chain(numbers));
    for part in timelines::critical_path(places, trace).take(ROWS) {
        let share = percent(ratio(Nanos::from_seconds(part.time_s), trace.critical_path.length));
        table.row([activity(&part.activity), seconds(part.time_s), share, seconds(part.imbalance_s)]);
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
