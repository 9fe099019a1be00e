//! Starting, completing, cancelling and freeing requests.

use std::mem::MaybeUninit;

use rankscope_format::{Bytes, Channel, Op};
use rankscope_mpi_api::Constants;
use rankscope_spool::ThreadSlot;

use crate::call::Call;
use crate::library::Handle;
use crate::outcome::Outcome;
use crate::recorder::Recorder;
use crate::requests::{Active, Found, Operation, Request, Role};

/// The words of stack that a call gets for copies of its handles and for statuses; enough for 16 requests.
const STACK_ROOM: usize = 80;

/// How many requests the call names.
#[inline(always)]
fn request_count<const F: usize>(call: &Call<F>) -> usize {
    match call.spec().request_count {
        _ if call.word(call.spec().request) == 0 => 0,
        at if at.exists() => call.int(at).max(0) as usize,
        _ => 1,
    }
}

#[inline(always)]
fn note_awaited<const F: usize>(
    recorder: &mut Recorder,
    call: &Call<F>,
    slot: &ThreadSlot,
    handles: &[Handle],
) {
    for (index, &handle) in handles.iter().enumerate() {
        if slot.awaited_is_full() {
            return slot.add_unlisted((handles.len() - index) as u32);
        }
        if let Some(found) = recorder.requests.find(handle, call.generation)
            && let Some(awaited) = recorder.requests[found].awaited()
        {
            slot.add_awaited(awaited);
        }
    }
}

/// The eight Wait and Test calls.
#[inline(always)]
pub fn complete<const F: usize>(call: &mut Call<F>) {
    let count = request_count(call);
    let words = count + (count.max(1) * call.mpi().constants.status.size).div_ceil(size_of::<Handle>());
    if words > STACK_ROOM {
        return complete_many(call, count, words);
    }
    complete_in(call, count, &mut [MaybeUninit::uninit(); STACK_ROOM]);
}

#[inline(never)]
fn complete_many<const F: usize>(call: &mut Call<F>, count: usize, words: usize) {
    let mut scratch = call.thread.take_scratch();
    call.thread.keeping_errno(|| scratch.reserve(words));
    complete_in(call, count, scratch.spare_capacity_mut());
    call.thread.return_scratch(scratch);
}

#[inline(never)]
fn complete_in<const F: usize>(call: &mut Call<F>, count: usize, room: &mut [MaybeUninit<Handle>]) {
    // Lets the compiler see that a function for one request has no more.
    let count = if call.spec().request_count.exists() { count } else { count.min(1) };
    // MPI overwrites the handles of what it completes, so they are copied.
    let (spec, (copies, statuses)) = (call.spec(), room.split_at_mut(count));
    for (index, copy) in copies.iter_mut().enumerate() {
        copy.write(call.handle_in(spec.request, index).unwrap_or(call.mpi().request_null));
    }
    // SAFETY: each has just been written.
    let handles = unsafe { std::slice::from_raw_parts(copies.as_ptr().cast::<Handle>(), count) };
    call.insist_on_status(statuses.as_mut_ptr().cast());
    call.before(
        #[inline(always)]
        |recorder, call| {
            if let Some(slot) = call.slot().filter(|_| !spec.is_poll) {
                note_awaited(recorder, call, slot, handles);
            }
        },
    );
    call.forward();
    if !call.succeeded() {
        return end_after_error(call, handles);
    }
    let done = done_count(call, count);
    let is_null =
        |nth| handles.get(done_index(call, nth)).is_none_or(|&handle| handle == call.mpi().request_null);
    if spec.is_poll && (done == 0 || (0..done).all(is_null)) {
        return call.after_failed_poll(|recorder, call, slot| note_awaited(recorder, call, slot, handles));
    }
    call.after(
        #[inline(always)]
        |outcome| {
            for nth in 0..done {
                end_nth(outcome, handles, nth);
            }
            Some(())
        },
    );
}

/// How many requests a successful call has reported on.
#[inline(always)]
fn done_count<const F: usize>(call: &Call<F>, count: usize) -> usize {
    match call.spec() {
        _ if count == 0 || !call.flag() => 0,
        spec if spec.out_count.exists() => call.int_in(spec.out_count, 0).max(0) as usize,
        spec if spec.index.exists() => (call.int_in(spec.index, 0) != Constants::UNDEFINED).into(),
        _ => count,
    }
}

/// The index of the request that has the `nth` status.
#[inline(always)]
fn done_index<const F: usize>(call: &Call<F>, nth: usize) -> usize {
    match call.spec() {
        spec if spec.indices.exists() => call.int_in(spec.indices, nth) as usize,
        spec if spec.index.exists() => call.int_in(spec.index, 0) as usize,
        _ => nth,
    }
}

#[inline(always)]
fn end_nth<const F: usize>(outcome: &mut Outcome<F>, handles: &[Handle], nth: usize) -> Option<()> {
    let (call, index) = (outcome.call, done_index(outcome.call, nth));
    let handle = *handles.get(index)?;
    let found = outcome.requests.find(handle, call.generation)?;
    end(outcome, found, call.word(call.spec().status) + nth * call.mpi().constants.status.size);
    // Only a persistent request keeps its handle.
    if call.handle_in(call.spec().request, index) == Some(handle) {
        outcome.requests[found].active = None;
    } else {
        outcome.requests.remove(found);
    }
    Some(())
}

/// A call that reports an error, such as a truncation, has completed the requests whose handles it cleared.
#[cold]
fn end_after_error<const F: usize>(call: &mut Call<F>, handles: &[Handle]) {
    call.after(|outcome| {
        let (call, spec) = (outcome.call, outcome.call.spec());
        let cleared =
            |index| index < handles.len() && call.handle_in(spec.request, index) != Some(handles[index]);
        (0..handles.len()).find(|&index| cleared(index))?;
        let has_list = spec.out_count.exists() || spec.index.exists();
        let reported =
            if has_list { done_count(call, handles.len()).min(handles.len()) } else { handles.len() };
        for nth in (0..reported).filter(|&nth| cleared(done_index(call, nth))) {
            end_nth(outcome, handles, nth);
        }
        Some(())
    });
}

/// Writes the end of a request's operation. `status` is the address of its status.
#[inline(always)]
fn end<const F: usize>(outcome: &mut Outcome<F>, found: Found, status: usize) -> Option<()> {
    let (mpi, request) = (outcome.call.mpi(), &outcome.requests[found]);
    let (operation, &Active { id, companion, cancel_requested, .. }) =
        (&request.operation, request.active.as_ref()?);
    let message = operation.is_receive().then(
        #[inline(always)]
        || {
            // SAFETY: MPI has filled this status for the request.
            let (source, tag, bytes) = unsafe { mpi.envelope(status) };
            let (source, tag, bytes) = match operation.bytes {
                // MPICH leaves the status of an `MPI_Isendrecv` empty. What was asked for is all that is known.
                room if room != Bytes::ZERO && bytes == Bytes::ZERO => (-1, -1, room),
                _ => (source, tag, bytes),
            };
            let peer = operation.peer.or_else(|| outcome.comms.world_rank(&operation.scope, source));
            (peer, operation.tag.or((tag >= 0).then_some(tag)), bytes)
        },
    );
    if let Some(request) = companion {
        outcome.rare_op(Op::Completed { request });
    }
    match (id, message) {
        _ if cancel_requested && mpi.was_cancelled(status) => end_cancelled(outcome, found)?,
        (Some(request), None) => outcome.op(Op::Completed { request }),
        (Some(request), Some((Some(peer), Some(tag), bytes))) => {
            outcome.op(Op::Received { request, peer, tag, bytes })
        }
        (Some(request), Some(_)) => outcome.rare_op(Op::Freed { request }),
        (None, Some((peer, tag, _))) if outcome.journal.is_paused() => {
            skip_receive(outcome, Operation { peer, tag, ..outcome.requests[found].operation })?;
        }
        (None, _) => {}
    }
    Some(())
}

/// Counts a receive that began and ended in a pause.
#[cold]
fn skip_receive<const F: usize>(
    outcome: &mut Outcome<F>,
    Operation { role, scope, peer, tag, .. }: Operation,
) -> Option<()> {
    let channel = if role == Role::PartitionedRecv { Channel::PartitionedRecv } else { Channel::Recv };
    outcome.rare_op(Op::Skipped { comm: scope.id, channel, peer: peer?, tag: tag?, count: 1 });
    Some(())
}

#[cold]
fn end_cancelled<const F: usize>(outcome: &mut Outcome<F>, found: Found) -> Option<()> {
    let Request { operation, active, .. } = outcome.requests[found];
    if let Some(request) = active?.id {
        outcome.rare_op(Op::Cancelled { request });
    }
    if operation.role == Role::Send {
        outcome.rare_op(Op::Withdrawn { site: active?.site?, peer: operation.peer?, bytes: operation.bytes });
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
    let call = outcome.call;
    let found = outcome.requests.find(call.handle_in(call.spec().request, index)?, call.generation)?;
    let Operation { role, scope, .. } = outcome.requests[found].operation;
    let ops = outcome.requests[found].persistent.take()?;
    let instance =
        if matches!(role, Role::Collective(_)) { outcome.comms.begin_collective(scope.id) } else { 0 };
    let active = Active { instance, ..outcome.start(ops[0], &scope) };
    outcome.shares(&ops[1..]);
    let request = &mut outcome.requests[found];
    (request.active, request.persistent) = (Some(active), Some(ops));
    Some(())
}

/// `MPI_Request_get_status` and its kin, which only poll.
pub fn peek(call: &mut Call) {
    call.before(|_, _| ());
    call.forward();
    let spec = call.spec();
    if call.succeeded() && (!call.flag() || spec.out_count.exists() && call.int_in(spec.out_count, 0) == 0) {
        call.after_failed_poll(|_, _, _| ());
    } else {
        call.after_nothing();
    }
}

pub fn cancel(call: &mut Call) {
    // Marked first, as another thread may be waiting for the request.
    call.before(|recorder, call| {
        let found = recorder.requests.find(call.handle_in(call.spec().request, 0)?, call.generation)?;
        recorder.requests[found].active.as_mut()?.cancel_requested = true;
        Some(())
    });
    call.forward();
    call.after_nothing();
}

pub fn free(call: &mut Call) {
    let handle = call.handle_in(call.spec().request, 0);
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        let found = outcome.requests.find(handle?, outcome.call.generation)?;
        end_unseen(outcome, found);
        outcome.requests.remove(found);
        Some(())
    });
}

fn end_unseen(outcome: &mut Outcome, found: Found) -> Option<()> {
    let Request { operation, active, .. } = outcome.requests[found];
    match active? {
        // Nobody will learn whether the cancelling worked. For a receive it nearly always does.
        Active { cancel_requested: true, .. } if operation.is_receive() => end_cancelled(outcome, found),
        Active { id: None, .. } if operation.is_receive() && outcome.journal.is_paused() => {
            skip_receive(outcome, operation)
        }
        Active { id, companion, .. } => {
            companion.into_iter().chain(id).for_each(|request| outcome.rare_op(Op::Freed { request }));
            Some(())
        }
    }
}
