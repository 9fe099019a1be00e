//! Sends, receives and probes.

use super::process::this;
use super::requests::Role;
use super::turn::lock;
use super::{Buffer, Comm, Request};
use crate::protocol::{Command, Form, Pattern, Probed, Stop};
use crate::{CommRank, SendMode};

/// What a status says of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    pub source: CommRank,
    pub tag: i32,
    pub len: usize,
}

impl From<Probed> for Envelope {
    fn from(Probed { source, tag, len }: Probed) -> Self {
        Self { source, tag, len: len as usize }
    }
}

/// Begins a send.
pub fn send(comm: Comm, peer: CommRank, tag: i32, mode: SendMode, form: Form, data: Buffer) -> Request {
    begin_send(comm, peer, tag, (mode, form), None, data)
}

/// Begins one start of a partitioned send, which matches only a [`receive_partitioned`] of the same `pairing`.
pub fn send_partitioned(comm: Comm, peer: CommRank, tag: i32, pairing: u16, data: Buffer) -> Request {
    begin_send(comm, peer, tag, (SendMode::Partitioned, Form::Nonblocking), Some(pairing), data)
}

#[inline]
fn begin_send(
    comm: Comm,
    peer: CommRank,
    tag: i32,
    (mode, form): (SendMode, Form),
    pairing: Option<u16>,
    data: Buffer,
) -> Request {
    let is_detached = mode == SendMode::Standard && (data.len() as u64) < this().settings.detached_below;
    let mut link = lock();
    let request = link.requests.add(if is_detached { Role::Certain } else { Role::Other });
    link.queued_bytes += data.len();
    link.queue(Command::Send {
        request,
        comm: comm.0,
        peer,
        tag,
        mode,
        form,
        pairing,
        data: data.into_block(),
    });
    Request(request)
}

/// Begins a receive; `None` is a wildcard. The message comes whole, so truncation is the caller's to find.
pub fn receive(comm: Comm, peer: Option<CommRank>, tag: Option<i32>, form: Form) -> Request {
    post(Pattern { comm: comm.0, peer, tag }, form, None)
}

/// Begins the receive of one start of a partitioned send.
pub fn receive_partitioned(comm: Comm, peer: CommRank, tag: i32, pairing: u16) -> Request {
    post(Pattern { comm: comm.0, peer: Some(peer), tag: Some(tag) }, Form::Nonblocking, Some(pairing))
}

fn post(pattern: Pattern, form: Form, pairing: Option<u16>) -> Request {
    let mut link = lock();
    let request = link.requests.add(Role::Receive);
    link.queue(Command::Receive { request, pattern, form, pairing });
    Request(request)
}

/// Stops and looks for a message. If it `blocks`, it finds one. If it finds none, the call is a failed poll.
pub fn probe(comm: Comm, peer: Option<CommRank>, tag: Option<i32>, blocks: bool) -> Option<Envelope> {
    let pattern = Pattern { comm: comm.0, peer, tag };
    lock().stop(Stop::Probe { pattern, blocks, request: None }).probed.map(Envelope::from)
}

/// As [`probe`], but it begins to receive the message. `MPI_Mrecv` is [`wait`](crate::wait) and
/// [`take`](crate::take) on the request.
pub fn matched_probe(
    comm: Comm,
    peer: Option<CommRank>,
    tag: Option<i32>,
    blocks: bool,
) -> Option<(Envelope, Request)> {
    let (mut link, pattern) = (lock(), Pattern { comm: comm.0, peer, tag });
    let request = link.requests.add(Role::Receive);
    let probed = link.stop(Stop::Probe { pattern, blocks, request: Some(request) }).probed;
    if probed.is_none() {
        link.requests.remove(request);
    }
    Some((probed?.into(), Request(request)))
}
