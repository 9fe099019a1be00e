//! The program's own regions.

use std::cmp::Reverse;

use rankscope_analysis::Analysis;
use rankscope_analysis::regions::{RegionTotals, is_partial};
use rankscope_analysis::words::{self, percent, ratio};
use rankscope_format::{Bytes, Nanos, Run};

use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};
use super::{SummaryLength, TerminalStyle, code, costs, findings, traffic, waiting};

pub(super) fn write(page: &mut TextPage, Analysis { run, regions, .. }: &Analysis, detail: SummaryLength) {
    let Some(regions) = regions else {
        let text = "The program marks regions of its own. Their totals come from the timelines, which were not read.";
        return page.paragraph("", TextColour::Faint, text);
    };
    let mut shown: Vec<_> = regions.iter().collect();
    shown.sort_by_key(|totals| Reverse(totals.sum(|rank| rank.time)));
    shown.truncate(detail.rows(6));
    table(page, run, &shown);
    if !shown.is_empty() {
        let more = match regions.len() - shown.len() {
            0 => String::new(),
            more => format!("{} more are in --json. ", words::count(more as u64)),
        };
        page.paragraph(
            "",
            TextColour::Faint,
            &format!("{more}For one region's calls and traffic: --region NAME"),
        );
    }
}

/// One region. `analysis` is that of the run narrowed to its calls, and `stays` that of the time spent in it.
pub fn region(
    analysis: &Analysis,
    stays: &Analysis,
    region: &RegionTotals,
    style: TerminalStyle,
    detail: SummaryLength,
) -> String {
    let mut page = TextPage::new(style);
    table(&mut page, analysis.run, &[region]);
    for section in [findings::list, code::hottest, waiting::tables] {
        page.gap();
        section(&mut page, stays, detail);
    }
    for section in [costs::functions, costs::sites, traffic::write] {
        page.gap();
        section(&mut page, analysis, detail);
    }
    page.finish()
}

fn table(page: &mut TextPage, run: &Run, regions: &[&RegionTotals]) {
    let numbers = ["Time", "In MPI", "Count"].map(|title| (title, ColumnKind::Number));
    let extras = ["Calls", "Sent", "Most", "On rank"].map(|title| (title, ColumnKind::Extra));
    let mut table =
        TextTable::new([("Region, all ranks", ColumnKind::Name)].into_iter().chain(numbers).chain(extras));
    for totals in regions {
        let (region, count) = (&run.regions[totals.region], words::count(totals.sum(|rank| rank.count)));
        let Some(longest) = totals.longest().filter(|_| !region.is_instant) else {
            table.row([region.name.as_str(), "", "", &count]);
            continue;
        };
        let (time, sent): (Nanos, Bytes) =
            (totals.sum(|rank| rank.time), totals.sum(|rank| rank.calls.bytes));
        table.row([
            region.name.clone(),
            words::time(time),
            percent(ratio(totals.sum(|rank| rank.mpi), time)),
            count,
            words::count(totals.sum(|rank| rank.calls.count)),
            if sent == Bytes::ZERO { String::new() } else { words::size(sent) },
            words::time(longest.time),
            longest.rank.to_string(),
        ]);
    }
    page.lines(table.lines(page.style.width));
    for text in caveats(run, regions) {
        page.paragraph(TextLine::new(TextColour::Warning, "Note: "), TextColour::Plain, &text);
    }
}

pub(super) fn caveats(run: &Run, regions: &[&RegionTotals]) -> Vec<String> {
    let mut caveats = Vec::new();
    if !run.regions.is_empty() && run.ranks.iter().any(is_partial) {
        let ranks = words::ranks(run.ranks.iter().filter(|rank| is_partial(rank)).map(|rank| rank.rank));
        caveats.push(format!(
            "the totals of regions are partial: they come from the timeline, which is stopped, paused or damaged on {ranks}."
        ));
    }
    if !run.regions.is_empty() && run.ranks.len() < run.world_size as usize {
        caveats.push("the totals of regions are partial: some ranks left no record.".into());
    }
    for totals in regions {
        let name = &run.regions[totals.region].name;
        if let open @ 1.. = totals.sum(|rank| rank.unbalanced.never_ended) {
            let times = words::counted(open, "time");
            caveats.push(format!(
                "\"{name}\" was begun and not ended {times}, and counts until the rank's end."
            ));
        }
        if let stray @ 1.. = totals.sum(|rank| rank.unbalanced.never_begun) {
            let times = words::counted(stray, "time");
            caveats.push(format!("\"{name}\" was ended {times} by a thread that had not begun it."));
        }
    }
    caveats
}
