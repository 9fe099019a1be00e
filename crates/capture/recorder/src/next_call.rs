//! Guessing the next call: it is the cached call that came after the latest one last time.
//!
//! Finding the thread's state, a call's path and then its cached call takes two hashes and a dozen loads, of which each waits
//! for the one before. Checking a guess takes comparisons alone. That serves the first thread to repeat a call, until it ends.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankscope_stacks::{CallPathNode, CallerRegisters, StackFingerprint};

use crate::arch::thread_pointer;
use crate::call_cache::CachedCall;
use crate::entry::RawArguments;
use crate::thread::ThreadMode;

/// What a cached call needs in order to be guessed.
#[derive(Default)]
pub struct CallPrediction {
    /// It lies in the same thread's cache, whose places keep a call once they have one.
    successor: Cell<Option<NonNull<CachedCall>>>,
    /// The number of the export that the call came through, and the address of its next definition.
    export: Cell<usize>,
    pub next: Cell<usize>,
    stack: StackFingerprint,
}

#[repr(align(64))]
struct LatestCall {
    /// A thread pointer, or 0.
    owner: AtomicUsize,
    /// It lies in the owner's cache.
    call: Cell<Option<NonNull<CachedCall>>>,
}

// SAFETY: only the owner touches `call`, and it leaves that empty for the next.
unsafe impl Sync for LatestCall {}

static LATEST: LatestCall = LatestCall { owner: AtomicUsize::new(0), call: Cell::new(None) };

#[inline(always)]
fn is_owner() -> bool {
    LATEST.owner.load(Relaxed) == thread_pointer()
}

/// Takes note of a call from C that was not guessed. It has come along `path`.
///
/// # Safety
/// As for [`StackFingerprint::matches`].
#[inline(always)]
pub unsafe fn note(
    call: &CachedCall,
    (export, next): (usize, usize),
    path: &'static CallPathNode,
    caller: CallerRegisters,
) {
    let claim = || LATEST.owner.compare_exchange(0, thread_pointer(), Acquire, Relaxed).is_ok();
    if !is_owner() && (LATEST.owner.load(Relaxed) != 0 || !claim()) {
        return;
    }
    let prediction = &call.prediction;
    // SAFETY: the caller's promise.
    if !unsafe { prediction.stack.matches(caller) } {
        // SAFETY: as above.
        let Some(stack) = (unsafe { call.thread.call_cache().paths.fingerprint(path, caller) }) else {
            return;
        };
        prediction.stack.copy_from(stack);
    }
    prediction.export.set(export);
    prediction.next.set(next);
    if let Some(before) = LATEST.call.replace(Some(call.into())) {
        // SAFETY: see `LatestCall::call`.
        unsafe { before.as_ref() }.prediction.successor.set(Some(call.into()));
    }
}

/// To be called as a callback begins, whose calls must not be taken for cached ones.
pub fn forget() {
    if is_owner() {
        LATEST.call.set(None);
    }
}

/// To be called before this thread frees its call cache.
pub fn release() {
    forget();
    let _ = LATEST.owner.compare_exchange(thread_pointer(), 0, Release, Relaxed);
}

/// The guess, if this call to function `F` has its thread, its export, its whole call path and its arguments. It must not be used
/// once the ordinary way has been taken.
///
/// # Safety
/// As for [`StackFingerprint::matches`].
#[inline(always)]
pub unsafe fn confirmed<'a, const F: usize>(
    export: usize,
    caller: CallerRegisters,
    arguments: &RawArguments,
) -> Option<&'a CachedCall> {
    let latest = if is_owner() { LATEST.call.get()? } else { return None };
    // SAFETY: see `LatestCall::call` and `CallPrediction::successor`.
    let call = unsafe { latest.as_ref().prediction.successor.get()?.as_ref() };
    let is_confirmed = call.prediction.export.get() == export
        && call.has_arguments::<F>(arguments)
        && call.is_current()
        && call.thread.mode.get() == ThreadMode::Outside
        // SAFETY: the caller's promise.
        && unsafe { call.prediction.stack.matches(caller) };
    is_confirmed.then_some(call)
}

/// Takes note of a call that was guessed.
///
/// # Safety
/// [`confirmed`] has given it to this thread, and the thread has its cache still.
#[inline(always)]
pub unsafe fn advance_to(call: &CachedCall) {
    LATEST.call.set(Some(call.into()));
}
