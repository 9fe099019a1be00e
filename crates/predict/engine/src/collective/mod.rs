//! Collectives, as the messages of real algorithms.

mod contexts;
mod exchanges;
mod open_mpi;
mod plan;
mod selection;
mod trees;

use rankscope_format::{Algorithm, Bytes, CollectiveKind, CommRank, Flow, Group, Purpose, WorldRank};

use crate::tasks::{TaskLabel, TaskStep};
use crate::{Actor, Engine, EngineRequest, MatchSpace};
pub use contexts::ContextId;
pub(crate) use contexts::ContextTable;
use contexts::MemberPlace;
use plan::{BlockSizes, StepPlanner};
pub(crate) use selection::AlgorithmSelection;
pub use selection::CollectiveSelector;

/// A rank's part in a collective, with the meanings of [`rankscope_format::Op::Collective`].
#[derive(Clone, Copy, Debug)]
pub struct CollectivePart<'a> {
    pub context: ContextId,
    pub kind: CollectiveKind,
    pub root: Option<WorldRank>,
    pub sent: Bytes,
    pub received: Bytes,
    pub shares: &'a [PeerShare],
    pub is_blocking: bool,
}

/// As [`rankscope_format::Op::Share`].
#[derive(Clone, Copy, Debug)]
pub struct PeerShare {
    pub peer: WorldRank,
    pub sent: Bytes,
    pub received: Bytes,
}

impl Engine {
    /// Makes a communicator or a window known, once for all its members. An intercommunicator has two groups.
    pub fn define(&mut self, group: Group, other_group: Option<Group>) -> ContextId {
        self.contexts.define((group, other_group))
    }

    /// Begins a rank's part in a collective. It ends after all that the rank receives from have begun theirs;
    /// in a kind that has no data, after all members have. A fence also ends the rank's accesses.
    pub fn collective(&mut self, actor: Actor, part: &CollectivePart) -> EngineRequest {
        self.begin_collective(actor, part, None)
    }

    /// Begins a start of a persistent collective, which meets those with the same `number` on its communicator,
    /// in whatever order the members start them.
    pub fn persistent_collective(
        &mut self,
        actor: Actor,
        part: &CollectivePart,
        number: u32,
    ) -> EngineRequest {
        self.begin_collective(actor, part, Some(number))
    }

    fn begin_collective(
        &mut self,
        actor: Actor,
        part: &CollectivePart,
        persistent: Option<u32>,
    ) -> EngineRequest {
        let me = self.actors[actor.index()].rank;
        self.start_task(actor, |Self { contexts, selection, .. }, steps| {
            let (count, place) = contexts.member(part.context, me);
            *count = count.wrapping_add(persistent.is_none().into());
            let (space, tag) = persistent.map_or((MatchSpace::Collective, *count), |number| {
                (MatchSpace::PersistentCollective, number as i32)
            });
            let place = *place;
            if matches!(part.kind, CollectiveKind::WinFence | CollectiveKind::WinFree) {
                steps.extend([TaskStep::Drain(None), TaskStep::Wait]);
            }
            let algorithm = place.map_or(Algorithm::Flat, |MemberPlace { is_in_second, position }| {
                let (first, second) = contexts.groups(part.context);
                let (own, remote) = match second {
                    Some(second) if is_in_second => (second, Some(first)),
                    _ => (first, second.as_ref()),
                };
                let mut plan = StepPlanner::new(own, position, selection, part.is_blocking, steps);
                match remote {
                    _ if part.kind.flow() == Flow::Neighbors => plan.neighbours(part.shares),
                    Some(remote) => across(&mut plan, remote, me, part),
                    None => within(&mut plan, own, part),
                }
            });
            let purpose = Purpose::Collective(part.kind, algorithm);
            TaskLabel { context: part.context, space, tag, purpose }
        })
    }
}

impl CollectivePart<'_> {
    /// What this rank sends to each of `peers`, and what it receives from each.
    fn blocks(&self, peers: &Group) -> (BlockSizes, BlockSizes) {
        let side = |is_by_peer: bool, equal: Bytes, of: fn(&PeerShare) -> Bytes| {
            if !is_by_peer {
                return BlockSizes::Equal(equal.0);
            }
            let mut sizes = vec![0; if self.shares.is_empty() { 0 } else { peers.len() as usize }];
            for share in self.shares {
                peers.position(share.peer).into_iter().for_each(|peer| sizes[peer.index()] += of(share).0);
            }
            BlockSizes::ByPeer(sizes)
        };
        (
            side(self.kind.sends_by_peer(), self.sent, |share| share.sent),
            side(self.kind.receives_by_peer(), self.received, |share| share.received),
        )
    }
}

/// Plans a collective on an intracommunicator.
fn within(plan: &mut StepPlanner, group: &Group, part: &CollectivePart) -> Algorithm {
    use CollectiveKind::*;
    let root = part.root.and_then(|root| group.position(root)).map_or(0, |root| root.0);
    let bytes = part.sent.max(part.received).0;
    let (sent, received) = part.blocks(group);
    match part.kind {
        Bcast => plan.bcast(root, bytes),
        Reduce => plan.reduce(root, bytes),
        Gather => plan.gather(root, bytes),
        Scatter => plan.scatter(root, bytes),
        Gatherv => plan.gatherv(root, part.sent.0, &received),
        Scatterv => plan.scatterv(root, &sent, part.received.0),
        Allreduce => plan.allreduce(bytes),
        Allgather => plan.allgather(&BlockSizes::Equal(bytes)),
        Allgatherv => plan.allgather(&received),
        Alltoall => plan.alltoall(&BlockSizes::Equal(bytes), &BlockSizes::Equal(bytes)),
        Alltoallv | Alltoallw => plan.alltoall(&sent, &received),
        ReduceScatter | ReduceScatterBlock => plan.reduce_scatter(&sent),
        Scan | Exscan => plan.scan(part.kind, bytes),
        _ => plan.barrier(),
    }
}

/// Plans a collective on an intercommunicator: through the two leaders where all get the same, else flat.
fn across(plan: &mut StepPlanner, remote: &Group, me: WorldRank, part: &CollectivePart) -> Algorithm {
    use CollectiveKind::{Allreduce, ReduceScatter, ReduceScatterBlock};
    let (flow, (sent, received)) = (part.kind.flow(), part.blocks(remote));
    let is_by_peer = part.kind.sends_by_peer() || part.kind.receives_by_peer();
    let each = |bytes: u64| (bytes > 0 || !is_by_peer).then_some(Bytes(bytes));
    let mut exchange = |peer: WorldRank, out: Option<Bytes>, back: Option<Bytes>| {
        plan.steps.extend(back.map(|_| TaskStep::Receive(peer)));
        plan.steps.extend(out.map(|bytes| TaskStep::Send { peer, bytes, is_blocking: false }));
    };
    match (flow, part.root) {
        (Flow::FromRoot | Flow::ToRoot, None) => {}
        (Flow::FromRoot, Some(root)) if root != me => exchange(root, None, each(part.received.0)),
        (Flow::ToRoot, Some(root)) if root != me => exchange(root, each(part.sent.0), None),
        _ if flow == Flow::None || matches!(part.kind, Allreduce | ReduceScatter | ReduceScatterBlock) => {
            plan.through_leaders(remote.member(CommRank(0)), part.sent.0, part.received.0);
            return Algorithm::ThroughRoot;
        }
        _ => {
            for (position, peer) in (0..).zip(remote.members()) {
                let out = each(sent.of(position)).filter(|_| flow != Flow::ToRoot);
                let back = each(received.of(position)).filter(|_| flow != Flow::FromRoot);
                exchange(peer, out, back);
            }
        }
    }
    Algorithm::Flat
}
