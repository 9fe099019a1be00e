//! Text for a terminal.

mod caveats;
mod costs;
mod diff;
mod findings;
mod network;
mod overview;
mod page;
mod prediction;
mod regions;
mod standstill;
mod style;
mod table;
mod traffic;
mod waiting;

use rankscope_analysis::Analysis;

pub use caveats::{Gravity, remarks};
pub use diff::diff;
pub use findings::verdict;
pub use overview::{facts, scenario};
use page::Page;
pub use page::harmless;
pub use prediction::{prediction, sweep};
pub use regions::region;
pub use standstill::standstill_rows;
pub use style::Style;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The top of each table, so that the whole fits a screen.
    Screen,
    /// Longer tables, and more of them.
    Full,
}

impl Detail {
    fn rows(self, on_a_screen: usize) -> usize {
        match self {
            Self::Screen => on_a_screen,
            Self::Full => 40,
        }
    }
}

pub fn summary(analysis: &Analysis, style: Style, detail: Detail) -> String {
    let sections = [
        overview::heading,
        standstill::write,
        caveats::write,
        findings::write,
        overview::time,
        regions::write,
        costs::functions,
        costs::sites,
        waiting::tables,
        traffic::write,
        network::write,
        waiting::queues,
    ];
    let mut page = Page::new(style);
    for section in sections {
        section(&mut page, analysis, detail);
        page.gap();
    }
    page.finish()
}
