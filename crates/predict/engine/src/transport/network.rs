//! The platform's links. A transfer idles for its route's latency, and then flows at its share of the links.

use std::sync::Arc;

use rankscope_format::{Bytes, LinkLoad, NetworkProfile};
use rankscope_platform::{Error, LinkId, Platform};

use super::paths::{NetworkPath, PathCache};
use super::varying::{NetworkParts, VaryingLinks};
use super::{HostTransfer, Transport};
use crate::Picos;
use crate::event_queue::{EventQueue, earlier};
use crate::settings::NetworkModel;
use crate::sharing::{FlowId, SharingSolver};

pub struct NetworkTransport {
    platform: Arc<Platform>,
    model: NetworkModel,
    sharing: SharingSolver,
    idling: EventQueue<FlowId>,
    /// Transfers that share no link, and so end at a known moment.
    unshared: EventQueue<u32>,
    /// By the id of the transfer.
    sizes: Vec<Bytes>,
    sent: Bytes,
    delivered: Bytes,
    paths: PathCache,
    varying: Option<VaryingLinks>,
}

impl NetworkTransport {
    pub fn new(platform: Arc<Platform>, model: NetworkModel) -> Self {
        Self {
            sharing: SharingSolver::new(platform.links().iter().map(|link| link.bandwidth)),
            paths: PathCache::new(&platform),
            varying: VaryingLinks::new(&platform),
            platform,
            model,
            idling: EventQueue::default(),
            unshared: EventQueue::default(),
            sizes: Vec::new(),
            sent: Bytes::ZERO,
            delivered: Bytes::ZERO,
        }
    }

    #[inline]
    fn follow_profiles(&mut self, now: Picos) -> Result<(), Error> {
        let Self { platform, model, sharing, paths, varying: Some(varying), .. } = self else {
            return Ok(());
        };
        varying.advance(now, &mut NetworkParts { platform, model, sharing, paths })
    }
}

impl Transport for NetworkTransport {
    fn send(
        &mut self,
        now: Picos,
        HostTransfer { id, from, to, bytes, .. }: HostTransfer,
    ) -> Result<(), Error> {
        self.follow_profiles(now)?;
        let model = &self.model;
        let links = self.varying.as_ref().map_or(self.platform.links(), |varying| &varying.links);
        let path = self.paths.find(&self.platform, links, model, (from, to))?;
        let size = bytes.0.saturating_add(model.header);
        let handicap = Some(model.handicap).filter(|it| from != to || it.within_hosts).unwrap_or_default();
        let volume = size as f64 / model.bandwidth_factor.at(size) * (1.0 + handicap.slower_by);
        path.load.messages += 1;
        path.load.bytes += bytes;
        path.load.spent += volume;

        if self.sizes.len() <= id as usize {
            self.sizes.resize(id as usize + 1, Bytes::ZERO);
        }
        self.sizes[id as usize] = bytes;
        self.sent += bytes;
        let NetworkPath { latency, cap, can_reach_cap, penalty, ref uses, .. } = *path;
        let crossings = if bytes.0 >= model.handshakes_from { 3.0 } else { 1.0 };
        let start =
            now + Picos::from_seconds(latency * model.latency_factor.at(size) + crossings * handicap.latency);
        if self.varying.as_mut().is_some_and(|varying| varying.admit(id, (from, to), path, volume, start)) {
            return Ok(());
        }
        if uses.is_empty() || size == 0 {
            self.unshared.add(start + Picos::from_seconds(volume / cap), id);
            return Ok(());
        }
        let flow = self.sharing.prepare(uses, can_reach_cap.then_some(cap * penalty), volume * penalty, id);
        self.idling.add(start, flow);
        Ok(())
    }

    fn bytes_sent(&self) -> Bytes {
        self.sent
    }

    fn bytes_delivered(&self) -> Bytes {
        self.delivered
    }

    fn next_change(&mut self) -> Option<Picos> {
        let fixed = earlier(self.idling.next_due(), self.unshared.next_due());
        earlier(
            earlier(self.sharing.next_end(), fixed),
            self.varying.as_ref().and_then(VaryingLinks::next_change),
        )
    }

    fn advance(&mut self, now: Picos, delivered: &mut Vec<u32>) -> Result<(), Error> {
        let mut deliver = |id: u32| {
            self.delivered += self.sizes[id as usize];
            self.varying.iter_mut().for_each(|varying| varying.release(id));
            delivered.push(id);
        };
        self.sharing.end_due(now, &mut deliver);
        while let Some(id) = self.unshared.take_due(now) {
            deliver(id);
        }
        while let Some(flow) = self.idling.take_due(now) {
            self.sharing.start(now, flow);
        }
        self.follow_profiles(now)
    }

    fn describe(&self, profile: &mut NetworkProfile) {
        let links = (0..).map(LinkId).zip(self.platform.links()).zip(self.paths.loads());
        profile.links.extend(links.filter(|(_, load)| load.messages > 0).map(|((id, link), load)| {
            LinkLoad {
                name: self.platform.link_name(id),
                bandwidth: link.bandwidth as u64,
                messages: load.messages,
                bytes: load.bytes,
                busy: (!link.is_fatpipe).then(|| Picos::from_seconds(load.spent / link.bandwidth).nanos()),
            }
        }));
    }
}
