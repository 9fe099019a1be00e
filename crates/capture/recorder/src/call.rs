//! One call on its way through a handler: [`InterceptedCall::before`], [`InterceptedCall::forward`], [`InterceptedCall::after`].
//!
//! Handlers and their closures are inlined into one function each, and structures are never moved whole:
//! copying what has just been written field by field stalls the store buffer, for about 7 ns each time.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::Op;
use rankscope_rank_buffer::ThreadSlot;
use rankscope_stacks::CallPathNode;

use crate::call_cache::{self, CallSignature};
use crate::entry::RawArguments;
use crate::exports::{ExportedSymbol, SPECS};
use crate::journal::CallStamp;
use crate::library::{MpiLibrary, RawHandle, WorldModel};
use crate::outcome::ReturnedCall;
use crate::recorder::{LockedRecorder, Recorder, add_world, generation};
use crate::repetition::RepeatedCall;
use crate::spec::{ArgumentIndex, HandlerSpec};
use crate::thread::RecorderThread;
use crate::tool::AttachedRecorder;
use crate::transport;

/// Room for a status of any ABI.
pub type StatusBuffer = [u64; 4];

/// In place of a function's index: the handler serves any function, and looks its signature up.
pub const ANY: usize = usize::MAX;

/// Where a call comes from, and where it goes.
#[derive(Clone, Copy)]
pub struct CallRoute {
    pub tool: &'static AttachedRecorder,
    pub thread: &'static RecorderThread,
    pub export: &'static ExportedSymbol,
    /// The address of the next definition.
    pub next: usize,
    pub caller: &'static CallPathNode,
    /// When its Fortran binding was entered.
    pub entered: Option<u64>,
}

pub struct InterceptedCall<'a, const F: usize = ANY> {
    pub tool: &'static AttachedRecorder,
    pub thread: &'static RecorderThread,
    spec: &'static HandlerSpec,
    pub arguments: &'a mut RawArguments,
    export: &'static ExportedSymbol,
    next: usize,
    caller: &'static CallPathNode,
    /// When its Fortran binding was entered.
    entered: Option<u64>,
    /// False for a call that is followed only to keep the tables of handles right.
    pub counts: bool,
    /// Present from `before` on, if the call counts.
    stamp: Option<CallStamp>,
    is_written: bool,
    /// Present if the thread is to put this call in its call cache.
    pub lesson: Option<CallSignature>,
    /// The recorder's generation when the call began.
    pub generation: u64,
    result: usize,
    code: c_int,
}

impl<'a, const F: usize> InterceptedCall<'a, F> {
    #[inline(always)]
    pub fn new(
        CallRoute { tool, thread, export, next, caller, entered }: CallRoute,
        arguments: &'a mut RawArguments,
    ) -> Self {
        let spec = &SPECS[if F == ANY { export.function.into() } else { F }];
        Self {
            tool,
            thread,
            spec,
            arguments,
            export,
            next,
            caller,
            entered,
            counts: true,
            stamp: None,
            is_written: false,
            lesson: None,
            generation: 0,
            result: 0,
            code: 0,
        }
    }

    #[inline(always)]
    pub fn spec(&self) -> &'static HandlerSpec {
        if F == ANY { self.spec } else { &SPECS[F] }
    }

    #[inline(always)]
    pub fn mpi(&self) -> &'static MpiLibrary {
        &self.tool.mpi
    }

    #[inline(always)]
    pub fn result(&self) -> usize {
        self.result
    }

    pub fn entered(&self) -> Option<u64> {
        self.entered
    }

    #[inline(always)]
    pub fn code(&self) -> c_int {
        self.code
    }

    #[inline(always)]
    pub fn succeeded(&self) -> bool {
        self.code() == 0
    }

    #[inline(always)]
    pub fn word(&self, at: ArgumentIndex) -> usize {
        self.arguments.words[at.index()]
    }

    #[inline(always)]
    pub fn int(&self, at: ArgumentIndex) -> c_int {
        self.word(at) as c_int
    }

    #[inline(always)]
    pub fn handle(&self, at: ArgumentIndex) -> RawHandle {
        self.mpi().handle(self.word(at))
    }

    /// A count of elements; 0 if it is negative.
    #[inline(always)]
    pub fn count(&self, at: ArgumentIndex) -> u64 {
        let wide = (F == ANY && self.export.large) || self.spec().partitions.exists();
        (if wide { self.word(at) as i64 } else { self.int(at).into() }).max(0) as u64
    }

    /// An element of an array of counts that MPI has read.
    pub fn count_in(&self, at: ArgumentIndex, index: usize) -> u64 {
        if !(F == ANY && self.export.large) {
            return self.int_in(at, index).max(0) as u64;
        }
        // SAFETY: handlers ask only for the elements that the standard has MPI read.
        unsafe { (self.word(at) as *const i64).add(index).read_unaligned() }.max(0) as u64
    }

    /// An `int` that MPI has read or written through a pointer argument.
    #[inline(always)]
    pub fn int_in(&self, at: ArgumentIndex, index: usize) -> c_int {
        // SAFETY: handlers ask only for the elements that the standard has MPI access.
        unsafe { (self.word(at) as *const c_int).add(index).read_unaligned() }
    }

    /// A handle behind a pointer argument; `None` if the pointer is null, which MPI will refuse.
    #[inline(always)]
    pub fn handle_in(&self, at: ArgumentIndex, index: usize) -> Option<RawHandle> {
        // SAFETY: handlers ask only for the elements that the standard has MPI access.
        (self.word(at) != 0).then(|| unsafe { self.mpi().handle_at(self.word(at), index) })
    }

    /// Whether a successful call's flag is set, or it has none.
    #[inline(always)]
    pub fn flag(&self) -> bool {
        !self.spec().flag.exists() || self.int_in(self.spec().flag, 0) != 0
    }

    /// Makes MPI fill `own` if the program ignores its status.
    #[inline(always)]
    pub fn insist_on_status(&mut self, own: *mut u64) {
        self.arguments.insist_on_status(self.spec(), self.mpi(), own);
    }

    /// Finds the call's site, and runs `look` to note what it will wait for. That must not ask MPI
    /// anything: the arguments may be invalid.
    #[inline(always)]
    pub fn before<T: Default>(&mut self, look: impl FnOnce(&mut Recorder, &Self) -> T) -> T {
        let (tool, thread) = (self.tool, self.thread);
        let found = tool.guarded(
            thread,
            #[inline(always)]
            |recorder| {
                if F != ANY || self.counts {
                    if !tool.joined.load(Relaxed) {
                        join_late(recorder, tool);
                    }
                    let Recorder { sites, journal, .. } = &mut **recorder;
                    let site = sites.find(self.export.function, self.caller, journal);
                    let (number, slot) = match thread.slot.get() {
                        Some(known) => known,
                        None => add_thread(recorder, tool, thread),
                    };
                    if !(self.spec().is_poll && slot.has_polls()) {
                        slot.clear_awaited();
                    }
                    self.stamp = Some(CallStamp {
                        site,
                        thread: number,
                        slot,
                        nested: thread.is_in_callback(),
                        enter: 0,
                        exit: 0,
                    });
                }
                self.generation = generation();
                look(recorder, self)
            },
        );
        found.unwrap_or_default()
    }

    /// The call's site and thread, if it counts.
    pub fn stamp(&self) -> Option<&CallStamp> {
        self.stamp.as_ref()
    }

    /// Where to list what the call waits for, if it counts.
    #[inline(always)]
    pub fn slot(&self) -> Option<&'static ThreadSlot> {
        self.stamp.as_ref().map(|stamp| stamp.slot)
    }

    #[inline(always)]
    pub fn forward(&mut self) {
        let clock = self.tool.clock;
        self.thread.handled_error.set(0);
        if let Some(stamp) = &mut self.stamp {
            stamp.enter = self.entered.unwrap_or_else(|| clock.ticks());
            stamp.slot.open(stamp.site, stamp.enter);
        }
        // SAFETY: `next` is the function that the arguments were meant for.
        self.result = unsafe { self.arguments.pass_to(self.next) };
        self.stop_clock();
        self.code = self.thread.error_code(self.result);
    }

    /// Takes over a repetition that has been forwarded, in place of [`Self::before`] and [`Self::forward`].
    pub fn take_over(&mut self, RepeatedCall { stamp, result, code }: RepeatedCall, generation: u64) {
        (self.stamp, self.result, self.code, self.generation) = (Some(stamp), result, code, generation);
    }

    #[inline(always)]
    pub fn stop_clock(&mut self) {
        if let Some(stamp) = &mut self.stamp {
            stamp.exit = self.tool.clock.ticks().max(stamp.enter);
            stamp.slot.close();
        }
    }

    /// For a call that has returned, and whose first part does not count as its own.
    pub fn begin_no_earlier(&mut self, moment: u64) {
        self.stamp.iter_mut().for_each(|stamp| stamp.enter = moment.clamp(stamp.enter, stamp.exit));
    }

    /// Writes the call, with the ops that `describe` gives it.
    #[inline(always)]
    pub fn after(&mut self, describe: impl FnOnce(&mut ReturnedCall<F>) -> Option<()>) {
        self.is_written = true;
        self.tool.guarded(
            self.thread,
            #[inline(always)]
            |recorder| {
                let samples = self.samples(recorder);
                let mut outcome = ReturnedCall::new(recorder, self, self.stamp.as_ref(), samples);
                describe(&mut outcome);
                outcome.write();
                if F == ANY
                    && !self.spec().is_poll
                    && let (Some(lesson), Some(stamp), true) = (self.lesson, &self.stamp, self.succeeded())
                {
                    let op = outcome.last_op;
                    drop(outcome);
                    call_cache::learn(recorder, (self.tool, self.thread), lesson, stamp, op, false);
                }
            },
        );
    }

    /// The MPI_T variables that have changed, if they are sampled and it is time.
    #[inline(always)]
    fn samples(&self, recorder: &mut LockedRecorder) -> Vec<Op> {
        let wanted = F == ANY && self.tool.transport.is_some() && !recorder.journal.is_paused();
        let stamp = self.stamp.as_ref().filter(|_| wanted);
        stamp.and_then(|stamp| transport::sample(recorder, self.tool, stamp.exit, false)).unwrap_or_default()
    }

    /// As [`Self::after`], but a call that failed has no ops.
    #[inline(always)]
    pub fn after_success(&mut self, describe: impl FnOnce(&mut ReturnedCall<F>) -> Option<()>) {
        if self.succeeded() { self.after(describe) } else { self.after_nothing() }
    }

    /// Writes a call that has no ops.
    #[inline(never)]
    pub fn after_nothing(&mut self) {
        self.after(|_| None);
    }

    /// Writes a poll that found nothing. Once its thread is plainly waiting, `look` lists what for.
    #[inline(always)]
    pub fn after_failed_poll(&mut self, look: impl FnOnce(&mut Recorder, &Self, &ThreadSlot)) {
        self.is_written = true;
        let Some(stamp) = self.stamp.as_ref().filter(|stamp| !stamp.nested) else {
            return self.after_nothing();
        };
        self.tool.guarded(
            self.thread,
            #[inline(always)]
            |recorder| {
                if ThreadSlot::lists_poll(recorder.journal.failed_poll(stamp)) {
                    stamp.slot.add_new_awaited(|| look(recorder, self, stamp.slot));
                }
                if let Some(lesson) = self.lesson {
                    call_cache::learn(recorder, (self.tool, self.thread), lesson, stamp, None, true);
                }
            },
        );
    }

    /// Counts a call that began in its binding and has ended without being forwarded.
    pub fn count_as_done(mut self) {
        self.before(|_, _| ());
        self.stamp.iter_mut().for_each(|stamp| stamp.enter = self.entered.unwrap_or_default());
    }

    #[cold]
    fn abandon(&mut self) {
        self.stop_clock();
        self.after_nothing();
    }
}

impl<const F: usize> Drop for InterceptedCall<'_, F> {
    /// A call that an exception leaves still counts.
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_written && self.stamp.is_some() {
            self.abandon();
        }
    }
}

#[cold]
pub fn add_thread(
    recorder: &mut LockedRecorder,
    tool: &AttachedRecorder,
    thread: &RecorderThread,
) -> (u32, &'static ThreadSlot) {
    let slot = recorder.journal.add_thread();
    // SAFETY: the call takes no arguments.
    slot.1.system_id.store(unsafe { libc::syscall(libc::SYS_gettid) } as u32, Relaxed);
    thread.slot.set(Some(slot));
    tool.watch_thread();
    slot
}

/// For programs whose `MPI_Init` went round us.
#[cold]
fn join_late(recorder: &mut LockedRecorder, tool: &AttachedRecorder) {
    if recorder.initializing || !recorder.unlocked(|| tool.mpi.was_initialized() && !tool.mpi.was_finalized())
    {
        return;
    }
    add_world(recorder, tool, WorldModel::Comm);
    recorder.journal.enter_span(tool.clock.ticks());
    if crate::tool::is_recording() {
        let text = "MPI was initialised by a library or by another tool, through PMPI_Init; the calls that it takes over are not counted";
        rankscope_rank_buffer::note(&tool.folder, "hidden-init", text);
    }
}
