//! A zone whose routes are listed, and the shortest paths over them.
//!
//! A path's length is its number of links. Floyd's and Dijkstra's algorithms choose differently among paths
//! of one length, so each is here, visiting vertices in the order that gives SimGrid's choice.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::LinkId;
use crate::zone::ZoneVertex;

/// Floyd's tables take 8 bytes for each pair of vertices.
pub(crate) const MAX_FLOYD_VERTICES: usize = 4096;

const NO_EDGE: u32 = u32::MAX;
/// A length that can be added to itself.
const UNREACHED: u32 = u32::MAX / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RoutingMethod {
    /// Only the listed routes.
    Full,
    Floyd,
    Dijkstra,
    /// No route may be listed.
    None,
}

/// A listed route, in one direction.
#[derive(Clone, Debug)]
pub(crate) struct ListedRoute {
    pub from: u32,
    pub to: u32,
    /// The host or router where it starts: `from` itself, or a gateway inside it.
    pub exit: ZoneVertex,
    /// Likewise for `to`.
    pub entry: ZoneVertex,
    pub links: Box<[LinkId]>,
}

#[derive(Clone, Debug)]
pub(crate) struct RouteGraph {
    pub method: RoutingMethod,
    /// Of the vertices.
    pub names: Vec<String>,
    edges: Vec<ListedRoute>,
    by_ends: FxHashMap<(u32, u32), u32>,
    /// For each vertex, its edges to other vertices.
    outgoing: Vec<Vec<u32>>,
    /// For each vertex, a number that grows with its first mention in a route.
    mention: Vec<u32>,
    /// For each pair, the last edge of the path.
    floyd: OnceLock<Vec<u32>>,
    /// For each source that has been asked for, the last edge of the path to each vertex.
    dijkstra: Vec<OnceLock<Vec<u32>>>,
}

impl RouteGraph {
    pub fn new(method: RoutingMethod) -> Self {
        Self {
            method,
            names: Vec::new(),
            edges: Vec::new(),
            by_ends: FxHashMap::default(),
            outgoing: Vec::new(),
            mention: Vec::new(),
            floyd: OnceLock::new(),
            dijkstra: Vec::new(),
        }
    }

    pub fn add_vertex(&mut self, name: String) -> u32 {
        self.names.push(name);
        self.outgoing.push(Vec::new());
        self.mention.push(u32::MAX);
        self.dijkstra.push(OnceLock::new());
        self.names.len() as u32 - 1
    }

    /// Returns false if there is already an edge between these ends.
    pub fn add_edge(&mut self, edge: ListedRoute) -> bool {
        let index = self.edges.len() as u32;
        if *self.by_ends.entry((edge.from, edge.to)).or_insert(index) != index {
            return false;
        }
        for (vertex, mention) in [(edge.from, 2 * index), (edge.to, 2 * index + 1)] {
            let first = &mut self.mention[vertex as usize];
            *first = mention.min(*first);
        }
        if edge.from != edge.to {
            self.outgoing[edge.from as usize].push(index);
        }
        self.edges.push(edge);
        true
    }

    pub fn path(&self, from: u32, to: u32) -> Option<impl Iterator<Item = &ListedRoute>> {
        let (first, rest) = match self.method {
            RoutingMethod::Floyd if from != to => {
                let count = self.names.len();
                let table = self.floyd.get_or_init(|| self.all_paths());
                (None, self.trace_back(&table[from as usize * count..][..count], from, to)?)
            }
            RoutingMethod::Dijkstra if from != to => {
                // The hosts on one switch share the switch's search, and the memory for it.
                let first = match self.outgoing[from as usize][..] {
                    [only] => Some(self.edge(only)),
                    _ => None,
                };
                let source = first.map_or(from, |edge| edge.to);
                let last_edges = self.dijkstra[source as usize].get_or_init(|| self.paths_from(source));
                (first, self.trace_back(last_edges, source, to)?)
            }
            _ => (Some(self.edge(*self.by_ends.get(&(from, to))?)), Vec::new()),
        };
        Some(first.into_iter().chain(rest.into_iter().rev()))
    }

    fn edge(&self, index: u32) -> &ListedRoute {
        &self.edges[index as usize]
    }

    /// The path's edges, the last one first.
    fn trace_back(&self, last_edges: &[u32], from: u32, mut to: u32) -> Option<Vec<&ListedRoute>> {
        let mut path = Vec::new();
        while to != from {
            let edge = self.edges.get(last_edges[to as usize] as usize)?;
            path.push(edge);
            to = edge.from;
        }
        Some(path)
    }

    fn paths_from(&self, source: u32) -> Vec<u32> {
        let mut lengths = vec![UNREACHED; self.names.len()];
        let mut last_edges = vec![NO_EDGE; self.names.len()];
        lengths[source as usize] = 0;
        let mut frontier = BinaryHeap::from([Reverse((0, 0, source))]);
        while let Some(Reverse((length, _, vertex))) = frontier.pop() {
            if length > lengths[vertex as usize] {
                continue;
            }
            for &index in &self.outgoing[vertex as usize] {
                let edge = self.edge(index);
                let (next, further) = (edge.to as usize, length + edge.links.len() as u32);
                if further < lengths[next] {
                    (lengths[next], last_edges[next]) = (further, index);
                    frontier.push(Reverse((further, self.mention[next], edge.to)));
                }
            }
        }
        last_edges
    }

    fn all_paths(&self) -> Vec<u32> {
        let count = self.names.len();
        let mut lengths = vec![UNREACHED; count * count];
        let mut last_edges = vec![NO_EDGE; count * count];
        // A vertex with one neighbour is on no path between others, and most hosts are such.
        let mut neighbour = vec![None; count];
        let mut is_junction = vec![false; count];
        for (index, edge) in self.edges.iter().enumerate().filter(|(_, edge)| edge.from != edge.to) {
            let (from, to) = (edge.from as usize, edge.to as usize);
            lengths[from * count + to] = edge.links.len() as u32;
            last_edges[from * count + to] = index as u32;
            is_junction[from] |= *neighbour[from].get_or_insert(to) != to;
            is_junction[to] |= *neighbour[to].get_or_insert(from) != from;
        }
        for via in (0..count).filter(|via| is_junction[*via]) {
            let onward_lengths = lengths[via * count..][..count].to_vec();
            let onward_edges = last_edges[via * count..][..count].to_vec();
            for (lengths, last_edges) in lengths.chunks_mut(count).zip(last_edges.chunks_mut(count)) {
                let so_far = lengths[via];
                if so_far == UNREACHED {
                    continue;
                }
                let onward = onward_lengths.iter().zip(&onward_edges);
                for ((length, last_edge), (rest, edge)) in lengths.iter_mut().zip(last_edges).zip(onward) {
                    if so_far + rest < *length {
                        (*length, *last_edge) = (so_far + rest, *edge);
                    }
                }
            }
        }
        last_edges
    }
}
