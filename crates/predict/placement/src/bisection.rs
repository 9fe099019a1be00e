//! Splitting a graph into parts of exact sizes, by halves.

use metis::Idx;
use metis::option::{NCuts, Seed, UFactor};

use crate::TrafficGraph;

/// METIS adds weights up in 32 bits.
const TOTAL_WEIGHT: f64 = 2e8;
/// How many cuts it tries.
const TRIES: Idx = 8;

/// Each vertex's index into `sizes`.
pub fn split(graph: &TrafficGraph, sizes: &[usize]) -> Vec<usize> {
    let mut parts = vec![0; graph.len()];
    if sizes.len() > 1 {
        let (low, high) = sizes.split_at(sizes.len() / 2);
        let is_high = halve(graph, low.iter().sum());
        for (side, sizes, first) in [(false, low, 0), (true, high, low.len())] {
            let vertices = Vec::from_iter((0..graph.len()).filter(|&it| is_high[it] == side));
            vertices
                .iter()
                .zip(split(&graph.among(&vertices), sizes))
                .for_each(|(&it, part)| parts[it] = first + part);
        }
    }
    parts
}

/// Exactly `low` of the results are false.
fn halve(graph: &TrafficGraph, low: usize) -> Vec<bool> {
    let mut is_high =
        by_metis(graph, low).unwrap_or_else(|| (0..graph.len()).map(|vertex| vertex >= low).collect());
    // METIS comes only near to the sizes, so the vertices that lose the least by it cross over.
    let count = is_high.iter().filter(|&&it| !it).count();
    let (from, pull) = (count < low, |is_high: &[bool], vertex: usize| {
        let signed = |&(other, weight): &(usize, f64)| {
            if is_high[other] == is_high[vertex] { -weight } else { weight }
        };
        graph.neighbours[vertex].iter().map(signed).sum::<f64>()
    });
    let mut pulls = Vec::from_iter((0..graph.len()).map(|vertex| pull(&is_high, vertex)));
    for _ in 0..count.abs_diff(low) {
        let movable = (0..graph.len()).filter(|&vertex| is_high[vertex] == from);
        let moved = movable.max_by(|&a, &b| pulls[a].total_cmp(&pulls[b])).expect("that side has too many");
        is_high[moved] = !from;
        graph.neighbours[moved].iter().for_each(|&(other, _)| pulls[other] = pull(&is_high, other));
    }
    is_high
}

/// `None` for a graph without edges, and if METIS fails.
fn by_metis(graph: &TrafficGraph, low: usize) -> Option<Vec<bool>> {
    let edges = || graph.neighbours.iter().flatten();
    let scale = Some(TOTAL_WEIGHT / edges().map(|&(_, weight)| weight).sum::<f64>())
        .filter(|it| it.is_finite() && graph.len() > 2)?;
    let (targets, weights): (Vec<_>, Vec<_>) =
        edges().map(|&(other, weight)| (other as Idx, 1 + (weight * scale) as Idx)).unzip();
    let ends = graph.neighbours.iter().scan(0, |end: &mut Idx, list| {
        *end += list.len() as Idx;
        Some(*end)
    });
    let (starts, share) = (Vec::from_iter([0].into_iter().chain(ends)), low as f32 / graph.len() as f32);
    let (shares, mut sides) = ([share, 1.0 - share], vec![0; graph.len()]);
    let problem = metis::Graph::new(1, 2, &starts, &targets).ok()?.set_adjwgt(&weights).set_tpwgts(&shares);
    problem
        .set_option(Seed(1))
        .set_option(NCuts(TRIES))
        .set_option(UFactor(1))
        .part_recursive(&mut sides)
        .ok()?;
    Some(sides.into_iter().map(|side| side == 1).collect())
}
