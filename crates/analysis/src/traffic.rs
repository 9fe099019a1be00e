//! Who sent how much to whom, in time and space that do not grow with the square of the ranks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rankscope_format::{Audience, Bytes, Group, GroupId, Run, TrafficKind, WorldRank};

/// What one origin's sends, or its one-sided operations, moved between it and one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub kind: TrafficKind,
    pub origin: WorldRank,
    pub target: WorldRank,
    pub messages: u64,
    /// In both directions.
    pub bytes: Bytes,
}

/// The heaviest first.
pub fn heaviest_pairs(run: &Run, wanted: usize) -> Vec<Pair> {
    let mut heaviest = BinaryHeap::new();
    for rank in &run.ranks {
        for (kind, table) in [(TrafficKind::P2p, &rank.totals.p2p), (TrafficKind::Rma, &rank.totals.rma)] {
            for (&target, traffic) in table {
                let weight = Reverse((traffic.bytes_out + traffic.bytes_in, traffic.messages));
                heaviest.push((weight, rank.rank, target, kind));
                if heaviest.len() > wanted {
                    heaviest.pop();
                }
            }
        }
    }
    let pair =
        |(Reverse((bytes, messages)), origin, target, kind)| Pair { kind, origin, target, messages, bytes };
    heaviest.into_sorted_vec().into_iter().map(pair).collect()
}

/// The bytes that went from each block of ranks to each other, by traffic of any kind.
/// What a get reads goes from its target to its origin.
pub struct Matrix {
    pub ranks_per_block: u32,
    /// By the sending block, then by the receiving one.
    pub rows: Vec<Vec<Bytes>>,
}

/// The collective contributions to one group.
#[derive(Default)]
struct Contributions {
    to_all: BTreeMap<WorldRank, Bytes>,
    to_higher: BTreeMap<WorldRank, Bytes>,
}

impl Matrix {
    pub fn of(run: &Run, most_blocks: u32) -> Self {
        let ranks_per_block = run.world_size.div_ceil(most_blocks).next_power_of_two();
        let blocks = run.world_size.div_ceil(ranks_per_block) as usize;
        let mut matrix = Self { ranks_per_block, rows: vec![vec![Bytes::ZERO; blocks]; blocks] };
        let mut groups = BTreeMap::<GroupId, Contributions>::new();
        for rank in &run.ranks {
            let me = rank.rank;
            for (&peer, traffic) in rank.totals.p2p.iter().chain(&rank.totals.rma) {
                matrix.add(me, peer, traffic.bytes_out);
                matrix.add(peer, me, traffic.bytes_in);
            }
            for (&audience, traffic) in &rank.totals.collective {
                match audience {
                    Audience::One(peer) => matrix.add(me, peer, traffic.bytes_out),
                    Audience::All(group) => {
                        _ = groups.entry(group).or_default().to_all.insert(me, traffic.bytes_out)
                    }
                    Audience::Higher(group) => {
                        groups.entry(group).or_default().to_higher.insert(me, traffic.bytes_out);
                    }
                }
            }
        }
        for (group, contributions) in groups {
            matrix.spread(&run.groups[group.index()], &contributions);
        }
        matrix
    }

    pub fn largest(&self) -> Bytes {
        self.rows.iter().flatten().copied().max().unwrap_or_default()
    }

    fn block(&self, rank: WorldRank) -> Option<usize> {
        Some((rank.0 / self.ranks_per_block) as usize).filter(|&block| block < self.rows.len())
    }

    fn add(&mut self, from: WorldRank, to: WorldRank, bytes: Bytes) {
        if let (Some(from), Some(to)) = (self.block(from), self.block(to)) {
            self.rows[from][to] += bytes;
        }
    }

    /// Walks the group once, with what each block sends to the member at hand.
    fn spread(&mut self, group: &Group, Contributions { to_all, to_higher }: &Contributions) {
        let mut incoming = vec![Bytes::ZERO; self.rows.len()];
        for (&origin, &bytes) in to_all {
            incoming[(origin.0 / self.ranks_per_block) as usize] += bytes;
        }
        for member in group.members() {
            let Some(block) = self.block(member) else { continue };
            self.rows.iter_mut().zip(&incoming).for_each(|(row, &bytes)| row[block] += bytes);
            self.rows[block][block] -= to_all.get(&member).copied().unwrap_or_default();
            incoming[block] += to_higher.get(&member).copied().unwrap_or_default();
        }
    }
}
