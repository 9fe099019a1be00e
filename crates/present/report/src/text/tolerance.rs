//! How slow a network a program bears, in words that the terminal and the page share.

use rankscope_analysis::what_if::{SLOWDOWNS, Tolerance, ToleranceCurve};
use rankscope_analysis::{CallPaths, words};
use rankscope_format::{Bytes, Nanos};

use super::page::{TextColour, TextPage};
use super::table::{ColumnKind, TextTable};

pub struct ToleranceWords {
    /// Each a slowdown, the latency that causes it, and the bandwidth.
    pub rows: Vec<[String; 3]>,
    /// On the call sites that give way first.
    pub sentences: Vec<String>,
}

pub(super) fn rate(bytes_a_second: f64) -> String {
    format!("{}/s", words::size(Bytes(bytes_a_second as u64)))
}

impl ToleranceWords {
    pub const TITLES: [&str; 3] = ["Slower by", "With a latency of", "With a bandwidth of"];

    pub fn of(Tolerance { route, latency, bandwidth }: &Tolerance, places: Option<&CallPaths>) -> Self {
        let time = |seconds| words::time(Nanos::from_seconds(seconds));
        let row = |(at, slowdown): (usize, f64)| {
            let latency = latency.limits[at].map(|more| match route {
                Some((own, _)) => format!("{} ({} more)", time(own + more), time(more)),
                None => format!("{} more", time(more)),
            });
            let bandwidth = bandwidth.limits[at].map(|share| match route {
                Some((_, own)) => format!("{} ({})", rate(own * share), words::percent(share)),
                None => words::percent(share),
            });
            [Some(format!("{:.0}%", 100.0 * slowdown)), latency, bandwidth]
                .map(|cell| cell.unwrap_or("no limit".into()))
        };
        let sentence = |(curve, cause): (&ToleranceCurve, &str)| {
            let site = |&(site, share)| {
                let path = places?.path(site);
                let at = Some(format!(" at {}", path.place)).filter(|_| path.place != Default::default());
                Some(format!("{}{} ({})", path.function, at.unwrap_or_default(), words::percent(share)))
            };
            let sites: Vec<_> = curve.sites.iter().filter_map(site).collect();
            (!sites.is_empty())
                .then(|| format!("With {cause}, the time is first lost in {}.", sites.join(", ")))
        };
        let sentences =
            [(latency, "more latency"), (bandwidth, "less bandwidth")].into_iter().filter_map(sentence);
        Self { rows: SLOWDOWNS.into_iter().enumerate().map(row).collect(), sentences: sentences.collect() }
    }

    pub(super) fn write(self, page: &mut TextPage) {
        let mut table = TextTable::new(Self::TITLES.into_iter().zip([
            ColumnKind::Name,
            ColumnKind::Number,
            ColumnKind::Number,
        ]));
        self.rows.into_iter().for_each(|row| table.row(row));
        page.lines(table.lines(page.style.width));
        self.sentences.iter().for_each(|sentence| page.paragraph("", TextColour::Plain, sentence));
    }
}
