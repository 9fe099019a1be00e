//! Finds the operations whose partner was not recorded: it passed while its rank's recording was paused, or a
//! linked tool took it past the recorder. Partners have the same number on their channel, and a gap says how
//! many numbers it took.

use std::ops::Range;

use rankscope_format::{Channel, CommId, Op, WorldRank};
use rustc_hash::FxHashMap;

use crate::script::OpFate;

const EVERY_NUMBER: Range<u64> = 0..u64::MAX;

/// A channel, the same from both its ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ChannelId {
    Messages { comm: CommId, is_partitioned: bool, from: WorldRank, to: WorldRank, tag: i32 },
    Collectives(CommId),
    Epochs { window: CommId, origin: WorldRank, target: WorldRank },
}

impl ChannelId {
    fn new(me: WorldRank, comm: CommId, channel: Channel, peer: WorldRank, tag: i32) -> Self {
        let is_partitioned = matches!(channel, Channel::PartitionedSend | Channel::PartitionedRecv);
        match channel {
            Channel::Send | Channel::PartitionedSend => {
                Self::Messages { comm, is_partitioned, from: me, to: peer, tag }
            }
            Channel::Recv | Channel::PartitionedRecv => {
                Self::Messages { comm, is_partitioned, from: peer, to: me, tag }
            }
            Channel::Collective => Self::Collectives(comm),
            Channel::Post => Self::Epochs { window: comm, origin: peer, target: me },
            Channel::Start => Self::Epochs { window: comm, origin: me, target: peer },
        }
    }
}

/// The numbers that any rank skipped on each channel, in order and apart.
#[derive(Default)]
pub struct SkippedOperations(FxHashMap<ChannelId, Vec<Range<u64>>>);

impl SkippedOperations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_uneven(&self) -> bool {
        self.0.values().any(|ranges| ranges[0] == EVERY_NUMBER)
    }

    pub fn learn(&mut self, ledger: ChannelLedger) {
        for (key, own) in ledger.skipped {
            let all = self.0.entry(key).or_default();
            all.extend(own);
            all.sort_by_key(|range| range.start);
            all.dedup_by(|next, kept| {
                let overlaps = next.start <= kept.end;
                kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
                overlaps
            });
        }
    }

    /// Takes all numbers of each channel on which the ranks did not count the same, which in a whole run means
    /// that calls went past the recorder. Nothing tells which numbers those took. `members` is of a communicator.
    pub fn learn_uneven(&mut self, counts: ChannelCounts, members: impl Fn(CommId) -> u32) {
        for (key, (least, most, ends)) in counts.0 {
            let expected = if let ChannelId::Collectives(comm) = key { members(comm) } else { 2 };
            if least != most || ends < expected {
                self.0.insert(key, vec![EVERY_NUMBER]);
            }
        }
    }

    fn has(&self, key: ChannelId, number: u64) -> bool {
        let ranges = self.0.get(&key).map_or(&[][..], Vec::as_slice);
        ranges
            .get(ranges.partition_point(|range| range.end <= number))
            .is_some_and(|range| range.start <= number)
    }
}

/// For each channel: the least and the most operations that one of its ends counted, and how many ends did.
#[derive(Default)]
pub struct ChannelCounts(FxHashMap<ChannelId, (u64, u64, u32)>);

impl ChannelCounts {
    pub fn add(&mut self, ledger: &ChannelLedger) {
        for (&(key, _), &count) in &ledger.counts {
            let (least, most, ends) = self.0.entry(key).or_insert((count, count, 0));
            (*least, *most, *ends) = (count.min(*least), count.max(*most), *ends + 1);
        }
    }
}

/// One rank's count of its operations.
#[derive(Default)]
pub struct ChannelLedger {
    counts: FxHashMap<(ChannelId, u8), u64>,
    skipped: FxHashMap<ChannelId, Vec<Range<u64>>>,
}

impl ChannelLedger {
    /// Counts an op, and returns whether a partner of it is among the `skipped`.
    pub fn count(&mut self, me: WorldRank, op: &Op, fate: OpFate, skipped: &SkippedOperations) -> bool {
        let (comm, channel, peer, tag) = match (*op, fate, op.channel()) {
            (_, OpFate::Void, _) => return false,
            (_, _, Some(channel)) => channel,
            (Op::Probe { comm, peer, tag, .. }, ..) => (comm, Channel::Recv, peer, tag),
            (Op::PostRecv { comm, partitioned, .. }, OpFate::Accepts(Some(peer), Some(tag)), _)
            | (Op::PostRecv { comm, partitioned, peer: Some(peer), tag: Some(tag), .. }, ..) => {
                (comm, Channel::of_receive(partitioned), peer, tag)
            }
            _ => return false,
        };
        let count = match *op {
            Op::Skipped { count, .. } => count,
            Op::Probe { .. } => 0,
            _ => 1,
        };
        let key = ChannelId::new(me, comm, channel, peer, tag);
        let next = self.counts.entry((key, channel as u8)).or_default();
        let number = std::mem::replace(next, next.saturating_add(count));
        if matches!(op, Op::Skipped { .. }) {
            self.skipped.entry(key).or_default().push(number..*next);
            return false;
        }
        skipped.has(key, number)
    }
}
