//! The starts and ends of threads and the killing of processes, which simulated time has to know of.

use std::ffi::{c_int, c_void};

use libc::{pid_t, pthread_attr_t, pthread_t};
use rankscope_sim_client::clock::{self, NewThread};

use super::{keeping_errno, real};

/// C11's threads return an `int`, in the same register.
type StartRoutine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

struct ThreadStart {
    thread: NewThread,
    routine: StartRoutine,
    argument: *mut c_void,
}

unsafe extern "C-unwind" fn start_thread(start: *mut c_void) -> *mut c_void {
    // SAFETY: `create` has made the box for this thread alone, with the program's routine and its argument.
    // Nothing is left to drop when `pthread_exit` unwinds this frame.
    unsafe {
        let ThreadStart { thread, routine, argument } = { *Box::from_raw(start.cast()) };
        thread.begin();
        routine(argument)
    }
}

/// `really` starts a thread, and gives 0 if it could.
fn create(
    routine: StartRoutine,
    argument: *mut c_void,
    really: impl FnOnce(StartRoutine, *mut c_void) -> c_int,
) -> c_int {
    let Some(thread) = NewThread::announce() else { return really(routine, argument) };
    let start = Box::into_raw(Box::new(ThreadStart { thread, routine, argument }));
    let error = really(start_thread, start.cast());
    if error != 0 {
        // SAFETY: no thread has taken the box.
        unsafe { Box::from_raw(start) }.thread.withdraw();
    }
    error
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: StartRoutine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are the caller's, or else a routine and the argument that it expects.
    create(routine, argument, |routine, argument| unsafe {
        real!(pthread_create(
            thread => *mut pthread_t, attributes => *const pthread_attr_t, routine => StartRoutine, argument => *mut c_void
        ) -> c_int)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thrd_create(
    thread: *mut pthread_t,
    routine: StartRoutine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: as above.
    create(routine, argument, |routine, argument| unsafe {
        real!(thrd_create(thread => *mut pthread_t, routine => StartRoutine, argument => *mut c_void) -> c_int)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_join(thread: pthread_t, value: *mut c_void) -> c_int {
    // SAFETY: the arguments are the caller's.
    clock::around_join(|| unsafe { real!(pthread_join(thread => pthread_t, value => *mut c_void) -> c_int) })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thrd_join(thread: pthread_t, value: *mut c_void) -> c_int {
    // SAFETY: the arguments are the caller's.
    clock::around_join(|| unsafe { real!(thrd_join(thread => pthread_t, value => *mut c_void) -> c_int) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kill(pid: pid_t, signal: c_int) -> c_int {
    if matches!(signal, libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP)
        && pid as u32 != std::process::id()
    {
        keeping_errno(clock::before_kill);
    }
    // SAFETY: this is its signature.
    unsafe { real!(kill(pid => pid_t, signal => c_int) -> c_int) }
}
