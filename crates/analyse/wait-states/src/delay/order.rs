//! The order in which waits are recorded.

use rankscope_format::Nanos;
use rayon::prelude::*;

use crate::output::{DecidedCalls, FoundWait};
use crate::pending_calls::ThreadKey;

/// Where a wait lies among what the shards have decided.
#[derive(Clone, Copy)]
pub struct OrderedWait {
    end: Nanos,
    index: u32,
    shard: u16,
    /// Its cause has a wait that ends at the same moment and comes later in the order, as they wait for
    /// each other in a circle. Only nonsense does that.
    pub breaks_circle: bool,
}

impl OrderedWait {
    #[inline(always)]
    pub fn get(self, shards: &[DecidedCalls]) -> &FoundWait {
        &shards[usize::from(self.shard)].waits[self.index as usize]
    }

    #[inline(always)]
    pub fn get_mut(self, shards: &mut [DecidedCalls]) -> &mut FoundWait {
        &mut shards[usize::from(self.shard)].waits[self.index as usize]
    }
}

/// Orders waits so that each comes after those that held up its cause: by their ends, and along each chain
/// of those that end at one moment, as they do on a network without latency.
pub fn arrange(shards: &[DecidedCalls], order: &mut Vec<OrderedWait>) {
    order.clear();
    for (shard, decided) in (0..).zip(shards) {
        order.extend((0..).zip(&decided.waits).map(|(index, FoundWait { wait, .. })| {
            let breaks_circle = ThreadKey::of(wait.call) == ThreadKey::of(wait.cause);
            OrderedWait { end: wait.end, index, shard, breaks_circle }
        }));
    }
    order.par_sort_by_key(|each| each.end);
    let (mut tied, mut chain) = (Vec::new(), Vec::new());
    for group in order.chunk_by_mut(|one, other| one.end == other.end).filter(|group| group.len() > 1) {
        tied.clear();
        tied.extend(group.iter().map(|&each| {
            let wait = &each.get(shards).wait;
            TiedWait {
                wait: each,
                waiter: ThreadKey::of(wait.call),
                cause: ThreadKey::of(wait.cause),
                visited: false,
            }
        }));
        follow_chains(&mut tied, &mut chain, group);
    }
}

/// One of several waits that end at the same moment.
struct TiedWait {
    wait: OrderedWait,
    waiter: ThreadKey,
    cause: ThreadKey,
    visited: bool,
}

fn follow_chains(tied: &mut [TiedWait], chain: &mut Vec<usize>, order: &mut [OrderedWait]) {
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
            *place = OrderedWait { breaks_circle: std::mem::take(&mut breaks_circle), ..tied[index].wait };
        }
    }
}
