//! Telling a signal that was sent to our whole process group, or to a whole job, from one that was sent to us alone.
//!
//! The kernel does not say which it was. So an idle process waits in the group with those signals blocked, where they
//! stay pending. It is `cat` and no copy of this program, so that `pkill rankscope` passes it by.

use std::fs;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;

pub struct SignalWitness(Child);

impl SignalWitness {
    /// The witness inherits this thread's blocked signals, and ends with this process at the latest.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("/bin/cat");
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().ok().map(Self)
    }

    pub fn has_received(&self, signal: Signal) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        let pending = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("ShdPnd:")?.trim(), 16).ok());
        pending.is_some_and(|pending| pending >> (signal as i32 - 1) & 1 == 1)
    }
}

impl Drop for SignalWitness {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
