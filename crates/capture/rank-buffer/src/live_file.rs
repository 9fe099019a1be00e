//! A host's live file, in which the flush daemons publish what its ranks have not yet sealed.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rankscope_format::block::{self, ALL_RANKS, BlockHead, BlockKind, PAYLOAD_LIMIT};

use crate::kept_file::{file_size_limit, flush};
use crate::spool::set_lock;

/// Snapshots, each written where it leaves the one before intact. Overwriting one file spares a shared
/// file system the creating and renaming of a file each second.
pub(crate) struct LiveFile(File);

/// Where the latest snapshot is. It changes under the spool's lock.
#[repr(C)]
pub(crate) struct LivePosition {
    sequence: AtomicU32,
    /// Its start above its length.
    latest: AtomicU64,
}

impl LivePosition {
    pub fn reset(&self) {
        self.latest.store(0, Relaxed);
    }
}

impl LiveFile {
    /// Opens the file with a shared lock, by which readers know that a flush daemon is alive.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        // Where the file system has no locks, readers watch the file instead.
        set_lock(file.as_raw_fd(), libc::F_OFD_SETLK, libc::F_RDLCK);
        Ok(Self(file))
    }

    pub fn publish(&self, position: &LivePosition, blocks: &[u8]) -> io::Result<()> {
        let (mut bytes, sequence) = (Vec::new(), position.sequence.fetch_add(1, Relaxed));
        for part in within_limit(blocks) {
            block::append(&mut bytes, BlockKind::Snapshot, ALL_RANKS, sequence, part);
        }
        let (len, latest) = (bytes.len() as u64, position.latest.load(Relaxed));
        let start = if len <= latest >> 32 { 0 } else { (latest >> 32) + u64::from(latest as u32) };
        if start + len > file_size_limit().min(u32::MAX.into()) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write_all_at(&bytes, start)?;
        position.latest.store(start << 32 | len, Relaxed);
        flush(&self.0);
        Ok(())
    }

    /// Gives the file's room back to the disk.
    pub fn empty(&self) -> io::Result<()> {
        self.0.set_len(0)
    }
}

/// Cuts whole blocks into payloads.
fn within_limit(mut blocks: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let ends =
            std::iter::successors(Some(0), |&at| Some(at + BlockHead::parse(blocks.get(at..)?)?.block_len()));
        let len = ends.take_while(|&end| end <= PAYLOAD_LIMIT).last().filter(|&len| len > 0)?;
        blocks.split_off(..len)
    })
}
