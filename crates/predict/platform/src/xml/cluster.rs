//! `<cluster>`.

use super::element::{XmlElement, one_of};
use super::{PlatformReader, RouteEndpoint, SHARING};
use crate::cluster::{ClusterDescription, ClusterTopology, Dragonfly, FatTree, SharingPolicy, Torus};
use crate::zone::ZoneVertex;
use crate::{Error, Link, MAX_HOSTS, units};

const ATTRIBUTES: &str = "id prefix suffix radical speed core bw lat sharing_policy topology topo_parameters \
                          bb_bw bb_lat bb_sharing_policy router_id limiter_link loopback_bw loopback_lat";

#[derive(Clone, Copy)]
enum TopologyShape {
    Flat,
    FatTree,
    Torus,
    Dragonfly,
}

const SHAPES: [(&str, TopologyShape); 4] = [
    ("FLAT", TopologyShape::Flat),
    ("FAT_TREE", TopologyShape::FatTree),
    ("TORUS", TopologyShape::Torus),
    ("DRAGONFLY", TopologyShape::Dragonfly),
];

impl PlatformReader {
    pub(super) fn cluster(&mut self, element: XmlElement, parent: Option<ZoneVertex>) -> Result<(), Error> {
        element.allow(&ATTRIBUTES.split(' ').collect::<Vec<_>>())?;
        let design = self.design(element)?;
        self.make_room(element, design.hosts(), design.link_counts().iter().sum())?;
        let host = self.hardware(element)?;

        let zone = self.platform.zones.len() as u32;
        let named = |vertex| RouteEndpoint { point: ZoneVertex { zone, vertex }, is_zone: false };
        self.points.reserve(design.numbers.len());
        for vertex in 0..design.hosts() {
            self.name(element, design.host_name(vertex), named(vertex))?;
        }
        if let ClusterTopology::Flat = design.topology {
            let usual = || format!("{}{}_router{}", design.prefix, design.id, design.suffix);
            let router = element.optional("router_id", Ok)?.map_or_else(usual, String::from);
            self.name(element, router, named(design.hosts()))?;
        }
        self.platform.add_cluster(parent, element.span(), design, &host);
        Ok(())
    }

    fn design(&mut self, element: XmlElement) -> Result<ClusterDescription, Error> {
        let topology = self.topology(element)?;
        let mut numbers = element.required("radical", radical)?;
        if let Some(needed) = topology.hosts() {
            let cause = format!("the topology has {needed} hosts, and the radical names {}", numbers.len());
            if numbers.len() < needed as usize {
                return Err(element.error_at("radical", cause));
            } else if numbers.len() > needed as usize {
                self.platform.warnings.push(element.error_at("radical", cause + "; the rest are left out"));
                numbers.truncate(needed as usize);
            }
        }
        let is_flat = matches!(topology, ClusterTopology::Flat);
        let unused: &[&str] = match is_flat {
            true => &["topo_parameters"],
            false => &["bb_bw", "bb_lat", "bb_sharing_policy", "router_id"],
        };
        for name in unused {
            if element.optional(name, Ok)?.is_some() {
                let what =
                    format!("{name} on a cluster that is {}", if is_flat { "FLAT" } else { "not FLAT" });
                self.leave_out(&what, |cause| element.error_at(name, cause));
            }
        }
        let is_fatpipe =
            element.optional("bb_sharing_policy", one_of(&[("SHARED", false), ("FATPIPE", true)]))?;
        Ok(ClusterDescription {
            id: element.text("id")?.into(),
            prefix: element.text("prefix")?.into(),
            suffix: element.text("suffix")?.into(),
            numbers,
            bandwidth: element.required("bw", units::bandwidth)?,
            latency: element.required("lat", units::seconds)?,
            sharing: element
                .optional("sharing_policy", one_of(&SHARING))?
                .unwrap_or(SharingPolicy::SplitDuplex),
            backbone: extra_link(element, "bb_bw", "bb_lat", is_fatpipe.unwrap_or(false))?
                .filter(|_| is_flat),
            limiter: element.optional("limiter_link", units::bandwidth_or_zero)?.filter(|limit| *limit > 0.0),
            loopback: extra_link(element, "loopback_bw", "loopback_lat", true)?,
            // A torus has no switch to turn round at.
            takes_default_loopback: matches!(topology, ClusterTopology::Torus(_)),
            topology,
        })
    }

    fn topology(&mut self, element: XmlElement) -> Result<ClusterTopology, Error> {
        let parameters = "topo_parameters";
        Ok(match element.optional("topology", one_of(&SHAPES))?.unwrap_or(TopologyShape::Flat) {
            TopologyShape::Flat => ClusterTopology::Flat,
            TopologyShape::FatTree => {
                let tree = element.required(parameters, |text| FatTree::parse(text, self.fat_tree_hosts))?;
                self.fat_tree_hosts += tree.hosts();
                ClusterTopology::FatTree(tree)
            }
            TopologyShape::Torus => ClusterTopology::Torus(element.required(parameters, Torus::parse)?),
            TopologyShape::Dragonfly => {
                ClusterTopology::Dragonfly(element.required(parameters, Dragonfly::parse)?)
            }
        })
    }
}

/// A backbone or a loopback, which exists if it has a bandwidth.
fn extra_link(
    element: XmlElement,
    bandwidth: &str,
    latency: &str,
    is_fatpipe: bool,
) -> Result<Option<Link>, Error> {
    let link = Link {
        bandwidth: element.optional(bandwidth, units::bandwidth_or_zero)?.unwrap_or(0.0),
        latency: element.optional(latency, units::seconds)?.unwrap_or(0.0),
        is_fatpipe,
    };
    if link.bandwidth == 0.0 && link.latency > 0.0 {
        return Err(element.error_at(latency, format!("{latency} needs a {bandwidth} above zero")));
    }
    Ok((link.bandwidth > 0.0).then_some(link))
}

/// Reads a list such as `0-15,20,30-31`.
pub(super) fn radical(text: &str) -> Result<Vec<u32>, String> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
            (Ok(first), Ok(last)) if first <= last => {
                if numbers.len() + (last - first) as usize >= MAX_HOSTS as usize {
                    return Err(format!("this is more than the limit of {MAX_HOSTS} hosts"));
                }
                numbers.extend(first..=last);
            }
            _ => return Err(format!("{range:?} is not a number or a rising range, as in 0-15,20")),
        }
    }
    Ok(numbers)
}
