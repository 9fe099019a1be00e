//! Watching one thread: its sightings in the current window, and the window that comes of them.

use std::ops::Range;
use std::time::Duration;

use rankscope_format::ThreadState;
use rankscope_format::samples::HardwareCounts;
use rankscope_rank_buffer::{BufferLayout, CounterCell, ThreadSlot, WatchedRank};
use rankscope_stacks::frame_rule::FrameRegisters;

use crate::accounting::{Sightings, SleepReason, ThreadAccount, WindowTimes};
use crate::perf::{HardwareCounters, SampleRing};
use crate::stack_table::StackFrame;
use crate::system_calls;
use crate::task_files::{TaskActivity, TaskFiles};
use crate::unwinding::{StackUnwinder, UnwoundStack};

/// The largest share of a window in MPI at which the processor's counters still describe the program's own code.
const MOST_MPI_IN_COUNTS: f64 = 0.1;

/// A moment on the rank's clock and on the monotonic one.
#[derive(Clone, Copy)]
pub struct SamplerMoment {
    pub ticks: u64,
    pub nanos: u64,
    pub ticks_a_nano: f64,
}

impl SamplerMoment {
    /// The ticks at an earlier time of the monotonic clock.
    fn ticks_at(self, nanos: u64) -> u64 {
        self.ticks.saturating_sub((self.nanos.saturating_sub(nanos) as f64 * self.ticks_a_nano) as u64)
    }
}

/// A sample whose stack has no id yet, as it may not be kept.
pub struct PendingSample {
    pub ticks: u64,
    pub state: ThreadState,
    pub frames: Vec<StackFrame>,
}

/// One window of one thread. Its times are nanoseconds, and its moments ticks.
#[derive(Default)]
pub struct ClosedWindow {
    pub thread: u32,
    pub mpi_thread: Option<u32>,
    pub start: u64,
    pub end: u64,
    pub mpi: f64,
    pub times: WindowTimes,
    pub cores: Vec<(u32, u32)>,
    pub counts: Option<HardwareCounts>,
    pub samples: Vec<PendingSample>,
}

/// A thread's part of the rank buffer.
struct MpiTime {
    number: u32,
    slot: &'static ThreadSlot,
    calls: Option<&'static CounterCell>,
    /// The ticks in MPI that windows have had.
    accounted: u64,
}

impl MpiTime {
    fn open_since(&self, shared: &BufferLayout) -> Option<u64> {
        self.slot.open_since().filter(|&enter| Some(enter) >= shared.span_entered.get())
    }

    fn total(&mut self, shared: &'static BufferLayout, now: u64) -> u64 {
        self.calls = self.calls.or_else(|| shared.calls_of_thread(self.number));
        let ended = self.calls.map_or(0, |calls| calls.values()[1]);
        let open_since = self.open_since(shared).or(self.waiting_loop(shared, now).map(|ticks| ticks.end));
        ended
            + self.slot.polls.idle(shared.ticks_a_nano())
            + open_since.map_or(0, |enter| now.saturating_sub(enter))
    }

    /// From its first poll to its latest, if the thread seems to be in a loop of polls that only waits.
    fn waiting_loop(&self, shared: &BufferLayout, now: u64) -> Option<Range<u64>> {
        let ((_, enter, exit), idle) = (self.slot.polls.span(), self.slot.polls.idle(shared.ticks_a_nano()));
        let length = exit.saturating_sub(enter);
        (idle > length / 8 && now.saturating_sub(exit) <= length / 2).then_some(enter..exit)
    }
}

pub struct ThreadWatch {
    pub id: u32,
    pid: libc::pid_t,
    shared: &'static BufferLayout,
    files: TaskFiles,
    pub ring: Option<SampleRing>,
    pub counters: Option<HardwareCounters>,
    /// Whether it has been asked for its ring.
    pub has_perf: bool,
    mpi: Option<MpiTime>,
    account: ThreadAccount,
    /// The start of the window, the ticks from there to the first reading of its counters, and when it was last alive.
    start: u64,
    unmeasured: u64,
    last_seen: u64,
    pub has_ended: bool,
    /// It did not run in the last window, so the ticks leave it alone and repeat this sighting.
    dormant: Option<SleepReason>,
    latest_sleep: SleepReason,
    is_in_openmp: bool,
    /// For how many ticks in a row it has neither slept nor waited in a loop of polls.
    quiet_ticks: u32,
    seen: Sightings,
    samples: Vec<PendingSample>,
    /// The ticks that found it awake outside MPI, and the stack of its latest file access.
    awake_outside: Vec<u64>,
    file_frames: Vec<StackFrame>,
}

impl ThreadWatch {
    /// Watches a thread from `start` on. One that `is_new` has started since.
    pub fn new(
        &WatchedRank { pid, shared, .. }: &WatchedRank,
        id: u32,
        start: u64,
        now: u64,
        is_new: bool,
    ) -> Option<Self> {
        let files = TaskFiles::open(pid, id)?;
        let account =
            ThreadAccount::starting_from(if is_new { Default::default() } else { files.counters()?.0 });
        Some(Self {
            id,
            pid,
            shared,
            files,
            ring: None,
            counters: None,
            has_perf: false,
            mpi: None,
            account,
            start,
            unmeasured: if is_new { 0 } else { now.saturating_sub(start) },
            last_seen: now,
            has_ended: false,
            dormant: None,
            latest_sleep: SleepReason::Other,
            is_in_openmp: false,
            quiet_ticks: 0,
            seen: Sightings::default(),
            samples: Vec::new(),
            awake_outside: Vec::new(),
            file_frames: Vec::new(),
        })
    }

    pub fn calls_mpi(&self) -> bool {
        self.mpi.is_some()
    }

    /// `is_first` says that no earlier thread has had this number.
    pub fn adopt_slot(&mut self, number: u32, is_first: bool, now: u64) {
        let shared = self.shared;
        let mut mpi = MpiTime { number, slot: &shared.threads()[number as usize], calls: None, accounted: 0 };
        mpi.accounted = if is_first { 0 } else { mpi.total(shared, now) };
        self.mpi = Some(mpi);
    }

    /// Whether it has been found awake in this window, or may be.
    pub fn is_active(&self) -> bool {
        self.dormant.is_none()
    }

    /// Whether ticks have told nothing for a while that its ring does not.
    pub fn is_quiet(&self) -> bool {
        const A_WHILE: u32 = 20;
        self.dormant.is_some() || self.ring.is_some() && self.quiet_ticks >= A_WHILE
    }

    pub fn wants_ring(&self) -> bool {
        !self.has_perf && self.seen.awake > 0
    }

    pub fn set_period(&self, period: Duration) {
        self.ring.iter().for_each(|ring| ring.set_period(period));
    }

    /// A moment since which it has not been in MPI, if it calls MPI and is not there now.
    fn outside_since(&self) -> Option<u64> {
        self.mpi
            .as_ref()
            .filter(|mpi| mpi.open_since(self.shared).is_none())
            .and_then(|_| self.shared.last_exit.get())
    }

    /// Takes in the samples of its running.
    pub fn drain(&mut self, unwinder: &mut StackUnwinder, now: SamplerMoment) {
        let Some(mut ring) = self.ring.take() else { return };
        let polling = self.mpi.as_ref().and_then(|mpi| mpi.waiting_loop(self.shared, now.ticks));
        let outside_since = self.outside_since();
        ring.drain(|nanos, registers, copy| {
            if polling.as_ref().is_some_and(|ticks| now.ticks_at(nanos) >= ticks.start) {
                return;
            }
            let Some(stack) = unwinder.unwind(
                self.id,
                registers,
                copy,
                outside_since.is_some_and(|since| since < now.ticks_at(nanos)),
            ) else {
                return;
            };
            let state = match stack {
                UnwoundStack { is_idle: true, .. } => ThreadState::Idle,
                UnwoundStack { system_call: Some(number), .. } if system_calls::may_access_file(number) => {
                    ThreadState::FileAccess
                }
                _ => ThreadState::Running,
            };
            *if stack.is_idle { &mut self.seen.spinning } else { &mut self.seen.working } += 1;
            self.add(now.ticks_at(nanos), state, stack);
        });
        self.ring = Some(ring);
    }

    fn add(&mut self, ticks: u64, state: ThreadState, UnwoundStack { frames, is_idle, .. }: UnwoundStack) {
        self.is_in_openmp |= is_idle;
        if state == ThreadState::FileAccess {
            self.file_frames.clone_from(&frames);
        }
        // Where a thread idles is of no interest.
        let frames = if is_idle { Vec::new() } else { frames };
        self.samples.push(PendingSample { ticks: ticks.max(self.start), state, frames });
    }

    /// Looks at what it is doing now.
    pub fn tick(&mut self, unwinder: &mut StackUnwinder, now: SamplerMoment) {
        if let Some(reason) = self.dormant {
            self.seen.asleep[reason as usize] = 1;
            return;
        }
        let is_in_mpi = self.mpi.as_ref().is_some_and(|mpi| {
            mpi.open_since(self.shared).is_some() || mpi.waiting_loop(self.shared, now.ticks).is_some()
        });
        let Some(activity) = self.files.activity() else {
            self.has_ended = true;
            return;
        };
        // A call that has begun and ended since the first look may be what the kernel has shown.
        let outside_since = self.outside_since().filter(|&since| since < now.ticks);
        let polls = self.mpi.as_ref().is_some_and(|mpi| mpi.waiting_loop(self.shared, now.ticks).is_some());
        self.quiet_ticks = if matches!(activity, TaskActivity::Awake) && !polls {
            self.quiet_ticks.saturating_add(1)
        } else {
            0
        };
        self.last_seen = now.ticks;
        let (stack, is_file) = match activity {
            TaskActivity::Awake => {
                self.seen.awake += 1;
                return self.awake_outside.extend((!is_in_mpi).then_some(now.ticks));
            }
            TaskActivity::Stopped => return self.seen.stopped += 1,
            _ if is_in_mpi => (None, false),
            TaskActivity::InSystemCall { number, first_argument, sp, pc } => {
                let stack = unwinder.unwind(
                    self.id,
                    FrameRegisters { pc: pc.wrapping_sub(1), sp, bp: 0, link: 0 },
                    &[],
                    outside_since.is_some(),
                );
                (stack, system_calls::accesses_file(self.pid, number, first_argument))
            }
            TaskActivity::Asleep { is_on_disk } => {
                // Without a stack, a thread that has been seen in an OpenMP runtime is taken to sleep there.
                let is_idle = self.is_in_openmp && !is_on_disk && !self.calls_mpi();
                (Some(UnwoundStack { is_idle, ..UnwoundStack::default() }), is_on_disk)
            }
        };
        let (reason, state) = match &stack {
            None => (SleepReason::Mpi, ThreadState::Blocked),
            Some(stack) if stack.is_idle => (SleepReason::OpenMp, ThreadState::Idle),
            Some(_) if is_file => (SleepReason::File, ThreadState::FileAccess),
            Some(_) => (SleepReason::Other, ThreadState::Blocked),
        };
        self.latest_sleep = reason;
        self.seen.asleep[reason as usize] += 1;
        stack.into_iter().for_each(|stack| self.add(now.ticks, state, stack));
    }

    /// Ends the window at `end`, which is now or a moment ago.
    pub fn close(&mut self, end: u64, now: SamplerMoment) -> ClosedWindow {
        let before = self.account.latest();
        let has_not_run =
            self.dormant.is_some() && self.files.scheduled().is_some_and(|it| it.0 == before.running);
        let (counters, cores) =
            if has_not_run { Some((before, Vec::new())) } else { self.files.counters() }.unzip();
        self.has_ended |= counters.is_none();
        let end = if self.has_ended { self.last_seen.min(end) } else { end }.max(self.start);
        let start = std::mem::replace(&mut self.start, end);
        let mpi = self.mpi.as_mut().map_or(0, |mpi| {
            let gained = mpi.total(self.shared, end).saturating_sub(mpi.accounted).min(end - start);
            mpi.accounted += gained;
            gained
        });
        let unmeasured = std::mem::take(&mut self.unmeasured).min(end - start);
        let [length, mpi, unmeasured] =
            [end - start, mpi, unmeasured].map(|ticks| ticks as f64 / now.ticks_a_nano);
        let seen = std::mem::take(&mut self.seen);
        let times = self.account.close((length, mpi, unmeasured), counters, seen);
        self.dormant = Some(self.latest_sleep)
            .filter(|_| times.running == 0.0 && seen.awake + seen.stopped == 0 && !self.calls_mpi());
        self.last_seen = end;
        if times.outside[ThreadState::Blocked as usize] + times.outside[ThreadState::FileAccess as usize]
            > 0.05 * length
        {
            self.quiet_ticks = 0;
        }

        // The ticks stand in for the samples that perf events do not give, so that the states still have their moments.
        let (awake_outside, mut samples) =
            (std::mem::take(&mut self.awake_outside), std::mem::take(&mut self.samples));
        let lacks_files = times.outside[ThreadState::FileAccess as usize] > 0.0
            && !samples.iter().any(|sample| sample.state == ThreadState::FileAccess);
        for ticks in awake_outside {
            if self.ring.is_none() {
                samples.push(PendingSample { ticks, state: ThreadState::Running, frames: Vec::new() });
            }
            if lacks_files {
                samples.push(PendingSample {
                    ticks,
                    state: ThreadState::FileAccess,
                    frames: self.file_frames.clone(),
                });
            }
        }
        samples.retain(|sample| sample.ticks <= end);
        let counts =
            self.counters.as_mut().map(HardwareCounters::take).filter(|_| mpi <= MOST_MPI_IN_COUNTS * length);
        let mpi_thread = self.mpi.as_ref().map(|mpi| mpi.number);
        ClosedWindow {
            thread: self.id,
            mpi_thread,
            start,
            end,
            mpi,
            times,
            cores: cores.unwrap_or_default(),
            counts,
            samples,
        }
    }
}
