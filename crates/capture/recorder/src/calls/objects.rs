//! Making and freeing communicators, windows, datatypes and groups.

use std::ffi::{CStr, c_char};

use rankscope_event_writer::CommLineage;
use rankscope_format::{CollectiveKind, Communicator};
use rankscope_mpi_spec::{Action, Derivation};

use super::collective::{self, BegunCollective};
use crate::call::InterceptedCall;
use crate::comms::{CommOrWindow, CommShape};
use crate::connections;
use crate::library::RawHandle;
use crate::outcome::ReturnedCall;
use crate::recorder::{Recorder, next_generation};
use crate::spec::ArgumentIndex;

/// Forwards a collective call on the parent communicator, and lets `make` enter its child, which has the
/// given number among the parent's children.
fn derive(
    call: &mut InterceptedCall,
    kind: CollectiveKind,
    make: impl FnOnce(&mut ReturnedCall, &BegunCollective, u64) -> Option<()>,
) {
    let parent = call.handle(call.spec().comm);
    let known =
        call.before(|recorder, call| collective::begin(recorder, call, CommOrWindow::Comm, parent, kind));
    call.forward();
    call.after_success(|outcome| {
        let begun = collective::begun(outcome, known, CommOrWindow::Comm, parent)?;
        let children = &mut outcome.comms.get(CommOrWindow::Comm, parent)?.children;
        *children += 1;
        let child = *children;
        make(outcome, &begun, child);
        collective::perform_empty(outcome, begun, kind);
        Some(())
    });
}

/// The communicator that the call returned, unless this rank is not in it.
fn returned_comm(call: &InterceptedCall) -> Option<RawHandle> {
    call.handle_in(call.spec().new_comm, 0).filter(|&comm| comm != call.mpi().comm_null)
}

/// Also returns whether the communicator connects to another world.
fn ask_shape(outcome: &mut ReturnedCall, comm: RawHandle) -> Option<(CommShape, bool)> {
    let (call, ticks) = (outcome.call, outcome.stamp.map_or(0, |stamp| stamp.exit - stamp.enter));
    let parent = call.spec().comm.exists().then(|| call.handle(call.spec().comm));
    let during = || {
        let shared = crate::tool::attached().map(|tool| tool.shared);
        let (now, rate) = shared.map_or((0, 1.0), |it| (it.clock().reading().wall_ns, it.ticks_a_nano()));
        (now.saturating_sub((ticks as f64 / rate) as u64), now)
    };
    outcome.ask_with_recorder(|recorder, mpi| connections::shape_of(recorder, mpi, (comm, parent), during))
}

fn add_child(
    outcome: &mut ReturnedCall,
    object: CommOrWindow,
    handle: RawHandle,
    parent: &BegunCollective,
    child: u64,
    shape: CommShape,
) -> Option<()> {
    let Recorder { comms, journal, .. } = &mut **outcome;
    let is_window = object == CommOrWindow::Window;
    let key = comms.key(CommLineage::Child { parent: parent.scope.key, number: child, is_window }, shape);
    comms.add(object, handle, key, shape, journal);
    Some(())
}

pub fn new_comm(call: &mut InterceptedCall, derivation: Derivation) {
    if derivation == Derivation::Members {
        return new_orphan(call);
    }
    derive(call, CollectiveKind::CommCreate, |outcome, parent, child| {
        let comm = returned_comm(outcome.call)?;
        // MPI cannot be asked about the result of `MPI_Comm_idup` yet, and about a duplicate need not be.
        let shape =
            if derivation == Derivation::Duplicate { parent.shape } else { ask_shape(outcome, comm)?.0 };
        add_child(outcome, CommOrWindow::Comm, comm, parent, child, shape)
    });
}

/// A communicator whose members share no parent. Its making is the first collective on it.
fn new_orphan(call: &mut InterceptedCall) {
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        let (call, comm) = (outcome.call, returned_comm(outcome.call)?);
        let (shape, is_connection) = ask_shape(outcome, comm)?;
        let Recorder { comms, journal, .. } = &mut **outcome;
        let key = comms.key(CommLineage::Orphan { tag: creation_tag(call, shape) }, shape);
        let made = comms.add(CommOrWindow::Comm, comm, key, shape, journal);
        // Spawned processes make no such call.
        (!is_connection).then_some(())?;
        made.collectives = 1;
        let begun = BegunCollective { scope: made.scope, shape, instance: 0 };
        collective::perform_empty(outcome, begun, CollectiveKind::CommCreate);
        Some(())
    });
}

/// What tells apart the communicators that threads make from one group at one time. The tag of
/// `MPI_Intercomm_create` is left out, as only the leaders need agree on it.
fn creation_tag(call: &InterceptedCall, shape: CommShape) -> u64 {
    match call.word(call.spec().string_tag) {
        _ if shape.remote.is_some() => 0,
        0 => call.int(call.spec().send.tag) as u64,
        text => {
            // SAFETY: MPI has accepted the argument as a C string.
            let text = unsafe { CStr::from_ptr(text as *const c_char) };
            Communicator::key_of_name(text.to_bytes())
        }
    }
}

pub fn new_window(call: &mut InterceptedCall) {
    derive(call, CollectiveKind::WinCreate, |outcome, parent, child| {
        let window = outcome.call.handle_in(outcome.call.spec().window, 0)?;
        add_child(outcome, CommOrWindow::Window, window, parent, child, parent.shape)
    });
}

/// The object stays known during the call, for the callbacks of its attributes.
pub fn free(call: &mut InterceptedCall, object: CommOrWindow) {
    let handle = call.handle_in(ArgumentIndex::FIRST, 0);
    let (id, begun) = call.before(|recorder, call| {
        let id = handle.and_then(|handle| recorder.comms.get(object, handle)).map(|comm| comm.scope.id);
        let window = handle.filter(|_| object == CommOrWindow::Window);
        (
            id,
            window.and_then(|window| {
                collective::begin(recorder, call, object, window, CollectiveKind::WinFree)
            }),
        )
    });
    call.forward();
    call.after_success(|outcome| {
        outcome.comms.remove(object, handle?, id?);
        collective::perform_empty(outcome, begun?, CollectiveKind::WinFree);
        Some(())
    });
}

/// The size is learnt now, while no other thread can free the type.
pub fn commit_type(call: &mut InterceptedCall) {
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        outcome.learn_size(outcome.call.handle_in(ArgumentIndex::FIRST, 0)?);
        Some(())
    });
}

/// A datatype or a group is forgotten first, as its handle may be in use again before the call returns.
pub fn free_local(call: &mut InterceptedCall) {
    call.before(|recorder, call| {
        let (handle, generation) = (call.handle_in(ArgumentIndex::FIRST, 0)?, next_generation());
        match call.spec().action {
            Action::FreeType => recorder.datatypes.free(handle, generation),
            _ => drop(recorder.comms.group_handles.remove(&handle)),
        }
        Some(())
    });
    call.forward();
    call.after_nothing();
}
