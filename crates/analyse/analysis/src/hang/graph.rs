//! The wait-for graph. Ranks point to their open calls, and these to ranks, or to sets of ranks that
//! all callers share, so that a barrier of n ranks takes n edges and not their square.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rankscope_format::{RankState, Run, WorldRank};

use super::collectives::OpenCollectives;
use super::has_retired;
use super::needs::{BlockedCall, CallDependency, DependencyRule};

pub(super) struct GraphSolution {
    pub cycles: Vec<WaitCycle>,
    /// Indices of the calls that wait for ranks which have retired, outside any cycle.
    pub abandoned: Vec<usize>,
}

pub(super) struct WaitCycle {
    /// All ranks that wait for each other here, in order.
    pub members: Vec<WorldRank>,
    /// A shortest way round from the first: each waits for the next, and the last for the first.
    pub round: Vec<WorldRank>,
    pub is_certain: bool,
}

/// The first nodes are the recorded ranks, then comes one for all others, and then those of the calls.
struct WaitForGraph<'a> {
    run: &'a Run,
    nodes: DiGraph<DependencyRule, ()>,
    sets: BTreeMap<CallDependency, NodeIndex>,
}

pub(super) fn solve(run: &Run, blocked: &[BlockedCall], instances: &OpenCollectives) -> GraphSolution {
    let mut graph = WaitForGraph::new(run, blocked, instances);
    graph.release();
    let retired = |node: NodeIndex| run.ranks.get(node.index()).is_some_and(|rank| has_retired(run, rank));
    let mut in_cycle = BTreeSet::new();
    let mut cycles = Vec::new();
    for component in kosaraju_scc(&graph.nodes).into_iter().filter(|nodes| nodes.len() > 1) {
        let component: BTreeSet<_> = component.into_iter().collect();
        // A guess may close a cycle among ranks that really wait for one further on.
        let may_wait_elsewhere = |&node: &NodeIndex| {
            graph.nodes[node] == DependencyRule::Some
                && graph.nodes.neighbors(node).any(|next| !component.contains(&next) && !retired(next))
        };
        if component.iter().any(may_wait_elsewhere) {
            continue;
        }
        let mut calls =
            component.iter().filter_map(|node| blocked.get(node.index().checked_sub(run.ranks.len() + 1)?));
        cycles.push(WaitCycle {
            members: component.iter().filter_map(|&node| graph.rank(node)).collect(),
            round: graph.shortest_round(&component),
            is_certain: calls.all(|call| call.is_helpless),
        });
        in_cycle.extend(component);
    }
    cycles.sort_by_key(|cycle| cycle.members[0]);

    let hopeless = |node, dead_end: &dyn Fn(NodeIndex) -> bool| match graph.nodes[node] {
        DependencyRule::All => graph.nodes.neighbors(node).any(dead_end),
        _ => graph.nodes.neighbors(node).next().is_some() && graph.nodes.neighbors(node).all(dead_end),
    };
    let dead_sets: BTreeSet<_> =
        graph.sets.values().copied().filter(|&set| hopeless(set, &retired)).collect();
    let abandoned = (0..blocked.len()).filter(|&call| {
        let node = graph.call(call);
        !in_cycle.contains(&node) && hopeless(node, &|next| retired(next) || dead_sets.contains(&next))
    });
    GraphSolution { abandoned: abandoned.collect(), cycles }
}

impl<'a> WaitForGraph<'a> {
    fn new(run: &'a Run, blocked: &[BlockedCall], instances: &OpenCollectives) -> Self {
        let mut graph = Self { run, nodes: DiGraph::new(), sets: BTreeMap::new() };
        for rank in &run.ranks {
            // Any thread that is outside MPI may send what the others wait for.
            let waits = |thread: &u32| rank.open_calls.iter().any(|call| call.thread == *thread);
            let all_wait = !rank.open_calls.is_empty() && rank.totals.threads.keys().all(waits);
            let is_known = rank.state != RankState::Unknown;
            graph.nodes.add_node(if has_retired(run, rank) || all_wait && is_known {
                DependencyRule::Any
            } else {
                DependencyRule::Unknown
            });
        }
        graph.nodes.add_node(DependencyRule::Unknown);
        for call in blocked {
            let node =
                graph.nodes.add_node(if call.is_settled { call.rule } else { DependencyRule::Unknown });
            graph.nodes.add_edge(graph.node(call.rank.rank), node, ());
        }
        for (index, call) in blocked.iter().enumerate() {
            for &need in &call.needs {
                let needed = graph.need(need, instances);
                graph.nodes.add_edge(graph.call(index), needed, ());
            }
        }
        graph
    }

    fn node(&self, rank: WorldRank) -> NodeIndex {
        let ranks = &self.run.ranks;
        NodeIndex::new(ranks.binary_search_by_key(&rank, |each| each.rank).unwrap_or(ranks.len()))
    }

    fn rank(&self, node: NodeIndex) -> Option<WorldRank> {
        self.run.ranks.get(node.index()).map(|rank| rank.rank)
    }

    fn call(&self, index: usize) -> NodeIndex {
        NodeIndex::new(self.run.ranks.len() + 1 + index)
    }

    fn need(&mut self, need: CallDependency, instances: &OpenCollectives) -> NodeIndex {
        let (rule, members) = match need {
            CallDependency::Rank(rank) => return self.node(rank),
            _ if self.sets.contains_key(&need) => return self.sets[&need],
            CallDependency::AnyMember(group) => {
                (DependencyRule::Any, self.run.groups[group.index()].members().collect())
            }
            CallDependency::Absent { instance, all, have_begun } => (
                if all { DependencyRule::All } else { DependencyRule::Some },
                instances.absent(self.run, instance, have_begun),
            ),
        };
        let set = self.nodes.add_node(if members.is_empty() { DependencyRule::Unknown } else { rule });
        for member in members {
            self.nodes.add_edge(set, self.node(member), ());
        }
        self.sets.insert(need, set);
        set
    }

    /// Removes the edges of every node that can still get what it waits for.
    fn release(&mut self) {
        let lacks = |node| match self.nodes[node] {
            DependencyRule::All => self.nodes.neighbors(node).count(),
            DependencyRule::Any | DependencyRule::Some => 1,
            DependencyRule::Unknown => 0,
        };
        let mut lacking: Vec<usize> = self.nodes.node_indices().map(lacks).collect();
        let mut freed: Vec<_> = self.nodes.node_indices().filter(|node| lacking[node.index()] == 0).collect();
        while let Some(node) = freed.pop() {
            for waiter in self.nodes.neighbors_directed(node, Incoming) {
                if lacking[waiter.index()] == 1 {
                    freed.push(waiter);
                }
                lacking[waiter.index()] = lacking[waiter.index()].saturating_sub(1);
            }
        }
        let is_stuck = |node: NodeIndex| lacking[node.index()] > 0;
        let keep = |edge, _: &()| {
            self.nodes.edge_endpoints(edge).filter(|&(from, to)| is_stuck(from) && is_stuck(to))
        };
        self.nodes =
            self.nodes.filter_map(|_, &rule| Some(rule), |edge, weight| keep(edge, weight).map(drop));
    }

    fn shortest_round(&self, component: &BTreeSet<NodeIndex>) -> Vec<WorldRank> {
        let start = *component.first().expect("a cycle has nodes");
        let (mut came_from, mut queue) = (BTreeMap::new(), VecDeque::from([start]));
        while let Some(node) = queue.pop_front() {
            for next in self.nodes.neighbors(node).filter(|next| component.contains(next)) {
                came_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    node
                });
            }
        }
        let back =
            std::iter::successors(Some(came_from[&start]), |&node| (node != start).then(|| came_from[&node]));
        let mut round: Vec<_> = back.filter_map(|node| self.rank(node)).collect();
        round.reverse();
        round
    }
}
