//! The latest poll, which in a loop is also the next call.
//!
//! Finding the thread's state, a call's path and then its cached call takes a dozen loads, of which each waits for the one
//! before. A poll from the same place as the latest finds all three in one static. That serves the first thread to poll,
//! until it ends.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankscope_stacks::{CallPathNode, CallerRegisters, RememberedPath};

use crate::arch::thread_pointer;
use crate::call_cache::CachedCall;
use crate::thread::RecorderThread;

/// `stack` and `call` lie in the thread's call cache.
#[derive(Clone, Copy)]
pub struct KnownPoll {
    pub export: usize,
    pub next: usize,
    pub thread: &'static RecorderThread,
    pub stack: &'static RememberedPath,
    pub path: &'static CallPathNode,
    pub call: &'static CachedCall,
}

#[repr(align(64))]
struct LatestPoll {
    /// A thread pointer, or 0.
    owner: AtomicUsize,
    poll: Cell<Option<KnownPoll>>,
}

// SAFETY: only the owner touches `poll`, and it leaves that empty for the next.
unsafe impl Sync for LatestPoll {}

static LATEST: LatestPoll = LatestPoll { owner: AtomicUsize::new(0), poll: Cell::new(None) };

#[inline(always)]
fn is_owner() -> bool {
    LATEST.owner.load(Relaxed) == thread_pointer()
}

#[inline(always)]
pub fn remember(poll: KnownPoll) {
    let claim = || LATEST.owner.compare_exchange(0, thread_pointer(), Acquire, Relaxed).is_ok();
    if is_owner() || (LATEST.owner.load(Relaxed) == 0 && claim()) {
        LATEST.poll.set(Some(poll));
    }
}

/// To be called before this thread replaces a cached call.
pub fn forget() {
    if is_owner() {
        LATEST.poll.set(None);
    }
}

/// To be called before this thread frees its call cache.
pub fn release() {
    forget();
    let _ = LATEST.owner.compare_exchange(thread_pointer(), 0, Release, Relaxed);
}

/// The latest poll, if this call has its thread, its function and its whole call path.
///
/// # Safety
/// As for [`RememberedPath::gives`].
#[inline(always)]
pub unsafe fn repeated_by(export: usize, caller: CallerRegisters) -> Option<KnownPoll> {
    let poll = if is_owner() { LATEST.poll.get()? } else { return None };
    // SAFETY: the caller's promise.
    (poll.export == export && unsafe { poll.stack.gives(caller, poll.path) }).then_some(poll)
}
