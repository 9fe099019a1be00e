//! The time outside MPI: the threads' states, and the hottest functions.

use rankscope_analysis::Analysis;
use rankscope_analysis::code::CodeProfile;
use rankscope_analysis::words::{self, percent, ratio};
use rankscope_format::{Nanos, ThreadState};

use super::SummaryLength;
use super::overview::label;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};

/// `81% running, 19% in file access`. `None` if there was no such time.
pub fn thread_states(code: &CodeProfile) -> Option<String> {
    let (times, names) =
        (code.times(), ["running", "without a core", "in file access", "blocked", "idle in OpenMP"]);
    let whole = Some(times.working() + times[ThreadState::Idle]).filter(|&whole| whole > Nanos::ZERO)?;
    let shares = ThreadState::ALL.iter().zip(names).map(|(&state, name)| (ratio(times[state], whole), name));
    Some(
        shares
            .filter(|&(share, _)| share >= 0.005)
            .map(|(share, name)| format!("{} {name}", percent(share)))
            .collect::<Vec<_>>()
            .join(", "),
    )
}

/// What the processor's counters say.
pub fn hardware_counts(code: &CodeProfile) -> String {
    code.counts().map_or("instructions a cycle and cache misses are unavailable".into(), |counts| {
        let [cycles, instructions, misses] =
            [counts.cycles, counts.instructions.max(1), counts.cache_misses].map(|count| count as f64);
        format!(
            "{:.2} instructions a cycle, {:.1} cache misses for each thousand instructions",
            instructions / cycles,
            1e3 * misses / instructions
        )
    })
}

/// Two lines for the overview.
pub(super) fn overview(page: &mut TextPage, analysis: &Analysis) {
    if let Some((code, states)) = analysis.code.as_ref().and_then(|code| Some((code, thread_states(code)?))) {
        page.paragraph(label("Outside MPI"), TextColour::Plain, &states);
        page.paragraph(
            label(""),
            if code.counts().is_some() { TextColour::Plain } else { TextColour::Faint },
            &hardware_counts(code),
        );
    }
}

pub(super) fn hottest(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let Some(code) = &analysis.code else { return };
    let mut table = TextTable::new([
        ("Hottest outside MPI", ColumnKind::Name),
        (" ", ColumnKind::Name),
        ("Own time", ColumnKind::Number),
        ("Share", ColumnKind::Number),
        ("With callees", ColumnKind::Extra),
    ]);
    for row in code.functions.iter().filter(|row| row.own > Nanos::ZERO).take(detail.rows(5)) {
        let function = code.names.function(row.line);
        let module = || {
            function
                .module
                .rsplit('/')
                .next()
                .filter(|name| !function.name.starts_with(name))
                .unwrap_or_default()
                .to_owned()
        };
        let place = TextLine::new(TextColour::Faint, code.names.source(row.line).unwrap_or_else(module));
        let numbers =
            [words::time(row.own), percent(ratio(row.own, code.times().working())), words::time(row.total)];
        table.row([TextLine::from(&function.name), place].into_iter().chain(numbers.map(TextLine::from)));
    }
    page.lines(table.lines(page.style.width));
}
