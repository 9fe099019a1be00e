//! Turning messages and collectives into pending ops and notes.

use rankscope_format::{
    Action, AwaitedKind, Bytes, Channel, CollectiveKind, CommId, Op, OpenCall, RequestId, RmaSyncKind,
    SendMode, WorldRank,
};

use super::lookahead::ForeseenEnding;
use super::op_table::OpStage;
use super::{AlignedEvent, RankTracker, ReadContext};
use crate::matching::{
    ChannelClass, CollectiveArrival, EndpointRole, MatchChannelKey, MatchEndpoint, MemberPosition,
    MissingArrival,
};
use crate::pass_context::PassContext;
use crate::{CommOperation, OperationKind};

/// A rank's part in one communicator's collectives.
pub struct CommMembership {
    pub begun: u64,
    /// `None` if it is no member, which only nonsense brings about.
    seat: Option<MemberPosition>,
}

/// One end of a channel.
#[derive(Clone, Copy)]
pub struct ChannelEnd {
    pub class: ChannelClass,
    pub role: EndpointRole,
    pub comm: CommId,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
}

impl ChannelEnd {
    pub fn new(class: ChannelClass, role: EndpointRole, comm: CommId, peer: WorldRank, tag: i32) -> Self {
        Self { class, role, comm, peer: Some(peer), tag: Some(tag) }
    }

    fn receive(class: ChannelClass, comm: CommId, peer: Option<WorldRank>, tag: Option<i32>) -> Self {
        let role = if peer.is_some() && tag.is_some() { EndpointRole::Recv } else { EndpointRole::Wildcard };
        Self { class, role, comm, peer, tag }
    }

    fn kind(&self) -> OperationKind {
        match (self.class, self.role) {
            (ChannelClass::Post, EndpointRole::Send) => OperationKind::Post,
            (ChannelClass::Post, _) => OperationKind::Start,
            (ChannelClass::Complete, EndpointRole::Send) => OperationKind::Complete,
            (ChannelClass::Complete, _) => OperationKind::WinWait,
            (_, EndpointRole::Send) => OperationKind::Send,
            (_, EndpointRole::Peek) => OperationKind::Probe,
            (_, EndpointRole::Recv | EndpointRole::Wildcard) => OperationKind::Recv,
        }
    }
}

fn message_class(partitioned: bool) -> ChannelClass {
    if partitioned { ChannelClass::Partitioned } else { ChannelClass::Message }
}

impl RankTracker {
    /// `rest` are the event's later ops.
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        op: &Op,
        rest: &[Op],
        ending: ForeseenEnding,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) {
        if matches!(ending, ForeseenEnding::Cancelled) {
            return;
        }
        match *op {
            Op::Send { comm, peer, tag, bytes, mode, request } => {
                let address = ChannelEnd::new(
                    message_class(mode == SendMode::Partitioned),
                    EndpointRole::Send,
                    comm,
                    peer,
                    tag,
                );
                let pending_op = self.begin(address, bytes, seen, context);
                self.pending_ops[pending_op].mode = mode;
                self.end_with(request, pending_op, seen, context);
            }
            // A matched probe has done all its waiting when it returns.
            Op::Recv { comm, peer, tag, bytes, .. } | Op::Probe { comm, peer, tag, bytes } => {
                let role =
                    if matches!(op, Op::Probe { .. }) { EndpointRole::Peek } else { EndpointRole::Recv };
                let pending_op = self.begin(
                    ChannelEnd::new(ChannelClass::Message, role, comm, peer, tag),
                    bytes,
                    seen,
                    context,
                );
                self.end(pending_op, Some(seen), context);
            }
            Op::PostRecv { comm, peer, tag, partitioned, request } => {
                let (peer, tag) = match ending {
                    ForeseenEnding::Received { peer, tag } => (Some(peer), Some(tag)),
                    _ => (peer, tag),
                };
                let address = ChannelEnd::receive(message_class(partitioned), comm, peer, tag);
                let pending_op = self.begin(address, Bytes::ZERO, seen, context);
                self.end_with(Some(request), pending_op, seen, context);
            }
            Op::Received { bytes, .. } => {
                if let Some(pending_op) = self.requests.end(op) {
                    self.pending_ops[pending_op].bytes = bytes;
                    self.end(pending_op, Some(seen), context);
                }
            }
            Op::Completed { .. } | Op::Cancelled { .. } | Op::Freed { .. } => {
                if let Some(pending_op) = self.requests.end(op) {
                    self.end(pending_op, Some(seen).filter(|_| matches!(op, Op::Completed { .. })), context);
                } else if context.pass.has_windows {
                    self.ask_about_progress(None, seen, context);
                }
            }
            Op::Collective { comm, kind, root, sent, received, request } => {
                let pending_op =
                    self.pending_ops.open(operation(OperationKind::Collective(kind), seen, comm, root));
                let mut sends = sent.0 > 0;
                if matches!(kind, CollectiveKind::WinFence | CollectiveKind::WinFree) {
                    (sends, self.pending_ops[pending_op].closes_epoch) =
                        self.fence(comm, kind, *seen, context);
                }
                self.arrive(comm, Some(pending_op), seen, context, |arrival| {
                    (arrival.kind, arrival.root) = (Some(kind), root);
                    arrival.exit = request.is_none().then_some(seen.exit);
                    (arrival.sends, arrival.receives) = (sends, received.0 > 0);
                    arrival.sources = kind.receives_by_peer().then(|| sources(rest));
                });
                self.end_with(request, pending_op, seen, context);
            }
            Op::Rma { window, target, .. } => {
                self.access(window, target, *seen, context);
                self.ask_about_progress(Some(target), seen, context);
            }
            Op::Sync { window, kind, peer } => {
                self.synchronise(window, kind, peer, *seen, context);
                if !matches!(kind, RmaSyncKind::Post | RmaSyncKind::Start | RmaSyncKind::Wait) {
                    self.ask_about_progress(peer, seen, context);
                }
            }
            Op::Skipped { comm, channel, peer, tag, count } if count > 0 => {
                let ends: &[_] = match channel {
                    Channel::Send => &[(ChannelClass::Message, EndpointRole::Send)],
                    Channel::Recv => &[(ChannelClass::Message, EndpointRole::Recv)],
                    Channel::PartitionedSend => &[(ChannelClass::Partitioned, EndpointRole::Send)],
                    Channel::PartitionedRecv => &[(ChannelClass::Partitioned, EndpointRole::Recv)],
                    Channel::Post => &[
                        (ChannelClass::Post, EndpointRole::Send),
                        (ChannelClass::Complete, EndpointRole::Recv),
                    ],
                    Channel::Start => &[
                        (ChannelClass::Post, EndpointRole::Recv),
                        (ChannelClass::Complete, EndpointRole::Send),
                    ],
                    Channel::Collective => return self.skip_collectives(comm, count, context),
                };
                for &(class, role) in ends {
                    self.skip(ChannelEnd::new(class, role, comm, peer, tag), count, *seen, context);
                }
            }
            _ => {}
        }
    }

    /// Opens a pending op for an operation on a channel.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        address: ChannelEnd,
        bytes: Bytes,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) -> u32 {
        let tag = address
            .tag
            .filter(|_| matches!(address.class, ChannelClass::Message | ChannelClass::Partitioned));
        let operation =
            CommOperation { tag, bytes, ..operation(address.kind(), seen, address.comm, address.peer) };
        let pending_op = self.pending_ops.open(operation);
        if !self.post(address, Some(pending_op), if seen.timed { bytes.0 } else { 1 }, seen, context) {
            self.pending_ops[pending_op].stage = OpStage::HIDDEN;
        }
        pending_op
    }

    pub(super) fn skip(
        &mut self,
        address: ChannelEnd,
        count: u64,
        seen: AlignedEvent,
        context: &mut ReadContext,
    ) {
        self.post(address, None, count, &AlignedEvent { timed: false, ..seen }, context);
    }

    /// Returns false if the peer left no record.
    #[inline(always)]
    fn post(
        &self,
        address: ChannelEnd,
        pending_op: Option<u32>,
        amount: u64,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) -> bool {
        let ChannelEnd { class, role, comm, peer, tag } = address;
        if peer.is_some_and(|peer| context.pass.index(peer).is_none()) {
            return false;
        }
        let (peer, tag) =
            (peer.unwrap_or(MatchChannelKey::ANY_SENDER), tag.unwrap_or(MatchChannelKey::ANY_TAG));
        let (sender, receiver) = if role == EndpointRole::Send { (self.me, peer) } else { (peer, self.me) };
        let key = MatchChannelKey { receiver, sender, comm, tag, class };
        let endpoint = MatchEndpoint { key, role, call: seen.call, pending_op, timed: seen.timed, amount };
        context.notes.endpoints.post(context.pass.home(receiver).0, (self.position, endpoint));
        true
    }

    /// Ends a blocking operation now, or keeps a non-blocking one for the call that completes it.
    #[inline(always)]
    fn end_with(
        &mut self,
        request: Option<RequestId>,
        pending_op: u32,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) {
        match request.map(|request| self.requests.begin(request, pending_op)) {
            None => self.end(pending_op, Some(seen), context),
            Some(Some(displaced)) => self.end(displaced, None, context),
            Some(None) => {}
        }
    }

    #[inline(always)]
    fn membership(&mut self, comm: CommId, pass: &PassContext) -> &mut CommMembership {
        self.memberships.get_or_insert_with(comm, || {
            let (group, other) = pass.groups(comm);
            let seat =
                [Some(group), other].into_iter().zip([false, true]).find_map(|(group, other_group)| {
                    Some(MemberPosition { other_group, position: group?.position(self.me)?.0 })
                });
            CommMembership { begun: 0, seat }
        })
    }

    /// Joins the communicator's next collective. `describe` adds what is known about the rank's part.
    #[inline(always)]
    fn arrive(
        &mut self,
        comm: CommId,
        pending_op: Option<u32>,
        seen: &AlignedEvent,
        context: &mut ReadContext,
        describe: impl FnOnce(&mut CollectiveArrival),
    ) {
        let membership = self.membership(comm, context.pass);
        let (Some(seat), number) = (membership.seat, membership.begun) else {
            if let Some(pending_op) = pending_op {
                self.pending_ops[pending_op].stage = OpStage::HIDDEN;
            }
            return;
        };
        membership.begun = number.saturating_add(1);
        describe(context.notes.arrivals.post_with(context.pass.home_of_comm(comm), || CollectiveArrival {
            comm,
            number,
            kind: None,
            root: None,
            seat,
            call: seen.call,
            exit: None,
            pending_op,
            sends: true,
            receives: true,
            sources: None,
        }));
    }

    pub(super) fn skip_collectives(&mut self, comm: CommId, count: u64, context: &mut ReadContext) {
        let membership = self.membership(comm, context.pass);
        let numbers = membership.begun..membership.begun.saturating_add(count);
        membership.begun = numbers.end;
        if membership.seat.is_some() {
            let note = (comm, MissingArrival::Skipped(numbers));
            context.notes.missing_arrivals.post(context.pass.home_of_comm(comm), note);
        }
    }

    pub(super) fn finalize(&mut self, seen: AlignedEvent, returned: bool, context: &mut ReadContext) {
        let operation = operation(OperationKind::Finalize, &seen, context.pass.finalize_comm(), None);
        let pending_op = returned.then(|| self.pending_ops.open(operation));
        self.arrive(operation.comm, pending_op, &seen, context, |_| {});
        if let Some(pending_op) = pending_op {
            self.end(pending_op, Some(&seen), context);
        }
    }

    pub(super) fn join_file(&mut self, seen: AlignedEvent, context: &mut ReadContext) {
        let operation = operation(OperationKind::File, &seen, context.pass.file_comm(), None);
        let pending_op = self.pending_ops.open(operation);
        self.arrive(operation.comm, Some(pending_op), &seen, context, |arrival| {
            arrival.exit = Some(seen.exit)
        });
        self.end(pending_op, Some(&seen), context);
    }

    /// The operations of a call that never returned are in no timeline, but may be others' partners.
    pub(super) fn open_call(&mut self, open: &OpenCall, seen: &AlignedEvent, context: &mut ReadContext) {
        let pass = context.pass;
        if pass.site(open.site).finalizes {
            self.finalize(*seen, false, context);
        }
        let function = pass.run.sites[open.site.index()].spec();
        if open.polling || function.action == Action::Complete {
            return;
        }
        // A matched probe takes the message that it finds.
        let only_peeks = function.action == Action::Probe && function.position("message").is_none();
        for awaited in open.awaited.iter().filter(|awaited| awaited.request.is_none()) {
            let Some(comm) = pass.comm_with_key(awaited.comm_key) else { continue };
            let address = match (awaited.kind, awaited.peer, awaited.tag, awaited.collective) {
                (AwaitedKind::Send, Some(peer), Some(tag), _) => {
                    ChannelEnd::new(ChannelClass::Message, EndpointRole::Send, comm, peer, tag)
                }
                (AwaitedKind::Recv, Some(peer), Some(tag), _) if only_peeks => {
                    ChannelEnd::new(ChannelClass::Message, EndpointRole::Peek, comm, peer, tag)
                }
                (AwaitedKind::Recv, peer, tag, _) => {
                    ChannelEnd::receive(ChannelClass::Message, comm, peer, tag)
                }
                (_, root, _, Some((kind, _))) => {
                    let operation = operation(OperationKind::Collective(kind), seen, comm, root);
                    let pending_op = self.pending_ops.open(operation);
                    self.arrive(comm, Some(pending_op), seen, context, |arrival| {
                        (arrival.kind, arrival.root) = (Some(kind), root)
                    });
                    self.blocked.push(pending_op);
                    continue;
                }
                _ => continue,
            };
            let pending_op = self.begin(address, Bytes::ZERO, seen, context);
            self.blocked.push(pending_op);
        }
    }
}

#[inline(always)]
pub(super) fn operation(
    kind: OperationKind,
    seen: &AlignedEvent,
    comm: CommId,
    peer: Option<WorldRank>,
) -> CommOperation {
    CommOperation { kind, call: seen.call, comm, peer, tag: None, bytes: Bytes::ZERO }
}

/// Those that send data to the collective which these ops follow.
fn sources(rest: &[Op]) -> Box<[WorldRank]> {
    let shares = rest.iter().map_while(|op| match *op {
        Op::Share { peer, received, .. } => Some((peer, received)),
        _ => None,
    });
    shares.filter(|(_, received)| received.0 > 0).map(|(peer, _)| peer).collect()
}
