//! The ops that the records inside a rank's calls stand for.

use std::collections::VecDeque;
use std::io;

use rankscope_format::{
    Action, Bytes, CollectiveKind, Function, Op, Property, RequestId, RmaKind, RmaSyncKind, SendMode,
    WorldRank,
};
use rankscope_mpi_spec::Form;
use rankscope_otf2::Otf2Record::{self, *};
use rankscope_otf2::constants::LOCK_EXCLUSIVE;
use rustc_hash::FxHashMap;

use crate::catalogue::{TraceCatalogue, members};
use crate::collectives::collective_ops;
use crate::requests::RequestPlan;

const UNKNOWN_RECEIVES: &str = "the trace does not say what non-blocking receives got, so their messages are unmatched and their waits are missing";
const UNKNOWN_ENDINGS: &str = "the trace does not say which requests a call completes: MPI_Wait is taken to complete the \
    oldest, and MPI_Waitall all of them";

pub struct RankOperations {
    me: WorldRank,
    plan: RequestPlan,
    latest: u32,
    /// By the trace's id, and whether that is a one-sided operation's.
    open: FxHashMap<(u64, bool), RequestId>,
    /// If the trace has no endings: that of each open request, the oldest first.
    presumed_endings: VecDeque<Option<Op>>,
}

impl RankOperations {
    pub fn new(me: WorldRank, plan: RequestPlan) -> Self {
        Self { me, plan, latest: 0, open: FxHashMap::default(), presumed_endings: VecDeque::new() }
    }

    fn begin(&mut self, request: u64, is_one_sided: bool) -> RequestId {
        self.latest = self.latest.wrapping_add(1);
        self.open.insert((request, is_one_sided), RequestId(self.latest));
        RequestId(self.latest)
    }

    fn presume(&mut self, ending: Option<Op>) {
        self.presumed_endings.extend((!self.plan.has_endings).then_some(ending));
    }

    /// The endings of a call that has no records.
    pub fn presumed(&mut self, catalogue: &mut TraceCatalogue, function: &Function) -> Vec<Op> {
        let open = self.presumed_endings.len();
        if function.action != Action::Complete || function.is(Property::Poll) || open == 0 {
            return Vec::new();
        }
        catalogue.shortcomings.sentences.extend((open > 1).then_some(UNKNOWN_ENDINGS));
        let count =
            if function.position("array_of_requests").is_some() && !function.is(Property::NeedsAnyRequest) {
                open
            } else {
                1
            };
        self.presumed_endings.drain(..count).flatten().collect()
    }

    /// Adds what `record` stands for to the `ops` of a call of `function`.
    pub fn add(
        &mut self,
        catalogue: &mut TraceCatalogue,
        function: &Function,
        record: Otf2Record,
        ops: &mut Vec<Op>,
    ) -> io::Result<()> {
        let me = self.me;
        match record {
            Send { peer, comm, tag, bytes } | Isend { peer, comm, tag, bytes, .. } => {
                let Some(peer) = catalogue.peer(comm, me, peer)? else { return Ok(()) };
                let request =
                    if let Isend { request, .. } = record { Some(self.begin(request, false)) } else { None };
                request.into_iter().for_each(|request| self.presume(Some(Op::Completed { request })));
                let mode = if let Action::Send(mode) = function.action { mode } else { SendMode::Standard };
                let comm = catalogue.comm(comm, me)?;
                ops.push(Op::Send { comm, peer, tag: tag as i32, bytes: Bytes(bytes), mode, request });
            }
            Recv { peer, comm, tag, .. } if self.plan.uncertain.contains(&(comm, peer, tag)) => {}
            Recv { peer, comm, tag, bytes } => {
                let (tag, bytes, peer) = (tag as i32, Bytes(bytes), catalogue.peer(comm, me, peer)?);
                let comm = catalogue.comm(comm, me)?;
                ops.extend(peer.map(|peer| Op::Recv { comm, peer, tag, bytes, request: None }));
            }
            IrecvRequest { request } => match self.plan.endings.pop_front().flatten() {
                Some(Irecv { peer, comm, tag, bytes, .. }) => {
                    let Some(peer) = catalogue.peer(comm, me, peer)? else { return Ok(()) };
                    let (comm, tag, request) =
                        (catalogue.comm(comm, me)?, tag as i32, self.begin(request, false));
                    self.presume(Some(Op::Received { request, peer, tag, bytes: Bytes(bytes) }));
                    ops.push(Op::PostRecv {
                        comm,
                        peer: Some(peer),
                        tag: Some(tag),
                        partitioned: false,
                        request,
                    });
                }
                ending => {
                    self.presume(None);
                    let is_unknown = ending.is_none() && !self.plan.has_endings;
                    catalogue.shortcomings.sentences.extend(is_unknown.then_some(UNKNOWN_RECEIVES));
                }
            },
            Irecv { peer, comm, tag, bytes, request } => {
                let found = self.open.remove(&(request, false)).zip(catalogue.peer(comm, me, peer)?);
                ops.extend(found.map(|(request, peer)| Op::Received {
                    request,
                    peer,
                    tag: tag as i32,
                    bytes: Bytes(bytes),
                }));
            }
            IsendComplete { request } | CollectiveComplete { request, .. } => {
                ops.extend(self.open.remove(&(request, false)).map(|request| Op::Completed { request }));
            }
            RmaComplete { id, .. } => {
                ops.extend(self.open.remove(&(id, true)).map(|request| Op::Completed { request }))
            }
            Cancelled { request } => {
                ops.extend(self.open.remove(&(request, false)).map(|request| Op::Cancelled { request }));
            }
            CollectiveEnd { .. } => ops.extend(collective_ops(catalogue, (me, function), record, None)?),
            CollectiveRequest { request } => {
                if let Some(ending @ CollectiveComplete { .. }) = self.plan.endings.pop_front().flatten() {
                    let request = Some(self.begin(request, false));
                    ops.extend(collective_ops(catalogue, (me, function), ending, request)?);
                }
            }
            _ => self.add_one_sided(catalogue, function, record, ops)?,
        }
        Ok(())
    }

    fn add_one_sided(
        &mut self,
        catalogue: &mut TraceCatalogue,
        function: &Function,
        record: Otf2Record,
        ops: &mut Vec<Op>,
    ) -> io::Result<()> {
        let me = self.me;
        let target = |catalogue: &TraceCatalogue, window, peer| {
            catalogue.peer(catalogue.comm_of_window(window)?, me, peer)
        };
        match (record, function.action) {
            (
                RmaCollectiveEnd { window, .. },
                action @ (Action::NewWindow | Action::Fence | Action::FreeWindow),
            ) => {
                let (kind, comm) = match action {
                    Action::NewWindow => {
                        (CollectiveKind::WinCreate, catalogue.comm(catalogue.comm_of_window(window)?, me)?)
                    }
                    Action::Fence => (CollectiveKind::WinFence, catalogue.window(window, me)?),
                    _ => (CollectiveKind::WinFree, catalogue.window(window, me)?),
                };
                ops.push(Op::Collective {
                    comm,
                    kind,
                    root: None,
                    sent: Bytes::ZERO,
                    received: Bytes::ZERO,
                    request: None,
                });
            }
            (
                Put { window, peer, id, .. } | Get { window, peer, id, .. } | Atomic { window, peer, id, .. },
                action,
            ) => {
                let (usual, written, read) = match record {
                    Put { bytes, .. } => (RmaKind::Put, bytes, 0),
                    Get { bytes, .. } => (RmaKind::Get, 0, bytes),
                    Atomic { sent, received, .. } => (RmaKind::Accumulate, sent, received),
                    _ => return Ok(()),
                };
                let Some(target) = target(catalogue, window, peer)? else { return Ok(()) };
                let kind = if let Action::Rma(kind) = action { kind } else { usual };
                let request = (function.form() == Form::Nonblocking).then(|| self.begin(id, true));
                let (window, written, read) = (catalogue.window(window, me)?, Bytes(written), Bytes(read));
                ops.push(Op::Rma { window, kind, target, written, read, request });
            }
            (GroupSync { window, group, .. }, Action::Sync(kind)) => {
                let is_opening = matches!(kind, RmaSyncKind::Post | RmaSyncKind::Start);
                let group =
                    members(catalogue.definitions, group).filter(|group| is_opening && !group.is_empty());
                let peers = group.map_or(vec![None], |group| group.members().map(Some).collect());
                let window = catalogue.window(window, me)?;
                ops.extend(peers.into_iter().map(|peer| Op::Sync { window, kind, peer }));
            }
            (
                RequestLock { window, peer, .. }
                | AcquireLock { window, peer, .. }
                | ReleaseLock { window, peer }
                | RmaSync { window, peer },
                Action::Sync(kind),
            ) if !ops.iter().any(|op| matches!(op, Op::Sync { .. })) => {
                let is_exclusive = matches!(
                    record,
                    RequestLock { kind: LOCK_EXCLUSIVE, .. } | AcquireLock { kind: LOCK_EXCLUSIVE, .. }
                );
                let kind = if is_exclusive { RmaSyncKind::LockExclusive } else { kind };
                let peer = target(catalogue, window, peer)?.filter(|_| function.position("rank").is_some());
                ops.insert(0, Op::Sync { window: catalogue.window(window, me)?, kind, peer });
            }
            _ => {}
        }
        Ok(())
    }
}
