//! Whether MPI is running in this rank, by the world model or by sessions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, RankIdentity};

use crate::table::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LifecycleStage {
    Before,
    Initialized,
    Finalized,
}

pub struct MpiProcess {
    /// Of the world model.
    pub stage: LifecycleStage,
    pub sessions: u32,
    pub thread_level: i32,
    pub main_thread: Option<ThreadId>,
}

pub static PROCESS: Mutex<MpiProcess> = Mutex::new(MpiProcess {
    stage: LifecycleStage::Before,
    sessions: 0,
    thread_level: THREAD_SINGLE,
    main_thread: None,
});
static IDENTITY: OnceLock<RankIdentity> = OnceLock::new();
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

pub const THREAD_LEVELS: [(i32, &str); 4] = [
    (THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// Joins the simulation, unless this rank has already.
pub fn join(thread_level: i32) -> Result<()> {
    IDENTITY.get_or_init(client::init);
    identity()?;
    let mut process = lock(&PROCESS);
    process.thread_level = process.thread_level.max(thread_level);
    process.main_thread.get_or_insert_with(|| thread::current().id());
    Ok(())
}

/// Fails unless the rank is in the simulation.
#[inline]
pub fn identity() -> Result<&'static RankIdentity> {
    ensure!(!HAS_LEFT.load(Ordering::Relaxed), ERR_OTHER, "MPI_Finalize has been called");
    IDENTITY.get().map_or_else(|| refuse!(ERR_OTHER, "MPI_Init has not been called"), Ok)
}

/// Leaves the simulation for good, unless something still uses it.
pub fn leave_if_idle() {
    let is_idle = matches!(
        *lock(&PROCESS),
        MpiProcess { stage: LifecycleStage::Before | LifecycleStage::Finalized, sessions: 0, .. }
    );
    if is_idle && !HAS_LEFT.swap(true, Ordering::Relaxed) {
        client::finalize();
    }
}

/// Closing the last session cannot leave the simulation, as the program may open another.
pub fn leave_at_exit() {
    static OWNER: OnceLock<u32> = OnceLock::new();

    extern "C" fn leave() {
        if identity().is_ok() && OWNER.get() == Some(&std::process::id()) {
            let _call = client::enter_hidden();
            leave_if_idle();
        }
    }

    if OWNER.set(std::process::id()).is_ok() {
        // SAFETY: `leave` takes no arguments, and this library is never unloaded.
        unsafe { libc::atexit(leave) };
    }
}
