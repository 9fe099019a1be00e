//! What each thread knows of simulated time, and the time that it has spent alone and not yet reported.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_sim_protocol::protocol::{RankCommand, WordCodec};

use crate::process::this;

/// Reads that are closer together than this, beyond their own cost, belong to a loop that spins on the clock.
const SPIN_GAP_PICOS: u64 = 50_000;
/// After this many reads of such a loop, each costs [`SPIN_STEP_PICOS`] more than the last, up to
/// [`MOST_SPIN_PICOS`]. So a loop that counts a few million reads takes what it really would, and one that waits
/// for seconds ends soon. A thread that has had one such loop is given less time in its next.
const FIRST_SPIN_READS: u64 = 5_000_000;
const LATER_SPIN_READS: u64 = 100_000;
const SPIN_STEP_PICOS: u64 = 10;
const MOST_SPIN_PICOS: u64 = 10_000_000;

/// The simulator's time, as far as the rank has heard.
static SETTLED: AtomicU64 = AtomicU64::new(0);

/// A thread's own view of simulated time.
pub(super) struct LocalClock {
    /// Of a thread that makes MPI calls. The simulator's time for it is no earlier.
    pub now: Cell<u64>,
    pub is_exact: Cell<bool>,
    /// What `now` includes and the simulator has not been told.
    pub computed: Cell<u64>,
    pub slept: Cell<u64>,
    /// Since its last stop.
    pub reads: Cell<u32>,
    pub computed_since_stop: Cell<u64>,
    /// When its last read ended, and how many reads in a row have had next to nothing between them.
    pub last_read: Cell<u64>,
    pub spins: Cell<u64>,
    pub has_spun: Cell<bool>,
}

thread_local! {
    pub(super) static CLOCK: LocalClock = const {
        LocalClock {
            now: Cell::new(0),
            is_exact: Cell::new(true),
            computed: Cell::new(0),
            slept: Cell::new(0),
            reads: Cell::new(0),
            computed_since_stop: Cell::new(0),
            last_read: Cell::new(0),
            spins: Cell::new(0),
 has_spun: Cell::new(false),
        }
    };
}

pub(super) fn add(cell: &Cell<u64>, time: u64) {
    cell.set(cell.get().saturating_add(time));
}

impl LocalClock {
    /// Other threads' stops move the simulator on, and with it this thread, which then owes that much less.
    #[inline]
    pub fn follow_simulator(&self) {
        let mut passed = settled().saturating_sub(self.now.get());
        if passed > 0 {
            add(&self.now, passed);
            for debt in [&self.slept, &self.computed] {
                let paid = debt.get().min(passed);
                debt.set(debt.get() - paid);
                passed -= paid;
            }
        }
    }

    pub fn idle(&self, time: u64) {
        add(&self.now, time);
        add(&self.slept, time);
    }

    /// What a read at `now` costs.
    #[inline]
    pub fn read_cost(&self, now: u64) -> u64 {
        let settings = &this().settings;
        let pause = now.saturating_sub(self.last_read.get()) / SPIN_GAP_PICOS;
        self.spins.set((self.spins.get() + u64::from(settings.grows_injected_times)).saturating_sub(pause));
        if self.spins.get() > FIRST_SPIN_READS && !self.has_spun.replace(true) {
            self.spins.set(LATER_SPIN_READS);
        }
        let steps = if self.has_spun.get() { self.spins.get().saturating_sub(LATER_SPIN_READS) } else { 0 };
        let cost = settings.clock_cost.saturating_add(MOST_SPIN_PICOS.min(steps * SPIN_STEP_PICOS));
        self.last_read.set(now.saturating_add(cost));
        cost
    }
}

/// The time of this thread if it makes MPI calls, and else 0.
#[inline]
pub(super) fn own_time() -> u64 {
    CLOCK.with(|clock| clock.now.get())
}

#[inline]
pub(super) fn settled() -> u64 {
    SETTLED.load(Relaxed)
}

/// The simulator has given the rank the turn at `now`.
#[inline]
pub(super) fn settle(now: u64) {
    SETTLED.fetch_max(now, Relaxed);
}

/// The simulator has answered this thread at `now`.
#[inline]
pub(super) fn set(now: u64) {
    CLOCK.with(|clock| {
        clock.now.set(now);
        clock.is_exact.set(true);
        clock.reads.set(0);
        clock.computed_since_stop.set(0);
    });
}

/// Only the simulator knows this thread's time from here on.
#[inline]
pub(super) fn lose_track() {
    CLOCK.with(|clock| clock.is_exact.set(false));
}

/// Queues the commands for the time that this thread has spent alone.
#[inline]
pub(super) fn pay(queue: &mut Vec<u64>) {
    CLOCK.with(|clock| {
        clock.follow_simulator();
        if clock.slept.get() > 0 {
            RankCommand::Sleep { time: clock.slept.take() }.put(queue);
        }
        if clock.computed.get() > 0 {
            RankCommand::Compute { time: clock.computed.take() }.put(queue);
        }
    });
}
