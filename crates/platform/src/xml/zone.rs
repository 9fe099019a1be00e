//! `<zone>`, with its hosts, routers and links.

use super::element::{Element, one_of};
use super::{Named, Reader, SHARING};
use crate::cluster::Sharing;
use crate::graph::{Graph, MAX_FLOYD_VERTICES, Method};
use crate::zone::{Point, Routing};
use crate::{Error, Host, Link, units};

const MAX_DEPTH: u32 = 64;

const METHODS: [(&str, Method); 5] = [
    ("Full", Method::Full),
    ("Floyd", Method::Floyd),
    ("Dijkstra", Method::Dijkstra),
    ("DijkstraCache", Method::Dijkstra),
    ("None", Method::None),
];

impl Reader {
    pub(super) fn zone(&mut self, element: Element, parent: Option<Point>) -> Result<(), Error> {
        element.allow(&["id", "routing"])?;
        element.text("id")?;
        let graph = Graph::new(element.required("routing", one_of(&METHODS))?);
        let zone = self.platform.add_zone(parent, element.span(), Routing::Graph(Box::new(graph)));
        if self.platform.zones[zone as usize].depth >= MAX_DEPTH {
            return Err(element.error(format!("zones may nest at most {MAX_DEPTH} deep")));
        }
        let mut routes = Vec::new();
        for child in element.children() {
            let child = child?;
            match child.name() {
                "host" => self.host(child, zone)?,
                "router" => {
                    child.allow(&["id", "coordinates"])?;
                    child.expect_no_children()?;
                    self.vertex(child, zone, false)?;
                }
                "link" => self.link(child)?,
                "zone" | "AS" => {
                    let point = self.vertex(child, zone, true)?;
                    self.zone(child, Some(point))?;
                }
                "cluster" => {
                    let point = self.vertex(child, zone, true)?;
                    self.cluster(child, Some(point))?;
                }
                "route" | "zoneRoute" | "ASroute" => routes.push(child),
                "prop" => drop(self.known_prop(child, &[])?),
                _ => {
                    let allowed = "<host>, <router>, <link>, <route>, <zone>, <cluster> and <zoneRoute>";
                    return Err(child.misplaced(element, allowed));
                }
            }
        }
        routes.into_iter().try_for_each(|route| self.route(route, zone))
    }

    pub(super) fn graph(&mut self, zone: u32) -> &mut Graph {
        match &mut self.platform.zones[zone as usize].routing {
            Routing::Graph(graph) => graph,
            Routing::Cluster(_) => unreachable!("a cluster holds no elements that route"),
        }
    }

    fn vertex(&mut self, element: Element, zone: u32, is_zone: bool) -> Result<Point, Error> {
        let name = element.text("id")?;
        if element.optional("coordinates", Ok)?.is_some() {
            self.leave_out("the attribute coordinates", |cause| element.error_at("coordinates", cause));
        }
        let graph = self.graph(zone);
        if graph.method == Method::Floyd && graph.names.len() == MAX_FLOYD_VERTICES {
            return Err(element.error(format!(
                "a Floyd zone may hold at most {MAX_FLOYD_VERTICES} hosts, routers and zones; use Dijkstra"
            )));
        }
        let point = Point { zone, vertex: graph.add_vertex(name.into()) };
        self.name(element, name.into(), Named { point, is_zone })?;
        Ok(point)
    }

    fn host(&mut self, element: Element, zone: u32) -> Result<(), Error> {
        element.allow(&["id", "speed", "core", "pstate", "coordinates"])?;
        self.make_room(element, 1, 0)?;
        let point = self.vertex(element, zone, false)?;
        let host = self.hardware(element)?;
        self.platform.hosts.push(host);
        self.platform.host_points.push(point);
        Ok(())
    }

    /// What a host, or each host of a cluster, is made of.
    pub(super) fn hardware(&mut self, element: Element) -> Result<Host, Error> {
        let speeds: Vec<f64> = element.required("speed", |list| {
            let is_bare = |speed: &str| speed.trim().ends_with(|c: char| c.is_ascii_digit());
            if list.contains(',') && list.split(',').any(is_bare) {
                return Err(
                    "a comma separates power states, each with its unit; decimals take a point".into()
                );
            }
            list.split(',').map(units::speed).collect()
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

    fn link(&mut self, element: Element) -> Result<(), Error> {
        element.allow(&["id", "bandwidth", "latency", "sharing_policy"])?;
        self.make_room(element, 0, 2)?;
        self.props(element, &[])?;
        let name = element.text("id")?;
        let sharing = element.optional("sharing_policy", one_of(&SHARING))?;
        let link = Link {
            bandwidth: element.required("bandwidth", units::bandwidth)?,
            latency: element.optional("latency", units::seconds)?.unwrap_or(0.0),
            is_fatpipe: sharing == Some(Sharing::Fatpipe),
        };
        let mut define = |name: String, halves: Option<_>| {
            let halves = halves.unwrap_or_else(|| [self.platform.add_link(name.clone(), link); 2]);
            match self.links.insert(name.clone(), halves) {
                Some(_) => Err(element.error_at("id", format!("there is already a link named {name:?}"))),
                None => Ok(halves[0]),
            }
        };
        // A route may also name one half of a split-duplex link.
        let halves = match sharing {
            Some(Sharing::SplitDuplex) => {
                Some([define(format!("{name}_UP"), None)?, define(format!("{name}_DOWN"), None)?])
            }
            _ => None,
        };
        define(name.into(), halves).map(drop)
    }
}
