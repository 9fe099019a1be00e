//! Virtual topologies. Ranks are never reordered.

use std::collections::HashMap;

use rankscope_mpi_types::*;
use rankscope_sim_client::CommRank;

pub enum ProcessTopology {
    Cartesian(CartesianGrid),
    Graph(GraphTopology),
    Distributed(WeightedNeighbors),
}

#[derive(Clone, Copy)]
pub struct GridAxis {
    pub len: i32,
    pub is_periodic: bool,
}

/// In row-major order.
pub struct CartesianGrid(pub Vec<GridAxis>);

pub struct GraphTopology {
    /// Where each node's edges end.
    pub index: Vec<i32>,
    pub edges: Vec<i32>,
}

/// This rank's neighbours, each with its weight.
pub struct WeightedNeighbors {
    pub sources: Vec<(i32, i32)>,
    pub destinations: Vec<(i32, i32)>,
    pub is_weighted: bool,
}

pub struct Neighbor {
    /// Of its block in a neighbourhood collective.
    pub index: usize,
    pub rank: CommRank,
    /// Both ends give an edge the same slot, and parallel edges different ones.
    pub slot: u32,
}

impl ProcessTopology {
    /// The sources and the destinations, without `MPI_PROC_NULL`.
    pub fn neighbors(&self, rank: CommRank) -> (Vec<Neighbor>, Vec<Neighbor>) {
        match self {
            Self::Cartesian(grid) => {
                let side = |flip: u32| {
                    let ranks = (0..grid.0.len())
                        .flat_map(|axis| [-1, 1].map(|by| grid.shift(rank.0 as i32, axis, by)));
                    let present = ranks.enumerate().filter(|&(_, rank)| rank != PROC_NULL);
                    present
                        .map(|(index, rank)| Neighbor {
                            index,
                            rank: CommRank(rank as u32),
                            slot: index as u32 ^ flip,
                        })
                        .collect()
                };
                // What is sent downwards arrives from above.
                (side(0), side(1))
            }
            Self::Graph(graph) => {
                let side = || numbered(graph.neighbors(rank).iter().copied());
                (side(), side())
            }
            Self::Distributed(edges) => {
                let side = |edges: &[(i32, i32)]| numbered(edges.iter().map(|edge| edge.0));
                (side(&edges.sources), side(&edges.destinations))
            }
        }
    }
}

/// Parallel edges match in their order.
fn numbered(ranks: impl Iterator<Item = i32>) -> Vec<Neighbor> {
    let mut seen = HashMap::new();
    let number = |(index, rank)| {
        let slot = *seen.entry(rank).and_modify(|slot| *slot += 1).or_insert(0);
        Neighbor { index, rank: CommRank(rank as u32), slot }
    };
    ranks.enumerate().filter(|&(_, rank)| rank != PROC_NULL).map(number).collect()
}

impl GridAxis {
    /// `None` if it is off the grid.
    pub fn wrap(self, coordinate: i64) -> Option<i32> {
        let wrapped = coordinate.rem_euclid(self.len.into());
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as i32)
    }
}

impl CartesianGrid {
    pub fn coordinates(&self, rank: i32) -> Vec<i32> {
        (0..self.0.len()).map(|axis| rank / self.stride(axis) % self.0[axis].len).collect()
    }

    pub fn stride(&self, axis: usize) -> i32 {
        self.0[axis + 1..].iter().map(|axis| axis.len).product()
    }

    pub fn shift(&self, rank: i32, axis: usize, by: i64) -> i32 {
        let stride = self.stride(axis);
        let from = rank / stride % self.0[axis].len;
        self.0[axis].wrap(i64::from(from) + by).map_or(PROC_NULL, |to| rank + (to - from) * stride)
    }
}

impl GraphTopology {
    pub fn neighbors(&self, rank: CommRank) -> &[i32] {
        let start = rank.index().checked_sub(1).map_or(0, |before| self.index[before]);
        &self.edges[start as usize..self.index[rank.index()] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_edges_of_a_ring_of_two_have_slots_of_their_own() {
        let ring = ProcessTopology::Cartesian(CartesianGrid(vec![GridAxis { len: 2, is_periodic: true }]));
        let slots =
            |side: Vec<Neighbor>| side.iter().map(|edge| (edge.rank.0, edge.slot)).collect::<Vec<_>>();
        assert_eq!(slots(ring.neighbors(CommRank(0)).1), [(1, 1), (1, 0)]);
        assert_eq!(slots(ring.neighbors(CommRank(1)).0), [(0, 0), (0, 1)]);
    }
}
