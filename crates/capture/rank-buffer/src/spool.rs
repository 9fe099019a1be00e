//! The memory in which the ranks of one host queue their sealed blocks and their snapshots for its two files.
//!
//! It is a sparse memfd: a [`SpoolHeader`], which is mapped, and then the bytes of each slot, which are not, so that they
//! count towards no process's size. A queue has one writer, and is read under the spool's lock. The kernel frees that lock
//! when its holder dies, and each step leaves the header true, so any process may die at any moment.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::live_file::LivePosition;

/// The most ranks that share a file.
pub(crate) const SLOTS: usize = 2048;
/// The bytes of a queue. A rank that fills its own writes to the file itself.
const QUEUE: u64 = 1 << 20;
/// The bytes of the largest snapshot. A slot has room for two, and they take turns.
const SNAPSHOT: u64 = 32 << 20;
const SLOT: u64 = 2 * QUEUE + 2 * SNAPSHOT;
/// The holder of the lock may be stopped in a debugger, and the program must not hang for that.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The size of a spool with so many slots.
pub(crate) const fn size(slots: usize) -> u64 {
    size_of::<SpoolHeader>() as u64 + slots as u64 * SLOT
}

/// In the order of writing, so that a rank's totals are its last block.
#[derive(Clone, Copy)]
pub(crate) enum QueueKind {
    Samples,
    Events,
}

#[repr(C, align(4096))]
pub(crate) struct SpoolHeader {
    pub slots_used: AtomicU32,
    /// How much of the host's file consists of whole blocks, and whether more has been begun.
    pub file_len: AtomicU64,
    pub is_writing: AtomicBool,
    /// The `errno` of the first write that has failed.
    pub error: AtomicI32,
    pub live: LivePosition,
    pub slots: [SpoolSlot; SLOTS],
}

#[repr(C)]
pub(crate) struct SpoolSlot {
    pub rank: AtomicU32,
    /// Whether the live file is to have its snapshots.
    pub is_live: AtomicBool,
    queues: [QueueCounts; 2],
    /// The latest snapshot's number above its length, and the same of the one in the live file.
    snapshot: AtomicU64,
    published_snapshot: AtomicU64,
}

/// Bytes since the start.
#[repr(C)]
struct QueueCounts {
    written: AtomicU64,
    published: AtomicU64,
}

/// What has been read from the spool, and is to be marked once it is in a file.
pub(crate) struct Receipt(&'static AtomicU64, u64);

impl Receipt {
    pub fn mark_published(self) {
        self.0.store(self.1, Release);
    }
}

impl SpoolHeader {
    pub fn used_slots(&self) -> &[SpoolSlot] {
        &self.slots[..SLOTS.min(self.slots_used.load(Acquire) as usize)]
    }

    /// The stretches of the memfd that hold `len` bytes of a queue, from its byte `from` on.
    fn pieces(slot: usize, kind: QueueKind, from: u64, len: usize) -> [(u64, std::ops::Range<usize>); 2] {
        let (start, first) = (size(slot) + kind as u64 * QUEUE, len.min((QUEUE - from % QUEUE) as usize));
        [(start + from % QUEUE, 0..first), (start, first..len)]
    }

    /// Returns false if the queue has no room for the bytes.
    pub fn push(&self, memory: &File, slot: usize, kind: QueueKind, bytes: &[u8]) -> io::Result<bool> {
        let queue = &self.slots[slot].queues[kind as usize];
        let (start, end) = (queue.written.load(Relaxed), queue.written.load(Relaxed) + bytes.len() as u64);
        if end - queue.published.load(Acquire) > QUEUE {
            return Ok(false);
        }
        for (offset, part) in Self::pieces(slot, kind, start, bytes.len()) {
            memory.write_all_at(&bytes[part], offset)?;
        }
        queue.written.store(end, Release);
        Ok(true)
    }

    /// Adds all that waits in a queue to `out`.
    pub fn read(
        &'static self,
        memory: &File,
        slot: usize,
        kind: QueueKind,
        out: &mut Vec<u8>,
    ) -> io::Result<Receipt> {
        let queue = &self.slots[slot].queues[kind as usize];
        let (from, to, start) = (queue.published.load(Acquire), queue.written.load(Acquire), out.len());
        out.resize(start + (to - from) as usize, 0);
        for (offset, part) in Self::pieces(slot, kind, from, (to - from) as usize) {
            memory.read_exact_at(&mut out[start..][part], offset)?;
        }
        Ok(Receipt(&queue.published, to))
    }

    fn snapshot_offset(slot: usize, word: u64) -> u64 {
        size(slot) + 2 * QUEUE + (word >> 32) % 2 * SNAPSHOT
    }

    pub fn store_snapshot(&self, memory: &File, slot: usize, blocks: &[u8]) -> io::Result<()> {
        if blocks.len() as u64 > SNAPSHOT {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let word = ((self.slots[slot].snapshot.load(Relaxed) >> 32) + 1) << 32 | blocks.len() as u64;
        memory.write_all_at(blocks, Self::snapshot_offset(slot, word))?;
        self.slots[slot].snapshot.store(word, Release);
        Ok(())
    }

    /// Adds a slot's latest snapshot to `out`.
    pub fn read_snapshot(
        &'static self,
        memory: &File,
        slot: usize,
        out: &mut Vec<u8>,
    ) -> io::Result<Receipt> {
        let (own, start) = (&self.slots[slot], out.len());
        loop {
            let word = own.snapshot.load(Acquire);
            out.resize(start + word as u32 as usize, 0);
            memory.read_exact_at(&mut out[start..], Self::snapshot_offset(slot, word))?;
            std::sync::atomic::fence(Acquire);
            if own.snapshot.load(Relaxed) == word {
                return Ok(Receipt(&own.published_snapshot, word));
            }
        }
    }
}

impl SpoolSlot {
    pub fn has_unpublished_blocks(&self) -> bool {
        self.queues.iter().any(|queue| queue.written.load(Acquire) != queue.published.load(Acquire))
    }

    pub fn has_unpublished_snapshot(&self) -> bool {
        self.is_live.load(Acquire) && self.snapshot.load(Acquire) != self.published_snapshot.load(Acquire)
    }
}

/// A POSIX lock, which a forked child does not inherit.
pub(crate) struct SpoolLock(RawFd);

impl SpoolLock {
    /// Gives `None` once the lock `is_needed` no longer, as its holder has done the work.
    pub fn take(memory: &File, is_needed: impl Fn() -> bool) -> io::Result<Option<Self>> {
        let (mut waited, fd) = (Duration::ZERO, memory.as_raw_fd());
        while is_needed() {
            if set_lock(fd, libc::F_SETLK, libc::F_WRLCK) {
                return Ok(Some(Self(fd)));
            }
            if waited > LONGEST_WAIT {
                return Err(io::Error::other(
                    "another process of this host has been writing it for a minute",
                ));
            }
            let pause = (waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(5));
            std::thread::sleep(pause);
            waited += pause;
        }
        Ok(None)
    }
}

impl Drop for SpoolLock {
    fn drop(&mut self) {
        set_lock(self.0, libc::F_SETLK, libc::F_UNLCK);
    }
}

/// Locks or unlocks a whole file.
pub(crate) fn set_lock(fd: RawFd, command: libc::c_int, kind: libc::c_int) -> bool {
    let lock = libc::flock { l_type: kind as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the request is valid for reading.
    unsafe { libc::fcntl(fd, command, &lock) == 0 }
}
