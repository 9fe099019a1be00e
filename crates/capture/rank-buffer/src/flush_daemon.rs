//! The flush daemon process: it publishes a running rank, and drains a dead one.

use std::ffi::{OsString, c_int};
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, ptr};

use rankscope_format::{WorldRank, layout};

use crate::flush_daemon_handle::HANDSHAKE_POLL;
use crate::live_file::LiveFile;
use crate::process::WatchedProcess;
use crate::{BufferLayout, RankBuffer, RankFile, settings, warn_once};

/// The time between snapshots doubles from the first to the second, so that a kill costs a short job little.
const FIRST_PERIOD: Duration = Duration::from_millis(30);
const PERIOD: Duration = Duration::from_secs(1);

/// A rank, as the sampler in its flush daemon gets it.
pub struct WatchedRank {
    pub pid: libc::pid_t,
    pub rank: WorldRank,
    pub folder: PathBuf,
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
    let (folder, numbers) = arguments.split_first().ok_or_else(misused)?;
    let numbers: Option<Vec<i32>> = numbers.iter().map(|number| number.to_str()?.parse().ok()).collect();
    let Some(&[pid, rank, memory, file, rank_memory]) = numbers.as_deref() else { return Err(misused()) };
    let (folder, rank) = (PathBuf::from(folder), WorldRank(rank as u32));
    let open = close_all_but(&[libc::STDERR_FILENO, memory, file, rank_memory])?;
    if memory == file || !open.contains(&memory) || !open.contains(&file) {
        return Err(misused());
    }
    let taken = [libc::STDERR_FILENO, memory, file];
    // SAFETY: both are open, were inherited for this purpose, and have no other owner in this process.
    let (memory, file) = unsafe { (File::from_raw_fd(memory), File::from_raw_fd(file)) };
    let live_path = folder.join(layout::live_file(rank));
    let adopted = RankBuffer::adopt(memory).and_then(|rank_buffer| {
        Ok((RankFile::adopt(file, &folder, rank, rank_buffer.shared())?, rank_buffer.shared()))
    });
    let (mut file, shared) = adopted.inspect_err(|_| drop(fs::remove_file(&live_path)))?;

    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let is_given = open.contains(&rank_memory) && !taken.contains(&rank_memory);
    // SAFETY: as for the other two.
    let memory = is_given.then(|| unsafe { File::from_raw_fd(rank_memory) });
    let watched = WatchedRank { pid, rank, folder: folder.clone(), shared, memory, has_ended: &HAS_ENDED };
    let sampler = start_sampler(sample, watched);
    notice_termination();
    let process = WatchedProcess::new(pid);
    let mut conclude = settings::concludes_job(rank).then_some(conclude);
    let (mut live, mut changes_seen) = (LiveFile::open(&live_path, false).ok(), 0);
    let (mut period, mut due) = (FIRST_PERIOD, Instant::now());
    loop {
        if TERMINATING.swap(false, Relaxed) || Instant::now() >= due {
            let changes = shared.publishing_changes.load(Acquire);
            if std::mem::replace(&mut changes_seen, changes) != changes {
                drop(live.take());
                live = shared.is_published().then(|| LiveFile::open(&live_path, true).ok()).flatten();
            }
            // Failing to publish loses nothing yet. The rank or the drain reports a disk that stays full.
            let _ = live.as_mut().map(|live| live.publish(rank, &file.snapshot()));
            (due, period) = (Instant::now() + period, PERIOD.min(2 * period));
        }
        if let Some(conclude) = conclude.take_if(|_| shared.is_exiting.load(Acquire)) {
            live = None;
            conclude(&folder);
            shared.is_concluded.store(true, Release);
        }
        let pause = if conclude.is_some() { Duration::ZERO } else { due - Instant::now() };
        if process.ends_within(pause.max(HANDSHAKE_POLL)) {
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
    // Once the rank has removed its live file, one of that name may be a later job's.
    if shared.is_published() {
        let _ = fs::remove_file(&live_path);
    }
    drop(live);
    if let Err(error) = drained {
        warn_once(&folder, "write", &format!("cannot write {}: {error}", file.path().display()));
    }
    conclude.into_iter().for_each(|conclude| conclude(&folder));
    Ok(())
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
