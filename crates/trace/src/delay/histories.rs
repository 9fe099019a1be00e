//! The histories of all threads, split into shards as the sweep is.

use rankscope_format::Nanos;
use rayon::prelude::*;

use crate::history::{History, Profile};
use crate::lane::Thread;
use crate::output::{Decided, Series};
use crate::world::World;

/// How many old blocks of history all ranks may keep together, and each at least.
const SPARED: usize = 1 << 16;
const LEAST_SPARED: usize = 4;

pub struct Histories<'a> {
    pub world: &'a World<'a>,
    /// By the rank's index and the thread.
    ranks: Vec<Vec<History>>,
    /// For each shard.
    scratch: Vec<Profile>,
}

impl<'a> Histories<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        let ranks = world.run.ranks.iter().map(|_| Vec::new()).collect();
        let scratch = (0..world.shards()).map(|_| Profile::new(world.run.sites.len())).collect();
        Self { world, ranks, scratch }
    }

    #[inline(always)]
    pub fn of(&self, thread: Thread) -> &History {
        &self.ranks[self.world.caller(thread.0)][thread.1 as usize]
    }

    /// Adds the calls that each shard has decided.
    pub fn extend(&mut self, shards: &[Decided]) {
        let world = self.world;
        let shards = self.ranks.par_chunks_mut(world.shard_len()).zip(&mut self.scratch).zip(shards);
        shards.for_each(|((ranks, scratch), decided)| {
            let mut start = 0;
            for &Series { thread: Thread(rank, thread), len, next } in &decided.series {
                let threads = &mut ranks[world.home(rank).1];
                threads.resize_with(threads.len().max(thread as usize + 1), || History::new(world.origin));
                let history = &mut threads[thread as usize];
                history.extend(&decided.steps[start..start + len], scratch);
                history.next = next;
                start += len;
            }
        });
    }

    /// Drops what lies before a moment, except around the `pins`.
    pub fn forget(&mut self, before: Nanos, pins: impl Iterator<Item = (Thread, Nanos)>) {
        let world = self.world;
        let mut by_shard = vec![Vec::new(); world.shards()];
        pins.for_each(|pin| by_shard[world.home(pin.0.0).0].push(pin));
        let spared = LEAST_SPARED.max(SPARED / world.run.ranks.len());
        let shards = self.ranks.par_chunks_mut(world.shard_len()).zip(by_shard);
        shards.zip(world.run.ranks.par_chunks(world.shard_len())).for_each(
            |((histories, mut pins), ranks)| {
                pins.sort_unstable();
                let (mut pins, mut own) = (pins.into_iter().peekable(), Vec::new());
                for (threads, rank) in histories.iter_mut().zip(ranks) {
                    for (thread, history) in (0..).zip(threads) {
                        own.clear();
                        while let Some((_, moment)) = pins.next_if(|pin| pin.0 == Thread(rank.rank, thread)) {
                            own.push(moment);
                        }
                        history.forget(before, &own, spared);
                    }
                }
            },
        );
    }
}
