//! Sends, receives and probes.

use rankscope_format::{AwaitedKind, Bytes, Op, RequestId, SendMode, WorldRank};
use rankscope_mpi_spec::Form;
use rankscope_rank_buffer::ThreadSlot;

use crate::call::{InterceptedCall, StatusBuffer};
use crate::comms::{CommOrWindow, CommScope};
use crate::outcome::ReturnedCall;
use crate::recorder::{Recorder, next_generation};
use crate::requests::{ActiveRequest, BegunOperation};
use crate::spec::ArgumentSide;

/// The source or destination and the tag as the program gave them; `None` if the peer is no process.
#[inline(always)]
fn address<const F: usize>(
    recorder: &Recorder,
    call: &InterceptedCall<F>,
    scope: &CommScope,
    side: &ArgumentSide,
) -> Option<(Option<WorldRank>, Option<i32>)> {
    let (rank, tag) = (call.int(side.peer), call.int(side.tag));
    let peer = if rank == call.mpi().constants.any_source {
        None
    } else {
        Some(recorder.comms.world_rank(scope, rank)?)
    };
    Some((peer, (tag >= 0).then_some(tag)))
}

#[inline(always)]
fn note_awaited<const F: usize>(
    recorder: &Recorder,
    call: &InterceptedCall<F>,
    slot: &ThreadSlot,
    scope: &CommScope,
    kind: AwaitedKind,
) {
    let side = if kind == AwaitedKind::Send { &call.spec().send } else { &call.spec().recv };
    if let Some((peer, tag)) = address(recorder, call, scope, side) {
        slot.add_awaited(scope.awaited(kind, peer, tag));
    }
}

/// Looks the communicator up, and notes the `sides` that the call waits for, if it does.
#[inline(always)]
fn begin<const F: usize, const N: usize>(
    call: &mut InterceptedCall<F>,
    sides: [AwaitedKind; N],
) -> Option<CommScope> {
    call.before(
        #[inline(always)]
        |recorder, call| {
            let scope = recorder.comms.scope(CommOrWindow::Comm, call.handle(call.spec().comm))?;
            if let Some(slot) =
                call.slot().filter(|_| call.spec().form == Form::Blocking && !call.spec().is_poll)
            {
                for kind in sides {
                    note_awaited(recorder, call, slot, &scope, kind);
                }
            }
            Some(scope)
        },
    )
}

#[inline(always)]
fn send_op(outcome: &mut ReturnedCall, scope: &CommScope, mode: SendMode) -> Option<Op> {
    let (call, side) = (outcome.call, &outcome.call.spec().send);
    let peer = outcome.comms.world_rank(scope, call.int(side.peer))?;
    let parts = if mode == SendMode::Partitioned { call.int(call.spec().partitions) as u64 } else { 1 };
    let bytes = outcome.size(call.count(side.count).wrapping_mul(parts), call.handle(side.datatype));
    Some(Op::Send { comm: scope.id, peer, tag: call.int(side.tag), bytes, mode, request: None })
}

#[inline(always)]
fn post_op<const F: usize>(outcome: &ReturnedCall<F>, scope: &CommScope) -> Option<Op> {
    let spec = outcome.call.spec();
    let (peer, tag) = address(outcome, outcome.call, scope, &spec.recv)?;
    Some(Op::PostRecv {
        comm: scope.id,
        peer,
        tag,
        partitioned: spec.partitions.exists(),
        request: RequestId(0),
    })
}

/// The message that the call's status describes, unless it came from `MPI_PROC_NULL`.
#[inline(always)]
fn found_message<const F: usize>(
    outcome: &ReturnedCall<F>,
    scope: &CommScope,
) -> Option<(WorldRank, i32, Bytes)> {
    let call = outcome.call;
    // SAFETY: the call has received or found a message, and was given a status to fill.
    let (source, tag, bytes) = unsafe { call.mpi().envelope(call.word(call.spec().status)) };
    Some((outcome.comms.world_rank(scope, source)?, tag, bytes))
}

#[inline(always)]
fn recv_op<const F: usize>(outcome: &ReturnedCall<F>, scope: &CommScope) -> Option<Op> {
    let (peer, tag, bytes) = found_message(outcome, scope)?;
    Some(Op::Recv { comm: scope.id, peer, tag, bytes, request: None })
}

/// A receive whose buffer was too small has failed, but has taken its message.
#[inline(always)]
fn took_place<const F: usize>(outcome: &mut ReturnedCall<F>) -> Option<()> {
    let code = outcome.call.code();
    if code == 0 { Some(()) } else { outcome.ask(|mpi, _| mpi.is_truncation(code).then_some(())) }
}

pub fn send(call: &mut InterceptedCall, mode: SendMode) {
    let known = begin(call, [AwaitedKind::Send]);
    call.forward();
    call.after_success(
        #[inline(always)]
        |outcome| {
            let scope = outcome.scope(known, CommOrWindow::Comm, outcome.call.spec().comm)?;
            let op = send_op(outcome, &scope, mode)?;
            outcome.perform(op, &[], scope, 0);
            Some(())
        },
    );
}

#[inline(always)]
pub fn recv<const F: usize>(call: &mut InterceptedCall<F>) {
    let mut status = StatusBuffer::default();
    call.insist_on_status(status.as_mut_ptr());
    let known = begin(call, [AwaitedKind::Recv]);
    call.forward();
    call.after(
        #[inline(always)]
        |outcome| {
            took_place(outcome)?;
            let spec = outcome.call.spec();
            let scope = outcome.scope(known, CommOrWindow::Comm, spec.comm)?;
            match spec.form {
                Form::Blocking => outcome.op(recv_op(outcome, &scope)?),
                _ => outcome.perform(post_op(outcome, &scope)?, &[], scope, 0),
            }
            Some(())
        },
    );
}

pub fn sendrecv(call: &mut InterceptedCall) {
    let mut status = StatusBuffer::default();
    call.insist_on_status(status.as_mut_ptr());
    let known = begin(call, [AwaitedKind::Recv, AwaitedKind::Send]);
    call.forward();
    call.after(
        #[inline(always)]
        |outcome| {
            took_place(outcome)?;
            let spec = outcome.call.spec();
            let scope = outcome.scope(known, CommOrWindow::Comm, spec.comm)?;
            let send = send_op(outcome, &scope, SendMode::Standard);
            if spec.form == Form::Blocking {
                send.into_iter().chain(recv_op(outcome, &scope)).for_each(|op| outcome.op(op));
                return Some(());
            }
            let unreported_size =
                (!outcome.call.mpi().fills_sendrecv_status()).then(|| outcome.size_of(&spec.recv));
            let sending = send.map(|op| (BegunOperation::of(&op, scope), outcome.start(op, &scope)));
            let companion = sending.and_then(|(_, active)| active.id);
            let receiving = post_op(outcome, &scope).map(|op| {
                (
                    BegunOperation { unreported_size, ..BegunOperation::of(&op, scope) },
                    ActiveRequest { companion, ..outcome.start(op, &scope) },
                )
            });
            let (operation, active) = receiving.or(sending)?;
            outcome.register(operation, Some(active));
            Some(())
        },
    );
}

pub fn probe(call: &mut InterceptedCall) {
    let mut status = StatusBuffer::default();
    call.insist_on_status(status.as_mut_ptr());
    let known = begin(call, [AwaitedKind::Recv]);
    call.forward();
    conclude_probe(call, known);
}

/// Writes a probe that has returned. Its communicator may be `known` already.
#[inline(always)]
pub fn conclude_probe<const F: usize>(call: &mut InterceptedCall<F>, known: Option<CommScope>) {
    if call.succeeded() && !call.flag() {
        return call.after_failed_poll(|recorder, call, slot| {
            let known =
                known.or_else(|| recorder.comms.scope(CommOrWindow::Comm, call.handle(call.spec().comm)));
            known.iter().for_each(|scope| note_awaited(recorder, call, slot, scope, AwaitedKind::Recv));
        });
    }
    call.after_success(
        #[inline(always)]
        |outcome| {
            let (call, spec) = (outcome.call, outcome.call.spec());
            let scope = outcome.scope(known, CommOrWindow::Comm, spec.comm)?;
            let (peer, tag, bytes) = found_message(outcome, &scope)?;
            let Some(message) = call.handle_in(spec.message, 0) else {
                outcome.op(Op::Probe { comm: scope.id, peer, tag, bytes });
                return Some(());
            };
            let op = Op::Recv { comm: scope.id, peer, tag, bytes, request: None };
            let (active, generation) = (outcome.start(op, &scope), next_generation());
            outcome.messages.add(message, generation).active = Some(active);
            Some(())
        },
    );
}

pub fn matched_recv(call: &mut InterceptedCall) {
    let message = call.handle_in(call.spec().message, 0);
    call.before(|_, _| ());
    call.forward();
    call.after(
        #[inline(always)]
        |outcome| {
            took_place(outcome)?;
            let call = outcome.call;
            let found = outcome.messages.find(message?, call.generation)?;
            let active = outcome.messages[found].active;
            outcome.messages.remove(found);
            match call.spec().form {
                Form::Blocking => outcome.op(Op::Completed { request: active?.id? }),
                _ => drop(outcome.register(BegunOperation::default(), active)),
            }
            Some(())
        },
    );
}
