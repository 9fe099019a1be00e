//! Operations that pair up in order: messages, and the two exchanges of post-start-complete-wait.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rankscope_format::{Bytes, CommId, WorldRank};
use rustc_hash::FxHashMap;

use super::{Absence, Outcome, Replies};
use crate::slab::Slab;
use crate::table::Table;
use crate::{Call, Queues};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Message,
    Partitioned,
    /// From a target's post to an origin's start.
    Post,
    /// From an origin's complete to a target's wait.
    Complete,
}

/// The n-th send on a channel pairs with its n-th receive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub receiver: WorldRank,
    pub sender: WorldRank,
    pub comm: CommId,
    pub tag: i32,
    pub class: Class,
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.receiver.0) << 32 | u64::from(self.sender.0));
        state.write_u64(u64::from(self.comm.0) << 32 | u64::from(self.tag as u32));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Send,
    Recv,
    /// A probe: it finds the next send, and leaves it for a receive.
    Peek,
    /// A receive that never revealed its source or tag. It takes a send that nothing else does. What it
    /// leaves open is [`Key::ANY_SENDER`] or [`Key::ANY_TAG`] in its key.
    Wildcard,
}

impl Key {
    pub const ANY_SENDER: WorldRank = WorldRank(u32::MAX);
    pub const ANY_TAG: i32 = i32::MIN;
}

/// One side of a pair, or a run of them that fell in a gap.
#[derive(Clone, Copy)]
pub struct Half {
    pub key: Key,
    pub role: Role,
    pub call: Call,
    pub ticket: Option<u32>,
    /// False if it happened at an unknown time.
    pub timed: bool,
    /// The size of a timed half, and the number of untimed ones.
    pub amount: u64,
}

impl Half {
    fn count(&self) -> u64 {
        if self.timed { 1 } else { self.amount }
    }

    fn is_message(&self) -> bool {
        self.timed && self.key.class == Class::Message && matches!(self.role, Role::Send | Role::Recv)
    }
}

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    half: Half,
    next: u32,
}

/// A list of nodes that are all sends, or all receives and probes. An empty one, whose `first` is
/// `END`, stays until the next search for halves to give up on, as most channels are used again at once.
#[derive(Clone, Copy)]
struct Queue {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy, Default)]
struct Depths {
    queues: Queues,
    unexpected: u64,
    posted: u64,
}

impl Depths {
    fn enqueue(&mut self, half: &Half) {
        match half.role {
            _ if !half.is_message() => {}
            Role::Send => {
                self.unexpected += 1;
                self.queues.most_unexpected = self.queues.most_unexpected.max(self.unexpected);
            }
            _ => {
                self.posted += 1;
                self.queues.most_posted = self.queues.most_posted.max(self.posted);
            }
        }
    }

    fn dequeue(&mut self, half: &Half) {
        match half.role {
            _ if !half.is_message() => {}
            Role::Send => self.unexpected -= 1,
            _ => self.posted -= 1,
        }
    }
}

pub struct Channels {
    queues: Table<Key, Queue>,
    nodes: Slab<Node>,
    wildcards: FxHashMap<Key, VecDeque<Half>>,
    /// By the receiver's place in the shard.
    depths: Vec<Depths>,
    /// The halves taken since the last search for those to give up on.
    taken: usize,
}

impl Channels {
    pub fn new(ranks: usize) -> Self {
        let (queues, nodes, wildcards) = Default::default();
        Self { queues, nodes, wildcards, depths: vec![Depths::default(); ranks], taken: 0 }
    }

    pub fn queues(&self) -> impl Iterator<Item = Queues> {
        self.depths.iter().map(|depths| depths.queues)
    }

    #[inline(always)]
    pub fn take(&mut self, half: &Half, replies: &mut Replies) {
        self.taken += 1;
        if half.role == Role::Wildcard {
            return self.wildcards.entry(half.key).or_default().push_back(*half);
        }
        let depths = &mut self.depths[replies.world.home(half.key.receiver).1];
        let queue = self.queues.get_or_insert_with(half.key, || Queue { first: END, last: END });
        let mut left = half.count();
        while queue.first != END {
            let Node { half: front, next } = &mut self.nodes[queue.first];
            if (front.role == Role::Send) == (half.role == Role::Send) {
                break;
            }
            let (send, receive) = if half.role == Role::Send { (half, &*front) } else { (&*front, half) };
            pair(send, receive, &mut depths.queues, replies);
            let (of_front, of_half) = match (front.role, half.role) {
                (Role::Peek, _) => (front.count(), 0),
                (_, Role::Peek) => (0, left),
                _ => (front.count().min(left), front.count().min(left)),
            };
            if of_front == front.count() {
                depths.dequeue(front);
                let first = std::mem::replace(&mut queue.first, *next);
                self.nodes.remove(first);
            } else if !front.timed {
                front.amount -= of_front;
            }
            left -= of_half;
            if left == 0 {
                return;
            }
        }
        let node = self.nodes.insert(Node { half: *half, next: END });
        if !half.timed {
            self.nodes[node].half.amount = left;
        }
        match queue.first {
            END => queue.first = node,
            _ => self.nodes[queue.last].next = node,
        }
        queue.last = node;
        depths.enqueue(half);
    }

    /// Answers the halves whose partner's rank will send no more. The search is paid for by the halves
    /// taken since the last one.
    pub fn give_up(&mut self, closed: &[Option<Absence>], last: bool, replies: &mut Replies) {
        if !last && self.taken < self.queues.len() / 4 {
            return;
        }
        self.taken = 0;
        let world = replies.world;
        let absence = |key: &Key, front: &Half| {
            closed[world.caller(if front.role == Role::Send { key.receiver } else { key.sender })]
        };
        let mut orphans = Vec::new();
        self.queues.retain(|key, queue| {
            if queue.first == END {
                return false;
            }
            let Some(absence) = absence(key, &self.nodes[queue.first].half) else { return true };
            while queue.first != END {
                let node = self.nodes.remove(queue.first);
                orphans.push((node.half, absence));
                queue.first = node.next;
            }
            false
        });
        if !self.wildcards.is_empty() {
            orphans.sort_by_key(|(half, _)| half.call.enter);
        }
        for (half, absence) in orphans {
            let wildcard = self.wildcard_for(&half);
            let depths = &mut self.depths[world.home(half.key.receiver).1];
            depths.dequeue(&half);
            match wildcard {
                Some(wildcard) => pair(&half, &wildcard, &mut depths.queues, replies),
                None => replies.answer(half.call, half.ticket, Outcome::Absent(absence), false),
            }
        }
        if last {
            let anyone = closed.iter().flatten().copied().max().unwrap_or(Absence::Never);
            for half in self.wildcards.drain().flat_map(|(_, halves)| halves) {
                let absence = world.index(half.key.sender).and_then(|index| closed[index]).unwrap_or(anyone);
                replies.answer(half.call, half.ticket, Outcome::Absent(absence), false);
            }
        }
    }

    /// Takes out the oldest wildcard receive that fits a send.
    fn wildcard_for(&mut self, send: &Half) -> Option<Half> {
        if self.wildcards.is_empty() || send.role != Role::Send {
            return None;
        }
        let (sender, tag) = (Key::ANY_SENDER, Key::ANY_TAG);
        let keys = [Key { sender, ..send.key }, Key { tag, ..send.key }, Key { sender, tag, ..send.key }];
        let oldest = |key: Key| Some((self.wildcards.get(&key)?.front()?.call.enter, key));
        let (_, key) = keys.into_iter().filter_map(oldest).min_by_key(|&(posted, _)| posted)?;
        self.wildcards.get_mut(&key)?.pop_front()
    }
}

#[inline(always)]
fn pair(send: &Half, receive: &Half, queues: &mut Queues, replies: &mut Replies) {
    let takes = receive.role != Role::Peek;
    if !(send.timed && receive.timed) {
        replies.answer(receive.call, receive.ticket, Outcome::Absent(Absence::Hidden), false);
        replies.answer(send.call, send.ticket.filter(|_| takes), Outcome::Absent(Absence::Hidden), false);
        return;
    }
    replies.answer(receive.call, receive.ticket, Outcome::Partner(send.call), false);
    replies.answer(send.call, send.ticket.filter(|_| takes), Outcome::Partner(receive.call), false);
    if takes && matches!(send.key.class, Class::Message | Class::Partitioned) {
        queues.messages += 1;
        if send.call.enter < receive.call.enter {
            queues.early_messages += 1;
            queues.early_bytes += Bytes(send.amount);
        }
    }
}
