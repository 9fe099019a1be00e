//! Simulated time as the rank sees it.
//!
//! A thread learns the time at each stop and adds what it does alone, so reading the clock stops it only if
//! it has begun an operation since. A thread that makes no MPI calls takes its time from `threads`.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankscope_sim_protocol::protocol::StopReason;

use crate::local_clock::{CLOCK, LocalClock, add, own_time, settled};
pub use crate::meter::{MeterPause, pause};
use crate::process::{self, this};
use crate::real_time::{from_picos, to_picos};
pub use crate::real_time::{real_clock_gettime, real_nanos, real_now};
pub use crate::thread_events::{NewThread, around_join, before_kill};
use crate::threads::pacing::{self, SleepStage};
use crate::timers::{self, SetTimer, TimerName, TimerSetting};
use crate::turn::{ClientGuard, THREAD, lock};
use crate::{burst_state, interruptions, meter, threads};

const PICOS: f64 = 1e12;
/// A loop that reads the clock may be waiting for another rank's store, so every so many reads stop.
const READS_PER_STOP: u32 = 4096;
/// On a host with more ranks than cores, only the simulator knows how long a computation takes. A read of
/// the clock asks it once this much has been computed.
const UNASKED_PICOS: u64 = 10_000_000;
/// How far the process's clocks had run when it joined the simulation.
static HEAD_START: AtomicU64 = AtomicU64::new(0);

/// The start of a sample: code that is timed to stand for its later runs, and meanwhile sees time pass as it really does.
#[derive(Clone, Copy)]
struct SampleStart {
    now: u64,
    wall: u64,
    cpu: u64,
}

thread_local! {
    static SAMPLE: Cell<Option<SampleStart>> = const { Cell::new(None) };
}

impl ClientGuard {
    /// The rank has had its answer to `MPI_Init`, and its computation counts from now on.
    pub(super) fn start_clock(&mut self) {
        process::set_joined();
        if this().settings.measures_computation {
            meter::calibrate();
        }
        threads::join(self.host.as_ref().map_or(1.0, |host| host.cores_per_rank), self.slowdown());
    }

    /// How many seconds the simulated host takes for one of the real machine's.
    #[inline]
    fn slowdown(&self) -> f64 {
        this().settings.real_speed.zip(self.host.as_ref()).map_or(1.0, |(real, host)| real / host.speed)
    }

    /// Charges what this thread has computed, or waited for, since it was last charged.
    #[inline]
    pub(super) fn charge_bursts(&mut self) {
        CLOCK.with(LocalClock::follow_simulator);
        if threads::are_tracked() {
            let gained = threads::time_for_mpi().unwrap_or(0).saturating_sub(own_time());
            if gained as f64 >= this().settings.cpu_threshold * PICOS * self.slowdown() {
                self.compute(gained);
            }
        } else {
            self.charge(interruptions::filter(burst_state::take_uncharged()) as f64 / 1e9);
        }
        if let Some(expiry) = timers::take_expiry() {
            CLOCK.with(|clock| clock.idle(expiry.saturating_sub(clock.now.get())));
        }
    }

    fn sleep_until(&mut self, end: u64) {
        CLOCK.with(|clock| clock.idle(end.saturating_sub(clock.now.get())));
        self.stop(StopReason::Flush);
    }

    /// Charges `seconds` of the real machine's time.
    #[inline]
    fn charge(&mut self, seconds: f64) {
        if seconds > 0.0 && seconds >= this().settings.cpu_threshold {
            self.compute(picos(seconds * self.slowdown()));
        }
    }

    #[inline]
    fn compute(&mut self, time: u64) {
        let Some(host) = &self.host else { return };
        CLOCK.with(|clock| {
            [&clock.now, &clock.computed, &clock.computed_since_stop]
                .into_iter()
                .for_each(|it| add(it, time));
            if host.is_crowded && clock.computed_since_stop.get() >= UNASKED_PICOS {
                clock.is_exact.set(false);
            }
        });
    }
}

#[inline]
fn picos(seconds: f64) -> u64 {
    (seconds * PICOS + 0.5) as u64
}

/// Runs `action` between two bursts, if this thread makes MPI calls and is free to.
#[inline]
fn between_bursts<T>(action: impl FnOnce(&mut ClientGuard) -> T) -> Option<T> {
    let (is_free, is_outermost) =
        THREAD.with(|it| (it.number.get().is_some() && !it.is_inside.get(), it.depth.get() == 0));
    if !is_free || !process::has_joined() {
        return None;
    }
    let (_pause, mut link) = (pause(), lock());
    link.charge_bursts();
    let result = action(&mut link);
    if is_outermost {
        link.make_way();
    }
    Some(result)
}

/// This thread's time since the rank joined the simulation, before which it is 0. The read is charged.
pub(super) fn read() -> u64 {
    if let Some(SampleStart { now, wall, .. }) = SAMPLE.get() {
        return now.saturating_add((real_nanos(libc::CLOCK_MONOTONIC) - wall) * 1000);
    }
    let _pause = pause();
    let may_stop = THREAD.with(|thread| thread.depth.get() == 0);
    CLOCK.with(|clock| {
        let through_link = between_bursts(|link| {
            clock.reads.set(clock.reads.get() + 1);
            // At the end of time, the stop ends the simulation.
            let must_ask = !clock.is_exact.get() || clock.now.get() == u64::MAX;
            // A user's operation reads the clock while it holds up the other members of its reduction.
            if may_stop && (must_ask || clock.reads.get() >= READS_PER_STOP) {
                link.stop(StopReason::Flush);
            }
            let now = clock.now.get();
            clock.idle(clock.read_cost(now));
            now
        });
        let tracked =
            || threads::are_tracked().then(|| threads::time_then_spend(|now| clock.read_cost(now)))?;
        through_link.or_else(tracked).unwrap_or_else(|| match process::settings() {
            None => 0,
            Some(_) if !process::has_joined() => {
                HEAD_START.fetch_add(clock.read_cost(HEAD_START.load(Relaxed)), Relaxed);
                clock.last_read.set(HEAD_START.load(Relaxed));
                0
            }
            // A signal handler has interrupted this library, or the C library has started the thread.
            Some(_) => {
                let now = clock.last_read.get().max(clock.now.get()).max(settled());
                clock.read_cost(now);
                now
            }
        })
    })
}

/// `MPI_Wtime`: simulated seconds. It is charged a little and may stop. It needs no [`enter`](crate::enter).
pub fn seconds() -> f64 {
    read() as f64 / PICOS
}

/// The time on the C library's clocks, which start at 0 with the process.
pub fn now() -> Duration {
    Duration::from_nanos(read().saturating_add(HEAD_START.load(Relaxed)) / 1000)
}

/// Sets a timer of the program's through `set`, and returns what that does.
pub fn set_timer(name: TimerName, setting: TimerSetting, set: SetTimer) -> Option<TimerSetting> {
    timers::set(name, read(), setting, set)
}

/// How a [`sleep`] has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SleepEnd {
    Over,
    /// By a signal, with this much left.
    Interrupted(Duration),
    /// The thread has no simulated time, and so must really sleep.
    Unsimulated,
}

unsafe extern "C-unwind" {
    fn pthread_testcancel();
}

/// Sleeps on simulated time. Any process may call it. The thread can be cancelled in it.
pub fn sleep(duration: Duration) -> SleepEnd {
    let time = to_picos(duration);
    // SAFETY: no frame that it unwinds has anything to drop.
    unsafe { pthread_testcancel() };
    if !process::is_rank() {
        threads::report_sleep(duration);
        return SleepEnd::Unsimulated;
    } else if !process::has_joined() {
        let _ = HEAD_START.fetch_update(Relaxed, Relaxed, |start| Some(start.saturating_add(time)));
        return SleepEnd::Unsimulated;
    } else if is_sampling() {
        return SleepEnd::Unsimulated;
    }
    let through_link = between_bursts(|link| {
        if !this().settings.measures_computation && !threads::are_tracked() {
            threads::notice_children();
        }
        let until = own_time().saturating_add(time);
        let end = timers::next_signal().map_or(until, |signal| signal.min(until));
        link.sleep_until(end);
        if end < until { SleepEnd::Interrupted(from_picos(until - end)) } else { SleepEnd::Over }
    });
    match through_link {
        Some(end) => end,
        None if threads::are_tracked() && !burst_state::is_paused() => sleep_beside_mpi(time),
        None => SleepEnd::Unsimulated,
    }
}

/// Sleeps until one of the program's timers sends a signal. False if none will, or if this thread must really sleep.
pub fn sleep_until_signal() -> bool {
    between_bursts(|link| timers::next_signal().map(|signal| link.sleep_until(signal))).flatten().is_some()
}

/// The time of a thread that makes no MPI calls, at no cost.
fn tracked_time() -> Option<u64> {
    let _pause = pause();
    threads::time_then_spend(|_| 0)
}

fn sleep_beside_mpi(time: u64) -> SleepEnd {
    let Some(until) = tracked_time().map(|now| now.saturating_add(time)) else {
        return SleepEnd::Unsimulated;
    };
    let began = real_now();
    loop {
        let stage = {
            let _pause = pause();
            pacing::sleep_towards(until, began)
        };
        match stage {
            SleepStage::Over => return SleepEnd::Over,
            // SAFETY: as in `sleep`.
            SleepStage::GoesOn => unsafe { pthread_testcancel() },
            SleepStage::Interrupted => {
                return SleepEnd::Interrupted(from_picos(
                    until.saturating_sub(tracked_time().unwrap_or(until)),
                ));
            }
        }
    }
}

/// A wait in the kernel with a timeout, as for a lock, a condition or a file. It takes real time, since what it
/// waits for really happens. If it times out, the thread's clock moves to its end.
#[derive(Clone, Copy)]
pub struct TimedWait {
    timeout: Duration,
    /// `None` if the thread has no simulated time.
    until: Option<u64>,
}

impl TimedWait {
    pub fn begin(timeout: Duration) -> Self {
        let is_simulated = process::has_joined() && !is_sampling() && !burst_state::is_paused();
        let _pause = pause();
        let now = || between_bursts(|_| own_time()).or_else(|| threads::are_tracked().then(tracked_time)?);
        let until = is_simulated.then(now).flatten().map(|now| now.saturating_add(to_picos(timeout)));
        if let Some(until) = until.filter(|_| threads::are_tracked()) {
            pacing::set_deadline(until, timeout);
        }
        Self { timeout, until }
    }

    /// For a wait that has timed out in real time: how much longer it should go on, as simulated time is slower.
    pub fn lacking(self) -> Option<Duration> {
        let _pause = pause();
        let until = self.until.filter(|_| threads::are_tracked())?;
        let lacking = Some(from_picos(pacing::lacking_until(until))).filter(|lacking| !lacking.is_zero())?;
        pacing::set_deadline(until, lacking);
        Some(lacking)
    }

    /// A timeout gives way to other ranks, unless the thread now `holds_lock` and so would hold its own up.
    pub fn end(self, has_timed_out: bool, holds_lock: bool) {
        let _pause = pause();
        let Some(until) = self.until else {
            if has_timed_out && !process::has_joined() {
                HEAD_START.fetch_add(to_picos(self.timeout), Relaxed);
            }
            return;
        };
        if threads::are_tracked() {
            pacing::clear_deadline();
        }
        if has_timed_out {
            between_bursts(|link| match holds_lock {
                true => CLOCK.with(|clock| clock.idle(until.saturating_sub(clock.now.get()))),
                false => link.sleep_until(until),
            });
        }
    }
}

/// Stops and is charged a little, so that others can change the memory that this rank watches:
/// for `MPI_Win_sync`.
pub fn give_way() {
    lock().stop(StopReason::GiveWay);
}

/// Stops and is charged as for a failed test, while a request waits for a call by another of the rank's threads.
pub fn poll_own_threads() {
    lock().stop(StopReason::PollOwnThreads);
}

/// Time that a program asks to be charged.
#[derive(Clone, Copy, Debug)]
pub enum ChargedWork {
    /// Seconds of the real machine, which are scaled as measured ones are.
    Real(f64),
    /// Seconds on a free core of the simulated host.
    Simulated(f64),
    Flops(f64),
}

/// Charges work, whether computation is measured or not.
pub fn execute(work: ChargedWork) {
    between_bursts(|link| match work {
        ChargedWork::Real(seconds) => link.charge(seconds),
        ChargedWork::Simulated(seconds) => link.compute(picos(seconds)),
        ChargedWork::Flops(flops) => {
            link.compute(link.host.as_ref().map_or(0, |host| picos(flops / host.speed)))
        }
    });
}

/// Charges this thread's burst so far, and then measures its computation or ceases to.
pub fn measure(is_on: bool) {
    let _pause = pause();
    burst_state::set_suspended(!is_on);
}

/// Runs `work`, which is the simulator's own and so is not measured.
pub fn unmeasured<T>(work: impl FnOnce() -> T) -> T {
    let was_on = !burst_state::is_suspended();
    measure(false);
    let result = work();
    measure(was_on);
    result
}

/// Starts to time a sample. [`measure`] should be off.
pub fn begin_sample() {
    let now = between_bursts(|_| own_time()).unwrap_or(0);
    let (wall, cpu) = (real_nanos(libc::CLOCK_MONOTONIC), real_nanos(libc::CLOCK_THREAD_CPUTIME_ID));
    SAMPLE.set(Some(SampleStart { now, wall, cpu }));
}

/// The processor's seconds since [`begin_sample`], if this thread is in a sample.
pub fn end_sample() -> Option<f64> {
    SAMPLE.take().map(|sample| (real_nanos(libc::CLOCK_THREAD_CPUTIME_ID) - sample.cpu) as f64 / 1e9)
}

#[inline]
pub fn is_sampling() -> bool {
    SAMPLE.get().is_some()
}
