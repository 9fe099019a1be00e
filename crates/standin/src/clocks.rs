//! The C library's clocks and sleeps, which follow simulated time in a rank and are libc's own elsewhere.
//!
//! A deadline that a program has worked out from these clocks would be long past on the real ones, so the waits that
//! take one are here too. They wait for as long in real time, as the thread that they wait for really runs.
#![allow(clippy::missing_safety_doc, reason = "each has the contract of libc's function")]

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use libc::{clockid_t, pthread_cond_t, pthread_mutex_t, sem_t, time_t, timespec, timeval};
use rankscope_link::clock;
use rankscope_link::process::is_rank;

/// Calls the definition that ours hides. Cancelling a thread unwinds through it.
macro_rules! real {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        if FOUND.load(Relaxed) == 0 {
            let name = std::ffi::CStr::from_ptr(concat!(stringify!($name), "\0").as_ptr().cast());
            FOUND.store(rankscope_link::process::hidden_symbol(name), Relaxed);
        }
        let function = std::mem::transmute::<usize, Option<unsafe extern "C-unwind" fn($($type),*) -> $result>>(
            FOUND.load(Relaxed),
        );
        function.expect(concat!("the C library has no ", stringify!($name)))($($argument),*)
    }};
}

thread_local! {
    /// How long this thread has spent in waits that timed out. Its clock is ahead of its rank's by as much.
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

fn now() -> Duration {
    clock::now().saturating_add(WAITED.get())
}

/// Clocks of processor time stay real.
fn is_simulated(id: clockid_t) -> bool {
    use libc::*;
    let is_wall = matches!(id, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI | CLOCK_BOOTTIME);
    is_rank() && (is_wall || matches!(id, CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE))
}

pub fn to_timespec(time: Duration) -> timespec {
    timespec { tv_sec: time.as_secs().try_into().unwrap_or(time_t::MAX), tv_nsec: time.subsec_nanos().into() }
}

pub fn to_timeval(time: Duration) -> timeval {
    timeval { tv_sec: to_timespec(time).tv_sec, tv_usec: time.subsec_micros().into() }
}

/// `None` for what libc refuses.
///
/// # Safety
/// The pointer is valid or null.
unsafe fn to_duration(time: *const timespec) -> Option<Duration> {
    // SAFETY: the caller's promise.
    let time = unsafe { time.as_ref() }?;
    let nanos = u32::try_from(time.tv_nsec).ok().filter(|&nanos| nanos < 1_000_000_000)?;
    Some(Duration::new(time.tv_sec.try_into().ok()?, nanos))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: clockid_t, time: *mut timespec) -> c_int {
    // SAFETY: the caller has room for the time.
    unsafe {
        if !is_simulated(id) || time.is_null() {
            return clock::real_clock_gettime()(id, time);
        }
        time.write(to_timespec(now()));
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timespec_get(time: *mut timespec, base: c_int) -> c_int {
    const TIME_UTC: c_int = 1;
    // SAFETY: the caller has room for the time.
    if base == TIME_UTC && unsafe { clock_gettime(libc::CLOCK_REALTIME, time) } == 0 { base } else { 0 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int {
    // SAFETY: each pointer is valid or null.
    unsafe {
        if !is_rank() || !zone.is_null() {
            real!(gettimeofday(time => *mut timeval, zone => *mut c_void) -> c_int);
        }
        if let Some(time) = time.as_mut().filter(|_| is_rank()) {
            *time = to_timeval(now());
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn time(copy: *mut time_t) -> time_t {
    // SAFETY: the pointer is valid or null.
    unsafe {
        if !is_rank() {
            return real!(time(copy => *mut time_t) -> time_t);
        }
        let seconds = to_timespec(now()).tv_sec;
        if let Some(copy) = copy.as_mut() {
            *copy = seconds;
        }
        seconds
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sleep(seconds: c_uint) -> c_uint {
    if is_rank() && clock::sleep(Duration::from_secs(seconds.into())) {
        return 0;
    }
    // SAFETY: this is its signature.
    unsafe { real!(sleep(seconds => c_uint) -> c_uint) }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn usleep(micros: c_uint) -> c_int {
    if is_rank() && clock::sleep(Duration::from_micros(micros.into())) {
        return 0;
    }
    // SAFETY: this is its signature.
    unsafe { real!(usleep(micros => c_uint) -> c_int) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: each pointer is valid or null.
    unsafe {
        if is_rank() && to_duration(time).is_some_and(clock::sleep) {
            return 0;
        }
        real!(nanosleep(time => *const timespec, left => *mut timespec) -> c_int)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn clock_nanosleep(
    id: clockid_t,
    mut flags: c_int,
    mut time: *const timespec,
    left: *mut timespec,
) -> c_int {
    let relative;
    // SAFETY: each pointer is valid or null.
    unsafe {
        if let Some(mut duration) = to_duration(time).filter(|_| is_simulated(id)) {
            if flags & libc::TIMER_ABSTIME != 0 {
                duration = duration.saturating_sub(now());
            }
            if clock::sleep(duration) {
                return 0;
            }
            relative = to_timespec(duration);
            (flags, time) = (0, &raw const relative);
        }
        real!(clock_nanosleep(id => clockid_t, flags => c_int, time => *const timespec, left => *mut timespec) -> c_int)
    }
}

/// Runs `wait`, which gives an error number, with the deadline on the real monotonic clock.
/// `None` if the deadline is not a simulated one.
///
/// # Safety
/// The pointer is valid or null.
unsafe fn wait_until(
    deadline: *const timespec,
    wait: impl FnOnce(*const timespec) -> c_int,
) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let deadline = unsafe { to_duration(deadline) }.filter(|_| is_rank())?;
    let left = deadline.saturating_sub(now());
    let error = wait(&to_timespec(
        left.saturating_add(Duration::from_nanos(clock::real_nanos(libc::CLOCK_MONOTONIC))),
    ));
    if error == libc::ETIMEDOUT {
        WAITED.set(WAITED.get().saturating_add(deadline.saturating_sub(now())));
    }
    Some(error)
}

/// Defines the two forms of a wait, without a clock and with one.
macro_rules! waits {
    ($($timed:ident $clocked:ident ($($name:ident: $type:ty),*) $to_error:expr, $from_error:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $timed($($name: $type,)* deadline: *const timespec) -> c_int {
            // SAFETY: the arguments are the caller's.
            unsafe {
                match is_rank() {
                    true => $clocked($($name,)* libc::CLOCK_REALTIME, deadline),
                    false => real!($timed($($name => $type,)* deadline => *const timespec) -> c_int),
                }
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $clocked($($name: $type,)* id: clockid_t, deadline: *const timespec) -> c_int {
            // SAFETY: the arguments are the caller's, or else a valid clock and deadline.
            unsafe {
                let real = |id, deadline| {
                    real!($clocked($($name => $type,)* id => clockid_t, deadline => *const timespec) -> c_int)
                };
                wait_until(deadline, |deadline| $to_error(real(libc::CLOCK_MONOTONIC, deadline)))
                    .map_or_else(|| real(id, deadline), $from_error)
            }
        }
    )*};
}

waits! {
    pthread_cond_timedwait pthread_cond_clockwait (condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t)
        std::convert::identity, std::convert::identity;
    pthread_mutex_timedlock pthread_mutex_clocklock (mutex: *mut pthread_mutex_t)
        std::convert::identity, std::convert::identity;
    sem_timedwait sem_clockwait (semaphore: *mut sem_t) errno_if_failed, |error| -c_int::from(error != 0);
}

fn errno_if_failed(result: c_int) -> c_int {
    if result == 0 { 0 } else { std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL) }
}
