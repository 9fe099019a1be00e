//! The histories of all threads, split into shards as the forward pass is.

use rankscope_format::Nanos;
use rayon::prelude::*;

use crate::history::{ActivityTimes, ThreadHistory};
use crate::output::{CallSeries, DecidedCalls};
use crate::pass_context::PassContext;
use crate::pending_calls::ThreadKey;

/// How many old blocks of history all ranks may keep together, and each at least.
const SPARED: usize = 1 << 16;
const LEAST_SPARED: usize = 4;

pub struct ThreadHistories<'a> {
    pub pass: &'a PassContext<'a>,
    /// By this worker's ranks and their threads.
    ranks: Vec<Vec<ThreadHistory>>,
    /// No thread's history has been dropped from this moment on.
    pub whole_from: Nanos,
    /// For each shard.
    scratch: Vec<ActivityTimes>,
}

impl<'a> ThreadHistories<'a> {
    pub fn new(pass: &'a PassContext<'a>) -> Self {
        let ranks = pass.run.ranks.iter().map(|_| Vec::new()).collect();
        let scratch = pass.own_shards.clone().map(|_| ActivityTimes::new(pass.run.sites.len())).collect();
        Self { pass, ranks, whole_from: pass.origin, scratch }
    }

    #[inline(always)]
    pub fn of(&self, thread: ThreadKey) -> &ThreadHistory {
        &self.ranks[self.pass.own(thread.0)][thread.1 as usize]
    }

    /// Adds the calls that each shard has decided.
    pub fn extend(&mut self, shards: &[DecidedCalls]) {
        let pass = self.pass;
        let shards = self.ranks.par_chunks_mut(pass.shard_len()).zip(&mut self.scratch).zip(shards);
        shards.for_each(|((ranks, scratch), decided)| {
            let mut start = 0;
            for &CallSeries { thread: ThreadKey(rank, thread), len, next } in &decided.series {
                let threads = &mut ranks[pass.home(rank).1];
                threads
                    .resize_with(threads.len().max(thread as usize + 1), || ThreadHistory::new(pass.origin));
                let history = &mut threads[thread as usize];
                history.extend(&decided.steps[start..start + len], scratch);
                history.next = next;
                start += len;
            }
        });
    }

    /// Drops what lies before a moment, except around the `pins`.
    pub fn forget(&mut self, before: Nanos, pins: impl Iterator<Item = (ThreadKey, Nanos)>) {
        let pass = self.pass;
        let mut by_shard = vec![Vec::new(); pass.own_shards.len()];
        let own = pins.filter(|pin| pass.other_worker(pin.0.0).is_none());
        own.for_each(|pin| by_shard[pass.home(pin.0.0).0 - pass.own_shards.start].push(pin));
        self.whole_from = self.whole_from.max(before);
        let spared = LEAST_SPARED.max(SPARED / pass.ranks.len());
        let shards = self.ranks.par_chunks_mut(pass.shard_len()).zip(by_shard);
        shards.zip(pass.run.ranks.par_chunks(pass.shard_len())).for_each(|((histories, mut pins), ranks)| {
            pins.sort_unstable();
            let (mut pins, mut own) = (pins.into_iter().peekable(), Vec::new());
            for (threads, rank) in histories.iter_mut().zip(ranks) {
                for (thread, history) in (0..).zip(threads) {
                    own.clear();
                    while let Some((_, moment)) = pins.next_if(|pin| pin.0 == ThreadKey(rank.rank, thread)) {
                        own.push(moment);
                    }
                    history.forget(before, &own, spared);
                }
            }
        });
    }
}
