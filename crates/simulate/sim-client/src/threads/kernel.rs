//! What the kernel knows of threads. All of this may be called from a signal handler.

use std::io::Write;
use std::{mem, ptr};

use crate::real_time::real_nanos;

/// The signal of a thread's [`CpuTimer`]. It is ignored by default, so one that goes astray does no harm.
pub const TICK_SIGNAL: i32 = libc::SIGURG;

/// A thread of this process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadId {
    tid: libc::pid_t,
    cpu_clock: libc::clockid_t,
}

impl ThreadId {
    pub fn current() -> Self {
        let mut cpu_clock = libc::CLOCK_THREAD_CPUTIME_ID;
        // SAFETY: they write to `cpu_clock` alone.
        unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut cpu_clock);
            Self { tid: libc::syscall(libc::SYS_gettid) as libc::pid_t, cpu_clock }
        }
    }

    pub fn cpu_nanos(self) -> u64 {
        real_nanos(self.cpu_clock)
    }

    /// Whether it wants the core, or waits for a disk.
    pub fn is_runnable(self) -> bool {
        let (mut path, mut stat) = ([0u8; 48], [0u8; 64]);
        let _ = write!(&mut path[..], "/proc/self/task/{}/stat", self.tid);
        // SAFETY: the path ends in a NUL, and the buffer has that length. Unlike libc's functions of these names,
        // the system calls do not act on the cancelling of a thread.
        let len = unsafe {
            let file = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), libc::O_CLOEXEC);
            let len = libc::syscall(libc::SYS_read, file, stat.as_mut_ptr(), stat.len());
            libc::syscall(libc::SYS_close, file);
            len
        };
        is_runnable(&stat[..len.max(0) as usize])
    }
}

/// Reads the state from the start of a `stat` file. It follows the name, which is in brackets.
pub fn is_runnable(stat: &[u8]) -> bool {
    let name_end = stat.iter().rposition(|&byte| byte == b')');
    matches!(name_end.and_then(|end| stat.get(end + 2)), Some(b'R' | b'D'))
}

pub fn usage(who: i32) -> libc::rusage {
    // SAFETY: zeros are a valid `rusage`, and the call writes to it alone.
    unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

/// How often this thread has blocked.
pub fn blocking_count() -> i64 {
    usage(libc::RUSAGE_THREAD).ru_nvcsw
}

/// Sends a thread [`TICK_SIGNAL`] at each of the kernel's ticks that finds it computing. A thread that is blocked
/// gets none, so its system call is not interrupted.
pub struct CpuTimer(usize);

impl CpuTimer {
    pub fn start(thread: ThreadId) -> Option<Self> {
        let period = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
        // SAFETY: zeros are a valid `sigevent`, and the pointers outlive the calls.
        unsafe {
            let (mut event, mut timer) = (mem::zeroed::<libc::sigevent>(), ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, TICK_SIGNAL);
            event.sigev_notify_thread_id = thread.tid;
            if libc::timer_create(thread.cpu_clock, &mut event, &mut timer) != 0 {
                return None;
            }
            let times = libc::itimerspec { it_interval: period, it_value: period };
            libc::timer_settime(timer, 0, &times, ptr::null_mut());
            Some(Self(timer as usize))
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is this one's own.
        unsafe { libc::timer_delete(self.0 as libc::timer_t) };
    }
}

/// Returns false, and does nothing, if the program has its own use for the signal.
pub fn handle_ticks(handler: extern "C" fn(i32)) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the handler takes a signal's number.
    unsafe {
        let mut action = mem::zeroed::<libc::sigaction>();
        if libc::sigaction(TICK_SIGNAL, ptr::null(), &mut action) != 0 || action.sa_sigaction != libc::SIG_DFL
        {
            return false;
        }
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_RESTART);
        libc::sigaction(TICK_SIGNAL, &action, ptr::null_mut()) == 0
    }
}

/// Libraries often start their threads with all signals blocked.
pub fn unblock_ticks() {
    // SAFETY: zeros are an empty set, which outlives the calls.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, TICK_SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}
