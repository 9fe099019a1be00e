//! The program's requests.

pub mod progress;
pub mod underway;
mod watchlist;

use std::mem;
use std::sync::Arc;

use rankscope_link::{self as link, Until};
use rankscope_mpi_types::*;

use self::underway::{Ending, Outcome, Underway};
pub use self::watchlist::RequestArray;
use self::watchlist::touch;
use crate::table::Table;

pub type Starter = Arc<dyn Fn() -> Result<Underway> + Send + Sync>;

#[derive(Clone)]
pub struct Callbacks {
    pub query: QueryRequest,
    pub free: FreeRequest,
    pub cancel: CancelRequest,
}

pub enum Kind {
    Single,
    Persistent(Starter),
    /// The message leaves when the last partition is ready.
    PartitionedSend {
        start: Starter,
        is_ready: Vec<bool>,
        missing: usize,
    },
    PartitionedReceive {
        start: Starter,
        partitions: usize,
    },
    Generalized {
        callbacks: Callbacks,
        is_freed: bool,
    },
}

pub enum State {
    Inactive,
    /// It waits for a call by this rank: `MPI_Grequest_complete` or `MPI_Pready`.
    Held,
    Active(Underway),
}

pub struct Entry {
    /// Whose error handler its errors reach.
    pub owner: Option<Object>,
    pub kind: Kind,
    pub state: State,
}

pub static REQUESTS: Table<Entry> = Table::new(ERR_REQUEST, "request");

#[inline]
pub fn insert(entry: Entry) -> Result<Request> {
    REQUESTS.insert(entry).map(Request).inspect(|&request| touch(request))
}

#[inline]
pub fn publish(owner: Object, underway: Underway) -> Result<Request> {
    insert(Entry { owner: Some(owner), kind: Kind::Single, state: State::Active(underway) })
}

pub fn publish_inactive(comm: Comm, kind: Kind) -> Result<Request> {
    insert(Entry { owner: Some(Object::Comm(comm)), kind, state: State::Inactive })
}

pub fn persistent(
    comm: Comm,
    start: impl Fn() -> Result<Underway> + Send + Sync + 'static,
) -> Result<Request> {
    publish_inactive(comm, Kind::Persistent(Arc::new(start)))
}

/// Runs `visit` on the entry, and gives its error to the request's owner.
pub fn with<R>(request: Request, visit: impl FnOnce(&mut Entry) -> Result<R>) -> Result<R> {
    let result = REQUESTS.with(request.0, |entry| visit(entry).map_err(|error| blame(error, entry.owner)))?;
    touch(request);
    result
}

fn blame(error: Error, owner: Option<Object>) -> Error {
    Error { object: error.object.or(owner), ..error }
}

pub fn activate(request: Request, start: &Starter) -> Result<()> {
    let begun = start();
    with(request, |entry| begun.map(|underway| entry.state = State::Active(underway)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Wait,
    Test,
}

/// How a request stands, as far as this rank has heard.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Idle,
    Held,
    Pending,
    Done,
}

/// Adds the parts that are not known to be done to `parts`.
#[inline]
fn standing(request: Request, parts: &mut Vec<link::Request>) -> Result<Standing> {
    if request == Request::NULL {
        return Ok(Standing::Idle);
    }
    REQUESTS.with(request.0, |entry| match &entry.state {
        State::Inactive => Standing::Idle,
        State::Held => Standing::Held,
        State::Active(underway) => {
            let before = parts.len();
            parts.extend(underway.parts().filter(|&part| !link::is_done(part)));
            if parts.len() == before { Standing::Done } else { Standing::Pending }
        }
    })
}

pub fn is_idle(request: Request) -> bool {
    request == Request::NULL
        || REQUESTS.with(request.0, |entry| matches!(entry.state, State::Inactive)) == Ok(true)
}

/// Whether all are done or idle.
pub fn await_all(requests: &[Request], patience: Patience) -> Result<bool> {
    let mut parts = Vec::with_capacity(requests.len());
    loop {
        parts.clear();
        let mut is_held = false;
        for &request in requests {
            is_held |= standing(request, &mut parts)? == Standing::Held;
        }
        match (is_held, patience) {
            (false, Patience::Test) => return Ok(progress::test(&parts, Until::All)),
            (false, Patience::Wait) => {
                progress::wait(&parts, Until::All);
                return Ok(true);
            }
            (true, _) => progress::poll_own_threads(),
        }
        if patience == Patience::Test {
            return Ok(false);
        }
    }
}

/// As [`await_all`].
pub fn await_array(requests: RequestArray, patience: Patience) -> Result<bool> {
    if patience == Patience::Test && requests.len >= watchlist::LEAST_LENGTH {
        return watchlist::test_all(requests);
    }
    await_all(&requests.array.read(requests.len)?, patience)
}

/// The indices of the first `wanted` that are done, or `None` if all are idle.
pub fn await_some(requests: RequestArray, patience: Patience, wanted: usize) -> Result<Option<Vec<usize>>> {
    if requests.len >= watchlist::LEAST_LENGTH {
        return watchlist::await_some(requests, patience, wanted);
    }
    let requests = requests.array.read(requests.len)?;
    let (mut parts, mut has_tested) = (Vec::with_capacity(requests.len()), false);
    loop {
        parts.clear();
        let (mut done, mut is_held) = (Vec::new(), false);
        for (index, &request) in requests.iter().enumerate() {
            match standing(request, &mut parts)? {
                Standing::Done => done.push(index),
                standing => is_held |= standing == Standing::Held,
            }
        }
        if !done.is_empty() || has_tested {
            done.truncate(wanted);
            return Ok(Some(done));
        }
        has_tested = patience == Patience::Test;
        match (parts.is_empty(), is_held) {
            (true, false) => return Ok(None),
            (true, true) => progress::poll_own_threads(),
            (false, false) if patience == Patience::Wait => progress::wait(&parts, Until::Any),
            (false, _) => drop(progress::test(&parts, Until::Any)),
        }
    }
}

fn query(callbacks: &Callbacks) -> Outcome {
    let mut status = Status::EMPTY;
    let result = (callbacks.query)(&mut status);
    Outcome { status, result }
}

fn owned(Outcome { status, result }: Outcome, owner: Option<Object>) -> Outcome {
    Outcome { status, result: result.map_err(|error| blame(error, owner)) }
}

/// Ends a request that is done or idle, and frees it unless it is persistent.
pub fn finish(request: &mut Request) -> Result<Outcome> {
    if *request == Request::NULL {
        return Ok(Outcome::EMPTY);
    }
    let (state, owner, is_spent) = REQUESTS.with(request.0, |entry| {
        let is_spent = matches!(entry.kind, Kind::Single | Kind::Generalized { .. });
        (mem::replace(&mut entry.state, State::Inactive), entry.owner, is_spent)
    })?;
    touch(*request);
    let State::Active(underway) = state else { return Ok(Outcome::EMPTY) };
    let mut outcome = underway.finish();
    if is_spent
        && let Kind::Generalized { callbacks, .. } =
            REQUESTS.remove(mem::replace(request, Request::NULL).0)?.kind
    {
        outcome = query(&callbacks);
        outcome.result = outcome.result.and((callbacks.free)());
    }
    Ok(owned(outcome, owner))
}

/// What [`finish`] will give. The data is put in place now.
pub fn inspect(request: &mut Request) -> Result<Outcome> {
    if *request == Request::NULL {
        return Ok(Outcome::EMPTY);
    }
    let (callbacks, underway, owner) = REQUESTS.with(request.0, |entry| {
        let callbacks = if let Kind::Generalized { callbacks, .. } = &entry.kind {
            Some(callbacks.clone())
        } else {
            None
        };
        (
            callbacks,
            if let State::Active(underway) = &entry.state { Some(underway.clone()) } else { None },
            entry.owner,
        )
    })?;
    let outcome = match (callbacks, underway) {
        (Some(callbacks), _) => query(&callbacks),
        (None, None) => Outcome::EMPTY,
        (None, Some(mut underway)) => {
            let outcome = underway.ending.apply(underway.request.map(link::peek).unwrap_or_default());
            underway.ending = Ending::Known(outcome.clone());
            REQUESTS.with(request.0, |entry| entry.state = State::Active(underway))?;
            outcome
        }
    };
    Ok(owned(outcome, owner))
}
