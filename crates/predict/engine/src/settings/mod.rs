//! The model's parameters, with SimGrid's defaults. `keys` reads them under SimGrid's names.

mod harmless;
mod keys;
mod piecewise;

use crate::collective::AlgorithmSelection;
use crate::{CollectiveSelector, Picos};
use piecewise::{SizeFactor, SizeOverhead};

/// Above each size on the wire: the factors of latency and of bandwidth in SimGrid's `SMPI` model.
const SMPI_FACTORS: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

/// About what a poll takes in a real MPI, 100 ns. SimGrid's default is a thousand times that.
const REAL_POLL: Picos = Picos(100_000);

#[derive(Clone, Debug)]
pub struct ModelSettings {
    /// `None` is a network that takes no time.
    pub(crate) network: Option<NetworkModel>,
    pub(crate) overheads: Overheads,
    pub(crate) selection: AlgorithmSelection,
    /// A smaller message moves before its receive is there, if its send ends at once.
    pub eager_below: u64,
    /// The send of a smaller message ends at once.
    pub detached_below: u64,
    /// What a test costs in one of SimGrid's traces, which have only the tests that SimGrid's own cost let happen.
    pub traced_test: Picos,
    /// What a test and a probe cost in a simulation.
    pub test: Picos,
    pub iprobe: Picos,
    /// Whether the k-th failed poll in a row costs k times as much.
    pub grows_injected_times: bool,
    /// What `MPI_Init` costs.
    pub init: Picos,
    /// What reading the clock costs.
    pub wtime: Picos,
    pub simulates_computation: bool,
    /// Of the machine that measures computation, in flop/s. `None` is as fast as the fastest host.
    pub host_speed: Option<f64>,
    /// Shorter computation is not charged.
    pub cpu_threshold: Picos,
    pub shared_malloc: SharedMalloc,
    pub shared_block: u64,
    /// Allocations of this size or more are shared; 0 for none.
    pub share_from: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharedMalloc {
    Global,
    Local,
    No,
}

#[derive(Clone, Debug)]
pub struct NetworkModel {
    /// The bytes that each message has on the wire besides its payload.
    pub(crate) header: u64,
    pub(crate) latency_factor: SizeFactor,
    pub(crate) bandwidth_factor: SizeFactor,
    pub(crate) has_cross_traffic: bool,
    /// TCP's, in bytes; 0 for no limit.
    pub(crate) window: f64,
    pub(crate) weight_s: f64,
    pub(crate) handicap: NetworkHandicap,
    /// From this size on, a message pays a handicap's latency three times: for the request, the answer and the data.
    pub(crate) handshakes_from: u64,
}

/// How much worse than its description a network is taken to be.
#[derive(Clone, Copy, Debug, Default)]
pub struct NetworkHandicap {
    /// In seconds, for each message.
    pub latency: f64,
    /// How much longer data takes to flow, as a share: 1 for half the bandwidth.
    pub slower_by: f64,
    /// Whether messages inside a host have it too.
    pub within_hosts: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Overheads {
    pub send: SizeOverhead,
    pub isend: SizeOverhead,
    pub receive: SizeOverhead,
    /// The whole cost of a message from a rank to itself. `None` sends it through the network.
    pub to_self: Option<SizeOverhead>,
}

impl NetworkModel {
    fn smpi() -> Self {
        Self {
            latency_factor: SizeFactor::stepped(SMPI_FACTORS.iter().map(|row| (row.0, row.1))),
            bandwidth_factor: SizeFactor::stepped(SMPI_FACTORS.iter().map(|row| (row.0, row.2))),
            ..Self::uniform(1.0, 1.0, 8775.0)
        }
    }

    /// One of SimGrid's models whose factors are the same for all sizes.
    fn uniform(latency_factor: f64, bandwidth_factor: f64, weight_s: f64) -> Self {
        Self {
            header: 16,
            latency_factor: SizeFactor::constant(latency_factor),
            bandwidth_factor: SizeFactor::constant(bandwidth_factor),
            has_cross_traffic: true,
            window: 4194304.0,
            weight_s,
            handicap: NetworkHandicap::default(),
            handshakes_from: u64::MAX,
        }
    }

    fn raw() -> Self {
        Self { has_cross_traffic: false, window: 0.0, ..Self::uniform(1.0, 1.0, 0.0) }
    }
}

impl ModelSettings {
    /// For a platform file: SimGrid's defaults, but for collectives, which are chosen as Open MPI does, and for
    /// the costs of a simulated program's polls and short computations.
    pub fn simgrid() -> Self {
        Self {
            network: Some(NetworkModel::smpi()),
            overheads: Overheads::default(),
            selection: AlgorithmSelection::default(),
            eager_below: 0,
            detached_below: 65536,
            traced_test: Picos::from_seconds(1e-4),
            test: REAL_POLL,
            iprobe: REAL_POLL,
            grows_injected_times: true,
            init: Picos::ZERO,
            wtime: Picos::from_seconds(1e-8),
            simulates_computation: true,
            host_speed: None,
            cpu_threshold: Picos::ZERO,
            shared_malloc: SharedMalloc::Global,
            shared_block: 1 << 20,
            share_from: 0,
        }
    }

    /// For a plain cluster, where a lone message takes the latency plus its size over the bandwidth.
    pub fn plain() -> Self {
        let network = Some(NetworkModel { header: 0, ..NetworkModel::raw() });
        Self { network, traced_test: REAL_POLL, eager_below: u64::MAX, ..Self::simgrid() }
    }

    /// A plain cluster's rendezvous takes the latency once, with a handicap too.
    pub fn handicapped(mut self, handicap: NetworkHandicap) -> Self {
        let handshakes_from = self.eager_below.max(self.detached_below);
        self.network
            .iter_mut()
            .for_each(|model| (model.handicap, model.handshakes_from) = (handicap, handshakes_from));
        self
    }

    pub(crate) fn ideal() -> Self {
        Self {
            network: None,
            selection: AlgorithmSelection::ideal(),
            eager_below: u64::MAX,
            detached_below: u64::MAX,
            ..Self::simgrid()
        }
    }

    /// Chooses collectives in another way, unless a later setting does.
    pub fn selecting(mut self, selector: CollectiveSelector) -> Self {
        self.selection.selector = selector;
        self
    }

    pub fn selector(&self) -> CollectiveSelector {
        self.selection.selector
    }
}
