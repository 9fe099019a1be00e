//! The C library's timers. Those of processor time stay real.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{mem, ptr};

use libc::{clockid_t, itimerspec, itimerval, timer_t};
use rankscope_sim_client::clock;
use rankscope_sim_client::process::is_rank;
use rankscope_sim_client::timers::{self, TimerName, TimerSetting};

use super::{is_wall, real, timeval_to_duration, to_duration, to_timespec, to_timeval};

/// The timers that `timer_create` has made on a wall clock.
static WALL_TIMERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

fn with_wall_timers<T>(action: impl FnOnce(&mut Vec<usize>) -> T) -> T {
    timers::without_signals(|| action(&mut WALL_TIMERS.lock().unwrap_or_else(PoisonError::into_inner)))
}

fn to_itimerspec(setting: TimerSetting) -> itimerspec {
    itimerspec { it_value: to_timespec(setting.left), it_interval: to_timespec(setting.period) }
}

fn from_itimerspec(setting: &itimerspec) -> Option<TimerSetting> {
    // SAFETY: they are references.
    unsafe {
        Some(TimerSetting {
            left: to_duration(&setting.it_value)?,
            period: to_duration(&setting.it_interval)?,
        })
    }
}

/// It rounds up, as a time of zero would stop the timer.
fn to_itimerval(TimerSetting { left, period }: TimerSetting) -> itimerval {
    itimerval {
        it_value: to_timeval(left.saturating_add(Duration::from_nanos(999))),
        it_interval: to_timeval(period),
    }
}

fn from_itimerval(setting: &itimerval) -> Option<TimerSetting> {
    Some(TimerSetting {
        left: timeval_to_duration(&setting.it_value)?,
        period: timeval_to_duration(&setting.it_interval)?,
    })
}

unsafe fn real_setitimer(which: c_int, new: *const itimerval, old: *mut itimerval) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe { real!(setitimer(which => c_int, new => *const itimerval, old => *mut itimerval) -> c_int) }
}

unsafe fn real_settime(name: TimerName, flags: c_int, new: *const itimerspec, old: *mut itimerspec) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        match name {
            TimerName::Posix(timer) => real!(timer_settime(
                timer => usize, flags => c_int, new => *const itimerspec, old => *mut itimerspec
            ) -> c_int),
            TimerName::File(file) => real!(timerfd_settime(
                file => c_int, flags => c_int, new => *const itimerspec, old => *mut itimerspec
            ) -> c_int),
            TimerName::Alarm => unreachable!("it is set through `setitimer`"),
        }
    }
}

fn set_really(name: TimerName, setting: TimerSetting) -> Option<TimerSetting> {
    // SAFETY: zeros are valid settings, which outlive the calls.
    unsafe {
        if name == TimerName::Alarm {
            let mut old = mem::zeroed();
            (real_setitimer(libc::ITIMER_REAL, &to_itimerval(setting), &mut old) == 0)
                .then(|| from_itimerval(&old))?
        } else {
            let mut old = mem::zeroed();
            (real_settime(name, 0, &to_itimerspec(setting), &mut old) == 0).then(|| from_itimerspec(&old))?
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setitimer(which: c_int, new: *const itimerval, old: *mut itimerval) -> c_int {
    // SAFETY: each pointer is valid or null.
    unsafe {
        let setting =
            new.as_ref().and_then(from_itimerval).filter(|_| which == libc::ITIMER_REAL && is_rank());
        let Some(setting) = setting else { return real_setitimer(which, new, old) };
        let Some(before) = clock::set_timer(TimerName::Alarm, setting, set_really) else { return -1 };
        old.as_mut().into_iter().for_each(|old| *old = to_itimerval(before));
        0
    }
}

/// Returns what was left of the last alarm.
fn set_alarm(left: Duration, period: Duration) -> Duration {
    let mut old = to_itimerval(TimerSetting::default());
    // SAFETY: both settings outlive the call.
    unsafe { setitimer(libc::ITIMER_REAL, &to_itimerval(TimerSetting { left, period }), &mut old) };
    timeval_to_duration(&old.it_value).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn alarm(seconds: c_uint) -> c_uint {
    let left = set_alarm(Duration::from_secs(seconds.into()), Duration::ZERO);
    // As Linux rounds it: an alarm that is pending never gives 0.
    (left.as_secs_f64().round() as c_uint).max((!left.is_zero()).into())
}

#[unsafe(no_mangle)]
extern "C" fn ualarm(micros: c_uint, period: c_uint) -> c_uint {
    set_alarm(Duration::from_micros(micros.into()), Duration::from_micros(period.into())).as_micros()
        as c_uint
}

/// # Safety
/// Each pointer is valid or null.
unsafe fn settime(name: TimerName, flags: c_int, new: *const itimerspec, old: *mut itimerspec) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(mut setting) = new.as_ref().and_then(from_itimerspec).filter(|_| is_rank()) else {
            return real_settime(name, flags, new, old);
        };
        if flags & libc::TIMER_ABSTIME != 0 && !setting.left.is_zero() {
            setting.left = setting.left.saturating_sub(clock::now()).max(Duration::from_nanos(1));
        }
        let Some(before) = clock::set_timer(name, setting, set_really) else { return -1 };
        old.as_mut().into_iter().for_each(|old| *old = to_itimerspec(before));
        0
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_settime(
    file: c_int,
    flags: c_int,
    new: *const itimerspec,
    old: *mut itimerspec,
) -> c_int {
    // SAFETY: the pointers are the caller's.
    unsafe { settime(TimerName::File(file), flags, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_settime(
    timer: timer_t,
    flags: c_int,
    new: *const itimerspec,
    old: *mut itimerspec,
) -> c_int {
    let name = TimerName::Posix(timer as usize);
    // SAFETY: the pointers are the caller's.
    unsafe {
        match is_rank() && with_wall_timers(|timers| timers.contains(&(timer as usize))) {
            true => settime(name, flags, new, old),
            false => real_settime(name, flags, new, old),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_create(id: clockid_t, event: *mut c_void, timer: *mut timer_t) -> c_int {
    // SAFETY: the arguments are the caller's, and success has set the timer.
    unsafe {
        let result =
            real!(timer_create(id => clockid_t, event => *mut c_void, timer => *mut timer_t) -> c_int);
        if result == 0 && is_rank() && is_wall(id) {
            with_wall_timers(|timers| timers.push(*timer as usize));
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_delete(timer: timer_t) -> c_int {
    let take = |timers: &mut Vec<usize>| timers.extract_if(.., |it| *it == timer as usize).count() > 0;
    // SAFETY: the timer is the caller's, and zeros are a valid setting.
    unsafe {
        if is_rank() && with_wall_timers(take) {
            settime(TimerName::Posix(timer as usize), 0, &mem::zeroed(), ptr::null_mut());
        }
        real!(timer_delete(timer => timer_t) -> c_int)
    }
}
