//! One call on its way through a handler: [`Call::before`], [`Call::forward`], [`Call::after`].

use std::ffi::c_int;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::{Bytes, GroupId, Op};
use rankscope_mpi_api::Form;
use rankscope_spool::ThreadSlot;

use crate::comms::{Comm, Object, Scope};
use crate::entry::Arguments;
use crate::exports::Export;
use crate::journal::Stamp;
use crate::library::{Handle, Library, World};
use crate::recorder::{Locked, Recorder, add_world};
use crate::requests::{Active, Request};
use crate::spec::{At, Side, Spec};
use crate::thread::Thread;
use crate::tool::Tool;

/// Room for a status of any ABI.
pub type StatusBuffer = [u64; 4];

pub struct Call<'a> {
    pub tool: &'static Tool,
    pub thread: &'static Thread,
    pub spec: &'static Spec,
    pub mpi: &'static Library,
    pub arguments: &'a mut Arguments,
    export: &'static Export,
    next: usize,
    caller: usize,
    /// When its Fortran binding was entered.
    entered: Option<u64>,
    /// False for a call that is followed only to keep the tables of handles right.
    pub counts: bool,
    /// Present between `before` and `after` of a call that counts.
    pub stamp: Option<Stamp>,
    /// The recorder's generation when the call began.
    pub generation: u64,
    result: usize,
    code: c_int,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn new(
        tool: &'static Tool,
        thread: &'static Thread,
        export: &'static Export,
        next: usize,
        arguments: &'a mut Arguments,
        caller: usize,
        entered: Option<u64>,
    ) -> Self {
        let (spec, mpi) = (tool.spec(export), &tool.mpi);
        Self {
            tool,
            thread,
            spec,
            mpi,
            arguments,
            export,
            next,
            caller,
            entered,
            counts: true,
            stamp: None,
            generation: 0,
            result: 0,
            code: 0,
        }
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
    pub fn word(&self, at: At) -> usize {
        self.arguments.words[at.index()]
    }

    #[inline(always)]
    pub fn int(&self, at: At) -> c_int {
        self.word(at) as c_int
    }

    #[inline(always)]
    pub fn handle(&self, at: At) -> Handle {
        self.mpi.handle(self.word(at))
    }

    /// A count of elements; 0 if it is negative.
    #[inline(always)]
    pub fn count(&self, at: At) -> u64 {
        let wide = self.export.large || self.spec.partitions.exists();
        (if wide { self.word(at) as i64 } else { self.int(at).into() }).max(0) as u64
    }

    /// An element of an array of counts that MPI has read.
    pub fn count_in(&self, at: At, index: usize) -> u64 {
        if !self.export.large {
            return self.int_in(at, index).max(0) as u64;
        }
        // SAFETY: handlers ask only for the elements that the standard has MPI read.
        unsafe { (self.word(at) as *const i64).add(index).read_unaligned() }.max(0) as u64
    }

    /// An `int` that MPI has read or written through a pointer argument.
    #[inline(always)]
    pub fn int_in(&self, at: At, index: usize) -> c_int {
        // SAFETY: handlers ask only for the elements that the standard has MPI access.
        unsafe { (self.word(at) as *const c_int).add(index).read_unaligned() }
    }

    /// A handle behind a pointer argument; `None` if the pointer is null, which MPI will refuse.
    #[inline(always)]
    pub fn handle_in(&self, at: At, index: usize) -> Option<Handle> {
        // SAFETY: handlers ask only for the elements that the standard has MPI access.
        (self.word(at) != 0).then(|| unsafe { self.mpi.handle_at(self.word(at), index) })
    }

    /// Whether a successful call's flag is set, or it has none.
    #[inline(always)]
    pub fn flag(&self) -> bool {
        !self.spec.flag.exists() || self.int_in(self.spec.flag, 0) != 0
    }

    /// Makes MPI fill `own` if the program ignores its status.
    #[inline(always)]
    pub fn insist_on_status(&mut self, own: *mut u64) {
        if self.spec.status.exists() && self.word(self.spec.status) == self.mpi.constants.status_ignore {
            self.arguments.words[self.spec.status.index()] = own.expose_provenance();
        }
    }

    /// Finds the call's site, and runs `look` to note what it will wait for. That must not ask MPI
    /// anything: the arguments may be invalid.
    #[inline(always)]
    pub fn before<T: Default>(&mut self, look: impl FnOnce(&mut Recorder, &Self) -> T) -> T {
        let (tool, thread) = (self.tool, self.thread);
        let found = tool.guarded(thread, |recorder| {
            if self.counts {
                if !tool.joined.load(Relaxed) {
                    join_late(recorder, tool);
                }
                let Recorder { sites, journal, .. } = &mut **recorder;
                let site = sites.find(self.export.function, self.caller, journal);
                let (number, slot) = thread.slot.get().unwrap_or_else(|| add_thread(recorder, tool, thread));
                if !(self.spec.is_poll && slot.has_polls()) {
                    slot.clear_awaited();
                }
                self.stamp = Some(Stamp {
                    site,
                    thread: number,
                    slot,
                    nested: thread.is_in_callback(),
                    enter: 0,
                    exit: 0,
                });
            }
            self.generation = recorder.generation;
            look(recorder, self)
        });
        found.unwrap_or_default()
    }

    /// Where to list what the call waits for, if it counts.
    #[inline(always)]
    pub fn slot(&self) -> Option<&'static ThreadSlot> {
        self.stamp.map(|stamp| stamp.slot)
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
        self.code =
            if self.result as c_int == 0 { self.thread.handled_error.get() } else { self.result as c_int };
    }

    #[inline(always)]
    pub fn stop_clock(&mut self) {
        if let Some(stamp) = &mut self.stamp {
            stamp.exit = self.tool.clock.ticks().max(stamp.enter);
            stamp.slot.close();
        }
    }

    /// Writes the call, with the ops that `describe` gives it.
    #[inline(always)]
    pub fn after(&mut self, describe: impl FnOnce(&mut Outcome) -> Option<()>) {
        let stamp = self.stamp.take();
        self.tool.guarded(self.thread, |recorder| {
            let mut outcome = Outcome { recorder, call: self, stamp, begun: false };
            describe(&mut outcome);
            outcome.write();
        });
    }

    /// As [`Self::after`], but a call that failed has no ops.
    #[inline(always)]
    pub fn after_success(&mut self, describe: impl FnOnce(&mut Outcome) -> Option<()>) {
        self.after(|outcome| if outcome.call.succeeded() { describe(outcome) } else { None });
    }

    /// Writes a poll that found nothing. Once its thread is plainly waiting, `look` lists what for.
    #[inline(always)]
    pub fn after_failed_poll(&mut self, look: impl FnOnce(&mut Recorder, &Self, &ThreadSlot)) {
        if self.stamp.is_some_and(|stamp| stamp.nested) {
            return self.after(|_| None);
        }
        let Some(stamp) = self.stamp.take() else { return };
        self.tool.guarded(self.thread, |recorder| {
            if recorder.journal.failed_poll(&stamp) == ThreadSlot::POLLING {
                look(recorder, self, stamp.slot);
            }
        });
    }

    /// Counts a Fortran call that has returned without reaching its C function.
    pub fn count_as_done(mut self) {
        self.before(|_, _| ());
        self.stamp.iter_mut().for_each(|stamp| stamp.enter = self.entered.unwrap_or_default());
    }

    #[cold]
    fn abandon(&mut self) {
        self.stop_clock();
        self.after(|_| None);
    }
}

impl Drop for Call<'_> {
    /// A call that an exception leaves still counts.
    #[inline(always)]
    fn drop(&mut self) {
        if self.stamp.is_some() {
            self.abandon();
        }
    }
}

#[cold]
fn add_thread(recorder: &mut Locked, tool: &Tool, thread: &Thread) -> (u32, &'static ThreadSlot) {
    let slot = recorder.journal.add_thread();
    thread.slot.set(Some(slot));
    tool.watch_thread();
    slot
}

/// For programs whose `MPI_Init` went round us.
#[cold]
fn join_late(recorder: &mut Locked, tool: &Tool) {
    if recorder.initializing || !recorder.unlocked(|| tool.mpi.was_initialized() && !tool.mpi.was_finalized())
    {
        return;
    }
    add_world(recorder, tool, World::Comm);
    recorder.journal.enter_span(tool.clock.ticks());
    if crate::tool::is_recording() {
        let text = "MPI was initialised by a library or by another tool, through PMPI_Init; the calls that it takes over are not counted";
        rankscope_spool::note(&tool.folder, "hidden-init", text);
    }
}

/// A call that has returned, being described. Whatever may ask MPI comes before the first op.
pub struct Outcome<'a, 'b> {
    recorder: &'a mut Locked,
    pub call: &'a Call<'b>,
    pub stamp: Option<Stamp>,
    begun: bool,
}

impl Deref for Outcome<'_, '_> {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        self.recorder
    }
}

impl DerefMut for Outcome<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        self.recorder
    }
}

impl Outcome<'_, '_> {
    /// Asks MPI, without our lock. `None` if MPI is no longer usable.
    pub fn ask<T>(&mut self, question: impl FnOnce(&Library, World) -> Option<T>) -> Option<T> {
        assert!(!self.begun, "MPI was asked in the middle of an event");
        let (mpi, world) = (self.call.mpi, *self.worlds.first()?);
        self.recorder.unlocked(|| question(mpi, world))
    }

    /// The size of `count` elements. With none, MPI may have ignored the datatype.
    #[inline(always)]
    pub fn size(&mut self, count: u64, datatype: Handle) -> Bytes {
        if count == 0 {
            return Bytes::ZERO;
        }
        let size =
            self.datatypes.size(datatype, self.call.generation).unwrap_or_else(|| self.learn_size(datatype));
        Bytes(size.0.wrapping_mul(count))
    }

    #[inline(always)]
    pub fn size_of(&mut self, side: &Side) -> Bytes {
        self.size(self.call.count(side.count), self.call.handle(side.datatype))
    }

    #[cold]
    pub fn learn_size(&mut self, datatype: Handle) -> Bytes {
        let size = self.ask(|mpi, _| (datatype != mpi.datatype_null).then(|| mpi.type_size(datatype))?);
        size.inspect(|&size| self.datatypes.insert(datatype, size)).unwrap_or_default()
    }

    /// The scope of an object that the call has used, if `before` did not find it.
    #[inline(always)]
    pub fn scope(&mut self, known: Option<Scope>, object: Object, at: At) -> Option<Scope> {
        known.or_else(|| self.discover(object, self.call.handle(at)).map(|comm| comm.scope))
    }

    /// Looks an object up, and enters one that we have not seen made, such as `MPI_COMM_SELF`.
    #[cold]
    pub fn discover(&mut self, object: Object, handle: Handle) -> Option<&mut Comm> {
        if self.comms.get(object, handle).is_none() {
            let (local, remote) = self.ask(|mpi, world| match object {
                Object::Comm => mpi.comm_members(handle, world),
                Object::Window => Some((mpi.window_members(handle, world)?, None)),
            })?;
            let Recorder { comms, journal, .. } = &mut **self;
            if comms.get(object, handle).is_none() {
                let shape = comms.shape(local, remote, journal);
                let key = comms.orphan_key(u64::MAX - object as u64, shape);
                comms.add(object, handle, key, shape, journal);
            }
        }
        self.comms.get(object, handle)
    }

    #[inline(always)]
    pub fn op(&mut self, op: Op) {
        self.op_among(op, Default::default());
    }

    /// `peers` is the group of a collective's peers, with its size.
    #[inline(always)]
    fn op_among(&mut self, op: Op, peers: (GroupId, u32)) {
        if self.begin() {
            self.recorder.journal.op(&op, peers);
        }
    }

    /// Begins an operation that a later call ends.
    #[inline(always)]
    pub fn start(&mut self, op: Op, scope: &Scope) -> Active {
        let id = if self.begin() { self.journal.next_request() } else { None };
        self.op_in(op.with_request(id), scope);
        Active {
            id,
            site: self.stamp.filter(|_| !self.journal.is_paused()).map(|stamp| stamp.site),
            ..Active::default()
        }
    }

    #[inline(always)]
    pub fn op_in(&mut self, op: Op, scope: &Scope) {
        let size = if matches!(op, Op::Collective { .. }) { self.comms.group(scope.peers).len() } else { 0 };
        self.op_among(op, (scope.peers, size));
    }

    /// Performs `op` and the `shares` that follow it, at the time that the function's form says.
    /// `instance` is that of a collective.
    #[inline(always)]
    pub fn perform(&mut self, op: Op, shares: &[Op], scope: Scope, instance: u32) {
        let request = match self.call.spec.form {
            Form::Persistent => return self.register(Request::new(op, scope, None, Some(shares.into()))),
            Form::Nonblocking => Some(Active { instance, ..self.start(op, &scope) }),
            Form::Blocking => {
                self.op_in(op, &scope);
                None
            }
        };
        shares.iter().for_each(|&share| self.op(share));
        if request.is_some() {
            self.register(Request::new(op, scope, request, None));
        }
    }

    /// Puts `request` behind the handle that the call returned.
    #[inline(always)]
    pub fn register(&mut self, request: Request) {
        if let Some(handle) = self.call.handle_in(self.call.spec.request, 0) {
            let generation = self.next_generation();
            self.requests.add(handle, generation, request);
        }
    }

    /// Returns whether the call counts.
    #[inline(always)]
    fn begin(&mut self) -> bool {
        let Some(stamp) = &self.stamp else { return false };
        if !self.begun {
            self.begun = true;
            self.recorder.journal.begin(stamp);
        }
        true
    }

    /// Ends the event, for handlers that have more to do afterwards.
    #[inline(always)]
    pub fn write(&mut self) {
        self.begin();
        if let Some(stamp) = self.stamp.take() {
            self.journal.end(&stamp);
            self.journal.relieve_gap(stamp.exit);
        }
        self.begun = false;
    }

    pub fn add_world(&mut self, world: World) {
        add_world(self.recorder, self.call.tool, world);
    }
}
