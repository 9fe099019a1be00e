//! Removing a draft when Ctrl-C or `kill` ends a command.

use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, ptr, thread};

use nix::sys::signal::{SigSet, Signal};

use crate::launch::supervisor;

/// Has a signal that ends this process wait for `clean_up`, whose result is held until the end.
/// The process must have no other thread yet, or that one would take the signals.
pub fn first<Held>(clean_up: impl FnOnce() -> Held + Send + 'static) -> io::Result<()> {
    let ending = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM];
    let awaited: SigSet = ending.into_iter().filter(|&signal| !is_ignored(signal)).collect();
    awaited.thread_block()?;
    thread::Builder::new().spawn(move || {
        let signal = awaited.wait().expect("the signals are valid");
        let _held = clean_up();
        let _ = awaited.thread_unblock();
        supervisor::exit_like(ExitStatus::from_raw(signal as i32));
    })?;
    Ok(())
}

/// As under `nohup`. Waiting for such a signal would receive it all the same.
fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: with no new action this only asks, and it fills `action` if it succeeds.
    unsafe {
        libc::sigaction(signal as i32, ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
