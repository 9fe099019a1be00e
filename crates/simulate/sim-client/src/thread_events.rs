//! What the program does to its threads and child processes: starting, joining and signalling them.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use crate::threads::registry::{self, RealThread, RegistryGuard, ThreadRegistry};
use crate::threads::schedule::ThreadActivity;
use crate::threads::{self, are_tracked, kernel, with_own};
use crate::{meter, process};

thread_local! {
    /// The registry, locked for a fork.
    static FORKING: RefCell<Option<RegistryGuard>> = const { RefCell::new(None) };
}

/// Has forks noticed. A child starts with an empty registry.
pub(super) fn watch_forks() {
    extern "C" fn before() {
        // Until `after`, so that the child finds no lock of a thread that it lacks.
        std::mem::forget(meter::pause());
        FORKING.set(registry::lock());
    }
    extern "C" fn after() {
        let _pause = meter::resume_forgotten();
        if FORKING.take().is_some() && process::has_joined() {
            with_own(|registry, id| {
                registry.begin_tracking(id);
                registry.look_at_children(registry.schedule.clocks[id].time);
            });
        }
    }
    extern "C" fn in_child() {
        process::cease_to_be_rank();
        let _pause = meter::resume_forgotten();
        threads::forget_in_child();
        if let Some(mut registry) = FORKING.take() {
            // The timers are the parent's.
            std::mem::forget(std::mem::replace(&mut *registry, ThreadRegistry::new()));
        }
    }
    // SAFETY: the handlers take no arguments.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(in_child)) };
}

/// The clock of a thread that is about to be started.
pub struct NewThread(usize);

impl NewThread {
    /// `None` in a process that neither is a rank nor can become one.
    pub fn announce() -> Option<Self> {
        process::settings()
            .filter(|_| process::is_rank() || process::this().slot().joined.load(Relaxed) == 0)?;
        let _pause = meter::pause();
        with_own(|registry, id| {
            if process::has_joined() {
                registry.begin_tracking(id);
            } else {
                registry.schedule.leave_library(id, 0);
            }
            let (time, is_charged) =
                (registry.schedule.clocks[id].time, process::this().settings.measures_computation);
            Self(registry.schedule.add(RealThread::default(), time, ThreadActivity::Program, is_charged))
        })
    }

    /// The first thing that the thread does.
    pub fn begin(self) {
        kernel::unblock_ticks();
        if let Some(mut registry) = registry::lock() {
            registry.adopt(self.0);
        }
    }

    /// The thread could not be started.
    pub fn withdraw(self) {
        if let Some(mut registry) = registry::lock() {
            registry.schedule.withdraw(self.0);
        }
    }
}

/// Runs `join`, which waits for the end of a thread.
pub fn around_join<T>(join: impl FnOnce() -> T) -> T {
    let in_pause = |action: fn(&mut ThreadRegistry, usize)| {
        if are_tracked() {
            let _pause = meter::pause();
            with_own(action);
        }
    };
    // Sleepers look again soon, as nothing else may move simulated time on.
    in_pause(|registry, _| registry.wake_if(|_| true));
    let result = join();
    in_pause(|registry, id| _ = registry.schedule.follow_finished(id));
    result
}

/// The rank is about to signal a process. A child that runs until it is killed may have got far ahead of
/// simulated time, and nobody has waited for that.
pub fn before_kill() {
    if are_tracked() {
        let _pause = meter::pause();
        with_own(|registry, id| {
            let time = registry.schedule.clocks[id].time;
            registry.forget_children_so_far();
            registry.children.into_iter().for_each(|children| registry.schedule.turn_back(children, time));
        });
    }
}
