//! What matching must know about the calls made while recording is paused.

use rustc_hash::FxHashMap;

use crate::{Channel, CommId, Op, RmaSyncKind, SendMode, SiteId, WorldRank};

/// How many channels a gap counts before it is written out and another begun.
const CHANNELS: usize = 8192;

pub struct Gap {
    /// Of the call that began it.
    pub site: SiteId,
    pub thread: u32,
    pub since: u64,
    /// Without a timeline there is nothing to keep in step.
    has_timeline: bool,
    /// The ends of operations that began before it.
    endings: Vec<Op>,
    skipped: FxHashMap<(CommId, Channel, WorldRank, i32), u64>,
}

impl Gap {
    pub fn new(site: SiteId, thread: u32, since: u64, has_timeline: bool) -> Self {
        Self { site, thread, since, has_timeline, endings: Vec::new(), skipped: FxHashMap::default() }
    }

    #[inline(never)]
    pub fn pass(&mut self, op: Op) {
        let channel = match op {
            Op::Withdrawn { .. } => return self.endings.push(op),
            _ if !self.has_timeline => return,
            _ if op.ends().is_some() => return self.endings.push(op),
            Op::Send { comm, peer, tag, mode: SendMode::Partitioned, .. } => {
                (comm, Channel::PartitionedSend, peer, tag)
            }
            Op::Send { comm, peer, tag, .. } => (comm, Channel::Send, peer, tag),
            Op::Recv { comm, peer, tag, .. } => (comm, Channel::Recv, peer, tag),
            Op::Skipped { comm, channel, peer, tag, .. } => (comm, channel, peer, tag),
            Op::Collective { comm, .. } => (comm, Channel::Collective, WorldRank(0), 0),
            Op::Sync { window, kind: RmaSyncKind::Post, peer: Some(peer) } => {
                (window, Channel::Post, peer, 0)
            }
            Op::Sync { window, kind: RmaSyncKind::Start, peer: Some(peer) } => {
                (window, Channel::Start, peer, 0)
            }
            _ => return,
        };
        *self.skipped.entry(channel).or_default() += 1;
    }

    pub fn is_full(&self) -> bool {
        self.skipped.len() >= CHANNELS
    }

    pub fn into_ops(self) -> impl Iterator<Item = Op> {
        let mut skipped: Vec<_> = self.skipped.into_iter().collect();
        skipped.sort_unstable();
        let skipped = skipped.into_iter().map(|((comm, channel, peer, tag), count)| Op::Skipped {
            comm,
            channel,
            peer,
            tag,
            count,
        });
        self.endings.into_iter().chain(skipped)
    }
}
