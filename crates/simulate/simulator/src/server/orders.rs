//! One-sided transfers, which their targets carry out on their own memory.
//!
//! A turn for each would cost more than all else. So orders are kept until a rank is about to run, which is the
//! first moment at which anybody could tell, and each target then gets all of its own at once.

use rankscope_format::WorldRank;
use rankscope_sim_protocol::heap::HeapBlock;
use rankscope_sim_protocol::protocol::{RankCommand, SimulatorNotice, WordCodec};

use super::SimulationServer;
use super::operations::ServerRequestRole;
use crate::{Error, MainLoopExit, SimulationEnd};

/// No more orders are kept than this, so that they fit the mailbox.
const MOST_KEPT: usize = 1 << 16;

pub(super) struct KeptOrder {
    target: WorldRank,
    /// Of the window.
    key: u64,
    order: HeapBlock,
    /// The rank and the request that the reply is for, unless that has been freed.
    pub origin: Option<(WorldRank, u32)>,
}

#[derive(Clone, Copy)]
pub(super) enum OrderReply {
    /// The order is at this place among those that are kept.
    Awaited(usize),
    Given(HeapBlock),
}

impl SimulationServer<'_> {
    pub(super) fn keep_order(
        &mut self,
        origin: (WorldRank, u32),
        (target, key): (WorldRank, u64),
        order: HeapBlock,
    ) -> Result<OrderReply, MainLoopExit> {
        if self.orders.len() == MOST_KEPT {
            self.have_orders_obeyed()?;
        }
        self.orders.push(KeptOrder { target, key, order, origin: Some(origin) });
        Ok(OrderReply::Awaited(self.orders.len() - 1))
    }

    #[inline]
    pub(super) fn have_orders_obeyed(&mut self) -> Result<(), MainLoopExit> {
        if self.orders.is_empty() {
            return Ok(());
        }
        let mut orders = std::mem::take(&mut self.orders);
        orders.sort_by_key(|order| order.target);
        orders
            .chunk_by(|one, other| one.target == other.target)
            .try_for_each(|orders| self.have_obeyed(orders))?;
        orders.clear();
        self.orders = orders;
        Ok(())
    }

    /// The orders have one target.
    fn have_obeyed(&mut self, orders: &[KeptOrder]) -> Result<(), MainLoopExit> {
        let (target, mut words) = (orders[0].target, Vec::new());
        orders
            .iter()
            .for_each(|&KeptOrder { key, order, .. }| SimulatorNotice::Order { key, order }.put(&mut words));
        self.memory.post(&words);
        if let Some(status) = self.processes.give_turn(target)? {
            return Err(SimulationEnd::Died { rank: target, status }.into());
        }
        words.clear();
        self.memory.collect(0, &mut words);
        let mut replies = words.as_slice();
        for order in orders {
            let Some(RankCommand::Reply { data }) = RankCommand::take(&mut replies) else {
                return Err(Error::Garbled(target).into());
            };
            match order.origin {
                Some((rank, number)) => {
                    self.operation(rank, number)?.role =
                        ServerRequestRole::Access { reply: OrderReply::Given(data) }
                }
                None => data.free(self.memory),
            }
        }
        Ok(())
    }
}
