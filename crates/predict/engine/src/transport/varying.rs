//! Links whose bandwidth, latency or state follows a profile, and the transfers that cross them.
//!
//! When such a link changes, each flow on it is withdrawn, and what is left of it starts again as a new one.

use std::collections::BTreeMap;

use rankscope_platform::{Error, HostId, Link, LinkId, Platform, ProfileKind};
use rustc_hash::FxHashMap;

use super::paths::{NetworkPath, PathCache};
use crate::Picos;
use crate::event_queue::{EventQueue, earlier};
use crate::schedule::StepSchedule;
use crate::settings::NetworkModel;
use crate::sharing::{FlowId, SharingSolver};

pub struct VaryingLinks {
    /// All links of the platform, as they are now.
    pub links: Vec<Link>,
    schedules: Vec<(LinkId, ProfileKind, StepSchedule)>,
    /// When each of the `schedules` next has a step.
    changes: EventQueue<usize>,
    /// For each link that has a profile, whether it is on.
    is_on: FxHashMap<LinkId, bool>,
    /// By the id of the transfer.
    crossings: BTreeMap<u32, LinkCrossing>,
    /// The crossings that wait out their latency.
    idling: EventQueue<u32>,
}

/// A transfer over a varying link.
struct LinkCrossing {
    ends: (HostId, HostId),
    /// The varying links that it loads.
    links: Vec<LinkId>,
    /// The bytes that were left when its flow last started.
    volume: f64,
    /// The least bandwidth on its route when it began. As in SimGrid, it never flows faster.
    bound: f64,
    /// With its path's penalty.
    flow: Option<(FlowId, f64)>,
}

/// The parts of the network that a change of a link affects.
pub struct NetworkParts<'a> {
    pub platform: &'a Platform,
    pub model: &'a NetworkModel,
    pub sharing: &'a mut SharingSolver,
    pub paths: &'a mut PathCache,
}

impl VaryingLinks {
    /// `None` if no link has a profile.
    pub fn new(platform: &Platform) -> Option<Self> {
        let schedules =
            platform.link_profiles().map(|(link, kind, profile)| (link, kind, StepSchedule::new(profile)));
        let schedules: Vec<_> = schedules.collect();
        let mut changes = EventQueue::default();
        (0..schedules.len()).for_each(|schedule| changes.add(Picos::ZERO, schedule));
        (!schedules.is_empty()).then(|| Self {
            links: platform.links().to_vec(),
            is_on: schedules.iter().map(|&(link, ..)| (link, true)).collect(),
            schedules,
            changes,
            crossings: BTreeMap::new(),
            idling: EventQueue::default(),
        })
    }

    /// Takes charge of a transfer that will flow from `start` on, if its path has a varying link.
    pub fn admit(
        &mut self,
        id: u32,
        ends: (HostId, HostId),
        path: &NetworkPath,
        volume: f64,
        start: Picos,
    ) -> bool {
        let links: Vec<_> = path.route.iter().copied().filter(|link| self.is_on.contains_key(link)).collect();
        let bandwidths = path.route[..path.outward].iter().map(|link| self.links[link.index()].bandwidth);
        let Some(bound) = bandwidths.reduce(f64::min).filter(|_| !links.is_empty()) else { return false };
        self.crossings.insert(id, LinkCrossing { ends, links, volume, bound, flow: None });
        self.idling.add(start, id);
        true
    }

    /// Forgets a transfer that has arrived, if it is one of these.
    pub fn release(&mut self, id: u32) {
        self.crossings.remove(&id);
    }

    /// Steps of profiles count only under a transfer, so that they keep no time going.
    pub fn next_change(&self) -> Option<Picos> {
        earlier(self.idling.next_due(), self.changes.next_due().filter(|_| !self.crossings.is_empty()))
    }

    /// Brings the links up to `now`, and starts the flows that are due.
    pub fn advance(&mut self, now: Picos, parts: &mut NetworkParts) -> Result<(), Error> {
        let mut starting = Vec::new();
        while let Some(index) = self.changes.take_due(now) {
            let (link, kind, schedule) = &self.schedules[index];
            let (value, next) = schedule.at(now);
            next.into_iter().for_each(|next| self.changes.add(next, index));
            let Some(value) = value else { continue };
            for (&id, crossing) in self.crossings.iter_mut().filter(|(_, each)| each.links.contains(link)) {
                if let Some((flow, penalty)) = crossing.flow.take() {
                    crossing.volume = parts.sharing.withdraw(now, flow) / penalty;
                    starting.push(id);
                }
            }
            match kind {
                ProfileKind::Bandwidth => {
                    self.links[link.index()].bandwidth = value;
                    parts.sharing.set_capacity(link.0, value);
                }
                ProfileKind::Latency => self.links[link.index()].latency = value,
                ProfileKind::State | ProfileKind::Speed => drop(self.is_on.insert(*link, value > 0.0)),
            }
            parts.paths.forget();
        }
        starting.extend(std::iter::from_fn(|| self.idling.take_due(now)));
        for id in starting {
            let crossing = self.crossings.get_mut(&id).expect("a transfer arrives only after it has flowed");
            if let Some(&off) = crossing.links.iter().find(|link| !self.is_on[link]) {
                return Err(turned_off(parts.platform, off, now));
            }
            let path = parts.paths.find(parts.platform, &self.links, parts.model, crossing.ends)?;
            let cap = path.cap.min(crossing.bound) * path.penalty;
            let flow = parts.sharing.prepare(&path.uses, Some(cap), crossing.volume * path.penalty, id);
            parts.sharing.start(now, flow);
            crossing.flow = Some((flow, path.penalty));
        }
        Ok(())
    }
}

fn turned_off(platform: &Platform, link: LinkId, now: Picos) -> Error {
    let mut profiles = platform.link_profiles();
    let (.., profile) = profiles
        .find(|&(each, kind, _)| (each, kind) == (link, ProfileKind::State))
        .expect("only its profile turns a link off");
    let (name, seconds) = (platform.link_name(link), now.seconds());
    profile.error(format!("the link {name:?} is off at {seconds:.6} s under a message, which ends the job"))
}
