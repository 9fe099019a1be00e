//! `<route>` and `<zoneRoute>`.

use super::element::{Element, one_of};
use super::{Named, Reader};
use crate::cluster::Direction;
use crate::graph::{Edge, Method};
use crate::zone::Point;
use crate::{Error, LinkId};

const DIRECTIONS: [(&str, Option<Direction>); 3] =
    [("UP", Some(Direction::Up)), ("DOWN", Some(Direction::Down)), ("NONE", None)];

impl Reader {
    pub(super) fn route(&mut self, element: Element, zone: u32) -> Result<(), Error> {
        match element.name() {
            "route" => element.allow(&["src", "dst", "symmetrical"])?,
            _ => element.allow(&["src", "dst", "gw_src", "gw_dst", "symmetrical"])?,
        }
        if self.graph(zone).method == Method::None {
            return Err(element.error("a zone whose routing is None has no routes"));
        }
        let (from, exit) = self.end(element, zone, "src", "gw_src")?;
        let (to, entry) = self.end(element, zone, "dst", "gw_dst")?;
        let is_symmetrical = element.optional("symmetrical", one_of(&[("YES", true), ("NO", false)]))?;
        let hops =
            element.children().map(|child| self.hop(child?, element)).collect::<Result<Vec<_>, _>>()?;
        if hops.is_empty() {
            return Err(element.error("a route needs at least one <link_ctn>"));
        }

        let mut edges = vec![Edge { from, to, exit, entry, links: hops.iter().map(|hop| hop[0]).collect() }];
        if is_symmetrical.unwrap_or(true) && from != to {
            let links = hops.iter().rev().map(|hop| hop[1]).collect();
            edges.push(Edge { from: to, to: from, exit: entry, entry: exit, links });
        }
        let graph = self.graph(zone);
        for edge in edges {
            let ends = [edge.from, edge.to];
            if !graph.add_edge(edge) {
                let [from, to] = ends.map(|vertex| &graph.names[vertex as usize]);
                return Err(element.error(format!(
                    "there is already a route from {from:?} to {to:?}; a route goes both ways unless it has \
                     symmetrical=\"NO\""
                )));
            }
        }
        Ok(())
    }

    fn named(&self, name: &str) -> Result<Named, String> {
        self.points
            .get(name)
            .copied()
            .ok_or_else(|| format!("there is no host, router or zone named {name:?}"))
    }

    /// The vertex at one end, and the host or router in it where the route's links end.
    fn end(&self, element: Element, zone: u32, end: &str, gateway: &str) -> Result<(u32, Point), Error> {
        let vertex = element.required(end, |name| match self.named(name)? {
            Named { point, .. } if point.zone != zone => {
                Err(format!("{name:?} is not directly in this zone; a <zoneRoute> joins inner zones"))
            }
            Named { is_zone: true, .. } if element.name() == "route" => {
                Err(format!("{name:?} is a zone, so this must be a <zoneRoute> with gateways"))
            }
            named => Ok(named),
        })?;
        if !vertex.is_zone && element.optional(gateway, Ok)?.is_none() {
            return Ok((vertex.point.vertex, vertex.point));
        }
        let inside = element.required(gateway, |name| match self.named(name) {
            Ok(Named { point, is_zone: false }) if self.platform.holds(vertex.point, point) => Ok(point),
            _ => Err(format!(
                "{name:?} is not a host or router in {:?}; of clusters, only a flat one has a router",
                self.platform.point_name(vertex.point)
            )),
        })?;
        Ok((vertex.point.vertex, inside))
    }

    /// The link that a `<link_ctn>` names, and the one for the way back.
    fn hop(&self, element: Element, route: Element) -> Result<[LinkId; 2], Error> {
        if element.name() != "link_ctn" {
            return Err(element.misplaced(route, "<link_ctn>"));
        }
        element.allow(&["id", "direction"])?;
        element.expect_no_children()?;
        let [up, down] = element.required("id", |name| {
            self.links.get(name).copied().ok_or_else(|| format!("there is no <link> named {name:?}"))
        })?;
        match element.optional("direction", one_of(&DIRECTIONS))?.flatten() {
            Some(Direction::Down) => Ok([down, up]),
            None if up != down => Err(element.error("a SPLITDUPLEX link needs a direction, UP or DOWN")),
            _ => Ok([up, down]),
        }
    }
}
