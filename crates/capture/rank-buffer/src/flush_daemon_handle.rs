//! What a rank does for its flush daemon as it ends. Slurm kills the flush daemon as soon as the host's last rank has exited, so
//! a job that ends well must not count on it afterwards.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::process::WatchedProcess;
use crate::{BufferLayout, HostFile};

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
    pub(crate) host: Arc<HostFile>,
    pub(crate) shared: &'static BufferLayout,
    pub(crate) concludes_job: bool,
}

impl FlushDaemonHandle {
    /// Waits for the last samples of a rank that has finalized.
    pub fn await_samples(&self) {
        let has_samples = || !self.shared.sampler_hints.owes_samples.load(Acquire);
        self.await_flush_daemon(has_samples, SAMPLER_POLL, LONGEST_WAIT_FOR_SAMPLES);
    }

    /// Takes the rank out of the live file, once it has finalized and the host's file has everything.
    pub fn stop_publishing(&self) {
        if self.shared.is_published() {
            let _ = self.host.leave_live_file();
            self.shared.publishing_changes.fetch_add(1, Release);
        }
    }

    /// Puts a rank that starts another session into the live file again.
    pub fn resume_publishing(&self) {
        if !self.shared.is_published() && self.host.enter_live_file().is_ok() {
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
