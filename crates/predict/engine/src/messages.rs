//! A message's way from its send to its receive, under the three protocols.

use rankscope_format::{Bytes, Protocol, Purpose, SendMode, WorldRank};

use crate::actors::{DeferredAction, RequestSubject};
use crate::matching::InboxKey;
use crate::transport::HostTransfer;
use crate::{Actor, ContextId, Engine, EngineRequest, MatchSpace, Picos, ReceivePattern, RequestOutcome};

#[derive(Clone, Copy, Debug)]
pub struct SendOperation {
    pub context: ContextId,
    pub space: MatchSpace,
    pub peer: WorldRank,
    pub tag: i32,
    pub bytes: Bytes,
    pub mode: SendMode,
    /// Decides which overhead it pays. Either way the actor waits only when it asks to.
    pub is_blocking: bool,
    /// The driver's own, handed to the receiver.
    pub token: u64,
}

/// What a receive or a probe learns of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageStatus {
    pub source: WorldRank,
    pub tag: i32,
    pub bytes: Bytes,
    pub token: u64,
}

pub(crate) struct MessageInFlight {
    envelope: MessageStatus,
    inbox: InboxKey,
    purpose: Purpose,
    protocol: Protocol,
    /// Under rendezvous it ends with the transfer. Otherwise it has ended, and may have been released.
    sender: Option<EngineRequest>,
    receiver: Option<EngineRequest>,
    is_delivered: bool,
    is_withdrawn: bool,
}

impl Engine {
    /// Begins a send, and charges its overhead.
    pub fn send(&mut self, actor: Actor, send: SendOperation) -> EngineRequest {
        let purpose = if send.space == MatchSpace::Hidden { Purpose::Control } else { Purpose::PointToPoint };
        self.send_for(purpose, actor, send)
    }

    pub(crate) fn send_for(&mut self, purpose: Purpose, actor: Actor, send: SendOperation) -> EngineRequest {
        let SendOperation { context, space, peer, tag, bytes, mode, is_blocking, token } = send;
        let source = self.actors[actor.index()].rank;
        let protocol = match mode {
            SendMode::Synchronous => Protocol::Rendezvous,
            _ if purpose == Purpose::Control => Protocol::Eager,
            _ if bytes.0 >= self.detached_below && mode != SendMode::Buffered => Protocol::Rendezvous,
            _ if bytes.0 < self.eager_below => Protocol::Eager,
            _ => Protocol::Detached,
        };
        let overheads = &self.ranks[source.index()].overheads;
        let overhead = match &overheads.to_self {
            Some(copy) if peer == source => copy.time(bytes),
            _ if !is_blocking => overheads.isend.time(bytes),
            _ if protocol != Protocol::Rendezvous || mode == SendMode::Synchronous => {
                overheads.send.time(bytes)
            }
            _ => Picos::ZERO,
        };
        self.delay(actor, overhead);

        let id = self.messages.vacant_key() as u32;
        let request = self.request(RequestSubject::Message(id));
        self.messages.insert(MessageInFlight {
            envelope: MessageStatus { source, tag, bytes, token },
            inbox: InboxKey { owner: peer, context, space },
            purpose,
            protocol,
            sender: Some(request),
            receiver: None,
            is_delivered: false,
            is_withdrawn: false,
        });
        if protocol != Protocol::Rendezvous {
            self.requests[request.index()].outcome = Some(RequestOutcome::Done);
        }
        self.perform(actor, DeferredAction::Send(id));
        request
    }

    /// Charges an `MPI_Sendrecv` with oneself on both sides, which is a copy and needs no request.
    pub fn copy(&mut self, actor: Actor, bytes: Bytes) {
        let overheads = &self.ranks[self.actors[actor.index()].rank.index()].overheads;
        self.delay(actor, overheads.to_self.as_ref().map_or(Picos::ZERO, |copy| copy.time(bytes)));
    }

    pub fn receive(&mut self, actor: Actor, pattern: ReceivePattern) -> EngineRequest {
        let request = self.request(RequestSubject::Receive(self.actors[actor.index()].rank, pattern));
        self.perform(actor, DeferredAction::Receive(request));
        request
    }

    /// Begins a probe, which ends when a message that fits has been sent.
    pub fn probe(&mut self, actor: Actor, pattern: ReceivePattern) -> EngineRequest {
        let request = self.request(RequestSubject::Receive(self.actors[actor.index()].rank, pattern));
        self.perform(actor, DeferredAction::Probe(request));
        request
    }

    /// The message that a receive would match at [`Self::now`].
    pub fn peek(&mut self, rank: WorldRank, pattern: ReceivePattern) -> Option<MessageStatus> {
        self.matching.peek(rank, pattern).map(|id| self.messages[id as usize].envelope)
    }

    /// Cancels a send or a receive at [`Self::now`], unless it has been matched; so [`Self::catch_up`] first.
    /// Returns whether it did.
    pub fn cancel(&mut self, request: EngineRequest) -> bool {
        let is_cancelled = match self.requests[request.index()].subject {
            RequestSubject::None => false,
            RequestSubject::Receive(rank, pattern) => self.matching.withdraw_receive(rank, pattern, request),
            RequestSubject::Message(id) => self.withdraw(id, request),
        };
        if is_cancelled {
            self.complete(request, RequestOutcome::Cancelled);
        }
        is_cancelled
    }

    fn withdraw(&mut self, id: u32, request: EngineRequest) -> bool {
        let Some(message) = self.messages.get_mut(id as usize) else { return false };
        if message.sender != Some(request)
            || !self.matching.withdraw_message(
                message.inbox,
                message.envelope.source,
                message.envelope.tag,
                id,
            )
        {
            return false;
        }
        message.is_withdrawn = true;
        if message.is_delivered || message.protocol != Protocol::Eager {
            self.messages.remove(id as usize);
        }
        true
    }

    /// Moves data that no receive awaits. The request ends when it has arrived.
    pub(crate) fn move_data(
        &mut self,
        actor: Actor,
        context: ContextId,
        (source, owner): (WorldRank, WorldRank),
        bytes: Bytes,
        purpose: Purpose,
    ) -> EngineRequest {
        let request = self.request(RequestSubject::None);
        let id = self.messages.insert(MessageInFlight {
            envelope: MessageStatus { source, tag: 0, bytes, token: 0 },
            inbox: InboxKey { owner, context, space: MatchSpace::Hidden },
            purpose,
            protocol: Protocol::Rendezvous,
            sender: None,
            receiver: Some(request),
            is_delivered: false,
            is_withdrawn: false,
        });
        self.perform(actor, DeferredAction::Move(id as u32));
        request
    }

    pub(crate) fn post_send(&mut self, id: u32) {
        let MessageInFlight { envelope, inbox, protocol, .. } = self.messages[id as usize];
        if protocol == Protocol::Eager {
            self.transmit(id);
        }
        match self.matching.send(inbox, envelope.source, envelope.tag, id) {
            Some(receive) => self.pair(id, receive, true),
            None if self.matching.probes.is_empty() => {}
            None => {
                let probes = self.matching.probes.remove(&inbox.owner);
                probes.into_iter().flatten().for_each(|probe| self.post_probe(probe));
            }
        }
    }

    pub(crate) fn post_receive(&mut self, request: EngineRequest) {
        if let RequestSubject::Receive(rank, pattern) = self.requests[request.index()].subject
            && let Some(id) = self.matching.receive(rank, pattern, request)
        {
            self.pair(id, request, false);
        }
    }

    pub(crate) fn post_probe(&mut self, request: EngineRequest) {
        let RequestSubject::Receive(rank, pattern) = self.requests[request.index()].subject else { return };
        match self.peek(rank, pattern) {
            Some(envelope) => self.complete(request, RequestOutcome::Message(envelope)),
            None => self.matching.probes.entry(rank).or_default().push(request),
        }
    }

    fn pair(&mut self, id: u32, receive: EngineRequest, was_expected: bool) {
        let message = &mut self.messages[id as usize];
        message.receiver = Some(receive);
        self.transport.matched(message.purpose, message.protocol, was_expected);
        if message.is_delivered {
            self.deliver(id);
        } else if message.protocol != Protocol::Eager {
            self.transmit(id);
        }
    }

    pub(crate) fn transmit(&mut self, id: u32) {
        let message = &self.messages[id as usize];
        if self.is_copy(message) {
            return self.deliver(id);
        }
        let MessageInFlight { envelope: MessageStatus { source, bytes, .. }, inbox, purpose, .. } = *message;
        let (from, to) = (self.ranks[source.index()].host, self.ranks[inbox.owner.index()].host);
        let transfer = HostTransfer { id, from, to, bytes, purpose };
        let started = match purpose {
            Purpose::Put => self.transport.put(self.now, transfer),
            Purpose::Get => self.transport.get(self.now, transfer),
            _ => self.transport.send(self.now, transfer),
        };
        if let Err(error) = started {
            self.failure.get_or_insert(error.into());
        }
    }

    /// Whether it goes from a rank to itself, on a host that knows what that costs.
    #[inline]
    fn is_copy(&self, message: &MessageInFlight) -> bool {
        let owner = message.inbox.owner;
        message.envelope.source == owner && self.ranks[owner.index()].overheads.to_self.is_some()
    }

    pub(crate) fn deliver(&mut self, id: u32) {
        let message = &mut self.messages[id as usize];
        message.is_delivered = true;
        if message.receiver.is_none() && !message.is_withdrawn {
            return;
        }
        let message = self.messages.remove(id as usize);
        let Some(receiver) = message.receiver else { return };
        if message.protocol == Protocol::Rendezvous {
            message.sender.into_iter().for_each(|sender| self.complete(sender, RequestOutcome::Done));
        } else if !self.is_copy(&message) {
            let overheads = &self.ranks[message.inbox.owner.index()].overheads;
            self.requests[receiver.index()].toll = overheads.receive.time(message.envelope.bytes);
        }
        self.complete(receiver, RequestOutcome::Message(message.envelope));
    }
}
