//! The short way for a call that repeats a cached one. It looks nothing up.
//!
//! Whatever is unusual goes to a function of its own, which gets copies, so that the usual way stays in registers.

mod poll;
mod transfer;
mod wait;

use std::ffi::c_int;

use rankscope_mpi_spec::Action;

use crate::call::{ANY, CallRoute, InterceptedCall};
use crate::call_cache::CachedCall;
use crate::calls;
use crate::entry::RawArguments;
use crate::exports::{EXPORTS, SPECS};
use crate::journal::CallStamp;
use crate::library::RawHandle;

/// One repetition, in a thread that is inside MPI by now.
#[derive(Clone, Copy)]
pub struct Repetition<'a> {
    pub call: &'a CachedCall,
    /// The number of its export, and the address of the next definition.
    pub export: usize,
    pub next: usize,
    /// When its Fortran binding was entered.
    pub entered: Option<u64>,
}

/// A repetition that has been forwarded.
pub struct RepeatedCall {
    pub stamp: CallStamp,
    pub result: usize,
    pub code: c_int,
}

/// Counts a call that an exception leaves.
struct UnwindGuard<'a>(&'a CachedCall);

impl Drop for UnwindGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.count_abandoned();
    }
}

impl Repetition<'_> {
    /// Forwards and writes a call to function `F`. `None` if it has to go the ordinary way, and has not been forwarded.
    ///
    /// # Safety
    /// `arguments` are those of a call to the function at `next`.
    #[inline(always)]
    pub unsafe fn make<const F: usize>(self, arguments: &mut RawArguments) -> Option<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            if const { F != ANY && SPECS[F].is_poll } {
                self.poll::<F>(arguments)
            } else if const { F != ANY && matches!(SPECS[F].action, Action::Complete) } {
                self.wait::<F>(arguments)
            } else {
                Some(self.transfer::<F>(arguments))
            }
        }
    }

    #[inline(always)]
    fn enter(self) -> u64 {
        self.entered.unwrap_or_else(|| self.call.tool.clock.ticks())
    }

    /// Returns the call's result and its error code. The call is still open then.
    ///
    /// # Safety
    /// As for [`Self::make`].
    #[inline(always)]
    unsafe fn forward(self, arguments: &RawArguments, enter: u64) -> (usize, c_int) {
        let Self { call, next, .. } = self;
        call.thread.handled_error.set(0);
        call.slot.open(call.begun.site, enter);
        let unwinding = UnwindGuard(call);
        // SAFETY: the caller's promise.
        let result = unsafe { arguments.pass_to(next) };
        std::mem::forget(unwinding);
        (result, call.thread.error_code(result))
    }
}

impl CachedCall {
    #[inline(always)]
    fn stamp(&self, enter: u64, exit: u64) -> CallStamp {
        let (site, thread, slot) = (self.begun.site, self.number, self.slot);
        CallStamp { site, thread, slot, nested: false, enter, exit: exit.max(enter) }
    }

    /// Closes the open call, which has returned just now.
    #[inline(always)]
    fn close(&self, enter: u64) -> CallStamp {
        let stamp = self.stamp(enter, self.tool.clock.ticks());
        self.slot.close();
        stamp
    }

    #[cold]
    fn count_abandoned(&self) {
        let stamp = self.close(self.slot.open_since().unwrap_or_else(|| self.tool.clock.ticks()));
        self.tool.guarded(self.thread, |recorder| recorder.journal.write_call(&stamp, None));
    }

    /// Has the ordinary handler write a poll or a wait that was given these `handles` at this `generation`.
    #[inline(never)]
    fn conclude(
        &self,
        export: usize,
        mut arguments: RawArguments,
        repeated: RepeatedCall,
        (handles, generation): (&[RawHandle], u64),
    ) -> usize {
        // The call has been forwarded and has its site, so the rest of its route has no use.
        let (tool, thread, caller) = (self.tool, self.thread, rankscope_stacks::CallPathNode::none());
        let route = CallRoute { tool, thread, export: &EXPORTS[export], next: 0, caller, entered: None };
        let mut call = InterceptedCall::<ANY>::new(route, &mut arguments);
        call.take_over(repeated, generation);
        calls::conclude(&mut call, handles);
        call.result()
    }
}
