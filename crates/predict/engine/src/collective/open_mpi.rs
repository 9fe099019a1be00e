//! Open MPI's choices: the thresholds of the fixed rules of its `tuned` component in versions 4.1 and 5.
//! Variants that the engine does not tell apart stand under their nearest relative.

use rankscope_format::Algorithm::{self, *};
use rankscope_format::CollectiveKind;

const K: u64 = 1024;
const ANY: u64 = u64::MAX;

/// The first row whose number of ranks is not reached applies, and in it the first size that is not reached.
type DecisionRules = &'static [(u64, &'static [(u64, Algorithm)])];

pub fn blocking(kind: CollectiveKind, ranks: u32, bytes: u64) -> Algorithm {
    let rules = match kind {
        CollectiveKind::Allgather => ALLGATHER,
        CollectiveKind::Allgatherv => ALLGATHERV,
        CollectiveKind::Allreduce => ALLREDUCE,
        CollectiveKind::Alltoall => ALLTOALL,
        CollectiveKind::Alltoallv => ALLTOALLV,
        CollectiveKind::Barrier => BARRIER,
        CollectiveKind::Bcast => BCAST,
        CollectiveKind::Gather => GATHER,
        CollectiveKind::Reduce => REDUCE,
        CollectiveKind::ReduceScatter => REDUCE_SCATTER,
        CollectiveKind::Scatter => SCATTER,
        _ => return Chain,
    };
    let sizes = rules.iter().find(|row| u64::from(ranks) < row.0).map_or(&[][..], |row| row.1);
    match sizes.iter().find(|row| bytes < row.0).map_or(Flat, |row| row.1) {
        // These need an element for each member. Elements are taken to have 8 bytes.
        Ring | Rabenseifner if kind == CollectiveKind::Allreduce && bytes / 8 < ranks.into() => {
            RecursiveDoubling
        }
        algorithm => algorithm,
    }
}

/// As its `libnbc` component.
pub fn nonblocking(kind: CollectiveKind, ranks: u32, bytes: u64) -> Algorithm {
    match kind {
        CollectiveKind::Barrier => Bruck,
        CollectiveKind::Bcast if ranks > 4 => Binomial,
        CollectiveKind::Reduce => Binomial,
        CollectiveKind::Allreduce if ranks >= 4 && bytes >= 64 * K => Ring,
        CollectiveKind::Allreduce | CollectiveKind::ReduceScatter => ThroughRoot,
        CollectiveKind::Scan | CollectiveKind::Exscan => Chain,
        _ => Flat,
    }
}

#[rustfmt::skip]
const ALLGATHER: DecisionRules = &[
    (32, &[(ANY, RecursiveDoubling)]),
    (64, &[(K, RecursiveDoubling), (ANY, Ring)]),
    (256, &[(512, RecursiveDoubling), (ANY, Ring)]),
    (512, &[(32, RecursiveDoubling), (128, Bruck), (K, RecursiveDoubling), (ANY, Ring)]),
    (1024, &[(64, RecursiveDoubling), (256, Bruck), (2 * K, RecursiveDoubling), (ANY, Ring)]),
    (2048, &[(4, RecursiveDoubling), (8, Bruck), (16, RecursiveDoubling), (32, Bruck),
        (256, RecursiveDoubling), (512, Bruck), (4 * K, RecursiveDoubling), (ANY, Ring)]),
    (4096, &[(32, Bruck), (128, RecursiveDoubling), (512, Bruck), (4 * K, RecursiveDoubling),
        (ANY, Ring)]),
    (ANY, &[(2, RecursiveDoubling), (8, Bruck), (16, RecursiveDoubling), (512, Bruck),
        (4 * K, RecursiveDoubling), (ANY, Ring)]),
];

#[rustfmt::skip]
const ALLGATHERV: DecisionRules = &[
    (3, &[(ANY, Ring)]),
    (8, &[(256, ThroughRoot), (16 * K, Ring), (256 * K, Bruck), (ANY, Ring)]),
    (16, &[(K, ThroughRoot), (ANY, Bruck)]),
    (32, &[(128, ThroughRoot), (256 * K, Bruck), (ANY, Ring)]),
    (64, &[(256, ThroughRoot), (8 * K, Bruck), (ANY, Ring)]),
    (128, &[(256, ThroughRoot), (4 * K, Bruck), (ANY, Ring)]),
    (512, &[(K, Bruck), (ANY, Ring)]),
    (1024, &[(512, Bruck), (K, ThroughRoot), (4 * K, Bruck), (ANY, Ring)]),
    (ANY, &[(4 * K, Bruck), (ANY, Ring)]),
];

#[rustfmt::skip]
const ALLREDUCE: DecisionRules = &[
    (4, &[(8, Ring), (4 * K, RecursiveDoubling), (8 * K, Ring), (16 * K, RecursiveDoubling),
        (256 * K, Ring), (ANY, Rabenseifner)]),
    (8, &[(16, Ring), (8 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (16, &[(8 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (32, &[(64, Ring), (4 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (64, &[(128, Ring), (ANY, Rabenseifner)]),
    (128, &[(256 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (256, &[(128 * K, ThroughRoot), (256 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (512, &[(4 * K, ThroughRoot), (ANY, Rabenseifner)]),
    (2048, &[(2 * K, ThroughRoot), (16 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (4096, &[(2 * K, ThroughRoot), (4 * K, Ring), (16 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
    (ANY, &[(2 * K, ThroughRoot), (16 * K, Ring), (32 * K, RecursiveDoubling), (ANY, Rabenseifner)]),
];

#[rustfmt::skip]
const ALLTOALL: DecisionRules = &[
    (3, &[(ANY, Pairwise)]),
    (8, &[(512 * K, Flat), (1024 * K, Pairwise), (ANY, Flat)]),
    (16, &[(ANY, Flat)]),
    (32, &[(4, Flat), (512, Bruck), (ANY, Flat)]),
    (64, &[(512, Bruck), (ANY, Flat)]),
    (256, &[(K, Bruck), (256 * K, Flat), (ANY, Pairwise)]),
    (512, &[(K, Bruck), (32 * K, Flat), (ANY, Pairwise)]),
    (1024, &[(512, Bruck), (256 * K, Flat), (ANY, Pairwise)]),
    (2048, &[(512, Bruck), (ANY, Flat)]),
    (4096, &[(K, Bruck), (ANY, Flat)]),
    (ANY, &[(2 * K, Bruck), (ANY, Flat)]),
];

#[rustfmt::skip]
const ALLTOALLV: DecisionRules = &[
    (4, &[(ANY, Pairwise)]),
    (64, &[(ANY, Flat)]),
    (128, &[(ANY, Pairwise)]),
    (256, &[(ANY, Flat)]),
    (1024, &[(ANY, Pairwise)]),
    (ANY, &[(ANY, Flat)]),
];

#[rustfmt::skip]
const BARRIER: DecisionRules = &[
    (4, &[(ANY, RecursiveDoubling)]),
    (8, &[(ANY, Flat)]),
    (64, &[(ANY, RecursiveDoubling)]),
    (256, &[(ANY, Bruck)]),
    (512, &[(ANY, Binomial)]),
    (1024, &[(ANY, Bruck)]),
    (4096, &[(ANY, Binomial)]),
    (ANY, &[(ANY, Bruck)]),
];

#[rustfmt::skip]
const BCAST: DecisionRules = &[
    (4, &[(32, Chain), (256, BinaryTree), (512, Chain), (K, Knomial), (32 * K, Flat),
        (128 * K, BinaryTree), (256 * K, Chain), (512 * K, Flat), (1024 * K, Binomial),
        (ANY, BinaryTree)]),
    (8, &[(64, BinaryTree), (128, Binomial), (2 * K, BinaryTree), (8 * K, Binomial), (1024 * K, Flat),
        (ANY, Chain)]),
    (16, &[(8, Knomial), (64, BinaryTree), (4 * K, Knomial), (16 * K, BinaryTree), (32 * K, Binomial),
        (ANY, Flat)]),
    (32, &[(4 * K, Knomial), (1024 * K, Binomial), (ANY, ScatterDoubling)]),
    (64, &[(2 * K, Binomial), (ANY, Knomial)]),
    (128, &[(ANY, Knomial)]),
    (256, &[(2, Binomial), (16 * K, BinaryTree), (32 * K, Flat), (64 * K, BinaryTree), (ANY, Knomial)]),
    (1024, &[(16 * K, Knomial), (32 * K, BinaryTree), (ANY, Knomial)]),
    (2048, &[(512 * K, Knomial), (ANY, ScatterDoubling)]),
    (4096, &[(256 * K, Knomial), (ANY, ScatterDoubling)]),
    (ANY, &[(8 * K, Knomial), (16 * K, BinaryTree), (256 * K, Knomial), (ANY, ScatterDoubling)]),
];

#[rustfmt::skip]
const GATHER: DecisionRules = &[
    (4, &[(ANY, Flat)]),
    (8, &[(K, Binomial), (8 * K, Flat), (32 * K, Binomial), (ANY, Flat)]),
    (256, &[(ANY, Binomial)]),
    (512, &[(2 * K, Binomial), (8 * K, Flat), (ANY, Binomial)]),
    (ANY, &[(ANY, Binomial)]),
];

#[rustfmt::skip]
const REDUCE: DecisionRules = &[
    (4, &[(8, Flat), (16, BinaryTree), (32, Chain), (256 * K, Flat), (ANY, Chain)]),
    (8, &[(4 * K, BinaryTree), (64 * K, Chain), (256 * K, Binomial), (512 * K, Flat),
        (1024 * K, Binomial), (ANY, Flat)]),
    (16, &[(8 * K, BinaryTree), (ANY, Binomial)]),
    (32, &[(4 * K, BinaryTree), (ANY, Binomial)]),
    (256, &[(ANY, Binomial)]),
    (512, &[(8 * K, Binomial), (16 * K, BinaryTree), (ANY, Binomial)]),
    (2048, &[(ANY, Binomial)]),
    (4096, &[(512, Binomial), (K, BinaryTree), (8 * K, Binomial), (16 * K, BinaryTree),
        (ANY, Binomial)]),
    (ANY, &[(16, Binomial), (32, BinaryTree), (K, Binomial), (2 * K, BinaryTree), (8 * K, Binomial),
        (16 * K, BinaryTree), (ANY, Binomial)]),
];

#[rustfmt::skip]
const REDUCE_SCATTER: DecisionRules = &[
    (4, &[(64 * K, Ring), (128 * K, RecursiveHalving), (ANY, Ring)]),
    (8, &[(8, ThroughRoot), (256 * K, RecursiveHalving), (ANY, Ring)]),
    (32, &[(256 * K, RecursiveHalving), (ANY, Ring)]),
    (64, &[(64, ThroughRoot), (512 * K, RecursiveHalving), (ANY, Ring)]),
    (512, &[(256, ThroughRoot), (ANY, RecursiveHalving)]),
    (4096, &[(512, ThroughRoot), (ANY, RecursiveHalving)]),
    (ANY, &[(K, ThroughRoot), (ANY, RecursiveHalving)]),
];

#[rustfmt::skip]
const SCATTER: DecisionRules = &[
    (4, &[(ANY, Flat)]),
    (8, &[(2 * K, Binomial), (4 * K, Flat), (8 * K, Binomial), (ANY, Flat)]),
    (32, &[(16 * K, Binomial), (ANY, Flat)]),
    (64, &[(512, Binomial), (8 * K, Flat), (16 * K, Binomial), (ANY, Flat)]),
    (ANY, &[(512, Binomial), (ANY, Flat)]),
];
