//! Collectives that have a root.

use rankscope_format::{Algorithm, Bytes, CollectiveKind, WorldRank};

use super::plan::{BlockSizes, StepPlanner};
use crate::tasks::TaskStep;

/// The bytes in a segment of a pipelined broadcast, as in SimGrid's `NTSL`.
const SEGMENT: u64 = 8192;
/// The most segments of one broadcast, whose steps are all held in memory. Past 512 MiB, segments are longer.
const MOST_SEGMENTS: u64 = 1 << 16;

/// A member's place in a tree. Members are numbered from the root.
struct TreeNode {
    parent: Option<u32>,
    /// With the number of members at and below each, the largest first. Binary trees do not count them.
    children: Vec<(u32, u32)>,
}

impl TreeNode {
    fn new(shape: Algorithm, size: u32, me: u32) -> Self {
        let (parent, mut children) = match shape {
            Algorithm::Flat if me == 0 => (None, (1..size).map(|child| (child, 1)).collect()),
            Algorithm::Flat => (Some(0), Vec::new()),
            Algorithm::Chain => (me.checked_sub(1), vec![(me + 1, size - me - 1)]),
            Algorithm::BinaryTree => {
                (me.checked_sub(1).map(|before| before / 2), vec![(2 * me + 1, 1), (2 * me + 2, 1)])
            }
            Algorithm::Knomial => return Self::nomial(4, size, me),
            _ => return Self::nomial(2, size, me),
        };
        children.retain(|&(child, _)| child < size);
        Self { parent, children }
    }

    /// The parent is the number with its lowest digit cleared, and the children differ in a digit below that.
    fn nomial(radix: u32, size: u32, me: u32) -> Self {
        let mut stride = 1;
        while stride < size && me.is_multiple_of(stride * radix) {
            stride *= radix;
        }
        let parent = (me > 0).then(|| me - me % (stride * radix));
        let mut children = Vec::new();
        while stride > 1 {
            stride /= radix;
            let level = (1..radix).map(|digit| me + digit * stride).filter(|&child| child < size);
            children.extend(level.map(|child| (child, stride.min(size - child))));
        }
        Self { parent, children }
    }
}

impl StepPlanner<'_> {
    /// Down a tree. `bytes` gives a message's size from the number of members that it is for.
    pub fn spread(&mut self, shape: Algorithm, root: u32, bytes: impl Fn(u64) -> u64) {
        let TreeNode { parent, children } = TreeNode::new(shape, self.size, self.behind(root));
        parent.into_iter().for_each(|parent| self.receive((parent + root) % self.size));
        for (child, members) in children {
            let (child, bytes) = ((child + root) % self.size, bytes(members.into()));
            if shape == Algorithm::Binomial { self.send(child, bytes) } else { self.post(child, bytes) }
        }
        self.wait();
    }

    /// Up a tree. `bytes` gives a message's size from the number of members that it comes from.
    pub fn collect(&mut self, shape: Algorithm, root: u32, bytes: impl Fn(u64) -> u64) {
        let TreeNode { parent, children } = TreeNode::new(shape, self.size, self.behind(root));
        children.iter().for_each(|(child, _)| self.expect((child + root) % self.size));
        self.wait();
        if let Some(parent) = parent {
            let members = 1 + children.iter().map(|child| u64::from(child.1)).sum::<u64>();
            self.post((parent + root) % self.size, bytes(members));
            self.wait();
        }
    }

    pub fn bcast(&mut self, root: u32, bytes: u64) -> Algorithm {
        let algorithm = self.choose(CollectiveKind::Bcast, bytes);
        let block = bytes.div_ceil(self.size.into());
        let then = match algorithm {
            Algorithm::ScatterDoubling => Algorithm::RecursiveDoubling,
            Algorithm::ScatterRing => Algorithm::Ring,
            Algorithm::Pipeline => {
                let segment = SEGMENT.max(bytes.div_ceil(MOST_SEGMENTS));
                let (whole, rest) = (bytes / segment, bytes % segment);
                if whole > 0 {
                    self.pipeline(root, bytes, whole, segment);
                }
                if rest > 0 || whole == 0 {
                    self.pipeline(root, rest, 1, rest);
                }
                return algorithm;
            }
            shape => {
                self.spread(shape, root, |_| bytes);
                return shape;
            }
        };
        self.spread(Algorithm::Binomial, root, |members| block.saturating_mul(members));
        self.allgather_by(then, &BlockSizes::Equal(block));
        algorithm
    }

    /// Sends `bytes` from the root to member 0, and `count` segments from there down the chain of all members.
    /// Each member passes a segment on as soon as it has it.
    fn pipeline(&mut self, root: u32, bytes: u64, count: u64, segment: u64) {
        if root != 0 && self.me == root {
            self.send(0, bytes);
        } else if root != 0 && self.me == 0 {
            self.receive(root);
        }
        let (before, next) = (self.me.checked_sub(1), Some(self.me + 1).filter(|&next| next < self.size));
        if count == 1 && bytes == segment {
            before.into_iter().for_each(|before| self.receive(before));
            return next.into_iter().for_each(|next| self.send(next, segment));
        }
        if let Some(before) = before {
            (0..count).for_each(|_| self.expect(before));
        }
        if let Some(next) = next {
            for index in 0..count {
                self.steps.extend(before.map(|_| TaskStep::WaitFor(index as u32)));
                self.post(next, segment);
            }
        }
        self.wait();
    }

    pub fn reduce(&mut self, root: u32, bytes: u64) -> Algorithm {
        let algorithm = self.choose(CollectiveKind::Reduce, bytes);
        if algorithm == Algorithm::Rabenseifner {
            let block = bytes.div_ceil(self.size.into());
            self.halve(bytes, block);
            self.collect(Algorithm::Binomial, root, |members| block.saturating_mul(members));
        } else {
            self.collect(algorithm, root, |_| bytes);
        }
        algorithm
    }

    pub fn gather(&mut self, root: u32, block: u64) -> Algorithm {
        let shape = self.choose(CollectiveKind::Gather, block);
        self.collect(shape, root, |members| block.saturating_mul(members));
        shape
    }

    pub fn scatter(&mut self, root: u32, block: u64) -> Algorithm {
        let shape = self.choose(CollectiveKind::Scatter, block);
        self.spread(shape, root, |members| block.saturating_mul(members));
        shape
    }

    pub fn gatherv(&mut self, root: u32, own: u64, blocks: &BlockSizes) -> Algorithm {
        if self.me == root {
            for peer in self.others() {
                if self.moves(blocks.of(peer)) {
                    self.expect(peer);
                }
            }
        } else if self.moves(own) {
            self.post(root, own);
        }
        self.wait();
        Algorithm::Flat
    }

    pub fn scatterv(&mut self, root: u32, blocks: &BlockSizes, own: u64) -> Algorithm {
        if self.me == root {
            for peer in self.others() {
                if self.moves(blocks.of(peer)) {
                    self.post(peer, blocks.of(peer));
                }
            }
        } else if self.moves(own) {
            self.expect(root);
        }
        self.wait();
        Algorithm::Flat
    }

    /// Up to this group's leader, across to the `other` group's and back, and down again.
    pub fn through_leaders(&mut self, other: Option<WorldRank>, sent: u64, received: u64) {
        self.collect(Algorithm::Binomial, 0, |_| sent);
        if let Some(peer) = other.filter(|_| self.me == 0) {
            let send = TaskStep::Send { peer, bytes: Bytes(sent), is_blocking: false };
            self.steps.extend([TaskStep::Receive(peer), send, TaskStep::Wait]);
        }
        self.spread(Algorithm::Binomial, 0, |_| received);
    }
}
