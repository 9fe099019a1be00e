//! What the commands that read a run share.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use rankscope_analysis::Analysis;
use rankscope_format::{OpenError, Run};
use rankscope_report::text::harmless;

use crate::empty_run::{NO_CALL_SEEN, why_empty};
use crate::say;

/// Work that is done sooner shows no progress.
pub const NOTICED: Duration = Duration::from_millis(300);

/// Opens a run with its symbols.
pub fn open(path: &Path) -> anyhow::Result<Run> {
    rankscope_symbols::open(path).map_err(|error| unopened(path, &error))
}

/// Why `path` did not open, for the user.
pub fn unopened(path: &Path, error: &OpenError) -> anyhow::Error {
    match error {
        OpenError::NoRanks { reasons, .. } if reasons.is_empty() => {
            anyhow!("{error}: {}", why_empty(path, &[]).unwrap_or(NO_CALL_SEEN.into()))
        }
        _ => anyhow!(harmless(&error.to_string())),
    }
}

/// The totals, with the duration that `report` gives. Only a run with several clocks has its timelines read.
pub fn totals(run: &Run) -> Analysis<'_> {
    with_progress("Aligning clocks", |progress| Analysis::of_aligned_totals(run, progress)).unwrap_or_else(
        |error| {
            say(format_args!("{}; the duration is by the hosts' own clocks", harmless(&error.to_string())));
            Analysis::of_totals(run)
        },
    )
}

/// Analyses the timelines. If they cannot be read, it says so and makes do with the totals.
pub fn analyse(run: &Run) -> Analysis<'_> {
    analyse_by(run, |progress| Analysis::of_timelines(run, progress))
}

/// As [`analyse`], by another method.
pub fn analyse_by<'a, E: Display>(
    run: &'a Run,
    method: impl FnOnce(&mut dyn FnMut(f64)) -> Result<Analysis<'a>, E>,
) -> Analysis<'a> {
    with_progress("Analysing", method).unwrap_or_else(|error| {
        say(format_args!("{}; this report has the totals only", harmless(&error.to_string())));
        Analysis::of_totals(run)
    })
}

/// Draws a bar on standard error, if that is a terminal and the work takes long enough to be noticed.
/// `work` passes on the share that it has done, from 0 to 1.
pub fn with_progress<T>(title: &'static str, work: impl FnOnce(&mut dyn FnMut(f64)) -> T) -> T {
    const STEPS: u64 = 1000;
    let style =
        ProgressStyle::with_template("{msg} [{bar:30}] {percent}%, {eta} left").expect("a valid template");
    let bar = ProgressBar::new(STEPS).with_style(style.progress_chars("=> ")).with_message(title);
    let began = Instant::now();
    let result = work(&mut |done| {
        if began.elapsed() >= NOTICED {
            bar.set_position((done * STEPS as f64) as u64);
        }
    });
    bar.finish_and_clear();
    result
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
