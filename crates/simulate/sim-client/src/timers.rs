//! The program's timers, such as `alarm`'s, which expire on simulated time.
//!
//! The kernel's timer runs only while the rank has the turn, when real time is about as fast as simulated time.
//! At each turn it is set anew to the simulated time that is left.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{mem, ptr};

use crate::real_time::{from_picos, real_now, to_picos};

/// One of the kernel's timers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimerName {
    /// That of `alarm` and `setitimer`.
    Alarm,
    /// From `timer_create`.
    Posix(usize),
    /// From `timerfd_create`.
    File(i32),
}

/// When a timer expires next, counted from now, and how often after that. Zero is never.
#[derive(Clone, Copy, Default)]
pub struct TimerSetting {
    pub left: Duration,
    pub period: Duration,
}

/// Sets the kernel's timer, and returns what it was set to, or `None` if there is no such timer.
pub type SetTimer = fn(TimerName, TimerSetting) -> Option<TimerSetting>;

struct SimulatedTimer {
    name: TimerName,
    set: SetTimer,
    expires: u64,
    period: Duration,
    /// When the kernel's timer expires in real time, while it runs.
    really_expires: Option<Duration>,
}

static TIMERS: Mutex<Vec<SimulatedTimer>> = Mutex::new(Vec::new());
static HAS_TIMERS: AtomicBool = AtomicBool::new(false);
/// The real nanoseconds at which the first timer that is running expires.
static FIRST_EXPIRY: AtomicU64 = AtomicU64::new(u64::MAX);

/// Runs `action` while signals wait, since a timer's handler may well set it again.
pub fn without_signals<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set, and both outlive the calls.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}

fn with_timers<T>(action: impl FnOnce(&mut Vec<SimulatedTimer>) -> T) -> T {
    without_signals(|| {
        let mut timers = TIMERS.lock().unwrap_or_else(PoisonError::into_inner);
        let result = action(&mut timers);
        let first = timers.iter().filter_map(|timer| timer.really_expires).min();
        FIRST_EXPIRY
            .store(first.and_then(|first| first.as_nanos().try_into().ok()).unwrap_or(u64::MAX), Relaxed);
        HAS_TIMERS.store(!timers.is_empty(), Relaxed);
        result
    })
}

pub(super) fn set(name: TimerName, now: u64, setting: TimerSetting, set: SetTimer) -> Option<TimerSetting> {
    let expires = now.saturating_add(to_picos(setting.left));
    with_timers(|timers| {
        let (really_expires, before) = (Some(real_now().saturating_add(setting.left)), set(name, setting)?);
        timers.retain(|timer| timer.name != name);
        if !setting.left.is_zero() {
            timers.push(SimulatedTimer { name, set, expires, period: setting.period, really_expires });
        }
        Some(before)
    })
}

/// The rank is about to wait for the simulator.
#[inline]
pub(super) fn suspend() {
    if HAS_TIMERS.load(Relaxed) {
        with_timers(|timers| timers.retain_mut(SimulatedTimer::suspend));
    }
}

/// The rank has the turn at `now`.
#[inline]
pub(super) fn resume(now: u64) {
    if HAS_TIMERS.load(Relaxed) {
        with_timers(|timers| timers.iter_mut().for_each(|timer| timer.resume(now)));
    }
}

/// The simulated time of the last expiry since the last call. The program may have waited for it, as in `sigwait`
/// or in a `read` of a timer's file, so its clock must be no earlier.
#[inline]
pub(super) fn take_expiry() -> Option<u64> {
    if !HAS_TIMERS.load(Relaxed) || (real_now().as_nanos() as u64) < FIRST_EXPIRY.load(Relaxed) {
        return None;
    }
    with_timers(|timers| timers.iter_mut().filter_map(SimulatedTimer::pass_expiries).max())
}

/// When the next timer expires that sends a signal, and so ends a sleep.
pub(super) fn next_signal() -> Option<u64> {
    HAS_TIMERS.load(Relaxed).then(|| {
        with_timers(|timers| {
            timers.retain_mut(SimulatedTimer::suspend);
            timers.iter().filter(|it| !matches!(it.name, TimerName::File(_))).map(|it| it.expires).min()
        })
    })?
}

impl SimulatedTimer {
    /// Moves on past the expiries that real time has brought, and returns the last.
    fn pass_expiries(&mut self) -> Option<u64> {
        let really_expires = self.really_expires?;
        let late = real_now().checked_sub(really_expires)?;
        let missed = late.as_nanos().checked_div(self.period.as_nanos()).unwrap_or(0) as u32;
        let last = self.expires.saturating_add(to_picos(self.period.saturating_mul(missed)));
        let to_next = if self.period.is_zero() {
            Duration::MAX
        } else {
            self.period.saturating_mul(missed.saturating_add(1))
        };
        self.expires = last.saturating_add(to_picos(self.period));
        self.really_expires = Some(really_expires.saturating_add(to_next));
        Some(last)
    }

    /// Returns whether it has yet to expire.
    fn suspend(&mut self) -> bool {
        self.pass_expiries();
        if self.really_expires.take().is_none() {
            return true;
        }
        (self.set)(self.name, TimerSetting::default()).is_some_and(|before| !before.left.is_zero())
    }

    fn resume(&mut self, now: u64) {
        /// Enough for the kernel to find that a timer has expired.
        const MOMENT: Duration = Duration::from_micros(20);
        if self.really_expires.is_some() {
            return;
        }
        // Of the periods that have passed in one stop, only the last is signalled.
        let period = to_picos(self.period);
        self.expires += now.saturating_sub(self.expires).checked_div(period).unwrap_or(0) * period;
        let left = from_picos(self.expires.saturating_sub(now).max(1));
        let really_expires = real_now().saturating_add(left);
        (self.set)(self.name, TimerSetting { left, period: self.period });
        self.really_expires = Some(really_expires);
        while self.expires <= now && real_now() < really_expires + MOMENT {
            std::hint::spin_loop();
        }
    }
}
