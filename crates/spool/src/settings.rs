//! The environment variables through which `rankscope run` instructs the recorder.

/// The absolute path of the run's folder, which exists. Without it nothing is recorded.
pub const RUN: &str = "RANKSCOPE_RUN";
/// The bytes of timeline for each rank; 0 for totals only.
pub const BUDGET: &str = "RANKSCOPE_BUDGET";
/// How many callers to keep for each site.
pub const STACK_DEPTH: &str = "RANKSCOPE_STACK_DEPTH";
/// Set to sample the MPI library's performance variables.
pub const TRANSPORT: &str = "RANKSCOPE_TRANSPORT";
/// The absolute path of a `rankscope` program that every node can run.
pub const KEEPER: &str = "RANKSCOPE_KEEPER";
/// Set when `rankscope run` was started by a launcher, once for each rank.
pub const INSIDE: &str = "RANKSCOPE_INSIDE";

/// The hidden command of that program which calls [`keep`](crate::keep).
pub const KEEP_COMMAND: &str = "__keep";
pub const DEFAULT_BUDGET: u64 = 128 << 20;
pub const MAX_STACK_DEPTH: usize = 64;
