//! `<route>`, `<zoneRoute>` and their bypasses.

use super::element::{XmlElement, one_of};
use super::{PlatformReader, RouteEndpoint};
use crate::cluster::CableDirection;
use crate::graph::{ListedRoute, RoutingMethod};
use crate::zone::{BypassRoute, Routing, ZoneVertex};
use crate::{Error, LinkId};

const DIRECTIONS: [(&str, Option<CableDirection>); 3] =
    [("UP", Some(CableDirection::Up)), ("DOWN", Some(CableDirection::Down)), ("NONE", None)];

impl PlatformReader {
    pub(super) fn route(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        match element.name() {
            "route" => element.allow(&["src", "dst", "symmetrical"])?,
            _ => element.allow(&["src", "dst", "gw_src", "gw_dst", "symmetrical"])?,
        }
        let (from, exit) = self.end(element, zone, "src", "gw_src")?;
        let (to, entry) = self.end(element, zone, "dst", "gw_dst")?;
        let is_symmetrical = element.optional("symmetrical", one_of(&[("YES", true), ("NO", false)]))?;
        let hops = self.hops(element)?;

        let mut edges =
            vec![ListedRoute { from, to, exit, entry, links: hops.iter().map(|hop| hop[0]).collect() }];
        if is_symmetrical.unwrap_or(true) && from != to {
            let links = hops.iter().rev().map(|hop| hop[1]).collect();
            edges.push(ListedRoute { from: to, to: from, exit: entry, entry: exit, links });
        }
        let graph = match &mut self.platform.zones[zone as usize].routing {
            Routing::Graph(graph) if graph.method != RoutingMethod::None => graph,
            Routing::Star(star) if from == to && element.name() == "route" => {
                star.members[from as usize].loopback = edges.remove(0).links.into();
                return Ok(());
            }
            Routing::Star(_) => {
                return Err(
                    element.error("a Cluster or Vivaldi zone lists only the routes from a host to itself")
                );
            }
            _ => return Err(element.error("a zone whose routing is None has no routes")),
        };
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

    pub(super) fn bypass(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        let joins_zones = element.name() != "bypassRoute";
        element.allow(if joins_zones { &["src", "dst", "gw_src", "gw_dst"] } else { &["src", "dst"] })?;
        let end = |attribute| {
            element.required(attribute, |name| match self.named(name)? {
                RouteEndpoint { point, is_zone } if is_zone == joins_zones => Ok(point),
                _ if joins_zones => Err(format!("{name:?} is not a zone, so this must be a <bypassRoute>")),
                _ => Err(format!("{name:?} is a zone, so this must be a <bypassZoneRoute> with gateways")),
            })
        };
        let (from, to) = (end("src")?, end("dst")?);
        let gateways = match joins_zones {
            true => Some([self.gateway(element, "gw_src", from)?, self.gateway(element, "gw_dst", to)?]),
            false => None,
        };
        if !joins_zones && (from.zone, to.zone) != (zone, zone) {
            let what = "a <bypassRoute> whose ends are not directly in its zone";
            self.leave_out(what, |cause| element.error(cause));
        }
        let links = self.hops(element)?.iter().map(|hop| hop[0]).collect();
        match self.platform.bypasses.insert((zone, from, to), BypassRoute { gateways, links }) {
            Some(_) => Err(element.error("there is already a bypass between these ends")),
            None => Ok(()),
        }
    }

    fn named(&self, name: &str) -> Result<RouteEndpoint, String> {
        self.points
            .get(name)
            .copied()
            .ok_or_else(|| format!("there is no host, router or zone named {name:?}"))
    }

    /// The vertex at one end, and the host or router in it where the route's links end.
    fn end(
        &self,
        element: XmlElement,
        zone: u32,
        end: &str,
        gateway: &str,
    ) -> Result<(u32, ZoneVertex), Error> {
        let vertex = element.required(end, |name| match self.named(name)? {
            RouteEndpoint { point, .. } if point.zone != zone => {
                Err(format!("{name:?} is not directly in this zone; a <zoneRoute> joins inner zones"))
            }
            RouteEndpoint { is_zone: true, .. } if element.name() == "route" => {
                Err(format!("{name:?} is a zone, so this must be a <zoneRoute> with gateways"))
            }
            named => Ok(named),
        })?;
        if !vertex.is_zone && element.optional(gateway, Ok)?.is_none() {
            return Ok((vertex.point.vertex, vertex.point));
        }
        Ok((vertex.point.vertex, self.gateway(element, gateway, vertex.point)?))
    }

    fn gateway(&self, element: XmlElement, attribute: &str, outer: ZoneVertex) -> Result<ZoneVertex, Error> {
        element.required(attribute, |name| match self.named(name) {
            Ok(RouteEndpoint { point, is_zone: false }) if self.platform.holds(outer, point) => Ok(point),
            _ => Err(format!(
                "{name:?} is not a host or router in {:?}; of clusters, only a flat one has a router",
                self.platform.point_name(outer)
            )),
        })
    }

    fn hops(&self, route: XmlElement) -> Result<Vec<[LinkId; 2]>, Error> {
        let hops = route.children().map(|child| self.hop(child?, route)).collect::<Result<Vec<_>, _>>()?;
        if hops.is_empty() {
            return Err(route.error("a route needs at least one <link_ctn>"));
        }
        Ok(hops)
    }

    /// The link that a `<link_ctn>` names, and the one for the way back.
    fn hop(&self, element: XmlElement, route: XmlElement) -> Result<[LinkId; 2], Error> {
        if element.name() != "link_ctn" {
            return Err(element.misplaced(route, "<link_ctn>"));
        }
        element.allow(&["id", "direction"])?;
        element.expect_no_children()?;
        let [up, down] = element.required("id", |name| self.named_link(name))?;
        match element.optional("direction", one_of(&DIRECTIONS))?.flatten() {
            Some(CableDirection::Down) => Ok([down, up]),
            None if up != down => Err(element.error("a SPLITDUPLEX link needs a direction, UP or DOWN")),
            _ => Ok([up, down]),
        }
    }
}
