//! A simulation's progress on a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use rankscope_analysis::words;
use rankscope_simulator::SimulationProgress;

use crate::reading::NOTICED;

/// The program writes to the terminal too, so this keeps to the right margin, and leaves the cursor where it was.
pub struct StatusLine {
    ranks: u32,
    /// `None` if it is never shown.
    from: Option<Instant>,
    is_drawn: bool,
}

impl StatusLine {
    const WIDTH: usize = 40;

    pub fn new(ranks: u32, is_wanted: bool) -> Self {
        let from = (is_wanted && io::stderr().is_terminal()).then(|| Instant::now() + NOTICED);
        Self { ranks, from, is_drawn: false }
    }

    pub fn show(&mut self, SimulationProgress { started, now, calls }: SimulationProgress) {
        if self.from.is_some_and(|from| Instant::now() >= from) {
            self.draw(&match started < self.ranks {
                true => format!("starting rank {started} of {}", self.ranks),
                false => format!("{} simulated, {} calls", words::time(now.nanos()), words::count(calls)),
            });
        }
    }

    fn draw(&mut self, text: &str) {
        let width = Self::WIDTH;
        let _ = io::stderr()
            .write_all(format!("\x1b7\x1b[999C\x1b[{width}D\x1b[2m{text:>width$}\x1b[0m\x1b8").as_bytes());
        self.is_drawn = true;
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.is_drawn {
            self.draw("");
        }
    }
}
