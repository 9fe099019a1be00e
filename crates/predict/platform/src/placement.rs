//! Which host each rank runs on.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::error::SourceFile;
use crate::{Error, HostId, Platform};

/// The host of each rank. Ranks take a hostfile's slots in order, or else the platform's hosts, and start
/// again from the first when they run out.
pub fn place(platform: &Platform, ranks: u32, hostfile: Option<&Path>) -> Result<Vec<HostId>, Error> {
    let placement = fill_slots(platform, ranks, hostfile)?;
    match placement.iter().find(|host| platform.hosts()[host.index()].speed == 0.0) {
        Some(&host) => Err(platform.error_in_zone(
            platform.host_points[host.index()],
            format!("the host {:?} has a speed of 0, so it can run no rank", platform.host_name(host)),
        )),
        None => Ok(placement),
    }
}

fn fill_slots(platform: &Platform, ranks: u32, hostfile: Option<&Path>) -> Result<Vec<HostId>, Error> {
    let hosts = (0..platform.hosts().len() as u32).map(HostId);
    let Some(path) = hostfile else { return Ok(hosts.cycle().take(ranks as usize).collect()) };
    let source = SourceFile::read(path)?;
    let names = HostNames::new(hosts.map(|host| (platform.host_name(host), host)));

    let mut entries = Vec::new();
    for (line, place) in source.lines(0..source.text.len(), &['#']) {
        entries
            .push((HostfileLine::parse(line, &names, platform).map_err(|cause| place.error(cause))?, place));
    }
    if entries.iter().all(|(entry, _)| entry.slots == 0) {
        return Err(Error::new(format!("the hostfile {} gives no host a slot", source.path)));
    }
    entries.retain(|(entry, _)| entry.slots > 0);

    let mut placement = Vec::with_capacity(ranks as usize);
    for (turn, (entry, place)) in entries.iter().cycle().enumerate() {
        let taken = entry.slots.min(ranks - placement.len() as u32);
        if taken == 0 {
            break;
        }
        let so_far = (turn / entries.len()) as u64 * u64::from(entry.slots) + u64::from(taken);
        if entry.max_slots.is_some_and(|most| so_far > most.into()) {
            return Err(place.error(format!("{ranks} ranks would put more than max_slots on this host")));
        }
        placement.extend(std::iter::repeat_n(entry.host, taken as usize));
    }
    Ok(placement)
}

struct HostNames {
    exact: FxHashMap<String, HostId>,
    /// None where several hosts differ only in case.
    lower_case: FxHashMap<String, Option<HostId>>,
}

impl HostNames {
    fn new(hosts: impl Iterator<Item = (String, HostId)>) -> Self {
        let mut names = Self { exact: FxHashMap::default(), lower_case: FxHashMap::default() };
        for (name, host) in hosts {
            names
                .lower_case
                .entry(name.to_lowercase())
                .and_modify(|other| *other = None)
                .or_insert(Some(host));
            names.exact.insert(name, host);
        }
        names
    }

    fn find(&self, name: &str) -> Option<HostId> {
        self.exact.get(name).copied().or_else(|| *self.lower_case.get(&name.to_lowercase())?)
    }
}

/// A line of a hostfile.
struct HostfileLine {
    host: HostId,
    slots: u32,
    max_slots: Option<u32>,
}

impl HostfileLine {
    fn parse(line: &str, names: &HostNames, platform: &Platform) -> Result<Self, String> {
        // A platform's names may hold any character.
        if let Some(host) = names.find(line) {
            return Ok(Self { host, slots: 1, max_slots: None });
        }
        let (name, rest) =
            line.split_at(line.find(|c: char| c == ':' || c.is_whitespace()).unwrap_or(line.len()));
        let host = names.find(name).ok_or_else(|| {
            let [first, last] =
                [0, platform.hosts().len() as u32 - 1].map(|host| platform.host_name(HostId(host)));
            format!("the platform has no host {name:?}; its hosts go from {first:?} to {last:?}")
        })?;
        let rest = rest.replace('=', " = ").replace(':', " slots = ");
        let (mut slots, mut max_slots) = (None, None);
        for words in rest.split_whitespace().collect::<Vec<_>>().chunks(3) {
            let &[key, "=", count] = words else {
                return Err("expected NAME, NAME:COUNT or NAME slots=COUNT".into());
            };
            let field = match key.to_ascii_lowercase().as_str() {
                "slots" | "cpu" | "count" => &mut slots,
                "max_slots" | "max-slots" => &mut max_slots,
                _ => return Err(format!("{key:?} is not modelled: a host may have slots and max_slots")),
            };
            let count = count.parse::<u32>().map_err(|_| format!("{count:?} is not a number of slots"))?;
            if field.replace(count).is_some() {
                return Err("the number of slots is given twice".into());
            }
        }
        Ok(Self { host, slots: slots.or(max_slots).unwrap_or(1), max_slots })
    }
}
