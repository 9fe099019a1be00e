//! What a process does as it starts in a simulation.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, io};

use rankscope_format::WorldRank;
use rankscope_sim_protocol::memory::{PATH_VARIABLE, RANK_VARIABLES, SharedMemory};
use rankscope_sim_protocol::protocol::RankSettings;

use crate::fork_server::{can_fork, fork_ranks};
use crate::process::{PROCESS, SimulatedProcess, is_simulators_child, say};
use crate::thread_events::watch_forks;

/// To be called before `main`. In the fork server it returns once in each rank, when that rank's turn comes.
/// A library's constructor may use MPI earlier still, so what needs the simulation calls it too.
pub fn start() {
    PROCESS.get_or_init(|| {
        let path = env::var_os(PATH_VARIABLE)?;
        let rank = WorldRank(env::var(RANK_VARIABLES[0]).ok()?.parse().ok()?);
        let memory = SharedMemory::open(Path::new(&path))
            .inspect_err(|error| {
                // A tool that has outlived its simulation finds nothing.
                if error.kind() != io::ErrorKind::NotFound {
                    say(format_args!("cannot map the simulation's memory from {}: {error}", path.display()));
                }
            })
            .ok()?;
        let is_first = memory.header().wants_fork_server.swap(0, Relaxed) != 0;
        let rank = if is_first && can_fork(memory) { fork_ranks(memory) } else { rank };
        let process = SimulatedProcess { memory, rank, settings: RankSettings::read(memory)? };
        watch_forks();
        if process.slot().launched.load(Relaxed) == std::process::id() || is_simulators_child(memory) {
            process.become_rank();
        }
        Some(process)
    });
}
