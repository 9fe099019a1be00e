//! A platform with ranks placed on it.

use std::sync::Arc;

use rankscope_format::{RunWriter, WorldRank};
use rankscope_platform::{Error, HostId, Platform, ProfileKind, Setting};

use crate::settings::Overheads;
use crate::{ModelSettings, Picos};

#[derive(Clone, Debug)]
pub struct Machine {
    pub platform: Arc<Platform>,
    /// By world rank.
    pub hosts: Vec<HostId>,
    pub settings: ModelSettings,
}

/// What the engine needs to know of a rank's place.
pub(crate) struct RankPlacement {
    pub host: HostId,
    /// As [`Machine::varying_paces`].
    pub pace_varies: bool,
    pub overheads: Arc<Overheads>,
}

impl Machine {
    /// A core for each rank, and a network that takes no time and holds no sender up.
    pub fn ideal(ranks: u32) -> Self {
        let (platform, hosts) = (Platform::plain(1, ranks, 0.0, 1.0).into(), vec![HostId(0); ranks as usize]);
        Self { platform, hosts, settings: ModelSettings::ideal() }
    }

    /// Whether this is [`Self::ideal`], which stands for the original's own processors.
    pub fn is_ideal(&self) -> bool {
        self.settings.network.is_none()
    }

    /// The latency in seconds and the bandwidth in bytes a second from the first rank's host to that of the next rank
    /// on another, or else to itself. They are those of the smallest message and of the largest.
    pub fn first_route(&self) -> Option<(f64, f64)> {
        let (from, mut links, model) = (*self.hosts.first()?, Vec::new(), self.settings.network.as_ref()?);
        let to = self.hosts.iter().copied().find(|&host| host != from).unwrap_or(from);
        let distance = self.platform.route(from, to, &mut links).ok()?;
        let links = links.iter().map(|link| self.platform.links()[link.index()]);
        let (latency, bandwidth) = links
            .fold((distance, f64::INFINITY), |(sum, least), it| (sum + it.latency, least.min(it.bandwidth)));
        Some((
            latency * model.latency_factor.at(1 + model.header),
            bandwidth * model.bandwidth_factor.at(u64::MAX),
        ))
    }

    pub fn has_one_host(&self) -> bool {
        self.hosts.iter().all(|&host| host == self.hosts[0])
    }

    /// Of a core of the platform's fastest host, in flop/s, whether that has a rank or not.
    pub fn fastest_speed(&self) -> f64 {
        self.platform.hosts().iter().map(|host| host.speed).fold(0.0, f64::max)
    }

    /// The speed at which computation takes the time that was measured or recorded, in flop/s.
    pub fn reference_speed(&self) -> f64 {
        self.settings.host_speed.unwrap_or_else(|| self.fastest_speed())
    }

    /// By rank: how many times as long it computes as it would on the fastest host.
    pub fn slowdowns(&self) -> Vec<f64> {
        let fastest = self.fastest_speed();
        self.hosts.iter().map(|host| fastest / self.platform.hosts()[host.index()].speed).collect()
    }

    /// By host: whether only the engine can tell how long a computation takes there, as it has more ranks than
    /// cores or a speed that changes.
    pub fn varying_paces(&self) -> Vec<bool> {
        let mut guests = vec![0; self.platform.hosts().len()];
        self.hosts.iter().for_each(|host| guests[host.index()] += 1);
        let varies = |id: HostId| {
            guests[id.index()] > self.platform.hosts()[id.index()].cores
                || self.platform.host_profile(id, ProfileKind::Speed).is_some()
        };
        (0..guests.len() as u32).map(HostId).map(varies).collect()
    }

    /// When a profile first turns off a host that has a rank, and the error for a run that lasts longer.
    pub(crate) fn first_failure(&self) -> Option<(Picos, Error)> {
        let failures = self.hosts.iter().filter_map(|&host| {
            let profile = self.platform.host_profile(host, ProfileKind::State)?;
            Some((profile.steps.iter().find(|&&(_, state)| state == 0.0)?.0, host, profile))
        });
        let (seconds, host, profile) = failures.min_by(|one, other| one.0.total_cmp(&other.0))?;
        let name = self.platform.host_name(host);
        let cause =
            format!("the host {name:?} is turned off at {seconds} s with a rank on it, which ends the job");
        Some((Picos::from_seconds(seconds), profile.error(cause)))
    }

    /// Gives each rank of a run its host. All read one clock.
    pub fn place_ranks(&self, writer: &mut RunWriter) {
        for (rank, &host) in (0..).map(WorldRank).zip(&self.hosts) {
            writer.place(rank, &self.platform.host_name(host), 0);
        }
    }

    pub(crate) fn placed(&self) -> Vec<RankPlacement> {
        let varying = self.varying_paces();
        let mut last: Option<(&Arc<[Setting]>, Arc<Overheads>)> = None;
        let place = |&id: &HostId| {
            let host = &self.platform.hosts()[id.index()];
            last.take_if(|(props, _)| !Arc::ptr_eq(props, &host.props));
            let (_, overheads) = last.get_or_insert_with(|| {
                // `ModelSettings::read` has refused props that cannot be read.
                (&host.props, self.settings.overheads.with(&host.props).unwrap_or_default().into())
            });
            RankPlacement { host: id, pace_varies: varying[id.index()], overheads: overheads.clone() }
        };
        self.hosts.iter().map(place).collect()
    }
}
