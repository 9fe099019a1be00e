//! Measures each thread's computation. A *burst* is what a thread does between two calls into this library.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

use crate::burst_state::{BurstMeter, METER, take_uncharged};
use crate::real_time::real_nanos;
use crate::{process, threads};

/// A stretch of fewer nanoseconds is too short for the thread to have lost its core in it.
const UNBROKEN: u64 = 4000;

/// A stop leaves the caches cold, so even a loop of nothing but polls takes about 100 ns between two. Up to this
/// many nanoseconds after a failed poll are taken for such a loop, or so many times the overhead on a slow machine.
const BARE_LOOP: u64 = 175;
const BARE_LOOP_OVERHEADS: u64 = 4;

/// The nanoseconds that an empty burst measures, which are this library's and not the program's.
static OVERHEAD: AtomicU64 = AtomicU64::new(0);

/// The stretch since a thread last looked at its meter.
#[derive(Clone, Copy)]
struct MeterLap {
    /// Nanoseconds of the processor.
    used: u64,
    /// Something else has run meanwhile, or the thread has slept.
    has_lost_core: bool,
}

impl BurstMeter {
    #[inline]
    fn lap(&self) -> MeterLap {
        let wall = real_nanos(libc::CLOCK_MONOTONIC);
        let passed = wall - self.wall.replace(wall);
        if passed < UNBROKEN {
            self.cpu.set(self.cpu.get() + passed);
            return MeterLap { used: passed, has_lost_core: false };
        }
        let cpu = real_nanos(libc::CLOCK_THREAD_CPUTIME_ID);
        // The processor time includes the system call that reads it, and the wall time does not.
        let used = cpu.saturating_sub(self.cpu.replace(cpu)).min(passed);
        self.wall.set(real_nanos(libc::CLOCK_MONOTONIC));
        MeterLap { used, has_lost_core: passed - used > UNBROKEN / 4 }
    }

    #[inline]
    fn end_burst(&self) {
        let (began, MeterLap { used, has_lost_core }) = (self.cpu.get(), self.lap());
        let overhead = OVERHEAD.load(Relaxed);
        let least =
            if self.follows_failed_poll.take() { BARE_LOOP.max(BARE_LOOP_OVERHEADS * overhead) } else { 0 };
        let used = used.checked_sub(overhead).filter(|&used| used >= least).unwrap_or(0);
        if threads::are_tracked() {
            return threads::enter_library((began + used).saturating_sub(self.skipped.take()), has_lost_core);
        }
        if !self.is_suspended.get() {
            self.uncharged.set(self.uncharged.get() + used);
        }
        if has_lost_core {
            threads::notice_children();
        }
    }

    #[inline]
    fn begin_burst(&self) {
        let lap = self.lap();
        if threads::are_tracked() {
            threads::leave_library(lap.has_lost_core, || {
                self.lap();
                self.cpu.get()
            });
            // The burst is counted from that reading, but leaves out the way back from there.
            let began = self.cpu.get();
            self.lap();
            self.skipped.set(self.cpu.get().saturating_sub(began));
        }
    }
}

/// Keeps a thread's time from counting as computation, until it is dropped.
#[must_use]
pub struct MeterPause(());

/// Ends the thread's burst. Pauses nest.
#[inline]
pub fn pause() -> MeterPause {
    METER.with(|meter| {
        let is_outermost = meter.pauses.replace(meter.pauses.get() + 1) == 0;
        // A signal handler that reads the clock must find the pause before the meter changes.
        compiler_fence(SeqCst);
        if is_outermost && is_running() {
            meter.end_burst();
        }
    });
    MeterPause(())
}

/// Takes over a pause that this thread has begun and then forgotten.
pub(super) fn resume_forgotten() -> MeterPause {
    MeterPause(())
}

impl Drop for MeterPause {
    #[inline]
    fn drop(&mut self) {
        METER.with(|meter| {
            if meter.pauses.get() == 1 && is_running() {
                meter.begin_burst();
            }
            compiler_fence(SeqCst);
            meter.pauses.set(meter.pauses.get() - 1);
        });
    }
}

#[inline]
fn is_running() -> bool {
    process::has_joined() && (process::this().settings.measures_computation || threads::are_tracked())
}

/// Finds the overhead, as the median of some empty bursts. The rank has joined, and its threads are not tracked yet.
pub(super) fn calibrate() {
    #[inline(never)]
    fn empty_call() -> u64 {
        let _pause = pause();
        take_uncharged()
    }
    let pauses = METER.with(|meter| meter.pauses.take());
    METER.with(BurstMeter::lap);
    let mut bursts: [u64; 63] = std::array::from_fn(|_| empty_call());
    OVERHEAD.store(*bursts.select_nth_unstable(31).1, Relaxed);
    METER.with(|meter| meter.pauses.set(pauses));
}
