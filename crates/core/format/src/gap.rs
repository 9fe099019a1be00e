//! What matching must know about the calls made while recording is paused.

use rustc_hash::FxHashMap;

use crate::{Channel, CommId, Op, SiteId, WorldRank};

/// How many channels a gap counts before it is written out and another begun.
const CHANNELS: usize = 8192;

#[derive(Clone)]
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
        match op {
            Op::Withdrawn { .. } => self.endings.push(op),
            _ if !self.has_timeline => {}
            _ if op.ends().is_some() => self.endings.push(op),
            Op::Skipped { comm, channel, peer, tag, count } => {
                let sum = self.skipped.entry((comm, channel, peer, tag)).or_default();
                *sum = sum.saturating_add(count);
            }
            _ => op.channel().into_iter().for_each(|channel| *self.skipped.entry(channel).or_default() += 1),
        }
    }

    /// Undoes the passing of a send that was cancelled.
    pub fn take_back(&mut self, op: Op) {
        let count = op.channel().and_then(|channel| self.skipped.get_mut(&channel));
        count.into_iter().for_each(|count| *count = count.saturating_sub(1));
    }

    pub fn is_full(&self) -> bool {
        self.skipped.len() >= CHANNELS
    }

    pub fn into_ops(self) -> impl Iterator<Item = Op> {
        let mut skipped: Vec<_> = self.skipped.into_iter().filter(|&(_, count)| count > 0).collect();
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
