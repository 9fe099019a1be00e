//! The table of a gate's checks.

use rankscope_analysis::gate::{Gate, GateCheck, GateMeasure};
use rankscope_analysis::words;
use rankscope_format::{Bytes, Nanos};

use super::diff::label;
use super::page::{TextColour, TextLine};
use super::table::{ColumnKind, TextTable};

/// Empty if there is neither a limit nor more than one run a side.
pub(super) fn checks(gate: &Gate) -> TextTable {
    let after = gate.checks.first().map_or(1, |check| check.runs.len());
    let has_repeats = gate.baseline.len() + after > 2;
    let title = if has_repeats {
        format!("Medians of {} and {after} runs", gate.baseline.len())
    } else {
        "Gate".into()
    };
    let numbers = ["Before", "After", "Change", "Noise", "Limit"].map(|title| (title, ColumnKind::Number));
    let mut table = TextTable::new(
        [(title.as_str(), ColumnKind::Name)]
            .into_iter()
            .chain(numbers)
            .chain([("Verdict", ColumnKind::Name)]),
    );
    for check @ GateCheck { measure, change, limit, runs } in
        gate.checks.iter().filter(|it| has_repeats || it.limit.is_some())
    {
        let value = |value: f64| match measure {
            GateMeasure::Duration => words::time(Nanos::from_seconds(value)),
            GateMeasure::Efficiency => words::percent(value),
            GateMeasure::Calls => words::count(value as u64),
            GateMeasure::Bytes => words::size(Bytes(value as u64)),
        };
        let (sign, unit) =
            if *measure == GateMeasure::Efficiency { (-100.0, " points") } else { (100.0, "%") };
        let amount =
            |share: Option<f64>| share.map_or(String::new(), |share| format!("{:.1}{unit}", share * 100.0));
        let [before, after, difference] = change.map_or(["unknown", "unknown", ""].map(String::from), |it| {
            let difference = if it.worse_by.is_finite() {
                format!("{:+.1}{unit}", sign * it.worse_by + 0.0)
            } else {
                "new".into()
            };
            [value(it.before), value(it.after), difference]
        });
        let which = if gate.checks.len() > GateMeasure::ALL.len() {
            format!(" of {}", label(runs.start))
        } else {
            String::new()
        };
        let cells = [
            words::capitalised(measure.name()) + &which,
            before,
            after,
            difference,
            amount(change.and_then(|it| it.noise)),
            amount(*limit),
        ];
        let verdict = limit.map(|_| {
            if check.fails() {
                TextLine::new(TextColour::Bad, "fails")
            } else {
                TextLine::new(TextColour::Good, "passes")
            }
        });
        table.row(cells.map(TextLine::from).into_iter().chain(verdict));
    }
    table
}
