//! Watching a process that is not our child: the flush daemon watches its rank, and a rank may wait for its flush daemon.

use std::fs;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::thread::sleep;
use std::time::Duration;

pub(crate) struct WatchedProcess {
    pid: libc::pid_t,
    /// Absent before Linux 5.3, or if the process has already gone.
    pidfd: Option<OwnedFd>,
}

impl WatchedProcess {
    pub fn new(pid: libc::pid_t) -> Self {
        // SAFETY: the call takes no pointers, and the descriptor that it gives has no other owner.
        let pidfd = unsafe {
            let fd = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as RawFd))
        };
        Self { pid, pidfd }
    }

    /// A signal that has a handler may make this return false early.
    pub fn ends_within(&self, time: Duration) -> bool {
        const STEP: Duration = Duration::from_millis(20);
        let Some(pidfd) = &self.pidfd else {
            return (0..time.as_millis().div_ceil(STEP.as_millis())).any(|_| {
                sleep(STEP);
                self.has_ended()
            });
        };
        let mut request = libc::pollfd { fd: pidfd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid `pollfd`.
        unsafe { libc::poll(&mut request, 1, time.as_millis() as i32) > 0 }
    }

    fn has_ended(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        stat.rsplit_once(") ").is_none_or(|(_, state)| state.starts_with(['Z', 'X']))
    }
}
