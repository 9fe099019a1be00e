//! The simulated clocks of a rank's threads. This is arithmetic alone; times are picoseconds.
//!
//! Each thread's clock advances by the processor time that it uses, as if it had a core to itself. When more work
//! has been done than the rank's cores could have done by then, those who did it are delayed by the excess. Take two
//! threads that each compute for 3 ms from time 0. Both clocks read 3 ms, and two cores are busy until 3 ms, so that
//! stands. One core is busy until 6 ms, so both clocks move there.
//!
//! Who wakes whom cannot be seen. A thread that was blocked and has run since starts from the time at which the
//! threads were last looked at.

use std::collections::BTreeSet;

use slab::Slab;

/// How far a thread may run ahead of others that compute. The kernel's time slices are about as long.
pub const SLACK: u64 = 8_000_000_000;

/// Less work than this between two MPI calls is part of a wait, as in a loop of polls, and others do not delay it.
const LEAST_DELAYED: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadActivity {
    /// It runs the program's code, or is blocked there.
    Program,
    Library,
    /// It waits for the simulator.
    Stopped,
    /// It has run ahead, and waits for the others.
    Held,
    /// It sleeps until its [`ThreadClock::deadline`].
    Asleep,
}

pub struct ThreadClock<T> {
    pub time: u64,
    pub activity: ThreadActivity,
    /// The end of its sleep, or of its wait with a timeout.
    pub deadline: Option<u64>,
    /// If not, its computation takes no more time than has passed for the others meanwhile.
    pub is_charged: bool,
    pub thread: T,
    is_blocked: bool,
    /// Computation that is not charged. It only says how long the others need not wait for this thread.
    uncharged: u64,
    /// What it has computed, and whether it has come to rest, since [`ThreadSchedule::reconcile`].
    worked: u64,
    has_come_to_rest: bool,
}

pub struct ThreadSchedule<T> {
    pub clocks: Slab<ThreadClock<T>>,
    /// The threads that are not stopped, and the times of those that are. Thousands may wait in MPI at no cost.
    unstopped: BTreeSet<usize>,
    stopped: BTreeSet<(u64, usize)>,
    pub cores: f64,
    /// The simulator's time, as far as the rank has heard.
    pub settled: u64,
    /// Where a thread that wakes starts from.
    present: u64,
    /// The latest moment at which a thread has blocked or ended. Any other may have seen its results.
    finished: u64,
    /// When the cores have done all work so far.
    busy_until: u64,
}

/// How far the threads that can go on have got.
#[derive(Clone, Copy)]
pub struct TimeHorizon {
    /// The earliest moment at which any thread has something to do.
    pub time: u64,
    /// By how much a thread that computes may pass it.
    pub slack: u64,
}

impl<T> ThreadClock<T> {
    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    /// Whether it uses a core, or would if it were not held.
    fn computes(&self) -> bool {
        matches!(self.activity, ThreadActivity::Program | ThreadActivity::Held) && !self.is_blocked
    }

    fn is_in_library(&self) -> bool {
        matches!(self.activity, ThreadActivity::Library | ThreadActivity::Stopped)
    }

    /// The moment that simulated time must not pass before this thread has got further.
    pub fn due(&self) -> Option<u64> {
        match self.activity {
            ThreadActivity::Stopped => None,
            _ if self.is_blocked || self.activity == ThreadActivity::Asleep => self.deadline,
            _ => Some(self.time.saturating_add(self.uncharged)),
        }
    }

    fn drop_uncharged(&mut self, settled: u64) {
        let reach = self.time.saturating_add(std::mem::take(&mut self.uncharged));
        self.time = self.time.max(reach.min(settled));
    }
}

impl<T> ThreadSchedule<T> {
    pub const fn new() -> Self {
        Self {
            clocks: Slab::new(),
            unstopped: BTreeSet::new(),
            stopped: BTreeSet::new(),
            cores: 1.0,
            settled: 0,
            present: 0,
            finished: 0,
            busy_until: 0,
        }
    }

    pub fn add(&mut self, thread: T, time: u64, activity: ThreadActivity, is_charged: bool) -> usize {
        self.unstopped.insert(self.clocks.vacant_key());
        self.clocks.insert(ThreadClock {
            time,
            activity,
            deadline: None,
            is_charged,
            thread,
            is_blocked: false,
            uncharged: 0,
            worked: 0,
            has_come_to_rest: false,
        })
    }

    pub fn remove(&mut self, id: usize) -> T {
        self.set_blocked(id, true);
        self.reconcile();
        self.withdraw(id)
    }

    /// Removes a thread that has done nothing.
    pub fn withdraw(&mut self, id: usize) -> T {
        self.unstopped.remove(&id);
        self.clocks.remove(id).thread
    }

    pub fn unstopped(&self) -> impl ExactSizeIterator<Item = (usize, &ThreadClock<T>)> {
        self.unstopped.iter().map(|&id| (id, &self.clocks[id]))
    }

    /// The first thread from `id` on that is not stopped.
    pub fn next_unstopped(&self, id: usize) -> Option<usize> {
        self.unstopped.range(id..).next().copied()
    }

    /// The thread begins or ceases to wait for the simulator, no earlier than at `time`.
    pub fn set_stopped(&mut self, id: usize, is_stopped: bool, time: u64) {
        self.stopped.remove(&(self.clocks[id].time, id));
        self.set_blocked(id, false);
        let clock = &mut self.clocks[id];
        (clock.time, clock.worked) = (clock.time.max(time), 0);
        if is_stopped {
            clock.activity = ThreadActivity::Stopped;
            self.unstopped.remove(&id);
            self.stopped.insert((clock.time, id));
        } else {
            clock.activity = ThreadActivity::Library;
            self.unstopped.insert(id);
        }
    }

    /// The latest clock.
    pub fn latest(&self) -> u64 {
        let stopped = self.stopped.last().map_or(0, |&(time, _)| time);
        self.unstopped().map(|(_, clock)| clock.time).fold(self.finished.max(stopped), u64::max)
    }

    /// Counts `work` of a core, which took the thread `elapsed`. The two differ for child processes.
    pub fn spend(&mut self, id: usize, elapsed: u64, work: u64) {
        self.set_blocked(id, false);
        let clock = &mut self.clocks[id];
        if !clock.is_charged {
            clock.uncharged = clock.uncharged.saturating_add(elapsed);
            return;
        }
        let start = self.busy_until.max(clock.time.min(self.present));
        self.busy_until = start.saturating_add((work as f64 / self.cores) as u64);
        (clock.time, clock.worked) = (clock.time.saturating_add(elapsed), clock.worked.saturating_add(work));
    }

    pub fn set_blocked(&mut self, id: usize, is_blocked: bool) {
        let clock = &mut self.clocks[id];
        match (std::mem::replace(&mut clock.is_blocked, is_blocked), is_blocked) {
            (true, false) => clock.time = clock.time.max(self.present),
            (false, true) if clock.activity == ThreadActivity::Program => {
                clock.drop_uncharged(self.settled);
                clock.has_come_to_rest = true;
            }
            _ => {}
        }
    }

    pub fn enter_library(&mut self, id: usize) {
        self.clocks[id].activity = ThreadActivity::Library;
        self.clocks[id].drop_uncharged(self.settled);
    }

    /// The thread goes back to the program, no earlier than at `time`.
    pub fn leave_library(&mut self, id: usize, time: u64) {
        let clock = &mut self.clocks[id];
        (clock.activity, clock.is_blocked, clock.time) =
            (ThreadActivity::Program, false, clock.time.max(time));
        self.present = self.present.max(time);
    }

    /// Makes a thread wait for those that have come to rest, and returns its time.
    pub fn follow_finished(&mut self, id: usize) -> u64 {
        let clock = &mut self.clocks[id];
        clock.time = clock.time.max(self.finished);
        clock.time
    }

    /// Shares the cores out among the work since the last call. Returns the latest clock of those who did it.
    pub fn reconcile(&mut self) -> u64 {
        let count = self.unstopped().filter(|(_, clock)| clock.computes() || clock.worked > 0).count() as u64;
        let excess = self.busy_until.saturating_sub(self.latest());
        let (mut last_worker, mut first_busy) = (0, None::<u64>);
        for &id in &self.unstopped {
            let clock = &mut self.clocks[id];
            let (worked, has_come_to_rest) =
                (std::mem::take(&mut clock.worked), std::mem::take(&mut clock.has_come_to_rest));
            // A thread that has gone into MPI or to sleep was delayed only while it computed.
            let is_delayed_fully = clock.is_charged && (clock.computes() || has_come_to_rest);
            let rivals = if worked < LEAST_DELAYED { 0 } else { count - 1 };
            let most = if is_delayed_fully { excess } else { worked.saturating_mul(rivals) };
            clock.time = clock.time.saturating_add(excess.min(most));
            if worked > 0 {
                last_worker = last_worker.max(clock.time);
            }
            if has_come_to_rest && clock.deadline.is_none() {
                self.finished = self.finished.max(clock.time);
            }
            if clock.computes() {
                first_busy = Some(first_busy.map_or(clock.time, |first| first.min(clock.time)));
            }
        }
        self.present = self.present.max(self.finished).max(first_busy.unwrap_or(last_worker));
        last_worker
    }

    /// `None` if all threads of those that `counts` picks are blocked or asleep.
    pub fn horizon(&self, counts: impl Fn(usize) -> bool) -> Option<TimeHorizon> {
        let (mut horizon, mut is_moving) = (TimeHorizon { time: u64::MAX, slack: SLACK }, false);
        let first_stopped = self.stopped.first().map(|&(_, id)| (id, &self.clocks[id]));
        for (_, clock) in self.unstopped().chain(first_stopped).filter(|it| counts(it.0)) {
            is_moving |= clock.computes() || clock.is_in_library();
            if clock.is_in_library() {
                horizon = TimeHorizon { time: horizon.time.min(clock.time.max(self.settled)), slack: 0 };
            } else if let Some(due) = clock.due() {
                horizon.time = horizon.time.min(due);
            }
        }
        is_moving.then_some(horizon)
    }

    /// Takes back what a thread has done after `time`.
    pub fn turn_back(&mut self, id: usize, time: u64) {
        let clock = &mut self.clocks[id];
        let lead = clock.time.saturating_sub(time);
        (clock.time, self.busy_until) = (clock.time - lead, self.busy_until.saturating_sub(lead));
    }

    /// Lets `time` pass for a sleeper while no thread has anything to do.
    pub fn idle(&mut self, id: usize, time: u64) {
        let clock = &mut self.clocks[id];
        clock.time = clock.time.max(self.present).saturating_add(time).min(clock.deadline.unwrap_or(0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn computing(cores: f64, threads: usize) -> ThreadSchedule<()> {
        let mut schedule = ThreadSchedule { cores, ..ThreadSchedule::new() };
        (0..threads).for_each(|_| _ = schedule.add((), 0, ThreadActivity::Program, true));
        schedule
    }

    #[test]
    fn threads_share_the_cores_however_the_real_one_was_divided() {
        for (cores, expected) in [(1.0, 1200), (2.0, 600), (4.0, 300), (16.0, 300)] {
            for slice in [1, 10, 300] {
                let mut schedule = computing(cores, 4);
                for id in (0..4).cycle().take(4 * 300 / slice) {
                    schedule.spend(id, 4 * slice as u64, 4 * slice as u64);
                    schedule.reconcile();
                }
                (1..4).for_each(|id| schedule.remove(id));
                assert_eq!(schedule.follow_finished(0), 4 * expected, "{cores} cores, slices of {slice}");
            }
        }
    }

    #[test]
    fn a_thread_that_ends_while_the_others_are_blocked_counts_once() {
        let mut schedule = computing(1.0, 2);
        schedule.set_blocked(0, true);
        schedule.spend(1, 500, 500);
        schedule.reconcile();
        schedule.remove(1);
        assert_eq!(schedule.follow_finished(0), 500);
    }

    #[test]
    fn a_thread_that_wakes_starts_where_the_others_were() {
        let mut schedule = computing(2.0, 2);
        schedule.set_blocked(1, true);
        schedule.spend(0, 500, 500);
        schedule.reconcile();
        schedule.set_blocked(0, true);
        schedule.spend(1, 200, 200);
        assert_eq!(schedule.reconcile(), 700);
    }

    #[test]
    fn work_beside_a_wait_in_mpi_does_not_lengthen_it() {
        let mut schedule = computing(1.0, 2);
        schedule.set_stopped(0, true, 0);
        schedule.spend(1, 400, 400);
        schedule.reconcile();
        assert_eq!((schedule.clocks[1].due(), schedule.horizon(|_| true).unwrap().time), (Some(400), 0));
        schedule.remove(1);
        schedule.set_stopped(0, false, 1000);
        assert_eq!(schedule.follow_finished(0), 1000);
    }
}
