//! What the commands that read a run share.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, anyhow};
use rankscope_format::{OpenError, Run};
use rankscope_report::text::harmless;

/// Opens a run with its symbols.
pub fn open(path: &Path) -> anyhow::Result<Run> {
    rankscope_analysis::open(path).map_err(|error| match &error {
        OpenError::NoRanks { reasons, .. } if reasons.is_empty() => anyhow!("{error}: no MPI call was seen"),
        _ => anyhow!(harmless(&error.to_string())),
    })
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
