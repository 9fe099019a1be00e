//! What a simulated network carried.

use std::cmp::Reverse;

use rankscope_analysis::words::{self, percent};
use rankscope_analysis::{Analysis, network};

use super::SummaryLength;
use super::overview::label;
use super::page::{TextColour, TextPage};
use super::table::{ColumnKind, TextTable};

pub(super) fn write(page: &mut TextPage, Analysis { run, profile, .. }: &Analysis, detail: SummaryLength) {
    let Some(seen) = &run.network else { return };
    let mut links = TextTable::new([
        ("Busiest link", ColumnKind::Name),
        ("Busy", ColumnKind::Number),
        ("Carried", ColumnKind::Number),
    ]);
    for link in network::busiest(seen).into_iter().take(detail.rows(4)) {
        let load = network::load(link, profile.duration).map(percent);
        links.row([link.name.clone(), load.unwrap_or_default(), words::size(link.bytes)]);
    }
    let mut by_size = seen.messages.clone();
    by_size.sort_by_key(|each| Reverse((each.bytes, each.count)));
    let mut messages = TextTable::new([
        ("On the network", ColumnKind::Name),
        ("Messages", ColumnKind::Number),
        ("Bytes", ColumnKind::Number),
    ]);
    for each in by_size.into_iter().take(detail.rows(4)) {
        messages.row([network::purpose(each.purpose), words::count(each.count), words::size(each.bytes)]);
    }
    page.beside(links.lines(page.style.width), messages.lines(page.style.width));
    page.gap();

    let protocols = seen.matches.iter().map(|each| {
        let all = each.expected.saturating_add(each.unexpected);
        let early = percent(each.unexpected as f64 / all as f64);
        format!("{} {} ({early} sent before the receive)", words::count(all), each.protocol.name())
    });
    if detail == SummaryLength::Full && !seen.matches.is_empty() {
        page.paragraph(label("Protocols"), TextColour::Plain, &protocols.collect::<Vec<_>>().join(", "));
    }
}
