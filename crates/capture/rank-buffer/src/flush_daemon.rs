//! The flush daemon process: it publishes a running rank, and drains a dead one.

use std::ffi::{OsString, c_int};
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, ptr};

use rankscope_format::WorldRank;

use crate::flush_daemon_handle::HANDSHAKE_POLL;
use crate::live_file::LiveFile;
use crate::process::WatchedProcess;
use crate::{BufferLayout, HostFile, RankBuffer, RankFile, nanoseconds, settings, warn_once};

/// The time between snapshots doubles from the first to the second, so that a kill costs a short job little.
const FIRST_PERIOD: Duration = Duration::from_nanos(PERIOD.as_nanos() as u64 / 32);
const PERIOD: Duration = Duration::from_secs(1);

/// A rank, as the sampler in its flush daemon gets it.
pub struct WatchedRank {
    pub pid: libc::pid_t,
    pub rank: WorldRank,
    pub folder: PathBuf,
    pub file: Arc<HostFile>,
    pub shared: &'static BufferLayout,
    /// Its `/proc/PID/mem`, for reading.
    pub memory: Option<File>,
    /// Set once it has ended.
    pub has_ended: &'static AtomicBool,
}

/// Does a flush daemon's whole work. `arguments` are those that [`spawn_flush_daemon`](crate::spawn_flush_daemon) put after
/// the command. Call it first thing: it closes every descriptor but standard error, which stays open so
/// that a launcher waits for the flush daemon as it does for the rank's own output.
///
/// The flush daemon that [concludes the job](settings::concludes_job) calls `conclude` with the run's folder: while its
/// rank waits to exit, or else after the rank's death. `sample` runs on a thread of its own until the rank has ended.
pub fn keep(arguments: &[OsString], sample: fn(WatchedRank), conclude: impl FnOnce(&Path)) -> io::Result<()> {
    let misused = || io::Error::other("this command is for the recorder's own use");
    let (path, numbers) = arguments.split_first().ok_or_else(misused)?;
    let numbers: Option<Vec<i32>> = numbers.iter().map(|number| number.to_str()?.parse().ok()).collect();
    let Some(&[pid, slot, memory, file, spool, rank_memory]) = numbers.as_deref() else {
        return Err(misused());
    };
    let folder = Path::new(path).parent().ok_or_else(misused)?.to_owned();
    let mut open = close_all_but(&[libc::STDERR_FILENO, memory, file, spool, rank_memory])?;
    open.retain(|&fd| fd != libc::STDERR_FILENO);
    let [memory, file, spool, rank_memory] = [memory, file, spool, rank_memory].map(|fd| {
        let fd = open.swap_remove(open.iter().position(|&each| each == fd)?);
        // SAFETY: it is open, was inherited for this purpose, and has no other owner in this process.
        Some(unsafe { File::from_raw_fd(fd) })
    });
    let (Some(memory), Some(file), Some(spool)) = (memory, file, spool) else { return Err(misused()) };
    let host = HostFile::adopt(path.into(), file, Some(spool), slot as usize)?;
    let shared = RankBuffer::adopt(memory).inspect_err(|_| drop(host.leave_live_file()))?.shared();
    let mut file = RankFile::new(host, shared);
    let (host, rank) = (file.host.clone(), file.rank());

    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let (has_ended, memory) = (&HAS_ENDED, rank_memory);
    let watched =
        WatchedRank { pid, rank, folder: folder.clone(), file: host.clone(), shared, memory, has_ended };
    let sampler = start_sampler(sample, watched);
    notice_termination();
    let process = WatchedProcess::new(pid);
    let mut conclude = settings::concludes_job(rank).then_some(conclude);
    let (mut live, mut changes_seen) = (LiveFile::open(&host.live_path()).ok(), 0);
    let mut schedule = SnapshotSchedule::new();
    loop {
        let is_terminating = TERMINATING.swap(false, Relaxed);
        if schedule.takes_snapshot() || is_terminating {
            let changes = shared.publishing_changes.load(Acquire);
            if std::mem::replace(&mut changes_seen, changes) != changes {
                live = shared.is_published().then(|| LiveFile::open(&host.live_path()).ok()).flatten();
            }
            let _ = shared.is_published().then(|| host.store_snapshot(&file.snapshot()));
        }
        if schedule.publishes() || is_terminating {
            // The rank or the drain reports a disk that stays full.
            let _ = host.publish_snapshots(live.as_ref());
        }
        if let Some(conclude) = conclude.take_if(|_| shared.is_exiting.load(Acquire)) {
            live = None;
            conclude(&folder);
            shared.is_concluded.store(true, Release);
        }
        let pause = if conclude.is_some() { HANDSHAKE_POLL.min(schedule.pause()) } else { schedule.pause() };
        if process.ends_within(pause) {
            break;
        }
    }
    HAS_ENDED.store(true, Release);
    let drained = if file.is_drained() { Ok(()) } else { file.drain_dead() };
    let drained = drained.or_else(|_| {
        // On a full disk, the live file takes about the room that the totals need.
        live.iter().try_for_each(LiveFile::empty)?;
        file.drain_dead()
    });
    sampler.into_iter().for_each(|sampler| drop(sampler.join()));
    let _ = host.leave_live_file();
    drop(live);
    if let Err(error) = drained.and(host.check()) {
        warn_once(&folder, "write", &format!("cannot write {}: {error}", file.path().display()));
    }
    conclude.into_iter().for_each(|conclude| conclude(&folder));
    Ok(())
}

/// The flush daemons of a host take their snapshots at the same multiples of a period. A sixteenth of it later, the first
/// to wake writes them all.
struct SnapshotSchedule {
    period: u64,
    /// On the monotonic clock.
    snapshot_due: u64,
    publishing_due: Option<u64>,
}

impl SnapshotSchedule {
    fn new() -> Self {
        Self { period: FIRST_PERIOD.as_nanos() as u64, snapshot_due: 0, publishing_due: None }
    }

    fn takes_snapshot(&mut self) -> bool {
        let now = nanoseconds(libc::CLOCK_MONOTONIC);
        let is_due = now >= self.snapshot_due;
        if is_due {
            self.publishing_due = self.publishing_due.or(Some(now + self.period / 16));
            self.snapshot_due = (now + 1).next_multiple_of(self.period);
            self.period = (2 * self.period).min(PERIOD.as_nanos() as u64);
        }
        is_due
    }

    fn publishes(&mut self) -> bool {
        self.publishing_due.take_if(|due| nanoseconds(libc::CLOCK_MONOTONIC) >= *due).is_some()
    }

    fn pause(&self) -> Duration {
        let next = self.publishing_due.map_or(self.snapshot_due, |due| due.min(self.snapshot_due));
        Duration::from_millis(
            next.saturating_sub(nanoseconds(libc::CLOCK_MONOTONIC)).div_ceil(1_000_000).max(1),
        )
    }
}

/// Whatever becomes of the sampler, the rank does not wait for it, and the flush daemon goes on.
fn start_sampler(sample: fn(WatchedRank), rank: WatchedRank) -> Option<JoinHandle<()>> {
    let owes_samples = &rank.shared.sampler_hints.owes_samples;
    let work = move || {
        _ = panic::catch_unwind(AssertUnwindSafe(|| sample(rank)));
        owes_samples.store(false, Release);
    };
    let sampler = (settings::sample_rate() > 0).then(|| thread::Builder::new().spawn(work).ok()).flatten();
    owes_samples.fetch_and(sampler.is_some(), Release);
    sampler
}

static TERMINATING: AtomicBool = AtomicBool::new(false);

/// Makes SIGTERM call for a snapshot. Slurm sends it to all of a job's processes at the time limit, and may kill the
/// flush daemon before that has seen its rank die.
fn notice_termination() {
    extern "C" fn handler(_: c_int) {
        TERMINATING.store(true, Relaxed);
    }
    let mut set = MaybeUninit::uninit();
    // SAFETY: the handler only stores to an atomic, and `sigemptyset` fills the set before it is read.
    unsafe {
        libc::signal(libc::SIGTERM, handler as *const () as libc::sighandler_t);
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, set.as_ptr(), ptr::null_mut());
    }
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
