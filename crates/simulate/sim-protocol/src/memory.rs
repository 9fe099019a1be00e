//! The memory that the simulator shares with all ranks, and the passing of the turn.
//!
//! ```text
//! MemoryHeader | mailbox | a RankMailbox for each rank and one for the simulator | heap
//! ```
//!
//! It is one sparse memfd, so only the pages in use take room and nothing outlives the processes.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{io, slice};

use rankscope_format::WorldRank;

pub use crate::handover::WakeSignal;
use crate::handover::{FreedBlocks, WordQueue};

/// The variable with the path through which a rank opens the memory.
pub const PATH_VARIABLE: &str = "RANKSCOPE_SIMULATION";
/// Holds `MPI_APPNUM`: the number of the rank's program in an MPMD launch.
pub const PROGRAM_VARIABLE: &str = "RANKSCOPE_APPNUM";
/// The variables with a process's rank. The others are those that wrapper scripts know from real launchers.
pub const RANK_VARIABLES: [&str; 3] = ["RANKSCOPE_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"];
/// The variables with the size of the world.
pub const SIZE_VARIABLES: [&str; 3] = ["RANKSCOPE_RANKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// Where every rank maps the memory: far from what Linux gives to executables, heaps and libraries.
pub const ADDRESS: usize = 0x2000_0000_0000;
pub const LARGEST: u64 = 1 << 40;
/// A multiple of the kernel's page, which on AArch64 may be 4, 16 or 64 KiB.
pub const PAGE: u64 = if cfg!(target_arch = "aarch64") { 64 << 10 } else { 4 << 10 };
const MAILBOX_WORDS: u64 = 1 << 23;
const SLOTS: u64 = PAGE + 8 * MAILBOX_WORDS;

#[repr(C)]
pub struct MemoryHeader {
    size: AtomicU64,
    pub ranks: AtomicU32,
    pub simulator: AtomicU32,
    /// The simulator's.
    pub wake_signal: WakeSignal,
    /// Set by the rank that gives the turn back, as the wake signal is notified for other reasons too.
    pub is_returned: AtomicU32,
    /// Set after any [`RankMailbox::wants_turn`].
    pub has_turn_request: AtomicU32,
    /// Cleared by the process that forks the ranks.
    pub wants_fork_server: AtomicU32,
    /// Set by the rank that has the turn, once the mailbox holds its commands and no longer its notices.
    pub is_mail_read: AtomicU32,
    mail_len: AtomicU64,
    /// The start of the heap's unused end.
    pub top: AtomicU64,
    /// The first of the named pieces of memory.
    pub names: AtomicU64,
    /// The block with the [`RankSettings`](crate::protocol::RankSettings).
    pub settings: AtomicU64,
}

#[repr(C, align(64))]
pub struct RankMailbox {
    pub wake_signal: WakeSignal,
    /// The process that was started for the rank.
    pub launched: AtomicU32,
    /// The process that called `MPI_Init`: the same one, or one that a script started.
    pub joined: AtomicU32,
    /// A thread wants the turn, although another is stopped.
    pub wants_turn: AtomicU32,
    /// The list of its blocks that have been freed.
    pub freed: FreedBlocks,
    /// The nanoseconds of sleep that its child processes have begun, and the real time at which the last ends.
    pub children_slept: AtomicU64,
    pub children_wake: AtomicU64,
}

/// A mapping of the memory, which lasts as long as the process. Places in it are offsets.
#[derive(Clone, Copy, Debug)]
pub struct SharedMemory {
    base: usize,
    size: u64,
}

impl SharedMemory {
    /// Makes the memory. Ranks can open it by the path for as long as the file is open.
    pub fn create(ranks: u32, size: u64) -> io::Result<(Self, File, PathBuf)> {
        let heap = (SLOTS + (u64::from(ranks) + 1) * size_of::<RankMailbox>() as u64).next_multiple_of(PAGE);
        if size < 2 * heap {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // SAFETY: the name is a C string, and a descriptor that has just been made has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"rankscope-simulation".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(size)?;
        let memory = Self::map(&file, size, None)?;
        let (header, pid) = (memory.header(), std::process::id());
        header.size.store(size, Relaxed);
        header.ranks.store(ranks, Relaxed);
        header.simulator.store(pid, Relaxed);
        header.top.store(heap, Relaxed);
        let path = format!("/proc/{pid}/fd/{}", file.as_raw_fd());
        Ok((memory, file, path.into()))
    }

    /// Maps it into a rank, at [`ADDRESS`].
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let size = file.metadata()?.len();
        if !(SLOTS..=LARGEST).contains(&size) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let memory = Self::map(&file, size, Some(ADDRESS))?;
        let is_ours = memory.header().size.load(Relaxed) == size;
        if is_ours { Ok(memory) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn map(file: &File, size: u64, address: Option<usize>) -> io::Result<Self> {
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE | address.map_or(0, |_| libc::MAP_FIXED_NOREPLACE);
        let (wanted, access) = (address.unwrap_or(0) as *mut _, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the mapping replaces no other, and the advice only keeps it out of core files.
        unsafe {
            let base = libc::mmap(wanted, size as usize, access, flags, file.as_raw_fd(), 0);
            if base == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(base, size as usize, libc::MADV_DONTDUMP);
            Ok(Self { base: base as usize, size })
        }
    }

    pub fn size(self) -> u64 {
        self.size
    }

    /// The address of `len` bytes. It panics if they are not all in the memory.
    #[inline]
    pub fn at(self, offset: u64, len: u64) -> *mut u8 {
        assert!(offset <= self.size && len <= self.size - offset, "the simulation's memory was overwritten");
        (self.base + offset as usize) as *mut u8
    }

    #[inline]
    pub fn words(self, offset: u64, count: u64) -> &'static [AtomicU64] {
        // SAFETY: they are aligned and in the mapping, which stays, and any bits are valid atomics.
        unsafe { slice::from_raw_parts(self.at(offset & !7, count.saturating_mul(8)).cast(), count as usize) }
    }

    #[inline]
    pub fn header(self) -> &'static MemoryHeader {
        // SAFETY: as in `words`.
        unsafe { &*(self.base as *const MemoryHeader) }
    }

    #[inline]
    pub fn slot(self, rank: WorldRank) -> &'static RankMailbox {
        let len = size_of::<RankMailbox>() as u64;
        // SAFETY: as in `words`.
        unsafe { &*self.at(SLOTS + u64::from(rank.0) * len, len).cast() }
    }

    /// Adds to the mailbox, which belongs to whoever has the turn. What is in it outlasts a crash.
    #[inline]
    pub fn post(self, words: &[u64]) {
        self.mail().post(words);
    }

    #[inline]
    fn mail(self) -> WordQueue<'static> {
        WordQueue { len: &self.header().mail_len, words: self.words(PAGE, MAILBOX_WORDS) }
    }

    #[inline]
    pub fn mail_len(self) -> usize {
        self.mail().committed()
    }

    /// Copies what the mailbox holds beyond its first `skipped` words onto the end of `words`. Returns its length.
    #[inline]
    pub fn peek(self, skipped: usize, words: &mut Vec<u64>) -> usize {
        self.mail().peek(skipped, words)
    }

    /// As [`Self::peek`], and empties the mailbox.
    #[inline]
    pub fn collect(self, skipped: usize, words: &mut Vec<u64>) {
        self.peek(skipped, words);
        self.header().mail_len.store(0, Relaxed);
    }

    /// Gives the turn back to the simulator.
    pub fn hand_back(self) {
        self.header().is_returned.store(1, Release);
        self.header().wake_signal.notify();
    }
}
