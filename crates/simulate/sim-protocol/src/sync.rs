//! Atomics and futexes. `tests/weak_memory.rs` puts loom's in their place.

use std::ptr;
pub use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use crate::handover::WakeSignal;

impl WakeSignal {
    pub const fn quiet() -> Self {
        Self(AtomicU32::new(0))
    }
}

pub fn wake_one(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, 1, ptr::null());
}

/// It may return early, on a signal.
pub fn sleep_while(word: &AtomicU32, value: u32, patience: Option<Duration>) {
    let timeout = patience.map(|patience| libc::timespec {
        tv_sec: patience.as_secs() as i64,
        tv_nsec: patience.subsec_nanos().into(),
    });
    futex(word, libc::FUTEX_WAIT, value, timeout.as_ref().map_or(ptr::null(), ptr::from_ref));
}

fn futex(word: &AtomicU32, operation: i32, value: u32, timeout: *const libc::timespec) {
    // SAFETY: the word and the timeout, if there is one, outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
