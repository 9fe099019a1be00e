//! Starting, completing and freeing requests, and reading statuses.

use std::mem;

use rankscope_mpi_types::*;
use rankscope_sim_client as client;

use crate::request::active::{ActiveOperation, CompletionWork, OperationOutcome};
use crate::request::{
    self, GrequestCallbacks, REQUESTS, RequestActivity, RequestArray, RequestKind, RequestObject, WaitMode,
    finish, inspect,
};
use crate::{check, datatype};

/// [`finish`] or [`inspect`].
type RequestConclusion = fn(&mut Request) -> Result<OperationOutcome>;

fn one(
    request: &mut Request,
    patience: WaitMode,
    conclude: RequestConclusion,
    flag: Option<Out<bool>>,
    status: Out<Status>,
) -> Result<()> {
    let is_done = request::await_all(&[*request], patience)?;
    flag.map_or(Ok(()), |flag| flag.set(is_done))?;
    if request::is_idle(*request) {
        status.set_empty();
    }
    if is_done { conclude(request)?.report(status) } else { Ok(()) }
}

fn conclude_at(array: Array<Request>, index: usize, conclude: RequestConclusion) -> Result<OperationOutcome> {
    let old = array.get(index)?;
    let mut new = old;
    let outcome = conclude(&mut new)?;
    if new != old {
        array.set(index, new)?;
    }
    Ok(outcome)
}

/// Concludes those at `indices`, whose statuses follow each other.
fn conclude_many(
    array: Array<Request>,
    indices: impl IntoIterator<Item = usize>,
    conclude: RequestConclusion,
    statuses: Array<Status>,
) -> Result<()> {
    let (mut first_error, wants_statuses) = (None, !statuses.is_absent());
    for (place, index) in indices.into_iter().enumerate() {
        let OperationOutcome { status, result } = conclude_at(array, index, conclude)?;
        if wants_statuses {
            statuses.set(
                place,
                Status { error: result.as_ref().map_or_else(|error| error.code, |()| SUCCESS), ..status },
            )?;
        }
        first_error = first_error.or(result.err());
    }
    first_error.map_or(Ok(()), |error| Err(Error { code: ERR_IN_STATUS, ..error }))
}

fn all(
    count: i32,
    array: Array<Request>,
    patience: WaitMode,
    conclude: RequestConclusion,
    flag: Option<Out<bool>>,
    statuses: Array<Status>,
) -> Result<()> {
    let len = check::count(count)?;
    let is_done = request::await_array(RequestArray { array, len }, patience)?;
    flag.map_or(Ok(()), |flag| flag.set(is_done))?;
    if is_done { conclude_many(array, 0..len, conclude, statuses) } else { Ok(()) }
}

#[rustfmt::skip]
fn any(
    count: i32, array: Array<Request>, patience: WaitMode, conclude: RequestConclusion,
    index: Out<i32>, flag: Option<Out<bool>>, status: Out<Status>,
) -> Result<()> {
    let requests = RequestArray { array, len: check::count(count)? };
    let first = request::await_some(requests, patience, 1)?.map(|done| done.first().copied());
    index.set(first.flatten().map_or(UNDEFINED, |first| first as i32))?;
    flag.map_or(Ok(()), |flag| flag.set(first != Some(None)))?;
    match first {
        None => {
            status.set_empty();
            Ok(())
        }
        Some(None) => Ok(()),
        Some(Some(first)) => conclude_at(array, first, conclude)?.report(status),
    }
}

#[rustfmt::skip]
fn some(
    count: i32, array: Array<Request>, patience: WaitMode, conclude: RequestConclusion,
    outcount: Out<i32>, indices: Array<i32>, statuses: Array<Status>,
) -> Result<()> {
    let requests = RequestArray { array, len: check::count(count)? };
    let Some(done) = request::await_some(requests, patience, usize::MAX)? else { return outcount.set(UNDEFINED) };
    outcount.set(done.len() as i32)?;
    done.iter().enumerate().try_for_each(|(place, &index)| indices.set(place, index as i32))?;
    conclude_many(array, done, conclude, statuses)
}

pub fn wait(request: &mut Request, status: Out<Status>) -> Result<()> {
    one(request, WaitMode::Wait, finish, None, status)
}

pub fn test(request: &mut Request, flag: Out<bool>, status: Out<Status>) -> Result<()> {
    one(request, WaitMode::Test, finish, Some(flag), status)
}

pub fn request_get_status(mut request: Request, flag: Out<bool>, status: Out<Status>) -> Result<()> {
    one(&mut request, WaitMode::Test, inspect, Some(flag), status)
}

pub fn waitall(count: i32, requests: Array<Request>, statuses: Array<Status>) -> Result<()> {
    all(count, requests, WaitMode::Wait, finish, None, statuses)
}

pub fn testall(count: i32, requests: Array<Request>, flag: Out<bool>, statuses: Array<Status>) -> Result<()> {
    all(count, requests, WaitMode::Test, finish, Some(flag), statuses)
}

pub fn request_get_status_all(
    count: i32,
    requests: Array<Request>,
    flag: Out<bool>,
    statuses: Array<Status>,
) -> Result<()> {
    all(count, requests, WaitMode::Test, inspect, Some(flag), statuses)
}

pub fn waitany(count: i32, requests: Array<Request>, index: Out<i32>, status: Out<Status>) -> Result<()> {
    any(count, requests, WaitMode::Wait, finish, index, None, status)
}

pub fn testany(
    count: i32,
    requests: Array<Request>,
    index: Out<i32>,
    flag: Out<bool>,
    status: Out<Status>,
) -> Result<()> {
    any(count, requests, WaitMode::Test, finish, index, Some(flag), status)
}

pub fn request_get_status_any(
    count: i32,
    requests: Array<Request>,
    index: Out<i32>,
    flag: Out<bool>,
    status: Out<Status>,
) -> Result<()> {
    any(count, requests, WaitMode::Test, inspect, index, Some(flag), status)
}

pub fn waitsome(
    count: i32,
    requests: Array<Request>,
    outcount: Out<i32>,
    indices: Array<i32>,
    statuses: Array<Status>,
) -> Result<()> {
    some(count, requests, WaitMode::Wait, finish, outcount, indices, statuses)
}

pub fn testsome(
    count: i32,
    requests: Array<Request>,
    outcount: Out<i32>,
    indices: Array<i32>,
    statuses: Array<Status>,
) -> Result<()> {
    some(count, requests, WaitMode::Test, finish, outcount, indices, statuses)
}

pub fn request_get_status_some(
    count: i32,
    requests: Array<Request>,
    outcount: Out<i32>,
    indices: Array<i32>,
    statuses: Array<Status>,
) -> Result<()> {
    some(count, requests, WaitMode::Test, inspect, outcount, indices, statuses)
}

pub fn start(request: &mut Request) -> Result<()> {
    let start = request::with(*request, |entry| {
        ensure!(matches!(entry.state, RequestActivity::Inactive), ERR_REQUEST, "the request is active");
        match &mut entry.kind {
            RequestKind::PartitionedSend { is_ready, missing, .. } if !is_ready.is_empty() => {
                is_ready.fill(false);
                (*missing, entry.state) = (is_ready.len(), RequestActivity::Held);
                Ok(None)
            }
            RequestKind::Persistent(start)
            | RequestKind::PartitionedSend { start, .. }
            | RequestKind::PartitionedReceive { start, .. } => Ok(Some(start.clone())),
            RequestKind::Single | RequestKind::Generalized { .. } => {
                refuse!(ERR_REQUEST, "the request is not persistent")
            }
        }
    })?;
    start.map_or(Ok(()), |start| request::activate(*request, &start))
}

pub fn startall(count: i32, requests: Array<Request>) -> Result<()> {
    (0..check::count(count)?).try_for_each(|index| start(&mut requests.get(index)?))
}

pub fn request_free(request: &mut Request) -> Result<()> {
    let lives_on = request::with(*request, |entry| match (&mut entry.kind, &entry.state) {
        (RequestKind::Generalized { is_freed, .. }, RequestActivity::Held) => {
            *is_freed = true;
            Ok(true)
        }
        (
            _,
            RequestActivity::Held
            | RequestActivity::Active(ActiveOperation { ending: CompletionWork::Collective(_), .. }),
        ) => {
            refuse!(ERR_REQUEST, "a request of this kind cannot be freed while it is active")
        }
        _ => Ok(false),
    })?;
    let handle = mem::replace(request, Request::NULL);
    if lives_on {
        return Ok(());
    }
    match REQUESTS.remove(handle.0)? {
        RequestObject { kind: RequestKind::Generalized { callbacks, .. }, .. } => return (callbacks.free)(),
        RequestObject { state: RequestActivity::Active(underway), .. } => underway.abandon(),
        _ => {}
    }
    Ok(())
}

pub fn cancel(request: Request) -> Result<()> {
    let (callback, part) = request::with(request, |entry| match (&entry.kind, &entry.state) {
        (RequestKind::Generalized { callbacks, .. }, state) => {
            Ok((Some((callbacks.cancel.clone(), !matches!(state, RequestActivity::Held))), None))
        }
        (_, RequestActivity::Active(ActiveOperation { ending: CompletionWork::Collective(_), .. })) => {
            refuse!(ERR_REQUEST, "a collective cannot be cancelled")
        }
        (_, RequestActivity::Active(underway)) if matches!(entry.owner, Some(ObjectHandle::Comm(_))) => {
            Ok((None, underway.request))
        }
        _ => Ok((None, None)),
    })?;
    part.into_iter().for_each(client::cancel);
    callback.map_or(Ok(()), |(cancel, is_complete)| cancel(is_complete))
}

pub fn grequest_start(query: QueryRequest, free: FreeRequest, cancel: CancelRequest) -> Result<Request> {
    let kind =
        RequestKind::Generalized { callbacks: GrequestCallbacks { query, free, cancel }, is_freed: false };
    request::insert(RequestObject { owner: None, kind, state: RequestActivity::Held })
}

pub fn grequest_complete(mut request: Request) -> Result<()> {
    let is_freed = request::with(request, |entry| {
        let RequestKind::Generalized { is_freed, .. } = entry.kind else {
            return refuse!(ERR_REQUEST, "it is not a generalized request");
        };
        entry.state = RequestActivity::Active(ActiveOperation::done(Status::EMPTY));
        Ok(is_freed)
    })?;
    if is_freed { request_free(&mut request) } else { Ok(()) }
}

pub fn test_cancelled(status: Status) -> Result<bool> {
    Ok(status.is_cancelled)
}

pub fn status_set_cancelled(status: &mut Status, flag: bool) -> Result<()> {
    status.is_cancelled = flag;
    Ok(())
}

pub fn get_count(status: Status, datatype: Datatype) -> Result<i64> {
    Ok(match datatype::get(datatype)?.layout.size {
        _ if status.bytes == 0 => 0,
        size if size > 0 && status.bytes % size == 0 => status.bytes / size,
        _ => UNDEFINED.into(),
    })
}

pub fn get_elements(status: Status, datatype: Datatype) -> Result<i64> {
    let elements = datatype::get(datatype)?.layout.convert(status.bytes, |of| of.size, |of| of.elements);
    Ok(elements.unwrap_or(UNDEFINED.into()))
}

pub fn status_set_elements(status: &mut Status, datatype: Datatype, count: i64) -> Result<()> {
    check::count(count)?;
    let Some(bytes) = datatype::get(datatype)?.layout.convert(count, |of| of.elements, |of| of.size) else {
        return refuse!(ERR_COUNT, "{count} elements exceed the address space");
    };
    status.bytes = bytes;
    Ok(())
}
