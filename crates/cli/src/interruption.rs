//! Removing drafts when Ctrl-C or `kill` ends a command.

use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ, c_int};
use signal_hook::iterator::Signals;

use crate::launch::supervisor;

/// Has a signal that ends this process remove all drafts first, and then call `clean_up`. A write past `ulimit -f`
/// fails as on a full disk.
pub fn remove_drafts_and(clean_up: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let caught = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ];
    let mut signals = Signals::new(caught.into_iter().filter(|&signal| !is_ignored(signal)))?;
    thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        let _held = rankscope_staging::abandon_drafts();
        clean_up();
        supervisor::exit_like(ExitStatus::from_raw(signal));
    })?;
    Ok(())
}

pub fn remove_drafts() -> io::Result<()> {
    remove_drafts_and(|| {})
}

/// Whether the caller has set the signal to be ignored, as `nohup` does.
fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: with no new action this only asks, and it fills `action` if it succeeds.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
