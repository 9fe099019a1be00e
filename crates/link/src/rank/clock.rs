//! Simulated time as the rank sees it, and the measuring of its computation.
//!
//! The rank learns the time at each stop and adds what it does alone, so reading the clock stops it only if
//! it has begun an operation since. A *burst* is a thread's computation between two MPI calls.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::process::{self, this};
use super::turn::{Link, THREAD, lock};
use crate::protocol::{Command, Stop, Words};

const PICOS: f64 = 1e12;
/// A loop that reads the clock may be waiting for another rank's store, so every so many reads stop.
const READS_PER_STOP: u32 = 4096;
/// A stretch of fewer nanoseconds is too short for the thread to have lost its core in it.
const UNBROKEN: u64 = 4000;

/// The latest time that any thread has seen, for those that cannot ask.
static LATEST: AtomicU64 = AtomicU64::new(0);
/// How far the process's clocks had run when it joined the simulation.
static HEAD_START: AtomicU64 = AtomicU64::new(0);

pub(super) struct Clock {
    now: u64,
    is_exact: bool,
    /// What `now` includes and the simulator has not been told.
    computed: u64,
    slept: u64,
    reads: u32,
}

impl Clock {
    pub const fn new() -> Self {
        Self { now: 0, is_exact: true, computed: 0, slept: 0, reads: 0 }
    }

    #[inline]
    pub fn owes(&self) -> bool {
        self.computed | self.slept != 0
    }

    pub fn pay(&mut self, queue: &mut Vec<u64>) {
        if self.slept > 0 {
            Command::Sleep { time: std::mem::take(&mut self.slept) }.put(queue);
        }
        if self.computed > 0 {
            Command::Compute { time: std::mem::take(&mut self.computed) }.put(queue);
        }
    }

    #[inline]
    pub fn lose_track(&mut self) {
        self.is_exact = false;
    }

    pub fn set(&mut self, now: u64) {
        (self.now, self.is_exact, self.reads) = (now, true, 0);
        LATEST.fetch_max(now, Relaxed);
    }
}

impl Link {
    /// Charges `seconds` of the real machine's time.
    #[inline]
    pub(super) fn charge(&mut self, seconds: f64) {
        if seconds > 0.0 && seconds >= this().settings.cpu_threshold {
            let ratio =
                this().settings.real_speed.zip(self.host.as_ref()).map(|(real, host)| real / host.speed);
            self.compute(seconds * ratio.unwrap_or(1.0));
        }
    }

    fn compute(&mut self, seconds: f64) {
        let Some(is_crowded) = self.host.as_ref().map(|host| host.is_crowded) else { return };
        let (clock, time) = (&mut self.clock, (seconds * PICOS).round() as u64);
        (clock.now, clock.computed) = (clock.now.saturating_add(time), clock.computed.saturating_add(time));
        clock.is_exact &= !is_crowded;
    }

    fn idle(&mut self, time: u64) {
        let clock = &mut self.clock;
        (clock.now, clock.slept) = (clock.now.saturating_add(time), clock.slept.saturating_add(time));
    }
}

/// Measures a thread's bursts. Its CPU time takes a system call to read, so short stretches go by the wall
/// clock, and only after a long one is the CPU time read.
#[derive(Clone, Copy)]
struct Meter {
    /// The wall time and the CPU time, in nanoseconds, when either was last looked at.
    wall: u64,
    cpu: u64,
    /// The CPU time at the start of the burst, if one is being measured.
    began: Option<u64>,
    is_suspended: bool,
}

/// The start of a sample: code that is timed to stand for its later runs, and meanwhile sees time pass as it really does.
#[derive(Clone, Copy)]
struct Sample {
    now: u64,
    wall: u64,
    cpu: u64,
}

thread_local! {
    /// The time of a thread that makes no MPI calls.
    static OWN: Cell<u64> = const { Cell::new(0) };
    static SAMPLE: Cell<Option<Sample>> = const { Cell::new(None) };
    static METER: Cell<Meter> = const { Cell::new(Meter { wall: 0, cpu: 0, began: None, is_suspended: false }) };
}

impl Meter {
    fn update(&mut self) {
        let wall = real_nanos(libc::CLOCK_MONOTONIC);
        if wall - self.wall < UNBROKEN {
            (self.wall, self.cpu) = (wall, self.cpu + (wall - self.wall));
        } else {
            self.cpu = real_nanos(libc::CLOCK_THREAD_CPUTIME_ID);
            self.wall = real_nanos(libc::CLOCK_MONOTONIC);
        }
    }
}

#[inline]
fn measures() -> bool {
    process::settings().is_some_and(|settings| settings.measures_computation)
}

#[inline]
pub(super) fn begin_burst() {
    if measures() {
        let mut meter = METER.get();
        meter.update();
        METER.set(Meter { began: (!meter.is_suspended).then_some(meter.cpu), ..meter });
    }
}

/// The seconds of the burst.
#[inline]
pub(super) fn end_burst() -> f64 {
    if !measures() {
        return 0.0;
    }
    let mut meter = METER.get();
    let Some(began) = meter.began.take() else { return 0.0 };
    meter.update();
    METER.set(meter);
    meter.cpu.saturating_sub(began) as f64 / 1e9
}

/// Runs `action` between two bursts, if this thread takes part in the simulation and is free to.
fn between_bursts<T>(action: impl FnOnce(&mut Link) -> T) -> Option<T> {
    let (is_free, is_outermost) =
        THREAD.with(|it| (it.number.get().is_some() && !it.is_inside.get(), it.depth.get() == 0));
    if !is_free || !process::is_rank() {
        return None;
    }
    let (computed, mut link) = (end_burst(), lock());
    link.host.as_ref()?;
    link.charge(computed);
    let result = action(&mut link);
    if is_outermost {
        link.make_way();
        drop(link);
        begin_burst();
    }
    Some(result)
}

fn read() -> Option<u64> {
    if let Some(Sample { now, wall, .. }) = SAMPLE.get() {
        return Some(now + (real_nanos(libc::CLOCK_MONOTONIC) - wall) * 1000);
    }
    let may_stop = THREAD.with(|thread| thread.depth.get() == 0);
    between_bursts(|link| {
        link.clock.reads += 1;
        // A user's operation reads the clock while it holds up the other members of its reduction.
        if may_stop && (!link.clock.is_exact || link.clock.reads >= READS_PER_STOP) {
            link.stop(Stop::Flush);
        }
        let now = link.clock.now;
        link.idle(clock_cost());
        LATEST.fetch_max(now, Relaxed).max(now)
    })
}

/// `MPI_Wtime`: simulated seconds. It is charged a little and may stop. It needs no [`enter`](crate::enter).
pub fn seconds() -> f64 {
    read().unwrap_or_else(|| glance(clock_cost()).saturating_sub(HEAD_START.load(Relaxed))) as f64 / PICOS
}

/// The time on the C library's clocks, which start at 0 with the process.
pub fn now() -> Duration {
    let picos =
        read().map_or_else(|| glance(clock_cost()), |now| now.saturating_add(HEAD_START.load(Relaxed)));
    Duration::from_nanos(picos / 1000)
}

/// The time for a thread that makes no MPI calls, or before `MPI_Init`, which then spends `time`.
/// Such a thread follows the others and runs ahead of them as it must, but never moves their clock.
fn glance(time: u64) -> u64 {
    if !is_joined() {
        return HEAD_START.fetch_add(time, Relaxed);
    }
    let now = OWN.get().max(LATEST.load(Relaxed));
    OWN.set(now.saturating_add(time));
    now.saturating_add(HEAD_START.load(Relaxed))
}

fn clock_cost() -> u64 {
    process::settings().map_or(0, |settings| settings.clock_cost)
}

fn is_joined() -> bool {
    process::settings().is_some() && this().slot().joined.load(Relaxed) != 0
}

/// Sleeps on simulated time. False if this thread has none, and so must really sleep.
pub fn sleep(duration: Duration) -> bool {
    if is_sampling() {
        return false;
    }
    let time = u64::try_from(duration.as_nanos() * 1000).unwrap_or(u64::MAX);
    let slept = between_bursts(|link| {
        link.idle(time);
        link.stop(Stop::Flush);
    });
    if slept.is_none() && process::is_rank() {
        glance(time);
    }
    slept.is_some()
}

/// Stops and is charged a little, so that others can change the memory that this rank watches:
/// for `MPI_Win_sync`.
pub fn give_way() {
    lock().stop(Stop::GiveWay);
}

/// Time that a program asks to be charged.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Seconds of the real machine, which are scaled as measured ones are.
    Real(f64),
    /// Seconds on a free core of the simulated host.
    Simulated(f64),
    Flops(f64),
}

/// Charges work, whether computation is measured or not.
pub fn execute(work: Work) {
    between_bursts(|link| match work {
        Work::Real(seconds) => link.charge(seconds),
        Work::Simulated(seconds) => link.compute(seconds),
        Work::Flops(flops) => link.compute(link.host.as_ref().map_or(0.0, |host| flops / host.speed)),
    });
}

/// Charges this thread's burst so far, and then measures its computation or ceases to.
pub fn measure(is_on: bool) {
    between_bursts(|_| METER.set(Meter { is_suspended: !is_on, ..METER.get() }));
}

/// Runs `work`, which is the simulator's own and so is not measured.
pub fn unmeasured<T>(work: impl FnOnce() -> T) -> T {
    let was_on = !METER.get().is_suspended;
    measure(false);
    let result = work();
    measure(was_on);
    result
}

/// Starts to time a sample. [`measure`] should be off.
pub fn begin_sample() {
    let now = between_bursts(|link| link.clock.now).unwrap_or(0);
    let (wall, cpu) = (real_nanos(libc::CLOCK_MONOTONIC), real_nanos(libc::CLOCK_THREAD_CPUTIME_ID));
    SAMPLE.set(Some(Sample { now, wall, cpu }));
}

/// The processor's seconds since [`begin_sample`], if this thread is in a sample.
pub fn end_sample() -> Option<f64> {
    SAMPLE.take().map(|sample| (real_nanos(libc::CLOCK_THREAD_CPUTIME_ID) - sample.cpu) as f64 / 1e9)
}

#[inline]
pub fn is_sampling() -> bool {
    SAMPLE.get().is_some()
}

type GetTime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

/// The C library's `clock_gettime`, which a rank's own hides.
pub fn real_clock_gettime() -> GetTime {
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    if FOUND.load(Relaxed) == 0 {
        FOUND.store(process::hidden_symbol(c"clock_gettime"), Relaxed);
    }
    // SAFETY: the symbol is that function, or else it is null and the option `None`.
    unsafe { std::mem::transmute::<usize, Option<GetTime>>(FOUND.load(Relaxed)) }.expect("libc has it")
}

/// One of the real clocks.
pub fn real_nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to `time` alone.
    unsafe { real_clock_gettime()(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
