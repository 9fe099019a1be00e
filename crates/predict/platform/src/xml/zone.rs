//! `<zone>`, with its hosts, routers and links.

use super::element::{XmlElement, one_of};
use super::star::coordinates;
use super::{PlatformReader, RouteEndpoint, SHARING};
use crate::cluster::SharingPolicy;
use crate::graph::{MAX_FLOYD_VERTICES, RouteGraph, RoutingMethod};
use crate::star::{StarMember, StarZone};
use crate::zone::{Routing, ZoneVertex};
use crate::{Error, Host, HostId, Link, LinkId, units};

const MAX_DEPTH: u32 = 64;

#[derive(Clone, Copy)]
enum RoutingName {
    Listed(RoutingMethod),
    Cluster,
    Vivaldi,
}

const ROUTINGS: [(&str, RoutingName); 7] = [
    ("Full", RoutingName::Listed(RoutingMethod::Full)),
    ("Floyd", RoutingName::Listed(RoutingMethod::Floyd)),
    ("Dijkstra", RoutingName::Listed(RoutingMethod::Dijkstra)),
    ("DijkstraCache", RoutingName::Listed(RoutingMethod::Dijkstra)),
    ("Cluster", RoutingName::Cluster),
    ("Vivaldi", RoutingName::Vivaldi),
    ("None", RoutingName::Listed(RoutingMethod::None)),
];

impl PlatformReader {
    pub(super) fn zone(&mut self, element: XmlElement, parent: Option<ZoneVertex>) -> Result<(), Error> {
        element.allow(&["id", "routing"])?;
        element.text("id")?;
        let routing = match element.required("routing", one_of(&ROUTINGS))? {
            RoutingName::Listed(method) => Routing::Graph(Box::new(RouteGraph::new(method))),
            RoutingName::Cluster => Routing::Star(Box::default()),
            RoutingName::Vivaldi => {
                Routing::Star(Box::new(StarZone { is_vivaldi: true, ..StarZone::default() }))
            }
        };
        let zone = self.platform.add_zone(parent, element.span(), routing);
        if self.platform.zones[zone as usize].depth >= MAX_DEPTH {
            return Err(element.error(format!("zones may nest at most {MAX_DEPTH} deep")));
        }
        // These name hosts and links, which may come after them.
        let mut connections = Vec::new();
        for child in element.children() {
            let child = child?;
            match child.name() {
                "host" => self.host(child, zone)?,
                "router" => {
                    child.allow(&["id", "coordinates"])?;
                    child.expect_no_children()?;
                    self.vertex(child, child.text("id")?, zone, false)?;
                }
                "link" => drop(self.link(child)?),
                "zone" | "AS" => {
                    let point = self.vertex(child, child.text("id")?, zone, true)?;
                    self.zone(child, Some(point))?;
                }
                "cluster" => {
                    let point = self.vertex(child, child.text("id")?, zone, true)?;
                    self.cluster(child, Some(point))?;
                }
                "cabinet" => self.cabinet(child, zone)?,
                "backbone" => self.backbone(child, zone)?,
                "peer" => self.peer(child, zone)?,
                "route" | "zoneRoute" | "ASroute" | "bypassRoute" | "bypassZoneRoute" | "bypassASroute"
                | "host_link" => connections.push(child),
                "prop" => drop(self.known_prop(child, &[])?),
                "trace" | "trace_connect" => {}
                _ => {
                    let allowed =
                        "<host>, <router>, <link>, <route>, <zone>, <cluster>, <zoneRoute> and the like";
                    return Err(child.misplaced(element, allowed));
                }
            }
        }
        self.locate_members(zone);
        connections.into_iter().try_for_each(|child| match child.name() {
            "host_link" => self.host_link(child, zone),
            name if name.starts_with("bypass") => self.bypass(child, zone),
            _ => self.route(child, zone),
        })
    }

    pub(super) fn vertex(
        &mut self,
        element: XmlElement,
        name: &str,
        zone: u32,
        is_zone: bool,
    ) -> Result<ZoneVertex, Error> {
        let vertex = match &mut self.platform.zones[zone as usize].routing {
            Routing::Graph(graph)
                if graph.method == RoutingMethod::Floyd && graph.names.len() == MAX_FLOYD_VERTICES =>
            {
                return Err(element.error(format!(
                    "a Floyd zone may hold at most {MAX_FLOYD_VERTICES} hosts, routers and zones; use Dijkstra"
                )));
            }
            Routing::Graph(graph) => graph.add_vertex(name.into()),
            Routing::Star(star) => {
                let vertex = star.members.len() as u32;
                let gateway = (!is_zone).then_some(ZoneVertex { zone, vertex });
                star.members.push(StarMember { name: name.into(), gateway, ..StarMember::default() });
                vertex
            }
            Routing::Cluster(_) => unreachable!("a cluster holds no elements that route"),
        };
        let point = ZoneVertex { zone, vertex };
        if element.optional("coordinates", Ok)?.is_some() {
            let mut around = std::iter::successors(Some(&self.platform.zones[zone as usize]), |zone| {
                zone.parent.map(|parent| &self.platform.zones[parent.zone as usize])
            });
            if around.any(|zone| matches!(&zone.routing, Routing::Star(star) if star.is_vivaldi)) {
                self.coordinates.insert(point, element.required("coordinates", coordinates)?);
            } else {
                let what = "the attribute coordinates outside a Vivaldi zone";
                self.leave_out(what, |cause| element.error_at("coordinates", cause));
            }
        }
        self.name(element, name.into(), RouteEndpoint { point, is_zone })?;
        Ok(point)
    }

    fn host(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        let attributes = "id speed core pstate coordinates speed_file availability_file state_file";
        element.allow(&attributes.split(' ').collect::<Vec<_>>())?;
        self.make_room(element, 1, 0)?;
        let point = self.vertex(element, element.text("id")?, zone, false)?;
        let host = self.hardware(element)?;
        let host = self.add_host(host, point);
        self.host_profiles(element, host)
    }

    pub(super) fn add_host(&mut self, host: Host, point: ZoneVertex) -> HostId {
        self.platform.hosts.push(host);
        self.platform.host_points.push(point);
        HostId(self.platform.hosts.len() as u32 - 1)
    }

    /// What a host, or each host of a cluster, is made of.
    pub(super) fn hardware(&mut self, element: XmlElement) -> Result<Host, Error> {
        let speeds: Vec<f64> = element.required("speed", |list| {
            let is_bare = |speed: &str| speed.trim().ends_with(|c: char| c.is_ascii_digit());
            if list.contains(',') && list.split(',').any(is_bare) {
                return Err(
                    "a comma separates power states, each with its unit; decimals take a point".into()
                );
            }
            list.split(',').map(units::speed_or_zero).collect()
        })?;
        let speed = element.optional("pstate", |state| {
            let speed = state.trim().parse().ok().and_then(|state: usize| speeds.get(state));
            speed.ok_or_else(|| format!("the power states are 0 to {}, one for each speed", speeds.len() - 1))
        })?;
        let cores = element.optional("core", |cores| match cores.trim().parse() {
            Ok(cores) if cores > 0 => Ok(cores),
            _ => Err(format!("{cores:?} is not a number of cores")),
        })?;
        Ok(Host {
            speed: *speed.unwrap_or(&speeds[0]),
            cores: cores.unwrap_or(1),
            props: self.props(element, &["smpi/os", "smpi/ois", "smpi/or", "rankscope/self"])?,
        })
    }

    /// Returns the links for UP and DOWN.
    pub(super) fn link(&mut self, element: XmlElement) -> Result<[LinkId; 2], Error> {
        let attributes = "id bandwidth latency sharing_policy bandwidth_file latency_file state_file";
        element.allow(&attributes.split(' ').collect::<Vec<_>>())?;
        self.make_room(element, 0, 2)?;
        self.props(element, &[])?;
        let name = element.text("id")?;
        let sharing = element.optional("sharing_policy", one_of(&SHARING))?;
        let link = Link {
            bandwidth: element.required("bandwidth", units::bandwidth)?,
            latency: element.optional("latency", units::seconds)?.unwrap_or(0.0),
            is_fatpipe: sharing == Some(SharingPolicy::Fatpipe),
        };
        let halves = if sharing == Some(SharingPolicy::SplitDuplex) {
            // A route may also name one half of a split-duplex link.
            let mut half = |direction| self.add_named_link(element, format!("{name}_{direction}"), link);
            let halves = [half("UP")?, half("DOWN")?];
            self.name_link(element, name.into(), halves)?;
            halves
        } else {
            [self.add_named_link(element, name.into(), link)?; 2]
        };
        self.link_profiles(element, halves)?;
        Ok(halves)
    }

    pub(super) fn add_named_link(
        &mut self,
        element: XmlElement,
        name: String,
        link: Link,
    ) -> Result<LinkId, Error> {
        let id = self.platform.add_link(name.clone(), link);
        self.name_link(element, name, [id; 2]).map(|()| id)
    }

    fn name_link(&mut self, element: XmlElement, name: String, halves: [LinkId; 2]) -> Result<(), Error> {
        match self.links.insert(name.clone(), halves) {
            Some(_) => Err(element.error_at("id", format!("there is already a link named {name:?}"))),
            None => Ok(()),
        }
    }

    pub(super) fn named_link(&self, name: &str) -> Result<[LinkId; 2], String> {
        self.links.get(name).copied().ok_or_else(|| format!("there is no <link> named {name:?}"))
    }
}
