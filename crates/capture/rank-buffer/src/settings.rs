//! The environment variables through which `rankscope run` instructs the recorder.

use rankscope_format::WorldRank;

/// The absolute path of the run's folder, which exists. Without it nothing is recorded.
pub const RUN: &str = "RANKSCOPE_RUN";
/// The bytes of timeline for each rank; 0 for totals only.
pub const BUDGET: &str = "RANKSCOPE_BUDGET";
/// How many callers to keep for each site.
pub const STACK_DEPTH: &str = "RANKSCOPE_STACK_DEPTH";
/// Set to sample the MPI library's performance variables.
pub const TRANSPORT: &str = "RANKSCOPE_TRANSPORT";
/// The absolute path of a `rankscope` program that every node can run.
pub const FLUSH_DAEMON: &str = "RANKSCOPE_FLUSH_DAEMON";
/// Set when `rankscope run` was started by a launcher, once for each rank.
pub const INSIDE: &str = "RANKSCOPE_INSIDE";

/// The absolute path of the run that [`RUN`] is to replace once the job has ended well. Only inside a launcher, where
/// the first rank to need [`RUN`] makes it.
pub const REPLACES: &str = "RANKSCOPE_REPLACES";
pub const ALL: [&str; 7] = [RUN, BUDGET, STACK_DEPTH, TRANSPORT, FLUSH_DAEMON, INSIDE, REPLACES];

/// The hidden command of that program which adapts an srun's options and becomes it.
pub const SRUN_COMMAND: &str = "__srun";
/// Holds the id of the process whose srun options have been adapted.
pub const SRUN_ADAPTED: &str = "RANKSCOPE_SRUN_ADAPTED";
/// The variables that stand for srun's `--export`.
pub const SRUN_EXPORT_VARIABLES: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];

/// The hidden command of that program which calls [`keep`](crate::keep).
pub const KEEP_COMMAND: &str = "__keep";
pub const DEFAULT_BUDGET: u64 = 128 << 20;

/// Whether this rank's flush daemon does what is left to do after the job. Inside a launcher, nothing else of ours runs then.
pub fn concludes_job(rank: WorldRank) -> bool {
    rank == WorldRank(0) && std::env::var_os(INSIDE).is_some()
}
