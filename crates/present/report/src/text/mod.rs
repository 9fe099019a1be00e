//! Text for a terminal.

mod caveats;
mod code;
mod costs;
mod diff;
mod findings;
mod gate;
mod hang_report;
mod network;
mod overview;
mod page;
mod prediction;
mod regions;
mod scaling;
mod structure;
mod style;
mod table;
mod tolerance;
mod traffic;
mod waiting;

use rankscope_analysis::Analysis;

pub use caveats::{Severity, remarks};
pub use code::{hardware_counts, thread_states};
pub use diff::{diff, diff_markdown};
pub use findings::verdict;
pub use hang_report::hang_report_rows;
pub use overview::{facts, scenario};
use page::TextPage;
pub use page::harmless;
pub use prediction::{PredictionExtras, own_network, prediction, sweep};
pub use regions::region;
pub use structure::loop_facts;
pub use style::TerminalStyle;
pub use tolerance::ToleranceWords;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SummaryLength {
    /// The top of each table, so that the whole fits a screen.
    Screen,
    /// Longer tables, and more of them.
    Full,
}

impl SummaryLength {
    fn rows(self, on_a_screen: usize) -> usize {
        match self {
            Self::Screen => on_a_screen,
            Self::Full => 40,
        }
    }
}

pub fn summary(analysis: &Analysis, style: TerminalStyle, detail: SummaryLength) -> String {
    let sections = [
        structure::jobs,
        overview::heading,
        hang_report::write,
        caveats::write,
        findings::write,
        overview::time,
        structure::programs,
        structure::phases,
        regions::write,
        code::hottest,
        costs::functions,
        costs::sites,
        waiting::tables,
        traffic::write,
        network::write,
        waiting::queues,
    ];
    let mut page = TextPage::new(style);
    for section in sections {
        section(&mut page, analysis, detail);
        page.gap();
    }
    page.finish()
}
