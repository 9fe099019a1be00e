//! Writing the ends of requests' operations, in an event that has begun.

use rankscope_event_writer::{EndingOperation, OperationEnd};
use rankscope_format::{Bytes, Channel, Op, RequestId};

use crate::comms::RecordedComms;
use crate::journal::RecorderJournal;
use crate::library::{MpiLibrary, RawHandle};
use crate::recent_requests::CachedOperation;
use crate::recorder::Recorder;
use crate::requests::{ActiveRequest, BegunOperation, RecordedRequest, RecordedRequestRole};

/// The requests of a Wait or Test call that has returned.
#[derive(Clone, Copy)]
pub struct ReturnedRequests<'a> {
    /// As the call was given them, at this generation.
    pub handles: &'a [RawHandle],
    pub generation: u64,
    /// The addresses of the program's handles, which MPI has changed since, and of the statuses.
    pub requests: usize,
    pub statuses: usize,
}

/// Ends the requests that were `reported`: the place of each one's status, and that of its handle.
///
/// # Safety
/// The program has as many handles as `returned`, and MPI has filled those statuses.
#[inline(never)]
pub unsafe fn end_reported(
    Recorder { requests, journal, comms, .. }: &mut Recorder,
    mpi: &MpiLibrary,
    returned: ReturnedRequests,
    reported: impl Iterator<Item = (usize, usize)>,
) {
    for (nth, index) in reported {
        let Some(&handle) = returned.handles.get(index) else { continue };
        let Some(found) = requests.find(handle, returned.generation) else { continue };
        // SAFETY: the caller's promise.
        let is_kept = unsafe {
            if let RecordedRequest { operation, active: Some(active), .. } = &requests[found] {
                end(
                    journal,
                    comms,
                    mpi,
                    (operation, active),
                    returned.statuses + nth * mpi.constants.status.size,
                );
            }
            mpi.handle_at(returned.requests, index) == handle
        };
        // Only a persistent request keeps its handle.
        if is_kept {
            requests[found].active = None;
        } else {
            requests.remove(found);
        }
    }
}

/// # Safety
/// `status` is the address of the status that MPI has filled for the request.
#[inline(always)]
unsafe fn end(
    journal: &mut RecorderJournal,
    comms: &RecordedComms,
    mpi: &MpiLibrary,
    (operation, active): (&BegunOperation, &ActiveRequest),
    status: usize,
) {
    match (active, operation) {
        (&ActiveRequest { id: Some(request), companion: None, cancel_requested: false, .. }, _)
            if !operation.is_receive() =>
        {
            journal.lone_op(&Op::Completed { request });
        }
        (
            &ActiveRequest { id: Some(request), companion: None, cancel_requested: false, .. },
            &BegunOperation { peer: Some(peer), tag: Some(tag), unreported_size: None, .. },
        ) => {
            // SAFETY: the caller's promise.
            let (.., bytes) = unsafe { mpi.envelope(status) };
            journal.lone_op(&Op::Received { request, peer, tag, bytes });
        }
        // SAFETY: the caller's promise.
        _ => unsafe { end_in_full(journal, comms, mpi, (operation, &{ *active }), status) },
    }
}

/// Ends a recent request.
///
/// # Safety
/// As for [`end`].
#[inline(always)]
pub unsafe fn end_cached(
    journal: &mut RecorderJournal,
    comms: &RecordedComms,
    mpi: &MpiLibrary,
    (begun, id): (&CachedOperation, Option<RequestId>),
    status: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { end(journal, comms, mpi, (&begun.operation, &begun.active(id)), status) }
}

/// For wildcards, cancelling, pauses and `MPI_Isendrecv`.
///
/// # Safety
/// As for [`end`].
#[inline(never)]
unsafe fn end_in_full(
    journal: &mut RecorderJournal,
    comms: &RecordedComms,
    mpi: &MpiLibrary,
    (operation, active): (&BegunOperation, &ActiveRequest),
    status: usize,
) {
    let message = operation.is_receive().then(|| {
        let (source, tag, bytes) = match operation.unreported_size {
            Some(room) => (-1, -1, room),
            // SAFETY: the caller's promise.
            None => unsafe { mpi.envelope(status) },
        };
        let peer = operation.peer.or_else(|| comms.world_rank(&operation.scope, source));
        (peer, operation.tag.or((tag >= 0).then_some(tag)), bytes)
    });
    let end = match message {
        _ if active.cancel_requested && mpi.was_cancelled(status) => OperationEnd::Cancelled,
        None => OperationEnd::Completed,
        Some((Some(peer), Some(tag), bytes)) => OperationEnd::Received { peer, tag, bytes },
        Some(_) => OperationEnd::Freed,
    };
    active.companion.into_iter().for_each(|request| write(journal, &Op::Completed { request }));
    write_end(journal, operation, active, end);
}

/// Ends the operation of a request that the program frees.
pub fn end_unseen(journal: &mut RecorderJournal, request: &RecordedRequest) {
    let RecordedRequest { operation, active: Some(active), .. } = request else { return };
    let end = match (operation.is_receive(), operation.peer.zip(operation.tag)) {
        // Nobody will learn whether the cancelling worked. For a receive it nearly always does.
        (true, _) if active.cancel_requested => OperationEnd::Cancelled,
        (true, Some((peer, tag))) if active.id.is_none() => {
            OperationEnd::Received { peer, tag, bytes: Bytes::ZERO }
        }
        _ => OperationEnd::Freed,
    };
    active.companion.into_iter().for_each(|request| write(journal, &Op::Freed { request }));
    write_end(journal, operation, active, end);
}

fn write_end(
    journal: &mut RecorderJournal,
    operation: &BegunOperation,
    active: &ActiveRequest,
    end: OperationEnd,
) {
    let &BegunOperation { role, scope, peer, bytes, .. } = operation;
    let sent = active.site.zip(peer).filter(|_| role == RecordedRequestRole::Send);
    let channel = Channel::of_receive(role == RecordedRequestRole::PartitionedRecv);
    let ending = EndingOperation {
        id: active.id,
        counted_send: sent.map(|(site, peer)| (site, peer, bytes)),
        paused_receive: journal.is_paused().then_some((scope.id, channel)),
    };
    ending.ops(end).for_each(|op| write(journal, &op));
}

/// One copy of the encoder for all the rarer ops.
#[inline(never)]
fn write(journal: &mut RecorderJournal, op: &Op) {
    journal.lone_op(op);
}
