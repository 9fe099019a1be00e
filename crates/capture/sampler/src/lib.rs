//! Samples a rank's threads from its flush daemon, so the rank gets no signal and none of its system calls is interrupted.
//! `docs/sampling.md` says what the results mean.
//!
//! At each *tick*, about a hundredth of a second, the sampler looks at every thread. A running thread's stacks come from
//! the kernel's perf events (`perf`), and a sleeping one's from `/proc` (`task_files`); `unwinding` follows both. After
//! ten ticks, `accounting` divides each thread's time among the states by the kernel's counters, and `sample_file`
//! writes that window.

mod accounting;
mod address_space;
mod perf;
mod rank_memory;
mod rank_sampler;
mod sample_file;
mod stack_table;
mod system_calls;
mod task_files;
mod thread_watch;
mod unwinding;

use rankscope_rank_buffer::{WatchedRank, warn_once};

/// Samples a rank until it has ended.
pub fn sample(rank: WatchedRank) {
    let folder = rank.folder.clone();
    if let Err(error) = rank_sampler::RankSampler::new(rank).and_then(rank_sampler::RankSampler::run) {
        warn_once(&folder, "write", &format!("sampling stopped, and the program goes on: {error}"));
    }
}
