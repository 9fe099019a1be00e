//! What the terminal can show.

use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use terminal_size::terminal_size_of;

/// Sentences are hard to read past the upper end, and tables fall apart below the lower.
const WIDTHS: (usize, usize) = (50, 120);
const PIPE_WIDTH: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct TerminalStyle {
    pub width: usize,
    pub colour: bool,
    pub unicode: bool,
}

impl TerminalStyle {
    pub fn plain(width: usize) -> Self {
        Self { width: width.clamp(WIDTHS.0, WIDTHS.1), colour: false, unicode: true }
    }

    /// Follows the stream, the locale, `COLUMNS`, `NO_COLOR`, `CLICOLOR_FORCE` and `TERM`.
    pub fn of(stream: &(impl AsFd + IsTerminal)) -> Self {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let columns = variable("COLUMNS").and_then(|columns| columns.parse().ok());
        let width = columns.or_else(|| terminal_size_of(stream).map(|(width, _)| width.0.into()));
        let capable = stream.is_terminal() && anstyle_query::term_supports_color();
        let forced = anstyle_query::clicolor_force() && variable("CLICOLOR_FORCE").as_deref() != Some("0");
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
        Self {
            colour: (capable || forced) && !anstyle_query::no_color(),
            unicode: locale.to_ascii_lowercase().replace('-', "").contains("utf8"),
            ..Self::plain(width.unwrap_or(PIPE_WIDTH))
        }
    }
}
