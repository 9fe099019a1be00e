//! The keeper process: it publishes a running rank, and drains a dead one.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use rankscope_format::block::{self, Kind};
use rankscope_format::{WorldRank, layout};

use crate::{RankFile, Spool, warn_once};

const PERIOD: Duration = Duration::from_secs(1);

/// The rank that a keeper has seen to its end.
pub struct Kept {
    pub rank: WorldRank,
    pub folder: PathBuf,
}

/// Does a keeper's whole work. `arguments` are those that [`spawn_keeper`](crate::spawn_keeper) put after
/// the command. Call it first thing: it closes every descriptor but standard error, which stays open so
/// that a launcher waits for the keeper as it does for the rank's own output.
pub fn keep(arguments: &[OsString]) -> io::Result<Kept> {
    let misused = || io::Error::other("this command is for the recorder's own use");
    let (folder, numbers) = arguments.split_first().ok_or_else(misused)?;
    let numbers: Option<Vec<i32>> = numbers.iter().map(|number| number.to_str()?.parse().ok()).collect();
    let Some(&[pid, rank, memory, file]) = numbers.as_deref() else { return Err(misused()) };
    let (folder, rank) = (PathBuf::from(folder), WorldRank(rank as u32));
    let open = close_all_but(&[libc::STDERR_FILENO, memory, file])?;
    if memory == file || !open.contains(&memory) || !open.contains(&file) {
        return Err(misused());
    }
    // SAFETY: both are open, were inherited for this purpose, and have no other owner in this process.
    let (memory, file) = unsafe { (File::from_raw_fd(memory), File::from_raw_fd(file)) };
    let live_path = folder.join(layout::live_file(rank));
    let adopted = Spool::adopt(memory).and_then(|spool| RankFile::adopt(file, &folder, rank, spool.shared()));
    let mut file = adopted.inspect_err(|_| drop(fs::remove_file(&live_path)))?;

    let process = Process::watch(pid);
    let mut live = OpenOptions::new().write(true).open(&live_path).ok().map(LiveFile::new);
    loop {
        // Failing to publish loses nothing yet. The rank or the drain reports a disk that stays full.
        let _ = live.as_mut().map(|live| live.publish(rank, &file.unsealed_blocks()));
        if process.ends_within(PERIOD) {
            break;
        }
    }
    let drained = if file.is_drained() { Ok(()) } else { file.drain_dead() };
    let drained = drained.or_else(|_| {
        // On a full disk, the live file takes about the room that the totals need.
        live.iter().try_for_each(|live| live.file.set_len(0))?;
        file.drain_dead()
    });
    let _ = fs::remove_file(&live_path);
    if let Err(error) = drained {
        warn_once(&folder, "write", &format!("cannot write {}: {error}", file.path().display()));
    }
    Ok(Kept { rank, folder })
}

/// Returns those of `kept` that are open.
fn close_all_but(kept: &[RawFd]) -> io::Result<Vec<RawFd>> {
    let names =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let (open, others): (Vec<RawFd>, Vec<RawFd>) = names.partition(|fd| kept.contains(fd));
    for fd in others {
        // SAFETY: nothing in this process uses them: they are the rank's, or the listing's own.
        unsafe { libc::close(fd) };
    }
    Ok(open)
}

/// Snapshots, each written where it leaves the one before intact. Overwriting one file spares a shared
/// file system the creating and renaming of a file for each rank each second.
struct LiveFile {
    file: File,
    sequence: u32,
    latest: Range<u64>,
}

impl LiveFile {
    fn new(file: File) -> Self {
        Self { file, sequence: 0, latest: 0..0 }
    }

    fn publish(&mut self, rank: WorldRank, blocks: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::new();
        block::append(&mut bytes, Kind::Snapshot, rank.0, self.sequence, blocks);
        let len = bytes.len() as u64;
        let start = if len <= self.latest.start { 0 } else { self.latest.end };
        self.file.write_all_at(&bytes, start)?;
        (self.sequence, self.latest) = (self.sequence + 1, start..start + len);
        // Closing a descriptor makes NFS send the data to its server, and costs a local disk nothing.
        self.file.try_clone().map(drop)
    }
}

struct Process {
    pid: libc::pid_t,
    /// Absent before Linux 5.3, or if the process has already gone.
    pidfd: Option<RawFd>,
}

impl Process {
    fn watch(pid: libc::pid_t) -> Self {
        // SAFETY: the call takes no pointers.
        let pidfd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        Self { pid, pidfd: (pidfd >= 0).then_some(pidfd as RawFd) }
    }

    fn ends_within(&self, time: Duration) -> bool {
        const STEPS: u32 = 20;
        let Some(fd) = self.pidfd else {
            return (0..STEPS).any(|_| {
                sleep(time / STEPS);
                self.has_ended()
            });
        };
        let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid `pollfd`.
        unsafe { libc::poll(&mut request, 1, time.as_millis() as i32) > 0 }
    }

    fn has_ended(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        stat.rsplit_once(") ").is_none_or(|(_, state)| state.starts_with(['Z', 'X']))
    }
}
