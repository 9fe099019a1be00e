//! Starting, completing, cancelling and freeing requests.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use rankscope_mpi_spec::AbiConstants;
use rankscope_rank_buffer::ThreadSlot;

use super::endings::{ReturnedRequests, end_reported, end_unseen};
use crate::call::{InterceptedCall, StatusBuffer};
use crate::entry::RawArguments;
use crate::library::{MpiLibrary, RawHandle};
use crate::outcome::ReturnedCall;
use crate::recent_requests::RecentRequests;
use crate::recorder::Recorder;
use crate::requests::{ActiveRequest, RecordedRequests};
use crate::spec::HandlerSpec;

/// A copy of its handle, and a status.
const WORDS_PER_REQUEST: usize = 1 + size_of::<StatusBuffer>() / size_of::<RawHandle>();
/// Up to this many requests have their room on the stack.
pub const STACK_REQUESTS: usize = RecentRequests::CAPACITY;
const STACK_ROOM: usize = STACK_REQUESTS * WORDS_PER_REQUEST;
pub const ROOM: [MaybeUninit<RawHandle>; STACK_ROOM] = [MaybeUninit::uninit(); STACK_ROOM];

/// How many requests the call names.
#[inline(always)]
pub fn request_count(spec: &HandlerSpec, arguments: &RawArguments) -> usize {
    match spec.request_count {
        _ if arguments.words[spec.request.index()] == 0 => 0,
        at if at.exists() => (arguments.words[at.index()] as c_int).max(0) as usize,
        _ => 1,
    }
}

#[inline(always)]
fn note_awaited(requests: &RecordedRequests, generation: u64, slot: &ThreadSlot, handles: &[RawHandle]) {
    for (index, &handle) in handles.iter().enumerate() {
        if slot.awaited_is_full() {
            return slot.add_unlisted((handles.len() - index) as u32);
        }
        if let Some(awaited) = requests.find(handle, generation).and_then(|found| requests[found].awaited()) {
            slot.add_awaited(awaited);
        }
    }
}

/// The eight Wait and Test calls.
#[inline(always)]
pub fn complete<const F: usize>(call: &mut InterceptedCall<F>) {
    let count = request_count(call.spec(), call.arguments);
    if count > STACK_REQUESTS {
        return complete_many(call, count);
    }
    complete_in(call, count, &mut { ROOM });
}

#[inline(never)]
fn complete_many<const F: usize>(call: &mut InterceptedCall<F>, count: usize) {
    let mut scratch = call.thread.take_scratch();
    call.thread.keeping_errno(|| scratch.reserve(count * WORDS_PER_REQUEST));
    complete_in(call, count, scratch.spare_capacity_mut());
    call.thread.return_scratch(scratch);
}

#[inline(never)]
fn complete_in<const F: usize>(
    call: &mut InterceptedCall<F>,
    count: usize,
    room: &mut [MaybeUninit<RawHandle>],
) {
    let (spec, mpi) = (call.spec(), call.mpi());
    let handles = prepare(spec, mpi, call.arguments, count, room);
    call.before(
        #[inline(always)]
        |recorder, call| {
            if let Some(slot) = call.slot().filter(|_| !spec.is_poll) {
                note_awaited(&recorder.requests, call.generation, slot, handles);
            }
        },
    );
    call.forward();
    conclude(call, handles);
}

/// Copies the handles, which MPI overwrites as it completes them, and has it fill statuses in any case.
#[inline(always)]
pub fn prepare<'a>(
    spec: &HandlerSpec,
    mpi: &MpiLibrary,
    arguments: &mut RawArguments,
    count: usize,
    room: &'a mut [MaybeUninit<RawHandle>],
) -> &'a [RawHandle] {
    // Lets the compiler see that a function for one request has no more.
    let (copies, statuses) =
        room.split_at_mut(if spec.request_count.exists() { count } else { count.min(1) });
    for (index, copy) in copies.iter_mut().enumerate() {
        // SAFETY: the call names this many requests.
        copy.write(unsafe { mpi.handle_at(arguments.words[spec.request.index()], index) });
    }
    arguments.insist_on_status(spec, mpi, statuses.as_mut_ptr().cast());
    // SAFETY: each has just been written.
    unsafe { std::slice::from_raw_parts(copies.as_ptr().cast(), copies.len()) }
}

/// Writes a Wait or Test call that has returned, and was given these `handles`.
#[inline(always)]
pub fn conclude<const F: usize>(call: &mut InterceptedCall<F>, handles: &[RawHandle]) {
    let (spec, count) = (call.spec(), handles.len());
    if !call.succeeded() {
        return end_after_error(call, handles);
    }
    let done = done_count(call, count);
    let is_null =
        |nth| handles.get(done_index(call, nth)).is_none_or(|&handle| handle == call.mpi().request_null);
    if spec.is_poll && (done == 0 || (0..done).all(is_null)) {
        return call.after_failed_poll(|recorder, call, slot| {
            note_awaited(&recorder.requests, call.generation, slot, handles)
        });
    }
    call.after(
        #[inline(always)]
        |outcome| end(outcome, handles, 0..done),
    );
}

/// How many requests a successful call has reported on.
#[inline(always)]
fn done_count<const F: usize>(call: &InterceptedCall<F>, count: usize) -> usize {
    match call.spec() {
        _ if count == 0 || !call.flag() => 0,
        spec if spec.out_count.exists() => call.int_in(spec.out_count, 0).max(0) as usize,
        spec if spec.index.exists() => (call.int_in(spec.index, 0) != AbiConstants::UNDEFINED).into(),
        _ => count,
    }
}

/// The index of the request that has the `nth` status.
#[inline(always)]
fn done_index<const F: usize>(call: &InterceptedCall<F>, nth: usize) -> usize {
    match call.spec() {
        spec if spec.indices.exists() => call.int_in(spec.indices, nth) as usize,
        spec if spec.index.exists() => call.int_in(spec.index, 0) as usize,
        _ => nth,
    }
}

/// Ends the requests that have the statuses at these places.
#[inline(always)]
fn end<const F: usize>(
    outcome: &mut ReturnedCall<F>,
    handles: &[RawHandle],
    places: impl Iterator<Item = usize>,
) -> Option<()> {
    let (call, spec) = (outcome.call, outcome.call.spec());
    let returned = ReturnedRequests {
        handles,
        generation: call.generation,
        requests: call.word(spec.request),
        statuses: call.word(spec.status),
    };
    let reported = places.map(|nth| (nth, done_index(call, nth)));
    // SAFETY: the handles are copies of the program's, and `prepare` has made MPI fill statuses.
    unsafe { end_reported(outcome.begun()?, call.mpi(), returned, reported) };
    Some(())
}

/// A call that reports an error, such as a truncation, has completed the requests whose handles it cleared.
#[cold]
fn end_after_error<const F: usize>(call: &mut InterceptedCall<F>, handles: &[RawHandle]) {
    call.after(|outcome| {
        let (call, spec) = (outcome.call, outcome.call.spec());
        let cleared =
            |index| index < handles.len() && call.handle_in(spec.request, index) != Some(handles[index]);
        (0..handles.len()).find(|&index| cleared(index))?;
        let has_list = spec.out_count.exists() || spec.index.exists();
        let reported =
            if has_list { done_count(call, handles.len()).min(handles.len()) } else { handles.len() };
        end(outcome, handles, (0..reported).filter(|&nth| cleared(done_index(call, nth))))
    });
}

pub fn start(call: &mut InterceptedCall) {
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        for index in 0..request_count(outcome.call.spec(), outcome.call.arguments) {
            start_one(outcome, index);
        }
        Some(())
    });
}

fn start_one(outcome: &mut ReturnedCall, index: usize) -> Option<()> {
    let call = outcome.call;
    let found = outcome.requests.find(call.handle_in(call.spec().request, index)?, call.generation)?;
    let scope = outcome.requests[found].operation.scope;
    let ops = outcome.requests[found].persistent.take()?;
    let instance = outcome.requests[found].starts;
    let active = ActiveRequest { instance, ..outcome.start(ops[0], &scope) };
    outcome.shares(&ops[1..]);
    let request = &mut outcome.requests[found];
    (request.active, request.persistent, request.starts) =
        (Some(active), Some(ops), instance.wrapping_add(1));
    Some(())
}

/// `MPI_Request_get_status` and its kin, which only poll.
pub fn peek(call: &mut InterceptedCall) {
    call.before(|_, _| ());
    call.forward();
    let spec = call.spec();
    if call.succeeded() && (!call.flag() || spec.out_count.exists() && call.int_in(spec.out_count, 0) == 0) {
        call.after_failed_poll(|_, _, _| ());
    } else {
        call.after_nothing();
    }
}

pub fn cancel(call: &mut InterceptedCall) {
    // Marked first, as another thread may be waiting for the request.
    call.before(|recorder, call| {
        let found = recorder.requests.find(call.handle_in(call.spec().request, 0)?, call.generation)?;
        recorder.requests[found].active.as_mut()?.cancel_requested = true;
        Some(())
    });
    call.forward();
    call.after_nothing();
}

pub fn free(call: &mut InterceptedCall) {
    let handle = call.handle_in(call.spec().request, 0);
    call.before(|_, _| ());
    call.forward();
    call.after_success(|outcome| {
        let found = outcome.requests.find(handle?, outcome.call.generation)?;
        let Recorder { requests, journal, .. } = outcome.begun()?;
        end_unseen(journal, &requests[found]);
        requests.remove(found);
        Some(())
    });
}
