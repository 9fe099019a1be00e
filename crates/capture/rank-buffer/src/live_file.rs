//! A rank's live file, in which its flush daemon publishes what the rank has not yet sealed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rankscope_format::WorldRank;
use rankscope_format::block::{self, BlockKind};

use crate::file::flush;

/// Snapshots, each written where it leaves the one before intact. Overwriting one file spares a shared
/// file system the creating and renaming of a file for each rank each second.
pub(crate) struct LiveFile {
    file: File,
    sequence: u32,
    latest: Range<u64>,
}

impl LiveFile {
    /// Opens the file and locks it, by which readers know that its flush daemon is alive.
    pub fn open(path: &Path, create: bool) -> io::Result<Self> {
        let file = File::options().write(true).create(create).truncate(false).open(path)?;
        // Where the file system has no locks, readers watch the file instead.
        let _ = file.lock();
        Ok(Self { file, sequence: 0, latest: 0..0 })
    }

    pub fn publish(&mut self, rank: WorldRank, blocks: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::new();
        block::append(&mut bytes, BlockKind::Snapshot, rank.0, self.sequence, blocks);
        let len = bytes.len() as u64;
        let start = if len <= self.latest.start { 0 } else { self.latest.end };
        self.file.write_all_at(&bytes, start)?;
        (self.sequence, self.latest) = (self.sequence + 1, start..start + len);
        flush(&self.file);
        Ok(())
    }

    /// Gives the file's room back to the disk.
    pub fn empty(&self) -> io::Result<()> {
        self.file.set_len(0)
    }
}
