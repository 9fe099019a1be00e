//! The order in which waits are recorded.

use rankscope_format::Nanos;
use rayon::prelude::*;

use crate::lane::Thread;
use crate::output::{Decided, Found};

/// Where a wait lies among what the shards have decided.
#[derive(Clone, Copy)]
pub struct Ordered {
    end: Nanos,
    index: u32,
    shard: u16,
    /// Its cause has a wait that ends at the same moment and comes later in the order, as they wait for
    /// each other in a circle. Only nonsense does that.
    pub breaks_circle: bool,
}

impl Ordered {
    #[inline(always)]
    pub fn get(self, shards: &[Decided]) -> &Found {
        &shards[usize::from(self.shard)].waits[self.index as usize]
    }

    #[inline(always)]
    pub fn get_mut(self, shards: &mut [Decided]) -> &mut Found {
        &mut shards[usize::from(self.shard)].waits[self.index as usize]
    }
}

/// Orders waits so that each comes after those that held up its cause: by their ends, and along each chain
/// of those that end at one moment, as they do on a network without latency.
pub fn arrange(shards: &[Decided], order: &mut Vec<Ordered>) {
    order.clear();
    for (shard, decided) in (0..).zip(shards) {
        order.extend((0..).zip(&decided.waits).map(|(index, Found { wait, .. })| {
            let breaks_circle = Thread::of(wait.call) == Thread::of(wait.cause);
            Ordered { end: wait.end, index, shard, breaks_circle }
        }));
    }
    order.par_sort_by_key(|each| each.end);
    let (mut tied, mut chain) = (Vec::new(), Vec::new());
    for group in order.chunk_by_mut(|one, other| one.end == other.end).filter(|group| group.len() > 1) {
        tied.clear();
        tied.extend(group.iter().map(|&each| {
            let wait = &each.get(shards).wait;
            Tied { wait: each, waiter: Thread::of(wait.call), cause: Thread::of(wait.cause), visited: false }
        }));
        follow_chains(&mut tied, &mut chain, group);
    }
}

/// One of several waits that end at the same moment.
struct Tied {
    wait: Ordered,
    waiter: Thread,
    cause: Thread,
    visited: bool,
}

fn follow_chains(tied: &mut [Tied], chain: &mut Vec<usize>, order: &mut [Ordered]) {
    tied.sort_by_key(|each| each.waiter);
    let mut places = order.iter_mut();
    for first in 0..tied.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| !std::mem::replace(&mut tied[index].visited, true)) {
            chain.push(index);
            next = tied.binary_search_by_key(&tied[index].cause, |each| each.waiter).ok();
        }
        let mut breaks_circle = next.is_some_and(|next| chain.contains(&next));
        for (index, place) in chain.drain(..).rev().zip(&mut places) {
            *place = Ordered { breaks_circle: std::mem::take(&mut breaks_circle), ..tied[index].wait };
        }
    }
}
