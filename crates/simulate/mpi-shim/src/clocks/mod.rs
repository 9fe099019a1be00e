//! The C library's clocks, sleeps, timers and timeouts, which follow simulated time in a rank and are libc's own
//! elsewhere. This file has the clocks.
#![allow(clippy::missing_safety_doc, reason = "each has the contract of libc's function")]

mod sleeps;
mod system_call;
mod threads;
mod timers;
mod waits;

use std::ffi::{c_int, c_long, c_void};
use std::time::Duration;

use libc::{clock_t, clockid_t, time_t, timespec, timeval};
use rankscope_sim_client::clock::{self, now};
use rankscope_sim_client::process::is_rank;

/// Calls the definition that ours hides. Cancelling a thread unwinds through it.
macro_rules! real {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        use std::sync::atomic::AtomicUsize;
        use std::sync::atomic::Ordering::Relaxed;
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        if FOUND.load(Relaxed) == 0 {
            let name = std::ffi::CStr::from_ptr(concat!(stringify!($name), "\0").as_ptr().cast());
            FOUND.store(rankscope_sim_client::process::hidden_symbol(name), Relaxed);
        }
        let function = std::mem::transmute::<usize, Option<unsafe extern "C-unwind" fn($($type),*) -> $result>>(
            FOUND.load(Relaxed),
        );
        function.expect(concat!("the C library has no ", stringify!($name)))($($argument),*)
    }};
}

use real;

fn errno() -> c_int {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

/// What a function returns that leaves its error number in `errno`.
fn fail_with(error: c_int) -> c_int {
    if error != 0 {
        // SAFETY: this is the address of the thread's own `errno`.
        unsafe { *libc::__errno_location() = error };
    }
    -c_int::from(error != 0)
}

fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    let (saved, result) = (errno(), action());
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = saved };
    result
}

/// Whether a clock tells elapsed time, and not a processor's.
fn is_wall(id: clockid_t) -> bool {
    use libc::*;
    matches!(id, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI)
        || matches!(id, CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE)
        || matches!(id, CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM)
}

fn is_simulated(id: clockid_t) -> bool {
    is_rank() && is_wall(id)
}

fn monotonic() -> Duration {
    if is_rank() { now() } else { clock::real_now() }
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

/// `None` for what libc refuses.
fn timeval_to_duration(time: &timeval) -> Option<Duration> {
    Duration::from_secs(time.tv_sec.try_into().ok()?)
        .checked_add(Duration::from_micros(time.tv_usec.try_into().ok()?))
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

/// The ticks of elapsed time that it returns are simulated. Those in `usage` are a processor's.
#[unsafe(no_mangle)]
unsafe extern "C" fn times(usage: *mut libc::tms) -> clock_t {
    const TICK_MILLIS: u128 = 10;
    // SAFETY: the pointer is the caller's.
    let ticks = unsafe { real!(times(usage => *mut libc::tms) -> clock_t) };
    if is_rank() && ticks != -1 { (now().as_millis() / TICK_MILLIS) as clock_t } else { ticks }
}

/// `struct timeb`.
#[repr(C)]
struct MillisecondTime {
    seconds: time_t,
    millis: u16,
    zone: i16,
    is_summer: i16,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ftime(time: *mut MillisecondTime) -> c_int {
    let now = if is_rank() { now() } else { Duration::from_nanos(clock::real_nanos(libc::CLOCK_REALTIME)) };
    let (seconds, millis) = (to_timespec(now).tv_sec, now.subsec_millis() as u16);
    // SAFETY: the caller has room for it.
    unsafe { time.write(MillisecondTime { seconds, millis, zone: 0, is_summer: 0 }) };
    0
}

/// Defines functions that fill a structure, in which one field is then given the simulated time.
macro_rules! reports {
    ($($name:ident($($param:ident: $param_type:ty,)* *$type:ty) $amend:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $param_type,)* report: *mut $type) -> c_int {
            // SAFETY: the caller has room for the structure, and success has filled it.
            unsafe {
                let result = real!($name($($param => $param_type,)* report => *mut $type) -> c_int);
                if result != -1 && is_rank() {
                    $amend(report);
                }
                result
            }
        }
    )*};
}

/// # Safety
/// The structure has been filled.
unsafe fn amend_timex(report: *mut libc::timex) {
    // SAFETY: the caller's promise.
    let (report, now) = (unsafe { &mut *report }, now());
    report.time = to_timeval(now);
    if report.status & libc::STA_NANO != 0 {
        report.time.tv_usec = now.subsec_nanos().into();
    }
}

reports! {
    sysinfo(*libc::sysinfo) |report: *mut libc::sysinfo| (*report).uptime = now().as_secs() as c_long;
    adjtimex(*libc::timex) amend_timex;
    ntp_adjtime(*libc::timex) amend_timex;
    clock_adjtime(id: clockid_t, *libc::timex) amend_timex;
    // A `struct ntptimeval` begins with the time.
    ntp_gettime(*timeval) |time: *mut timeval| *time = to_timeval(now());
    ntp_gettimex(*timeval) |time: *mut timeval| *time = to_timeval(now());
}
