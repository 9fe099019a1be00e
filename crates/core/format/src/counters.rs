//! Totals as their writers keep them, and the one rule for what each op adds to them.

use rankscope_mpi_spec::numbered_enum;

use crate::wire::{Cursor, Malformed, Wire, wire_as, wire_struct};
use crate::{Bytes, CommId, Flow, GroupId, Op, SiteId, TrafficKind, WorldRank};

numbered_enum! {
    /// What a counter's index stands for, and what its three values are.
    pub enum CounterTable {
        /// A site: calls, ticks, bytes.
        Site = 0,
        /// A thread: calls and ticks between `MPI_Init` and `MPI_Finalize`, without nested calls and with the idle
        /// time between polls.
        Thread = 1,
        /// A world rank: messages, bytes out, bytes in.
        P2p = 2,
        /// As `P2p`.
        Rma = 3,
        /// As `P2p`.
        Collective = 4,
        /// A group: messages and bytes to each other member.
        CollectiveToAll = 5,
        /// A group: messages and bytes to each member of higher rank.
        CollectiveToHigher = 6,
        /// A kind of traffic times [`SIZE_BINS`] plus a bin: operations, bytes.
        Size = 7,
        /// An MPI_T variable: samples, the largest value, the last value.
        Variable = 8,
        /// A site: failed polls and their ticks, which `Site` leaves out.
        Polls = 9,
    }
}

/// Bin 0 is for no bytes, and bin `k` for 2^(k-1) up to 2^k - 1.
pub const SIZE_BINS: u32 = 65;

wire_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Counter {
        pub table: CounterTable,
        pub index: u32,
        pub values: [u64; 3],
    }
}

wire_as!(CounterTable, u8, |value| value as u8, Self::from_number);

impl Wire for [u64; 3] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Ok([input.varint()?, input.varint()?, input.varint()?])
    }
}

/// Where one rank's counters live.
pub trait CounterStore {
    /// Replaces the values of a counter, which start at zero.
    fn update(&mut self, table: CounterTable, index: u32, change: impl FnOnce([u64; 3]) -> [u64; 3]);

    /// Adds to a counter. The sum wraps, so a negated amount subtracts.
    #[inline(always)]
    fn add(&mut self, table: CounterTable, index: u32, amounts: [u64; 3]) {
        self.update(table, index, |values| std::array::from_fn(|at| values[at].wrapping_add(amounts[at])));
    }
}

/// Keeps nothing, for those who want only the bytes of [`count_op`].
impl CounterStore for () {
    fn update(&mut self, _: CounterTable, _: u32, _: impl FnOnce([u64; 3]) -> [u64; 3]) {}
}

#[inline(always)]
fn size_index(kind: TrafficKind, bytes: Bytes) -> u32 {
    kind as u32 * SIZE_BINS + (u64::BITS - bytes.0.leading_zeros())
}

#[inline(always)]
fn add_size(ledger: &mut impl CounterStore, kind: TrafficKind, bytes: Bytes) {
    ledger.add(CounterTable::Size, size_index(kind, bytes), [1, bytes.0, 0]);
}

#[inline(always)]
fn add_traffic(ledger: &mut impl CounterStore, table: CounterTable, peer: WorldRank, amounts: [u64; 3]) {
    if peer != WorldRank::OUTSIDE {
        ledger.add(table, peer.0, amounts);
    }
}

/// Adds `count` failed polls that took `ticks` to the counters of `site`.
#[inline(always)]
pub fn count_polls(ledger: &mut impl CounterStore, site: SiteId, count: u64, ticks: u64) {
    ledger.add(CounterTable::Polls, site.0, [count, ticks, 0]);
}

/// Adds an op of rank `me` to its counters, and returns the bytes that it adds to its call.
/// `peers` gives the group that a communicator's peers come from, and its size.
#[inline(always)]
pub fn count_op(
    ledger: &mut impl CounterStore,
    me: WorldRank,
    op: &Op,
    peers: impl FnOnce(CommId) -> (GroupId, u32),
) -> Bytes {
    match *op {
        Op::Send { peer, bytes, .. } => {
            add_traffic(ledger, CounterTable::P2p, peer, [1, bytes.0, 0]);
            add_size(ledger, TrafficKind::P2p, bytes);
            bytes
        }
        Op::Withdrawn { site, peer, bytes } => {
            let undo = [1u64.wrapping_neg(), bytes.0.wrapping_neg(), 0];
            add_traffic(ledger, CounterTable::P2p, peer, undo);
            ledger.add(CounterTable::Size, size_index(TrafficKind::P2p, bytes), undo);
            ledger.add(CounterTable::Site, site.0, [0, 0, undo[1]]);
            Bytes::ZERO
        }
        Op::Collective { comm, kind, root, sent, .. } if sent != Bytes::ZERO => {
            let (group, size) = peers(comm);
            let each = [1, sent.0, 0];
            match (kind.flow(), root) {
                _ if kind.sends_by_peer() => {}
                (Flow::ToRoot, Some(root)) if root != me => {
                    add_traffic(ledger, CounterTable::Collective, root, each)
                }
                (Flow::FromRoot | Flow::AllToAll, _) => {
                    ledger.add(CounterTable::CollectiveToAll, group.0, each)
                }
                (Flow::Prefix, _) => ledger.add(CounterTable::CollectiveToHigher, group.0, each),
                _ => {}
            }
            let buffer =
                if kind.sends_equal_blocks() { Bytes(sent.0.wrapping_mul(size.into())) } else { sent };
            add_size(ledger, TrafficKind::Collective, buffer);
            buffer
        }
        Op::Share { peer, sent, .. } if sent != Bytes::ZERO && peer != me => {
            add_traffic(ledger, CounterTable::Collective, peer, [1, sent.0, 0]);
            Bytes::ZERO
        }
        Op::Rma { target, written, read, .. } => {
            add_traffic(ledger, CounterTable::Rma, target, [1, written.0, read.0]);
            add_size(ledger, TrafficKind::Rma, written.max(read));
            written
        }
        Op::Io { written, read, .. } => {
            add_size(ledger, TrafficKind::Io, written + read);
            written
        }
        Op::Sample { variable, value } => {
            ledger.update(CounterTable::Variable, variable.0, |[samples, most, _]| {
                [samples + 1, most.max(value), value]
            });
            Bytes::ZERO
        }
        _ => Bytes::ZERO,
    }
}
