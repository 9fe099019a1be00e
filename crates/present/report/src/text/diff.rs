//! What changed between runs.

use rankscope_analysis::compare::{ComparedRow, Comparison, per_rank};
use rankscope_analysis::gate::Gate;
use rankscope_analysis::scaling::{ScalingFit, ScalingKind};
use rankscope_analysis::words::{self, percent};
use rankscope_analysis::{Analysis, Efficiency, SourcePlace, is_outside_span};
use rankscope_format::Nanos;

use super::costs::place;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};
use super::{SummaryLength, TerminalStyle};

/// Smaller changes are not coloured.
const NOISE: f64 = 0.02;

/// If the gate has several runs a side, `comparison` has the median run of each.
pub fn diff(
    comparison: &Comparison,
    gate: &Gate,
    fit: Option<&Result<ScalingFit, String>>,
    style: TerminalStyle,
    detail: SummaryLength,
) -> String {
    let mut page = TextPage::new(style);
    names(comparison).for_each(|name| page.line(name.fitted(style.width)));
    gate.remarks.iter().for_each(|remark| page.paragraph("", TextColour::Warning, remark));
    for table in tables(comparison, gate, fit, detail) {
        page.gap();
        page.lines(table.lines(style.width));
    }
    for sentence in fit.into_iter().flat_map(super::scaling::sentences) {
        page.gap();
        page.paragraph("", TextColour::Plain, &sentence);
    }
    page.finish()
}

/// The same for a pull request, under the gate's verdict.
pub fn diff_markdown(
    comparison: &Comparison,
    gate: &Gate,
    fit: Option<&Result<ScalingFit, String>>,
    detail: SummaryLength,
) -> String {
    let verdict = match (gate.is_set, gate.failures.is_empty()) {
        (false, _) => "comparison",
        (true, true) => "passed",
        (true, false) => "failed",
    };
    let predicted = fit.map(super::scaling::sentences).unwrap_or_default();
    let sentences = gate
        .failures
        .iter()
        .map(|(_, sentence)| sentence)
        .chain(&gate.remarks)
        .chain(&predicted)
        .map(TextLine::from);
    let items: String =
        sentences.chain(names(comparison)).map(|line| format!("- {}\n", line.markdown())).collect();
    let tables = tables(comparison, gate, fit, detail).filter_map(TextTable::markdown);
    [format!("### rankscope: {verdict}\n"), items].into_iter().chain(tables).collect::<Vec<_>>().join("\n")
}

fn names(comparison: &Comparison) -> impl Iterator<Item = TextLine> {
    comparison.runs.iter().enumerate().map(|(index, Analysis { run, .. })| {
        TextLine::new(TextColour::Bold, label(index))
            .add(TextColour::Plain, format!("  {}", run.path.display()))
            .add(
                TextColour::Warning,
                run.made_by.label().map_or(String::new(), |label| format!(" ({label})")),
            )
            .add(TextColour::Bad, if run.is_complete() { "" } else { " (incomplete)" })
            .add(TextColour::Faint, format!("  {}", run.command))
    })
}

fn tables(
    comparison: &Comparison,
    gate: &Gate,
    fit: Option<&Result<ScalingFit, String>>,
    detail: SummaryLength,
) -> impl Iterator<Item = TextTable> {
    let functions = comparison.functions.iter().filter(|row| !is_outside_span(row.key));
    let sites = comparison
        .sites
        .iter()
        .filter(|row| !is_outside_span(row.key.0) && *row.key.1 != SourcePlace::default());
    let (rows, fit) = (detail.rows(8), fit.and_then(|fit| fit.as_ref().ok()));
    let last = comparison.runs.len() - 1;
    let headings: Vec<_> = (0..=last).map(label).chain([format!("A to {}", label(last))]).collect();
    let tables = [
        Some(super::gate::checks(gate)),
        Some(overall(comparison, &headings)),
        (comparison.differ_in_size() && fit.is_none_or(|fit| fit.kind != ScalingKind::Weak))
            .then(|| scaling(comparison)),
        Some(changes(comparison, &headings, "Function, per rank", functions.take(rows), |&name| {
            [name.into(), TextLine::default()]
        })),
        Some(changes(comparison, &headings, "Call site, per rank", sites.take(rows), |&(name, at)| {
            [name.into(), place(at)]
        })),
    ];
    tables.into_iter().flatten().chain(fit.map(|fit| super::scaling::tables(fit, detail)).unwrap_or_default())
}

/// `A` to `Z`, then numbers.
pub(super) fn label(index: usize) -> String {
    ('A'..='Z').nth(index).map_or_else(|| (index + 1).to_string(), String::from)
}

/// The main figures of two runs that go by these `names`.
pub(super) fn beside(page: &mut TextPage, comparison: &Comparison, names: [&str; 2]) {
    let headings = [names[0], names[1], "Change"].map(String::from);
    page.lines(overall(comparison, &headings).lines(page.style.width));
    page.gap();
    let functions = comparison.functions.iter().filter(|row| !is_outside_span(row.key)).take(5);
    let functions = changes(comparison, &headings, "Function, per rank", functions, |&name| {
        [name.into(), TextLine::default()]
    });
    page.lines(functions.lines(page.style.width));
}

/// `headings` are those of the runs, and then that of the change. Runs in the middle may be left out.
fn columns(headings: &[String], title: &str) -> Vec<(String, ColumnKind)> {
    let kind =
        |index| if (1..headings.len() - 2).contains(&index) { ColumnKind::Extra } else { ColumnKind::Number };
    let figures = headings.iter().enumerate().map(|(index, heading)| (heading.clone(), kind(index)));
    [(title.into(), ColumnKind::Name), (" ".into(), ColumnKind::Name)].into_iter().chain(figures).collect()
}

fn ink(worse_by: f64) -> TextColour {
    match worse_by {
        NOISE.. => TextColour::Warning,
        _ if worse_by <= -NOISE => TextColour::Good,
        _ => TextColour::Plain,
    }
}

/// Each run's time, then the change from the first to the last.
fn times(times: Vec<Nanos>) -> impl Iterator<Item = TextLine> {
    let (before, after) = (times[0], times[times.len() - 1]);
    let share = words::ratio(after - before, before);
    let sign = if after > before { "+" } else { "-" };
    let amount = format!("{sign}{}", words::time(Nanos((after - before).0.saturating_abs())));
    let change = match (before, after) {
        _ if before == after => "same".into(),
        (Nanos::ZERO, _) => TextLine::new(TextColour::Warning, format!("{amount} {:>6}", "new")),
        (_, Nanos::ZERO) => TextLine::new(TextColour::Good, format!("{amount} {:>6}", "gone")),
        _ if share >= 9.0 => {
            TextLine::new(TextColour::Warning, format!("{amount} {:>6}", format!("x{:.0}", share + 1.0)))
        }
        _ => TextLine::new(ink(share), format!("{amount} {:>6}", format!("{sign}{}", percent(share.abs())))),
    };
    times.into_iter().map(|time| words::time(time).into()).chain([change])
}

fn overall(comparison: &Comparison, headings: &[String]) -> TextTable {
    let runs = comparison.runs;
    let mut table = TextTable::new(columns(headings, "Run"));
    let named = |name: &str| [TextLine::from(name), TextLine::default()].into_iter();
    table.row(named("Ranks").chain(runs.iter().map(|each| words::count(each.run.world_size.into()).into())));
    let mut time =
        |name, of: fn(&Analysis) -> Nanos| table.row(named(name).chain(times(runs.iter().map(of).collect())));
    time("Duration", |each| each.profile.duration);
    time("Computation, per rank", |each| per_rank(each, each.profile.computation()));
    time("In MPI, per rank", |each| per_rank(each, each.profile.mpi()));
    let mut efficiency = |name, of: fn(Efficiency) -> f64| {
        let values: Vec<_> = runs.iter().map(|each| each.efficiency.map(of)).collect();
        let change = values[0].zip(values[values.len() - 1]).map(|(before, after)| {
            TextLine::new(ink(before - after), format!("{:+.1} points", (after - before) * 100.0))
        });
        table.row(
            named(name).chain(values.into_iter().map(|value| known(value, percent).into())).chain(change),
        );
    };
    efficiency("Parallel efficiency", |each| each.parallel);
    efficiency("  load balance", |each| each.load_balance);
    efficiency("  communication", |each| each.communication);
    table
}

fn known(value: Option<f64>, text: impl FnOnce(f64) -> String) -> String {
    value.map_or_else(|| "unknown".into(), text)
}

fn scaling(comparison: &Comparison) -> TextTable {
    let numbers = ["Ranks", "Duration", "Speedup", "Of ideal"].map(|title| (title, ColumnKind::Number));
    let factors = ["Parallel", "Computation"].map(|title| (title, ColumnKind::Extra));
    let mut table =
        TextTable::new([("Strong scaling", ColumnKind::Name)].into_iter().chain(numbers).chain(factors));
    let mut runs: Vec<_> = comparison.runs.iter().enumerate().collect();
    runs.sort_by_key(|(_, each)| each.run.world_size);
    for (index, each) in runs {
        let scaling = comparison.scaling(index);
        table.row([
            label(index),
            words::count(each.run.world_size.into()),
            words::time(each.profile.duration),
            known(scaling.speedup, |speedup| format!("{speedup:.2}")),
            known(scaling.efficiency, percent),
            known(each.efficiency.map(|efficiency| efficiency.parallel), percent),
            known(scaling.computation, percent),
        ]);
    }
    table
}

fn changes<'a, Key: 'a>(
    comparison: &Comparison,
    headings: &[String],
    title: &str,
    rows: impl Iterator<Item = &'a ComparedRow<Key>>,
    name: impl Fn(&Key) -> [TextLine; 2],
) -> TextTable {
    let mut table =
        TextTable::new(columns(headings, title).into_iter().chain([("Calls".into(), ColumnKind::Extra)]));
    for row in rows {
        let by_run = || comparison.runs.iter().zip(&row.totals);
        let counts: Vec<_> =
            by_run().map(|(run, totals)| totals.count.div_ceil(run.run.ranks.len() as u64)).collect();
        let calls = match (counts[0], counts[counts.len() - 1]) {
            (before, after) if before == after => words::count(after),
            (before, after) => format!("{} -> {}", words::count(before), words::count(after)),
        };
        let times = times(by_run().map(|(run, totals)| per_rank(run, totals.time)).collect());
        table.row(name(&row.key).into_iter().chain(times).chain([calls.into()]));
    }
    table
}
