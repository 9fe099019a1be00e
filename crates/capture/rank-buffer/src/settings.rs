//! The environment variables through which `rankscope run` instructs the recorder.

use rankscope_format::WorldRank;

/// The absolute path of the run's folder, which exists. Without it nothing is recorded.
pub const RUN: &str = "RANKSCOPE_RUN";
/// The bytes of timeline and samples for each rank; 0 for totals only.
pub const BUDGET: &str = "RANKSCOPE_BUDGET";
/// Samples a second; 0 for none.
pub const SAMPLE_RATE: &str = "RANKSCOPE_SAMPLE_RATE";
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
pub const ALL: [&str; 8] = [RUN, BUDGET, SAMPLE_RATE, STACK_DEPTH, TRANSPORT, FLUSH_DAEMON, INSIDE, REPLACES];

/// The hidden command of that program which adapts an srun's options and becomes it.
pub const SRUN_COMMAND: &str = "__srun";
/// Holds the id of the process whose srun options have been adapted.
pub const SRUN_ADAPTED: &str = "RANKSCOPE_SRUN_ADAPTED";
/// The variables that stand for srun's `--export`.
pub const SRUN_EXPORT_VARIABLES: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];

/// The hidden command of that program which calls [`keep`](crate::keep).
pub const KEEP_COMMAND: &str = "__keep";
pub const DEFAULT_BUDGET: u64 = 128 << 20;

/// No round number, so that it does not keep step with a program's timers.
pub const DEFAULT_SAMPLE_RATE: u32 = 97;
pub const MAX_SAMPLE_RATE: u32 = 10_000;

pub fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    std::env::var(variable).ok()?.parse().ok()
}

pub fn sample_rate() -> u32 {
    number(SAMPLE_RATE).unwrap_or(DEFAULT_SAMPLE_RATE).min(MAX_SAMPLE_RATE)
}

/// The bytes that a rank's timeline may take, and those of its samples.
pub fn budgets() -> (u64, u64) {
    const SAMPLES_WITHOUT_TIMELINE: u64 = 1 << 20;
    match number(BUDGET).unwrap_or(DEFAULT_BUDGET) {
        budget if sample_rate() == 0 => (budget, 0),
        0 => (0, SAMPLES_WITHOUT_TIMELINE),
        budget => (budget - budget / 8, budget / 8),
    }
}

/// Whether this rank's flush daemon does what is left to do after the job. Inside a launcher, nothing else of ours runs then.
pub fn concludes_job(rank: WorldRank) -> bool {
    rank == WorldRank(0) && std::env::var_os(INSIDE).is_some()
}
