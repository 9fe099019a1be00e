//! How a run divides: into jobs, programs and phases.

use std::cmp::Reverse;

use rankscope_analysis::phases::TimeLoop;
use rankscope_analysis::words::{self, percent, ratio};
use rankscope_analysis::{Analysis, CallPaths, Efficiency};
use rankscope_format::JobSummary;

use super::SummaryLength;
use super::page::{TextColour, TextPage};
use super::table::{ColumnKind, TextTable};

/// A phase with less of the run is not on the first screen.
const NOTICEABLE: f64 = 0.02;

/// The jobs with the most core-seconds, in the order of start.
pub(super) fn jobs(page: &mut TextPage, Analysis { run, .. }: &Analysis, detail: SummaryLength) {
    if run.jobs.len() < 2 {
        return;
    }
    let mut shown: Vec<_> = run.jobs.iter().collect();
    shown.sort_by_key(|job| (job.number != run.job, job.is_complete, Reverse(job.core_time())));
    let others = shown.split_off(shown.len().min(detail.rows(6)));
    shown.sort_by_key(|job| job.number);
    let all_time: f64 = run.jobs.iter().map(|job| job.core_time().seconds()).sum();
    let share = |jobs: &[&JobSummary]| {
        percent(
            jobs.iter().map(|job| job.core_time().seconds()).sum::<f64>() / all_time.max(f64::MIN_POSITIVE),
        )
    };
    let numbers = ["Ranks", "Time", "Core time"].map(|title| (title, ColumnKind::Number));
    let mut table = TextTable::new([("Job", ColumnKind::Name)].into_iter().chain(numbers));
    for job in shown {
        let name =
            format!("{}{} {}", job.number, if job.is_complete { "" } else { " (unfinished)" }, job.command);
        table.row([name, words::count(job.ranks.into()), words::time(job.duration), share(&[job])]);
    }
    page.lines(table.lines(page.style.width));
    let more = match others.len() {
        0 => String::new(),
        more => format!(
            "{} more, with {} of the core time, are in --json. ",
            words::count(more as u64),
            share(&others)
        ),
    };
    page.paragraph("", TextColour::Faint, &format!("{more}This is job {}; for another: --job N", run.job));
}

fn efficiency_cells(efficiency: Option<Efficiency>) -> [String; 2] {
    efficiency.map(|it| [it.parallel, it.load_balance].map(percent)).unwrap_or_default()
}

const EFFICIENCY_COLUMNS: [(&str, ColumnKind); 2] =
    [("Efficiency", ColumnKind::Number), ("Balance", ColumnKind::Extra)];

pub(super) fn programs(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    if analysis.run.programs.len() < 2 {
        return;
    }
    let mut table = TextTable::new([("Program", ColumnKind::Name)].into_iter().chain(EFFICIENCY_COLUMNS));
    for program in rankscope_analysis::programs::of(analysis).into_iter().take(detail.rows(6)) {
        let [parallel, balance] = efficiency_cells(program.efficiency);
        table.row([format!("{}, {}", program.name, words::ranks(program.ranks)), parallel, balance]);
    }
    page.lines(table.lines(page.style.width));
}

pub(super) fn phases(page: &mut TextPage, Analysis { phases, places, .. }: &Analysis, detail: SummaryLength) {
    let Some(end) = phases.all.last().map(|last| last.to) else { return };
    let mut shown: Vec<_> = phases.all.iter().zip(1..).collect();
    shown.retain(|(phase, _)| {
        detail == SummaryLength::Full || ratio(phase.to - phase.from, end) >= NOTICEABLE
    });
    shown.sort_by_key(|(phase, _)| phase.from - phase.to);
    shown.truncate(detail.rows(4));
    let main_loop = shown.iter().find_map(|&(phase, number)| Some((phase.time_loop.as_ref()?, number)));
    let Some((main_loop, main_number)) = main_loop else { return };
    if end < rankscope_analysis::findings::SHORTEST_RUN {
        return;
    }
    shown.sort_by_key(|&(_, number)| number);
    let has_table = shown.len() > 1 || detail == SummaryLength::Full;
    if has_table {
        let numbers = ["From", "Time", "Iterations"].map(|title| (title, ColumnKind::Number));
        let columns =
            [("Phase, for --phase N", ColumnKind::Name)].into_iter().chain(numbers).chain(EFFICIENCY_COLUMNS);
        let mut table = TextTable::new(columns);
        for (phase, number) in shown {
            let iterations =
                phase.time_loop.as_ref().map(|it| words::count(it.iterations)).unwrap_or_default();
            let ([from, time], [parallel, balance]) =
                ([phase.from, phase.to - phase.from].map(words::time), efficiency_cells(phase.efficiency));
            table.row([format!("{number} {}", phase.kind), from, time, iterations, parallel, balance]);
        }
        page.lines(table.lines(page.style.width));
    }
    let name = if has_table { format!("Phase {main_number}") } else { "The time loop".into() };
    let mut facts = loop_facts(main_loop, places);
    if detail == SummaryLength::Full {
        facts.push(format!("its iterations are counted by {}", places.path(main_loop.counted_by)));
    }
    if !facts.is_empty() {
        page.paragraph("", TextColour::Plain, &format!("{name}: {}.", facts.join("; ")));
    }
}

/// A clause on a loop's drift, and one on each of its costliest periodic calls.
pub fn loop_facts(time_loop: &TimeLoop, places: &CallPaths) -> Vec<String> {
    let drift = time_loop.drift().map(|(early, late)| {
        format!("an iteration takes {} at first and {} in the end", words::time(early), words::time(late))
    });
    let mut periodic: Vec<_> = time_loop.periodic.iter().collect();
    periodic.sort_by_key(|call| Reverse(call.time));
    let periodic = periodic.into_iter().take(2).map(|call| {
        format!(
            "every {} iterations, {} and the work before it take {}",
            words::count((time_loop.iterations as f64 / call.count as f64).round() as u64),
            places.path(call.site),
            words::time(call.time.divided(call.count as usize)),
        )
    });
    drift.into_iter().chain(periodic).collect()
}
