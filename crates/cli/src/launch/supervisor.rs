//! Standing between the user and their command without being noticed: signals go in, the status comes out.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{io, thread};

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::signal_witness::SignalWitness;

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

/// Batch systems signal a job's processes one by one, and `timeout` signals its child and then its group.
const SENDERS_PAUSE: Duration = Duration::from_millis(50);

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

    let pending = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let witness = SignalWitness::start();
    let status = command.spawn().and_then(|child| forward_until_exit(child, witness, &signals, &pending));

    // What is still pending was meant for the job. Any later signal is for us.
    pending.for_each(drop);
    original_mask.thread_set_mask()?;
    status
}

/// `signals` and `pending` give the same signals, and only the first waits for one.
fn forward_until_exit(
    mut child: Child,
    mut witness: Option<SignalWitness>,
    signals: &SignalFd,
    pending: &SignalFd,
) -> io::Result<ExitStatus> {
    let pid = Pid::from_raw(child.id() as i32);
    let next = |source: &SignalFd| Signal::try_from(source.read_signal().ok()??.ssi_signo as i32).ok();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let Some(first) = next(signals).filter(|&signal| signal != Signal::SIGCHLD) else { continue };
        thread::sleep(SENDERS_PAUSE);
        // A witness cannot forget a signal, so each serves once.
        let witness = std::mem::replace(&mut witness, SignalWitness::start());
        let received: SigSet = std::iter::successors(Some(first), |_| next(pending)).collect();
        // mpirun and srun take a second signal as an order to skip their clean-up.
        let child_has = |signal| {
            getpgid(Some(pid)) == Ok(getpgrp()) && witness.as_ref().is_some_and(|it| it.has_received(signal))
        };
        for signal in received.iter().filter(|&signal| signal != Signal::SIGCHLD && !child_has(signal)) {
            // A refusal, as from a set-user-ID launcher, is what the sender would have met without us.
            let _ = signal::kill(pid, signal);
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
