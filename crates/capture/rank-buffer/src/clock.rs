//! The clock that a rank's times are read from.

use std::fs;

use rankscope_format::stored::Reading;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TickSource {
    /// The time-stamp counter, in steps of 16 cycles: finer than one read of it, and half a byte shorter.
    Counter,
    /// Nanoseconds, where the kernel does not trust the counter to agree between cores.
    Monotonic,
}

impl TickSource {
    pub fn best() -> Self {
        // The kernel takes a counter that misbehaves off this list.
        let sources =
            fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let trusted = sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"));
        if trusted && cfg!(target_arch = "x86_64") { Self::Counter } else { Self::Monotonic }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Counter {
            // SAFETY: every x86-64 processor has the instruction.
            return unsafe { std::arch::x86_64::_rdtsc() } >> 4;
        }
        nanoseconds(libc::CLOCK_MONOTONIC)
    }

    /// The least disturbed of a few readings.
    pub fn reading(self) -> Reading {
        let attempt = || {
            let before = self.ticks();
            let (monotonic_ns, wall_ns) =
                (nanoseconds(libc::CLOCK_MONOTONIC), nanoseconds(libc::CLOCK_REALTIME));
            let spread = self.ticks().saturating_sub(before);
            (spread, Reading { ticks: before + spread / 2, monotonic_ns, wall_ns })
        };
        (0..4).fold(attempt(), |best, _| std::cmp::min_by_key(best, attempt(), |(spread, _)| *spread)).1
    }

    /// Text that is equal in two processes of one host exactly if they read the same ticks.
    pub fn identity(self) -> String {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        match self {
            Self::Counter => boot,
            Self::Monotonic => {
                format!("{boot}{}", fs::read_link("/proc/self/ns/time").unwrap_or_default().display())
            }
        }
    }
}

pub fn ticks_a_nano(earlier: Reading, later: Reading) -> f64 {
    let passed = |from: u64, to: u64| to.saturating_sub(from).max(1) as f64;
    passed(earlier.ticks, later.ticks) / passed(earlier.monotonic_ns, later.monotonic_ns)
}

/// A number that changes with each of the kernel's ticks, which are 1 to 10 ms apart.
#[inline(always)]
pub(crate) fn coarse_moment() -> u64 {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::uninit();
    // SAFETY: `time` is valid for writing, and every kernel has this clock.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, time.as_mut_ptr());
        time.assume_init()
    };
    // The seconds tell two moments apart that have the same nanoseconds.
    (time.tv_sec + time.tv_nsec) as u64
}

#[inline(never)]
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
