//! Shares the machine's cores between tests, also between test processes.

use std::fs::{self, File};
use std::thread;

use crate::paths::tools;
use crate::process::POLL;

/// A claim on cores, held until it is dropped. A thread must hold only one at a time.
pub struct Cores {
    _locks: Vec<File>,
}

impl Cores {
    /// One core: enough for a compiler, or for a short job, which mostly waits for its launcher.
    pub fn one() -> Cores {
        Cores::claim(1)
    }

    /// The whole machine, for a job whose timing matters or whose ranks would starve each other.
    pub fn all() -> Cores {
        Cores::claim(Cores::count())
    }

    pub(crate) fn count() -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    fn claim(wanted: usize) -> Cores {
        let folder = tools().join("locks");
        fs::create_dir_all(&folder).expect("the folder of locks");
        let open = |name: &str| File::create(folder.join(name)).expect("a lock file");

        // One claimant gathers at a time, so that two cannot each hold half, and a large claim is not starved.
        let gate = open("gate");
        gate.lock().expect("the gate's lock");
        let mut free: Vec<File> = (0..Cores::count()).map(|core| open(&core.to_string())).collect();
        let mut locks = Vec::new();
        while locks.len() < wanted {
            match free.iter().position(|file| file.try_lock().is_ok()) {
                Some(index) => locks.push(free.swap_remove(index)),
                None => thread::sleep(POLL),
            }
        }
        Cores { _locks: locks }
    }
}
