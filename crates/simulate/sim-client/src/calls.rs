//! The beginnings and ends of MPI calls, and of the rank's use of MPI.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::MeterPause;
use super::process::{self, this};
use super::startup::start;
use super::turn::{THREAD, lock};
use super::{ClientComm, clock};
use crate::WorldRank;
use rankscope_sim_protocol::protocol::{RankCommand, StopReason};
use rankscope_stacks::{CallPathNode, CallerRegisters, ThreadStack};

/// An MPI call that lasts until this is dropped.
#[must_use]
pub struct CallGuard {
    is_counted: bool,
    _pause: MeterPause,
}

/// Begins a call of `function` (the C name, `_c` forms under their base name) that has no place in the program. It
/// charges the computation since the last call. A call inside another, made from a callback, is recorded as nested.
/// Before [`init`] and after [`finalize`] it does no harm.
pub fn enter(function: &'static str) -> CallGuard {
    begin(Some((function, CallPathNode::none())))
}

/// As [`enter`], for a call of the program's. The thread's meter is paused.
///
/// # Safety
/// As for [`CallPathNode::find`].
#[inline]
pub unsafe fn enter_from(function: &'static str, caller: CallerRegisters) -> CallGuard {
    thread_local! {
        static STACK: ThreadStack = const { ThreadStack::unknown() };
    }
    // SAFETY: the caller's promise.
    begin(Some((function, STACK.with(|stack| unsafe { CallPathNode::find(function, caller, stack) }))))
}

/// Begins a call that takes its time but is left out of the run, as one straight to `PMPI_` is.
pub fn enter_hidden() -> CallGuard {
    begin(None)
}

/// Whether this thread is in an MPI call, or in this crate.
pub fn is_in_call() -> bool {
    THREAD.with(|thread| thread.depth.get() > 0 || thread.is_inside.get())
}

fn begin(site: Option<(&'static str, &'static CallPathNode)>) -> CallGuard {
    let _pause = clock::pause();
    if !process::is_simulated() {
        return CallGuard { is_counted: false, _pause };
    }
    if let Some((function, _)) = site.filter(|_| clock::is_sampling()) {
        clock::end_sample();
        abort(1, &format!("{function} was called in the body of an SMPI_SAMPLE, which is skipped at times"));
    }
    let is_outermost = THREAD.with(|thread| thread.depth.replace(thread.depth.get() + 1)) == 0;
    let mut link = lock();
    if is_outermost {
        link.charge_bursts();
        site.into_iter()
            .for_each(|(_, path)| crate::interruptions::set_place(std::ptr::from_ref(path).addr()));
    }
    let site = site.map(|(function, path)| link.site(function, path));
    link.note(RankCommand::Enter { site });
    CallGuard { is_counted: true, _pause }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        if !self.is_counted {
            return;
        }
        let is_outermost = THREAD.with(|thread| thread.depth.replace(thread.depth.get() - 1)) == 1;
        let mut link = lock();
        link.note(RankCommand::Leave);
        if is_outermost && process::is_rank() {
            link.make_way();
        }
    }
}

/// Who this rank is.
#[derive(Clone, Debug)]
pub struct RankIdentity {
    pub rank: WorldRank,
    pub size: u32,
    pub world: ClientComm,
    /// `MPI_COMM_SELF`.
    pub alone: ClientComm,
    /// The same for the ranks of one simulated host.
    pub host: u32,
    pub host_name: String,
}

/// Joins the simulation and stops. Later calls give the same answer at once. Outside a simulation it
/// ends the process, with a message that says how to run it.
pub fn init() -> RankIdentity {
    let (rank, size) = identity();
    let (process, mut link) = (this(), lock());
    if link.host.is_none() {
        process.join();
        link.assume_turn();
        link.define_first(rank, size);
        link.stop(StopReason::Init);
        link.start_clock();
    }
    let host = link.host.clone().expect("it comes with the answer");
    RankIdentity {
        rank,
        size,
        world: ClientComm::WORLD,
        alone: ClientComm::ALONE,
        host: host.number,
        host_name: host.name,
    }
}

/// This rank and the size of the world, which are known before [`init`].
pub fn identity() -> (WorldRank, u32) {
    start();
    (this().rank, this().memory.header().ranks.load(Relaxed))
}

/// Stops until all ranks have called it.
pub fn finalize() {
    lock().stop(StopReason::Finalize);
}

/// Ends the simulation with this exit status. `why` is shown to the user, unless it is empty.
pub fn abort(status: i32, why: &str) -> ! {
    // SAFETY: a null stream stands for all.
    unsafe { libc::fflush(ptr::null_mut()) };
    if process::is_rank() {
        let mut link = lock();
        if link.host.is_some() {
            link.last_words(RankCommand::Abort { status, why: why.into() });
        }
    }
    if !why.is_empty() {
        process::say(why);
    }
    process::exit(status)
}
