//! A platform with ranks placed on it.

use std::sync::Arc;

use rankscope_format::{RunWriter, WorldRank};
use rankscope_platform::{HostId, Platform, Setting};

use crate::Settings;
use crate::settings::Overheads;

#[derive(Clone, Debug)]
pub struct Machine {
    pub platform: Arc<Platform>,
    /// By world rank.
    pub hosts: Vec<HostId>,
    pub settings: Settings,
}

/// What the engine needs to know of a rank's place.
pub(crate) struct Placed {
    pub host: HostId,
    /// Whether its host has more ranks than cores.
    pub shares_cores: bool,
    pub overheads: Arc<Overheads>,
}

impl Machine {
    /// A core for each rank, and a network that takes no time and holds no sender up.
    pub fn ideal(ranks: u32) -> Self {
        let (platform, hosts) = (Platform::plain(1, ranks, 0.0, 1.0).into(), vec![HostId(0); ranks as usize]);
        Self { platform, hosts, settings: Settings::ideal() }
    }

    /// Of the core that a rank runs on, in flop/s.
    pub fn speed(&self, rank: WorldRank) -> f64 {
        self.platform.hosts()[self.hosts[rank.index()].index()].speed
    }

    /// By host: whether it has more ranks than cores.
    pub fn crowded_hosts(&self) -> Vec<bool> {
        let mut guests = vec![0; self.platform.hosts().len()];
        self.hosts.iter().for_each(|host| guests[host.index()] += 1);
        guests.into_iter().zip(self.platform.hosts()).map(|(guests, host)| guests > host.cores).collect()
    }

    /// Gives each rank of a run its host. All read one clock.
    pub fn place_ranks(&self, writer: &mut RunWriter) {
        for (rank, &host) in (0..).map(WorldRank).zip(&self.hosts) {
            writer.place(rank, &self.platform.host_name(host), 0);
        }
    }

    pub(crate) fn placed(&self) -> Vec<Placed> {
        let crowded = self.crowded_hosts();
        let mut last: Option<(&Arc<[Setting]>, Arc<Overheads>)> = None;
        let place = |&id: &HostId| {
            let host = &self.platform.hosts()[id.index()];
            last.take_if(|(props, _)| !Arc::ptr_eq(props, &host.props));
            let (_, overheads) = last.get_or_insert_with(|| {
                // `Settings::read` has refused props that cannot be read.
                (&host.props, self.settings.overheads.with(&host.props).unwrap_or_default().into())
            });
            Placed { host: id, shares_cores: crowded[id.index()], overheads: overheads.clone() }
        };
        self.hosts.iter().map(place).collect()
    }
}
