//! Joining vertices in *segments*, short straight rows, so that in a grid all segments lie alike.
//!
//! Two edges are *parallel* if they are opposite sides of a square. A segment spreads to those that are parallel to it,
//! which covers a layer of a grid. The next layer begins where a line runs straight on from the last.

use std::collections::VecDeque;
use std::iter::{once, successors};

use crate::TrafficGraph;

/// An edge of a vertex is heavy from this share of its heaviest on, and parallel ones differ by no more.
const ALIKE: f64 = 0.75;
/// Only so many of a vertex's heaviest edges are looked at.
const EDGES: usize = 12;

struct SegmentFinder<'a> {
    graph: &'a TrafficGraph,
    length: usize,
    /// By vertex, the heaviest first.
    near: Vec<Vec<usize>>,
    segment_of: Vec<Option<usize>>,
    segments: usize,
    /// Edges that go straight on from a segment.
    seeds: VecDeque<(usize, usize)>,
}

/// Each vertex's segment, numbered from 0. `length` must divide the number of vertices.
pub fn join(graph: &TrafficGraph, length: usize) -> Vec<usize> {
    let near = graph.neighbours.iter().map(|list| {
        let mut list = list.clone();
        list.sort_by(|a, b| b.1.total_cmp(&a.1));
        list.into_iter().take(EDGES).map(|(other, _)| other).collect()
    });
    let (near, segment_of) = (near.collect(), vec![None; graph.len()]);
    let mut finder = SegmentFinder { graph, length, near, segment_of, segments: 0, seeds: VecDeque::new() };
    // A corner comes first, so that no layer is left over at a wall.
    let mut order = Vec::from_iter(0..graph.len());
    order.sort_by_key(|&vertex| graph.neighbours[vertex].len());
    for &vertex in &order {
        let free = finder.near[vertex].iter().find(|&&other| finder.segment_of[other].is_none());
        finder.seeds.extend(free.map(|&other| (vertex, other)));
        while let Some((a, b)) = finder.seeds.pop_front() {
            finder.spread(a, b);
        }
    }
    order.retain(|&vertex| finder.segment_of[vertex].is_none());
    order.chunks(length).for_each(|rest| _ = finder.claim(rest));
    finder.segment_of.into_iter().flatten().collect()
}

impl SegmentFinder<'_> {
    /// Makes a segment of the vertices, if they are enough, distinct and free.
    fn claim(&mut self, row: &[usize]) -> bool {
        let is_free = |at: usize| self.segment_of[row[at]].is_none() && !row[..at].contains(&row[at]);
        let are_free = row.len() == self.length && (0..row.len()).all(is_free);
        if are_free {
            row.iter().for_each(|&vertex| self.segment_of[vertex] = Some(self.segments));
            self.segments += 1;
        }
        are_free
    }

    /// The neighbour of `b` that closes a square with `a` and its neighbour `c`.
    fn opposite(&self, a: usize, b: usize, c: usize) -> Option<usize> {
        let is_alike = |one: f64, other: f64| one.min(other) >= ALIKE * one.max(other);
        let [along, across] = [b, c].map(|other| self.graph.weight(a, other));
        let closes = |&d: &usize| {
            d != a && is_alike(self.graph.weight(c, d), along) && is_alike(self.graph.weight(b, d), across)
        };
        self.near[b].iter().copied().find(closes)
    }

    /// The neighbour of `b` that lies straight on from `a`.
    fn beyond(&self, a: usize, b: usize) -> Option<usize> {
        let is_straight = |&c: &usize| {
            c != a
                && self.graph.weight(b, c) >= ALIKE * self.graph.weight(a, b)
                && self.opposite(b, a, c).is_none()
        };
        self.near[b].iter().copied().find(is_straight)
    }

    /// The vertices of the line that begins with `a` and `b`.
    fn line(&self, a: usize, b: usize) -> impl Iterator<Item = usize> {
        let edges = successors(Some((a, b)), |&(a, b)| Some((b, self.beyond(a, b)?)));
        once(a).chain(edges.map(|(_, b)| b))
    }

    fn spread(&mut self, a: usize, b: usize) {
        let row = Vec::from_iter(self.line(a, b).take(self.length));
        if !self.claim(&row) {
            return;
        }
        for (back, front) in [(row[row.len() - 2], row[row.len() - 1]), (b, a)] {
            let next = Vec::from_iter(self.line(back, front).skip(2).take(2));
            self.seeds.extend(next.first().copied().zip(next.get(1).copied()));
        }
        let mut joined = VecDeque::from([row]);
        while let Some(row) = joined.pop_front() {
            for first in self.near[row[0]].clone() {
                if self.segment_of[first].is_none() {
                    let mut edges = row.windows(2);
                    let beside =
                        |&c: &usize| edges.next().and_then(|edge| self.opposite(edge[0], edge[1], c));
                    let parallel = Vec::from_iter(successors(Some(first), beside));
                    joined.extend(self.claim(&parallel).then_some(parallel));
                }
            }
        }
    }
}
