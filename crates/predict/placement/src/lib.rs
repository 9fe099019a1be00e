//! Proposes a host for each rank, so that little traffic passes between hosts.
//!
//! The hosts are halved again and again in their order, and METIS splits the ranks alike, so hosts that are near in that
//! order get ranks that talk. METIS leaves ragged borders in a grid, so the same is also tried after `segments` has joined
//! the ranks into regular blocks. The placement with the least traffic on its busiest and its average host wins.
//!
//! ```
//! use rankscope_placement::TrafficGraph;
//!
//! let graph = TrafficGraph::from_edges(4, [(0, 2, 100.0), (1, 3, 100.0), (0, 1, 1.0)]);
//! let hosts = graph.place(&[2, 2]);
//! assert!(hosts[0] == hosts[2] && hosts[1] == hosts[3]);
//! assert_eq!(graph.crossing(&hosts), 1.0);
//! ```
#![forbid(unsafe_code)]

mod bisection;
mod graph;
mod segments;

pub use graph::TrafficGraph;

impl TrafficGraph {
    /// Each rank's index into `slots`, which says how many ranks each host takes and adds up to their number.
    pub fn place(&self, slots: &[usize]) -> Vec<usize> {
        let mut placements = vec![bisection::split(self, slots)];
        placements.extend(self.place_blocks(slots, [2, 3, 5, 7]));
        if slots.iter().all(|count| count % 2 == 0 && !count.is_power_of_two()) {
            placements.extend(self.place_blocks(slots, [7, 5, 3, 2]));
        }
        let costs = placements.into_iter().map(|hosts| (self.cost(&hosts, slots.len()), hosts));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is one").1
    }

    /// A placement for each size of block. A block grows by the first of the `factors` that leaves whole ones on each host.
    fn place_blocks(&self, slots: &[usize], factors: [usize; 4]) -> Vec<Vec<usize>> {
        let (mut graph, mut slots, mut block_of) =
            (self.clone(), slots.to_vec(), Vec::from_iter(0..self.len()));
        let divisor = |slots: &[usize]| {
            factors
                .into_iter()
                .find(|length| slots.len() > 1 && slots.iter().all(|count| count % length == 0))
        };
        let mut placements = Vec::new();
        while let Some(length) = divisor(&slots) {
            let segment_of = segments::join(&graph, length);
            block_of.iter_mut().for_each(|block| *block = segment_of[*block]);
            slots.iter_mut().for_each(|count| *count /= length);
            graph = graph.merged(&segment_of, graph.len() / length);
            let host_of_block = bisection::split(&graph, &slots);
            placements.push(block_of.iter().map(|&block| host_of_block[block]).collect());
        }
        placements
    }

    /// The traffic of the busiest host, which the others wait for, and that of the average one.
    fn cost(&self, hosts: &[usize], count: usize) -> f64 {
        let between = self.merged(hosts, count);
        let loads = between.neighbours.iter().map(|list| list.iter().map(|&(_, weight)| weight).sum::<f64>());
        loads.clone().fold(0.0, f64::max) + loads.sum::<f64>() / count as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A grid whose ranks are shuffled, with a weight for each dimension.
    fn grid(sides: [usize; 3], weights: [f64; 3], is_periodic: bool) -> TrafficGraph {
        let mut ranks = Vec::from_iter(0..sides.iter().product());
        fastrand::Rng::with_seed(1).shuffle(&mut ranks);
        let steps = [1, sides[0], sides[0] * sides[1]];
        let edges = (0..ranks.len()).flat_map(|cell| (0..3).map(move |axis| (cell, axis))).filter_map(
            |(cell, axis)| {
                let is_last = cell / steps[axis] % sides[axis] == sides[axis] - 1;
                let next = if is_last { cell - (sides[axis] - 1) * steps[axis] } else { cell + steps[axis] };
                (is_periodic || !is_last).then(|| (ranks[cell], ranks[next], weights[axis]))
            },
        );
        TrafficGraph::from_edges(ranks.len(), edges)
    }

    #[test]
    fn a_shuffled_grid_is_cut_within_a_tenth_of_its_best_blocks() {
        for (sides, weights, is_periodic, block) in [
            ([8, 8, 8], [1.0; 3], true, [4, 4, 2]),
            ([16, 8, 8], [1.0; 3], false, [4, 4, 4]),
            ([12, 12, 8], [1.0; 3], true, [4, 4, 3]),
            ([12, 12, 12], [1.0; 3], true, [4, 4, 3]),
            ([9, 9, 9], [1.0; 3], false, [3, 3, 3]),
            ([6, 6, 6], [1.0; 3], true, [2, 2, 2]),
            ([16, 8, 8], [8.0, 1.0, 1.0], true, [16, 2, 1]),
            ([32, 32, 1], [1.0; 3], false, [4, 4, 1]),
        ] {
            let (graph, each) = (grid(sides, weights, is_periodic), block.iter().product::<usize>());
            let hosts = graph.place(&vec![each; graph.len() / each]);
            assert!(
                (0..graph.len() / each).all(|host| hosts.iter().filter(|&&it| it == host).count() == each)
            );
            let planes = |axis: usize| match sides[axis].div_ceil(block[axis]) {
                1 => 0.0,
                _ => sides[axis] as f64 / block[axis] as f64 - f64::from(!is_periodic),
            };
            let best: f64 =
                (0..3).map(|axis| planes(axis) * (graph.len() / sides[axis]) as f64 * weights[axis]).sum();
            assert!(
                graph.crossing(&hosts) <= 1.1 * best,
                "{sides:?}: {} against {best}",
                graph.crossing(&hosts)
            );
        }
    }

    #[test]
    fn hosts_of_any_sizes_are_filled_exactly_also_without_traffic() {
        for graph in [grid([5, 3, 1], [1.0; 3], false), TrafficGraph::from_edges(15, [])] {
            let hosts = graph.place(&[7, 1, 4, 3]);
            assert_eq!([0, 1, 2, 3].map(|host| hosts.iter().filter(|&&it| it == host).count()), [7, 1, 4, 3]);
        }
    }
}
