//! One rank's totals, as a reader sees them.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rankscope_mpi_spec::numbered_enum;
use rustc_hash::FxHashMap;

use crate::counters::{Counter, CounterStore, CounterTable, SIZE_BINS, count_op, count_polls};
use crate::polling::PollingLoop;
use crate::{Bytes, CommId, Event, EventKind, GroupId, Nanos, Op, SiteId, VariableId, WorldRank};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Totals {
    pub sites: BTreeMap<SiteId, CallTotals>,
    /// The part of `sites` that was failed polls.
    pub failed_polls: BTreeMap<SiteId, CallTotals>,
    /// Each thread's calls between `MPI_Init` and `MPI_Finalize`, with the idle time between its polls.
    /// Nested calls are left out, so that no time counts twice.
    pub threads: BTreeMap<u32, CallTotals>,
    pub p2p: BTreeMap<WorldRank, Traffic>,
    pub rma: BTreeMap<WorldRank, Traffic>,
    /// [`Run::collective_traffic`](crate::Run::collective_traffic) spells this out by peer.
    pub collective: BTreeMap<CollectiveRecipients, Traffic>,
    pub sizes: BTreeMap<(TrafficKind, SizeBin), CallTotals>,
    pub variables: BTreeMap<VariableId, VariableTotals>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CallTotals {
    pub count: u64,
    pub time: Nanos,
    /// What was sent or written.
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Traffic {
    pub messages: u64,
    pub bytes_out: Bytes,
    pub bytes_in: Bytes,
}

/// The samples of one MPI_T variable on one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VariableTotals {
    pub samples: u64,
    pub largest: u64,
    pub last: u64,
}

/// The ranks that each got a rank's contribution to a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum CollectiveRecipients {
    One(WorldRank),
    /// Every member but the rank itself.
    All(GroupId),
    /// The members that come after the rank.
    Higher(GroupId),
}

numbered_enum! {
    /// What a size histogram counts.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum TrafficKind {
        /// Sends.
        P2p = 0,
        /// Collective calls that send, by their whole send buffer.
        Collective = 1,
        /// One-sided operations, by the larger of what they write and read.
        Rma = 2,
        /// File reads and writes.
        Io = 3,
    }
}

/// Sizes with this many significant bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SizeBin(pub u8);

impl SizeBin {
    pub fn smallest(self) -> Bytes {
        Bytes(((1u128 << self.0) >> 1) as u64)
    }

    pub fn largest(self) -> Bytes {
        Bytes(((1u128 << self.0) - 1) as u64)
    }
}

impl AddAssign for CallTotals {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.wrapping_add(other.count);
        self.time += other.time;
        self.bytes += other.bytes;
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.messages = self.messages.wrapping_add(other.messages);
        self.bytes_out += other.bytes_out;
        self.bytes_in += other.bytes_in;
    }
}

impl Totals {
    /// Adds a counter whose index is one of the run's ids, and whose ticks `duration` converts.
    pub(crate) fn add(&mut self, Counter { table, index, values }: Counter, duration: impl Fn(u64) -> Nanos) {
        let [count, second, third] = values;
        if count == 0 {
            return;
        }
        let calls = CallTotals { count, time: duration(second), bytes: Bytes(third) };
        let traffic = Traffic { messages: count, bytes_out: Bytes(second), bytes_in: Bytes(third) };
        let mut collective = |audience| *self.collective.entry(audience).or_default() += traffic;
        match table {
            CounterTable::Site => *self.sites.entry(SiteId(index)).or_default() += calls,
            CounterTable::Polls => {
                *self.failed_polls.entry(SiteId(index)).or_default() += calls;
                *self.sites.entry(SiteId(index)).or_default() += calls;
            }
            CounterTable::Thread => *self.threads.entry(index).or_default() += calls,
            CounterTable::P2p => *self.p2p.entry(WorldRank(index)).or_default() += traffic,
            CounterTable::Rma => *self.rma.entry(WorldRank(index)).or_default() += traffic,
            CounterTable::Collective => collective(CollectiveRecipients::One(WorldRank(index))),
            CounterTable::CollectiveToAll => collective(CollectiveRecipients::All(GroupId(index))),
            CounterTable::CollectiveToHigher => collective(CollectiveRecipients::Higher(GroupId(index))),
            CounterTable::Size => {
                if let Some(kind) = u8::try_from(index / SIZE_BINS).ok().and_then(TrafficKind::from_number) {
                    *self.sizes.entry((kind, SizeBin((index % SIZE_BINS) as u8))).or_default() +=
                        CallTotals { count, time: Nanos::ZERO, bytes: Bytes(second) };
                }
            }
            CounterTable::Variable => {
                let totals = VariableTotals { samples: count, largest: second, last: third };
                self.variables.insert(VariableId(index), totals);
            }
        }
    }
}

/// Counts events, with nanoseconds for ticks.
#[derive(Clone, Default)]
pub(crate) struct Tally(FxHashMap<(CounterTable, u32), [u64; 3]>);

impl CounterStore for Tally {
    fn update(&mut self, table: CounterTable, index: u32, change: impl FnOnce([u64; 3]) -> [u64; 3]) {
        let values = self.0.entry((table, index)).or_default();
        *values = change(*values);
    }
}

impl Tally {
    /// `in_span` says whether the event lies between `MPI_Init` and `MPI_Finalize`.
    pub fn count(
        &mut self,
        me: WorldRank,
        event: &Event,
        in_span: bool,
        peers: impl Fn(CommId) -> (GroupId, u32),
    ) {
        let (mut calls, mut busy) = (0u64, Nanos::ZERO);
        let bytes: Bytes = event.ops.iter().map(|op| count_op(self, me, op, &peers)).sum();
        if event.kind == EventKind::Call {
            (calls, busy) = (1, event.exit - event.enter);
            self.add(CounterTable::Site, event.site.0, [1, busy.0 as u64, bytes.0]);
        }
        for &op in &event.ops {
            let (Op::Polls { site, count, time } | Op::Dropped { site, count, time }) = op else { continue };
            match op {
                Op::Polls { .. } => count_polls(self, site, count, time.0 as u64),
                _ => self.add(CounterTable::Site, site.0, [count, time.0 as u64, 0]),
            }
            (calls, busy) = (calls.wrapping_add(count), busy + time);
        }
        if event.kind == EventKind::Polls {
            busy += PollingLoop::of(event).idle();
        }
        if in_span && !event.nested {
            self.add(CounterTable::Thread, event.thread, [calls, busy.0 as u64, 0]);
        }
    }

    /// What was counted so far has turned out to lie before `MPI_Init`.
    pub fn restart_span(&mut self) {
        self.0.retain(|&(table, _), _| table != CounterTable::Thread);
    }

    pub fn counters(&self) -> Vec<Counter> {
        let mut counters: Vec<_> =
            self.0.iter().map(|(&(table, index), &values)| Counter { table, index, values }).collect();
        counters.sort_unstable_by_key(|counter| (counter.table, counter.index));
        counters
    }
}
