//! Keeps the real progress of a rank's threads in step with simulated time.
//!
//! - A thread must not fall behind, or a loop that polls for it would take too long. So the rank hands the turn over
//!   with a [`RankAlarm`] at the clock of its slowest thread, and then keeps the turn until that one has got further.
//! - A thread must not run ahead, or one that spins until it is told to stop would be charged for the other ranks'
//!   turns. So a tick of its processor time holds it, in the signal handler, until simulated time has caught up.

use std::cell::Cell;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::registry::{self, RealThread, ScanDepth, ThreadRegistry};
use super::schedule::{SLACK, ThreadActivity, ThreadClock};
use super::{are_tracked, kernel, own_id, with_own};
use crate::burst_state;
use crate::process::{self, this};
use crate::real_time::{real_nanos, real_now};
use crate::wake_signal::ThreadWakeSignal;
use rankscope_sim_protocol::protocol::RankAlarm;

/// How soon, in simulated time, a thread is found that the program has woken but the kernel has not run yet.
const WAKING_PICOS: u64 = 200_000_000;
/// A thread that waits for simulated time is woken when that has come. It also looks by itself, less and less
/// often, as the others may have blocked.
pub const SHORTEST_NAP: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// Counts the times that the rank has begun and ceased to wait for the simulator.
static TURNS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// A tick has come while the thread was in this library.
    static HAS_MISSED_TICK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `wait`, in which the rank waits for the simulator.
pub fn while_away(wait: impl FnOnce()) {
    TURNS.fetch_add(1, Relaxed);
    wait();
    TURNS.fetch_add(1, Relaxed);
}

fn is_away() -> bool {
    TURNS.load(Relaxed) % 2 == 1
}

/// The alarm to hand the turn over with.
pub fn next_alarm() -> Option<RankAlarm> {
    let mut registry = are_tracked().then(registry::lock)??;
    let clocks = || registry.schedule.unstopped().map(|it| it.1);
    let mut due = registry.next_due();
    if registry.may_have_woken && clocks().any(|clock| clock.is_blocked()) {
        let latest = registry.schedule.latest().max(registry.schedule.settled);
        due = due.into_iter().chain([latest.saturating_add(WAKING_PICOS)]).min();
    }
    let is_busy = clocks().any(|clock| !clock.is_blocked() && clock.due().is_some());
    // A sleep beyond the end of simulated time is one for ever.
    registry.alarm = due.filter(|&time| time < u64::MAX);
    registry.pacer = None;
    registry.wake_due();
    registry.alarm.map(|time| RankAlarm { time, is_busy })
}

/// For the thread that keeps the turn after an alarm. Returns whether any other is behind simulated time, and will
/// then notify this one's wake signal if it ends or falls asleep.
pub fn has_laggards() -> bool {
    let Some(mut registry) = are_tracked().then(registry::lock).flatten() else { return false };
    let settled = registry.schedule.settled;
    if registry.children.is_some() {
        registry.look_at_children(0);
    }
    registry.look(None, ScanDepth::All);
    registry.wake_due();
    registry.pacer = Some(ThreadWakeSignal::own());
    registry.next_due().is_some_and(|due| due <= settled)
}

impl ThreadRegistry {
    /// Makes sure that somebody will wake this thread, which is about to wait for simulated time to reach `due`.
    fn announce(&mut self, due: u64) {
        self.pacer.iter().for_each(|pacer| pacer.notify());
        self.wake_due();
        if is_away() && self.alarm.is_none_or(|alarm| due < alarm) && due < u64::MAX {
            self.alarm = Some(due);
            this().request_turn();
        }
    }

    fn is_ahead(&self, id: usize, may_use_slack: bool) -> bool {
        let limit = self.horizon().map(|it| it.time.saturating_add(if may_use_slack { it.slack } else { 0 }));
        // A thread that has yet to start may need this one to get out of `pthread_create`.
        let is_starting = |(other, clock): (usize, &ThreadClock<RealThread>)| {
            clock.thread.id.is_none() && Some(other) != self.children
        };
        limit.is_some_and(|limit| self.schedule.clocks[id].time > limit)
            && !self.schedule.unstopped().any(is_starting)
    }
}

pub extern "C" fn on_tick(_signal: i32) {
    // SAFETY: this is the address of the thread's own `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    if burst_state::is_paused() {
        HAS_MISSED_TICK.set(true);
    } else if let Some(id) = own_id().filter(|_| process::is_rank()) {
        hold_if_ahead(id, true);
    }
    // SAFETY: as above.
    unsafe { *errno = saved };
}

pub fn make_up_for_missed_tick(id: usize) {
    if HAS_MISSED_TICK.take() {
        hold_if_ahead(id, false);
    }
}

fn hold_if_ahead(id: usize, is_in_burst: bool) {
    let Some(mut registry) = registry::try_lock() else { return };
    let blockings = kernel::blocking_count();
    if is_in_burst {
        registry.account(id, real_nanos(libc::CLOCK_THREAD_CPUTIME_ID));
    }
    registry.schedule.clocks[id].activity = ThreadActivity::Held;
    registry.look(Some(id), ScanDepth::All);
    let (began, mut is_first) = (real_now(), true);
    while registry.is_ahead(id, std::mem::take(&mut is_first)) {
        let (due, turns) = (registry.schedule.clocks[id].time, TURNS.load(Relaxed));
        registry.announce(due);
        drop(registry);
        let nap = ((real_now() - began) / 2).clamp(SHORTEST_NAP, LONGEST_NAP);
        ThreadWakeSignal::wait(Some(nap));
        // The thread may be held with a lock of `malloc`'s, for which the one that has the turn waits.
        let is_stuck = nap == LONGEST_NAP && !is_away() && turns == TURNS.load(Relaxed);
        let mut tries =
            (0..100).inspect(|&tries| _ = tries > 0 && ThreadWakeSignal::wait(Some(SHORTEST_NAP)));
        let Some(again) = tries.find_map(|_| registry::try_lock()) else { return };
        registry = again;
        if is_stuck {
            break;
        } else if !is_away() {
            registry.look(Some(id), ScanDepth::Busy);
        }
    }
    let clock = &mut registry.schedule.clocks[id];
    clock.activity = if is_in_burst { ThreadActivity::Program } else { ThreadActivity::Library };
    clock.thread.cpu = real_nanos(libc::CLOCK_THREAD_CPUTIME_ID);
    super::discount_blockings(kernel::blocking_count() - blockings);
}

/// How far a sleep has got.
#[derive(PartialEq, Eq)]
pub enum SleepStage {
    Over,
    Interrupted,
    GoesOn,
}

/// Sleeps a part of the way to `until`, in a thread that makes no MPI calls. `began` is the sleep's real start.
/// The thread's meter is paused.
///
/// While every other thread is blocked outside MPI, real time passes as simulated time. Going straight to
/// the end would set off a watchdog whenever the rank waits for input.
pub fn sleep_towards(until: u64, began: Duration) -> SleepStage {
    let is_over = |registry: &mut ThreadRegistry, id: usize| {
        let is_reached = registry.horizon().is_some_and(|horizon| horizon.time >= until);
        is_reached || registry.schedule.clocks[id].time >= until
    };
    let nap = with_own(|registry, id| {
        let clock = &mut registry.schedule.clocks[id];
        (clock.activity, clock.deadline) = (ThreadActivity::Asleep, Some(until));
        let left = Duration::from_nanos(until.saturating_sub(clock.time).div_ceil(1000));
        let is_quiet = registry.horizon().is_none();
        (!is_over(registry, id)).then(|| {
            registry.announce(until);
            let backed_off = if is_quiet { left } else { left.max((real_now() - began) / 2) };
            (backed_off.min(LONGEST_NAP), is_quiet)
        })
    });
    let (nap, was_quiet) = nap.flatten().unwrap_or_default();
    let napped = real_now();
    let is_interrupted = !nap.is_zero()
        && !ThreadWakeSignal::wait(Some(nap))
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        && !HAS_MISSED_TICK.get();
    let stage = with_own(|registry, id| {
        if !is_away() && !is_over(registry, id) {
            registry.look(Some(id), ScanDepth::All);
        }
        if was_quiet && registry.horizon().is_none() {
            registry.schedule.idle(id, (real_now() - napped).min(nap).as_nanos() as u64 * 1000);
        }
        let stage = match is_over(registry, id) {
            true => SleepStage::Over,
            false if is_interrupted => SleepStage::Interrupted,
            false => SleepStage::GoesOn,
        };
        let reached = registry.horizon().map_or(0, |horizon| horizon.time);
        let clock = &mut registry.schedule.clocks[id];
        (clock.activity, clock.deadline, clock.time) =
            (ThreadActivity::Library, None, clock.time.max(reached));
        stage
    });
    stage.unwrap_or(SleepStage::Over)
}

/// The thread is about to block in the kernel for a real `timeout`, which stands for the time until `until`.
pub fn set_deadline(until: u64, timeout: Duration) {
    /// The kernel may end a wait this much late.
    const LATENESS: Duration = Duration::from_millis(1);
    with_own(|registry, id| {
        let (clock, end) = (&mut registry.schedule.clocks[id], timeout.saturating_add(real_now() + LATENESS));
        (clock.deadline, clock.thread.times_out) =
            (Some(until), end.as_nanos().try_into().unwrap_or(u64::MAX));
        registry.announce(until);
    });
}

pub fn clear_deadline() {
    with_own(|registry, id| registry.schedule.clocks[id].deadline = None);
}

/// For a thread whose wait has timed out in real time: the picoseconds that simulated time lacks to `until`.
/// If there are none, the thread's clock is moved there.
pub fn lacking_until(until: u64) -> u64 {
    let lacking = with_own(|registry, id| {
        let others = registry.schedule.horizon(|other| other != id && Some(other) != registry.children);
        let lacking = others.map_or(0, |others| until.saturating_sub(others.time));
        if lacking > SLACK {
            return lacking;
        }
        let clock = &mut registry.schedule.clocks[id];
        clock.time = clock.time.max(until);
        0
    });
    lacking.unwrap_or(0)
}
