//! The C library's waits with a timeout or a deadline.
//!
//! What they wait for really happens, so they really wait, and a timeout then moves the thread's simulated clock.
//! A deadline comes from the simulated clocks, and would be long past on the real ones.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::time::Duration;
use std::{ptr, slice};

use libc::{ETIMEDOUT, clockid_t, fd_set, nfds_t, pollfd, pthread_t, sigset_t, timespec, timeval};
use rankscope_sim_client::clock::{self, TimedWait};
use rankscope_sim_client::process::is_rank;

use super::{
    errno, fail_with, is_simulated, keeping_errno, real, sleeps, to_duration, to_timespec, to_timeval,
};

/// Runs `wait` with real timeouts until it ends otherwise, or `timeout` has passed in simulated time. `wait` also
/// returns whether it timed out. A wait for a condition cannot be repeated, and gives `early` when simulated
/// time is slower.
pub fn with_timeout<T: Copy>(
    timeout: Duration,
    early: Option<T>,
    mut wait: impl FnMut(Duration) -> (T, bool),
) -> T {
    if timeout.is_zero() || !is_rank() {
        return wait(timeout).0;
    }
    let (timed, mut left) = (keeping_errno(|| TimedWait::begin(timeout)), timeout);
    let (result, has_timed_out) = loop {
        let (result, has_timed_out) = wait(left);
        match (has_timed_out.then(|| keeping_errno(|| timed.lacking())).flatten(), early) {
            (None, _) => break (result, has_timed_out),
            (Some(_), Some(early)) => break (early, false),
            (Some(lacking), None) => left = lacking,
        }
    };
    keeping_errno(|| timed.end(has_timed_out, early.is_some()));
    result
}

/// As [`with_timeout`], for a `wait` that takes a deadline on the clock `id`.
///
/// # Safety
/// The pointer is valid or null.
pub unsafe fn with_deadline<T: Copy>(
    (id, deadline): (clockid_t, *const timespec),
    early: Option<T>,
    mut wait: impl FnMut(*const timespec) -> (T, bool),
) -> T {
    // SAFETY: the caller's promise.
    let Some(deadline) = unsafe { to_duration(deadline) }.filter(|_| is_simulated(id)) else {
        return wait(deadline).0;
    };
    with_timeout(deadline.saturating_sub(clock::now()), early, |left| {
        wait(&to_timespec(left.saturating_add(Duration::from_nanos(clock::real_nanos(id)))))
    })
}

fn is_error(result: c_int) -> bool {
    result == ETIMEDOUT
}

fn is_errno<T: From<i8> + PartialEq>(result: T) -> bool {
    result == T::from(-1) && errno() == ETIMEDOUT
}

const THRD_TIMEDOUT: c_int = 4;

/// Defines waits with a deadline. Each has its leading parameters, its clock, and the test for a timeout.
macro_rules! deadline_waits {
    ($($name:ident($($param:ident: $type:ty),*) -> $result:ty, $clock:expr, $has_timed_out:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($param: $type,)* deadline: *const timespec) -> $result {
            // SAFETY: the arguments are the caller's, or else a valid deadline.
            unsafe {
                with_deadline(($clock, deadline), None, |deadline| {
                    let result = real!($name($($param => $type,)* deadline => *const timespec) -> $result);
                    (result, $has_timed_out(result))
                })
            }
        }
    )*};
}

deadline_waits! {
    pthread_mutex_timedlock(mutex: *mut c_void) -> c_int, libc::CLOCK_REALTIME, is_error;
    pthread_mutex_clocklock(mutex: *mut c_void, id: clockid_t) -> c_int, id, is_error;
    pthread_rwlock_timedrdlock(lock: *mut c_void) -> c_int, libc::CLOCK_REALTIME, is_error;
    pthread_rwlock_timedwrlock(lock: *mut c_void) -> c_int, libc::CLOCK_REALTIME, is_error;
    pthread_rwlock_clockrdlock(lock: *mut c_void, id: clockid_t) -> c_int, id, is_error;
    pthread_rwlock_clockwrlock(lock: *mut c_void, id: clockid_t) -> c_int, id, is_error;
    pthread_timedjoin_np(thread: pthread_t, value: *mut c_void) -> c_int, libc::CLOCK_REALTIME, is_error;
    pthread_clockjoin_np(thread: pthread_t, value: *mut c_void, id: clockid_t) -> c_int, id, is_error;
    mtx_timedlock(mutex: *mut c_void) -> c_int, libc::CLOCK_REALTIME, |result| result == THRD_TIMEDOUT;
    sem_timedwait(semaphore: *mut c_void) -> c_int, libc::CLOCK_REALTIME, is_errno;
    sem_clockwait(semaphore: *mut c_void, id: clockid_t) -> c_int, id, is_errno;
    mq_timedsend(queue: c_int, text: *const c_char, len: usize, priority: c_uint) -> c_int,
        libc::CLOCK_REALTIME, is_errno;
    mq_timedreceive(queue: c_int, text: *mut c_char, len: usize, priority: *mut c_uint) -> isize,
        libc::CLOCK_REALTIME, is_errno;
}

/// A signal between two waits would be lost, so this wakes spuriously where the others wait again.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_cond_clockwait(
    condition: *mut c_void,
    mutex: *mut c_void,
    id: clockid_t,
    deadline: *const timespec,
) -> c_int {
    // SAFETY: the arguments are the caller's, or else a valid deadline.
    unsafe {
        with_deadline((id, deadline), Some(0), |deadline| {
            let result = real!(pthread_cond_clockwait(
                condition => *mut c_void, mutex => *mut c_void, id => clockid_t, deadline => *const timespec
            ) -> c_int);
            (result, is_error(result))
        })
    }
}

/// The condition's own clock is unknown here, but all simulated ones read the same.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_cond_timedwait(
    condition: *mut c_void,
    mutex: *mut c_void,
    deadline: *const timespec,
) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        match is_rank() {
            true => pthread_cond_clockwait(condition, mutex, libc::CLOCK_MONOTONIC, deadline),
            false => real!(pthread_cond_timedwait(
                condition => *mut c_void, mutex => *mut c_void, deadline => *const timespec
            ) -> c_int),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cnd_timedwait(
    condition: *mut c_void,
    mutex: *mut c_void,
    deadline: *const timespec,
) -> c_int {
    const THRD_ERROR: c_int = 2;
    // SAFETY: the C library's `cnd_t` and `mtx_t` are its `pthread_cond_t` and `pthread_mutex_t`.
    match unsafe { pthread_cond_timedwait(condition, mutex, deadline) } {
        0 => 0,
        ETIMEDOUT => THRD_TIMEDOUT,
        _ => THRD_ERROR,
    }
}

/// Runs a wait for files, which gives 0 for a timeout. With no file to wait for it is a sleep.
fn for_files(has_files: bool, timeout: Duration, mut wait: impl FnMut(Duration) -> c_int) -> c_int {
    // SAFETY: the pointer is null.
    let slept =
        (!has_files && !timeout.is_zero()).then(|| unsafe { sleeps::simulated(timeout, ptr::null_mut()) });
    match slept {
        Some(Some(error)) => fail_with(error),
        Some(None) => wait(timeout),
        None => with_timeout(timeout, None, |left| {
            let ready = wait(left);
            (ready, ready == 0)
        }),
    }
}

fn millis(time: Duration) -> c_int {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX)
}

/// Defines waits whose timeout is in milliseconds or a `timespec`. Each has its parameters before and after that,
/// whether it has files, and how to read and to make the timeout.
macro_rules! file_waits {
    ($(
        $name:ident($($before:ident: $before_type:ty),*; $type:ty; $($after:ident: $after_type:ty),*)
            $has_files:expr, $read:expr, |$left:ident| $make:expr;
    )*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($before: $before_type,)* timeout: $type, $($after: $after_type),*) -> c_int {
            // SAFETY: the arguments are the caller's, or else a valid timeout.
            unsafe {
                let wait = |timeout: $type| {
                    real!($name($($before => $before_type,)* timeout => $type $(, $after => $after_type)*) -> c_int)
                };
                match $read(timeout) {
                    Some(timeout) => for_files($has_files, timeout, |$left| wait($make)),
                    None => wait(timeout),
                }
            }
        }
    )*};
}

fn from_millis(millis: c_int) -> Option<Duration> {
    millis.try_into().ok().map(Duration::from_millis)
}

file_waits! {
    poll(files: *mut pollfd, count: nfds_t; c_int;) count > 0, from_millis, |left| millis(left);
    __poll_chk(files: *mut pollfd, count: nfds_t; c_int; room: usize) count > 0, from_millis, |left| millis(left);
    ppoll(files: *mut pollfd, count: nfds_t; *const timespec; mask: *const sigset_t)
        count > 0 || !mask.is_null(), to_duration, |left| &to_timespec(left);
    __ppoll_chk(files: *mut pollfd, count: nfds_t; *const timespec; mask: *const sigset_t, room: usize)
        count > 0 || !mask.is_null(), to_duration, |left| &to_timespec(left);
    epoll_wait(file: c_int, events: *mut c_void, most: c_int; c_int;) true, from_millis, |left| millis(left);
    epoll_pwait(file: c_int, events: *mut c_void, most: c_int; c_int; mask: *const sigset_t)
        true, from_millis, |left| millis(left);
    epoll_pwait2(file: c_int, events: *mut c_void, most: c_int; *const timespec; mask: *const sigset_t)
        true, to_duration, |left| &to_timespec(left);
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pselect(
    count: c_int,
    reads: *mut fd_set,
    writes: *mut fd_set,
    errors: *mut fd_set,
    timeout: *const timespec,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the arguments are the caller's, or else a valid timeout. Each set has `count` bits, or is null.
    unsafe {
        let wait = |timeout: *const timespec| {
            real!(pselect(
                count => c_int, reads => *mut fd_set, writes => *mut fd_set, errors => *mut fd_set,
                timeout => *const timespec, mask => *const sigset_t
            ) -> c_int)
        };
        let len = usize::try_from(count)
            .ok()
            .filter(|&count| count <= libc::FD_SETSIZE)
            .map(|count| count.div_ceil(8));
        let Some((timeout, len)) = to_duration(timeout).zip(len) else { return wait(timeout) };
        // A timeout empties the sets, which the next wait needs.
        let sets = [reads, writes, errors].map(|set| {
            let (mut copy, len) = ([0u8; libc::FD_SETSIZE / 8], if set.is_null() { 0 } else { len });
            copy[..len].copy_from_slice(if len == 0 { &[] } else { slice::from_raw_parts(set.cast(), len) });
            (set.cast::<u8>(), copy, len)
        });
        for_files(
            !mask.is_null() || sets.iter().any(|set| set.1.iter().any(|&byte| byte != 0)),
            timeout,
            |left| {
                sets.iter()
                    .filter(|set| set.2 > 0)
                    .for_each(|(set, copy, len)| set.copy_from(copy.as_ptr(), *len));
                wait(&to_timespec(left))
            },
        )
    }
}

/// Linux leaves the time that is left in `timeout`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn select(
    count: c_int,
    reads: *mut fd_set,
    writes: *mut fd_set,
    errors: *mut fd_set,
    timeout: *mut timeval,
) -> c_int {
    // SAFETY: the arguments are the caller's, and `timeout` is valid or null.
    unsafe {
        let Some(duration) = timeout.as_ref().and_then(super::timeval_to_duration).filter(|it| !it.is_zero())
        else {
            return real!(select(
                count => c_int, reads => *mut fd_set, writes => *mut fd_set, errors => *mut fd_set, timeout => *mut timeval
            ) -> c_int);
        };
        let began = super::monotonic();
        let ready = pselect(count, reads, writes, errors, &to_timespec(duration), ptr::null());
        let passed =
            if ready == 0 { duration } else { keeping_errno(super::monotonic).saturating_sub(began) };
        *timeout = to_timeval(duration.saturating_sub(passed));
        ready
    }
}

/// Defines waits with a `timespec` for a timeout, at which they fail with `EAGAIN`.
macro_rules! timeout_waits {
    ($($name:ident($($param:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($param: $type,)* timeout: *const timespec) -> c_int {
            // SAFETY: the arguments are the caller's, or else a valid timeout.
            unsafe {
                let wait = |timeout| real!($name($($param => $type,)* timeout => *const timespec) -> c_int);
                let Some(timeout) = to_duration(timeout) else { return wait(timeout) };
                let began = clock::real_now();
                with_timeout(timeout, None, |left| {
                    let result = wait(&to_timespec(left));
                    // An operation that may not wait fails in the same way, but at once.
                    (result, result == -1 && errno() == libc::EAGAIN && clock::real_now() - began >= timeout)
                })
            }
        }
    )*};
}

timeout_waits! {
    sigtimedwait(signals: *const sigset_t, info: *mut c_void);
    semtimedop(set: c_int, operations: *mut c_void, count: usize);
}
