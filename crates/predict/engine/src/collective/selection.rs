//! Which algorithm a collective uses.

use rankscope_format::Algorithm::{self, *};
use rankscope_format::CollectiveKind::{self, *};

use super::open_mpi;

/// Whose choices are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CollectiveSelector {
    #[default]
    OpenMpi,
    Mpich,
    /// SimGrid's `default`, which is mostly flat.
    SimGrid,
}

impl CollectiveSelector {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::SimGrid => "SimGrid",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct AlgorithmSelection {
    pub selector: CollectiveSelector,
    forced: Vec<(CollectiveKind, AlgorithmChoice)>,
}

#[derive(Clone, Copy, Debug)]
enum AlgorithmChoice {
    Always(Algorithm),
    As(CollectiveSelector),
}

/// The collectives that have a key of their own, and their algorithms.
const OFFERS: [(&str, CollectiveKind, &[Algorithm]); 13] = [
    ("allgather", Allgather, &[Flat, Ring, Bruck, RecursiveDoubling, ThroughRoot]),
    ("allgatherv", Allgatherv, &[Flat, Ring, Bruck, RecursiveDoubling, ThroughRoot]),
    ("allreduce", Allreduce, &[Flat, RecursiveDoubling, Ring, Rabenseifner, ThroughRoot]),
    ("alltoall", Alltoall, &[Flat, Pairwise, Bruck, Batched, Ring]),
    ("alltoallv", Alltoallv, &[Flat, Pairwise, Ring, Batched]),
    ("barrier", Barrier, &[Flat, Binomial, RecursiveDoubling, Bruck]),
    ("bcast", Bcast, &[Flat, Binomial, Knomial, BinaryTree, Chain, Pipeline, ScatterDoubling, ScatterRing]),
    ("exscan", Exscan, &[Flat, Chain, RecursiveDoubling]),
    ("gather", Gather, &[Flat, Binomial]),
    ("reduce", Reduce, &[Flat, Binomial, Knomial, BinaryTree, Chain, Rabenseifner]),
    ("reduce-scatter", ReduceScatter, &[Flat, RecursiveHalving, Ring, Pairwise, ThroughRoot]),
    ("scan", Scan, &[Flat, Chain, RecursiveDoubling]),
    ("scatter", Scatter, &[Flat, Binomial]),
];

/// SimGrid's names for the same algorithms.
const ALIASES: [(Algorithm, &[&str]); 14] = [
    (Flat, &["basic_linear", "ompi_basic_linear", "flattree", "flat_tree"]),
    (Binomial, &["binomial_tree", "ompi_binomial", "ompi_tree"]),
    (BinaryTree, &["ompi_binary"]),
    (Chain, &["ompi_chain"]),
    (Pipeline, &["ntsl"]),
    (RecursiveDoubling, &["rdb", "ompi_recursivedoubling", "mpich_rdb"]),
    (RecursiveHalving, &["ompi_basic_recursivehalving"]),
    (Ring, &["lr", "ompi_ring", "mpich_ring"]),
    (Rabenseifner, &["rab", "rab_rdb", "scatter_gather"]),
    (Bruck, &["ompi_bruck"]),
    (Pairwise, &["pair", "mpich_pair"]),
    (ThroughRoot, &["redbcast", "gb"]),
    (ScatterDoubling, &["scatter_rdb_allgather"]),
    (ScatterRing, &["scatter_lr_allgather"]),
];

impl AlgorithmSelection {
    /// Where messages cost nothing: few of them, and none that makes a member wait for one it does not need.
    pub fn ideal() -> Self {
        let choice = |&(_, kind, _): &(_, CollectiveKind, _)| match kind {
            Allgather | Allgatherv | Alltoall => (kind, AlgorithmChoice::Always(Bruck)),
            Allreduce | ReduceScatter => (kind, AlgorithmChoice::Always(ThroughRoot)),
            Scan | Exscan => (kind, AlgorithmChoice::Always(Chain)),
            _ => (kind, AlgorithmChoice::Always(Flat)),
        };
        Self { selector: CollectiveSelector::OpenMpi, forced: OFFERS.iter().map(choice).collect() }
    }

    /// Fixes the algorithm of a collective. `None` if there is no such collective.
    pub fn force(&mut self, collective: &str, name: &str) -> Option<Result<(), String>> {
        let &(_, kind, offered) = OFFERS.iter().find(|offer| offer.0 == collective)?;
        let name = name.to_ascii_lowercase();
        let is_named = |algorithm: &&Algorithm| {
            let is_alias =
                |(of, names): &(Algorithm, &[&str])| of == *algorithm && names.contains(&name.as_str());
            algorithm.name() == name || ALIASES.iter().any(is_alias)
        };
        let choice = match (name.as_str(), offered.iter().find(is_named)) {
            (_, Some(&algorithm)) => AlgorithmChoice::Always(algorithm),
            ("", _) => return Some(Ok(())),
            ("ompi", _) => AlgorithmChoice::As(CollectiveSelector::OpenMpi),
            ("mpich", _) => AlgorithmChoice::As(CollectiveSelector::Mpich),
            ("default", _) => AlgorithmChoice::As(CollectiveSelector::SimGrid),
            _ => {
                let names = offered.iter().map(|algorithm| algorithm.name()).collect::<Vec<_>>().join(", ");
                return Some(Err(format!(
                    "{name:?} is not modelled; choose from {names}, ompi, mpich, default"
                )));
            }
        };
        self.forced.insert(0, (kind, choice));
        Some(Ok(()))
    }

    /// `bytes` is one member's block, or the whole vector of a reduction.
    pub fn choose(&self, kind: CollectiveKind, ranks: u32, bytes: u64, is_blocking: bool) -> Algorithm {
        let selector = match self.forced.iter().find(|forced| forced.0 == kind) {
            Some(&(_, AlgorithmChoice::Always(algorithm))) => return algorithm,
            Some(&(_, AlgorithmChoice::As(selector))) => selector,
            None => self.selector,
        };
        match selector {
            CollectiveSelector::OpenMpi if is_blocking => open_mpi::blocking(kind, ranks, bytes),
            CollectiveSelector::OpenMpi => open_mpi::nonblocking(kind, ranks, bytes),
            CollectiveSelector::Mpich => mpich(kind, ranks, bytes),
            CollectiveSelector::SimGrid if is_blocking => simgrid(kind, ranks, bytes),
            CollectiveSelector::SimGrid => Flat,
        }
    }
}

/// By the defaults of MPICH's control variables.
fn mpich(kind: CollectiveKind, ranks: u32, bytes: u64) -> Algorithm {
    let (total, is_even) = (bytes.saturating_mul(ranks.into()), ranks.is_power_of_two());
    let is_long_vector = bytes > 2048 && bytes / 8 >= 1 << ranks.ilog2();
    match kind {
        Barrier => Bruck,
        Bcast if bytes < 12288 || ranks < 8 => Binomial,
        Bcast if bytes < 524288 && is_even => ScatterDoubling,
        Bcast => ScatterRing,
        Reduce | Allreduce if is_long_vector => Rabenseifner,
        Reduce | Gather | Scatter => Binomial,
        Allgather | Allgatherv if total < 524288 && is_even => RecursiveDoubling,
        Allgather | Allgatherv if total < 81920 => Bruck,
        Allgather | Allgatherv => Ring,
        Alltoall if bytes <= 256 && ranks >= 8 => Bruck,
        Alltoall if bytes > 32768 => Pairwise,
        Alltoall | Alltoallv => Batched,
        ReduceScatter if bytes < 524288 => RecursiveHalving,
        ReduceScatter => Pairwise,
        _ => RecursiveDoubling,
    }
}

fn simgrid(kind: CollectiveKind, ranks: u32, bytes: u64) -> Algorithm {
    match kind {
        Bcast => Binomial,
        Allreduce | ReduceScatter => ThroughRoot,
        Alltoall => open_mpi::blocking(kind, ranks, bytes),
        _ => Flat,
    }
}
