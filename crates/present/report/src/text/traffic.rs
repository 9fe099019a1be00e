//! Who talked to whom, and in what sizes.

use std::collections::BTreeSet;

use rankscope_analysis::traffic::{TrafficMatrix, heaviest_pairs};
use rankscope_analysis::{Analysis, RunProfile, words};
use rankscope_format::{Bytes, CallTotals, Run, SizeBin, TrafficKind};

use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};
use super::{SummaryLength, TerminalStyle};

const KINDS: [(TrafficKind, &str); 4] = [
    (TrafficKind::P2p, "point to point"),
    (TrafficKind::Collective, "collective"),
    (TrafficKind::Rma, "one-sided"),
    (TrafficKind::Io, "file"),
];

pub(super) fn write(page: &mut TextPage, Analysis { run, profile, .. }: &Analysis, detail: SummaryLength) {
    let width = page.style.width;
    let mut left = kinds(profile).lines(width);
    let pairs = pairs(run, detail.rows(4)).lines(width);
    if !pairs.is_empty() {
        left.push(TextLine::default());
        left.extend(pairs);
    }
    let blocks = if detail == SummaryLength::Full { (width as u32 / 2 - 6).min(32) } else { 12 };
    page.beside(left, heat_map(&TrafficMatrix::of(run, blocks), page.style));
    if detail == SummaryLength::Full {
        page.gap();
        page.lines(sizes(profile).lines(width));
    }
}

fn bins(profile: &RunProfile, kind: TrafficKind) -> impl Iterator<Item = (SizeBin, CallTotals)> {
    profile.sizes.iter().filter(move |((of, _), _)| *of == kind).map(|(&(_, bin), &totals)| (bin, totals))
}

fn kinds(profile: &RunProfile) -> TextTable {
    let numbers = ["Count", "Bytes", "Mean"].map(|title| (title, ColumnKind::Number));
    let mut table = TextTable::new([("Traffic", ColumnKind::Name)].into_iter().chain(numbers));
    for (kind, name) in KINDS {
        let mut sum = CallTotals::default();
        bins(profile, kind).for_each(|(_, totals)| sum += totals);
        if let Some(mean) = sum.bytes.0.checked_div(sum.count) {
            table.row([
                name.into(),
                words::count(sum.count),
                words::size(sum.bytes),
                words::size(Bytes(mean)),
            ]);
        }
    }
    table
}

fn pairs(run: &Run, wanted: usize) -> TextTable {
    let mut table = TextTable::new([
        ("Heaviest pairs", ColumnKind::Name),
        ("Count", ColumnKind::Number),
        ("Bytes", ColumnKind::Number),
    ]);
    for pair in heaviest_pairs(run, wanted) {
        let kind = if pair.kind == TrafficKind::Rma { " one-sided" } else { "" };
        let name = TextLine::from(format!("{} -> {}", pair.origin, pair.target)).add(TextColour::Faint, kind);
        table.row([name, words::count(pair.messages).into(), words::size(pair.bytes).into()]);
    }
    table
}

fn sizes(profile: &RunProfile) -> TextTable {
    let numbers = ["From", "Count", "Bytes"].map(|title| (title, ColumnKind::Number));
    let mut table = TextTable::new(
        [("Sizes", ColumnKind::Name)].into_iter().chain(numbers).chain([(" ", ColumnKind::Name)]),
    );
    for (kind, mut name) in KINDS {
        let most = bins(profile, kind).map(|(_, totals)| totals.count).max().unwrap_or(1);
        for (bin, totals) in bins(profile, kind) {
            let bar = "#".repeat((totals.count as f64 / most as f64 * 20.0).ceil() as usize);
            let name = std::mem::take(&mut name).into();
            table.row([
                name,
                words::size(bin.smallest()),
                words::count(totals.count),
                words::size(totals.bytes),
                bar,
            ]);
        }
    }
    table
}

/// Each shade stands for a quarter of the bytes of the next, so that light traffic still shows.
fn heat_map(matrix: &TrafficMatrix, style: TerminalStyle) -> Vec<TextLine> {
    const COLOURS: [u8; 4] = [67, 72, 178, 160];
    let largest = matrix.largest();
    if largest == Bytes::ZERO || matrix.rows.len() < 2 {
        return Vec::new();
    }
    let shades =
        if style.unicode { ["░░", "▒▒", "▓▓", "██"] } else { ["- ", "+ ", "* ", "# "] };
    let shade = |level: usize| TextLine::new(TextColour::Palette(COLOURS[level]), shades[level]);
    let bounds = [largest.0 / 64, largest.0 / 16, largest.0 / 4, largest.0];
    let level = |bytes: &Bytes| (bytes.0 > 0).then(|| bounds.partition_point(|&bound| bound < bytes.0));
    let cell = |bytes| level(bytes).map_or_else(|| TextLine::new(TextColour::Faint, ". "), shade);
    let first_rank = |block: usize| (block as u32 * matrix.ranks_per_block).to_string();
    let margin = first_rank(matrix.rows.len() - 1).len();

    let mut axis = TextLine::default();
    for block in (0..matrix.rows.len()).step_by(margin / 2 + 1) {
        axis = axis.padded(margin + 1 + 2 * block).add(TextColour::Faint, first_rank(block));
    }
    let mut lines = vec![TextLine::new(TextColour::Bold, "Bytes from row to column"), axis];
    for (block, row) in matrix.rows.iter().enumerate() {
        let label = TextLine::new(TextColour::Faint, format!("{:>margin$} ", first_rank(block)));
        lines.push(row.iter().map(cell).fold(label, TextLine::then));
    }
    let used: BTreeSet<_> = matrix.rows.iter().flatten().filter_map(level).collect();
    let levels: Vec<_> = used.into_iter().rev().collect();
    lines.extend(levels.chunks(2).map(|levels| {
        let key = |&level: &usize| {
            shade(level).add(TextColour::Faint, format!(" up to {} ", words::size(Bytes(bounds[level]))))
        };
        levels.iter().map(key).fold(TextLine::default(), TextLine::then)
    }));
    lines
}
