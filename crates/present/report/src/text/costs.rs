//! The costliest functions and sites.

use rankscope_analysis::words::{self, percent, ratio};
use rankscope_analysis::{Analysis, SiteTotals, SourcePlace, is_outside_span};
use rankscope_format::{Bytes, CallTotals, Nanos};

use super::SummaryLength;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};

const TOTALS: [(&str, ColumnKind); 4] = [
    ("Time", ColumnKind::Number),
    ("Share", ColumnKind::Number),
    ("Calls", ColumnKind::Number),
    ("Sent", ColumnKind::Extra),
];

fn cells(totals: CallTotals, whole: Nanos) -> [TextLine; 4] {
    let sent = if totals.bytes == Bytes::ZERO { String::new() } else { words::size(totals.bytes) };
    [words::time(totals.time), percent(ratio(totals.time, whole).min(1.0)), words::count(totals.count), sent]
        .map(TextLine::from)
}

pub(super) fn functions(page: &mut TextPage, Analysis { profile, .. }: &Analysis, detail: SummaryLength) {
    let columns = [("Function, all ranks", ColumnKind::Name)].into_iter().chain(TOTALS);
    let mut table =
        TextTable::new(columns.chain([("Most", ColumnKind::Extra), ("On rank", ColumnKind::Extra)]));
    let whole = profile.recorded();
    for function in profile
        .functions
        .iter()
        .filter(|each| each.totals.time > Nanos::ZERO && !is_outside_span(&each.function))
        .take(detail.rows(5))
    {
        let (rank, busiest) = function.busiest;
        let busiest = [words::time(busiest), rank.to_string()].map(TextLine::from);
        let busiest = busiest.into_iter().filter(|_| profile.ranks.len() > 1);
        table.row(
            [TextLine::from(&function.function)]
                .into_iter()
                .chain(cells(function.totals, whole))
                .chain(busiest),
        );
    }
    page.lines(table.lines(page.style.width));
}

pub(super) fn sites(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let profile = &analysis.profile;
    let mut table =
        TextTable::new([("Call site", ColumnKind::Name), (" ", ColumnKind::Name)].into_iter().chain(TOTALS));
    let whole = profile.recorded();
    let shown = |site: &&SiteTotals| {
        site.totals.time > Nanos::ZERO
            && !is_outside_span(&site.function)
            && site.place != SourcePlace::default()
    };
    for site in profile.sites.iter().filter(shown).take(detail.rows(5)) {
        table.row(
            [TextLine::from(&site.function), place(&site.place)].into_iter().chain(cells(site.totals, whole)),
        );
        let paths = site.paths.iter().map(|path| (analysis.places.path(path.site), path.totals));
        for (path, totals) in paths
            .filter(|(path, totals)| path.telling_callers().count() > 0 && totals.time > Nanos::ZERO)
            .take(detail.rows(2))
        {
            let chain = path.telling_callers().fold(TextLine::from(" "), |chain, caller| {
                chain
                    .add(TextColour::Faint, " from ")
                    .add(TextColour::Plain, caller.brief().unwrap_or_default())
            });
            table.row([TextLine::default(), chain].into_iter().chain(cells(totals, whole)));
        }
    }
    page.lines(table.lines(page.style.width));
}

pub(super) fn place(place: &SourcePlace) -> TextLine {
    let code = place.code().unwrap_or_default();
    match place.source() {
        Some(source) => TextLine::from(source).add(TextColour::Faint, format!(" {code}")),
        None => code.into(),
    }
}
