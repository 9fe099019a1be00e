//! The tree of zones, and routes that cross them.

use std::ops::Range;

use crate::cluster::Cluster;
use crate::graph::Graph;
use crate::{Error, HostId, LinkId, Platform};

/// A host, a router or an inner zone, as a vertex of the zone that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub zone: u32,
    pub vertex: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    pub parent: Option<Point>,
    pub depth: u32,
    /// Where the file opens it.
    pub span: Range<usize>,
    pub routing: Routing,
}

#[derive(Clone, Debug)]
pub(crate) enum Routing {
    Cluster(Box<Cluster>),
    Graph(Box<Graph>),
}

/// Two vertices of one zone with no route from the first to the second.
pub(crate) struct Gap(Point, Point);

impl Platform {
    pub(crate) fn add_zone(&mut self, parent: Option<Point>, span: Range<usize>, routing: Routing) -> u32 {
        let depth = parent.map_or(0, |parent| self.zone(parent).depth + 1);
        self.zones.push(Zone { parent, depth, span, routing });
        self.zones.len() as u32 - 1
    }

    fn zone(&self, point: Point) -> &Zone {
        &self.zones[point.zone as usize]
    }

    pub(crate) fn point_name(&self, point: Point) -> String {
        match &self.zone(point).routing {
            Routing::Cluster(cluster) => cluster.host_name(point.vertex),
            Routing::Graph(graph) => graph.names[point.vertex as usize].clone(),
        }
    }

    /// Whether `inner` is `outer`, or lies in it at any depth.
    pub(crate) fn holds(&self, outer: Point, inner: Point) -> bool {
        std::iter::successors(Some(inner), |point| self.zone(*point).parent).any(|point| point == outer)
    }

    /// Appends the route between two hosts or routers.
    #[inline]
    pub(crate) fn connect(&self, from: Point, to: Point, links: &mut Vec<LinkId>) -> Result<(), Gap> {
        let (mut first, mut last) = (from, to);
        while first.zone != last.zone {
            let deeper = if self.zone(first).depth > self.zone(last).depth { &mut first } else { &mut last };
            *deeper = self.zone(*deeper).parent.expect("a platform has one outermost zone");
        }
        match &self.zone(first).routing {
            Routing::Cluster(cluster) => cluster.route(first.vertex, last.vertex, links),
            Routing::Graph(graph) => match graph.path(first.vertex, last.vertex) {
                Some(path) => {
                    let mut reached = from;
                    for edge in path {
                        self.approach(reached, edge.exit, links)?;
                        links.extend_from_slice(&edge.links);
                        reached = edge.entry;
                    }
                    self.approach(reached, to, links)?;
                }
                None if from == to => links.push(LinkId::LOOPBACK),
                None => return Err(Gap(first, last)),
            },
        }
        Ok(())
    }

    /// The way to or from a gateway, which is none at all for the gateway itself.
    fn approach(&self, from: Point, to: Point, links: &mut Vec<LinkId>) -> Result<(), Gap> {
        if from == to { Ok(()) } else { self.connect(from, to, links) }
    }

    #[cold]
    pub(crate) fn explain(&self, from: HostId, to: HostId, Gap(first, last): Gap) -> Error {
        let ends = [self.host_name(from), self.host_name(to)];
        let gap = [self.point_name(first), self.point_name(last)];
        let mut cause = format!("this zone has no route from {:?} to {:?}", gap[0], gap[1]);
        if ends != gap {
            cause += &format!(", which a message from {:?} to {:?} needs", ends[0], ends[1]);
        }
        match &self.source {
            Some(source) => source.at(self.zone(first).span.clone()).error(cause),
            None => Error::new(cause),
        }
    }
}
