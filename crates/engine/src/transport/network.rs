//! The platform's links. A transfer idles for its route's latency, and then flows at its share of the links.

use std::sync::Arc;

use rankscope_format::{Bytes, LinkLoad, NetworkProfile};
use rankscope_platform::{Error, LinkId, Platform};

use super::{Transfer, Transport};
use crate::Picos;
use crate::agenda::{Agenda, earlier};
use crate::settings::NetworkModel;
use crate::sharing::{FlowId, Sharing};

/// The load that a flow's acknowledgements put on the way back, as a share of its rate.
const CROSS_TRAFFIC: f64 = 0.05;

pub struct Network {
    platform: Arc<Platform>,
    model: NetworkModel,
    sharing: Sharing,
    idling: Agenda<FlowId>,
    /// Transfers that share no link, and so end at a known moment.
    unshared: Agenda<u32>,
    /// By the id of the transfer.
    sizes: Vec<Bytes>,
    sent: Bytes,
    delivered: Bytes,
    loads: Vec<Load>,
    route: Vec<LinkId>,
    uses: Vec<(u32, f64)>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    messages: u64,
    bytes: Bytes,
    /// The bytes of its capacity that were used up: also by headers, inefficiency and cross traffic.
    spent: f64,
}

impl Network {
    pub fn new(platform: Arc<Platform>, model: NetworkModel) -> Self {
        Self {
            sharing: Sharing::new(platform.links().iter().map(|link| link.bandwidth)),
            loads: vec![Load::default(); platform.links().len()],
            platform,
            model,
            idling: Agenda::default(),
            unshared: Agenda::default(),
            sizes: Vec::new(),
            sent: Bytes::ZERO,
            delivered: Bytes::ZERO,
            route: Vec::new(),
            uses: Vec::new(),
        }
    }
}

impl Transport for Network {
    fn send(&mut self, now: Picos, Transfer { id, from, to, bytes, .. }: Transfer) -> Result<(), Error> {
        let Self { platform, model, route, uses, loads, .. } = self;
        route.clear();
        platform.route(from, to, route)?;
        let outward = route.len();
        if model.has_cross_traffic {
            platform.route(to, from, route)?;
        }
        let size = bytes.0.saturating_add(model.header);
        let volume = size as f64 / model.bandwidth_factor.at(size);

        let (mut latency, mut slowness, mut cap) = (0.0, 0.0, f64::INFINITY);
        uses.clear();
        for (hop, id) in route.iter().enumerate() {
            let (link, load) = (platform.links()[id.index()], &mut loads[id.index()]);
            let weight = if hop < outward { 1.0 } else { CROSS_TRAFFIC };
            if hop < outward {
                (latency, slowness) = (latency + link.latency, slowness + 1.0 / link.bandwidth);
                (load.messages, load.bytes) = (load.messages + 1, load.bytes + bytes);
            }
            load.spent += weight * volume;
            if link.is_fatpipe {
                cap = cap.min(link.bandwidth / weight);
            } else if let Some(used) = uses.iter_mut().find(|used| used.0 == id.0) {
                used.1 += weight;
            } else {
                uses.push((id.0, weight));
            }
        }
        if latency > 0.0 && model.window > 0.0 {
            cap = cap.min(model.window / (2.0 * latency));
        }

        if self.sizes.len() <= id as usize {
            self.sizes.resize(id as usize + 1, Bytes::ZERO);
        }
        self.sizes[id as usize] = bytes;
        self.sent += bytes;
        let start = now + Picos::from_seconds(latency * model.latency_factor.at(size));
        if uses.is_empty() || size == 0 {
            self.unshared.add(start + Picos::from_seconds(volume / cap), id);
            return Ok(());
        }
        // A flow's rate is its level over its penalty.
        let penalty = if latency > 0.0 { latency + model.weight_s * slowness } else { 1.0 };
        let capacity = |link: u32| platform.links()[link as usize].bandwidth;
        let can_reach_cap = uses.iter().all(|&(link, weight)| cap * weight < capacity(link));
        let per_level = 1.0 / penalty;
        uses.iter_mut().for_each(|(_, weight)| *weight *= per_level);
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
        earlier(self.sharing.next_end(), earlier(self.idling.next_due(), self.unshared.next_due()))
    }

    fn advance(&mut self, now: Picos, delivered: &mut Vec<u32>) {
        let mut deliver = |id: u32| {
            self.delivered += self.sizes[id as usize];
            delivered.push(id);
        };
        self.sharing.end_due(now, &mut deliver);
        while let Some(id) = self.unshared.take_due(now) {
            deliver(id);
        }
        while let Some(flow) = self.idling.take_due(now) {
            self.sharing.start(now, flow);
        }
    }

    fn describe(&self, profile: &mut NetworkProfile) {
        let links = (0..).map(LinkId).zip(self.platform.links()).zip(&self.loads);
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
