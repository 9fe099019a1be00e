//! Forking the ranks.
//!
//! The simulator starts the command once. Before its `main`, that process, the *fork server*, forks one child for
//! each rank and exits. So the program is loaded once, and the ranks share the pages that the loader wrote.

use std::ffi::CString;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{fs, io};

use super::process::{await_wake_signal, exit, is_simulators_child};
use crate::WorldRank;
use rankscope_sim_protocol::memory::{RANK_VARIABLES, SharedMemory};
use rankscope_sim_protocol::protocol::{RankCommand, WordCodec};

/// A library's constructor may have started threads, which a fork would lose.
pub(super) fn can_fork(memory: SharedMemory) -> bool {
    is_simulators_child(memory) && fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() == 1)
}

/// Returns in the children alone. The simulator adopts them when the fork server exits.
pub(super) fn fork_ranks(memory: SharedMemory) -> WorldRank {
    let ranks = memory.header().ranks.load(Relaxed);
    for rank in (0..ranks).map(WorldRank) {
        // SAFETY: the process has one thread.
        match unsafe { libc::fork() } {
            0 => {
                await_wake_signal(memory, rank);
                assume(rank);
                return rank;
            }
            -1 => {
                let why = format!(
                    "cannot start more than {rank} of {ranks} ranks: {}; check `ulimit -u`, \
                     kernel.pid_max and the free memory",
                    io::Error::last_os_error()
                );
                let mut words = Vec::new();
                RankCommand::Abort { status: 2, why }.put(&mut words);
                memory.post(&words);
                exit(2);
            }
            pid => memory.slot(rank).launched.store(pid as u32, Release),
        }
    }
    exit(0)
}

/// Gives a child the environment and the input of its rank.
fn assume(rank: WorldRank) {
    if rank.0 == 0 {
        return;
    }
    for variable in RANK_VARIABLES {
        let entry = CString::new(format!("{variable}={rank}")).expect("it has no NUL").into_raw();
        // SAFETY: the process has one thread, and the entry is never freed. It is put straight in the array
        // that `main` gets, as a shell has a `setenv` of its own that does not work yet.
        unsafe {
            let mut place = environ;
            while !(*place).is_null() {
                if libc::strncmp(*place, entry, variable.len() + 1) == 0 {
                    *place = entry;
                }
                place = place.add(1);
            }
        }
    }
    // SAFETY: the path is a C string, and nothing has read the standard input yet.
    unsafe {
        libc::close(0);
        libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
    }
}

unsafe extern "C" {
    static environ: *mut *mut libc::c_char;
}
