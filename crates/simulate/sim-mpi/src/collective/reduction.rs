//! The plans of the collectives that combine data. They do so in rank order.

use rankscope_mpi_types::*;
use rankscope_sim_client::{Bytes, CollectiveKind, CollectiveRoot, CommRank, PeerSizes};

use super::{CollectivePlan, ReceivePlan, SendPlan, size};
use crate::check;
use crate::datatype::layout::{narrow, product};
use crate::datatype::region::TypedBuffer;
use crate::operation::BoundOperation;

/// The arguments that all reductions have.
#[derive(Clone, Copy)]
pub struct ReductionArguments {
    pub send: UserBuffer,
    pub receive: UserBuffer,
    pub datatype: Datatype,
    pub op: OpHandle,
}

impl CollectivePlan {
    pub fn reduce(operands: ReductionArguments, count: i64, root: i32, comm: Comm) -> Result<Self> {
        let mut plan = Self::rooted(CollectiveKind::Reduce, root, comm)?;
        if let CollectiveRoot::Peer(_) = plan.root {
            plan.give_operand(operands, count)?;
        }
        if plan.is_root() {
            plan.take_reduced(operands, plan.comm.peers().len(), 0, count)?;
        }
        Ok(plan)
    }

    pub fn allreduce(operands: ReductionArguments, count: i64, comm: Comm) -> Result<Self> {
        let mut plan = Self::empty(CollectiveKind::Allreduce, comm)?;
        plan.give_operand(operands, count)?;
        plan.take_reduced(operands, plan.comm.peers().len(), 0, count)?;
        Ok(plan)
    }

    pub fn scan(kind: CollectiveKind, operands: ReductionArguments, count: i64, comm: Comm) -> Result<Self> {
        let mut plan = Self::empty(kind, comm)?;
        ensure!(plan.comm.remote.is_none(), ERR_COMM, "an intercommunicator has no scans");
        plan.give_operand(operands, count)?;
        match plan.comm.rank.0 + u32::from(kind == CollectiveKind::Scan) {
            0 => {
                // The first rank of an exclusive scan needs no room for a result.
                if let Ok(room) = TypedBuffer::new(operands.receive, count, operands.datatype) {
                    plan.check_operand_apart(operands, &room)?;
                }
                plan.received = plan.sent;
            }
            peers => plan.take_reduced(operands, peers, 0, count)?,
        }
        Ok(plan)
    }

    pub fn reduce_scatter_block(operands: ReductionArguments, count: i64, comm: Comm) -> Result<Self> {
        let mut plan = Self::empty(CollectiveKind::ReduceScatterBlock, comm)?;
        check::count(count)?;
        let peers = plan.comm.peers().len();
        plan.give_operand(operands, product(count, plan.comm.local.len().into())?)?;
        plan.sent.0 /= u64::from(peers);
        plan.take_reduced(operands, peers, count * i64::from(plan.comm.rank.0), count)?;
        Ok(plan)
    }

    pub fn reduce_scatter(operands: ReductionArguments, counts: Array<i64>, comm: Comm) -> Result<Self> {
        let mut plan = Self::empty(CollectiveKind::ReduceScatter, comm)?;
        let counts = counts.read(plan.comm.local.len() as usize)?;
        counts.iter().try_for_each(|&count| check::count(count).map(drop))?;
        let (total, rank) =
            (narrow(counts.iter().map(|&count| i128::from(count)).sum())?, plan.comm.rank.index());
        plan.give_operand(operands, total)?;
        plan.take_reduced(operands, plan.comm.peers().len(), counts[..rank].iter().sum(), counts[rank])?;
        // Across an intercommunicator only the remote group knows who gets what.
        if plan.comm.remote.is_none() && total > 0 {
            let item = plan.sent.0 / total as u64;
            let share = |(peer, count)| PeerSizes {
                peer: CommRank(peer),
                sent: Bytes(count as u64 * item),
                received: Bytes::ZERO,
            };
            plan.shares = (0..).zip(counts).map(share).collect();
        }
        Ok(plan)
    }

    fn give_operand(
        &mut self,
        ReductionArguments { send, receive, datatype, op }: ReductionArguments,
        count: i64,
    ) -> Result<()> {
        let buffer = if send.is_in_place() && self.allows_in_place() { receive } else { send };
        self.give(TypedBuffer::new(buffer, count, datatype)?);
        // Every rank must refuse a wrong operation, or the others would wait for the root.
        BoundOperation::new(op, datatype).map(drop)
    }

    fn check_operand_apart(&self, operands: ReductionArguments, room: &TypedBuffer) -> Result<()> {
        match &self.giving {
            SendPlan::Whole(data) if !operands.send.is_in_place() && self.comm.remote.is_none() => {
                data.check_apart_from(room)
            }
            _ => Ok(()),
        }
    }

    /// Takes `count` items of the result, from item `first` on.
    fn take_reduced(
        &mut self,
        operands: ReductionArguments,
        peers: u32,
        first: i64,
        count: i64,
    ) -> Result<()> {
        let room = TypedBuffer::new(operands.receive, count, operands.datatype)?;
        self.check_operand_apart(operands, &room)?;
        let (combiner, start) =
            (BoundOperation::new(operands.op, operands.datatype)?, (first * room.layout.size) as usize);
        self.received = size(&room);
        if room.len() > 0 {
            self.taking = ReceivePlan::Reduced { combiner, peers, start, room };
        }
        Ok(())
    }
}
