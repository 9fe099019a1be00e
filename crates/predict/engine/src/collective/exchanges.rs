//! Collectives in which all members play the same part.

use rankscope_format::{Algorithm, CollectiveKind};

use super::CollectiveSelector;
use super::plan::{BlockSizes, StepPlanner};

/// 1, 2, 4 and so on, below `limit`.
fn doublings(limit: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..limit.next_power_of_two().ilog2()).map(|bit| 1 << bit)
}

impl StepPlanner<'_> {
    pub fn barrier(&mut self) -> Algorithm {
        let algorithm = self.choose(CollectiveKind::Barrier, 0);
        match algorithm {
            Algorithm::RecursiveDoubling => self.butterfly(0, 0, |size| doublings(size).map(|bit| (bit, 0))),
            Algorithm::Bruck => self.allgather_by(algorithm, &BlockSizes::Equal(0)),
            shape => {
                self.collect(shape, 0, |_| 0);
                self.spread(shape, 0, |_| 0);
            }
        }
        algorithm
    }

    pub fn allreduce(&mut self, bytes: u64) -> Algorithm {
        let algorithm = self.choose(CollectiveKind::Allreduce, bytes);
        match algorithm {
            Algorithm::Flat => self.allgather_by(algorithm, &BlockSizes::Equal(bytes)),
            Algorithm::ThroughRoot => {
                self.reduce(0, bytes);
                self.bcast(0, bytes);
            }
            Algorithm::Ring => {
                let blocks = BlockSizes::Equal(bytes.div_ceil(self.size.into()));
                self.allgather_by(algorithm, &blocks);
                self.allgather_by(algorithm, &blocks);
            }
            Algorithm::Rabenseifner => self.butterfly(bytes, bytes, |size| {
                let there_and_back = doublings(size).chain(doublings(size).rev());
                there_and_back.map(move |bit| (bit, bytes.div_ceil(2 * u64::from(bit))))
            }),
            _ => self.butterfly(bytes, bytes, |size| doublings(size).map(move |bit| (bit, bytes))),
        }
        algorithm
    }

    /// Rounds of exchanges among a power of two of the members, each with the one whose number differs in a
    /// bit. Each spare member first gives `before` bytes to its neighbour, and gets `after` back at the end.
    fn butterfly<R: Iterator<Item = (u32, u64)>>(
        &mut self,
        before: u64,
        after: u64,
        rounds: impl Fn(u32) -> R,
    ) {
        let (me, core) = (self.me, 1 << self.size.ilog2());
        let spare = self.size - core;
        let is_paired = me < 2 * spare;
        if is_paired && me.is_multiple_of(2) {
            self.send(me + 1, before);
            return self.receive(me + 1);
        }
        if is_paired {
            self.receive(me - 1);
        }
        let number = if is_paired { me / 2 } else { me - spare };
        for (bit, bytes) in rounds(core) {
            let other = number ^ bit;
            let peer = if other < spare { 2 * other + 1 } else { other + spare };
            self.exchange(peer, bytes, peer);
        }
        if is_paired {
            self.send(me - 1, after);
        }
    }

    /// Reduces and scatters `total` bytes by recursive halving, as if the blocks were equal.
    pub fn halve(&mut self, total: u64, block: u64) {
        self.butterfly(total, block, |size| {
            doublings(size).rev().map(move |bit| (bit, total.div_ceil(u64::from(size / bit))))
        });
    }

    pub fn allgather(&mut self, blocks: &BlockSizes) -> Algorithm {
        let kind = match blocks {
            BlockSizes::Equal(_) => CollectiveKind::Allgather,
            BlockSizes::ByPeer(_) => CollectiveKind::Allgatherv,
        };
        let algorithm = self.choose(kind, blocks.sum(0, self.size, self.size) / u64::from(self.size));
        self.allgather_by(algorithm, blocks);
        algorithm
    }

    pub fn allgather_by(&mut self, algorithm: Algorithm, blocks: &BlockSizes) {
        let (me, size) = (self.me, self.size);
        match algorithm {
            Algorithm::Flat => {
                for peer in self.others() {
                    self.post(peer, blocks.of(me));
                    self.expect(peer);
                }
                self.wait();
            }
            Algorithm::Ring => {
                for round in 0..size - 1 {
                    self.exchange(self.ahead(1), blocks.of(self.behind(round)), self.behind(1));
                }
            }
            Algorithm::ThroughRoot => {
                self.collect(Algorithm::Flat, 0, |_| blocks.of(me));
                self.bcast(0, blocks.sum(0, size, size));
            }
            Algorithm::RecursiveDoubling if size.is_power_of_two() => {
                for bit in doublings(size) {
                    self.exchange(me ^ bit, blocks.sum(me - me % bit, bit, size), me ^ bit);
                }
            }
            _ => {
                for distance in doublings(size) {
                    let bytes = blocks.sum(me, distance.min(size - distance), size);
                    self.exchange(self.behind(distance), bytes, self.ahead(distance));
                }
            }
        }
    }

    pub fn alltoall(&mut self, sent: &BlockSizes, received: &BlockSizes) -> Algorithm {
        let algorithm = match *sent {
            BlockSizes::Equal(block) => self.choose(CollectiveKind::Alltoall, block),
            BlockSizes::ByPeer(_) => self.choose(CollectiveKind::Alltoallv, 0),
        };
        self.alltoall_by(algorithm, sent, received);
        algorithm
    }

    fn alltoall_by(&mut self, algorithm: Algorithm, sent: &BlockSizes, received: &BlockSizes) {
        let (me, size) = (self.me, self.size);
        let batch = match algorithm {
            Algorithm::Bruck => {
                for bit in doublings(size) {
                    let with_bit = size / (2 * bit) * bit + (size % (2 * bit)).saturating_sub(bit);
                    self.exchange(self.ahead(bit), sent.sum(0, with_bit, size), self.behind(bit));
                }
                return;
            }
            // SimGrid's ring for an alltoallv pairs the members off where it can.
            Algorithm::Ring if matches!(sent, BlockSizes::Equal(_)) || !size.is_power_of_two() => {
                for distance in 1..size {
                    let (to, from) = (self.ahead(distance), self.behind(distance));
                    self.exchange(to, sent.of(to), from);
                }
                return;
            }
            Algorithm::Ring => {
                return (1..size).for_each(|bits| self.exchange(me ^ bits, sent.of(me ^ bits), me ^ bits));
            }
            Algorithm::Pairwise => 1,
            Algorithm::Batched if self.selector() == CollectiveSelector::Mpich => 32,
            Algorithm::Batched => 4,
            _ => size,
        };
        let is_mirrored =
            batch == 1 && size.is_power_of_two() && self.selector() != CollectiveSelector::OpenMpi;
        let is_dense = matches!((sent, received), (BlockSizes::Equal(_), BlockSizes::Equal(_)));
        for first in (0..size).step_by(batch as usize) {
            let distances = first.max(1)..size.min(first + batch);
            for distance in distances.clone() {
                let peer = if is_mirrored { me ^ distance } else { self.ahead(distance) };
                if is_dense || self.moves(received.of(peer)) {
                    self.expect(peer);
                }
            }
            for distance in distances {
                let peer = if is_mirrored { me ^ distance } else { self.behind(distance) };
                if is_dense || self.moves(sent.of(peer)) {
                    self.post(peer, sent.of(peer));
                }
            }
            self.wait();
        }
    }

    pub fn reduce_scatter(&mut self, blocks: &BlockSizes) -> Algorithm {
        let (own, total) = (blocks.of(self.me), blocks.sum(0, self.size, self.size));
        let algorithm = self.choose(CollectiveKind::ReduceScatter, total);
        match algorithm {
            Algorithm::ThroughRoot => {
                self.reduce(0, total);
                self.scatterv(0, blocks, own);
            }
            Algorithm::RecursiveHalving => self.halve(total, total.div_ceil(self.size.into())),
            Algorithm::Ring => {
                for round in 1..self.size {
                    self.exchange(self.ahead(1), blocks.of(self.behind(round)), self.behind(1));
                }
            }
            _ => self.alltoall_by(algorithm, blocks, &BlockSizes::Equal(own)),
        }
        algorithm
    }

    pub fn scan(&mut self, kind: CollectiveKind, bytes: u64) -> Algorithm {
        let (me, size, algorithm) = (self.me, self.size, self.choose(kind, bytes));
        match algorithm {
            Algorithm::Flat => {
                (0..me).for_each(|peer| self.expect(peer));
                (me + 1..size).for_each(|peer| self.post(peer, bytes));
            }
            Algorithm::Chain => self.spread(algorithm, 0, |_| bytes),
            _ => {
                for peer in doublings(size).map(|bit| me ^ bit).filter(|&peer| peer < size) {
                    self.exchange(peer, bytes, peer);
                }
            }
        }
        algorithm
    }
}
