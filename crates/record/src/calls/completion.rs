//! Starting, completing, cancelling and freeing requests.

use rankscope_format::{Awaited, AwaitedKind, Channel, Op};
use rankscope_mpi_api::Constants;
use rankscope_spool::ThreadSlot;

use crate::call::{Call, Outcome};
use crate::comms::Scope;
use crate::library::Handle;
use crate::recorder::Recorder;
use crate::requests::{Active, Request};

/// How many requests the call names.
#[inline(always)]
fn request_count(call: &Call) -> usize {
    match call.spec.request_count {
        _ if call.word(call.spec.request) == 0 => 0,
        at if at.exists() => call.int(at).max(0) as usize,
        _ => 1,
    }
}

#[inline(always)]
fn awaited(request: &Request) -> Option<Awaited> {
    let (active, scope) = (request.active?, &request.scope);
    let awaited = match request.op {
        Op::Send { peer, tag, .. } => scope.awaited(AwaitedKind::Send, Some(peer), Some(tag)),
        Op::PostRecv { peer, tag, .. } => scope.awaited(AwaitedKind::Recv, peer, tag),
        Op::Rma { target, .. } => scope.awaited(AwaitedKind::Window, Some(target), None),
        Op::Collective { kind, root, .. } => Awaited {
            collective: Some((kind, active.instance)),
            ..scope.awaited(AwaitedKind::Collective, root, None)
        },
        _ => return None,
    };
    Some(Awaited { request: active.id, ..awaited })
}

#[inline(always)]
fn note_awaited(recorder: &mut Recorder, call: &Call, slot: &ThreadSlot) {
    let count = request_count(call);
    for index in 0..count {
        if slot.awaited_is_full() {
            return slot.add_unlisted((count - index) as u32);
        }
        let handle =
            call.handle_in(call.spec.request, index).filter(|&handle| handle != call.mpi.request_null);
        if let Some(awaited) =
            handle.and_then(|handle| awaited(recorder.requests.get(handle, call.generation)?))
        {
            slot.add_awaited(awaited);
        }
    }
}

/// The eight Wait and Test calls.
pub fn complete(call: &mut Call) {
    let (spec, count) = (call.spec, request_count(call));
    // MPI overwrites the handles of what it completes, so they are copied. The statuses come after them.
    let mut scratch = call.thread.take_scratch();
    let words = count + (count.max(1) * call.mpi.constants.status.size).div_ceil(8);
    if scratch.len() < words {
        call.thread.keeping_errno(|| scratch.resize(words, 0));
    }
    let (handles, statuses) = scratch.split_at_mut(count);
    for (index, copy) in handles.iter_mut().enumerate() {
        *copy = call.handle_in(spec.request, index).map_or(0, |handle| handle.0 as u64);
    }
    call.insist_on_status(statuses.as_mut_ptr());
    call.before(|recorder, call| {
        if let Some(slot) = call.slot().filter(|_| !spec.is_poll) {
            note_awaited(recorder, call, slot);
        }
    });
    call.forward();

    let done = if call.succeeded() { done_count(call, count) } else { 0 };
    let handle = |index: usize| {
        handles.get(index).map(|&word| Handle(word as usize)).filter(|&it| it != call.mpi.request_null)
    };
    if spec.is_poll && call.succeeded() && (0..done).all(|nth| handle(done_index(call, nth)).is_none()) {
        call.after_failed_poll(note_awaited);
    } else {
        call.after(|outcome| {
            if !outcome.call.succeeded() {
                return end_after_error(outcome, handles);
            }
            (0..done).for_each(|nth| end_nth(outcome, handles, nth));
            Some(())
        });
    }
    call.thread.return_scratch(scratch);
}

/// How many requests a successful call has reported on.
#[inline(always)]
fn done_count(call: &Call, count: usize) -> usize {
    match call.spec {
        _ if count == 0 || !call.flag() => 0,
        spec if spec.out_count.exists() => call.int_in(spec.out_count, 0).max(0) as usize,
        spec if spec.index.exists() => (call.int_in(spec.index, 0) != Constants::UNDEFINED).into(),
        _ => count,
    }
}

/// The index of the request that has the `nth` status.
#[inline(always)]
fn done_index(call: &Call, nth: usize) -> usize {
    match call.spec {
        spec if spec.indices.exists() => call.int_in(spec.indices, nth) as usize,
        spec if spec.index.exists() => call.int_in(spec.index, 0) as usize,
        _ => nth,
    }
}

#[inline(always)]
fn end_nth(outcome: &mut Outcome, handles: &[u64], nth: usize) {
    let (call, index) = (outcome.call, done_index(outcome.call, nth));
    let Some(handle) = handles.get(index).map(|&word| Handle(word as usize)) else { return };
    if handle == call.mpi.request_null {
        return;
    }
    // Only a persistent request keeps its handle.
    let ended = if call.handle_in(call.spec.request, index) == Some(handle) {
        outcome
            .requests
            .get(handle, call.generation)
            .and_then(|it| Some((it.op, it.scope, it.active.take()?)))
    } else {
        outcome.requests.remove(handle, call.generation).and_then(|it| Some((it.op, it.scope, it.active?)))
    };
    if let Some((op, scope, active)) = ended {
        end(outcome, op, &scope, active, call.word(call.spec.status) + nth * call.mpi.constants.status.size);
    }
}

/// A call that reports an error, such as a truncation, has completed the requests whose handles it cleared.
#[cold]
fn end_after_error(outcome: &mut Outcome, handles: &[u64]) -> Option<()> {
    let (call, spec) = (outcome.call, outcome.call.spec);
    let cleared = |index: usize| {
        handles
            .get(index)
            .is_some_and(|&old| call.handle_in(spec.request, index) != Some(Handle(old as usize)))
    };
    (0..handles.len()).find(|&index| cleared(index))?;
    let reported = if spec.out_count.exists() || spec.index.exists() {
        done_count(call, handles.len())
    } else {
        handles.len()
    };
    for nth in (0..reported.min(handles.len())).filter(|&nth| cleared(done_index(call, nth))) {
        end_nth(outcome, handles, nth);
    }
    Some(())
}

/// Writes the end of the operation that `op` began. `status` is the address of its status.
#[inline(always)]
fn end(outcome: &mut Outcome, op: Op, scope: &Scope, active: Active, status: usize) -> Option<()> {
    let mpi = outcome.call.mpi;
    if let Some(request) = active.companion {
        outcome.op(Op::Completed { request });
    }
    if active.cancel_requested && mpi.was_cancelled(status) {
        return end_cancelled(outcome, op, active);
    }
    let Op::PostRecv { comm, peer, tag, partitioned, .. } = op else {
        outcome.op(Op::Completed { request: active.id? });
        return Some(());
    };
    // SAFETY: MPI has filled this status for the request.
    let (source, true_tag, bytes) = unsafe { mpi.envelope(status) };
    // Some libraries leave the status of an `MPI_Isendrecv` empty, so what was asked for comes first.
    let envelope = peer
        .or_else(|| outcome.comms.world_rank(scope, source))
        .zip(tag.or((true_tag >= 0).then_some(true_tag)));
    match (active.id, envelope) {
        (Some(request), Some((peer, tag))) => outcome.op(Op::Received { request, peer, tag, bytes }),
        (Some(request), None) => outcome.op(Op::Freed { request }),
        (None, envelope) => skip_receive(
            outcome,
            Op::PostRecv {
                comm,
                peer: Some(envelope?.0),
                tag: Some(envelope?.1),
                partitioned,
                request: Default::default(),
            },
        ),
    }
    Some(())
}

/// Counts a receive that began and ended in a pause.
#[cold]
fn skip_receive(outcome: &mut Outcome, op: Op) {
    if let (Op::PostRecv { comm, peer: Some(peer), tag: Some(tag), partitioned, .. }, true) =
        (op, outcome.journal.is_paused())
    {
        let channel = if partitioned { Channel::PartitionedRecv } else { Channel::Recv };
        outcome.op(Op::Skipped { comm, channel, peer, tag, count: 1 });
    }
}

#[cold]
fn end_cancelled(outcome: &mut Outcome, op: Op, active: Active) -> Option<()> {
    if let Some(request) = active.id {
        outcome.op(Op::Cancelled { request });
    }
    if let Op::Send { peer, bytes, .. } = op {
        outcome.op(Op::Withdrawn { site: active.site?, peer, bytes });
    }
    Some(())
}

pub fn start(call: &mut Call) {
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        for index in 0..request_count(outcome.call) {
            start_one(outcome, index);
        }
        Some(())
    });
}

fn start_one(outcome: &mut Outcome, index: usize) -> Option<()> {
    let (call, handle) = (outcome.call, outcome.call.handle_in(outcome.call.spec.request, index)?);
    let request = outcome.requests.get(handle, call.generation)?;
    let (op, scope, shares) = (request.op, request.scope, request.persistent.take()?);
    let instance =
        if matches!(op, Op::Collective { .. }) { outcome.comms.begin_collective(scope.id) } else { 0 };
    let active = Active { instance, ..outcome.start(op, &scope) };
    shares.iter().for_each(|&share| outcome.op(share));
    let request = outcome.requests.get(handle, call.generation)?;
    (request.active, request.persistent) = (Some(active), Some(shares));
    Some(())
}

/// `MPI_Request_get_status` and its kin, which only poll.
pub fn peek(call: &mut Call) {
    call.before(|_, _| ());
    call.forward();
    let spec = call.spec;
    if call.succeeded() && (!call.flag() || spec.out_count.exists() && call.int_in(spec.out_count, 0) == 0) {
        call.after_failed_poll(|_, _, _| ());
    } else {
        call.after(|_| None);
    }
}

pub fn cancel(call: &mut Call) {
    // Marked first, as another thread may be waiting for the request.
    call.before(|recorder, call| {
        let request = recorder.requests.get(call.handle_in(call.spec.request, 0)?, call.generation)?;
        request.active.as_mut()?.cancel_requested = true;
        Some(())
    });
    call.forward();
    call.after(|_| None);
}

pub fn free(call: &mut Call) {
    let handle = call.handle_in(call.spec.request, 0);
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        let generation = outcome.call.generation;
        let request = outcome.requests.remove(handle?, generation)?;
        let active = request.active?;
        // Nobody will learn whether the cancelling worked. For a receive it nearly always does.
        if active.cancel_requested && matches!(request.op, Op::PostRecv { .. }) {
            return end_cancelled(outcome, request.op, active);
        }
        if active.id.is_none() {
            skip_receive(outcome, request.op);
        }
        active.companion.into_iter().chain(active.id).for_each(|request| outcome.op(Op::Freed { request }));
        Some(())
    });
}
