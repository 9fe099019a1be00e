//! A streaming reader of SimGrid's time-independent traces. `docs/traces.md` lists the actions.
//!
//! A trace is a list of one file for each rank, or one file with every rank's lines. An [`ActionReader`] holds a
//! buffer and no open file, so any number of them can be read in turns. A [`TracePlayer`] makes MPI calls of its actions.
//!
//! ```
//! use rankscope_simgrid_trace::{TraceAction, SimgridTrace};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("trace.txt");
//! std::fs::write(&path, "0 send 1 7 100 0\n1 compute 1e6\n1 recv 0 7 100 0\n")?;
//!
//! let trace = SimgridTrace::open(&path)?;
//! assert_eq!(trace.ranks(), 2);
//! let mut cursors = trace.into_cursors();
//! assert!(matches!(cursors[0].next_action()?, Some(TraceAction::Send { bytes: 800, .. })));
//! assert_eq!(cursors[1].next_action()?, Some(TraceAction::Compute { flops: 1e6 }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod action;
mod cursor;
mod error;
mod fields;
mod lines;
mod list;
mod merged;
mod parse;
mod pending;
mod player;

use std::path::Path;

pub use crate::action::{RequestKey, TraceAction, TraceCollective};
pub use crate::cursor::ActionReader;
pub use crate::error::Error;
use crate::lines::LineReader;
pub use crate::pending::PendingRequests;
pub use crate::player::{TracePlayer, TraceStep};

/// The most ranks that a trace may have.
pub const MAX_RANKS: u32 = 1 << 22;
/// The longest line, which has room for an `alltoallv` of a million ranks.
pub const MAX_LINE_BYTES: usize = 32 << 20;
/// The largest message, in bytes.
pub const MAX_MESSAGE_BYTES: u64 = 1 << 50;

pub struct SimgridTrace {
    cursors: Vec<ActionReader>,
}

impl SimgridTrace {
    /// Opens a list of files, or a file of every rank's actions.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let files = list::files(path)?;
        if files.iter().all(|file| *file == files[0]) {
            return Ok(Self { cursors: merged::split(&files[0])? });
        }
        let ranks = files.len() as u32;
        let cursor = |(rank, file)| {
            ActionReader::of_own_file(LineReader::of_file(file, buffer_bytes(ranks)), rank, ranks)
        };
        Ok(Self { cursors: (0..).zip(files).map(cursor).collect() })
    }

    pub fn ranks(&self) -> u32 {
        self.cursors.len() as u32
    }

    /// One for each rank, in order.
    pub fn into_cursors(self) -> Vec<ActionReader> {
        self.cursors
    }
}

/// How much of its text each of so many ranks holds in memory.
fn buffer_bytes(ranks: u32) -> usize {
    ((64 << 20) / ranks as usize).clamp(2 << 10, 64 << 10)
}
