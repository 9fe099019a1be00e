//! A machine to predict on: its hosts, its links, the route between any two hosts, and where ranks go.
//!
//! A platform is a tree of zones, read from SimGrid's XML. A zone is a cluster, whose routes are computed
//! from the hosts' numbers, a graph of listed routes, or a star.
//!
//! ```
//! use rankscope_platform::{Platform, place};
//!
//! let platform = Platform::plain(4, 1, 2e-6, 25e9);
//! let hosts = place(&platform, 4, None)?;
//! let mut route = Vec::new();
//! platform.route(hosts[0], hosts[3], &mut route)?;
//! let latency: f64 = route.iter().map(|link| platform.links()[link.index()].latency).sum();
//! assert_eq!(latency, 2e-6);
//! # Ok::<(), rankscope_platform::Error>(())
//! ```

#![forbid(unsafe_code)]

mod cluster;
mod error;
mod graph;
mod placement;
mod profile;
mod setting;
mod star;
pub mod units;
mod xml;
mod zone;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, ClusterDescription, ClusterTopology, SharingPolicy};
pub use crate::error::Error;
use crate::error::SourceFile;
pub use crate::placement::place;
pub use crate::profile::{ProfileKind, TimeProfile};
pub use crate::setting::Setting;
use crate::zone::{BypassRoute, MissingRoute, Routing, Zone, ZoneVertex};

/// The most hosts that a platform file may describe.
pub const MAX_HOSTS: u32 = 1 << 22;
/// The most links that a platform file may describe.
pub const MAX_LINKS: u32 = 1 << 25;

/// A host's place in [`Platform::hosts`], which is the order of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u32);

impl HostId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A link's place in [`Platform::links`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u32);

impl LinkId {
    /// What carries a host's messages to itself, where the platform gives nothing else.
    const LOOPBACK: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Host {
    /// Of one core, in flop/s.
    pub speed: f64,
    pub cores: u32,
    /// Its own `smpi/os`, `smpi/ois`, `smpi/or` and `rankscope/self`. A cluster's hosts share one allocation.
    pub props: Arc<[Setting]>,
}

/// One capacity. A split-duplex cable is two links.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// In bytes a second.
    pub bandwidth: f64,
    /// In seconds.
    pub latency: f64,
    /// Whether each flow has the whole bandwidth.
    pub is_fatpipe: bool,
}

#[derive(Clone, Debug)]
enum LinkNames {
    One(String),
    /// The links of the cluster that is this zone.
    Cluster(u32),
}

#[derive(Clone, Debug)]
pub struct Platform {
    /// For errors that show only when a route is asked for.
    source: Option<Arc<SourceFile>>,
    config: Vec<Setting>,
    warnings: Vec<Error>,
    hosts: Vec<Host>,
    host_points: Vec<ZoneVertex>,
    links: Vec<Link>,
    /// Each entry names the links from its own up to the next entry's.
    link_names: Vec<(LinkId, LinkNames)>,
    zones: Vec<Zone>,
    /// By the zone that lists it, its source and its destination.
    bypasses: FxHashMap<(u32, ZoneVertex, ZoneVertex), BypassRoute>,
    host_profiles: BTreeMap<(HostId, ProfileKind), Arc<TimeProfile>>,
    link_profiles: BTreeMap<(LinkId, ProfileKind), Arc<TimeProfile>>,
}

impl Platform {
    /// Reads a file of SimGrid's XML. Show the user its [`warnings`](Self::warnings).
    pub fn read(path: &Path) -> Result<Self, Error> {
        xml::read(SourceFile::read(path)?)
    }

    /// Hosts of 1 Gflop/s a core on one switch, with exactly this latency and bandwidth between any two.
    /// Inside a host, messages take the default loopback, which is made no slower than the network.
    pub fn plain(hosts: u32, cores: u32, latency: f64, bandwidth: f64) -> Self {
        let mut platform = Self::empty(None);
        let loopback = &mut platform.links[LinkId::LOOPBACK.index()];
        loopback.bandwidth = loopback.bandwidth.max(bandwidth);
        let design = ClusterDescription {
            id: "plain".into(),
            prefix: "host".into(),
            suffix: String::new(),
            numbers: (0..hosts).collect(),
            topology: ClusterTopology::Flat,
            bandwidth,
            latency: latency / 2.0,
            sharing: SharingPolicy::SplitDuplex,
            backbone: None,
            limiter: None,
            loopback: None,
            takes_default_loopback: true,
        };
        platform.add_cluster(None, 0..0, design, &Host { speed: 1e9, cores, props: Arc::new([]) });
        platform
    }

    /// The `prop`s of the file's `config`, in order. Their keys and values are for the caller to check.
    pub fn config(&self) -> &[Setting] {
        &self.config
    }

    /// What the file holds that has no bearing on time and is left out, such as a disk.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    pub fn host_name(&self, host: HostId) -> String {
        self.point_name(self.host_points[host.index()])
    }

    /// How a host's speed or state changes over time, if it does.
    pub fn host_profile(&self, host: HostId, kind: ProfileKind) -> Option<&TimeProfile> {
        self.host_profiles.get(&(host, kind)).map(|profile| &**profile)
    }

    /// How links change over time.
    pub fn link_profiles(&self) -> impl Iterator<Item = (LinkId, ProfileKind, &TimeProfile)> {
        self.link_profiles.iter().map(|(&(link, kind), profile)| (link, kind, &**profile))
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    pub fn link_name(&self, link: LinkId) -> String {
        let entry = self.link_names.partition_point(|(first, _)| *first <= link) - 1;
        match &self.link_names[entry].1 {
            LinkNames::One(name) => name.clone(),
            LinkNames::Cluster(zone) => match &self.zones[*zone as usize].routing {
                Routing::Cluster(cluster) => cluster.link_name(link),
                _ => unreachable!("only clusters name links in bulk"),
            },
        }
    }

    /// Changes the default loopback. A cluster's own loopbacks and listed routes stay as they are.
    pub fn set_loopback(&mut self, bandwidth: f64, latency: f64) {
        self.links[LinkId::LOOPBACK.index()] = Link { bandwidth, latency, is_fatpipe: true };
    }

    /// Appends the links from one host to another, or to itself. Returns the seconds of latency that Vivaldi
    /// coordinates add to theirs. Without any, there is at least one link.
    #[inline]
    pub fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> Result<f64, Error> {
        let (start, first, last) =
            (links.len(), self.host_points[from.index()], self.host_points[to.index()]);
        let gap = match self.connect(first, last, links) {
            Ok(distance) if links.len() > start || distance > 0.0 => return Ok(distance),
            Ok(_) if from == to => {
                links.push(LinkId::LOOPBACK);
                return Ok(0.0);
            }
            Ok(_) => MissingRoute(first, last),
            Err(gap) => gap,
        };
        links.truncate(start);
        Err(self.explain(from, to, gap))
    }

    fn empty(source: Option<Arc<SourceFile>>) -> Self {
        let mut platform = Self {
            source,
            config: Vec::new(),
            warnings: Vec::new(),
            hosts: Vec::new(),
            host_points: Vec::new(),
            links: Vec::new(),
            link_names: Vec::new(),
            zones: Vec::new(),
            bypasses: FxHashMap::default(),
            host_profiles: BTreeMap::new(),
            link_profiles: BTreeMap::new(),
        };
        platform.add_link("loopback".into(), Link { bandwidth: 1e10, latency: 0.0, is_fatpipe: true });
        platform
    }

    fn add_link(&mut self, name: String, link: Link) -> LinkId {
        let id = LinkId(self.links.len() as u32);
        self.links.push(link);
        self.link_names.push((id, LinkNames::One(name)));
        id
    }

    /// Returns the number of the new zone.
    fn add_cluster(
        &mut self,
        parent: Option<ZoneVertex>,
        span: Range<usize>,
        design: ClusterDescription,
        host: &Host,
    ) -> u32 {
        let zone = self.zones.len() as u32;
        for vertex in 0..design.hosts() {
            self.hosts.push(host.clone());
            self.host_points.push(ZoneVertex { zone, vertex });
        }
        self.link_names.push((LinkId(self.links.len() as u32), LinkNames::Cluster(zone)));
        let cluster = Cluster::build(design, &mut self.links);
        self.add_zone(parent, span, Routing::Cluster(Box::new(cluster)))
    }
}
