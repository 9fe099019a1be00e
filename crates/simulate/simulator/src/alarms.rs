//! What wakes the simulator besides a rank: a signal to end, the end of a child, and the passing of real time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, ptr, thread};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use rankscope_sim_protocol::memory::WakeSignal;

pub const TICK: Duration = Duration::from_millis(100);
const ENDING: [Signal; 5] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGXCPU];

static WAKE_SIGNAL: AtomicPtr<WakeSignal> = AtomicPtr::new(ptr::null_mut());
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);
static HAS_TICKED: AtomicBool = AtomicBool::new(false);

/// Wakes the simulator for each signal and each tick of the timer, until it is dropped. A process can have one at a time.
pub struct SignalAlarms {
    previous: Vec<(Signal, SigAction)>,
    _ends_ticker: Sender<()>,
}

extern "C" fn on_signal(signal: i32) {
    if signal != Signal::SIGCHLD as i32 {
        INTERRUPTION.store(signal, Relaxed);
    }
    // SAFETY: the wake signal is static, and was stored before this handler was installed.
    unsafe { &*WAKE_SIGNAL.load(Relaxed) }.notify();
}

impl SignalAlarms {
    pub fn new(wake_signal: &'static WakeSignal) -> io::Result<Self> {
        WAKE_SIGNAL.store(ptr::from_ref(wake_signal).cast_mut(), Relaxed);
        INTERRUPTION.store(0, Relaxed);
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while receiver.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                HAS_TICKED.store(true, Relaxed);
                wake_signal.notify();
            }
        })?;
        let flags = SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP;
        let ours = SigAction::new(SigHandler::Handler(on_signal), flags, SigSet::empty());
        let mut previous = Vec::new();
        for signal in ENDING.into_iter().chain([Signal::SIGCHLD]) {
            // SAFETY: the handler only stores to atomics and wakes a futex. What `nohup` ignores stays ignored.
            unsafe {
                let before = sigaction(signal, &ours)?;
                if matches!(before.handler(), SigHandler::SigIgn) && signal != Signal::SIGCHLD {
                    sigaction(signal, &before)?;
                }
                previous.push((signal, before));
            }
        }
        Ok(Self { previous, _ends_ticker: sender })
    }

    /// The signal that has asked the simulation to end.
    #[inline]
    pub fn interruption(&self) -> Option<i32> {
        Some(INTERRUPTION.load(Relaxed)).filter(|&signal| signal != 0)
    }

    /// True once for each [`TICK`].
    #[inline]
    pub fn take_tick(&self) -> bool {
        HAS_TICKED.load(Relaxed) && HAS_TICKED.swap(false, Relaxed)
    }
}

impl Drop for SignalAlarms {
    fn drop(&mut self) {
        for (signal, before) in &self.previous {
            // SAFETY: it puts back what the process had.
            let _ = unsafe { sigaction(*signal, before) };
        }
    }
}
