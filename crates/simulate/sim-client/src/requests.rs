//! Operations under way, and their ends.

use super::request_table::{ClientRequest, ClientRequestRole};
use super::turn::{ClientGuard, lock};
use super::{MemberContributions, SharedBuffer, StatusEnvelope};
use rankscope_sim_protocol::heap::HeapBlock;
use rankscope_sim_protocol::protocol::{DoneNotice, RankCommand, RequestEnding, StopReason};

const MOST_PER_STOP: usize = 1 << 18;

/// How many of a list of requests must be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitUntil {
    All,
    /// At least one: for the `any` and `some` calls, which then ask [`is_done`].
    Any,
}

/// What came of an operation. Fields that do not apply have their defaults.
#[derive(Debug, Default)]
pub struct RequestCompletion {
    pub cancelled: bool,
    /// Of a receive.
    pub envelope: StatusEnvelope,
    /// The message of a receive, or the reply to an [`access`](crate::access).
    pub data: SharedBuffer,
    /// Of a collective.
    pub contributions: MemberContributions,
}

/// It takes over the ending's data. Drop it only after the lock, which that of a collective takes.
impl From<RequestEnding> for RequestCompletion {
    #[inline]
    fn from(ending: RequestEnding) -> Self {
        let mut completion = RequestCompletion::default();
        match ending {
            RequestEnding::Plain => {}
            RequestEnding::Cancelled => completion.cancelled = true,
            RequestEnding::Data { source, tag, data } => {
                completion.data = SharedBuffer::own(data);
                completion.envelope = StatusEnvelope { source, tag, len: completion.data.len() };
            }
            RequestEnding::Gathered { contribution_list, local, peers } => {
                completion.contributions = MemberContributions { contribution_list, local, peers };
            }
        }
        completion
    }
}

/// The requests that are not known to be done, or `None` if there is nothing to wait for.
fn pending(link: &ClientGuard, requests: &[ClientRequest], until: WaitUntil) -> Option<Vec<u32>> {
    let mut pending = Vec::with_capacity(requests.len());
    pending.extend(requests.iter().filter(|&&it| !link.requests.is_done(it)).map(|it| it.0));
    (!pending.is_empty() && (until == WaitUntil::All || pending.len() == requests.len())).then_some(pending)
}

/// Waits, and stops if it has to. An empty list returns at once.
pub fn wait(requests: &[ClientRequest], until: WaitUntil) {
    let mut link = lock();
    let Some(requests) = pending(&link, requests, until) else { return };
    let is_any = until == WaitUntil::Any && requests.len() > 1;
    if !is_any
        && requests.iter().all(|&it| link.requests.entries[it as usize].role == ClientRequestRole::Certain)
    {
        requests
            .iter()
            .for_each(|&request| link.requests.end(DoneNotice { request, ending: RequestEnding::Plain }));
        link.queue(RankCommand::Settle { requests });
    } else if is_any {
        link.stop(StopReason::Wait { requests, is_any });
    } else {
        // The answer has to fit the mailbox.
        requests
            .chunks(MOST_PER_STOP)
            .for_each(|part| _ = link.stop(StopReason::Wait { requests: part.into(), is_any }));
    }
}

/// Stops, and tells whether [`wait`] would return at once. If not, the call is a failed poll. An empty
/// list gives true.
pub fn test(requests: &[ClientRequest], until: WaitUntil) -> bool {
    let mut link = lock();
    let Some(requests) = pending(&link, requests, until) else { return true };
    link.stop(StopReason::Test { requests, is_any: until == WaitUntil::Any }).found
}

/// Whether a [`wait`] or [`test`] that named the request has found it done.
pub fn is_done(request: ClientRequest) -> bool {
    lock().requests.is_done(request)
}

/// Ends a request that [`is_done`], and records that in the current call.
pub fn take(request: ClientRequest) -> RequestCompletion {
    let mut link = lock();
    link.note(RankCommand::Take { request: request.0 });
    let mut completion =
        RequestCompletion::from(link.requests.remove(request.0).expect("the request is done"));
    completion.envelope.len += link.requests.entries[request.0 as usize].peeked_len;
    completion
}

/// For `MPI_Request_get_status`: what [`take`] will give for a request that [`is_done`], with its data, and
/// without ending it. The later `take` has the same `cancelled` and `envelope`, and nothing else.
pub fn peek(request: ClientRequest) -> RequestCompletion {
    let mut link = lock();
    let entry = &mut link.requests.entries[request.0 as usize];
    let ending = entry.ending.expect("the request is done");
    entry.ending = Some(match ending {
        RequestEnding::Data { source, tag, .. } => {
            RequestEnding::Data { source, tag, data: HeapBlock::EMPTY }
        }
        RequestEnding::Gathered { .. } => RequestEnding::Plain,
        other => other,
    });
    let mut completion = RequestCompletion::from(ending);
    entry.peeked_len += completion.envelope.len;
    completion.envelope.len = entry.peeked_len;
    completion
}

/// Tries to cancel a send or a receive, which must still be waited for or freed.
pub fn cancel(request: ClientRequest) {
    let mut link = lock();
    let entry = &mut link.requests.entries[request.0 as usize];
    if entry.ending.is_none() {
        if entry.role == ClientRequestRole::Certain {
            entry.role = ClientRequestRole::Other;
        }
        link.queue(RankCommand::Cancel { request: request.0 });
    }
}

/// Ends a request, done or not, and lets its operation go on. A receive comes back through [`next_freed`].
pub fn free(ClientRequest(request): ClientRequest) {
    let mut link = lock();
    link.note(RankCommand::Free { request });
    let requests = &mut link.requests;
    let entry = &mut requests.entries[request as usize];
    if entry.role == ClientRequestRole::Receive {
        entry.role = ClientRequestRole::FreedReceive;
        requests.freed.extend(entry.ending.as_ref().map(|_| request));
    } else {
        let completion = requests.remove(request).map(RequestCompletion::from);
        drop(link);
        drop(completion);
    }
}

/// A freed receive that has ended since, whose data is still to be put in place. Ask after each stop while
/// any are outstanding. Its `ClientRequest` is not used again before it has come back.
pub fn next_freed() -> Option<(ClientRequest, RequestCompletion)> {
    let requests = &mut lock().requests;
    let request = requests.freed.pop_front()?;
    Some((ClientRequest(request), requests.remove(request)?.into()))
}
