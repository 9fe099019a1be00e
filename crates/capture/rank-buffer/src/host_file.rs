//! The file that the ranks of one host share. Whoever holds the spool's lock writes what all of them have queued.
//!
//! Blocks reach it by plain writes, as a mapped file on a full or remote disk can raise SIGBUS. Only one host writes it,
//! so a parallel file system has no locks to pass around.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankscope_format::block::{BlockHead, BlockKind};
use rankscope_format::{WorldRank, layout};

use crate::kept_file::{KeptFile, file_size_limit, flush};
use crate::live_file::LiveFile;
use crate::mapping::map;
use crate::spool::{QueueKind, SLOTS, SpoolHeader, SpoolLock, SpoolSlot};

/// Queues are gathered into writes of at least this size.
const BATCH: usize = 4 << 20;

/// One process's access to it.
pub struct HostFile {
    path: PathBuf,
    header: &'static SpoolHeader,
    slot: usize,
    /// A failed write ends a rank's recording. Its flush daemon goes on, to save the totals.
    stops_at_error: bool,
    handles: Mutex<HostHandles>,
}

struct HostHandles {
    file: KeptFile,
    /// Absent where a memfd is refused. The rank then has the file to itself.
    spool: Option<KeptFile>,
}

impl HostFile {
    /// Takes a slot of the spool for `rank`. Fails with `AlreadyExists` if one has that rank.
    pub(crate) fn enter(path: PathBuf, file: File, spool: Option<File>, rank: WorldRank) -> io::Result<Self> {
        let mut host = Self { stops_at_error: true, ..Self::adopt(path, file, spool, 0)? };
        host.slot = host.locked(
            || true,
            |_, _| {
                let used = host.header.used_slots();
                if used.iter().any(|slot| slot.rank.load(Relaxed) == rank.0) {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                host.header.slots.get(used.len()).ok_or(ErrorKind::StorageFull)?.rank.store(rank.0, Relaxed);
                host.header.slots_used.store(used.len() as u32 + 1, Release);
                Ok(used.len())
            },
        )?;
        Ok(host)
    }

    /// For the flush daemon of the rank in `slot`.
    pub(crate) fn adopt(path: PathBuf, file: File, spool: Option<File>, slot: usize) -> io::Result<Self> {
        let spool = spool.map(|spool| KeptFile::new(spool, PathBuf::new())).transpose()?;
        // SAFETY: the header holds only atomics.
        let header = unsafe { map(spool.as_ref().map(KeptFile::fd)) }?;
        let handles = Mutex::new(HostHandles { file: KeptFile::new(file, path.clone())?, spool });
        Ok(Self { path, header, slot: slot.min(SLOTS - 1), stops_at_error: false, handles })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn live_path(&self) -> PathBuf {
        self.path.with_extension(layout::LIVE_EXTENSION)
    }

    fn own(&self) -> &SpoolSlot {
        &self.header.slots[self.slot]
    }

    pub(crate) fn rank(&self) -> WorldRank {
        WorldRank(self.own().rank.load(Relaxed))
    }

    /// The slot, and the descriptors of the file and of the spool.
    pub(crate) fn for_flush_daemon(&self) -> Option<(usize, RawFd, RawFd)> {
        let handles = self.handles();
        Some((self.slot, handles.file.fd(), handles.spool.as_ref()?.fd()))
    }

    /// Lets the spool be found again at the process that has inherited it.
    pub(crate) fn spool_is_kept_by(&self, pid: libc::pid_t) {
        self.handles()
            .spool
            .iter_mut()
            .for_each(|spool| spool.path = format!("/proc/{pid}/fd/{}", spool.fd()).into());
    }

    fn handles(&self) -> MutexGuard<'_, HostHandles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on the file and the spool, under the spool's lock, if it `is_needed` still.
    fn locked<T: Default>(
        &self,
        is_needed: impl Fn() -> bool,
        work: impl FnOnce(&File, Option<&File>) -> io::Result<T>,
    ) -> io::Result<T> {
        let HostHandles { file, spool } = &mut *self.handles();
        let spool = spool.as_mut().map(KeptFile::get).transpose()?;
        let _lock = spool.map(|spool| SpoolLock::take(spool, &is_needed)).transpose()?;
        if is_needed() { work(file.get()?, spool) } else { Ok(T::default()) }
    }

    /// The error of the first write that has failed on this host.
    pub(crate) fn check(&self) -> io::Result<()> {
        match self.header.error.load(Acquire) {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    fn check_if_rank(&self) -> io::Result<()> {
        if self.stops_at_error { self.check() } else { Ok(()) }
    }

    pub fn append_samples(&self, blocks: &[u8]) -> io::Result<()> {
        self.append(QueueKind::Samples, blocks)
    }

    /// Queues whole blocks. They are written at once if their queue is full, or no flush daemon will see to them.
    pub(crate) fn append(&self, kind: QueueKind, blocks: &[u8]) -> io::Result<()> {
        self.check_if_rank()?;
        if self.own().is_live.load(Relaxed) && self.enqueue(kind, blocks)? {
            return Ok(());
        }
        self.locked(|| true, |file, spool| self.write_queues(file, spool, blocks))?;
        self.check_if_rank()
    }

    /// Returns false if the queue cannot take the blocks.
    pub(crate) fn enqueue(&self, kind: QueueKind, blocks: &[u8]) -> io::Result<bool> {
        let mut handles = self.handles();
        handles
            .spool
            .as_mut()
            .map_or(Ok(false), |spool| self.header.push(spool.get()?, self.slot, kind, blocks))
    }

    /// Returns once all that this rank has queued is in the file.
    pub(crate) fn publish(&self) -> io::Result<()> {
        self.locked(
            || self.own().has_unpublished_blocks(),
            |file, spool| self.write_queues(file, spool, &[]),
        )?;
        self.check_if_rank()
    }

    fn write_queues(&self, file: &File, spool: Option<&File>, last: &[u8]) -> io::Result<()> {
        let (mut batch, mut receipts) = (Vec::new(), Vec::new());
        let slots =
            self.header.used_slots().iter().enumerate().filter(|(_, slot)| slot.has_unpublished_blocks());
        for ((slot, _), spool) in slots.zip(spool.into_iter().cycle()) {
            for kind in [QueueKind::Samples, QueueKind::Events] {
                receipts.push(self.header.read(spool, slot, kind, &mut batch)?);
            }
            if batch.len() >= BATCH {
                self.write_or_save_totals(file, &batch)?;
                receipts.drain(..).for_each(|receipt| receipt.mark_published());
                batch.clear();
            }
        }
        batch.extend_from_slice(last);
        self.write_or_save_totals(file, &batch)?;
        // A death before this leaves blocks twice under one number, and readers take one.
        receipts.into_iter().for_each(|receipt| receipt.mark_published());
        Ok(())
    }

    /// A disk that has no room for timelines and samples may still have some for the rest.
    fn write_or_save_totals(&self, file: &File, blocks: &[u8]) -> io::Result<()> {
        self.write(file, blocks).or_else(|error| {
            let code = error.raw_os_error().unwrap_or(libc::EIO);
            let _ = self.header.error.compare_exchange(0, code, Release, Relaxed);
            self.write(file, &without_bulk(blocks))
        })
    }

    /// Appends to the file. The caller has the spool's lock, or is alone.
    fn write(&self, file: &File, bytes: &[u8]) -> io::Result<()> {
        let start = self.header.file_len.load(Acquire);
        let end = start + bytes.len() as u64;
        if bytes.is_empty() {
            return Ok(());
        } else if end > file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        } else if self.header.is_writing.swap(true, Acquire) {
            // The last writer has died or failed half way.
            file.set_len(start)?;
        }
        file.write_all_at(bytes, start).inspect_err(|_| drop(file.set_len(start)))?;
        flush(file);
        self.header.file_len.store(end, Release);
        self.header.is_writing.store(false, Release);
        Ok(())
    }

    /// Has the live file show this rank, and makes it for the host's first.
    pub(crate) fn enter_live_file(&self) -> io::Result<()> {
        self.locked(
            || true,
            |_, _| {
                if !self.has_live_ranks() {
                    File::create(self.live_path())?;
                    self.header.live.reset();
                }
                self.own().is_live.store(true, Release);
                Ok(())
            },
        )
    }

    /// Publishes the rank's last blocks. The host's last rank removes the live file.
    pub(crate) fn leave_live_file(&self) -> io::Result<()> {
        self.publish()?;
        self.locked(
            || self.own().is_live.load(Acquire),
            |_, _| {
                self.own().is_live.store(false, Release);
                if self.has_live_ranks() { Ok(()) } else { fs::remove_file(self.live_path()) }
            },
        )
    }

    fn has_live_ranks(&self) -> bool {
        self.header.used_slots().iter().any(|slot| slot.is_live.load(Acquire))
    }

    pub(crate) fn store_snapshot(&self, blocks: &[u8]) -> io::Result<()> {
        let mut handles = self.handles();
        handles
            .spool
            .iter_mut()
            .try_for_each(|spool| self.header.store_snapshot(spool.get()?, self.slot, blocks))
    }

    /// Writes the snapshots of all the host's ranks, unless another flush daemon has written this rank's.
    pub(crate) fn publish_snapshots(&self, live: Option<&LiveFile>) -> io::Result<()> {
        self.locked(
            || self.own().has_unpublished_snapshot(),
            |file, spool| {
                let (mut blocks, mut receipts) = (Vec::new(), Vec::new());
                let slots = self
                    .header
                    .used_slots()
                    .iter()
                    .enumerate()
                    .filter(|(_, slot)| slot.is_live.load(Acquire));
                for ((slot, _), spool) in slots.zip(spool.into_iter().cycle()) {
                    receipts.push(self.header.read_snapshot(spool, slot, &mut blocks)?);
                }
                // A reader must find the blocks that were sealed before these.
                self.write_queues(file, spool, &[])?;
                live.iter().try_for_each(|live| live.publish(&self.header.live, &blocks))?;
                receipts.into_iter().for_each(|receipt| receipt.mark_published());
                Ok(())
            },
        )
    }

    /// Begins the file, before any other rank can know of it.
    pub(crate) fn begin(&self, bytes: &[u8]) -> io::Result<()> {
        self.locked(|| true, |file, _| self.write(file, bytes))
    }
}

fn without_bulk(mut blocks: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some((head, (block, rest))) =
        BlockHead::parse(blocks).and_then(|head| Some((head, blocks.split_at_checked(head.block_len())?)))
    {
        if matches!(head.kind, Some(BlockKind::Header | BlockKind::Definitions | BlockKind::Progress)) {
            kept.extend_from_slice(block);
        }
        blocks = rest;
    }
    kept
}
