//! The program's requests.

pub mod active;
pub mod progress;
mod watchlist;

use std::mem;
use std::sync::Arc;

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, WaitUntil};

use self::active::{ActiveOperation, CompletionWork, OperationOutcome};
pub use self::watchlist::RequestArray;
use self::watchlist::touch;
use crate::table::HandleTable;

pub type PersistentStarter = Arc<dyn Fn() -> Result<ActiveOperation> + Send + Sync>;

#[derive(Clone)]
pub struct GrequestCallbacks {
    pub query: QueryRequest,
    pub free: FreeRequest,
    pub cancel: CancelRequest,
}

pub enum RequestKind {
    Single,
    Persistent(PersistentStarter),
    /// The message leaves when the last partition is ready.
    PartitionedSend {
        start: PersistentStarter,
        is_ready: Vec<bool>,
        missing: usize,
    },
    PartitionedReceive {
        start: PersistentStarter,
        partitions: usize,
    },
    Generalized {
        callbacks: GrequestCallbacks,
        is_freed: bool,
    },
}

pub enum RequestActivity {
    Inactive,
    /// It waits for a call by this rank: `MPI_Grequest_complete` or `MPI_Pready`.
    Held,
    Active(ActiveOperation),
}

pub struct RequestObject {
    /// Whose error handler its errors reach.
    pub owner: Option<ObjectHandle>,
    pub kind: RequestKind,
    pub state: RequestActivity,
}

pub static REQUESTS: HandleTable<RequestObject> = HandleTable::new(ERR_REQUEST, "request");

#[inline]
pub fn insert(entry: RequestObject) -> Result<Request> {
    REQUESTS.insert(entry).map(Request).inspect(|&request| touch(request))
}

#[inline]
pub fn publish(owner: ObjectHandle, underway: ActiveOperation) -> Result<Request> {
    insert(RequestObject {
        owner: Some(owner),
        kind: RequestKind::Single,
        state: RequestActivity::Active(underway),
    })
}

pub fn publish_inactive(comm: Comm, kind: RequestKind) -> Result<Request> {
    insert(RequestObject { owner: Some(ObjectHandle::Comm(comm)), kind, state: RequestActivity::Inactive })
}

pub fn persistent(
    comm: Comm,
    start: impl Fn() -> Result<ActiveOperation> + Send + Sync + 'static,
) -> Result<Request> {
    publish_inactive(comm, RequestKind::Persistent(Arc::new(start)))
}

/// Runs `visit` on the entry, and gives its error to the request's owner.
pub fn with<R>(request: Request, visit: impl FnOnce(&mut RequestObject) -> Result<R>) -> Result<R> {
    let result = REQUESTS.with(request.0, |entry| visit(entry).map_err(|error| blame(error, entry.owner)))?;
    touch(request);
    result
}

fn blame(error: Error, owner: Option<ObjectHandle>) -> Error {
    Error { object: error.object.or(owner), ..error }
}

pub fn activate(request: Request, start: &PersistentStarter) -> Result<()> {
    let begun = start();
    with(request, |entry| begun.map(|underway| entry.state = RequestActivity::Active(underway)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitMode {
    Wait,
    Test,
}

/// How a request stands, as far as this rank has heard.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RequestProgress {
    Idle,
    Held,
    Pending,
    Done,
}

/// Adds the parts that are not known to be done to `parts`.
#[inline]
fn progress(request: Request, parts: &mut Vec<client::ClientRequest>) -> Result<RequestProgress> {
    if request == Request::NULL {
        return Ok(RequestProgress::Idle);
    }
    REQUESTS.with(request.0, |entry| match &entry.state {
        RequestActivity::Inactive => RequestProgress::Idle,
        RequestActivity::Held => RequestProgress::Held,
        RequestActivity::Active(underway) => {
            let before = parts.len();
            parts.extend(underway.parts().filter(|&part| !client::is_done(part)));
            if parts.len() == before { RequestProgress::Done } else { RequestProgress::Pending }
        }
    })
}

pub fn is_idle(request: Request) -> bool {
    request == Request::NULL
        || REQUESTS.with(request.0, |entry| matches!(entry.state, RequestActivity::Inactive)) == Ok(true)
}

/// Whether all are done or idle.
pub fn await_all(requests: &[Request], patience: WaitMode) -> Result<bool> {
    let mut parts = Vec::with_capacity(requests.len());
    loop {
        parts.clear();
        let mut is_held = false;
        for &request in requests {
            is_held |= progress(request, &mut parts)? == RequestProgress::Held;
        }
        match (is_held, patience) {
            (false, WaitMode::Test) => return Ok(progress::test(&parts, WaitUntil::All)),
            (false, WaitMode::Wait) => {
                progress::wait(&parts, WaitUntil::All);
                return Ok(true);
            }
            (true, _) => progress::poll_own_threads(),
        }
        if patience == WaitMode::Test {
            return Ok(false);
        }
    }
}

/// As [`await_all`].
pub fn await_array(requests: RequestArray, patience: WaitMode) -> Result<bool> {
    if patience == WaitMode::Test && requests.len >= watchlist::LEAST_LENGTH {
        return watchlist::test_all(requests);
    }
    await_all(&requests.array.read(requests.len)?, patience)
}

/// The indices of the first `wanted` that are done, or `None` if all are idle.
pub fn await_some(requests: RequestArray, patience: WaitMode, wanted: usize) -> Result<Option<Vec<usize>>> {
    if requests.len >= watchlist::LEAST_LENGTH {
        return watchlist::await_some(requests, patience, wanted);
    }
    let requests = requests.array.read(requests.len)?;
    let (mut parts, mut has_tested) = (Vec::with_capacity(requests.len()), false);
    loop {
        parts.clear();
        let (mut done, mut is_held) = (Vec::new(), false);
        for (index, &request) in requests.iter().enumerate() {
            match progress(request, &mut parts)? {
                RequestProgress::Done => done.push(index),
                progress => is_held |= progress == RequestProgress::Held,
            }
        }
        if !done.is_empty() || has_tested {
            done.truncate(wanted);
            return Ok(Some(done));
        }
        has_tested = patience == WaitMode::Test;
        match (parts.is_empty(), is_held) {
            (true, false) => return Ok(None),
            (true, true) => progress::poll_own_threads(),
            (false, false) if patience == WaitMode::Wait => progress::wait(&parts, WaitUntil::Any),
            (false, _) => drop(progress::test(&parts, WaitUntil::Any)),
        }
    }
}

fn query(callbacks: &GrequestCallbacks) -> OperationOutcome {
    let mut status = Status::EMPTY;
    let result = (callbacks.query)(&mut status);
    OperationOutcome { status, result }
}

fn owned(
    OperationOutcome { status, result }: OperationOutcome,
    owner: Option<ObjectHandle>,
) -> OperationOutcome {
    OperationOutcome { status, result: result.map_err(|error| blame(error, owner)) }
}

/// Ends a request that is done or idle, and frees it unless it is persistent.
pub fn finish(request: &mut Request) -> Result<OperationOutcome> {
    if *request == Request::NULL {
        return Ok(OperationOutcome::EMPTY);
    }
    let (state, owner, is_spent) = REQUESTS.with(request.0, |entry| {
        let is_spent = matches!(entry.kind, RequestKind::Single | RequestKind::Generalized { .. });
        (mem::replace(&mut entry.state, RequestActivity::Inactive), entry.owner, is_spent)
    })?;
    touch(*request);
    let RequestActivity::Active(underway) = state else { return Ok(OperationOutcome::EMPTY) };
    let mut outcome = underway.finish();
    if is_spent
        && let RequestKind::Generalized { callbacks, .. } =
            REQUESTS.remove(mem::replace(request, Request::NULL).0)?.kind
    {
        outcome = query(&callbacks);
        outcome.result = outcome.result.and((callbacks.free)());
    }
    Ok(owned(outcome, owner))
}

/// What [`finish`] will give. The data is put in place now.
pub fn inspect(request: &mut Request) -> Result<OperationOutcome> {
    if *request == Request::NULL {
        return Ok(OperationOutcome::EMPTY);
    }
    let (callbacks, underway, owner) = REQUESTS.with(request.0, |entry| {
        let callbacks = if let RequestKind::Generalized { callbacks, .. } = &entry.kind {
            Some(callbacks.clone())
        } else {
            None
        };
        (
            callbacks,
            if let RequestActivity::Active(underway) = &entry.state { Some(underway.clone()) } else { None },
            entry.owner,
        )
    })?;
    let outcome = match (callbacks, underway) {
        (Some(callbacks), _) => query(&callbacks),
        (None, None) => OperationOutcome::EMPTY,
        (None, Some(mut underway)) => {
            let outcome = underway.ending.apply(underway.request.map(client::peek).unwrap_or_default());
            underway.ending = CompletionWork::Known(outcome.clone());
            REQUESTS.with(request.0, |entry| entry.state = RequestActivity::Active(underway))?;
            outcome
        }
    };
    Ok(owned(outcome, owner))
}
