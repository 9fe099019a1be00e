//! Which message meets which receive, by MPI's rules: the earliest that fits.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rankscope_format::WorldRank;
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::{Context, Request};

/// Messages match only receives of their own space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Program,
    /// Each pair of partitioned requests with one tag has a number of its own.
    Partitioned(u16),
    /// For the driver's own traffic.
    Hidden,
    /// The engine's own, as are those below.
    Collective,
    EpochOpens,
    EpochCloses,
}

/// The messages that a receive or a probe accepts. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub context: Context,
    pub space: Space,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inbox {
    pub owner: WorldRank,
    pub context: Context,
    pub space: Space,
}

impl Pattern {
    fn inbox(&self, owner: WorldRank) -> Inbox {
        Inbox { owner, context: self.context, space: self.space }
    }
}

const END: u32 = u32::MAX;

/// A message or a receive that waits for the other.
#[derive(Clone, Copy)]
struct Node {
    /// The message's number, or the request's.
    item: u32,
    tag: Option<i32>,
    order: u64,
    next: u32,
}

/// A list of nodes, oldest first.
#[derive(Clone, Copy)]
struct Line {
    first: u32,
    last: u32,
}

impl Line {
    const EMPTY: Self = Self { first: END, last: END };

    /// The first node that is wanted, and the one before it.
    #[inline]
    fn find(&self, nodes: &Slab<Node>, is_wanted: impl Fn(&Node) -> bool) -> Option<(u32, u32)> {
        let (mut before, mut at) = (END, self.first);
        while at != END {
            let node = &nodes[at as usize];
            if is_wanted(node) {
                return Some((before, at));
            }
            (before, at) = (at, node.next);
        }
        None
    }

    #[inline]
    fn take(&mut self, nodes: &mut Slab<Node>, is_wanted: impl Fn(&Node) -> bool) -> Option<Node> {
        let (before, at) = self.find(nodes, is_wanted)?;
        let node = nodes.remove(at as usize);
        *(if before == END { &mut self.first } else { &mut nodes[before as usize].next }) = node.next;
        self.last = if self.last == at { before } else { self.last };
        Some(node)
    }

    #[inline]
    fn push(&mut self, nodes: &mut Slab<Node>, node: Node) {
        let at = nodes.insert(node) as u32;
        *(if self.last == END { &mut self.first } else { &mut nodes[self.last as usize].next }) = at;
        self.last = at;
    }
}

/// A source and a tag.
type Arrival = (WorldRank, Option<i32>);

const MESSAGES: usize = 0;
const RECEIVES: usize = 1;

#[inline]
fn fits(one: Option<i32>, other: Option<i32>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

#[derive(Default)]
pub struct Matching {
    /// By inbox and source: the messages and the receives. No entry has two empty lines.
    channels: FxHashMap<(Inbox, WorldRank), [Line; 2]>,
    nodes: Slab<Node>,
    order: u64,
    /// The receives from any source, by their order.
    open_receives: BTreeMap<(Inbox, u64), Node>,
    /// Each waiting message, by its order. Kept from the first wildcard source on.
    arrivals: Option<BTreeMap<(Inbox, u64), Arrival>>,
    /// Blocking probes that have found nothing yet.
    pub probes: FxHashMap<WorldRank, Vec<Request>>,
}

impl Matching {
    /// Takes the receive that a message matches, or else keeps the message.
    pub fn send(&mut self, inbox: Inbox, source: WorldRank, tag: i32, message: u32) -> Option<Request> {
        let tag = Some(tag);
        let mut open = (!self.open_receives.is_empty())
            .then(|| self.open_receives.range((inbox, 0)..(inbox, u64::MAX)))
            .and_then(|mut all| all.find(|(_, node)| fits(node.tag, tag)).map(|(_, node)| *node));
        if let Some(Node { order, .. }) = open {
            open = self.take(inbox, source, RECEIVES, |node| node.order < order && fits(node.tag, tag));
            return open
                .or_else(|| self.open_receives.remove(&(inbox, order)))
                .map(|node| Request(node.item));
        }
        let receive = self.meet(inbox, source, MESSAGES, tag, message);
        if let (None, Some(arrivals)) = (receive, &mut self.arrivals) {
            arrivals.insert((inbox, self.order), (source, tag));
        }
        receive.map(|node| Request(node.item))
    }

    /// Takes the message that a receive matches, or else keeps the receive.
    pub fn receive(&mut self, owner: WorldRank, pattern: Pattern, request: Request) -> Option<u32> {
        let inbox = pattern.inbox(owner);
        let Some(source) = self.source(inbox, pattern) else {
            let node = self.node(pattern.tag, request.0);
            self.open_receives.insert((inbox, node.order), node);
            return None;
        };
        let message = self.meet(inbox, source, RECEIVES, pattern.tag, request.0)?;
        self.arrivals.as_mut().map(|arrivals| arrivals.remove(&(inbox, message.order)));
        Some(message.item)
    }

    /// The message that a receive would match.
    pub fn peek(&mut self, owner: WorldRank, pattern: Pattern) -> Option<u32> {
        let inbox = pattern.inbox(owner);
        let source = self.source(inbox, pattern)?;
        let line = self.channels.get(&(inbox, source))?[MESSAGES];
        let (_, at) = line.find(&self.nodes, |node| fits(node.tag, pattern.tag))?;
        Some(self.nodes[at as usize].item)
    }

    /// Returns whether the message was still waiting.
    pub fn withdraw_message(&mut self, inbox: Inbox, source: WorldRank, message: u32) -> bool {
        let Some(node) = self.take(inbox, source, MESSAGES, |node| node.item == message) else {
            return false;
        };
        self.arrivals.as_mut().map(|arrivals| arrivals.remove(&(inbox, node.order)));
        true
    }

    /// Returns whether the receive was still waiting.
    pub fn withdraw_receive(&mut self, owner: WorldRank, pattern: Pattern, request: Request) -> bool {
        let inbox = pattern.inbox(owner);
        if let Some(source) = pattern.peer {
            return self.take(inbox, source, RECEIVES, |node| node.item == request.0).is_some();
        }
        let mut open = self.open_receives.range((inbox, 0)..(inbox, u64::MAX));
        let key = open.find(|(_, node)| node.item == request.0).map(|(key, _)| *key);
        key.and_then(|key| self.open_receives.remove(&key)).is_some()
    }

    /// The source that a pattern names, or else that of the earliest message that fits.
    #[inline]
    fn source(&mut self, inbox: Inbox, pattern: Pattern) -> Option<WorldRank> {
        if pattern.peer.is_some() {
            return pattern.peer;
        }
        let arrivals = self.arrivals.get_or_insert_with(|| {
            let mut arrivals = BTreeMap::new();
            for (&(inbox, source), lines) in &self.channels {
                let mut at = lines[MESSAGES].first;
                while let Some(node) = self.nodes.get(at as usize) {
                    arrivals.insert((inbox, node.order), (source, node.tag));
                    at = node.next;
                }
            }
            arrivals
        });
        let mut waiting = arrivals.range((inbox, 0)..(inbox, u64::MAX)).map(|(_, found)| *found);
        waiting.find(|&(_, tag)| fits(tag, pattern.tag)).map(|(source, _)| source)
    }

    fn node(&mut self, tag: Option<i32>, item: u32) -> Node {
        self.order += 1;
        Node { item, tag, order: self.order, next: END }
    }

    /// Takes the first that fits from the other side, or else joins the line of `side`.
    #[inline]
    fn meet(
        &mut self,
        inbox: Inbox,
        source: WorldRank,
        side: usize,
        tag: Option<i32>,
        item: u32,
    ) -> Option<Node> {
        let node = self.node(tag, item);
        match self.channels.entry((inbox, source)) {
            Entry::Vacant(entry) => entry.insert([Line::EMPTY; 2])[side].push(&mut self.nodes, node),
            Entry::Occupied(mut entry) => {
                let lines = entry.get_mut();
                if let Some(other) = lines[1 - side].take(&mut self.nodes, |other| fits(other.tag, tag)) {
                    if lines.iter().all(|line| line.first == END) {
                        entry.remove();
                    }
                    return Some(other);
                }
                lines[side].push(&mut self.nodes, node);
            }
        }
        None
    }

    fn take(
        &mut self,
        inbox: Inbox,
        source: WorldRank,
        side: usize,
        is_wanted: impl Fn(&Node) -> bool,
    ) -> Option<Node> {
        let lines = self.channels.get_mut(&(inbox, source))?;
        let node = lines[side].take(&mut self.nodes, is_wanted)?;
        if lines.iter().all(|line| line.first == END) {
            self.channels.remove(&(inbox, source));
        }
        Some(node)
    }
}
