//! Wrappers for the program's callbacks, inside which its MPI calls count again.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use rankscope_rank_buffer::{SavedCall, ThreadSlot};
use rankscope_stacks::CallPathNode;

use crate::arch::{THUNK_STRIDE, thunk_array};
use crate::calls::resume;
use crate::entry::RawArguments;
use crate::spec::HandlerSpec;
use crate::thread::{FortranCall, RecorderThread, RestoreGuard, ThreadMode};
use crate::tool::AttachedRecorder;

/// How many distinct functions get a wrapper. Calls from any further ones run, but are not counted.
const CAPACITY: usize = 1024;

/// Marks a target's address.
const ERROR_HANDLER: usize = 1 << 63;

static TARGETS: [AtomicUsize; CAPACITY] = [const { AtomicUsize::new(0) }; CAPACITY];

thunk_array!(stand_ins, run_callback, CAPACITY);

#[inline(always)]
pub fn substitute(spec: &HandlerSpec, arguments: &mut RawArguments) {
    if spec.callbacks != 0 {
        for (_, word) in
            arguments.words.iter_mut().enumerate().filter(|(index, _)| spec.callbacks >> index & 1 == 1)
        {
            *word = stand_in(*word, spec.makes_error_handler).unwrap_or(*word);
        }
    }
}

fn stand_in(function: usize, is_error_handler: bool) -> Option<usize> {
    let first = stand_ins as *const () as usize;
    // Predefined callbacks may be small numbers.
    if function < 4096 || (first..first + CAPACITY * THUNK_STRIDE).contains(&function) {
        return None;
    }
    let function = function | if is_error_handler { ERROR_HANDLER } else { 0 };
    let claim = |target: &AtomicUsize| {
        target.compare_exchange(0, function, AcqRel, Acquire).err().is_none_or(|it| it == function)
    };
    TARGETS.iter().position(claim).map(|index| first + index * THUNK_STRIDE)
}

/// Reopens the call that a callback interrupted, also when an exception passes.
struct InterruptedCall(&'static ThreadSlot, SavedCall);

impl Drop for InterruptedCall {
    fn drop(&mut self) {
        self.0.restore(&self.1);
    }
}

/// A callback with which `MPI_Finalize` begins, as those of HDF5 and PETSc. All of MPI still works in it, so it counts
/// as the program's own code, and `MPI_Finalize` as beginning after it.
struct FinalCallback(&'static AttachedRecorder, &'static RecorderThread);

impl FinalCallback {
    fn begin(thread: &'static RecorderThread) -> Option<Self> {
        /// A later one follows the library's own shutdown, and that is no computation.
        const SOON: f64 = 10e6;
        let (since, tool) = (thread.finalizing_since.get()?, crate::tool::attached()?);
        let now = tool.clock.ticks();
        (now.saturating_sub(since) as f64 <= SOON * tool.shared.ticks_a_nano()).then_some(())?;
        tool.guarded(thread, |recorder| recorder.journal.enter_span(now))?;
        thread.finalizing_since.set(None);
        Some(Self(tool, thread))
    }
}

impl Drop for FinalCallback {
    fn drop(&mut self) {
        let (Self(tool, thread), now) = (&*self, self.0.clock.ticks());
        tool.guarded(thread, |recorder| {
            resume(recorder, now);
            recorder.journal.leave_span(now);
        });
        thread.finalizing_since.set(Some(now));
    }
}

/// No callback has more than six arguments, but for the error code that Fortran adds.
#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
unsafe extern "C-unwind" fn run_callback(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
    stack: f64,
    index: f64,
) -> usize {
    let thread = RecorderThread::current();
    let nested = thread.mode.get() != ThreadMode::Outside;
    let _interrupted = thread
        .slot
        .get()
        .filter(|_| nested && crate::tool::is_recording())
        .map(|(_, slot)| InterruptedCall(slot, slot.save()));
    crate::next_call::forget();
    let last_work = FinalCallback::begin(thread);
    let _stack = (nested && last_work.is_none())
        .then(|| RestoreGuard::set(&thread.callback_stack, stack.to_bits() as usize));
    let FortranCall { function, caller, entered } = &thread.binding;
    let _binding = (
        RestoreGuard::set(function, None),
        RestoreGuard::set(caller, CallPathNode::none()),
        RestoreGuard::set(entered, 0),
    );
    let _outside = thread.enter(ThreadMode::Outside);
    let target = TARGETS[index.to_bits() as usize].load(Acquire);
    let error = if target & ERROR_HANDLER == 0 {
        thread.handled_error.get()
    } else {
        // SAFETY: an error handler's second argument is the address of the error's code.
        unsafe { *(b as *const c_int) }
    };
    // SAFETY: MPI called the wrapper as it would have called the function that it stands for.
    let result = unsafe { RawArguments::new([a, b, c, d, e, f, g, h]).pass_to(target & !ERROR_HANDLER) };
    thread.handled_error.set(error);
    result
}
