//! Waking one thread of a rank.

use std::time::Duration;

use rankscope_sim_protocol::memory::WakeSignal;

thread_local! {
    static WAKE_SIGNAL: WakeSignal = const { WakeSignal::quiet() };
}

/// What a thread sleeps on, whatever it waits for in this crate. It is kept only while that thread lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadWakeSignal(usize);

impl ThreadWakeSignal {
    pub fn own() -> Self {
        Self(WAKE_SIGNAL.with(|wake_signal| std::ptr::from_ref(wake_signal).expose_provenance()))
    }

    pub fn notify(self) {
        // SAFETY: the wake signal lives as long as its thread.
        unsafe { &*std::ptr::with_exposed_provenance::<WakeSignal>(self.0) }.notify();
    }

    /// Sleeps on this thread's own. Returns whether it was notified, which may have been for an earlier wait.
    pub fn wait(patience: Option<Duration>) -> bool {
        WAKE_SIGNAL.with(|wake_signal| wake_signal.wait(patience))
    }
}
