//! What a route means for a transfer, and what the transfers have put on each link. Recent routes are remembered.

use rankscope_format::Bytes;
use rankscope_platform::{Error, HostId, Link, LinkId, Platform};

use crate::settings::NetworkModel;

/// The load that a flow's acknowledgements put on the way back, as a share of its rate.
const CROSS_TRAFFIC: f64 = 0.05;
/// The logarithm of how many paths are remembered. More would leave the processor's cache.
const BITS: u32 = 10;

#[derive(Clone, Copy, Default)]
pub struct PathLoad {
    pub messages: u64,
    pub bytes: Bytes,
    /// The bytes of capacity that were used up: also by headers, inefficiency and cross traffic.
    pub spent: f64,
}

#[derive(Clone, Default)]
pub struct NetworkPath {
    ends: Option<(HostId, HostId)>,
    /// The way there, in the first `outward` links, and then that of the acknowledgements.
    pub route: Vec<LinkId>,
    pub outward: usize,
    pub latency: f64,
    /// The highest rate, whatever else flows.
    pub cap: f64,
    /// Whether the shared links alone would allow more.
    pub can_reach_cap: bool,
    /// A flow's rate is its level over its penalty.
    pub penalty: f64,
    /// The shared links, each with the load of a level of 1.
    pub uses: Vec<(u32, f64)>,
    /// What it has carried that is not yet in its links' loads.
    pub load: PathLoad,
}

pub struct PathCache {
    recent: Vec<NetworkPath>,
    loads: Vec<PathLoad>,
}

impl PathCache {
    pub fn new(platform: &Platform) -> Self {
        Self {
            recent: vec![NetworkPath::default(); 1 << BITS],
            loads: vec![PathLoad::default(); platform.links().len()],
        }
    }

    /// `links` are the platform's as they are now.
    #[inline]
    pub fn find(
        &mut self,
        platform: &Platform,
        links: &[Link],
        model: &NetworkModel,
        (from, to): (HostId, HostId),
    ) -> Result<&mut NetworkPath, Error> {
        let hash = (u64::from(from.0) << 32 | u64::from(to.0)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let path = &mut self.recent[(hash >> (u64::BITS - BITS)) as usize];
        if path.ends != Some((from, to)) {
            path.charge(&mut self.loads);
            (path.ends, path.load) = Default::default();
            path.follow(platform, links, model, (from, to))?;
        }
        Ok(path)
    }

    /// Has every path worked out anew, as a link has changed.
    pub fn forget(&mut self) {
        self.recent.iter_mut().for_each(|path| path.ends = None);
    }

    /// By link.
    pub fn loads(&self) -> Vec<PathLoad> {
        let mut loads = self.loads.clone();
        self.recent.iter().for_each(|path| path.charge(&mut loads));
        loads
    }
}

impl NetworkPath {
    fn follow(
        &mut self,
        platform: &Platform,
        links: &[Link],
        model: &NetworkModel,
        (from, to): (HostId, HostId),
    ) -> Result<(), Error> {
        let Self { route, uses, .. } = self;
        route.clear();
        let mut latency = platform.route(from, to, route)?;
        self.outward = route.len();
        if model.has_cross_traffic {
            // Where there is no way back, the acknowledgements load nothing.
            platform.route(to, from, route).ok();
        }
        let (mut slowness, mut cap) = (0.0, f64::INFINITY);
        uses.clear();
        for (hop, id) in route.iter().enumerate() {
            let link = links[id.index()];
            let weight = if hop < self.outward { 1.0 } else { CROSS_TRAFFIC };
            if hop < self.outward {
                (latency, slowness) = (latency + link.latency, slowness + 1.0 / link.bandwidth);
            }
            if link.is_fatpipe {
                cap = cap.min(link.bandwidth / weight);
            } else if let Some(used) = uses.iter_mut().find(|used| used.0 == id.0) {
                used.1 += weight;
            } else {
                uses.push((id.0, weight));
            }
        }
        if latency > 0.0 && model.window > 0.0 && self.outward > 0 {
            cap = cap.min(model.window / (2.0 * latency));
        }
        let capacity = |link: u32| links[link as usize].bandwidth;
        self.can_reach_cap = uses.iter().all(|&(link, weight)| cap * weight < capacity(link));
        self.penalty = if latency > 0.0 { latency + model.weight_s * slowness } else { 1.0 };
        let per_level = 1.0 / self.penalty;
        uses.iter_mut().for_each(|(_, weight)| *weight *= per_level);
        (self.ends, self.latency, self.cap) = (Some((from, to)), latency, cap);
        Ok(())
    }

    fn charge(&self, loads: &mut [PathLoad]) {
        let PathLoad { messages, bytes, spent } = self.load;
        for (hop, id) in self.route.iter().enumerate() {
            let load = &mut loads[id.index()];
            if hop < self.outward {
                (load.messages, load.bytes) = (load.messages + messages, load.bytes + bytes);
            }
            load.spent += if hop < self.outward { spent } else { CROSS_TRAFFIC * spent };
        }
    }
}
