//! Turning a call that has returned into an event.

use std::ops::{Deref, DerefMut};

use rankscope_event_writer::CommLineage;
use rankscope_format::{Bytes, GroupId, Op};
use rankscope_mpi_spec::Form;

use crate::call::{ANY, InterceptedCall};
use crate::comms::{CommOrWindow, CommScope, RecordedComm};
use crate::journal::CallStamp;
use crate::library::{MpiLibrary, RawHandle, WorldModel};
use crate::recorder::{LockedRecorder, Recorder, next_generation};
use crate::requests::{ActiveRequest, BegunOperation, RecordedRequest};
use crate::spec::{ArgumentIndex, ArgumentSide};

/// A call that has returned, being described. Whatever may ask MPI comes before the first op.
pub struct ReturnedCall<'a, 'b, const F: usize = ANY> {
    recorder: &'a mut LockedRecorder,
    pub call: &'a InterceptedCall<'b, F>,
    /// Present until the event is written, if the call counts.
    pub stamp: Option<&'a CallStamp>,
    begun: bool,
    /// Values of MPI_T variables, which end the event.
    pub samples: Vec<Op>,
    /// For a cached call: the call's op, and the scope that [`Self::perform`] was given for it.
    pub last_op: Option<(Op, CommScope)>,
}

impl<const F: usize> Deref for ReturnedCall<'_, '_, F> {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        self.recorder
    }
}

impl<const F: usize> DerefMut for ReturnedCall<'_, '_, F> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        self.recorder
    }
}

impl<'a, 'b, const F: usize> ReturnedCall<'a, 'b, F> {
    #[inline(always)]
    pub fn new(
        recorder: &'a mut LockedRecorder,
        call: &'a InterceptedCall<'b, F>,
        stamp: Option<&'a CallStamp>,
        samples: Vec<Op>,
    ) -> Self {
        Self { recorder, call, stamp, samples, begun: false, last_op: None }
    }

    /// Asks MPI, without our lock. `None` if MPI is no longer usable.
    pub fn ask<T>(&mut self, question: impl FnOnce(&MpiLibrary, WorldModel) -> Option<T>) -> Option<T> {
        assert!(!self.begun, "MPI was asked in the middle of an event");
        let (mpi, world) = (self.call.mpi(), *self.worlds.first()?);
        self.recorder.unlocked(|| question(mpi, world))
    }

    /// As [`Self::ask`], for work that unlocks the recorder by itself for each question.
    pub fn ask_with_recorder<T>(
        &mut self,
        work: impl FnOnce(&mut LockedRecorder, (&MpiLibrary, WorldModel)) -> Option<T>,
    ) -> Option<T> {
        assert!(!self.begun, "MPI was asked in the middle of an event");
        let library = (self.call.mpi(), *self.worlds.first()?);
        work(self.recorder, library)
    }

    /// The size of `count` elements. With none, MPI may have ignored the datatype.
    #[inline(always)]
    pub fn size(&mut self, count: u64, datatype: RawHandle) -> Bytes {
        if count == 0 {
            return Bytes::ZERO;
        }
        let size = match self.datatypes.recent_size(datatype) {
            Some(size) => size,
            None => self.find_size(datatype),
        };
        Bytes(size.0.wrapping_mul(count))
    }

    #[inline(never)]
    fn find_size(&mut self, datatype: RawHandle) -> Bytes {
        let generation = self.call.generation;
        self.datatypes.size(datatype, generation).unwrap_or_else(|| self.learn_size(datatype))
    }

    #[inline(always)]
    pub fn size_of(&mut self, side: &ArgumentSide) -> Bytes {
        self.size(self.call.count(side.count), self.call.handle(side.datatype))
    }

    #[cold]
    pub fn learn_size(&mut self, datatype: RawHandle) -> Bytes {
        let size = self.ask(|mpi, _| (datatype != mpi.datatype_null).then(|| mpi.type_size(datatype))?);
        size.inspect(|&size| self.datatypes.insert(datatype, size)).unwrap_or_default()
    }

    /// The scope of an object that the call has used, if `before` did not find it.
    #[inline(always)]
    pub fn scope(
        &mut self,
        known: Option<CommScope>,
        object: CommOrWindow,
        at: ArgumentIndex,
    ) -> Option<CommScope> {
        match known {
            Some(_) => known,
            None => self.discover(object, self.call.handle(at)).map(|comm| comm.scope),
        }
    }

    /// Looks an object up, and enters one that we have not seen made, such as `MPI_COMM_SELF`.
    #[cold]
    pub fn discover(&mut self, object: CommOrWindow, handle: RawHandle) -> Option<&mut RecordedComm> {
        if self.comms.get(object, handle).is_none() {
            let (local, remote) = self.ask(|mpi, world| match object {
                CommOrWindow::Comm => mpi.comm_members(handle, world),
                CommOrWindow::Window => Some((mpi.window_members(handle, world)?, None)),
            })?;
            let Recorder { comms, journal, .. } = &mut **self;
            if comms.get(object, handle).is_none() {
                let shape = comms.shape(local, remote, journal);
                let key = comms.key(CommLineage::Orphan { tag: u64::MAX - object as u64 }, shape);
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
    pub fn start(&mut self, op: Op, scope: &CommScope) -> ActiveRequest {
        let id = if self.begin() { self.journal.next_request() } else { None };
        self.op_in(op.with_request(id), scope);
        ActiveRequest {
            id,
            site: self.stamp.filter(|_| !self.journal.is_paused()).map(|stamp| stamp.site),
            ..ActiveRequest::default()
        }
    }

    #[inline(always)]
    pub fn op_in(&mut self, op: Op, scope: &CommScope) {
        let size = if matches!(op, Op::Collective { .. }) { self.comms.group(scope.peers).len() } else { 0 };
        self.op_among(op, (scope.peers, size));
    }

    /// Performs `op` and the `shares` that follow it, at the time that the function's form says.
    /// `instance` is that of a collective.
    #[inline(always)]
    pub fn perform(&mut self, op: Op, shares: &[Op], scope: CommScope, instance: u32) {
        if F == ANY && self.call.lesson.is_some() {
            self.last_op = Some((op, scope));
        }
        let active = match self.call.spec().form {
            Form::Persistent => return self.prepare(op, shares, scope),
            Form::Nonblocking => Some(ActiveRequest { instance, ..self.start(op, &scope) }),
            Form::Blocking => {
                self.op_in(op, &scope);
                None
            }
        };
        self.shares(shares);
        if active.is_some() {
            self.register(BegunOperation::of(&op, scope), active);
        }
    }

    #[inline(always)]
    pub fn shares(&mut self, shares: &[Op]) {
        for share in shares {
            if let &Op::Share { peer, sent, received } = share {
                self.op(Op::Share { peer, sent, received });
            }
        }
    }

    /// Keeps a copy of the encoder out of the hot path.
    #[inline(never)]
    fn rare_op(&mut self, op: Op) {
        self.op(op);
    }

    #[inline(never)]
    fn prepare(&mut self, op: Op, shares: &[Op], scope: CommScope) {
        if let Some(request) = self.register(BegunOperation::of(&op, scope), None) {
            (request.persistent, request.starts) = (Some([&[op], shares].concat().into()), 0);
        }
    }

    /// Puts an operation behind the request handle that the call returned.
    #[inline(always)]
    pub fn register(
        &mut self,
        operation: BegunOperation,
        active: Option<ActiveRequest>,
    ) -> Option<&mut RecordedRequest> {
        let (handle, generation) = (self.call.handle_in(self.call.spec().request, 0)?, next_generation());
        let request = self.requests.add(handle, generation);
        (request.operation, request.active) = (operation, active);
        Some(request)
    }

    /// The recorder, to write ops with, if the call counts.
    #[inline(always)]
    pub fn begun(&mut self) -> Option<&mut Recorder> {
        self.begin().then_some(self.recorder)
    }

    /// Returns whether the call counts.
    #[inline(always)]
    fn begin(&mut self) -> bool {
        let Some(stamp) = self.stamp else { return false };
        if !self.begun {
            self.begun = true;
            self.recorder.journal.begin(stamp);
        }
        true
    }

    /// Ends the event, for handlers that have more to do afterwards.
    #[inline(always)]
    pub fn write(&mut self) {
        if F == ANY && !self.samples.is_empty() {
            std::mem::take(&mut self.samples).into_iter().for_each(|sample| self.rare_op(sample));
        }
        self.begin();
        if let Some(stamp) = self.stamp.take() {
            self.journal.end(stamp);
            self.journal.relieve_gap(stamp.exit);
        }
        self.begun = false;
    }
}
