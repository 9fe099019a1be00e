//! Who sent how much to whom, in time and space that do not grow with the square of the ranks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rankscope_format::{
    Bytes, CollectiveRecipients, Group, GroupId, Rank, Run, Traffic, TrafficKind, WorldRank,
};

/// The most ranks for which collective traffic is listed pair by pair unasked. It grows with their square.
pub const COLLECTIVE_RANKS: u32 = 256;

/// What one origin's sends, or its one-sided operations, moved between it and one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PairTraffic {
    pub kind: TrafficKind,
    pub origin: WorldRank,
    pub target: WorldRank,
    pub messages: u64,
    /// In both directions.
    pub bytes: Bytes,
}

/// The heaviest first.
pub fn heaviest_pairs(run: &Run, wanted: usize) -> Vec<PairTraffic> {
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
    let pair = |(Reverse((bytes, messages)), origin, target, kind)| PairTraffic {
        kind,
        origin,
        target,
        messages,
        bytes,
    };
    heaviest.into_sorted_vec().into_iter().map(pair).collect()
}

/// The bytes that went from each block of ranks to each other, by traffic of any kind.
/// What a get reads goes from its target to its origin.
pub struct TrafficMatrix {
    pub ranks_per_block: u32,
    /// By the sending block, then by the receiving one.
    pub rows: Vec<Vec<Bytes>>,
}

impl TrafficMatrix {
    pub fn of(run: &Run, most_blocks: u32) -> Self {
        let ranks_per_block = run.world_size.div_ceil(most_blocks).next_power_of_two();
        let blocks = run.world_size.div_ceil(ranks_per_block) as usize;
        let block = |rank: WorldRank| Some((rank.0 / ranks_per_block) as usize).filter(|&it| it < blocks);
        let mut rows = vec![vec![Bytes::ZERO; blocks]; blocks];
        for kind in [TrafficKind::P2p, TrafficKind::Collective, TrafficKind::Rma] {
            for (origin, row) in between_cells(run, kind, blocks, block).iter().enumerate() {
                for (target, traffic) in row.iter().enumerate() {
                    rows[origin][target] += traffic.bytes_out;
                    rows[target][origin] += traffic.bytes_in;
                }
            }
        }
        Self { ranks_per_block, rows }
    }

    pub fn largest(&self) -> Bytes {
        self.rows.iter().flatten().copied().max().unwrap_or_default()
    }
}

/// The collective contributions to one group.
#[derive(Default)]
struct GroupContributions {
    to_all: BTreeMap<WorldRank, Traffic>,
    to_higher: BTreeMap<WorldRank, Traffic>,
}

/// One kind of traffic between sets of ranks, by the origin's cell and then the target's. `cell` gives a
/// rank's, below `cells`, or `None` to leave the rank out.
pub fn between_cells(
    run: &Run,
    kind: TrafficKind,
    cells: usize,
    cell: impl Fn(WorldRank) -> Option<usize>,
) -> Vec<Vec<Traffic>> {
    let mut rows = vec![vec![Traffic::default(); cells]; cells];
    let mut groups = BTreeMap::<GroupId, GroupContributions>::new();
    for Rank { rank: me, totals, .. } in &run.ranks {
        let Some(origin) = cell(*me) else { continue };
        let mut add = |peer, traffic| cell(peer).into_iter().for_each(|to| rows[origin][to] += traffic);
        match kind {
            TrafficKind::P2p => totals.p2p.iter().for_each(|(&peer, &traffic)| add(peer, traffic)),
            TrafficKind::Rma => totals.rma.iter().for_each(|(&peer, &traffic)| add(peer, traffic)),
            TrafficKind::Collective => totals.collective.iter().for_each(|(&audience, &it)| match audience {
                CollectiveRecipients::One(peer) => add(peer, it),
                CollectiveRecipients::All(group) => {
                    _ = groups.entry(group).or_default().to_all.insert(*me, it)
                }
                CollectiveRecipients::Higher(group) => {
                    _ = groups.entry(group).or_default().to_higher.insert(*me, it)
                }
            }),
            TrafficKind::Io => {}
        }
    }
    for (group, contributions) in groups {
        spread(&mut rows, &run.groups[group.index()], &contributions, &cell);
    }
    rows
}

/// Walks the group once, with what each cell sends to the member at hand.
fn spread(
    rows: &mut [Vec<Traffic>],
    group: &Group,
    GroupContributions { to_all, to_higher }: &GroupContributions,
    cell: impl Fn(WorldRank) -> Option<usize>,
) {
    let mut incoming = vec![Traffic::default(); rows.len()];
    for (&origin, &traffic) in to_all {
        cell(origin).into_iter().for_each(|origin| incoming[origin] += traffic);
    }
    for member in group.members() {
        let Some(target) = cell(member) else { continue };
        rows.iter_mut().zip(&incoming).for_each(|(row, &traffic)| row[target] += traffic);
        let (own, to_itself) = (&mut rows[target][target], to_all.get(&member).copied().unwrap_or_default());
        own.messages = own.messages.wrapping_sub(to_itself.messages);
        own.bytes_out -= to_itself.bytes_out;
        incoming[target] += to_higher.get(&member).copied().unwrap_or_default();
    }
}
