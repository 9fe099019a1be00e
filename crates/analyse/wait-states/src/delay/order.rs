//! The order in which waits are recorded and visited.

use rankscope_format::Nanos;

use crate::output::FoundWait;
use crate::pending_calls::ThreadKey;

/// Where a wait lies among some lists.
#[derive(Clone, Copy)]
pub struct OrderedWait {
    pub end: Nanos,
    pub list: u32,
    pub index: u32,
}

impl OrderedWait {
    #[inline(always)]
    pub fn get(self, lists: &[Vec<FoundWait>]) -> &FoundWait {
        &lists[self.list as usize][self.index as usize]
    }
}

/// Orders waits by their ends, and then by their threads.
pub fn arrange(lists: &[Vec<FoundWait>], order: &mut Vec<OrderedWait>) {
    order.clear();
    for (list, waits) in (0..).zip(lists) {
        order.extend((0..).zip(waits).map(|(index, found)| OrderedWait { end: found.wait.end, list, index }));
    }
    // The other core has the next batch of rounds to read.
    order.sort_by_key(|each| each.end);
    for tied in order.chunk_by_mut(|one, other| one.end == other.end).filter(|tied| tied.len() > 1) {
        tied.sort_by_key(|each| ThreadKey::of(each.get(lists).wait.call));
    }
}

/// Orders waits that end at one moment, as they do on a network without latency, so that each comes before that of its
/// cause. They are given as their thread and their cause's, the highest thread first. Only nonsense has circles.
pub fn along_chains(tied: &[(ThreadKey, ThreadKey)]) -> Vec<usize> {
    let (mut order, mut is_visited) = (Vec::with_capacity(tied.len()), vec![false; tied.len()]);
    for first in 0..tied.len() {
        let (start, mut next) = (order.len(), Some(first));
        while let Some(index) = next.filter(|&index| !std::mem::replace(&mut is_visited[index], true)) {
            order.push(index);
            next = tied.binary_search_by(|(waiter, _)| tied[index].1.cmp(waiter)).ok();
        }
        order[start..].reverse();
    }
    order.reverse();
    order
}
