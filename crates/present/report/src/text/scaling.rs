//! What runs of several sizes say of a larger one.

use rankscope_analysis::scaling::{GrowingPart, PartGrowth, ScalingFit, ScalingKind};
use rankscope_analysis::words::{self, percent, ratio, time};

use super::SummaryLength;
use super::costs::place;
use super::page::TextLine;
use super::table::{ColumnKind, TextTable};

pub(super) fn sentences(fit: &Result<ScalingFit, String>) -> Vec<String> {
    let fit = match fit {
        Ok(fit) => fit,
        Err(reason) => return vec![format!("No prediction for another size: {reason}.")],
    };
    let scaling = match fit.kind {
        ScalingKind::Mixed => "The runs are between strong and weak scaling".into(),
        kind => format!("The runs are of {} scaling", kind.name()),
    };
    let [efficiency, low, high] = fit.parallel_efficiency.map(percent);
    let prediction = format!(
        "{scaling}. On {} the program would take {} ({} to {}), with a parallel efficiency of {efficiency} ({low} to {high}).",
        words::counted(fit.ranks.into(), "rank"),
        time(fit.duration),
        time(fit.range.0),
        time(fit.range.1),
    );
    let describe = |row: &PartGrowth| {
        let [name, at] = name(row).map(TextLine::plain);
        let law = match row.law.as_str() {
            "constant" => "stays the same".into(),
            "irregular" => "follows no law".into(),
            law => format!("goes as {law}"),
        };
        let share = percent(ratio(row.predicted, fit.duration).min(1.0));
        format!(
            "{name}{}{at}, which {law} and would be {share} of that",
            if at.is_empty() { "" } else { " at " }
        )
    };
    let dominant = match &fit.sites[..] {
        [first @ PartGrowth { part: GrowingPart::Computation, .. }, second, ..] => Some(format!(
            "The largest part is still the {}. Next is {}.",
            describe(first).to_lowercase(),
            describe(second)
        )),
        [first, ..] => Some(format!("The largest part will be {}.", describe(first))),
        [] => None,
    };
    [prediction].into_iter().chain(dominant).collect()
}

fn name(row: &PartGrowth) -> [TextLine; 2] {
    match row.part {
        GrowingPart::Computation => ["Computation".into(), TextLine::default()],
        GrowingPart::Calls(function, at) => {
            [function.into(), at.filter(|&it| *it != Default::default()).map(place).unwrap_or_default()]
        }
        GrowingPart::Code(function) => [function.into(), TextLine::default()],
    }
}

pub(super) fn tables(fit: &ScalingFit, detail: SummaryLength) -> Vec<TextTable> {
    let lists = [
        ("Growth, per rank", &fit.sites),
        ("Growth by function", &fit.functions),
        ("Growth of the code", &fit.code),
    ];
    let table = |(title, rows): (&str, &Vec<PartGrowth>)| {
        let at = format!("At {}", words::count(fit.ranks.into()));
        let names = [title, " ", "Goes as"].map(|title| (title, ColumnKind::Name));
        let mut table = TextTable::new(
            names.into_iter().chain(["Largest run", &at].map(|title| (title, ColumnKind::Number))),
        );
        for row in rows.iter().take(detail.rows(5)) {
            table.row(
                name(row)
                    .into_iter()
                    .chain([row.law.clone(), time(row.measured), time(row.predicted)].map(TextLine::from)),
            );
        }
        table
    };
    lists.into_iter().filter(|(_, rows)| !rows.is_empty()).map(table).collect()
}
