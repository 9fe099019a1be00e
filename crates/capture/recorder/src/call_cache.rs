//! The short way for a call that repeats an earlier one.
//!
//! What a send, a posted receive or a one-sided call does follows from a few of its arguments. So when a
//! thread has made one the ordinary way, it remembers those arguments beside everything that came of them:
//! the counters, the timeline's entry, what the call waited for. A repetition applies that and looks
//! nothing up, in a quarter of the instructions. Nothing here knows what MPI's arguments mean.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::{Op, SiteId};
use rankscope_mpi_spec::Form;
use rankscope_rank_buffer::{AwaitedWords, ThreadSlot};
use rankscope_stacks::{CallPathNode, PathMemo};

use crate::comms::CommScope;
use crate::entry::RawArguments;
use crate::exports::SPECS;
use crate::journal::{CallEffects, CallStamp};
use crate::recorder::{Recorder, next_generation};
use crate::requests::{ActiveRequest, BegunOperation};
use crate::thread::RecorderThread;
use crate::tool::AttachedRecorder;

const BITS: u32 = 7;
/// Only a timed poll tells a long call from a long gap. So each 40 us of either has this many of the site's next polls
/// timed, which take over ten times as long: a loop in which they matter is timed throughout.
const TIMED_FOR_A_LONG_GAP: u64 = 8192;
const MOST_TIMED: u64 = 1 << 22;

/// Cached calls learnt under another value are void. It changes under the lock.
static EPOCH: AtomicU64 = AtomicU64::new(1);

/// To be called when a handle changes its meaning, or calls begin to count differently.
pub fn forget_all() {
    EPOCH.store(EPOCH.load(Relaxed) + 1, Relaxed);
}

/// A call's function, its place, and the arguments that decide what it does.
#[derive(Clone, Copy)]
pub struct CallSignature([usize; 5]);

impl CallSignature {
    #[inline(always)]
    pub fn of<const F: usize>(caller: &CallPathNode, arguments: &RawArguments) -> Self {
        let (spec, word) = (&SPECS[F], |at: crate::spec::ArgumentIndex| arguments.words[at.index()]);
        let (send, place) = (&spec.send, std::ptr::from_ref(caller).addr() ^ F << 48);
        if spec.is_poll {
            return Self([place, 0, 0, 0, 0]);
        }
        let pair = |low: usize, high: usize| low as u32 as usize | high << 32;
        let peer = word(if send.peer.exists() { send.peer } else { spec.recv.peer });
        let scope = word(if spec.comm.exists() { spec.comm } else { spec.window });
        Self([
            place,
            pair(peer, word(send.tag)),
            word(send.count) as u32 as usize,
            word(send.datatype),
            scope,
        ])
    }

    #[inline(always)]
    fn class(&self) -> usize {
        let [place, address, count, ..] = self.0;
        (place ^ address.wrapping_mul(0xd6e8_feb8_6659_fd93) ^ count << 20)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (usize::BITS - BITS)
    }
}

pub struct CachedCall {
    signature: CallSignature,
    epoch: u64,
    pub site: SiteId,
    pub thread: u32,
    pub slot: &'static ThreadSlot,
    awaited: Option<AwaitedWords>,
    effects: CallEffects,
    op: Option<Op>,
    operation: BegunOperation,
    /// Of a poll: how many more are timed, however fast they come.
    timed_polls: Cell<u64>,
}

/// One thread's cached calls. They are written only by [`learn`], which no call that uses one can lead to: a
/// callback's calls neither use nor learn any.
pub struct CallCache {
    pub paths: PathMemo,
    calls: Box<[UnsafeCell<Option<CachedCall>>; 1 << BITS]>,
}

impl CallCache {
    /// The tables are made on the heap, as the thread's stack may be small.
    pub fn boxed() -> Box<Self> {
        let calls: Box<[_]> = std::iter::repeat_with(UnsafeCell::default).take(1 << BITS).collect();
        Box::new(Self { paths: PathMemo::default(), calls: calls.try_into().expect("the lengths agree") })
    }
}

/// Remembers a call that has just been written. `op` is its only one, if it had any.
pub fn learn(
    recorder: &mut Recorder,
    thread: &RecorderThread,
    signature: CallSignature,
    stamp: &CallStamp,
    op: Option<(Op, CommScope)>,
    is_poll: bool,
) {
    let (op, scope) = op.unzip();
    let usable = thread.callback_stack.get() == 0;
    let Some(effects) = usable.then(|| recorder.journal.effects(stamp, op.as_ref(), is_poll)).flatten()
    else {
        return;
    };
    let cached_call = CachedCall {
        signature,
        epoch: EPOCH.load(Relaxed),
        site: stamp.site,
        thread: stamp.thread,
        slot: stamp.slot,
        awaited: stamp.slot.first_awaited(),
        effects,
        op,
        operation: op.zip(scope).map(|(op, scope)| BegunOperation::of(&op, scope)).unwrap_or_default(),
        timed_polls: Cell::new(0),
    };
    crate::poll_loop::forget();
    // SAFETY: the table is this thread's, and no reference into it is alive; see `CallCache`.
    unsafe { *thread.call_cache().calls[signature.class()].get() = Some(cached_call) };
}

/// The thread's cached call with this signature. It must not be used once the ordinary way has been taken.
#[inline(always)]
pub fn find<'a, const F: usize>(
    thread: &'a RecorderThread,
    signature: &CallSignature,
) -> Option<&'a CachedCall> {
    // SAFETY: the table is this thread's, and stays as it is while the result is used; see `CallCache`.
    let cached_call = unsafe { &*thread.call_cache().calls[signature.class()].get() }.as_ref()?;
    let differences = (0..if SPECS[F].is_poll { 1 } else { 5 })
        .fold(0, |bits, at| bits | (cached_call.signature.0[at] ^ signature.0[at]));
    (differences == 0 && cached_call.is_usable(thread)).then_some(cached_call)
}

/// A repeated call that has been forwarded.
pub struct RepeatedCall {
    pub stamp: CallStamp,
    pub result: usize,
    pub code: c_int,
}

/// Counts a call that an exception leaves.
struct UnwindGuard<'a>(&'static AttachedRecorder, &'a RecorderThread, &'a CachedCall, u64);

impl Drop for UnwindGuard<'_> {
    #[cold]
    fn drop(&mut self) {
        let Self(tool, thread, cached_call, enter) = *self;
        cached_call.slot.close();
        let stamp = cached_call.stamp(enter, tool.clock.ticks());
        tool.guarded(thread, |recorder| recorder.journal.write_call(&stamp, None));
    }
}

impl CachedCall {
    #[inline(always)]
    pub fn is_usable(&self, thread: &RecorderThread) -> bool {
        self.epoch == EPOCH.load(Relaxed) && thread.callback_stack.get() == 0
    }

    #[inline(always)]
    fn stamp(&self, enter: u64, exit: u64) -> CallStamp {
        CallStamp {
            site: self.site,
            thread: self.thread,
            slot: self.slot,
            nested: false,
            enter,
            exit: exit.max(enter),
        }
    }

    /// Returns the call's result and its error code. The call is still open then.
    ///
    /// # Safety
    /// `arguments` are those of a call to the function at `next`.
    #[inline(always)]
    unsafe fn forward(
        &self,
        tool: &'static AttachedRecorder,
        thread: &RecorderThread,
        next: usize,
        arguments: &RawArguments,
        enter: u64,
    ) -> (usize, c_int) {
        thread.handled_error.set(0);
        self.slot.open(self.site, enter);
        let unwinding = UnwindGuard(tool, thread, self, enter);
        // SAFETY: the caller's promise.
        let result = unsafe { arguments.pass_to(next) };
        std::mem::forget(unwinding);
        (result, thread.error_code(result))
    }

    /// Forwards and writes a call to function `F` that is no poll.
    ///
    /// # Safety
    /// As for [`Self::forward`].
    #[inline(always)]
    pub unsafe fn repeat<const F: usize>(
        &self,
        tool: &'static AttachedRecorder,
        thread: &RecorderThread,
        next: usize,
        arguments: &RawArguments,
        entered: Option<u64>,
    ) -> usize {
        self.slot.set_awaited(self.awaited.as_ref());
        let enter = entered.unwrap_or_else(|| tool.clock.ticks());
        // SAFETY: the caller's promise.
        let (result, code) = unsafe { self.forward(tool, thread, next, arguments, enter) };
        let stamp = self.stamp(enter, tool.clock.ticks());
        self.slot.close();
        let has_request = SPECS[F].form == Form::Nonblocking && self.op.is_some();
        let request_at = arguments.words[SPECS[F].request.index()];
        tool.guarded(
            thread,
            #[inline(always)]
            |recorder| {
                let journal = &mut recorder.journal;
                let usual = code == 0
                    && self.epoch == EPOCH.load(Relaxed)
                    && journal.can_repeat(&stamp, &self.effects);
                let (id, site) = match usual {
                    true => (journal.repeat(&stamp, &self.effects, has_request), Some(self.site)),
                    false => self.write_in_full(recorder, stamp.enter, stamp.exit, code == 0, has_request),
                };
                if has_request && code == 0 {
                    // SAFETY: MPI has just written the request there.
                    let request = recorder
                        .requests
                        .add(unsafe { tool.mpi.handle_at(request_at, 0) }, next_generation());
                    (request.operation, request.active) =
                        (self.operation, Some(ActiveRequest { id, site, ..ActiveRequest::default() }));
                }
            },
        );
        result
    }

    /// For when the call failed, a run of polls or a block has to end first, or the cached call became void meanwhile.
    #[inline(never)]
    fn write_in_full(
        &self,
        recorder: &mut Recorder,
        enter: u64,
        exit: u64,
        succeeded: bool,
        has_request: bool,
    ) -> (Option<rankscope_format::RequestId>, Option<SiteId>) {
        let (journal, stamp) = (&mut recorder.journal, self.stamp(enter, exit));
        let site = (!journal.is_paused()).then_some(self.site);
        let id = journal.write_call(&stamp, self.op.filter(|_| succeeded).map(|op| (op, has_request)));
        if succeeded {
            journal.refresh(&self.effects);
        }
        (id, site)
    }

    /// Forwards a poll. One that `has_failed` is counted, unless the ordinary way has more to do about it. Its result
    /// is then the `Ok` value.
    ///
    /// # Safety
    /// As for [`Self::forward`].
    #[inline(always)]
    pub unsafe fn poll(
        &self,
        (tool, thread, next, entered): (&'static AttachedRecorder, &RecorderThread, usize, Option<u64>),
        arguments: &RawArguments,
        has_failed: impl FnOnce() -> bool,
    ) -> Result<usize, RepeatedCall> {
        let estimate = self.slot.untimed.next_enter(self.site).filter(|_| entered.is_none());
        let enter = estimate.or(entered).unwrap_or_else(|| tool.clock.ticks());
        // SAFETY: the caller's promise.
        let (result, code) = unsafe { self.forward(tool, thread, next, arguments, enter) };
        let has_failed = code == 0 && has_failed();
        if has_failed && estimate.is_some() && self.count_untimed_poll(tool, thread) {
            self.slot.close();
            return Ok(result);
        }
        let exit = tool.clock.ticks();
        self.slot.close();
        let stamp = self.stamp(if estimate.is_some() { enter.min(exit) } else { enter }, exit);
        match self.count_timed_poll(tool, thread, &stamp, has_failed) {
            true => Ok(result),
            false => Err(RepeatedCall { stamp, result, code }),
        }
    }

    #[inline(always)]
    fn count_untimed_poll(&self, tool: &'static AttachedRecorder, thread: &RecorderThread) -> bool {
        let Some(_locked) = tool.unguarded(thread) else { return false };
        self.epoch == EPOCH.load(Relaxed) && self.effects.count_untimed_poll(self.slot)
    }

    #[inline(never)]
    fn count_timed_poll(
        &self,
        tool: &'static AttachedRecorder,
        thread: &RecorderThread,
        stamp: &CallStamp,
        has_failed: bool,
    ) -> bool {
        let Some(mut recorder) = tool.unguarded(thread) else { return false };
        let more = recorder.journal.unevenness(stamp).min(MOST_TIMED) * TIMED_FOR_A_LONG_GAP;
        let timed_polls = (self.timed_polls.get().saturating_sub(1) + more).min(MOST_TIMED);
        self.timed_polls.set(timed_polls);
        has_failed
            && self.epoch == EPOCH.load(Relaxed)
            && recorder.journal.repeat_failed_poll(stamp, &self.effects, timed_polls == 0)
    }
}
