//! `syscall`, through which some libraries read clocks and sleep, and C++'s futures and Rust's locks wait.

use std::arch::asm;
use std::ffi::{c_int, c_long};

use libc::timespec;
use rankscope_sim_client::process::is_rank;

use super::waits::{with_deadline, with_timeout};
use super::{
    clock_gettime, errno, fail_with, gettimeofday, is_wall, sleeps, times, to_duration, to_timespec,
};

/// Makes the call without the C library, which cannot be looked up yet when an allocator or a sanitizer first asks.
///
/// # Safety
/// The arguments suit the call.
unsafe fn really(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> c_long {
    const LARGEST_ERROR: c_long = 4095;
    let result: c_long;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is Linux's convention on AArch64.
    unsafe {
        asm!(
            "svc 0",
            in("x8") number, inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            options(nostack),
        );
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is Linux's convention on x86-64.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    if (-LARGEST_ERROR..0).contains(&result) { fail_with(-result as c_int).into() } else { result }
}

/// The function is variadic, which on Linux passes integers as any other does.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the arguments are the caller's, and each function has the parameters of the system call.
    unsafe {
        match number {
            _ if !is_rank() => really(number, [a, b, c, d, e, f]),
            libc::SYS_futex if d != 0 => futex([a, b, c, d, e, f]),
            libc::SYS_clock_gettime if is_wall(a as _) => clock_gettime(a as _, b as _).into(),
            libc::SYS_gettimeofday => gettimeofday(a as _, b as _).into(),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_time => super::time(a as _),
            libc::SYS_times => times(a as _),
            libc::SYS_nanosleep => sleeps::nanosleep(a as _, b as _).into(),
            libc::SYS_clock_nanosleep => {
                fail_with(sleeps::clock_nanosleep(a as _, b as _, c as _, d as _)).into()
            }
            _ => really(number, [a, b, c, d, e, f]),
        }
    }
}

/// # Safety
/// The arguments suit the call.
unsafe fn futex(mut arguments: [usize; 6]) -> c_long {
    let (operation, timeout) = (arguments[1] as c_int, arguments[3] as *const timespec);
    let id = if operation & libc::FUTEX_CLOCK_REALTIME == 0 {
        libc::CLOCK_MONOTONIC
    } else {
        libc::CLOCK_REALTIME
    };
    // SAFETY: the caller's promise, and in these operations the fourth argument is a time.
    unsafe {
        let mut wait = |timeout: *const timespec| {
            arguments[3] = timeout as usize;
            let result = really(libc::SYS_futex, arguments);
            (result, result == -1 && errno() == libc::ETIMEDOUT)
        };
        if operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME) == libc::FUTEX_WAIT_BITSET {
            return with_deadline((id, timeout), None, wait);
        }
        // A wait that is not private may be on one of the simulation's own wake signals.
        match (operation == libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG)
            .then(|| to_duration(timeout))
            .flatten()
        {
            Some(timeout) => with_timeout(timeout, None, |left| wait(&to_timespec(left))),
            None => wait(timeout).0,
        }
    }
}
