//! Sends, receives and probes.

use super::process::this;
use super::request_table::ClientRequestRole;
use super::turn::lock;
use super::{ClientComm, ClientRequest, SharedBuffer};
use crate::{CommRank, SendMode};
use rankscope_sim_protocol::protocol::{MatchPattern, OperationForm, ProbeResult, RankCommand, StopReason};

/// What a status says of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatusEnvelope {
    pub source: CommRank,
    pub tag: i32,
    pub len: usize,
}

impl From<ProbeResult> for StatusEnvelope {
    fn from(ProbeResult { source, tag, len }: ProbeResult) -> Self {
        Self { source, tag, len: len as usize }
    }
}

/// Begins a send.
pub fn send(
    comm: ClientComm,
    peer: CommRank,
    tag: i32,
    mode: SendMode,
    form: OperationForm,
    data: SharedBuffer,
) -> ClientRequest {
    begin_send(comm, peer, tag, (mode, form), None, data)
}

/// Begins one start of a partitioned send, which matches only a [`receive_partitioned`] of the same `pairing`.
pub fn send_partitioned(
    comm: ClientComm,
    peer: CommRank,
    tag: i32,
    pairing: u16,
    data: SharedBuffer,
) -> ClientRequest {
    begin_send(comm, peer, tag, (SendMode::Partitioned, OperationForm::Nonblocking), Some(pairing), data)
}

#[inline]
fn begin_send(
    comm: ClientComm,
    peer: CommRank,
    tag: i32,
    (mode, form): (SendMode, OperationForm),
    pairing: Option<u16>,
    data: SharedBuffer,
) -> ClientRequest {
    let is_detached = mode == SendMode::Standard && (data.len() as u64) < this().settings.detached_below;
    let mut link = lock();
    let request =
        link.requests.add(if is_detached { ClientRequestRole::Certain } else { ClientRequestRole::Other });
    link.queued_bytes += data.len();
    link.queue(RankCommand::Send {
        request,
        comm: comm.0,
        peer,
        tag,
        mode,
        form,
        pairing,
        data: data.into_block(),
    });
    ClientRequest(request)
}

/// Begins a receive; `None` is a wildcard. The message comes whole, so truncation is the caller's to find.
pub fn receive(
    comm: ClientComm,
    peer: Option<CommRank>,
    tag: Option<i32>,
    form: OperationForm,
) -> ClientRequest {
    post(MatchPattern { comm: comm.0, peer, tag }, form, None)
}

/// Begins the receive of one start of a partitioned send.
pub fn receive_partitioned(comm: ClientComm, peer: CommRank, tag: i32, pairing: u16) -> ClientRequest {
    post(
        MatchPattern { comm: comm.0, peer: Some(peer), tag: Some(tag) },
        OperationForm::Nonblocking,
        Some(pairing),
    )
}

fn post(pattern: MatchPattern, form: OperationForm, pairing: Option<u16>) -> ClientRequest {
    let mut link = lock();
    let request = link.requests.add(ClientRequestRole::Receive);
    link.queue(RankCommand::Receive { request, pattern, form, pairing });
    ClientRequest(request)
}

/// Stops and looks for a message. If it `blocks`, it finds one. If it finds none, the call is a failed poll.
pub fn probe(
    comm: ClientComm,
    peer: Option<CommRank>,
    tag: Option<i32>,
    blocks: bool,
) -> Option<StatusEnvelope> {
    let pattern = MatchPattern { comm: comm.0, peer, tag };
    lock().stop(StopReason::Probe { pattern, blocks, request: None }).probed.map(StatusEnvelope::from)
}

/// As [`probe`], but it begins to receive the message. `MPI_Mrecv` is [`wait`](crate::wait) and
/// [`take`](crate::take) on the request.
pub fn matched_probe(
    comm: ClientComm,
    peer: Option<CommRank>,
    tag: Option<i32>,
    blocks: bool,
) -> Option<(StatusEnvelope, ClientRequest)> {
    let (mut link, pattern) = (lock(), MatchPattern { comm: comm.0, peer, tag });
    let request = link.requests.add(ClientRequestRole::Receive);
    let probed = link.stop(StopReason::Probe { pattern, blocks, request: Some(request) }).probed;
    if probed.is_none() {
        link.requests.remove(request);
    }
    Some((probed?.into(), ClientRequest(request)))
}
