//! This process of a simulation, and whether it is a rank.

use std::ffi::{CStr, c_void};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;
use std::{env, fs, ptr};

use crate::WorldRank;
use rankscope_sim_protocol::memory::{RankMailbox, SharedMemory};
use rankscope_sim_protocol::protocol::RankSettings;

/// How often a rank that the kernel would not kill with the simulator checks that it is still there.
const VIGIL: Duration = Duration::from_secs(2);

/// A process of a simulation: a rank, or a script or tool around one.
pub(super) struct SimulatedProcess {
    pub memory: SharedMemory,
    pub rank: WorldRank,
    pub settings: RankSettings,
}

pub(super) static PROCESS: OnceLock<Option<SimulatedProcess>> = OnceLock::new();
static IS_RANK: AtomicBool = AtomicBool::new(false);
static HAS_JOINED: AtomicBool = AtomicBool::new(false);
static DIES_WITH_SIMULATOR: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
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
        _ => fail_unsimulated(),
    }
}

#[cold]
fn fail_unsimulated() -> ! {
    let program = env::args().next().unwrap_or_default();
    fail(format_args!(
        "this program uses the simulator's MPI; run it as \
         `rankscope simulate -n 4 --latency 2us --bandwidth 25GBps -- {program}`"
    ))
}

/// Has `on_end` called when this thread ends, however it does, but not when the process exits.
pub(super) fn call_at_thread_end(key: &OnceLock<libc::pthread_key_t>, on_end: extern "C" fn(*mut c_void)) {
    let create = || {
        let mut key = 0;
        // SAFETY: it writes to `key` alone, and the destructor takes a pointer.
        unsafe { libc::pthread_key_create(&mut key, Some(on_end)) };
        key
    };
    // SAFETY: the key exists, and any value but null has its destructor called.
    unsafe { libc::pthread_setspecific(*key.get_or_init(create), ptr::dangling()) };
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

    pub fn become_rank(&self) {
        // SAFETY: `stdout` is the C library's. By lines, the ranks' output does not mix within a line and is
        // not lost when they are killed.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
        }
        DIES_WITH_SIMULATOR.store(is_simulators_child(self.memory), Relaxed);
        IS_RANK.store(true, Relaxed);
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
