//! Simulated time for a rank that has several threads, or child processes.
//!
//! All of them run on the simulation's one real core, and wait for each other in ways that cannot be intercepted.
//! So each has a clock that follows its processor time (`schedule`), which `registry` reads from the kernel whenever
//! a thread has lost the core, and `pacing` keeps their real progress in step with simulated time. A thread that
//! makes an MPI call is charged whatever its clock has gained. A rank with one thread never gets here.

mod children;
pub(super) mod kernel;
pub(super) mod pacing;
pub(super) mod registry;
pub(super) mod schedule;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use self::children::report_sleep;
use self::kernel::{CpuTimer, ThreadId};
use self::registry::{RealThread, ScanDepth, ThreadRegistry};
use self::schedule::ThreadActivity;
use crate::real_time::real_nanos;
use crate::wake_signal::ThreadWakeSignal;
use crate::{burst_state, local_clock, process};

static ARE_TRACKED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
enum RegistryPlace {
    Unknown,
    Registered(usize),
    /// The thread is running its last destructors.
    Ended,
}

thread_local! {
    static PLACE: Cell<RegistryPlace> = const { Cell::new(RegistryPlace::Unknown) };
    /// How often the thread had blocked when its burst began.
    static BLOCKINGS: Cell<i64> = const { Cell::new(0) };
}

/// Whether the rank has had a second thread or a child process since `MPI_Init`.
#[inline]
pub(super) fn are_tracked() -> bool {
    ARE_TRACKED.load(Relaxed)
}

fn own_id() -> Option<usize> {
    if let RegistryPlace::Registered(id) = PLACE.get() { Some(id) } else { None }
}

/// Runs `action` with this thread's place in the registry, which it gets now if it has none.
pub(super) fn with_own<T>(action: impl FnOnce(&mut ThreadRegistry, usize) -> T) -> Option<T> {
    let mut registry = registry::lock()?;
    if PLACE.get() == RegistryPlace::Unknown {
        let time = local_clock::own_time().max(registry.schedule.settled);
        let id = registry.schedule.add(RealThread::default(), time, ThreadActivity::Library, true);
        registry.adopt(id);
    }
    Some(action(&mut registry, own_id()?))
}

impl ThreadRegistry {
    /// Makes the clock `id` this thread's.
    pub fn adopt(&mut self, id: usize) {
        let (thread, wake_signal) = (ThreadId::current(), ThreadWakeSignal::own());
        let timer = self.has_ticks.then(|| CpuTimer::start(thread)).flatten();
        self.schedule.clocks[id].thread = RealThread {
            id: Some(thread),
            wake_signal: Some(wake_signal),
            timer,
            cpu: thread.cpu_nanos(),
            times_out: 0,
        };
        PLACE.set(RegistryPlace::Registered(id));
        BLOCKINGS.set(kernel::blocking_count());
        watch_thread_end();
    }

    /// The rank has joined the simulation, and has a second thread or a child.
    pub fn begin_tracking(&mut self, me: usize) {
        if ARE_TRACKED.swap(true, Relaxed) {
            return;
        }
        self.has_ticks = kernel::handle_ticks(pacing::on_tick);
        let time = local_clock::own_time()
            .saturating_add((burst_state::take_uncharged() as f64 * self.scale) as u64);
        self.schedule.settled = local_clock::settled();
        for (_, clock) in &mut self.schedule.clocks {
            (clock.time, clock.is_charged) = (time, process::this().settings.measures_computation);
            if let Some(thread) = clock.thread.id {
                clock.thread.timer = self.has_ticks.then(|| CpuTimer::start(thread)).flatten();
                clock.thread.cpu = thread.cpu_nanos();
            }
        }
        self.schedule.leave_library(me, time);
        self.schedule.enter_library(me);
    }
}

/// Takes this thread out of the registry when it ends.
fn watch_thread_end() {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    extern "C" fn on_exit(_: *mut c_void) {
        let RegistryPlace::Registered(id) = PLACE.replace(RegistryPlace::Ended) else { return };
        let Some(mut registry) = registry::lock() else { return };
        if are_tracked() && registry.schedule.clocks[id].activity == ThreadActivity::Program {
            registry.account(id, real_nanos(libc::CLOCK_THREAD_CPUTIME_ID));
            registry.look(Some(id), ScanDepth::Busy);
        }
        let clock = &mut registry.schedule.clocks[id];
        (clock.activity, clock.deadline) = (ThreadActivity::Program, None);
        registry.schedule.remove(id);
        registry.wake_due();
        registry.pacer.take_if(|pacer| *pacer == ThreadWakeSignal::own());
        registry.pacer.iter().for_each(|pacer| pacer.notify());
    }
    process::call_at_thread_end(&KEY, on_exit);
}

/// For the child of a fork.
pub(super) fn forget_in_child() {
    ARE_TRACKED.store(false, Relaxed);
    PLACE.set(RegistryPlace::Unknown);
}

/// The rank has joined the simulation, with this many cores, on which a real second takes `slowdown`.
pub(super) fn join(cores: f64, slowdown: f64) {
    let Some(mut registry) = registry::lock() else { return };
    (registry.schedule.cores, registry.scale) = (cores, 1000.0 * slowdown);
    registry.forget_children_so_far();
    let has_others = !registry.schedule.clocks.is_empty() || registry.may_have_children();
    drop(registry);
    if has_others {
        with_own(|registry, id| {
            registry.begin_tracking(id);
            registry.look_at_children(0);
        });
    }
}

/// For a rank whose threads are not tracked: begins to track them if it has started a process. A fork is noticed
/// by itself, but `system`, `popen` and `posix_spawn` make none.
#[cold]
pub(super) fn notice_children() {
    if registry::lock().is_some_and(|registry| registry.may_have_children()) {
        with_own(|registry, id| {
            registry.begin_tracking(id);
            registry.look_at_children(registry.schedule.clocks[id].time);
            registry.schedule.reconcile();
        });
    }
}

/// Ends this thread's burst, at the reading `cpu` of its processor time.
pub(super) fn enter_library(cpu: u64, has_lost_core: bool) {
    let blockings = has_lost_core.then(kernel::blocking_count);
    let has_blocked = blockings.is_some_and(|count| count != BLOCKINGS.replace(count));
    with_own(|registry, id| {
        registry.account(id, cpu);
        registry.schedule.enter_library(id);
        registry.may_have_woken = true;
        if has_lost_core {
            // Children that a thread has blocked for have run after its own work, as with `system`.
            registry.look_at_children(if has_blocked { registry.schedule.clocks[id].time } else { 0 });
            let latest = registry.look(Some(id), ScanDepth::Busy);
            if has_blocked {
                registry.schedule.clocks[id].time = registry.schedule.follow_finished(id).max(latest);
            }
        }
    });
}

/// Begins this thread's burst, at the reading of its processor time that `cpu` gives.
pub(super) fn leave_library(has_lost_core: bool, cpu: impl FnOnce() -> u64) {
    let id = with_own(|registry, id| {
        if has_lost_core {
            if registry.has_busy_children() {
                registry.look_at_children(0);
            }
            registry.look(Some(id), ScanDepth::Busy);
        }
        let clock = &mut registry.schedule.clocks[id];
        (clock.time, clock.is_charged) = (clock.time.max(local_clock::own_time()), burst_state::is_charged());
        id
    });
    id.into_iter().for_each(pacing::make_up_for_missed_tick);
    with_own(|registry, id| {
        if has_lost_core {
            BLOCKINGS.set(kernel::blocking_count());
        }
        registry.schedule.leave_library(id, local_clock::own_time());
        registry.schedule.clocks[id].thread.cpu = cpu();
    });
}

/// This library, and not the program, has made the thread block `count` times.
fn discount_blockings(count: i64) {
    BLOCKINGS.set(BLOCKINGS.get() + count);
}

/// The clock of a thread that makes MPI calls. It may have seen the results of those that have come to rest.
pub(super) fn time_for_mpi() -> Option<u64> {
    with_own(|registry, id| registry.schedule.follow_finished(id))
}

/// The clock of a thread that makes no MPI calls. It then spends what `cost` gives for that time.
pub(super) fn time_then_spend(cost: impl FnOnce(u64) -> u64) -> Option<u64> {
    with_own(|registry, id| {
        let now = registry.schedule.clocks[id].time;
        registry.schedule.clocks[id].time = now.saturating_add(cost(now));
        now
    })
}

/// This thread begins or ceases to wait for the simulator.
#[inline]
pub(super) fn set_stopped(is_stopped: bool) {
    if are_tracked() {
        with_own(|registry, id| registry.schedule.set_stopped(id, is_stopped, local_clock::own_time()));
    }
}

/// The simulator has told the rank its time.
#[inline]
pub(super) fn settle(now: u64) {
    if let Some(mut registry) = are_tracked().then(registry::lock).flatten() {
        (registry.schedule.settled, registry.alarm) = (registry.schedule.settled.max(now), None);
    }
}
