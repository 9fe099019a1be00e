//! The plans of the collectives that move data without combining it.

use rankscope_mpi_types::*;
use rankscope_sim_client::{Bytes, CollectiveKind, CollectiveRoot, CommRank, PeerSizes};

use super::sides::CollectiveSide;
use super::{CollectivePlan, ContributionSlice, ReceivePlan, SendPlan, size, sparse_blocks};
use crate::datatype::region::TypedBuffer;
use crate::topology::Neighbor;

impl CollectivePlan {
    pub fn broadcast(data: CollectiveSide, root: i32, comm: Comm) -> Result<Self> {
        let mut plan = Self::rooted(CollectiveKind::Bcast, root, comm)?;
        if plan.is_root() {
            plan.give(data.block(0)?);
        }
        match plan.root {
            CollectiveRoot::Peer(_) if plan.is_root() => plan.received = plan.sent,
            CollectiveRoot::Peer(root) => plan.take_one(root, ContributionSlice::Whole, data.block(0)?),
            CollectiveRoot::Me | CollectiveRoot::None => {}
        }
        Ok(plan)
    }

    pub fn gather(
        kind: CollectiveKind,
        send: CollectiveSide,
        receive: CollectiveSide,
        root: i32,
        comm: Comm,
    ) -> Result<Self> {
        let mut plan = Self::rooted(kind, root, comm)?;
        if send.is_in_place() && plan.allows_in_place() {
            plan.sent = size(&receive.block(plan.comm.rank.index())?);
        } else if let CollectiveRoot::Peer(_) = plan.root {
            plan.give(send.block(0)?);
        }
        if plan.is_root() {
            plan.check_apart((send, 0), (receive, plan.comm.rank.index()))?;
            plan.take_from_each(ContributionSlice::Whole, receive)?;
        }
        Ok(plan)
    }

    pub fn scatter(
        kind: CollectiveKind,
        send: CollectiveSide,
        receive: CollectiveSide,
        root: i32,
        comm: Comm,
    ) -> Result<Self> {
        let mut plan = Self::rooted(kind, root, comm)?;
        if plan.is_root() {
            plan.check_apart((send, plan.comm.rank.index()), (receive, 0))?;
            plan.give_to_each(send)?;
        }
        if receive.is_in_place() && plan.allows_in_place() {
            plan.received = size(&send.block(plan.comm.rank.index())?);
        } else if let CollectiveRoot::Peer(root) = plan.root {
            plan.take_one(root, cut_of(send), receive.block(0)?);
        }
        Ok(plan)
    }

    pub fn allgather(
        kind: CollectiveKind,
        send: CollectiveSide,
        receive: CollectiveSide,
        comm: Comm,
    ) -> Result<Self> {
        let mut plan = Self::empty(kind, comm)?;
        plan.check_apart((send, 0), (receive, plan.comm.rank.index()))?;
        let is_in_place = send.is_in_place() && plan.allows_in_place();
        plan.give(if is_in_place { receive.block(plan.comm.rank.index())? } else { send.block(0)? });
        plan.take_from_each(ContributionSlice::Whole, receive)?;
        Ok(plan)
    }

    pub fn alltoall(
        kind: CollectiveKind,
        send: CollectiveSide,
        receive: CollectiveSide,
        comm: Comm,
    ) -> Result<Self> {
        let mut plan = Self::empty(kind, comm)?;
        plan.check_apart((send, plan.comm.rank.index()), (receive, plan.comm.rank.index()))?;
        plan.give_to_each(if send.is_in_place() && plan.allows_in_place() { receive } else { send })?;
        plan.take_from_each(cut_of(receive), receive)?;
        // A peer has one share, for both directions.
        plan.shares.sort_by_key(|share| share.peer);
        plan.shares.dedup_by(|taken, given| {
            let is_same = taken.peer == given.peer;
            given.received += if is_same { taken.received } else { Bytes::ZERO };
            is_same
        });
        Ok(plan)
    }

    pub fn neighborhood(
        kind: CollectiveKind,
        send: CollectiveSide,
        receive: CollectiveSide,
        comm: Comm,
    ) -> Result<Self> {
        let mut plan = Self::empty(kind, comm)?;
        let (sources, destinations) = plan.comm.topology()?.neighbors(plan.comm.rank);
        let is_gather =
            matches!(kind, CollectiveKind::NeighborAllgather | CollectiveKind::NeighborAllgatherv);
        let mut blocks = Vec::new();
        for Neighbor { index, rank: peer, slot } in destinations {
            let Some(block) = send.filled_block(if is_gather { 0 } else { index })? else { continue };
            plan.shares.push(PeerSizes { peer, sent: size(&block), received: Bytes::ZERO });
            plan.sent += size(&block);
            blocks.push((sparse_blocks::key(peer, slot), block));
        }
        blocks.sort_unstable_by_key(|block| block.0);
        match blocks.first() {
            Some((_, block)) if is_gather => plan.give(block.clone()),
            _ => plan.giving = SendPlan::Parcel(blocks),
        }
        let cut = |slot| if is_gather { ContributionSlice::Whole } else { ContributionSlice::Slot(slot) };
        plan.take_from(
            sources.into_iter().map(|source| (source.index, source.rank, cut(source.slot))),
            receive,
        )?;
        Ok(plan)
    }

    /// Checks the blocks, each given with its index, that this rank sends to itself and receives from itself.
    fn check_apart(
        &self,
        (send, given): (CollectiveSide, usize),
        (receive, taken): (CollectiveSide, usize),
    ) -> Result<()> {
        if !RealMpi::Mpich.is_current()
            || self.comm.remote.is_some()
            || send.is_in_place()
            || receive.is_in_place()
        {
            return Ok(());
        }
        let blocks = send.filled_block(given)?.zip(receive.filled_block(taken)?);
        blocks.map_or(Ok(()), |(data, room)| data.check_apart_from(&room))
    }

    fn give_to_each(&mut self, send: CollectiveSide) -> Result<()> {
        let peers = self.comm.peers().len();
        if let Some(all) = send.whole(peers)? {
            self.give(all);
            self.sent.0 /= u64::from(peers);
            return Ok(());
        }
        let mut blocks = Vec::new();
        for peer in (0..peers).map(CommRank) {
            let Some(block) = send.filled_block(peer.index())? else { continue };
            self.shares.push(PeerSizes { peer, sent: size(&block), received: Bytes::ZERO });
            self.sent += size(&block);
            blocks.push((sparse_blocks::key(peer, 0), block));
        }
        self.giving = SendPlan::Parcel(blocks);
        Ok(())
    }

    fn take_one(&mut self, peer: CommRank, cut: ContributionSlice, room: TypedBuffer) {
        self.received = size(&room);
        self.taking = ReceivePlan::FromSome(vec![(peer, cut, room)]);
    }

    fn take_from_each(&mut self, cut: ContributionSlice, receive: CollectiveSide) -> Result<()> {
        let peers = self.comm.peers().len();
        let Some(all) = receive.whole(peers)? else {
            return self.take_from((0..peers).map(|peer| (peer as usize, CommRank(peer), cut)), receive);
        };
        self.received = Bytes(size(&all).0 / u64::from(peers));
        self.taking = ReceivePlan::FromAll(cut, all);
        Ok(())
    }

    /// Each source comes with the index of its block.
    fn take_from(
        &mut self,
        sources: impl Iterator<Item = (usize, CommRank, ContributionSlice)>,
        receive: CollectiveSide,
    ) -> Result<()> {
        let mut picks = Vec::new();
        for (index, peer, cut) in sources {
            let Some(room) = receive.filled_block(index)? else { continue };
            self.shares.push(PeerSizes { peer, sent: Bytes::ZERO, received: size(&room) });
            self.received += size(&room);
            picks.push((peer, cut, room));
        }
        self.taking = ReceivePlan::FromSome(picks);
        Ok(())
    }
}

/// How to find one's block in what [`CollectivePlan::give_to_each`] makes of a side of this shape.
fn cut_of(side: CollectiveSide) -> ContributionSlice {
    if let CollectiveSide::Equal(..) = side {
        ContributionSlice::OwnBlock
    } else {
        ContributionSlice::Slot(0)
    }
}
