//! Questions that replays answer. `docs/predicting.md` has the methods.

mod faster_function;
mod own_network;
mod tolerance;

pub use faster_function::FasterFunctions;
pub use own_network::{LinkEstimate, OwnNetwork};
use rankscope_engine::CollectiveSelector;
use rankscope_format::Run;
pub use tolerance::{SLOWDOWNS, Tolerance, ToleranceCurve};

/// The most calls of a run whose tolerance is found unasked. That takes about twenty replays.
pub const QUICK_TOLERANCE_CALLS: u64 = 50_000;

pub fn has_quick_tolerance(run: &Run) -> bool {
    let is_whole = run.is_complete() && run.ranks.iter().all(|rank| rank.has_whole_timeline());
    is_whole && crate::timeline_calls(run) + 20 * u64::from(run.world_size) <= QUICK_TOLERANCE_CALLS
}

/// Collectives are chosen as the MPI of the original would. Most others derive from MPICH.
pub fn selector(run: &Run) -> CollectiveSelector {
    let is_mpich = ["MPICH", "Intel", "MVAPICH"].iter().any(|name| run.mpi.contains(name));
    if is_mpich { CollectiveSelector::Mpich } else { CollectiveSelector::OpenMpi }
}
