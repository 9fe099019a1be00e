//! The rank's threads as the kernel runs them, and the bringing of their simulated clocks up to date.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::children::{self, ChildTotals};
use super::kernel::{CpuTimer, ThreadId};
use super::schedule::{ThreadActivity, ThreadSchedule, TimeHorizon};
use crate::process::this;
use crate::real_time::real_nanos;
use crate::wake_signal::ThreadWakeSignal;

/// Beyond this many threads that are not stopped, they are looked at only so often that it takes a tenth of the real time.
const FEW_THREADS: usize = 16;
const NANOS_BETWEEN_LOOKS: u64 = 20_000;

/// What stands behind a clock.
#[derive(Default)]
pub struct RealThread {
    /// `None` for a thread that has yet to start, and for the child processes.
    pub id: Option<ThreadId>,
    pub wake_signal: Option<ThreadWakeSignal>,
    pub timer: Option<CpuTimer>,
    /// The nanoseconds of its processor time that are accounted for.
    pub cpu: u64,
    /// The real nanoseconds by which its wait with a timeout has ended, if it is in one.
    pub times_out: u64,
}

pub struct ThreadRegistry {
    pub schedule: ThreadSchedule<RealThread>,
    /// Simulated picoseconds for a nanosecond of the real core.
    pub scale: f64,
    pub has_ticks: bool,
    /// The clock of the child processes, from when there has been one.
    pub children: Option<usize>,
    child_totals: ChildTotals,
    /// The most children that have been seen to run at once since all were last at rest.
    child_width: u32,
    /// The program has run since the blocked threads were last looked at, and may have woken one.
    pub may_have_woken: bool,
    /// The real time of the last look.
    looked: u64,
    /// The thread that keeps the turn until the others have caught up.
    pub pacer: Option<ThreadWakeSignal>,
    /// When the simulator will give the rank the turn unasked.
    pub alarm: Option<u64>,
}

/// Which threads are asked whether they are runnable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScanDepth {
    /// Those that have run, or were runnable.
    Busy,
    All,
}

static REGISTRY: Mutex<ThreadRegistry> = Mutex::new(ThreadRegistry::new());

thread_local! {
    static IS_LOCKING: Cell<bool> = const { Cell::new(false) };
}

pub struct RegistryGuard(Option<MutexGuard<'static, ThreadRegistry>>);

/// `None` in a signal handler whose thread holds the lock. The state of `turn` may be locked before, never after.
pub fn lock() -> Option<RegistryGuard> {
    if IS_LOCKING.replace(true) {
        return None;
    }
    compiler_fence(SeqCst);
    Some(RegistryGuard(Some(REGISTRY.lock().unwrap_or_else(PoisonError::into_inner))))
}

/// As [`lock`], for a thread that was interrupted at any place. It may hold a lock of `malloc`'s that the
/// registry's holder waits for.
pub fn try_lock() -> Option<RegistryGuard> {
    if IS_LOCKING.replace(true) {
        return None;
    }
    compiler_fence(SeqCst);
    Some(RegistryGuard(REGISTRY.try_lock().ok())).filter(|guard| guard.0.is_some())
}

impl Drop for RegistryGuard {
    fn drop(&mut self) {
        self.0 = None;
        compiler_fence(SeqCst);
        IS_LOCKING.set(false);
    }
}

impl Deref for RegistryGuard {
    type Target = ThreadRegistry;
    fn deref(&self) -> &ThreadRegistry {
        self.0.as_ref().expect("it is locked")
    }
}

impl DerefMut for RegistryGuard {
    fn deref_mut(&mut self) -> &mut ThreadRegistry {
        self.0.as_mut().expect("it is locked")
    }
}

impl ThreadRegistry {
    pub const fn new() -> Self {
        Self {
            schedule: ThreadSchedule::new(),
            scale: 1000.0,
            has_ticks: false,
            children: None,
            child_totals: ChildTotals {
                cpu_nanos: 0,
                slept_nanos: 0,
                living: 0,
                runnable: 0,
                is_sleeping: false,
            },
            child_width: 1,
            may_have_woken: false,
            looked: 0,
            pacer: None,
            alarm: None,
        }
    }

    /// Counts a thread's processor time up to the reading `cpu`.
    pub fn account(&mut self, id: usize, cpu: u64) {
        let thread = &mut self.schedule.clocks[id].thread;
        let used = (cpu.saturating_sub(thread.cpu) as f64 * self.scale) as u64;
        thread.cpu = thread.cpu.max(cpu);
        self.schedule.spend(id, used, used);
    }

    /// Brings the clocks of the threads other than `me` up to date. Returns the latest of those that have run.
    pub fn look(&mut self, me: Option<usize>, depth: ScanDepth) -> u64 {
        let (count, now) = (self.schedule.unstopped().len(), real_nanos(libc::CLOCK_MONOTONIC));
        if count > FEW_THREADS && now - self.looked < count as u64 * NANOS_BETWEEN_LOOKS {
            return 0;
        }
        let mut next = 0;
        while let Some(id) = self.schedule.next_unstopped(next) {
            next = id + 1;
            let clock = &self.schedule.clocks[id];
            let Some(thread) = clock.thread.id.filter(|_| Some(id) != me) else { continue };
            let (activity, is_doubtful) = (clock.activity, depth == ScanDepth::All || !clock.is_blocked());
            let cpu = (activity == ThreadActivity::Program).then(|| thread.cpu_nanos());
            let cpu = cpu.filter(|&cpu| cpu > clock.thread.cpu);
            cpu.into_iter().for_each(|cpu| self.account(id, cpu));
            if activity == ThreadActivity::Program && (cpu.is_some() || is_doubtful)
                || activity == ThreadActivity::Library && depth == ScanDepth::All
            {
                self.schedule.set_blocked(id, !thread.is_runnable());
            }
            // After its timeout, a wait for a condition still needs the mutex, which a stopped thread may hold.
            let clock = &mut self.schedule.clocks[id];
            if depth == ScanDepth::All && activity == ThreadActivity::Program && now > clock.thread.times_out
            {
                clock.deadline = clock.deadline.filter(|_| !clock.is_blocked());
            }
        }
        self.may_have_woken &= depth == ScanDepth::Busy;
        self.looked = real_nanos(libc::CLOCK_MONOTONIC);
        let latest = self.schedule.reconcile();
        self.wake_due();
        latest
    }

    /// What children have done so far takes no simulated time.
    pub fn forget_children_so_far(&mut self) {
        self.child_totals = ChildTotals::read();
    }

    pub fn may_have_children(&self) -> bool {
        children::exist() || children::reaped_nanos() > self.child_totals.cpu_nanos
    }

    pub fn has_busy_children(&self) -> bool {
        self.children.is_some_and(|id| !self.schedule.clocks[id].is_blocked())
    }

    /// Brings the clock of the child processes up to date. If they were at rest, they start no earlier than
    /// at `start`. It allocates, so it is not for signal handlers.
    pub fn look_at_children(&mut self, start: u64) {
        if self.children.is_none() && !self.may_have_children() {
            return;
        }
        let is_charged = this().settings.measures_computation;
        let new = || self.schedule.add(RealThread::default(), start, ThreadActivity::Program, is_charged);
        let id = *self.children.get_or_insert_with(new);
        let (before, now) = (self.child_totals, ChildTotals::read());
        let (cpu_nanos, slept_nanos) =
            (now.cpu_nanos.max(before.cpu_nanos), now.slept_nanos.max(before.slept_nanos));
        self.child_totals = ChildTotals { cpu_nanos, slept_nanos, ..now };
        self.child_width = self.child_width.max(now.runnable);

        let work = (cpu_nanos - before.cpu_nanos) as f64 * self.scale;
        // Other processes report their sleeps too, such as those of a script around the rank.
        let slept = if work > 0.0 || now.living > 0 {
            (slept_nanos - before.slept_nanos).saturating_mul(1000)
        } else {
            0
        };
        let is_busy = now.runnable > 0 || now.is_sleeping;
        if work > 0.0 || is_busy {
            let clock = &mut self.schedule.clocks[id];
            clock.time = if clock.is_blocked() { clock.time.max(start) } else { clock.time };
            let elapsed = slept.saturating_add((work / f64::from(self.child_width)) as u64);
            self.schedule.spend(id, elapsed, work as u64);
        }
        self.schedule.set_blocked(id, !is_busy);
        self.child_width = if is_busy { self.child_width } else { 1 };
        if now.living == 0 {
            children::cancel_sleeps();
        }
    }

    /// Children cannot be held, and no signal handler can look at them, so they hold up no thread.
    pub fn horizon(&self) -> Option<TimeHorizon> {
        self.schedule.horizon(|id| Some(id) != self.children)
    }

    /// Wakes the threads that are held or asleep and may go on.
    pub fn wake_due(&self) {
        let Some(TimeHorizon { time, .. }) = self.horizon() else { return };
        self.wake_if(|due| due <= time);
    }

    pub fn wake_if(&self, is_wanted: impl Fn(u64) -> bool) {
        for (_, clock) in self.schedule.unstopped() {
            if matches!(clock.activity, ThreadActivity::Held | ThreadActivity::Asleep)
                && clock.due().is_some_and(&is_wanted)
            {
                clock.thread.wake_signal.iter().for_each(|wake_signal| wake_signal.notify());
            }
        }
    }

    /// The moment that simulated time must not pass before the rank's threads have got further.
    pub fn next_due(&self) -> Option<u64> {
        self.schedule.unstopped().filter_map(|(_, clock)| clock.due()).min()
    }
}
