//! The tree of zones, and routes that cross them.

use std::ops::Range;

use crate::cluster::Cluster;
use crate::graph::{RouteGraph, RoutingMethod};
use crate::star::StarZone;
use crate::{Error, HostId, LinkId, Platform};

/// A host, a router or an inner zone, as a vertex of the zone that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ZoneVertex {
    pub zone: u32,
    pub vertex: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    pub parent: Option<ZoneVertex>,
    pub depth: u32,
    /// Where the file opens it.
    pub span: Range<usize>,
    pub routing: Routing,
}

#[derive(Clone, Debug)]
pub(crate) enum Routing {
    Cluster(Box<Cluster>),
    Graph(Box<RouteGraph>),
    Star(Box<StarZone>),
}

/// A route that takes the place of the usual one, in one direction.
#[derive(Clone, Debug)]
pub(crate) struct BypassRoute {
    /// Where its links begin and end, if it joins zones.
    pub gateways: Option<[ZoneVertex; 2]>,
    pub links: Box<[LinkId]>,
}

/// Two vertices of one zone with no route from the first to the second.
pub(crate) struct MissingRoute(pub ZoneVertex, pub ZoneVertex);

impl Platform {
    pub(crate) fn add_zone(
        &mut self,
        parent: Option<ZoneVertex>,
        span: Range<usize>,
        routing: Routing,
    ) -> u32 {
        let depth = parent.map_or(0, |parent| self.zone(parent).depth + 1);
        self.zones.push(Zone { parent, depth, span, routing });
        self.zones.len() as u32 - 1
    }

    fn zone(&self, point: ZoneVertex) -> &Zone {
        &self.zones[point.zone as usize]
    }

    pub(crate) fn point_name(&self, point: ZoneVertex) -> String {
        match &self.zone(point).routing {
            Routing::Cluster(cluster) => cluster.host_name(point.vertex),
            Routing::Graph(graph) => graph.names[point.vertex as usize].clone(),
            Routing::Star(star) => star.members[point.vertex as usize].name.clone(),
        }
    }

    /// Whether `inner` is `outer`, or lies in it at any depth.
    pub(crate) fn holds(&self, outer: ZoneVertex, inner: ZoneVertex) -> bool {
        std::iter::successors(Some(inner), |point| self.zone(*point).parent).any(|point| point == outer)
    }

    /// Appends the route between two hosts or routers, and returns the seconds that coordinates add to it.
    #[inline]
    pub(crate) fn connect(
        &self,
        from: ZoneVertex,
        to: ZoneVertex,
        links: &mut Vec<LinkId>,
    ) -> Result<f64, MissingRoute> {
        let (mut first, mut last) = (from, to);
        while first.zone != last.zone {
            let deeper = if self.zone(first).depth > self.zone(last).depth { &mut first } else { &mut last };
            *deeper = self.zone(*deeper).parent.expect("a platform has one outermost zone");
        }
        if !self.bypasses.is_empty()
            && let Some(bypass) = self.bypass(first.zone, from, to)
        {
            return self.follow_bypass(bypass, from, to, links);
        }
        let mut distance = 0.0;
        match &self.zone(first).routing {
            Routing::Cluster(cluster) => cluster.route(first.vertex, last.vertex, links),
            Routing::Graph(graph) => match graph.path(first.vertex, last.vertex) {
                Some(path) => {
                    let mut reached = from;
                    for edge in path {
                        distance += self.approach(reached, edge.exit, links)?;
                        links.extend_from_slice(&edge.links);
                        reached = edge.entry;
                    }
                    distance += self.approach(reached, to, links)?;
                }
                None if from == to => links.push(LinkId::LOOPBACK),
                None => return Err(MissingRoute(first, last)),
            },
            Routing::Star(star) => {
                let gateway = |end: ZoneVertex| {
                    star.members[end.vertex as usize].gateway.ok_or(MissingRoute(first, last))
                };
                distance += self.approach(from, gateway(first)?, links)?;
                distance += star.route(first.vertex, last.vertex, links).ok_or(MissingRoute(first, last))?;
                distance += self.approach(gateway(last)?, to, links)?;
            }
        }
        Ok(distance)
    }

    /// The way to or from a gateway. It has no links for the gateway itself, and, as in SimGrid, where a `Full`
    /// zone lists no route between a member and the gateway.
    fn approach(
        &self,
        from: ZoneVertex,
        to: ZoneVertex,
        links: &mut Vec<LinkId>,
    ) -> Result<f64, MissingRoute> {
        if from == to {
            return Ok(0.0);
        }
        let is_full =
            matches!(&self.zone(from).routing, Routing::Graph(graph) if graph.method == RoutingMethod::Full);
        match self.connect(from, to, links) {
            Err(MissingRoute(first, last)) if is_full && (first, last) == (from, to) => Ok(0.0),
            found => found,
        }
    }

    /// The bypass that `zone`, the innermost around both ends, lists for them. Of those between zones that hold
    /// the ends, the one between the innermost counts.
    #[inline(never)]
    fn bypass(&self, zone: u32, from: ZoneVertex, to: ZoneVertex) -> Option<&BypassRoute> {
        if from.zone == zone && to.zone == zone {
            return self.bypasses.get(&(zone, from, to));
        }
        let around = |end: ZoneVertex| {
            let outward = |point: &ZoneVertex| self.zone(*point).parent.filter(|_| point.zone != zone);
            std::iter::successors(Some(end), outward).skip(1).enumerate()
        };
        let pairs = around(from).flat_map(|source| around(to).map(move |target| (source, target)));
        let listed = pairs.filter_map(|((up, source), (down, target))| {
            Some(((up.max(down), up.min(down), up), self.bypasses.get(&(zone, source, target))?))
        });
        listed.min_by_key(|(order, _)| *order).map(|(_, bypass)| bypass)
    }

    #[inline(never)]
    fn follow_bypass(
        &self,
        bypass: &BypassRoute,
        from: ZoneVertex,
        to: ZoneVertex,
        links: &mut Vec<LinkId>,
    ) -> Result<f64, MissingRoute> {
        let Some([exit, entry]) = bypass.gateways else {
            links.extend_from_slice(&bypass.links);
            return Ok(0.0);
        };
        // SimGrid takes a host that is itself the gateway of a bypass through its route to itself.
        let approach = |from, to, links: &mut _| match from == to {
            true => self.connect(from, to, links),
            false => self.approach(from, to, links),
        };
        let distance = approach(from, exit, links)?;
        links.extend_from_slice(&bypass.links);
        Ok(distance + approach(entry, to, links)?)
    }

    #[cold]
    pub(crate) fn explain(&self, from: HostId, to: HostId, MissingRoute(first, last): MissingRoute) -> Error {
        let ends = [self.host_name(from), self.host_name(to)];
        let gap = [self.point_name(first), self.point_name(last)];
        let mut cause = format!("this zone has no route from {:?} to {:?}", gap[0], gap[1]);
        if ends != gap {
            cause += &format!(", which a message from {:?} to {:?} needs", ends[0], ends[1]);
        }
        if matches!(&self.zone(first).routing, Routing::Star(star) if star.is_vivaldi) {
            cause +=
                "; each end needs coordinates, and an inner zone has those of its router named router_ZONE";
        }
        self.error_in_zone(first, cause)
    }

    /// An error at the zone that holds `point`.
    pub(crate) fn error_in_zone(&self, point: ZoneVertex, cause: String) -> Error {
        match &self.source {
            Some(source) => source.at(self.zone(point).span.clone()).error(cause),
            None => Error::new(cause),
        }
    }
}
