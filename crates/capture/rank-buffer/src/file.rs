//! A rank's file. Blocks reach it by plain writes: a mapped file on a full or remote disk can raise SIGBUS.

use std::fs::{File, OpenOptions};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankscope_format::block::{self, BlockKind};
use rankscope_format::codec::Encoder;
use rankscope_format::stored::{Header, Progress};
use rankscope_format::wire::Wire;
use rankscope_format::{WorldRank, layout};

use crate::{BufferLayout, UnsealedBlock};

/// Written by the rank while it lives, and by its flush daemon afterwards.
pub struct RankFile {
    /// Never closed: the program may have closed the descriptor and been given its number again.
    file: ManuallyDrop<File>,
    /// The device and inode.
    identity: (u64, u64),
    path: PathBuf,
    rank: WorldRank,
    shared: &'static BufferLayout,
}

impl RankFile {
    /// Fails if the file exists.
    pub fn create(
        folder: &Path,
        rank: WorldRank,
        header: &Header,
        shared: &'static BufferLayout,
    ) -> io::Result<Self> {
        let mut file =
            Self::adopt(File::create_new(folder.join(layout::rank_file(rank)))?, folder, rank, shared)?;
        let mut bytes = block::preamble().to_vec();
        block::append(&mut bytes, BlockKind::Header, rank.0, 0, &header.to_bytes());
        file.append(&bytes)?;
        Ok(file)
    }

    pub(crate) fn adopt(
        file: File,
        folder: &Path,
        rank: WorldRank,
        shared: &'static BufferLayout,
    ) -> io::Result<Self> {
        let path = folder.join(layout::rank_file(rank));
        Ok(Self { identity: identity(&file)?, file: ManuallyDrop::new(file), path, rank, shared })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn rank(&self) -> WorldRank {
        self.rank
    }

    pub(crate) fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn seal_definitions(&mut self) -> io::Result<()> {
        self.seal_log(&self.shared.definitions, BlockKind::Definitions)
    }

    /// Seals the timeline's block, after the definitions that it needs.
    pub fn seal(&mut self) -> io::Result<()> {
        self.seal_definitions()?;
        let held = self.shared.held.copy();
        if !held.is_empty() {
            self.append(&held)?;
            // SAFETY: this is the file's writer.
            unsafe { self.shared.held.replace(&[]) };
        }
        self.seal_log(&self.shared.timeline, BlockKind::Timeline)
    }

    /// Seals the timeline's block in memory only. `held` replaces the blocks that were held so far, and ends with it.
    pub(crate) fn hold(&mut self, held: &[u8]) -> io::Result<()> {
        self.seal_definitions()?;
        // SAFETY: this is the file's writer.
        unsafe { self.shared.held.replace(held) };
        self.shared.timeline.sealed();
        Ok(())
    }

    /// Writes all that the rank buffer holds, with the totals. `ended` says that the rank is at its end.
    pub fn drain(&mut self, ended: bool) -> io::Result<()> {
        self.seal()?;
        self.write_progress(ended, self.shared.timeline.copy().0)
    }

    /// Whether the file says all that there is to say.
    pub fn is_drained(&self) -> bool {
        let progress = self.shared.progress(true);
        let idle = progress.open_calls.is_empty() && progress.fault.is_none();
        idle && self.shared.drained.get() == Some(progress.last_exit)
    }

    /// Completes the file of a dead rank. If the timeline's end does not fit, the totals still may.
    pub(crate) fn drain_dead(&mut self) -> io::Result<()> {
        let shared = self.shared;
        let polls = unwritten_polls(shared);
        let (sequence, tail) = shared.timeline.copy();
        let blocks = sequence + u32::from(!tail.is_empty()) + u32::from(!polls.is_empty());
        // The rank may have died in the middle of a write.
        self.file.set_len(shared.file_len.load(Acquire))?;
        self.seal_definitions()?;
        let timeline =
            self.seal().and_then(|()| self.append_block(BlockKind::Timeline, blocks.wrapping_sub(1), &polls));
        self.write_progress(true, blocks).and(timeline)
    }

    /// The blocks that a reader needs beside the file to see the rank as it is now.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        // Each part is taken before the parts that it refers to.
        let progress = self.shared.progress(false);
        // A rank in `MPI_Abort` has had its last word, which a later snapshot must not take back.
        let ended =
            self.shared.is_aborting.load(Relaxed) && self.shared.drained.get() == Some(progress.last_exit);
        let progress = Progress { ended, ..progress }.to_bytes();
        let (timeline, mut blocks) = self.shared.held.copy_with(&self.shared.timeline);
        let definitions = self.shared.definitions.copy();
        // Another host must find the blocks that were sealed before these.
        flush(&self.file);
        for (kind, (sequence, payload)) in [
            (BlockKind::Definitions, definitions),
            (BlockKind::Timeline, timeline),
            (BlockKind::Progress, (0, progress)),
        ] {
            if !payload.is_empty() {
                block::append(&mut blocks, kind, self.rank.0, sequence, &payload);
            }
        }
        blocks
    }

    fn write_progress(&mut self, ended: bool, timeline_blocks: u32) -> io::Result<()> {
        let progress = Progress { timeline_blocks, ..self.shared.progress(ended) };
        self.append_block(
            BlockKind::Progress,
            self.shared.progress_blocks.fetch_add(1, Relaxed),
            &progress.to_bytes(),
        )?;
        flush(&self.file);
        self.shared.drained.set(ended.then_some(progress.last_exit));
        Ok(())
    }

    /// A death between the two steps leaves the block twice under one number, and readers take one.
    fn seal_log<const CAPACITY: usize>(
        &mut self,
        log: &UnsealedBlock<CAPACITY>,
        kind: BlockKind,
    ) -> io::Result<()> {
        let (sequence, payload) = log.copy();
        if !payload.is_empty() {
            self.append_block(kind, sequence, &payload)?;
            log.sealed();
        }
        Ok(())
    }

    fn append_block(&mut self, kind: BlockKind, sequence: u32, payload: &[u8]) -> io::Result<()> {
        if payload.is_empty() {
            return Ok(());
        }
        let mut bytes = Vec::with_capacity(block::HEAD_LEN + payload.len());
        block::append(&mut bytes, kind, self.rank.0, sequence, payload);
        self.append(&bytes)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let start = self.shared.file_len.load(Acquire);
        let end = start + bytes.len() as u64;
        if end > file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        if identity(&self.file).ok() != Some(self.identity) {
            self.reopen()?;
        }
        self.file.write_all_at(bytes, start).inspect_err(|_| drop(self.file.set_len(start)))?;
        self.shared.file_len.store(end, Release);
        Ok(())
    }

    /// For programs that close every descriptor.
    fn reopen(&mut self) -> io::Result<()> {
        let file = OpenOptions::new().write(true).open(&self.path)?;
        if identity(&file)? != self.identity {
            return Err(io::Error::other("it was replaced by another file"));
        }
        self.file = ManuallyDrop::new(file);
        Ok(())
    }
}

/// A timeline block with the runs of polls that a dead rank had not ended; empty if there are none.
fn unwritten_polls(shared: &BufferLayout) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::new(1), Vec::new());
    for (thread, slot) in (0..).zip(shared.threads()) {
        if shared.timeline_end().is_none() && slot.has_unwritten_polls(shared.timeline.position()) {
            let (site, enter, exit) = slot.polls.span();
            bytes.resize(encoder.len() + 10 * Encoder::ROOM, 0);
            encoder.begin(&mut bytes, site, thread, false);
            slot.polls.ops().for_each(|op| encoder.op(&mut bytes, &op));
            encoder.end(&mut bytes, enter, exit);
        }
    }
    bytes.truncate(encoder.len());
    bytes
}

/// Makes NFS send a file's data to its server, by closing a descriptor. It costs a local disk nothing.
pub fn flush(file: &File) {
    drop(file.try_clone());
}

/// Asks for the inode alone. Asked for a file's times, NFS first writes its data back and Lustre asks its servers.
fn identity(file: &File) -> io::Result<(u64, u64)> {
    let mut found = MaybeUninit::<libc::statx>::zeroed();
    let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
    // SAFETY: the path is a C string, and `found` has room for the answer and is valid as zeros.
    let (status, found) = unsafe {
        let (fd, path) = (file.as_raw_fd(), c"".as_ptr());
        (
            libc::syscall(libc::SYS_statx, fd, path, flags, libc::STATX_INO, found.as_mut_ptr()),
            found.assume_init(),
        )
    };
    match status {
        0 => Ok((libc::makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino)),
        // Linux has the call since 4.11, and some containers forbid it.
        _ => file.metadata().map(|metadata| (metadata.dev(), metadata.ino())),
    }
}

/// `ulimit -f`, past which a write would kill the program with SIGXFSZ.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
