//! One handler for each action in the table of functions.

mod collective;
mod completion;
mod endings;
mod lifecycle;
mod objects;
mod one_sided;
mod point_to_point;

use rankscope_format::{Bytes, Op};
use rankscope_mpi_spec::Action;

pub use self::completion::{ROOM, STACK_REQUESTS, prepare, request_count};
pub use self::endings::end_cached;
pub use self::lifecycle::resume;
use crate::call::{ANY, InterceptedCall, StatusBuffer};
use crate::callbacks;
use crate::comms::{CommOrWindow, CommScope};
use crate::exports::SPECS;
use crate::library::RawHandle;

/// Forwards one of the program's calls, and records it.
#[inline(never)]
pub fn record(call: &mut InterceptedCall) {
    match call.spec().action {
        Action::Init | Action::SessionInit => lifecycle::init(call),
        Action::Finalize | Action::SessionFinalize => lifecycle::finalize(call),
        Action::Abort => lifecycle::abort(call),
        Action::Pcontrol => lifecycle::pcontrol(call),
        Action::Send(mode) => point_to_point::send(call, mode),
        Action::Recv => point_to_point::recv(call),
        Action::Sendrecv => point_to_point::sendrecv(call),
        Action::Probe => point_to_point::probe(call),
        Action::MatchedRecv => point_to_point::matched_recv(call),
        Action::Start => completion::start(call),
        Action::Complete => completion::complete(call),
        Action::Peek => completion::peek(call),
        Action::Cancel => completion::cancel(call),
        Action::FreeRequest => completion::free(call),
        Action::Collect(kind) => collective::collect(call, kind),
        Action::NewComm(derivation) => objects::new_comm(call, derivation),
        Action::FreeComm => objects::free(call, CommOrWindow::Comm),
        Action::NewWindow => objects::new_window(call),
        Action::FreeWindow => objects::free(call, CommOrWindow::Window),
        Action::CommitType => objects::commit_type(call),
        Action::FreeType | Action::FreeGroup => objects::free_local(call),
        Action::Fence => one_sided::fence(call),
        Action::Rma(kind) => one_sided::transfer(call, kind),
        Action::Sync(kind) => one_sided::synchronise(call, kind),
        Action::Read | Action::Write => file_access(call),
        Action::Other => other(call),
    }
}

/// Forwards a call that is not to be counted, but follows it if the program may use what it makes or frees.
pub fn follow_unseen(call: &mut InterceptedCall) {
    use Action::*;
    call.counts = false;
    match call.spec().action {
        Finalize | NewComm(_) | FreeComm | NewWindow | FreeWindow | CommitType | FreeType | FreeGroup => {
            record(call)
        }
        _ => call.forward(),
    }
}

/// As [`record`], for a function with a handler of its own. The conditions are constants, so that only
/// that handler is compiled for it.
#[inline(always)]
pub fn record_specialised<const F: usize>(call: &mut InterceptedCall<F>) {
    if const { F != ANY && matches!(SPECS[F].action, Action::Recv) } {
        point_to_point::recv(call);
    } else {
        completion::complete(call);
    }
}

/// Writes a poll or a wait that has been forwarded as a repetition, and that was given these `handles`.
pub fn conclude(call: &mut InterceptedCall, handles: &[RawHandle]) {
    match call.spec().action {
        Action::Probe => point_to_point::conclude_probe(call, None),
        _ => completion::conclude(call, handles),
    }
}

fn other(call: &mut InterceptedCall) {
    callbacks::substitute(call.spec(), call.arguments);
    call.before(|_, _| ());
    call.forward();
    call.after_nothing();
}

fn file_access(call: &mut InterceptedCall) {
    let mut status = StatusBuffer::default();
    if call.spec().action == Action::Read {
        call.insist_on_status(status.as_mut_ptr());
    }
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        let spec = outcome.call.spec();
        let size = outcome.size_of(&spec.send);
        let (written, read) = match spec.action {
            Action::Write => (size, Bytes::ZERO),
            // A read at the end of a file gets less than it asks for.
            _ if spec.status.exists() => {
                // SAFETY: the call has succeeded, and was given a status to fill.
                let (_, _, got) = unsafe { outcome.call.mpi().envelope(outcome.call.word(spec.status)) };
                (Bytes::ZERO, got.min(size))
            }
            _ => (Bytes::ZERO, size),
        };
        outcome.perform(Op::Io { written, read, request: None }, &[], CommScope::default(), 0);
        Some(())
    });
}
