//! Operations that pair up in order: messages, and the two exchanges of post-start-complete-wait.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rankscope_format::{Bytes, CommId, WorldRank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::{MatchOutcome, MatchReplies, NoPartner};
use crate::predicting_map::PredictingMap;
use crate::{QueueStatistics, TimedCall};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChannelClass {
    Message,
    Partitioned,
    /// From a target's post to an origin's start.
    Post,
    /// From an origin's complete to a target's wait.
    Complete,
}

/// The n-th send on a channel pairs with its n-th receive.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatchChannelKey {
    pub receiver: WorldRank,
    pub sender: WorldRank,
    pub comm: CommId,
    pub tag: i32,
    pub class: ChannelClass,
}

impl Hash for MatchChannelKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.receiver.0) << 32 | u64::from(self.sender.0));
        state.write_u64(u64::from(self.comm.0) << 32 | u64::from(self.tag as u32));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EndpointRole {
    Send,
    Recv,
    /// A probe: it finds the next send, and leaves it for a receive.
    Peek,
    /// A receive that never revealed its source or tag. It takes a send that nothing else does. What it
    /// leaves open is [`MatchChannelKey::ANY_SENDER`] or [`MatchChannelKey::ANY_TAG`] in its key.
    Wildcard,
}

impl MatchChannelKey {
    pub const ANY_SENDER: WorldRank = WorldRank(u32::MAX);
    pub const ANY_TAG: i32 = i32::MIN;
}

/// One side of a pair, or a run of them that fell in a gap.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MatchEndpoint {
    pub key: MatchChannelKey,
    pub role: EndpointRole,
    pub call: TimedCall,
    pub pending_op: Option<u32>,
    /// False if it happened at an unknown time.
    pub timed: bool,
    /// The size of a timed endpoint, and the number of untimed ones.
    pub amount: u64,
}

impl MatchEndpoint {
    fn count(&self) -> u64 {
        if self.timed { 1 } else { self.amount }
    }

    fn is_message(&self) -> bool {
        self.timed
            && self.key.class == ChannelClass::Message
            && matches!(self.role, EndpointRole::Send | EndpointRole::Recv)
    }
}

const END: u32 = u32::MAX;
/// Up to this many channels for each rank are kept when they are empty, as most are used again at once.
const FEW_CHANNELS: usize = 32;

#[derive(Clone, Copy)]
struct EndpointNode {
    endpoint: MatchEndpoint,
    next: u32,
}

/// A list of nodes that are all sends, or all receives and probes. An empty one has `END` as its `first`.
#[derive(Clone, Copy)]
struct EndpointQueue {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy, Default)]
struct QueueDepths {
    queues: QueueStatistics,
    unexpected: u64,
    posted: u64,
}

impl QueueDepths {
    fn enqueue(&mut self, endpoint: &MatchEndpoint) {
        match endpoint.role {
            _ if !endpoint.is_message() => {}
            EndpointRole::Send => {
                self.unexpected += 1;
                self.queues.most_unexpected = self.queues.most_unexpected.max(self.unexpected);
            }
            _ => {
                self.posted += 1;
                self.queues.most_posted = self.queues.most_posted.max(self.posted);
            }
        }
    }

    fn dequeue(&mut self, endpoint: &MatchEndpoint) {
        match endpoint.role {
            _ if !endpoint.is_message() => {}
            EndpointRole::Send => self.unexpected -= 1,
            _ => self.posted -= 1,
        }
    }
}

pub struct ChannelMatcher {
    queues: PredictingMap<MatchChannelKey, EndpointQueue>,
    nodes: Slab<EndpointNode>,
    wildcards: FxHashMap<MatchChannelKey, VecDeque<MatchEndpoint>>,
    /// By the receiver's place in the shard.
    depths: Vec<QueueDepths>,
    /// The endpoints taken since the last search for those to give up on.
    taken: usize,
}

impl ChannelMatcher {
    pub fn new(ranks: usize) -> Self {
        let (queues, nodes, wildcards) = Default::default();
        Self { queues, nodes, wildcards, depths: vec![QueueDepths::default(); ranks], taken: 0 }
    }

    pub fn queues(&self) -> impl Iterator<Item = QueueStatistics> {
        self.depths.iter().map(|depths| depths.queues)
    }

    #[inline(always)]
    pub fn take(&mut self, endpoint: &MatchEndpoint, replies: &mut MatchReplies) {
        self.taken += 1;
        if endpoint.role == EndpointRole::Wildcard {
            return self.wildcards.entry(endpoint.key).or_default().push_back(*endpoint);
        }
        let depths = &mut self.depths[replies.pass.home(endpoint.key.receiver).1];
        let queue = self.queues.get_or_insert_with(endpoint.key, || EndpointQueue { first: END, last: END });
        let mut left = endpoint.count();
        while queue.first != END {
            let EndpointNode { endpoint: front, next } = &mut self.nodes[queue.first as usize];
            if (front.role == EndpointRole::Send) == (endpoint.role == EndpointRole::Send) {
                break;
            }
            let (send, receive) =
                if endpoint.role == EndpointRole::Send { (endpoint, &*front) } else { (&*front, endpoint) };
            pair(send, receive, &mut depths.queues, replies);
            let (of_front, of_endpoint) = match (front.role, endpoint.role) {
                (EndpointRole::Peek, _) => (front.count(), 0),
                (_, EndpointRole::Peek) => (0, left),
                _ => (front.count().min(left), front.count().min(left)),
            };
            if of_front == front.count() {
                depths.dequeue(front);
                let first = std::mem::replace(&mut queue.first, *next);
                self.nodes.remove(first as usize);
            } else if !front.timed {
                front.amount -= of_front;
            }
            left -= of_endpoint;
            if left == 0 {
                return;
            }
        }
        let node = self.nodes.insert(EndpointNode { endpoint: *endpoint, next: END }) as u32;
        if !endpoint.timed {
            self.nodes[node as usize].endpoint.amount = left;
        }
        match queue.first {
            END => queue.first = node,
            _ => self.nodes[queue.last as usize].next = node,
        }
        queue.last = node;
        depths.enqueue(endpoint);
    }

    /// Answers the endpoints whose partner's rank will send no more. The search is paid for by the endpoints
    /// taken since the last one.
    pub fn give_up(&mut self, closed: &[Option<NoPartner>], last: bool, replies: &mut MatchReplies) {
        if !last && self.taken < self.queues.len() / 4 {
            return;
        }
        self.taken = 0;
        let pass = replies.pass;
        let absence = |key: &MatchChannelKey, front: &MatchEndpoint| {
            closed[pass.caller(if front.role == EndpointRole::Send { key.receiver } else { key.sender })]
        };
        let (mut orphans, keeps_empty) = (Vec::new(), self.queues.len() <= FEW_CHANNELS * self.depths.len());
        self.queues.retain(|key, queue| {
            if queue.first == END {
                return keeps_empty;
            }
            let Some(absence) = absence(key, &self.nodes[queue.first as usize].endpoint) else { return true };
            while queue.first != END {
                let node = self.nodes.remove(queue.first as usize);
                orphans.push((node.endpoint, absence));
                queue.first = node.next;
            }
            false
        });
        if !self.wildcards.is_empty() {
            orphans.sort_by_key(|(endpoint, _)| endpoint.call.enter);
        }
        for (endpoint, absence) in orphans {
            let wildcard = self.wildcard_for(&endpoint);
            let depths = &mut self.depths[pass.home(endpoint.key.receiver).1];
            depths.dequeue(&endpoint);
            match wildcard {
                Some(wildcard) => pair(&endpoint, &wildcard, &mut depths.queues, replies),
                None => {
                    replies.answer(endpoint.call, endpoint.pending_op, MatchOutcome::Absent(absence), false)
                }
            }
        }
        if last {
            let anyone = closed.iter().flatten().copied().max().unwrap_or(NoPartner::Never);
            for endpoint in self.wildcards.drain().flat_map(|(_, endpoints)| endpoints) {
                let absence =
                    pass.index(endpoint.key.sender).and_then(|index| closed[index]).unwrap_or(anyone);
                replies.answer(endpoint.call, endpoint.pending_op, MatchOutcome::Absent(absence), false);
            }
        }
    }

    /// Takes out the oldest wildcard receive that fits a send.
    fn wildcard_for(&mut self, send: &MatchEndpoint) -> Option<MatchEndpoint> {
        if self.wildcards.is_empty() || send.role != EndpointRole::Send {
            return None;
        }
        let (sender, tag) = (MatchChannelKey::ANY_SENDER, MatchChannelKey::ANY_TAG);
        let keys = [
            MatchChannelKey { sender, ..send.key },
            MatchChannelKey { tag, ..send.key },
            MatchChannelKey { sender, tag, ..send.key },
        ];
        let oldest = |key: MatchChannelKey| Some((self.wildcards.get(&key)?.front()?.call.enter, key));
        let (_, key) = keys.into_iter().filter_map(oldest).min_by_key(|&(posted, _)| posted)?;
        self.wildcards.get_mut(&key)?.pop_front()
    }
}

#[inline(always)]
fn pair(
    send: &MatchEndpoint,
    receive: &MatchEndpoint,
    queues: &mut QueueStatistics,
    replies: &mut MatchReplies,
) {
    let takes = receive.role != EndpointRole::Peek;
    if !(send.timed && receive.timed) {
        replies.answer(receive.call, receive.pending_op, MatchOutcome::Absent(NoPartner::Hidden), false);
        replies.answer(
            send.call,
            send.pending_op.filter(|_| takes),
            MatchOutcome::Absent(NoPartner::Hidden),
            false,
        );
        return;
    }
    replies.answer(receive.call, receive.pending_op, MatchOutcome::Partner(send.call), false);
    replies.answer(send.call, send.pending_op.filter(|_| takes), MatchOutcome::Partner(receive.call), false);
    if takes && matches!(send.key.class, ChannelClass::Message | ChannelClass::Partitioned) {
        queues.messages += 1;
        if send.call.enter < receive.call.enter {
            queues.early_messages += 1;
            queues.early_bytes += Bytes(send.amount);
        }
    }
}
