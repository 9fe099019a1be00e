//! The attributes that name a profile's file, and `<trace>` with `<trace_connect>`.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::PlatformReader;
use super::element::{XmlElement, one_of};
use crate::error::SourceFile;
use crate::zone::ZoneVertex;
use crate::{Error, HostId, LinkId, ProfileKind, TimeProfile};

/// The profiles that have been read, by the file's name as it is written. Many hosts may share one.
pub(super) type ProfileCache = FxHashMap<(String, ProfileKind), Arc<TimeProfile>>;

const HOST_FILES: [(&str, ProfileKind); 3] = [
    ("availability_file", ProfileKind::Speed),
    ("speed_file", ProfileKind::Speed),
    ("state_file", ProfileKind::State),
];

const LINK_FILES: [(&str, ProfileKind); 3] = [
    ("bandwidth_file", ProfileKind::Bandwidth),
    ("latency_file", ProfileKind::Latency),
    ("state_file", ProfileKind::State),
];

/// With whether each is for a host.
const CONNECTIONS: [(&str, (ProfileKind, bool)); 5] = [
    ("HOST_AVAIL", (ProfileKind::State, true)),
    ("SPEED", (ProfileKind::Speed, true)),
    ("LINK_AVAIL", (ProfileKind::State, false)),
    ("BANDWIDTH", (ProfileKind::Bandwidth, false)),
    ("LATENCY", (ProfileKind::Latency, false)),
];

impl PlatformReader {
    pub(super) fn host_profiles(&mut self, element: XmlElement, host: HostId) -> Result<(), Error> {
        for (attribute, kind) in HOST_FILES {
            if let Some(profile) = self.profile_file(element, attribute, kind)? {
                self.platform.host_profiles.insert((host, kind), profile);
            }
        }
        Ok(())
    }

    pub(super) fn link_profiles(&mut self, element: XmlElement, halves: [LinkId; 2]) -> Result<(), Error> {
        for (attribute, kind) in LINK_FILES {
            if let Some(profile) = self.profile_file(element, attribute, kind)? {
                self.platform.link_profiles.extend(halves.map(|link| ((link, kind), profile.clone())));
            }
        }
        Ok(())
    }

    fn profile_file(
        &mut self,
        element: XmlElement,
        attribute: &str,
        kind: ProfileKind,
    ) -> Result<Option<Arc<TimeProfile>>, Error> {
        let Some(name) = element.optional(attribute, Ok)?.map(str::trim) else { return Ok(None) };
        let free = match self.profile_files.entry((name.into(), kind)) {
            Entry::Occupied(known) => return Ok(Some(known.get().clone())),
            Entry::Vacant(free) => free,
        };
        let place = element.place_at(attribute);
        let beside = Path::new(&element.source.path).parent().unwrap_or(Path::new(""));
        let listed = self.platform.config.iter().filter(|setting| setting.key == "path");
        let folders = [beside, Path::new("")].into_iter().chain(listed.map(|path| Path::new(&path.value)));
        let path: PathBuf =
            folders.map(|folder| folder.join(name)).find(|path| path.exists()).ok_or_else(|| {
                place.error(format!(
                    "there is no file {name:?} beside the platform or in the working directory"
                ))
            })?;
        let source = SourceFile::read(&path).map_err(|cause| place.error(cause))?;
        let profile = TimeProfile::read(&source, 0..source.text.len(), kind, None, place)?;
        Ok(Some(free.insert(profile.into()).clone()))
    }

    /// Reads the traces of the whole file, which may name hosts and links that come after them.
    pub(super) fn connect_traces(&mut self, root: XmlElement) -> Result<(), Error> {
        let all = |name| {
            let nodes = root.node.descendants().filter(move |node| node.has_tag_name(name));
            nodes.map(|node| XmlElement { node, ..root })
        };
        let mut traces = FxHashMap::default();
        for trace in all("trace") {
            trace.allow(&["id", "file", "periodicity"])?;
            match traces.entry(trace.text("id")?) {
                Entry::Vacant(free) => drop(free.insert(trace)),
                Entry::Occupied(_) => {
                    self.leave_out("a second <trace> of one id", |cause| trace.error_at("id", cause));
                }
            }
        }
        let mut hosts: Option<FxHashMap<ZoneVertex, HostId>> = None;
        for connection in all("trace_connect") {
            connection.allow(&["kind", "trace", "element"])?;
            connection.expect_no_children()?;
            let (kind, is_of_host) =
                connection.optional("kind", one_of(&CONNECTIONS))?.unwrap_or(CONNECTIONS[0].1);
            let trace = connection.required("trace", |id| {
                traces.get(id).copied().ok_or_else(|| format!("there is no <trace> with the id {id:?}"))
            })?;
            let profile = self.trace(trace, kind)?;
            if is_of_host {
                let points = self.platform.host_points.iter().copied();
                let hosts = hosts.get_or_insert_with(|| points.zip((0..).map(HostId)).collect());
                let host = connection.required("element", |name| {
                    let host = self.points.get(name).and_then(|named| hosts.get(&named.point));
                    host.copied().ok_or_else(|| format!("there is no host named {name:?}"))
                })?;
                self.platform.host_profiles.insert((host, kind), profile);
            } else {
                let halves = connection.required("element", |name| self.named_link(name))?;
                self.platform.link_profiles.extend(halves.map(|link| ((link, kind), profile.clone())));
            }
        }
        Ok(())
    }

    /// As in SimGrid, `periodicity` counts only for lines that the element itself holds.
    fn trace(&mut self, trace: XmlElement, kind: ProfileKind) -> Result<Arc<TimeProfile>, Error> {
        if let Some(profile) = self.profile_file(trace, "file", kind)? {
            return Ok(profile);
        }
        let period = trace.optional("periodicity", |text| match text.trim().starts_with('-') {
            true => Ok(0.0),
            false => crate::units::seconds(text),
        })?;
        let lines = match trace.node.children().collect::<Vec<_>>()[..] {
            [] => 0..0,
            [text] if text.is_text() => trace.offset + text.range().start..trace.offset + text.range().end,
            _ => {
                return Err(
                    trace.error("<trace> holds only lines of a time and a value; comments begin with #")
                );
            }
        };
        TimeProfile::read(trace.source, lines, kind, period, trace.place_at("id")).map(Arc::new)
    }
}
