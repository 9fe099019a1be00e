//! The C library's sleeps.

use std::ffi::{c_int, c_uint};
use std::time::Duration;

use libc::{clockid_t, timespec};
use rankscope_sim_client::clock::{self, SleepEnd};

use super::{fail_with, is_simulated, is_wall, real, to_duration, to_timespec};

/// Sleeps on simulated time, and returns an error number. `None` if the thread must really sleep.
///
/// # Safety
/// `left` is valid or null.
pub unsafe fn simulated(duration: Duration, left: *mut timespec) -> Option<c_int> {
    match clock::sleep(duration) {
        SleepEnd::Unsimulated => None,
        SleepEnd::Over => Some(0),
        SleepEnd::Interrupted(rest) => {
            // SAFETY: the caller's promise.
            if let Some(left) = unsafe { left.as_mut() } {
                *left = to_timespec(rest);
            }
            Some(libc::EINTR)
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn clock_nanosleep(
    id: clockid_t,
    mut flags: c_int,
    mut time: *const timespec,
    mut left: *mut timespec,
) -> c_int {
    let relative;
    // SAFETY: each pointer is valid or null.
    unsafe {
        if let Some(mut duration) = to_duration(time).filter(|_| is_wall(id)) {
            if flags & libc::TIMER_ABSTIME != 0 {
                let now =
                    if is_simulated(id) { clock::now() } else { Duration::from_nanos(clock::real_nanos(id)) };
                (duration, left) = (duration.saturating_sub(now), std::ptr::null_mut());
            }
            if let Some(error) = simulated(duration, left) {
                return error;
            }
            if is_simulated(id) {
                relative = to_timespec(duration);
                (flags, time) = (0, &raw const relative);
            }
        }
        real!(clock_nanosleep(id => clockid_t, flags => c_int, time => *const timespec, left => *mut timespec) -> c_int)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: the pointers are the caller's.
    fail_with(unsafe { clock_nanosleep(libc::CLOCK_REALTIME, 0, time, left) })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thrd_sleep(time: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: the pointers are the caller's.
    match unsafe { clock_nanosleep(libc::CLOCK_REALTIME, 0, time, left) } {
        0 => 0,
        libc::EINTR => -1,
        _ => -2,
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sleep(seconds: c_uint) -> c_uint {
    let mut time = to_timespec(Duration::from_secs(seconds.into()));
    // SAFETY: both point to `time`.
    if unsafe { nanosleep(&raw const time, &raw mut time) } == 0 { 0 } else { time.tv_sec as c_uint }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn usleep(micros: c_uint) -> c_int {
    // SAFETY: the time outlives the call.
    unsafe { nanosleep(&to_timespec(Duration::from_micros(micros.into())), std::ptr::null_mut()) }
}

/// Sleeps until the program's next timer, if it has one. Only real signals are left otherwise.
#[unsafe(no_mangle)]
extern "C-unwind" fn pause() -> c_int {
    if clock::sleep_until_signal() {
        return fail_with(libc::EINTR);
    }
    // SAFETY: this is its signature.
    unsafe { real!(pause() -> c_int) }
}
