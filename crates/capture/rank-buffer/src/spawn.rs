//! Starting a flush daemon without the rank's program noticing.
//!
//! `fork` is unsafe beside an MPI's registered memory, and a child would show in the program's `wait` and
//! SIGCHLD handler. So a go-between that shares the rank's memory and signals nobody spawns the flush daemon
//! and ends, which leaves the flush daemon an orphan.

use std::ffi::{CString, OsString, c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::Ordering::Release;
use std::{env, io, ptr};

use crate::{FlushDaemonHandle, RankBuffer, RankFile, settings};

const STACK_SIZE: usize = 256 << 10;

struct SpawnRequest {
    arguments: Vec<*mut libc::c_char>,
    environment: Vec<*mut libc::c_char>,
    inherited: [RawFd; 4],
    flush_daemon_stack: *mut c_void,
    /// Why the flush daemon did not start, or 0.
    outcome: c_int,
    flush_daemon_pid: libc::pid_t,
}

/// Starts `program` as the flush daemon of this process.
pub fn spawn_flush_daemon(
    program: &Path,
    rank_buffer: &mut RankBuffer,
    file: &RankFile,
) -> io::Result<FlushDaemonHandle> {
    let (memory, (slot, host_file, spool)) = (rank_buffer.take_fd().zip(file.host.for_flush_daemon()))
        .ok_or_else(|| io::Error::other("shared memory is refused (see `ulimit -f`)"))?;
    // The sampler could not open this itself where only a process's ancestors may trace it.
    let own_memory = (settings::sample_rate() > 0).then(|| File::open("/proc/self/mem").ok()).flatten();
    let inherited = [memory.as_raw_fd(), host_file, spool, own_memory.as_ref().map_or(-1, File::as_raw_fd)];
    let numbers = [std::process::id() as i32, slot as i32].into_iter().chain(inherited);
    rank_buffer.shared().sampler_hints.owes_samples.store(settings::sample_rate() > 0, Release);
    let words = [program.into(), settings::KEEP_COMMAND.into(), file.path().into()];
    let arguments = c_strings(words.into_iter().chain(numbers.map(|number| number.to_string().into())))?;
    // Without the rest, so that no tool is preloaded into the flush daemon.
    let passed = env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RANKSCOPE_"));
    let environment = c_strings(passed.map(|(name, value)| [name, value].join("=".as_ref())))?;
    let pointers = |strings: &[CString]| {
        strings.iter().map(|it| it.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
    };
    let mut order = SpawnRequest {
        arguments: pointers(&arguments),
        environment: pointers(&environment),
        inherited,
        flush_daemon_stack: ptr::null_mut(),
        outcome: libc::ECHILD,
        flush_daemon_pid: 0,
    };

    // The live file exists until the host's ranks have finalized or their flush daemons are done, which is how others know to wait.
    file.host.enter_live_file()?;
    run_go_between(&mut order).inspect_err(|_| drop(file.host.leave_live_file()))?;
    file.host.spool_is_kept_by(order.flush_daemon_pid);
    Ok(FlushDaemonHandle {
        pid: order.flush_daemon_pid,
        host: file.host.clone(),
        shared: rank_buffer.shared(),
        concludes_job: settings::concludes_job(file.rank()),
    })
}

fn c_strings(words: impl Iterator<Item = OsString>) -> io::Result<Vec<CString>> {
    words.map(|word| Ok(CString::new(word.into_vec())?)).collect()
}

fn run_go_between(order: &mut SpawnRequest) -> io::Result<()> {
    let mut stack = Vec::<u128>::with_capacity(STACK_SIZE / 16);
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: CLONE_VFORK suspends this thread until the go-between has ended, so the stack and the order
    // outlive it, and it alone uses this thread's local storage. With every signal blocked, none of the
    // program's handlers can run in it. The flush daemon inherits that mask, and so survives the job's signals.
    let failure = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let top = stack.as_mut_ptr().add(stack.capacity()).cast();
        order.flush_daemon_stack = stack.as_mut_ptr().add(stack.capacity() / 2).cast();
        let pid =
            libc::clone(go_between, top, libc::CLONE_VM | libc::CLONE_VFORK, ptr::from_mut(order).cast());
        let failure = (pid < 0).then(io::Error::last_os_error);
        if pid > 0 {
            libc::waitpid(pid, ptr::null_mut(), libc::__WCLONE);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        failure
    };
    failure.or((order.outcome != 0).then(|| io::Error::from_raw_os_error(order.outcome))).map_or(Ok(()), Err)
}

/// This and [`become_flush_daemon`] make bare system calls only. `posix_spawn` would map a stack, and so run the
/// memory hooks of UCX and Open MPI in a process that they do not know.
extern "C" fn go_between(order: *mut c_void) -> c_int {
    // SAFETY: `order` is the suspended parent's, and CLONE_VFORK suspends this process in turn until the
    // flush daemon has left its stack. The descriptor table and the session are this process's own, not the rank's.
    unsafe {
        let SpawnRequest { inherited, flush_daemon_stack, .. } = *order.cast::<SpawnRequest>();
        libc::setsid();
        for fd in inherited {
            libc::fcntl(fd, libc::F_SETFD, 0);
        }
        let pid =
            libc::clone(become_flush_daemon, flush_daemon_stack, libc::CLONE_VM | libc::CLONE_VFORK, order);
        (*order.cast::<SpawnRequest>()).flush_daemon_pid = pid;
    }
    0
}

extern "C" fn become_flush_daemon(order: *mut c_void) -> c_int {
    // SAFETY: both processes that share `order` are suspended, and its lists are null-terminated C strings.
    unsafe {
        let order = &mut *order.cast::<SpawnRequest>();
        order.outcome = 0;
        libc::syscall(
            libc::SYS_execve,
            order.arguments[0],
            order.arguments.as_ptr(),
            order.environment.as_ptr(),
        );
        order.outcome = *libc::__errno_location();
    }
    1
}
