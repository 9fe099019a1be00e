//! How much each two ranks send each other.

use rankscope_format::{CollectiveRecipients, Run, Traffic, WorldRank};

/// A message costs about as much as this many bytes of its payload do.
const BYTES_A_MESSAGE: f64 = 4096.0;
/// A collective of a larger group says little of who should be together, and would take the square of its size.
const LARGEST_GROUP: u32 = 128;

#[derive(Clone)]
pub struct TrafficGraph {
    /// By rank: the others in their order, each with the weight of both directions.
    pub(crate) neighbours: Vec<Vec<(usize, f64)>>,
}

impl TrafficGraph {
    /// Weighs bytes and messages, as a network's cost does.
    pub fn of(run: &Run) -> Self {
        Self::weighing(run, BYTES_A_MESSAGE)
    }

    pub fn of_bytes(run: &Run) -> Self {
        Self::weighing(run, 0.0)
    }

    fn weighing(run: &Run, bytes_a_message: f64) -> Self {
        let weight =
            |it: &Traffic| (it.bytes_out + it.bytes_in).0 as f64 + bytes_a_message * it.messages as f64;
        let mut edges = Vec::new();
        for rank in &run.ranks {
            let mut add = |peer: WorldRank, weight| edges.push((rank.rank.index(), peer.index(), weight));
            rank.totals
                .p2p
                .iter()
                .chain(&rank.totals.rma)
                .for_each(|(&peer, traffic)| add(peer, weight(traffic)));
            for (&recipients, traffic) in &rank.totals.collective {
                match recipients {
                    CollectiveRecipients::One(peer) => add(peer, weight(traffic)),
                    CollectiveRecipients::All(group) | CollectiveRecipients::Higher(group) => {
                        let group = &run.groups[group.index()];
                        if group.len() <= LARGEST_GROUP && group.len() < run.world_size {
                            group.members().for_each(|peer| add(peer, weight(traffic)));
                        }
                    }
                }
            }
        }
        Self::from_edges(run.world_size as usize, edges)
    }

    /// Edges between the same two ranks add up. Those to a rank itself, or to none, are left out.
    pub fn from_edges(ranks: usize, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let mut neighbours = vec![Vec::new(); ranks];
        for (a, b, weight) in
            edges.into_iter().filter(|&(a, b, weight)| a != b && a.max(b) < ranks && weight > 0.0)
        {
            neighbours[a].push((b, weight));
            neighbours[b].push((a, weight));
        }
        for list in &mut neighbours {
            list.sort_by_key(|&(other, _)| other);
            list.dedup_by(|later, first| (later.0 == first.0).then(|| first.1 += later.1).is_some());
        }
        Self { neighbours }
    }

    pub(crate) fn len(&self) -> usize {
        self.neighbours.len()
    }

    pub(crate) fn weight(&self, a: usize, b: usize) -> f64 {
        let list = &self.neighbours[a];
        list.binary_search_by_key(&b, |&(other, _)| other).map_or(0.0, |at| list[at].1)
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let all = self
            .neighbours
            .iter()
            .enumerate()
            .flat_map(|(a, list)| list.iter().map(move |&(b, weight)| (a, b, weight)));
        all.filter(|&(a, b, _)| a < b)
    }

    /// The weight that passes between hosts.
    pub fn crossing<Host: PartialEq>(&self, hosts: &[Host]) -> f64 {
        self.edges().filter(|&(a, b, _)| hosts[a] != hosts[b]).fold(0.0, |sum, (.., weight)| sum + weight)
    }

    /// The graph between so many blocks.
    pub(crate) fn merged(&self, block_of: &[usize], blocks: usize) -> Self {
        Self::from_edges(blocks, self.edges().map(|(a, b, weight)| (block_of[a], block_of[b], weight)))
    }

    /// The graph among some vertices, which are in order.
    pub(crate) fn among(&self, vertices: &[usize]) -> Self {
        let inside = |&(other, weight): &(usize, f64)| Some((vertices.binary_search(&other).ok()?, weight));
        Self {
            neighbours: vertices
                .iter()
                .map(|&it| self.neighbours[it].iter().filter_map(inside).collect())
                .collect(),
        }
    }
}
