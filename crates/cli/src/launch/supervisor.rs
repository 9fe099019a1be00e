//! Standing between the user and their command without being noticed: signals go in, the status comes out.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

/// What users and batch systems send to end a job, warn it or have it write a checkpoint.
const FORWARDED: [Signal; 9] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGURG,
    Signal::SIGXCPU,
];

/// Runs `command` to its end. The process must have no other thread yet, or that one would take the signals.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let awaited: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
    let signals = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC)?;
    // An inherited SIG_IGN would discard the child's status.
    reset(Signal::SIGCHLD);
    let original_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let in_child = move || {
        // SIGKILL cannot be forwarded any other way.
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(original_mask.thread_set_mask()?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(in_child) };

    let status = command.spawn().and_then(|child| forward_until_exit(child, &signals));

    // What is still pending was meant for the job. Any later signal is for us.
    let pending = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK);
    pending.into_iter().flatten().for_each(drop);
    original_mask.thread_set_mask()?;
    status
}

fn forward_until_exit(mut child: Child, signals: &SignalFd) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let Ok(Some(info)) = signals.read_signal() else { continue };
        let signal = Signal::try_from(info.ssi_signo as i32)?;
        // The terminal has told the child too, and mpirun takes a second Ctrl-C as an order to skip its clean-up.
        let typed = matches!(signal, Signal::SIGINT | Signal::SIGQUIT) && info.ssi_code == libc::SI_KERNEL;
        if signal != Signal::SIGCHLD && !typed {
            // A refusal, as from a set-user-ID launcher, is what the sender would have met without us.
            let _ = signal::kill(Pid::from_raw(child.id() as i32), signal);
        }
    }
}

/// Ends this process as the command ended. A shell stops a loop only if Ctrl-C really killed its child.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(number) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    if let Ok(signal) = Signal::try_from(number) {
        // Our core file would replace the program's.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        reset(signal);
        let _ = signal::raise(signal);
    }
    ExitCode::from(128 + number as u8)
}

fn reset(signal: Signal) {
    // SAFETY: the default action runs none of our code. It fails only for SIGKILL, which has no other.
    let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
}
