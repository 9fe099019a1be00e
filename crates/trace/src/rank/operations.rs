//! Turning messages and collectives into tickets and notes.

use rankscope_format::{
    Action, AwaitedKind, Bytes, Channel, CollectiveKind, CommId, Op, OpenCall, RequestId, SendMode, WorldRank,
};

use super::scout::Ending;
use super::tickets::Ticket;
use super::{Context, Seen, Tracker};
use crate::matching::{Absence, Arrival, Class, Excuse, Half, Key, Outcome, Role, Seat};
use crate::world::World;
use crate::{Operation, OperationKind};

/// A rank's part in one communicator's collectives.
pub struct Membership {
    pub begun: u64,
    /// `None` if it is no member, which only nonsense brings about.
    seat: Option<Seat>,
}

/// One end of a channel.
#[derive(Clone, Copy)]
pub struct Address {
    pub class: Class,
    pub role: Role,
    pub comm: CommId,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
}

impl Address {
    pub fn new(class: Class, role: Role, comm: CommId, peer: WorldRank, tag: i32) -> Self {
        Self { class, role, comm, peer: Some(peer), tag: Some(tag) }
    }

    fn receive(class: Class, comm: CommId, peer: Option<WorldRank>, tag: Option<i32>) -> Self {
        let role = if peer.is_some() && tag.is_some() { Role::Recv } else { Role::Wildcard };
        Self { class, role, comm, peer, tag }
    }

    fn kind(&self) -> OperationKind {
        match (self.class, self.role) {
            (Class::Post, Role::Send) => OperationKind::Post,
            (Class::Post, _) => OperationKind::Start,
            (Class::Complete, Role::Send) => OperationKind::Complete,
            (Class::Complete, _) => OperationKind::WinWait,
            (_, Role::Send) => OperationKind::Send,
            (_, Role::Peek) => OperationKind::Probe,
            (_, Role::Recv | Role::Wildcard) => OperationKind::Recv,
        }
    }
}

fn message_class(partitioned: bool) -> Class {
    if partitioned { Class::Partitioned } else { Class::Message }
}

impl Tracker {
    /// `rest` are the event's later ops.
    #[inline(always)]
    pub(super) fn apply(&mut self, op: &Op, rest: &[Op], ending: Ending, seen: &Seen, context: &mut Context) {
        if matches!(ending, Ending::Cancelled) {
            return;
        }
        match *op {
            Op::Send { comm, peer, tag, bytes, mode, request } => {
                let address =
                    Address::new(message_class(mode == SendMode::Partitioned), Role::Send, comm, peer, tag);
                let ticket = self.begin(address, bytes, seen, context);
                self.tickets[ticket].mode = mode;
                self.end_with(request, ticket, seen, context);
            }
            // A matched probe has done all its waiting when it returns.
            Op::Recv { comm, peer, tag, bytes, .. } | Op::Probe { comm, peer, tag, bytes } => {
                let role = if matches!(op, Op::Probe { .. }) { Role::Peek } else { Role::Recv };
                let ticket =
                    self.begin(Address::new(Class::Message, role, comm, peer, tag), bytes, seen, context);
                self.end(ticket, Some(seen), context);
            }
            Op::PostRecv { comm, peer, tag, partitioned, request } => {
                let (peer, tag) = match ending {
                    Ending::Received { peer, tag } => (Some(peer), Some(tag)),
                    _ => (peer, tag),
                };
                let address = Address::receive(message_class(partitioned), comm, peer, tag);
                let ticket = self.begin(address, Bytes::ZERO, seen, context);
                self.end_with(Some(request), ticket, seen, context);
            }
            Op::Received { request, bytes, .. } => {
                if let Some(ticket) = self.requests.remove(request) {
                    self.tickets[ticket].operation.bytes = bytes;
                    self.end(ticket, Some(seen), context);
                }
            }
            Op::Completed { request } | Op::Cancelled { request } | Op::Freed { request } => {
                if let Some(ticket) = self.requests.remove(request) {
                    self.end(ticket, Some(seen).filter(|_| matches!(op, Op::Completed { .. })), context);
                }
            }
            Op::Collective { comm, kind, root, sent, received, request } => {
                let ticket = self.tickets.insert(Ticket::new(operation(
                    OperationKind::Collective(kind),
                    seen,
                    comm,
                    root,
                )));
                let mut sends = sent.0 > 0;
                if matches!(kind, CollectiveKind::WinFence | CollectiveKind::WinFree) {
                    (sends, self.tickets[ticket].closes_epoch) = self.fence(comm, kind, *seen, context);
                }
                self.arrive(comm, Some(ticket), seen, context, |arrival| {
                    (arrival.kind, arrival.root) = (Some(kind), root);
                    arrival.exit = request.is_none().then_some(seen.exit);
                    (arrival.sends, arrival.receives) = (sends, received.0 > 0);
                    arrival.sources = kind.receives_by_peer().then(|| sources(rest));
                });
                self.end_with(request, ticket, seen, context);
            }
            Op::Rma { window, target, .. } => self.access(window, target, *seen, context),
            Op::Sync { window, kind, peer } => self.synchronise(window, kind, peer, *seen, context),
            Op::Skipped { comm, channel, peer, tag, count } if count > 0 => {
                let ends: &[_] = match channel {
                    Channel::Send => &[(Class::Message, Role::Send)],
                    Channel::Recv => &[(Class::Message, Role::Recv)],
                    Channel::PartitionedSend => &[(Class::Partitioned, Role::Send)],
                    Channel::PartitionedRecv => &[(Class::Partitioned, Role::Recv)],
                    Channel::Post => &[(Class::Post, Role::Send), (Class::Complete, Role::Recv)],
                    Channel::Start => &[(Class::Post, Role::Recv), (Class::Complete, Role::Send)],
                    Channel::Collective => return self.skip_collectives(comm, count, context),
                };
                for &(class, role) in ends {
                    self.skip(Address::new(class, role, comm, peer, tag), count, *seen, context);
                }
            }
            _ => {}
        }
    }

    /// Opens a ticket for an operation on a channel.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        address: Address,
        bytes: Bytes,
        seen: &Seen,
        context: &mut Context,
    ) -> u32 {
        let tag = address.tag.filter(|_| matches!(address.class, Class::Message | Class::Partitioned));
        let operation =
            Operation { tag, bytes, ..operation(address.kind(), seen, address.comm, address.peer) };
        let ticket = self.tickets.insert(Ticket::new(operation));
        if !self.post(address, Some(ticket), if seen.timed { bytes.0 } else { 1 }, seen, context) {
            self.tickets[ticket].outcome = Some(Outcome::Absent(Absence::Hidden));
        }
        ticket
    }

    pub(super) fn skip(&mut self, address: Address, count: u64, seen: Seen, context: &mut Context) {
        self.post(address, None, count, &Seen { timed: false, ..seen }, context);
    }

    /// Returns false if the peer left no record.
    #[inline(always)]
    fn post(
        &self,
        address: Address,
        ticket: Option<u32>,
        amount: u64,
        seen: &Seen,
        context: &mut Context,
    ) -> bool {
        let Address { class, role, comm, peer, tag } = address;
        if peer.is_some_and(|peer| context.world.index(peer).is_none()) {
            return false;
        }
        let (peer, tag) = (peer.unwrap_or(Key::ANY_SENDER), tag.unwrap_or(Key::ANY_TAG));
        let (sender, receiver) = if role == Role::Send { (self.me, peer) } else { (peer, self.me) };
        let key = Key { receiver, sender, comm, tag, class };
        let half = Half { key, role, call: seen.call, ticket, timed: seen.timed, amount };
        context.notes.halves.post(context.world.home(receiver).0, (self.position, half));
        true
    }

    /// Ends a blocking operation now, or keeps a non-blocking one for the call that completes it.
    #[inline(always)]
    fn end_with(&mut self, request: Option<RequestId>, ticket: u32, seen: &Seen, context: &mut Context) {
        match request.map(|request| self.requests.insert(request, ticket)) {
            None => self.end(ticket, Some(seen), context),
            Some(Some(displaced)) => self.end(displaced, None, context),
            Some(None) => {}
        }
    }

    #[inline(always)]
    fn membership(&mut self, comm: CommId, world: &World) -> &mut Membership {
        self.memberships.get_or_insert_with(comm, || {
            let (group, other) = world.groups(comm);
            let seat =
                [Some(group), other].into_iter().zip([false, true]).find_map(|(group, other_group)| {
                    Some(Seat { other_group, position: group?.position(self.me)?.0 })
                });
            Membership { begun: 0, seat }
        })
    }

    /// Joins the communicator's next collective. `describe` adds what is known about the rank's part.
    #[inline(always)]
    fn arrive(
        &mut self,
        comm: CommId,
        ticket: Option<u32>,
        seen: &Seen,
        context: &mut Context,
        describe: impl FnOnce(&mut Arrival),
    ) {
        let membership = self.membership(comm, context.world);
        let (Some(seat), number) = (membership.seat, membership.begun) else {
            if let Some(ticket) = ticket {
                self.tickets[ticket].outcome = Some(Outcome::Absent(Absence::Hidden));
            }
            return;
        };
        membership.begun = number.saturating_add(1);
        describe(context.notes.arrivals.post_with(context.world.home_of_comm(comm), || Arrival {
            comm,
            number,
            kind: None,
            root: None,
            seat,
            call: seen.call,
            exit: None,
            ticket,
            sends: true,
            receives: true,
            sources: None,
        }));
    }

    fn skip_collectives(&mut self, comm: CommId, count: u64, context: &mut Context) {
        let membership = self.membership(comm, context.world);
        let numbers = membership.begun..membership.begun.saturating_add(count);
        membership.begun = numbers.end;
        if membership.seat.is_some() {
            let note = (comm, Excuse::Skipped(numbers));
            context.notes.excuses.post(context.world.home_of_comm(comm), note);
        }
    }

    pub(super) fn finalize(&mut self, seen: Seen, returned: bool, context: &mut Context) {
        let operation = operation(OperationKind::Finalize, &seen, context.world.finalize_comm(), None);
        let ticket = returned.then(|| self.tickets.insert(Ticket::new(operation)));
        self.arrive(operation.comm, ticket, &seen, context, |_| {});
        if let Some(ticket) = ticket {
            self.end(ticket, Some(&seen), context);
        }
    }

    /// The operations of a call that never returned are in no timeline, but may be others' partners.
    pub(super) fn open_call(&mut self, open: &OpenCall, seen: &Seen, context: &mut Context) {
        let world = context.world;
        if world.site(open.site).finalizes {
            self.finalize(*seen, false, context);
        }
        let function = world.run.sites[open.site.index()].spec();
        if open.polling || function.action == Action::Complete {
            return;
        }
        // A matched probe takes the message that it finds.
        let only_peeks = function.action == Action::Probe && function.position("message").is_none();
        for awaited in open.awaited.iter().filter(|awaited| awaited.request.is_none()) {
            let Some(comm) = world.comm_with_key(awaited.comm_key) else { continue };
            let address = match (awaited.kind, awaited.peer, awaited.tag, awaited.collective) {
                (AwaitedKind::Send, Some(peer), Some(tag), _) => {
                    Address::new(Class::Message, Role::Send, comm, peer, tag)
                }
                (AwaitedKind::Recv, Some(peer), Some(tag), _) if only_peeks => {
                    Address::new(Class::Message, Role::Peek, comm, peer, tag)
                }
                (AwaitedKind::Recv, peer, tag, _) => Address::receive(Class::Message, comm, peer, tag),
                (_, root, _, Some((kind, _))) => {
                    let operation = operation(OperationKind::Collective(kind), seen, comm, root);
                    let ticket = self.tickets.insert(Ticket::new(operation));
                    self.arrive(comm, Some(ticket), seen, context, |arrival| {
                        (arrival.kind, arrival.root) = (Some(kind), root)
                    });
                    self.blocked.push(ticket);
                    continue;
                }
                _ => continue,
            };
            let ticket = self.begin(address, Bytes::ZERO, seen, context);
            self.blocked.push(ticket);
        }
    }
}

#[inline(always)]
pub(super) fn operation(
    kind: OperationKind,
    seen: &Seen,
    comm: CommId,
    peer: Option<WorldRank>,
) -> Operation {
    Operation { kind, call: seen.call, comm, peer, tag: None, bytes: Bytes::ZERO }
}

/// Those that send data to the collective which these ops follow.
fn sources(rest: &[Op]) -> Box<[WorldRank]> {
    let shares = rest.iter().map_while(|op| match *op {
        Op::Share { peer, received, .. } => Some((peer, received)),
        _ => None,
    });
    shares.filter(|(_, received)| received.0 > 0).map(|(peer, _)| peer).collect()
}
