//! Delay costs and the critical path.
//!
//! Both follow waits from the last to the first. While the timelines are read, each wait gets a compact
//! [record](record) of what its cause did beforehand; [`backward`] then reads the records in reverse.

mod backward;
mod record;
mod spill;

use std::collections::hash_map::Entry;
use std::io;

use rankscope_format::{Nanos, WorldRank};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use backward::{Blame, Cost};

use crate::output::Found;
use crate::sweep::{Shard, Sweep, Tuning};
use crate::{Call, Error, Observer};

/// The waits that are recorded by one task, and read back at once.
const BATCH: usize = 2048;
/// For how many pairs of threads the last wait is remembered.
const PAIRS: usize = 1 << 20;
/// How many old blocks of history all ranks may keep together, and each at least.
const SPARED: usize = 1 << 16;
const LEAST_SPARED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Thread(WorldRank, u32);

impl Thread {
    fn of(call: Call) -> Self {
        Self(call.rank, call.thread)
    }
}

/// A wait in its place in the order of recording.
#[derive(Clone, Copy)]
struct Ordered {
    index: u32,
    /// Its cause has a wait that ends at the same moment and comes later in the order, as they wait for
    /// each other in a circle. Only nonsense does that.
    breaks_circle: bool,
}

pub struct Recorder {
    spill: spill::Spill,
    /// When each pair of threads last synchronised through a wait.
    pairs: FxHashMap<(Thread, Thread), Nanos>,
    waits: Vec<Found>,
    /// The history before this moment may go at the next clearing, and the rounds until then.
    forget_before: Nanos,
    rounds_to_clearing: usize,
}

impl Recorder {
    pub fn new(tuning: Tuning) -> Self {
        let (pairs, waits, forget_before) = Default::default();
        Self {
            spill: spill::Spill::new(tuning.spill_after),
            pairs,
            waits,
            forget_before,
            rounds_to_clearing: 0,
        }
    }

    /// Takes the waits that the last round decided.
    pub fn take(&mut self, sweep: &mut Sweep) -> io::Result<()> {
        self.waits.clear();
        sweep.shards.iter_mut().for_each(|shard| self.waits.append(&mut shard.output.waits));
        let order = causal_order(&self.waits);
        for each in &order {
            let Found { wait, since } = &mut self.waits[each.index as usize];
            let (waiter, cause) = (Thread::of(wait.call), Thread::of(wait.cause));
            match self.pairs.entry((waiter.min(cause), waiter.max(cause))) {
                Entry::Occupied(mut last) => *since = last.insert(wait.end.max(*last.get())).max(*since),
                Entry::Vacant(entry) => drop(entry.insert(wait.end)),
            }
        }
        let sweep_now = &*sweep;
        let batches = order.par_chunks(BATCH).map_init(
            || record::Writer::new(sweep_now),
            |writer, batch| {
                writer.batch(
                    batch.iter().rev().map(|each| (&self.waits[each.index as usize], each.breaks_circle)),
                )
            },
        );
        for batch in batches.collect::<Vec<_>>() {
            self.spill.push(batch)?;
        }
        if self.rounds_to_clearing == 0 && !sweep.is_over() {
            self.clear_history(sweep);
        }
        self.rounds_to_clearing = self.rounds_to_clearing.saturating_sub(1);
        Ok(())
    }

    /// Drops the history that no later wait can ask about.
    fn clear_history(&mut self, sweep: &mut Sweep) {
        if self.pairs.len() > PAIRS {
            let mut moments: Vec<_> = self.pairs.values().copied().collect();
            let median = *moments.select_nth_unstable(self.pairs.len() / 2).1;
            self.pairs.retain(|_, moment| *moment > median);
        }
        let (world, before) = (sweep.world, std::mem::replace(&mut self.forget_before, sweep.decided));
        let mut pins = vec![Vec::new(); sweep.shards.len()];
        let mut pin = |thread: Thread, moment| pins[world.home(thread.0).0].push((thread, moment));
        for (&(one, other), &moment) in self.pairs.iter().filter(|&(_, &moment)| moment <= before) {
            pin(one, moment);
            pin(other, moment);
        }
        for reader in sweep.readers() {
            for (thread, lane) in (0..).zip(&reader.tracker.lanes) {
                lane.meetings().for_each(|moment| pin(Thread(reader.rank.rank, thread), moment));
                lane.overdue().into_iter().for_each(|wait| pin(Thread::of(wait.cause), wait.end));
            }
        }
        let spared = LEAST_SPARED.max(SPARED / world.run.ranks.len());
        sweep.shards.par_iter_mut().zip(pins).for_each(|(shard, pins)| forget(shard, pins, before, spared));
        // Going through the pairs must not outweigh the rounds in between.
        self.rounds_to_clearing = 1 + self.pairs.len() / (PAIRS / 8);
    }

    /// `done` is the share of the whole work that lies behind.
    pub fn finish(self, sweep: &Sweep, observer: &mut dyn Observer, done: f64) -> Result<Blame, Error> {
        backward::blame(self.spill, sweep, observer, done)
    }
}

fn forget(shard: &mut Shard, mut pins: Vec<(Thread, Nanos)>, before: Nanos, spared: usize) {
    pins.sort_unstable();
    let (mut pins, mut own) = (pins.into_iter().peekable(), Vec::new());
    for reader in &mut shard.readers {
        for (thread, lane) in (0..).zip(&mut reader.tracker.lanes) {
            own.clear();
            while let Some((_, moment)) = pins.next_if(|pin| pin.0 == Thread(reader.rank.rank, thread)) {
                own.push(moment);
            }
            lane.history.forget(before, &own, spared);
        }
    }
}

/// Orders waits so that each comes after those that held up its cause: by their ends, and along each chain
/// of those that end at one moment, as they do on a network without latency.
fn causal_order(waits: &[Found]) -> Vec<Ordered> {
    // The waits come by thread, and the sort is stable, so those with one end stay ordered by thread.
    let mut by_end: Vec<_> = waits.iter().map(|found| found.wait.end).zip(0..).collect();
    by_end.par_sort_by_key(|&(end, _): &(Nanos, u32)| end);
    let wait = |index: u32| &waits[index as usize].wait;
    let (mut order, mut chain) = (Vec::with_capacity(waits.len()), Vec::new());
    let mut visited = vec![false; waits.len()];
    for group in by_end.chunk_by(|one, other| one.0 == other.0) {
        if let [(_, index)] = *group {
            let breaks_circle = Thread::of(wait(index).call) == Thread::of(wait(index).cause);
            order.push(Ordered { index, breaks_circle });
            continue;
        }
        for &(_, first) in group {
            let mut next = Some(first);
            while let Some(index) =
                next.filter(|&index| !std::mem::replace(&mut visited[index as usize], true))
            {
                chain.push(index);
                let cause = Thread::of(wait(index).cause);
                let found = group.binary_search_by_key(&cause, |&(_, other)| Thread::of(wait(other).call));
                next = found.ok().map(|found| group[found].1);
            }
            let mut breaks_circle = next.is_some_and(|next| chain.contains(&next));
            for index in chain.drain(..).rev() {
                order.push(Ordered { index, breaks_circle: std::mem::take(&mut breaks_circle) });
            }
        }
    }
    order
}
