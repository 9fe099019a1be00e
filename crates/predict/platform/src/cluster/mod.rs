//! Clusters: many equal hosts in a regular topology. Links are numbered so that a route is arithmetic.
//!
//! A topology numbers its *cables* and its *nodes* (the hosts, then its switches). This module turns them
//! into links: one or two for a cable, and a limiter for each node if the cluster has limiters.

mod dragonfly;
mod fat_tree;
mod torus;

pub(crate) use dragonfly::Dragonfly;
pub(crate) use fat_tree::FatTree;
pub(crate) use torus::Torus;

use crate::{Link, LinkId, MAX_HOSTS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SharingPolicy {
    Shared,
    SplitDuplex,
    Fatpipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CableDirection {
    Up,
    Down,
}

#[derive(Clone, Debug)]
pub(crate) enum ClusterTopology {
    /// One cable for each host. The vertex after the last host is the router.
    Flat,
    FatTree(FatTree),
    Torus(Torus),
    Dragonfly(Dragonfly),
}

impl ClusterTopology {
    /// How many hosts it takes, if it is particular.
    pub fn hosts(&self) -> Option<u32> {
        match self {
            Self::Flat => None,
            Self::FatTree(tree) => Some(tree.hosts()),
            Self::Torus(torus) => Some(torus.hosts()),
            Self::Dragonfly(dragonfly) => Some(dragonfly.hosts()),
        }
    }
}

/// A cluster as its file describes it.
#[derive(Clone, Debug)]
pub(crate) struct ClusterDescription {
    pub id: String,
    pub prefix: String,
    pub suffix: String,
    /// What stands between the prefix and the suffix in each host's name.
    pub numbers: Vec<u32>,
    pub topology: ClusterTopology,
    pub bandwidth: f64,
    pub latency: f64,
    pub sharing: SharingPolicy,
    pub backbone: Option<Link>,
    /// A bandwidth.
    pub limiter: Option<f64>,
    pub loopback: Option<Link>,
    /// Whether a host with no loopback of its own takes the platform's, and not the network.
    pub takes_default_loopback: bool,
}

impl ClusterDescription {
    pub fn hosts(&self) -> u32 {
        self.numbers.len() as u32
    }

    pub fn host_name(&self, host: u32) -> String {
        format!("{}{}{}", self.prefix, self.numbers[host as usize], self.suffix)
    }

    /// How many links there are for cables, limiters, loopbacks and the backbone, which come in that order.
    pub fn link_counts(&self) -> [u64; 4] {
        let hosts = u64::from(self.hosts());
        let (cables, switches) = match &self.topology {
            ClusterTopology::Flat => (hosts, 0),
            ClusterTopology::FatTree(tree) => (tree.cables(), tree.switches()),
            ClusterTopology::Torus(torus) => (torus.cables(), 0),
            ClusterTopology::Dragonfly(dragonfly) => (dragonfly.cables(), dragonfly.routers().into()),
        };
        [
            cables * u64::from(self.links_per_cable()),
            self.limiter.map_or(0, |_| hosts + switches),
            self.loopback.map_or(0, |_| hosts),
            self.backbone.map_or(0, |_| 1),
        ]
    }

    fn links_per_cable(&self) -> u32 {
        if self.sharing == SharingPolicy::SplitDuplex { 2 } else { 1 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    design: ClusterDescription,
    first_cable: u32,
    first_limiter: u32,
    first_loopback: u32,
    backbone: u32,
}

impl Cluster {
    /// Appends the cluster's links.
    pub fn build(design: ClusterDescription, links: &mut Vec<Link>) -> Self {
        let [cables, limiters, loopbacks, _] = design.link_counts();
        let first_cable = links.len() as u32;
        links.extend((0..cables as u32).map(|link| {
            let width = match &design.topology {
                ClusterTopology::Dragonfly(dragonfly) => dragonfly.width(link / design.links_per_cable()),
                _ => 1,
            };
            Link {
                bandwidth: design.bandwidth * f64::from(width),
                latency: design.latency,
                is_fatpipe: design.sharing == SharingPolicy::Fatpipe,
            }
        }));
        let mut append = |link: Option<Link>, count: u64| {
            let first = links.len() as u32;
            links.extend(link.into_iter().cycle().take(count as usize));
            first
        };
        let limiter = design.limiter.map(|bandwidth| Link { bandwidth, latency: 0.0, is_fatpipe: false });
        Self {
            first_cable,
            first_limiter: append(limiter, limiters),
            first_loopback: append(design.loopback, loopbacks),
            backbone: append(design.backbone, 1),
            design,
        }
    }

    pub fn host_name(&self, host: u32) -> String {
        self.design.host_name(host)
    }

    #[inline]
    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        let design = &self.design;
        if from == to && design.loopback.is_some() {
            return links.push(LinkId(self.first_loopback + from));
        }
        if from == to && design.takes_default_loopback {
            return links.push(LinkId::LOOPBACK);
        }
        let mut route = RouteBuilder { cluster: self, links };
        match &design.topology {
            ClusterTopology::Flat => route.through_backbone(from, to),
            ClusterTopology::FatTree(tree) => tree.route(from, to, &mut route),
            ClusterTopology::Torus(torus) => torus.route(from, to, &mut route),
            ClusterTopology::Dragonfly(dragonfly) => dragonfly.route(from, to, &mut route),
        }
    }

    /// A flat cluster's links have SimGrid's names. The others' are named for their ends.
    pub fn link_name(&self, LinkId(link): LinkId) -> String {
        let design = &self.design;
        let node = |node: u32| match (&design.topology, node.checked_sub(design.hosts())) {
            (ClusterTopology::FatTree(tree), Some(switch)) => tree.switch_name(switch),
            (ClusterTopology::Dragonfly(dragonfly), Some(router)) => dragonfly.router_name(router),
            _ => design.numbers[node as usize].to_string(),
        };
        let id = &design.id;
        if link >= self.backbone {
            return format!("{id}_backbone");
        } else if link >= self.first_loopback {
            return format!("{id}_link_{}_loopback", node(link - self.first_loopback));
        } else if link >= self.first_limiter {
            return format!("{id}_link_{}_limiter", node(link - self.first_limiter));
        }
        let link = link - self.first_cable;
        let cable = link / design.links_per_cable();
        let between = |[from, to]: [u32; 2]| format!("from_{}_to_{}", node(from), node(to));
        let name = match &design.topology {
            ClusterTopology::Flat => node(cable),
            ClusterTopology::FatTree(tree) => match tree.ends(cable) {
                (ends, None) => between(ends),
                (ends, Some(parallel)) => format!("{}_cable{parallel}", between(ends)),
            },
            ClusterTopology::Torus(torus) => between(torus.ends(cable)),
            ClusterTopology::Dragonfly(dragonfly) => between(dragonfly.ends(cable)),
        };
        let direction = if design.sharing == SharingPolicy::SplitDuplex { ["_UP", "_DOWN"] } else { [""; 2] };
        format!("{id}_link_{name}{}", direction[link as usize % 2])
    }
}

/// A route as it is being appended.
struct RouteBuilder<'a> {
    cluster: &'a Cluster,
    links: &'a mut Vec<LinkId>,
}

impl RouteBuilder<'_> {
    #[inline]
    fn cross(&mut self, cable: u32, direction: CableDirection) {
        let width = self.cluster.design.links_per_cable();
        let half = if direction == CableDirection::Down { width - 1 } else { 0 };
        self.links.push(LinkId(self.cluster.first_cable + cable * width + half));
    }

    #[inline]
    fn pass(&mut self, node: u32) {
        if self.cluster.design.limiter.is_some() {
            self.links.push(LinkId(self.cluster.first_limiter + node));
        }
    }

    /// The route of a flat cluster, in which no link comes twice.
    #[inline]
    fn through_backbone(&mut self, from: u32, to: u32) {
        let design = &self.cluster.design;
        let router = design.hosts();
        if from != router {
            self.pass(from);
            self.cross(from, CableDirection::Up);
        }
        if design.backbone.is_some() {
            self.links.push(LinkId(self.cluster.backbone));
        }
        if to != router && (to != from || design.sharing == SharingPolicy::SplitDuplex) {
            self.cross(to, CableDirection::Down);
        }
        if to != router && to != from {
            self.pass(to);
        }
    }
}

/// Reads one list of `topo_parameters`.
fn counts(list: &str) -> Result<Vec<u32>, String> {
    let count = |text: &str| match text.trim().parse() {
        Ok(count) if count > 0 => Ok(count),
        _ => Err(format!("{text:?} is not a whole number above zero")),
    };
    list.split(',').map(count).collect()
}

/// A number of hosts or switches.
fn product<'a>(factors: impl IntoIterator<Item = &'a u32>) -> Result<u32, String> {
    (factors.into_iter())
        .try_fold(1_u32, |product, factor| product.checked_mul(*factor).filter(|all| *all <= MAX_HOSTS))
        .ok_or_else(|| format!("this makes more than the limit of {MAX_HOSTS} hosts or switches"))
}
