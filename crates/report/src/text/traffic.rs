//! Who talked to whom, and in what sizes.

use std::collections::BTreeSet;

use rankscope_analysis::traffic::{Matrix, heaviest_pairs};
use rankscope_analysis::{Analysis, Profile, words};
use rankscope_format::{Bytes, CallTotals, Run, SizeBin, TrafficKind};

use super::page::{Ink, Line, Page};
use super::table::{Column, Table};
use super::{Detail, Style};

const KINDS: [(TrafficKind, &str); 4] = [
    (TrafficKind::P2p, "point to point"),
    (TrafficKind::Collective, "collective"),
    (TrafficKind::Rma, "one-sided"),
    (TrafficKind::Io, "file"),
];

pub(super) fn write(page: &mut Page, Analysis { run, profile, .. }: &Analysis, detail: Detail) {
    let width = page.style.width;
    let mut left = kinds(profile).lines(width);
    let pairs = pairs(run, detail.rows(4)).lines(width);
    if !pairs.is_empty() {
        left.push(Line::default());
        left.extend(pairs);
    }
    let blocks = if detail == Detail::Full { (width as u32 / 2 - 6).min(32) } else { 12 };
    page.beside(left, heat_map(&Matrix::of(run, blocks), page.style));
    if detail == Detail::Full {
        page.gap();
        page.lines(sizes(profile).lines(width));
    }
}

fn bins(profile: &Profile, kind: TrafficKind) -> impl Iterator<Item = (SizeBin, CallTotals)> {
    profile.sizes.iter().filter(move |((of, _), _)| *of == kind).map(|(&(_, bin), &totals)| (bin, totals))
}

fn kinds(profile: &Profile) -> Table {
    let numbers = ["Count", "Bytes", "Mean"].map(|title| (title, Column::Number));
    let mut table = Table::new([("Traffic", Column::Name)].into_iter().chain(numbers));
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

fn pairs(run: &Run, wanted: usize) -> Table {
    let mut table =
        Table::new([("Heaviest pairs", Column::Name), ("Count", Column::Number), ("Bytes", Column::Number)]);
    for pair in heaviest_pairs(run, wanted) {
        let kind = if pair.kind == TrafficKind::Rma { " one-sided" } else { "" };
        let name = Line::from(format!("{} -> {}", pair.origin, pair.target)).add(Ink::Faint, kind);
        table.row([name, words::count(pair.messages).into(), words::size(pair.bytes).into()]);
    }
    table
}

fn sizes(profile: &Profile) -> Table {
    let numbers = ["From", "Count", "Bytes"].map(|title| (title, Column::Number));
    let mut table =
        Table::new([("Sizes", Column::Name)].into_iter().chain(numbers).chain([(" ", Column::Name)]));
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
fn heat_map(matrix: &Matrix, style: Style) -> Vec<Line> {
    const COLOURS: [u8; 4] = [67, 72, 178, 160];
    let largest = matrix.largest();
    if largest == Bytes::ZERO || matrix.rows.len() < 2 {
        return Vec::new();
    }
    let shades =
        if style.unicode { ["░░", "▒▒", "▓▓", "██"] } else { ["- ", "+ ", "* ", "# "] };
    let shade = |level: usize| Line::new(Ink::Palette(COLOURS[level]), shades[level]);
    let bounds = [largest.0 / 64, largest.0 / 16, largest.0 / 4, largest.0];
    let level = |bytes: &Bytes| (bytes.0 > 0).then(|| bounds.partition_point(|&bound| bound < bytes.0));
    let cell = |bytes| level(bytes).map_or_else(|| Line::new(Ink::Faint, ". "), shade);
    let first_rank = |block: usize| (block as u32 * matrix.ranks_per_block).to_string();
    let margin = first_rank(matrix.rows.len() - 1).len();

    let mut axis = Line::default();
    for block in (0..matrix.rows.len()).step_by(margin / 2 + 1) {
        axis = axis.padded(margin + 1 + 2 * block).add(Ink::Faint, first_rank(block));
    }
    let mut lines = vec![Line::new(Ink::Bold, "Bytes from row to column"), axis];
    for (block, row) in matrix.rows.iter().enumerate() {
        let label = Line::new(Ink::Faint, format!("{:>margin$} ", first_rank(block)));
        lines.push(row.iter().map(cell).fold(label, Line::then));
    }
    let used: BTreeSet<_> = matrix.rows.iter().flatten().filter_map(level).collect();
    let levels: Vec<_> = used.into_iter().rev().collect();
    lines.extend(levels.chunks(2).map(|levels| {
        let key = |&level: &usize| {
            shade(level).add(Ink::Faint, format!(" up to {} ", words::size(Bytes(bounds[level]))))
        };
        levels.iter().map(key).fold(Line::default(), Line::then)
    }));
    lines
}
