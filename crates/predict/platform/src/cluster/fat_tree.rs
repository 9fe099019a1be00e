//! A fat tree, routed upwards by the destination's number ("D-mod-k").
//!
//! The nodes of one level that have the same hosts below them are a *pod*. A node is known by its level, its
//! pod and its `member` number in the pod. A host is a pod of one.

use super::{CableDirection, RouteBuilder, counts, product};

const MAX_LEVELS: usize = 16;

/// A level of nodes, and its cables to the level above. The top level has none.
#[derive(Clone, Debug)]
struct FatTreeLevel {
    first_node: u32,
    first_cable: u64,
    /// How many nodes a pod has.
    members: u32,
    /// How many hosts are below a pod.
    reach: u32,
    /// How many of these pods are below one pod of the next level.
    siblings: u32,
    parents: u32,
    /// The cables between a node and each of its parents.
    parallel: u32,
}

impl FatTreeLevel {
    fn ports(&self) -> u32 {
        self.parents * self.parallel
    }

    fn node(&self, pod: u32, member: u32) -> u32 {
        self.first_node + pod * self.members + member
    }

    /// Port `p` leads to parent `p % parents`.
    fn cable(&self, pod: u32, member: u32, port: u32) -> u32 {
        self.first_cable as u32 + (pod * self.members + member) * self.ports() + port
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FatTree {
    /// From the hosts up.
    levels: Vec<FatTreeLevel>,
    /// The hosts in the platform's earlier fat trees. SimGrid counts on from them when it picks cables.
    earlier_hosts: u32,
}

impl FatTree {
    /// Reads `levels;children,...;parents,...;cables,...`.
    pub fn parse(parameters: &str, earlier_hosts: u32) -> Result<Self, String> {
        let lists = parameters.split(';').map(counts).collect::<Result<Vec<_>, _>>()?;
        let shape = "a fat tree is LEVELS;CHILDREN;PARENTS;CABLES, with one number for each level in each \
                     list, as in 2;4,4;1,2;1,2";
        let [height, children, parents, parallel] = &lists[..] else { return Err(shape.into()) };
        if [children, parents, parallel].iter().any(|list| height[..] != [list.len() as u32]) {
            return Err(shape.into());
        }
        if children.len() > MAX_LEVELS {
            return Err(format!("a fat tree may have at most {MAX_LEVELS} levels"));
        }
        let mut levels = Vec::new();
        let (mut first_node, mut first_cable) = (0, 0);
        for level in 0..=children.len() {
            let nodes = product(parents[..level].iter().chain(&children[level..]))?;
            let [siblings, parents_each, parallel] =
                [children, parents, parallel].map(|list| list.get(level).copied().unwrap_or(0));
            let ports = product(&[parents_each, parallel])?;
            levels.push(FatTreeLevel {
                first_node,
                first_cable,
                members: product(&parents[..level])?,
                reach: product(&children[..level])?,
                siblings,
                parents: parents_each,
                parallel,
            });
            first_node += nodes;
            first_cable += u64::from(nodes) * u64::from(ports);
        }
        Ok(Self { levels, earlier_hosts })
    }

    fn top(&self) -> &FatTreeLevel {
        &self.levels[self.levels.len() - 1]
    }

    pub fn hosts(&self) -> u32 {
        self.top().reach
    }

    pub(super) fn switches(&self) -> u64 {
        (self.top().first_node + self.top().members - self.hosts()).into()
    }

    pub(super) fn cables(&self) -> u64 {
        self.top().first_cable
    }

    pub(super) fn switch_name(&self, switch: u32) -> String {
        let node = self.hosts() + switch;
        let level = self.levels.partition_point(|level| level.first_node <= node) - 1;
        format!("switch{level}.{}", node - self.levels[level].first_node)
    }

    /// The lower and the upper node, and which of several parallel cables this is.
    pub(super) fn ends(&self, cable: u32) -> ([u32; 2], Option<u32>) {
        let height = self.levels.partition_point(|level| level.first_cable <= cable.into()) - 1;
        let (level, above) = (&self.levels[height], &self.levels[height + 1]);
        let cable = cable - level.first_cable as u32;
        let (node, port) = (cable / level.ports(), cable % level.ports());
        let (pod, member) = (node / level.members, node % level.members);
        let parent = above.node(pod / level.siblings, member + port % level.parents * level.members);
        ([level.first_node + node, parent], (level.parallel > 1).then_some(port / level.parents))
    }

    pub(super) fn route(&self, from: u32, to: u32, route: &mut RouteBuilder) {
        let (mut height, mut pod, mut member) = (0, from, 0);
        while height == 0 || pod != to / self.levels[height].reach {
            let level = &self.levels[height];
            let port = (self.earlier_hosts + to) / level.members % level.ports();
            route.pass(level.node(pod, member));
            route.cross(level.cable(pod, member, port), CableDirection::Up);
            member += port % level.parents * level.members;
            pod /= level.siblings;
            height += 1;
        }
        let mut previous_port: Option<u32> = None;
        while height > 0 {
            let switch = self.levels[height].node(pod, member);
            height -= 1;
            let level = &self.levels[height];
            pod = to / level.reach;
            // A switch's port `p` leads down to child `p % siblings`. Among parallel cables SimGrid takes the
            // first whose port is past the one it took a level higher, and failing that goes by the source.
            let child = pod % level.siblings;
            let parallel = previous_port
                .map(|port| (port + level.siblings - child) / level.siblings)
                .filter(|parallel| *parallel < level.parallel)
                .unwrap_or_else(|| (self.earlier_hosts + from) % level.parallel);
            previous_port = Some(child + parallel * level.siblings);
            let parent = member / level.members;
            member %= level.members;
            route.cross(level.cable(pod, member, parent + parallel * level.parents), CableDirection::Down);
            route.pass(switch);
        }
        route.pass(to);
    }
}
