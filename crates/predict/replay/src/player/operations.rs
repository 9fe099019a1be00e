//! From a call's ops to the engine's operations.

use rankscope_engine::{CollectivePart, EngineRequest, MatchSpace, PeerShare, ReceivePattern, SendOperation};
use rankscope_format::{CommId, Op, SendMode, WorldRank};

use super::{PlayedRank, PlayerState};
use crate::script::{OpFate, ScriptCall};

/// An operation that has begun.
#[derive(Clone, Copy)]
pub struct PlayedOperation {
    /// `None` if the engine has no part in it.
    pub request: Option<EngineRequest>,
    /// The calls that begin and end it keep their recorded time.
    is_unpaired: bool,
    /// For the explanation of a deadlock: the op, and its number if it is a collective.
    pub op: Option<Op>,
    pub number: u32,
}

impl PlayedOperation {
    pub fn signal(request: EngineRequest) -> Self {
        Self { request: Some(request), is_unpaired: false, op: None, number: 0 }
    }
}

fn fate(call: &ScriptCall, at: usize) -> OpFate {
    call.fates.get(at).copied().unwrap_or_default()
}

impl PlayedRank<'_> {
    /// Begins what the thread's call begins, and notes what it has to wait for.
    pub(super) fn begin_ops(&mut self, stage: &mut PlayerState, thread: usize) {
        let (state, call) = (&mut self.threads[thread], self.script.call(thread));
        if let [
            Op::Send { comm, peer, tag, bytes, request: None, .. },
            Op::Recv { comm: on, peer: from, tag: wanted, bytes: got, .. },
        ] = &mut call.event.ops[..]
            && [*peer, *from] == [self.me; 2]
            && (comm, tag) == (on, wanted)
            && call.fates.iter().all(|&fate| fate == OpFate::AsWritten)
        {
            *got = *bytes;
            return stage.engine.copy(self.actor, *bytes);
        }
        // A trace may name a request that a test has ended, or one to `MPI_PROC_NULL`.
        if call.fates.is_empty() {
            call.event.ops.retain(|op| op.ends().is_none() || self.pending.ended_by(op).is_some());
        }
        let mut keeps_time = false;
        for (at, op) in call.event.ops.iter().enumerate() {
            if op.ends().is_some() {
                let Some(begun) = self.pending.end(op) else { continue };
                keeps_time |= begun.is_unpaired;
                match op {
                    Op::Freed { .. } => {
                        begun.request.into_iter().for_each(|request| stage.engine.release(request))
                    }
                    _ => state.awaited.push((begun, at)),
                }
                continue;
            }
            let is_unpaired = fate(call, at) == OpFate::Unpaired || matches!(op, Op::Io { .. });
            let mut begun = PlayedOperation {
                request: stage.begin(self.actor, call, at),
                is_unpaired,
                op: Some(*op),
                number: 0,
            };
            keeps_time |= is_unpaired;
            if let (Op::Collective { comm, .. }, Some(_)) = (*op, &stage.writer) {
                let count = self.collectives.entry(comm).or_default();
                begun.number = std::mem::replace(count, count.wrapping_add(1));
            }
            match (op, op.begins()) {
                // A matched probe takes the whole message, and leaves nothing to the call that receives it.
                (Op::Recv { .. }, Some(id)) => {
                    state.awaited.push((begun, at));
                    self.pending.begin(id, PlayedOperation { request: None, ..begun });
                }
                (_, Some(id)) => drop(self.pending.begin(id, begun)),
                (Op::Rma { .. }, None) => {
                    begun.request.into_iter().for_each(|request| stage.engine.release(request))
                }
                _ if begun.request.is_some() => state.awaited.push((begun, at)),
                _ => {}
            }
        }
        if keeps_time {
            state.not_before = state.not_before.max(state.entered.unwrap_or_default() + call.recorded);
        }
    }
}

impl PlayerState<'_> {
    /// Begins the call's op number `at`, if it is one for the engine.
    #[inline]
    fn begin(
        &mut self,
        actor: rankscope_engine::Actor,
        call: &ScriptCall,
        at: usize,
    ) -> Option<EngineRequest> {
        let (ops, own_fate) = (&call.event.ops, fate(call, at));
        let context = |comm: CommId| self.contexts[comm.index()];
        let space =
            |is_partitioned| if is_partitioned { MatchSpace::Partitioned(0) } else { MatchSpace::Program };
        let pattern = |comm, is_partitioned, peer, tag| {
            let (peer, tag) =
                if let OpFate::Accepts(peer, tag) = own_fate { (peer, tag) } else { (peer, tag) };
            ReceivePattern { context: context(comm), space: space(is_partitioned), peer, tag }
        };
        Some(match ops[at] {
            // The first op stands for the whole group of a post or a start.
            Op::Sync { window, kind, .. } if at == 0 => {
                let paired = (0..ops.len()).filter(|&at| fate(call, at) != OpFate::Unpaired);
                let peers: Vec<WorldRank> = paired.filter_map(|at| ops[at].partner()?.0).collect();
                if own_fate == OpFate::Unpaired && peers.is_empty() {
                    return None;
                }
                self.engine.synchronise(actor, context(window), kind, &peers)
            }
            _ if matches!(own_fate, OpFate::Void | OpFate::Unpaired) => return None,
            Op::Send { comm, peer, tag, bytes, mode, request } => {
                let (context, space) = (context(comm), space(mode == SendMode::Partitioned));
                let is_blocking = request.is_none() && ops.len() == 1;
                self.engine.send(
                    actor,
                    SendOperation { context, space, peer, tag, bytes, mode, is_blocking, token: 0 },
                )
            }
            Op::Recv { comm, peer, tag, .. } => {
                self.engine.receive(actor, pattern(comm, false, Some(peer), Some(tag)))
            }
            Op::PostRecv { comm, peer, tag, partitioned, .. } => {
                self.engine.receive(actor, pattern(comm, partitioned, peer, tag))
            }
            Op::Probe { comm, peer, tag, .. } => {
                self.engine.probe(actor, pattern(comm, false, Some(peer), Some(tag)))
            }
            Op::Collective { comm, kind, root, sent, received, request } => {
                let shares = ops[at + 1..].iter().map_while(|op| match *op {
                    Op::Share { peer, sent, received } => Some(PeerShare { peer, sent, received }),
                    _ => None,
                });
                let shares: Vec<_> = shares.filter(|share| share.peer != WorldRank::OUTSIDE).collect();
                let (context, is_blocking) = (context(comm), request.is_none());
                self.engine.collective(
                    actor,
                    &CollectivePart { context, kind, root, sent, received, shares: &shares, is_blocking },
                )
            }
            Op::Rma { window, target, written, read, .. } => {
                self.engine.access(actor, context(window), target, written, read)
            }
            _ => return None,
        })
    }
}
