//! How the ranks of one host find their file and its spool, without a message between them.
//!
//! The rank that creates the file creates the spool, and says in the file's first block where the others can open it.
//! A rank that cannot, as from another container, writes a file of its own in the same way.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rankscope_format::block::{self, ALL_RANKS, BlockHead, BlockKind, HEAD_LEN, PREAMBLE_LEN};
use rankscope_format::stored::Header;
use rankscope_format::wire::Wire;
use rankscope_format::{WorldRank, layout};

use crate::kept_file::file_size_limit;
use crate::mapping::memfd;
use crate::spool::{self, QueueKind};
use crate::{HostFile, nanoseconds};

/// Where a spool is, as the first block of a host's file has it.
struct SpoolAddress {
    pid: u32,
    fd: u32,
    /// On the wall clock. It is in the spool's name too.
    created_ns: u64,
}

impl HostFile {
    /// Makes a file for `rank` alone. Fails with `AlreadyExists` if an earlier job has left one.
    pub fn create_for_rank(folder: &Path, rank: WorldRank, header: &Header) -> io::Result<Self> {
        let path = folder.join(layout::rank_file(rank));
        let host =
            Self::enter(path.clone(), create(&path)?, memfd(c"rankscope-spool", spool::size(1)), rank)?;
        host.begin(&[&block::preamble()[..], &header_block(rank, header)].concat())?;
        Ok(host)
    }

    /// Joins or makes the file of the rank's host. Fails with `AlreadyExists` if that is another job's.
    ///
    /// All ranks of the job must have started before any gets here, as `MPI_Init` sees to. This one did at `started_ns`.
    pub fn join(folder: &Path, rank: WorldRank, header: &Header, started_ns: u64) -> io::Result<Self> {
        let (path, created_ns) =
            (folder.join(layout::host_file(&header.host)), nanoseconds(libc::CLOCK_REALTIME));
        // Under `ulimit -f`, each rank has that much room.
        let is_shareable = file_size_limit() == libc::RLIM_INFINITY;
        let name = CString::new(spool_name(created_ns))?;
        let Some(spool) = is_shareable.then(|| memfd(&name, spool::size(spool::SLOTS))).flatten() else {
            return Self::create_for_rank(folder, rank, header);
        };
        match create(&path) {
            Ok(file) => {
                let mut bytes = block::preamble().to_vec();
                let address = (std::process::id(), (spool.as_raw_fd() as u32, created_ns));
                block::append(&mut bytes, BlockKind::SpoolAddress, ALL_RANKS, 0, &address.to_bytes());
                let host = Self::enter(path, file, Some(spool), rank)?;
                host.begin(&[bytes, header_block(rank, header)].concat())?;
                Ok(host)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Self::join_existing(path, rank, header, started_ns)?
                    .map_or_else(|| Self::create_for_rank(folder, rank, header), Ok)
            }
            Err(error) => Err(error),
        }
    }

    fn join_existing(
        path: PathBuf,
        rank: WorldRank,
        header: &Header,
        started_ns: u64,
    ) -> io::Result<Option<Self>> {
        let file = File::options().read(true).write(true).open(&path)?;
        let Some(address) = await_address(&file) else { return Ok(None) };
        let Some(spool) = address.open() else {
            return if address.created_ns < started_ns {
                Err(ErrorKind::AlreadyExists.into())
            } else {
                Ok(None)
            };
        };
        match Self::enter(path, file, Some(spool), rank) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(None),
            entered => {
                let (host, block) = (entered?, header_block(rank, header));
                if !host.enqueue(QueueKind::Events, &block)? {
                    host.append(QueueKind::Events, &block)?;
                }
                Ok(Some(host))
            }
        }
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).open(path)
}

fn header_block(rank: WorldRank, header: &Header) -> Vec<u8> {
    let mut bytes = Vec::new();
    block::append(&mut bytes, BlockKind::Header, rank.0, 0, &header.to_bytes());
    bytes
}

fn spool_name(created_ns: u64) -> String {
    format!("rankscope-spool-{created_ns}")
}

/// `None` if the file's creator has not written it within two seconds.
fn await_address(file: &File) -> Option<SpoolAddress> {
    let read = || {
        let mut bytes = [0; 128];
        let len = file.read_at(&mut bytes, PREAMBLE_LEN as u64).ok()?;
        let head =
            BlockHead::parse(&bytes[..len]).filter(|head| head.kind == Some(BlockKind::SpoolAddress))?;
        let payload = head.expand(bytes[..len].get(HEAD_LEN..head.block_len())?).ok()?;
        let (pid, (fd, created_ns)) = Wire::from_bytes(&payload).ok()?;
        Some(SpoolAddress { pid, fd, created_ns })
    };
    (0..2000).find_map(|_| {
        read().or_else(|| {
            std::thread::sleep(Duration::from_millis(1));
            None
        })
    })
}

impl SpoolAddress {
    /// The process id may be another's by now, so the name comes first: opening a device or a pipe has effects.
    fn open(&self) -> Option<File> {
        let name = format!("/memfd:{} (deleted)", spool_name(self.created_ns));
        let is_spool =
            |path: &str| fs::read_link(path).is_ok_and(|target| target.as_os_str() == name.as_str());
        let path = format!("/proc/{}/fd/{}", self.pid, self.fd);
        let file = is_spool(&path).then(|| File::options().read(true).write(true).open(path))?.ok()?;
        is_spool(&format!("/proc/self/fd/{}", file.as_raw_fd())).then_some(file)
    }
}
