//! The commands that begin and end operations.

use rankscope_engine::{self as engine, EngineRequest, MatchSpace, Picos, RequestOutcome, WatchKey};
use rankscope_format::{AwaitedKind, CollectiveKind, CommRank, Op, RequestId, WorldRank};
use rankscope_sim_protocol::heap::HeapBlock;
use rankscope_sim_protocol::protocol::OperationForm;
use rankscope_sim_protocol::protocol::{MatchPattern, RankCommand, RequestEnding};

use super::orders::OrderReply;
use super::{CommandResult, MOST_NUMBERS, RankThread, SimulationServer};
use crate::journal::OperationEnd;
use crate::{Error, MainLoopExit};

/// What a rank calls a request.
#[derive(Clone, Copy)]
pub(super) struct ServerRequest {
    /// `None` for one that takes no time.
    pub request: Option<EngineRequest>,
    pub comm: u32,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
    pub role: ServerRequestRole,
    /// The rank knows of its end, and owns what came with it.
    pub is_told: bool,
    pub watch_set: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum ServerRequestRole {
    Send {
        data: HeapBlock,
    },
    Receive,
    /// With its number among those that the run shows on its communicator.
    Collective {
        kind: CollectiveKind,
        number: u32,
        /// Its number among the communicator's persistent collectives, if it is one.
        persistent: Option<u32>,
        ending: RequestEnding,
    },
    Access {
        reply: OrderReply,
    },
    File,
}

impl ServerRequestRole {
    pub fn awaited_kind(self) -> Option<AwaitedKind> {
        match self {
            Self::Send { .. } => Some(AwaitedKind::Send),
            Self::Receive => Some(AwaitedKind::Recv),
            Self::Collective { .. } => Some(AwaitedKind::Collective),
            Self::Access { .. } => Some(AwaitedKind::Window),
            Self::File => None,
        }
    }
}

/// The set of a rank's freed receives. The rank numbers its own sets from 1.
pub(super) const FREED_SET: u32 = 0;

pub(super) fn watch_key(rank: WorldRank, set: u32) -> WatchKey {
    WatchKey(u64::from(rank.0) << 32 | u64::from(set))
}

fn space(form: OperationForm, pairing: Option<u16>) -> MatchSpace {
    match form {
        OperationForm::Hidden => MatchSpace::Hidden,
        _ => pairing.map_or(MatchSpace::Program, MatchSpace::Partitioned),
    }
}

impl SimulationServer<'_> {
    #[inline]
    pub(super) fn operate(
        &mut self,
        who: RankThread,
        command: RankCommand,
    ) -> Result<CommandResult, MainLoopExit> {
        let rank = who.rank;
        match command {
            RankCommand::Send { request, comm, peer, tag, mode, form, pairing, data } => {
                let (view, bytes) = (self.view(rank, comm)?, rankscope_format::Bytes(data.len(self.memory)));
                let (context, peer) = (view.comm.context, view.world_rank(rank, peer)?);
                let (space, is_blocking) = (space(form, pairing), form == OperationForm::Blocking);
                let send = engine::SendOperation {
                    context,
                    space,
                    peer,
                    tag,
                    bytes,
                    mode,
                    is_blocking,
                    token: data.0,
                };
                let begun = self.engine.send(who.actor, send);
                let op = Op::Send { comm: self.ids(rank, comm)?.0, peer, tag, bytes, mode, request: None };
                self.begin(
                    who,
                    request,
                    (op, form),
                    ServerRequest::new(Some(begun), comm, op, ServerRequestRole::Send { data }),
                )?;
            }
            RankCommand::Receive { request, pattern, form, pairing } => {
                let wanted = self.pattern(rank, pattern, space(form, pairing))?;
                let (comm, peer, tag) = (self.ids(rank, pattern.comm)?.0, wanted.peer, wanted.tag);
                let op =
                    Op::PostRecv { comm, peer, tag, partitioned: pairing.is_some(), request: RequestId(0) };
                let begun = self.engine.receive(who.actor, wanted);
                self.begin(
                    who,
                    request,
                    (op, form),
                    ServerRequest::new(Some(begun), pattern.comm, op, ServerRequestRole::Receive),
                )?;
            }
            RankCommand::Collective { .. } => self.collective(who, command)?,
            RankCommand::Access { .. } | RankCommand::Cancel { .. } if !self.engine.catch_up(who.actor) => {
                return Ok(CommandResult::Early);
            }
            RankCommand::Access { request, window, kind, target, written, read, form, order } => {
                let view = self.view(rank, window)?;
                let (key, context, target) =
                    (view.comm.key, view.comm.context, view.world_rank(rank, target)?);
                let role = ServerRequestRole::Access {
                    reply: self.keep_order((rank, request), (target, key), order)?,
                };
                let begun = self.engine.access(who.actor, context, target, written, read);
                let op =
                    Op::Rma { window: self.ids(rank, window)?.0, kind, target, written, read, request: None };
                self.begin(who, request, (op, form), ServerRequest::new(Some(begun), window, op, role))?;
            }
            RankCommand::File { request, written, read, form } => {
                let op = Op::Io { written, read, request: None };
                self.begin(
                    who,
                    request,
                    (op, form),
                    ServerRequest::new(None, 0, op, ServerRequestRole::File),
                )?;
            }
            RankCommand::Settle { requests } => {
                let begun = self.requests(rank, &requests)?;
                return Ok(CommandResult::unless(self.engine.wait_all(who.actor, &begun)));
            }
            RankCommand::Cancel { request } => {
                let ServerRequest { request, role, is_told, .. } = *self.operation(rank, request)?;
                let is_cancelled = !is_told && request.is_some_and(|request| self.engine.cancel(request));
                if let (true, ServerRequestRole::Send { data }) = (is_cancelled, role) {
                    data.free(self.memory);
                }
            }
            RankCommand::Watch { set, request } => self.watch(rank, set, request)?,
            RankCommand::Take { request } => self.take(who, request)?,
            RankCommand::Free { request } => self.free(who, request)?,
            _ => return Err(Error::Garbled(rank).into()),
        }
        Ok(CommandResult::Done)
    }

    fn collective(&mut self, who: RankThread, command: RankCommand) -> Result<(), MainLoopExit> {
        let rank = who.rank;
        let RankCommand::Collective {
            request,
            comm,
            kind,
            root,
            is_remote_root,
            sent,
            received,
            shares,
            persistent,
            form,
            data,
        } = command
        else {
            return Ok(());
        };
        let view = self.view(rank, comm)?;
        let root =
            root.map(|root| view.world_rank(rank, root)).transpose()?.or(is_remote_root.then_some(rank));
        let shares = shares.iter().map(|share| {
            Ok(engine::PeerShare {
                peer: view.world_rank(rank, share.peer)?,
                sent: share.sent,
                received: share.received,
            })
        });
        let (context, shares) = (view.comm.context, shares.collect::<Result<Vec<_>, Error>>()?);
        let mut part = engine::CollectivePart {
            context,
            kind,
            root,
            sent,
            received,
            shares: &shares,
            is_blocking: true,
        };
        match form {
            OperationForm::Blocking => {}
            OperationForm::Nonblocking => part.is_blocking = false,
            OperationForm::Hidden => {
                (part.kind, part.root, part.shares) = (CollectiveKind::Barrier, None, &[]);
                (part.sent, part.received) = Default::default();
            }
        }
        let ending = self.gather(rank, comm, (kind, root), persistent, data)?;
        let begun = match persistent {
            Some(start) => self.engine.persistent_collective(who.actor, &part, start.number),
            None => self.engine.collective(who.actor, &part),
        };
        let (id, number) = match persistent {
            Some(start) => (self.persistent_id(rank, comm, start.number)?, start.earlier as u32),
            None => (self.ids(rank, comm)?.0, self.seat(rank, comm)?.shown_collectives),
        };
        let op = Op::Collective { comm: id, kind, root, sent, received, request: None };
        let role = ServerRequestRole::Collective {
            kind,
            number,
            persistent: persistent.map(|start| start.number),
            ending,
        };
        if self.begin(who, request, (op, form), ServerRequest::new(Some(begun), comm, op, role))? {
            self.seat(rank, comm)?.shown_collectives += u32::from(persistent.is_none());
            let at = self.at(who);
            for engine::PeerShare { peer, sent, received } in shares {
                self.journal.op(at, Op::Share { peer, sent, received });
            }
        }
        Ok(())
    }

    /// Returns whether the run shows the operation.
    #[inline]
    pub(super) fn begin(
        &mut self,
        who: RankThread,
        number: u32,
        (op, form): (Op, OperationForm),
        operation: ServerRequest,
    ) -> Result<bool, Error> {
        let operations = &mut self.ranks[who.rank.index()].operations;
        if operations.len() <= number as usize {
            if number >= MOST_NUMBERS {
                return Err(Error::Garbled(who.rank));
            }
            operations.resize(number as usize + 1, None);
        }
        operations[number as usize] = Some(operation);
        self.forgive_polls(who, Picos::END);
        Ok(self.journal.begin(self.at(who), number, op, form))
    }

    #[inline]
    pub(super) fn pattern(
        &self,
        rank: WorldRank,
        pattern: MatchPattern,
        space: MatchSpace,
    ) -> Result<engine::ReceivePattern, Error> {
        let view = self.view(rank, pattern.comm)?;
        let peer = pattern.peer.map(|peer| view.world_rank(rank, peer)).transpose()?;
        Ok(engine::ReceivePattern { context: view.comm.context, space, peer, tag: pattern.tag })
    }

    #[inline]
    pub(super) fn operation(&mut self, rank: WorldRank, number: u32) -> Result<&mut ServerRequest, Error> {
        let operation = self.ranks[rank.index()].operations.get_mut(number as usize);
        operation.and_then(Option::as_mut).ok_or(Error::Garbled(rank))
    }

    /// The engine's requests for the rank's.
    #[inline]
    pub(super) fn requests(&mut self, rank: WorldRank, numbers: &[u32]) -> Result<Vec<EngineRequest>, Error> {
        let mut requests = Vec::with_capacity(numbers.len());
        for &number in numbers {
            requests.extend(self.operation(rank, number)?.request);
        }
        Ok(requests)
    }

    #[inline]
    pub(super) fn outcome(&self, operation: &ServerRequest) -> Option<RequestOutcome> {
        operation.request.map_or(Some(RequestOutcome::Done), |request| self.engine.outcome(request))
    }

    /// What a rank is to be told of an operation, if that has ended. It is told once.
    #[inline]
    pub(super) fn tell(&mut self, rank: WorldRank, number: u32) -> Result<Option<RequestEnding>, Error> {
        let operation = *self.operation(rank, number)?;
        let Some(outcome) = self.outcome(&operation).filter(|_| !operation.is_told) else { return Ok(None) };
        self.operation(rank, number)?.is_told = true;
        Ok(Some(match (outcome, operation.role) {
            (RequestOutcome::Cancelled, _) => RequestEnding::Cancelled,
            (RequestOutcome::Message(envelope), _) => {
                let source = self.position(rank, operation.comm, envelope.source)?;
                RequestEnding::Data { source, tag: envelope.tag, data: HeapBlock(envelope.token) }
            }
            (RequestOutcome::Done, ServerRequestRole::Collective { ending, .. }) => ending,
            (RequestOutcome::Done, ServerRequestRole::Access { reply: OrderReply::Given(reply) }) => {
                RequestEnding::Data { source: CommRank(0), tag: 0, data: reply }
            }
            (RequestOutcome::Done, _) => RequestEnding::Plain,
        }))
    }

    /// The reply to an access, whether that has ended or not. It is told once.
    pub(super) fn tell_reply(
        &mut self,
        rank: WorldRank,
        number: u32,
    ) -> Result<Option<RequestEnding>, Error> {
        let operation = self.operation(rank, number)?;
        let ServerRequestRole::Access { reply: OrderReply::Given(data) } = operation.role else {
            return Err(Error::Garbled(rank));
        };
        Ok((!std::mem::replace(&mut operation.is_told, true)).then_some(RequestEnding::Data {
            source: CommRank(0),
            tag: 0,
            data,
        }))
    }

    /// What a rank calls one of its peers.
    #[inline]
    pub(super) fn position(&self, rank: WorldRank, comm: u32, peer: WorldRank) -> Result<CommRank, Error> {
        self.view(rank, comm)?.peers.position(peer).ok_or(Error::Garbled(rank))
    }

    fn watch(&mut self, rank: WorldRank, set: u32, number: u32) -> Result<(), Error> {
        let operation = self.operation(rank, number)?;
        operation.watch_set = Some(set);
        let request = operation.request;
        self.engine.watch(watch_key(rank, set), request, number);
        Ok(())
    }

    /// The requests of a set that have ended since the last call.
    pub(super) fn take_watched(&mut self, rank: WorldRank, set: u32) -> Vec<u32> {
        let mut numbers = self.engine.take_watched(watch_key(rank, set));
        // The rank may have ended a request by other means, and used its number again.
        numbers.retain(|&number| self.operation(rank, number).is_ok_and(|it| it.watch_set == Some(set)));
        numbers
    }

    #[inline]
    fn take(&mut self, who: RankThread, number: u32) -> Result<(), Error> {
        let operation = *self.operation(who.rank, number)?;
        let fate = match self.outcome(&operation) {
            Some(RequestOutcome::Cancelled) => OperationEnd::Cancelled,
            Some(RequestOutcome::Message(it)) => {
                OperationEnd::Received { peer: it.source, tag: it.tag, bytes: it.bytes }
            }
            Some(RequestOutcome::Done) | None => OperationEnd::Completed,
        };
        self.journal.end(self.at(who), number, fate);
        self.forget(who.rank, number);
        Ok(())
    }

    fn free(&mut self, who: RankThread, number: u32) -> Result<(), Error> {
        let operation = *self.operation(who.rank, number)?;
        let is_cancelled = self.outcome(&operation) == Some(RequestOutcome::Cancelled);
        self.journal.end(
            self.at(who),
            number,
            if is_cancelled { OperationEnd::Cancelled } else { OperationEnd::Freed },
        );
        match operation.role {
            _ if operation.is_told => {}
            ServerRequestRole::Receive => {
                self.ranks[who.rank.index()].freed += 1;
                return self.watch(who.rank, FREED_SET, number);
            }
            ServerRequestRole::Collective {
                ending: RequestEnding::Gathered { contribution_list, .. },
                ..
            } => {
                self.comms.release(self.memory, contribution_list);
            }
            ServerRequestRole::Access { reply: OrderReply::Given(reply) } => reply.free(self.memory),
            ServerRequestRole::Access { reply: OrderReply::Awaited(place) } => {
                self.orders[place].origin = None
            }
            _ => {}
        }
        self.forget(who.rank, number);
        Ok(())
    }

    #[inline]
    pub(super) fn forget(&mut self, rank: WorldRank, number: u32) {
        if let Some(request) =
            self.ranks[rank.index()].operations[number as usize].take().and_then(|it| it.request)
        {
            self.engine.release(request);
        }
    }
}

impl ServerRequest {
    #[inline]
    pub fn new(request: Option<EngineRequest>, comm: u32, op: Op, role: ServerRequestRole) -> Self {
        let (peer, tag) = op.partner().unwrap_or_default();
        Self { request, comm, peer, tag, role, is_told: false, watch_set: None }
    }
}
