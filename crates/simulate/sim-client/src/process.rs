//! How a process becomes a rank.

use std::ffi::CStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;
use std::{env, fs, ptr};

use super::fork_server::{can_fork, fork_ranks};
use crate::WorldRank;
use rankscope_sim_protocol::memory::{PATH_VARIABLE, RANK_VARIABLES, RankMailbox, SharedMemory};
use rankscope_sim_protocol::protocol::RankSettings;

/// How often a rank that the kernel would not kill with the simulator checks that it is still there.
const VIGIL: Duration = Duration::from_secs(2);

/// A process of a simulation: a rank, or a script or tool around one.
pub(super) struct SimulatedProcess {
    pub memory: SharedMemory,
    pub rank: WorldRank,
    pub settings: RankSettings,
}

static PROCESS: OnceLock<Option<SimulatedProcess>> = OnceLock::new();
static IS_RANK: AtomicBool = AtomicBool::new(false);
static HAS_JOINED: AtomicBool = AtomicBool::new(false);
static DIES_WITH_SIMULATOR: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// To be called before `main`. In the fork server it returns once in each rank, when that rank's turn comes.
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
        super::threads::watch_forks();
        if process.slot().launched.load(Relaxed) == std::process::id() || is_simulators_child(memory) {
            process.become_rank();
        }
        Some(process)
    });
}

/// Whether this process is a rank, and so lives on simulated time. A child that a rank forks is none.
#[inline]
pub fn is_rank() -> bool {
    IS_RANK.load(Relaxed)
}

/// Whether this process is a rank that has had its answer to `MPI_Init`.
#[inline]
pub(super) fn has_joined() -> bool {
    HAS_JOINED.load(Relaxed)
}

pub(super) fn set_joined() {
    HAS_JOINED.store(true, Relaxed);
}

/// For the child of a fork.
pub(super) fn cease_to_be_rank() {
    IS_RANK.store(false, Relaxed);
    HAS_JOINED.store(false, Relaxed);
}

/// `None` outside a simulation.
pub fn settings() -> Option<&'static RankSettings> {
    Some(&PROCESS.get()?.as_ref()?.settings)
}

/// Whether this process may yet become a rank, or is one.
#[inline]
pub(super) fn is_simulated() -> bool {
    PROCESS.get().is_none_or(Option::is_some)
}

#[inline]
pub(super) fn this() -> &'static SimulatedProcess {
    match PROCESS.get() {
        Some(Some(process)) => process,
        _ => start_late(),
    }
}

#[cold]
fn start_late() -> &'static SimulatedProcess {
    start();
    PROCESS.get().and_then(Option::as_ref).unwrap_or_else(|| {
        let program = env::args().next().unwrap_or_default();
        fail(format_args!(
            "this program uses the simulator's MPI; run it as \
             `rankscope simulate -n 4 --latency 2us --bandwidth 25GBps -- {program}`"
        ))
    })
}

impl SimulatedProcess {
    pub fn slot(&self) -> &'static RankMailbox {
        self.memory.slot(self.rank)
    }

    /// Takes the rank's place, which only one process can.
    pub fn join(&self) {
        if self.slot().joined.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_err() {
            fail(format_args!("a second process of rank {} called MPI_Init; only one may", self.rank));
        }
        if !is_rank() {
            self.become_rank();
        }
    }

    fn become_rank(&self) {
        // SAFETY: `stdout` is the C library's. By lines, the ranks' output does not mix within a line and is
        // not lost when they are killed.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
        }
        DIES_WITH_SIMULATOR.store(is_simulators_child(self.memory), Relaxed);
        IS_RANK.store(true, Relaxed);
    }

    /// Sleeps until the simulator wakes the rank.
    pub fn await_wake_signal(&self) {
        super::threads::pacing::while_away(|| await_wake_signal(self.memory, self.rank));
    }

    /// Asks the simulator for the turn.
    pub fn request_turn(&self) {
        self.slot().wants_turn.store(1, Release);
        self.memory.header().has_turn_request.store(1, Release);
        self.memory.header().wake_signal.notify();
    }
}

pub(super) fn await_wake_signal(memory: SharedMemory, rank: WorldRank) {
    while !memory.slot(rank).wake_signal.wait((!DIES_WITH_SIMULATOR.load(Relaxed)).then_some(VIGIL)) {
        // Unlike its number, the simulator's executable is gone even if nobody has reaped it yet.
        if !DIES_WITH_SIMULATOR.load(Relaxed)
            && !die_with_simulator(memory)
            && is_gone(memory.header().simulator.load(Relaxed))
        {
            exit(1);
        }
    }
}

/// Has the kernel kill this process with the simulator, if that is its parent.
fn die_with_simulator(memory: SharedMemory) -> bool {
    // SAFETY: it takes no pointer.
    let ask = || unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    // The fork server's children outlive it. The second look is in case the simulator has just died.
    let dies = is_simulators_child(memory) && ask() == 0 && is_simulators_child(memory);
    DIES_WITH_SIMULATOR.store(dies, Relaxed);
    dies
}

fn is_gone(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

pub(super) fn is_simulators_child(memory: SharedMemory) -> bool {
    std::os::unix::process::parent_id() == memory.header().simulator.load(Relaxed)
}

/// The address of the definition that this library's own hides, or 0. Under a real MPI the library comes after
/// the C library, and hides nothing.
pub fn hidden_symbol(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    let find = |scope| unsafe { libc::dlsym(scope, name.as_ptr()) }.addr();
    Some(find(libc::RTLD_NEXT)).filter(|&next| next != 0).unwrap_or_else(|| find(libc::RTLD_DEFAULT))
}

pub(super) fn say(text: impl Display) {
    let _ = io::stderr().write_all(format!("rankscope: {text}\n").as_bytes());
}

pub(super) fn fail(text: impl Display) -> ! {
    say(text);
    exit(1)
}

pub(super) fn exit(status: i32) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(status) }
}
