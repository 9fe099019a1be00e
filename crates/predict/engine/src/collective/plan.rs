//! Writing down one member's steps in a collective. Peers are positions in its group.

use rankscope_format::{Algorithm, Bytes, CollectiveKind, CommRank, Group, WorldRank};

use super::{AlgorithmSelection, CollectiveSelector, PeerShare};
use crate::tasks::TaskStep;

/// The sizes of a buffer's blocks.
pub enum BlockSizes {
    Equal(u64),
    /// Those past the end are empty.
    ByPeer(Vec<u64>),
}

impl BlockSizes {
    #[inline]
    pub fn of(&self, peer: u32) -> u64 {
        match self {
            Self::Equal(size) => *size,
            Self::ByPeer(sizes) => sizes.get(peer as usize).copied().unwrap_or(0),
        }
    }

    /// The sum of `count` blocks from `first` on, round a ring of `size`.
    pub fn sum(&self, first: u32, count: u32, size: u32) -> u64 {
        match self {
            Self::Equal(each) => each.saturating_mul(count.into()),
            Self::ByPeer(_) => {
                (first..first + count).fold(0, |sum, peer| sum.saturating_add(self.of(peer % size)))
            }
        }
    }
}

pub struct StepPlanner<'a> {
    group: &'a Group,
    pub size: u32,
    pub me: u32,
    selection: &'a AlgorithmSelection,
    is_blocking: bool,
    pub steps: &'a mut Vec<TaskStep>,
}

impl<'a> StepPlanner<'a> {
    pub fn new(
        group: &'a Group,
        me: CommRank,
        selection: &'a AlgorithmSelection,
        is_blocking: bool,
        steps: &'a mut Vec<TaskStep>,
    ) -> Self {
        Self { group, size: group.len(), me: me.0, selection, is_blocking, steps }
    }

    pub fn choose(&self, kind: CollectiveKind, bytes: u64) -> Algorithm {
        self.selection.choose(kind, self.size, bytes, self.is_blocking)
    }

    pub fn selector(&self) -> CollectiveSelector {
        self.selection.selector
    }

    /// Whether a block of a `v` form becomes a message. SimGrid sends the empty ones too.
    pub fn moves(&self, bytes: u64) -> bool {
        bytes > 0 || self.selector() == CollectiveSelector::SimGrid
    }

    /// The member `distance` places on, round the ring.
    pub fn ahead(&self, distance: u32) -> u32 {
        (self.me + distance) % self.size
    }

    pub fn behind(&self, distance: u32) -> u32 {
        (self.me + self.size - distance % self.size) % self.size
    }

    pub fn others(&self) -> impl Iterator<Item = u32> + use<> {
        let me = self.me;
        (0..self.size).filter(move |&peer| peer != me)
    }

    fn member(&self, position: u32) -> WorldRank {
        self.group.member(CommRank(position)).expect("algorithms stay inside the group")
    }

    /// Begins a send.
    pub fn post(&mut self, to: u32, bytes: u64) {
        self.steps.push(TaskStep::Send { peer: self.member(to), bytes: Bytes(bytes), is_blocking: false });
    }

    /// Begins a receive.
    pub fn expect(&mut self, from: u32) {
        self.steps.push(TaskStep::Receive(self.member(from)));
    }

    pub fn wait(&mut self) {
        if self.steps.last().is_some_and(|last| *last != TaskStep::Wait) {
            self.steps.push(TaskStep::Wait);
        }
    }

    pub fn send(&mut self, to: u32, bytes: u64) {
        self.steps.push(TaskStep::Send { peer: self.member(to), bytes: Bytes(bytes), is_blocking: true });
        self.wait();
    }

    pub fn receive(&mut self, from: u32) {
        self.expect(from);
        self.wait();
    }

    pub fn exchange(&mut self, to: u32, bytes: u64, from: u32) {
        self.expect(from);
        self.post(to, bytes);
        self.wait();
    }

    pub fn neighbours(&mut self, shares: &[PeerShare]) -> Algorithm {
        let sources = shares.iter().filter(|share| share.received > Bytes::ZERO);
        self.steps.extend(sources.map(|share| TaskStep::Receive(share.peer)));
        let targets = shares.iter().filter(|share| share.sent > Bytes::ZERO);
        self.steps.extend(targets.map(|share| TaskStep::Send {
            peer: share.peer,
            bytes: share.sent,
            is_blocking: false,
        }));
        Algorithm::Flat
    }
}
