//! What a rank does for its flush daemon as it ends. Slurm kills the flush daemon as soon as the host's last rank has exited, so
//! a job that ends well must not count on it afterwards.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::BufferLayout;
use crate::process::WatchedProcess;

/// How often a flush daemon that concludes the job, and its rank, look at each other's flag.
pub(crate) const HANDSHAKE_POLL: Duration = Duration::from_millis(10);
/// The longest that a rank's exit waits for its flush daemon.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// The same for the last samples, which take a hundredth of a second unless the file system hangs.
const SAMPLER_POLL: Duration = Duration::from_millis(1);
const LONGEST_WAIT_FOR_SAMPLES: Duration = Duration::from_secs(2);

/// A rank's side of its flush daemon.
pub struct FlushDaemonHandle {
    pub(crate) pid: libc::pid_t,
    pub(crate) live_file: PathBuf,
    pub(crate) shared: &'static BufferLayout,
    pub(crate) concludes_job: bool,
}

impl FlushDaemonHandle {
    /// Removes the live file, once the rank has finalized and its own files have everything.
    pub fn stop_publishing(&self) {
        let has_samples = || !self.shared.sampler_hints.owes_samples.load(Acquire);
        self.await_flush_daemon(has_samples, SAMPLER_POLL, LONGEST_WAIT_FOR_SAMPLES);
        if self.shared.is_published() {
            let _ = fs::remove_file(&self.live_file);
            self.shared.publishing_changes.fetch_add(1, Release);
        }
    }

    /// Has the flush daemon make a new live file, for a rank that starts another session.
    pub fn resume_publishing(&self) {
        if !self.shared.is_published() {
            self.shared.publishing_changes.fetch_add(1, Release);
        }
    }

    /// Keeps a finalized rank from exiting while its flush daemon concludes the job.
    pub fn await_conclusion(&self) {
        if !self.concludes_job || !self.shared.finalized.load(Relaxed) {
            return;
        }
        self.shared.is_exiting.store(true, Release);
        self.await_flush_daemon(|| self.shared.is_concluded.load(Acquire), HANDSHAKE_POLL, LONGEST_WAIT);
    }

    fn await_flush_daemon(&self, is_done: impl Fn() -> bool, poll: Duration, longest: Duration) {
        let (flush_daemon, began) = (WatchedProcess::new(self.pid), Instant::now());
        while !is_done() && began.elapsed() < longest && !flush_daemon.ends_within(poll) {}
    }
}
