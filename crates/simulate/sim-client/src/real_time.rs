//! The real machine's clocks, which a rank's own functions hide.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::process;

pub(super) fn to_picos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos() * 1000).unwrap_or(u64::MAX)
}

pub(super) fn from_picos(picos: u64) -> Duration {
    Duration::from_nanos(picos.div_ceil(1000))
}

type GetTime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

/// The C library's `clock_gettime`, which a rank's own hides.
pub fn real_clock_gettime() -> GetTime {
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    if FOUND.load(Relaxed) == 0 {
        FOUND.store(process::hidden_symbol(c"clock_gettime"), Relaxed);
    }
    // SAFETY: the symbol is that function, or else it is null and the option `None`.
    unsafe { std::mem::transmute::<usize, Option<GetTime>>(FOUND.load(Relaxed)) }.expect("libc has it")
}

/// The real monotonic clock.
pub fn real_now() -> Duration {
    Duration::from_nanos(real_nanos(libc::CLOCK_MONOTONIC))
}

/// One of the real clocks.
pub fn real_nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to `time` alone.
    unsafe { real_clock_gettime()(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
