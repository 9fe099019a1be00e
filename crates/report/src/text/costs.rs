//! The costliest functions and sites.

use rankscope_analysis::words::{self, percent, ratio};
use rankscope_analysis::{Analysis, Place, SiteTotals, is_outside_span};
use rankscope_format::{Bytes, CallTotals, Nanos};

use super::Detail;
use super::page::{Ink, Line, Page};
use super::table::{Column, Table};

const TOTALS: [(&str, Column); 4] =
    [("Time", Column::Number), ("Share", Column::Number), ("Calls", Column::Number), ("Sent", Column::Extra)];

fn cells(totals: CallTotals, whole: Nanos) -> [Line; 4] {
    let sent = if totals.bytes == Bytes::ZERO { String::new() } else { words::size(totals.bytes) };
    [words::time(totals.time), percent(ratio(totals.time, whole)), words::count(totals.count), sent]
        .map(Line::from)
}

pub(super) fn functions(page: &mut Page, Analysis { profile, .. }: &Analysis, detail: Detail) {
    let columns = [("Function, all ranks", Column::Name)].into_iter().chain(TOTALS);
    let mut table = Table::new(columns.chain([("Longest", Column::Extra), ("On rank", Column::Extra)]));
    let whole = profile.recorded();
    for function in
        profile.functions.iter().filter(|each| !is_outside_span(&each.function)).take(detail.rows(5))
    {
        let (rank, longest) = function.longest;
        let longest = [words::time(longest), rank.to_string()].map(Line::from);
        let longest = longest.into_iter().filter(|_| profile.ranks.len() > 1);
        table.row(
            [Line::from(&function.function)].into_iter().chain(cells(function.totals, whole)).chain(longest),
        );
    }
    page.lines(table.lines(page.style.width));
}

pub(super) fn sites(page: &mut Page, analysis: &Analysis, detail: Detail) {
    let profile = &analysis.profile;
    let mut table = Table::new([("Call site", Column::Name), (" ", Column::Name)].into_iter().chain(TOTALS));
    let whole = profile.recorded();
    let shown = |site: &&SiteTotals| !is_outside_span(&site.function) && site.place != Place::default();
    for site in profile.sites.iter().filter(shown).take(detail.rows(5)) {
        table.row(
            [Line::from(&site.function), place(&site.place)].into_iter().chain(cells(site.totals, whole)),
        );
        let paths = site.paths.iter().map(|path| (&analysis.places.path(path.site).callers, path.totals));
        for (callers, totals) in paths.filter(|(callers, _)| !callers.is_empty()).take(detail.rows(2)) {
            let chain = callers.iter().fold(Line::from(" "), |chain, caller| {
                chain.add(Ink::Faint, " from ").add(Ink::Plain, caller.brief().unwrap_or_default())
            });
            table.row([Line::default(), chain].into_iter().chain(cells(totals, whole)));
        }
    }
    page.lines(table.lines(page.style.width));
}

pub(super) fn place(place: &Place) -> Line {
    let code = place.code().unwrap_or_default();
    match place.source() {
        Some(source) => Line::from(source).add(Ink::Faint, format!(" {code}")),
        None => code.into(),
    }
}
