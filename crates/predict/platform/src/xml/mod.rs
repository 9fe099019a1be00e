//! Reads SimGrid's platform XML.
//!
//! Nothing is passed over in silence. What would change a prediction is refused, and what would not, such as
//! a disk, gets one warning for its kind.

mod cluster;
mod element;
mod profile;
mod route;
mod star;
mod zone;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use roxmltree::{Document, ParsingOptions};
use rustc_hash::{FxHashMap, FxHashSet};

use self::element::XmlElement;
use self::profile::ProfileCache;
use crate::cluster::SharingPolicy;
use crate::error::SourceFile;
use crate::zone::ZoneVertex;
use crate::{Error, LinkId, MAX_HOSTS, MAX_LINKS, Platform, Setting};

const MAX_WARNINGS: usize = 20;

const SHARING: [(&str, SharingPolicy); 4] = [
    ("SHARED", SharingPolicy::Shared),
    ("SPLITDUPLEX", SharingPolicy::SplitDuplex),
    ("FULLDUPLEX", SharingPolicy::SplitDuplex),
    ("FATPIPE", SharingPolicy::Fatpipe),
];

pub(crate) fn read(source: Arc<SourceFile>) -> Result<Platform, Error> {
    let text = source.text.trim_start();
    let offset = source.text.len() - text.len();
    if text.is_empty() {
        return Err(Error::new(format!("the platform file {} is empty", source.path)));
    }
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document =
        Document::parse_with_options(text, options).map_err(|error| malformed(&source, offset, &error))?;
    let mut reader = PlatformReader {
        platform: Platform::empty(Some(Arc::clone(&source))),
        points: FxHashMap::default(),
        links: FxHashMap::default(),
        warned: FxHashSet::default(),
        fat_tree_hosts: 0,
        coordinates: FxHashMap::default(),
        profile_files: ProfileCache::default(),
    };
    reader.root(XmlElement { node: document.root_element(), source: &source, offset })?;
    Ok(reader.platform)
}

fn malformed(source: &Arc<SourceFile>, offset: usize, error: &roxmltree::Error) -> Error {
    use roxmltree::Error::{NoRootNode, UnclosedRootNode, UnexpectedEndOfStream};
    let text = source.text[offset..].trim_end();
    let position = error.pos();
    let start = if matches!(error, NoRootNode | UnclosedRootNode | UnexpectedEndOfStream) {
        text.len()
    } else {
        let line: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
        text[line..].char_indices().nth(position.col as usize - 1).map_or(text.len(), |(at, _)| line + at)
    };
    let cause = error.to_string().replace(&format!(" at {position}"), "");
    source.at(offset + start..offset + start).error(format!("this is not well-formed XML: {cause}"))
}

/// What a name in a route stands for.
#[derive(Clone, Copy)]
struct RouteEndpoint {
    point: ZoneVertex,
    is_zone: bool,
}

struct PlatformReader {
    platform: Platform,
    /// Hosts, routers and inner zones, which share one set of names.
    points: FxHashMap<String, RouteEndpoint>,
    /// The links for UP and DOWN, which are one unless it is split-duplex.
    links: FxHashMap<String, [LinkId; 2]>,
    warned: FxHashSet<String>,
    fat_tree_hosts: u32,
    /// Of the hosts and routers in Vivaldi zones, at any depth.
    coordinates: FxHashMap<ZoneVertex, [f64; 3]>,
    profile_files: ProfileCache,
}

impl PlatformReader {
    fn root(&mut self, root: XmlElement) -> Result<(), Error> {
        if root.name() != "platform" {
            return Err(root.error("expected <platform>, the root of a SimGrid platform file"));
        }
        root.allow(&["version"])?;
        root.required("version", |version| match version.trim().parse() {
            Ok(4.0..=4.1) => Ok(()),
            _ => Err(format!(
                "version {version:?} is not 4 or 4.1; SimGrid's simgrid_update_xml converts older files"
            )),
        })?;
        for child in root.children() {
            let child = child?;
            match child.name() {
                "config" => self.config(child)?,
                "zone" | "AS" | "cluster" if !self.platform.zones.is_empty() => {
                    return Err(
                        child.error("a platform has one outermost zone or cluster; put these in a <zone>")
                    );
                }
                "zone" | "AS" => self.zone(child, None)?,
                "cluster" => self.cluster(child, None)?,
                "trace" | "trace_connect" => {}
                _ => return Err(child.misplaced(root, "<config>, and a <zone> or a <cluster>")),
            }
        }
        if self.platform.hosts.is_empty() {
            return Err(root.error("the platform has no hosts"));
        }
        self.connect_traces(root)
    }

    fn config(&mut self, config: XmlElement) -> Result<(), Error> {
        config.allow(&["id"])?;
        for child in config.children() {
            match child? {
                child if child.name() == "prop" => self.platform.config.push(prop(child)?),
                child => return Err(child.misplaced(config, "<prop>")),
            }
        }
        Ok(())
    }

    /// Reads the children of a host, a cluster or a link, and returns the props with these keys.
    fn props(&mut self, owner: XmlElement, keys: &[&str]) -> Result<Arc<[Setting]>, Error> {
        let mut props = Vec::new();
        for child in owner.children() {
            let child = child?;
            match child.name() {
                "prop" => props.extend(self.known_prop(child, keys)?),
                "disk" if owner.name() == "host" => self.leave_out("<disk>", |cause| child.error(cause)),
                _ => return Err(child.misplaced(owner, "<prop>")),
            }
        }
        Ok(props.into())
    }

    fn known_prop(&mut self, element: XmlElement, keys: &[&str]) -> Result<Option<Setting>, Error> {
        let setting = prop(element)?;
        if keys.contains(&setting.key.as_str()) {
            return Ok(Some(setting));
        }
        self.leave_out(&format!("the prop {:?}", setting.key), |cause| element.error_at("id", cause));
        Ok(None)
    }

    /// Warns of the first of each kind.
    fn leave_out(&mut self, what: &str, locate: impl FnOnce(String) -> Error) {
        if self.warned.len() > MAX_WARNINGS || !self.warned.insert(what.into()) {
            return;
        }
        let more = if self.warned.len() > MAX_WARNINGS { "; there may be more of the kind" } else { "" };
        self.platform.warnings.push(locate(format!("{what} is not modelled and has no effect{more}")));
    }

    fn name(&mut self, element: XmlElement, name: String, named: RouteEndpoint) -> Result<(), Error> {
        match self.points.entry(name) {
            Entry::Occupied(taken) => {
                Err(element.error(format!("there is already a host, router or zone named {:?}", taken.key())))
            }
            Entry::Vacant(free) => {
                free.insert(named);
                Ok(())
            }
        }
    }

    fn make_room(&self, element: XmlElement, hosts: u32, links: u64) -> Result<(), Error> {
        if self.platform.hosts.len() + hosts as usize > MAX_HOSTS as usize {
            Err(element.error(format!("this takes the platform past the limit of {MAX_HOSTS} hosts")))
        } else if self.platform.links.len() as u64 + links > MAX_LINKS.into() {
            Err(element.error(format!("this takes the platform past the limit of {MAX_LINKS} links")))
        } else {
            Ok(())
        }
    }
}

fn prop(element: XmlElement) -> Result<Setting, Error> {
    element.allow(&["id", "value"])?;
    element.expect_no_children()?;
    let (key, value) = (element.text("id")?.trim().into(), element.text("value")?.trim().into());
    Ok(Setting { key, value, place: Some(element.place()) })
}
