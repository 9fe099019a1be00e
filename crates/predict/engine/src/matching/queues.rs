//! Queues of messages or receives, in which the earliest with a given tag is found quickly however long they are.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rankscope_format::WorldRank;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::InboxKey;

const END: u32 = u32::MAX;
/// A queue is walked until a search has to pass this many. From then on it is indexed by tag.
const LONGEST_WALK: usize = 32;

/// An inbox and a source, or `None` for any.
pub type ChannelKey = (InboxKey, Option<WorldRank>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueSide {
    Messages,
    Receives,
}

/// A message or a receive that waits for the other.
#[derive(Clone, Copy)]
pub struct QueueEntry {
    /// The message's number, or the request's.
    pub item: u32,
    pub tag: Option<i32>,
    pub order: u64,
    pub source: Option<WorldRank>,
}

#[derive(Clone, Copy)]
struct QueueNode {
    waiting: QueueEntry,
    previous: u32,
    next: u32,
}

/// A list of nodes, oldest first.
#[derive(Clone, Copy)]
struct QueueEnds {
    first: u32,
    last: u32,
    is_indexed: bool,
}

const EMPTY: QueueEnds = QueueEnds { first: END, last: END, is_indexed: false };

#[derive(Default)]
pub struct MatchQueues {
    /// No entry has two empty queues.
    channels: FxHashMap<ChannelKey, [QueueEnds; 2]>,
    nodes: NodeStore,
}

#[derive(Default)]
struct NodeStore {
    slab: Slab<QueueNode>,
    /// The nodes of the queues that are indexed, by tag and order.
    by_tag: BTreeMap<(ChannelKey, QueueSide, Option<i32>, u64), u32>,
}

impl NodeStore {
    fn walk(&self, queue: QueueEnds) -> impl Iterator<Item = (u32, &QueueEntry)> {
        let node = |at: u32| self.slab.get(at as usize).map(|node| (at, node));
        std::iter::successors(node(queue.first), move |(_, before)| node(before.next))
            .map(|(at, it)| (at, &it.waiting))
    }

    /// The first node that has `tag` or a wildcard, and is wanted. None before the order `from` is.
    #[inline]
    fn find(
        &mut self,
        queue: &mut QueueEnds,
        (key, side): (ChannelKey, QueueSide),
        (tag, from): (Option<i32>, u64),
        is_wanted: impl Fn(&QueueEntry) -> bool,
    ) -> Option<u32> {
        let fits = |it: &QueueEntry| it.tag.zip(tag).is_none_or(|(one, other)| one == other) && is_wanted(it);
        if !queue.is_indexed || tag.is_none() {
            let mut steps = self.walk(*queue).enumerate();
            let (_, (at, found)) =
                steps.find(|(step, it)| fits(it.1) || (*step == LONGEST_WALK && tag.is_some()))?;
            if fits(found) {
                return Some(at);
            }
            drop(steps);
            let entries: Vec<_> =
                self.walk(*queue).map(|(at, it)| ((key, side, it.tag, it.order), at)).collect();
            self.by_tag.extend(entries);
            queue.is_indexed = true;
        }
        let first = |tag| {
            let mut tagged = self.by_tag.range((key, side, tag, from)..=(key, side, tag, u64::MAX));
            tagged.find(|(_, at)| is_wanted(&self.slab[**at as usize].waiting)).map(|(key, &at)| (key.3, at))
        };
        first(tag).into_iter().chain(first(None)).min().map(|(_, at)| at)
    }

    #[inline]
    fn push(&mut self, queue: &mut QueueEnds, (key, side): (ChannelKey, QueueSide), waiting: QueueEntry) {
        let at = self.slab.insert(QueueNode { waiting, previous: queue.last, next: END }) as u32;
        *self.slab.get_mut(queue.last as usize).map_or(&mut queue.first, |last| &mut last.next) = at;
        queue.last = at;
        if queue.is_indexed {
            self.by_tag.insert((key, side, waiting.tag, waiting.order), at);
        }
    }

    #[inline]
    fn remove(&mut self, queue: &mut QueueEnds, (key, side): (ChannelKey, QueueSide), at: u32) -> QueueEntry {
        let QueueNode { waiting, previous, next } = self.slab.remove(at as usize);
        *self.slab.get_mut(previous as usize).map_or(&mut queue.first, |it| &mut it.next) = next;
        *self.slab.get_mut(next as usize).map_or(&mut queue.last, |it| &mut it.previous) = previous;
        if queue.is_indexed {
            self.by_tag.remove(&(key, side, waiting.tag, waiting.order));
            queue.is_indexed = queue.first != END;
        }
        waiting
    }
}

impl MatchQueues {
    /// The earliest that fits `tag`.
    pub fn peek(&mut self, key: ChannelKey, side: QueueSide, tag: Option<i32>) -> Option<QueueEntry> {
        let queue = &mut self.channels.get_mut(&key)?[side as usize];
        self.nodes.find(queue, (key, side), (tag, 0), |_| true).map(|at| self.nodes.slab[at as usize].waiting)
    }

    /// Removes the earliest that fits `tag` and is wanted. None before the order `from` is.
    pub fn take(
        &mut self,
        (key, side): (ChannelKey, QueueSide),
        (tag, from): (Option<i32>, u64),
        is_wanted: impl Fn(&QueueEntry) -> bool,
    ) -> Option<QueueEntry> {
        let queues = self.channels.get_mut(&key)?;
        let at = self.nodes.find(&mut queues[side as usize], (key, side), (tag, from), is_wanted)?;
        let waiting = self.nodes.remove(&mut queues[side as usize], (key, side), at);
        if queues.iter().all(|queue| queue.first == END) {
            self.channels.remove(&key);
        }
        Some(waiting)
    }

    pub fn push(&mut self, key: ChannelKey, side: QueueSide, waiting: QueueEntry) {
        self.nodes.push(
            &mut self.channels.entry(key).or_insert([EMPTY; 2])[side as usize],
            (key, side),
            waiting,
        );
    }

    /// Takes the first that fits from the other side, or else joins the queue of `side`.
    #[inline]
    pub fn meet(&mut self, key: ChannelKey, side: QueueSide, waiting: QueueEntry) -> Option<QueueEntry> {
        let other = if side == QueueSide::Messages { QueueSide::Receives } else { QueueSide::Messages };
        let queues = match self.channels.entry(key) {
            Entry::Vacant(entry) => entry.insert([EMPTY; 2]),
            Entry::Occupied(mut entry) => {
                let queue = &mut entry.get_mut()[other as usize];
                if let Some(at) = self.nodes.find(queue, (key, other), (waiting.tag, 0), |_| true) {
                    let found = self.nodes.remove(queue, (key, other), at);
                    if entry.get().iter().all(|queue| queue.first == END) {
                        entry.remove();
                    }
                    return Some(found);
                }
                entry.into_mut()
            }
        };
        self.nodes.push(&mut queues[side as usize], (key, side), waiting);
        None
    }

    /// All waiting messages, in no order.
    pub fn messages(&self) -> impl Iterator<Item = (InboxKey, QueueEntry)> {
        self.channels.iter().flat_map(|(&(inbox, _), queues)| {
            self.nodes.walk(queues[QueueSide::Messages as usize]).map(move |(_, waiting)| (inbox, *waiting))
        })
    }
}
