//! Where each thread stands in the measuring of its computation. `meter` does the measuring.

use std::cell::Cell;

use crate::process;

/// A thread's processor time takes a system call to read, so short stretches go by the wall clock.
pub(super) struct BurstMeter {
    /// The wall time and the processor time, in nanoseconds, when either was last looked at.
    pub wall: Cell<u64>,
    pub cpu: Cell<u64>,
    /// The nanoseconds between the reading that `threads` has for the burst's start, and its real start.
    pub skipped: Cell<u64>,
    /// How many [`MeterPause`]s the thread holds.
    pub pauses: Cell<u32>,
    pub follows_failed_poll: Cell<bool>,
    /// The program has turned measuring off.
    pub is_suspended: Cell<bool>,
    /// The nanoseconds of the bursts that have not been charged yet.
    pub uncharged: Cell<u64>,
}

thread_local! {
    pub(super) static METER: BurstMeter = const {
        BurstMeter {
            wall: Cell::new(0),
            cpu: Cell::new(0),
            skipped: Cell::new(0),
            pauses: Cell::new(0),
            follows_failed_poll: Cell::new(false),
            is_suspended: Cell::new(false),
            uncharged: Cell::new(0),
        }
    };
}

pub(super) fn note_failed_poll() {
    METER.with(|meter| meter.follows_failed_poll.set(true));
}

pub(super) fn is_paused() -> bool {
    METER.with(|meter| meter.pauses.get() > 0)
}

/// Whether the thread's bursts are to be charged.
pub(super) fn is_charged() -> bool {
    process::this().settings.measures_computation && !METER.with(|meter| meter.is_suspended.get())
}

pub(super) fn is_suspended() -> bool {
    METER.with(|meter| meter.is_suspended.get())
}

pub(super) fn set_suspended(is_suspended: bool) {
    METER.with(|meter| meter.is_suspended.set(is_suspended));
}

/// The nanoseconds that the thread has computed since it last asked. Once the rank's threads are tracked,
/// `threads` counts them instead.
#[inline]
pub(super) fn take_uncharged() -> u64 {
    METER.with(|meter| meter.uncharged.take())
}
