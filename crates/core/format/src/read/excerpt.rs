//! Reading a stretch of a long run without all that comes before it.
//!
//! Messages match by their order, so a reader must know how many came earlier on each channel. A *checkpoint* tells it:
//! it is the block that would stand for all before it, had a budget dropped them.

use std::collections::BTreeMap;

use super::part::within;
use super::survey::StoredBlock;
use super::{OpenError, Rank, Run};
use crate::block::{self, BlockHead, BlockKind, HEAD_LEN};
use crate::codec::Decoder;
use crate::dropped::{DroppedBlocks, DroppedRange};
use crate::wire::wire_struct;
use crate::{Event, Nanos, TimelineEnd};

/// A rank's checkpoints take at most one part in this many of its timeline's size.
const CHECKPOINT_SHARE: usize = 25;

wire_struct! {
    /// The end of one block of a rank's timeline.
    pub struct TimelineCheckpoint {
        pub block: u32,
        /// The latest exit so far, in ticks.
        pub reached: u64,
        /// Empty where it would be too long, or follow a block that is lost.
        pub stand_in: Vec<u8>,
    }
}

impl Run {
    /// Reads a rank's timeline, and gives a checkpoint for each block.
    pub fn checkpoints(&self, rank: &Rank) -> Result<Vec<TimelineCheckpoint>, OpenError> {
        let (mut passed, mut stored, mut checkpoints) = (DroppedBlocks::default(), Vec::new(), Vec::new());
        let (mut expected, mut is_whole, mut allowance, mut last_len) = (0, true, 0, 0);
        for (&number, block) in &rank.blocks.timeline {
            block.load(&self.files, &mut stored)?;
            let payload = block.head.expand(&stored[HEAD_LEN..]).unwrap_or_default();
            passed.add(
                number,
                payload.get(block.dropped.map_or(0, |_| DroppedRange::LEN)..).unwrap_or_default(),
            );
            is_whole &= block.first() == std::mem::replace(&mut expected, number.saturating_add(1));
            allowance += payload.len() / CHECKPOINT_SHARE;
            let made = (is_whole && allowance >= last_len).then(|| passed.block()).flatten().map(|it| it.1);
            last_len = made.as_ref().map_or(last_len, Vec::len);
            let stand_in = made.filter(|bytes| bytes.len() <= allowance).unwrap_or_default();
            allowance -= stand_in.len();
            checkpoints.push(TimelineCheckpoint { block: number, reached: passed.end(), stand_in });
        }
        Ok(checkpoints)
    }

    /// A run whose timelines have only a stretch of this one's, as those of a [part](Self::part) do. Its totals stay as
    /// they are. `stretch` gives, for each rank with its index, its checkpoints and two moments on its own clock.
    pub fn excerpt<E>(
        &self,
        mut stretch: impl FnMut(usize, &Rank) -> Result<(Vec<TimelineCheckpoint>, Nanos, Nanos), E>,
    ) -> Result<Self, E> {
        let mut excerpt = self.clone();
        excerpt.bounds.fill(None);
        for (index, rank) in excerpt.ranks.iter_mut().enumerate() {
            let (checkpoints, from, to) = stretch(index, rank)?;
            rank.keep_blocks(&checkpoints, from, to);
            let kept = rank.kept.as_deref().map_or(vec![(from, to)], |kept| within(kept, from, to).collect());
            rank.kept = Some(if kept.is_empty() { vec![(from, from)] } else { kept });
            rank.began = from;
            rank.open_calls.retain(|call| call.enter < to);
        }
        Ok(excerpt)
    }

    /// The first events of up to `count` blocks of a rank, evenly spread: those in `len` bytes of each.
    /// It checks nothing, and passes over what it cannot read.
    pub fn glimpses(&self, rank: &Rank, count: usize, len: usize) -> Vec<Vec<Event>> {
        let blocks = rank.blocks.timeline.values().step_by(rank.blocks.timeline.len().div_ceil(count).max(1));
        let glimpse = |block: &StoredBlock| {
            let bytes = block.start_of_payload(&self.files, len)?;
            let bytes = bytes.get(block.dropped.map_or(0, |_| DroppedRange::LEN)..)?;
            let (mut decoder, mut event) = (Decoder::default(), Event::default());
            Some(
                std::iter::from_fn(|| decoder.read(bytes, rank, &mut event).ok()?.then(|| event.clone()))
                    .collect(),
            )
        };
        blocks.filter_map(glimpse).filter(|events: &Vec<_>| !events.is_empty()).collect()
    }
}

impl Rank {
    fn keep_blocks(&mut self, checkpoints: &[TimelineCheckpoint], from: Nanos, to: Nanos) {
        let before = |moment| checkpoints.partition_point(|it| self.time.moment(it.reached) < moment);
        let start = checkpoints[..before(from)].iter().rfind(|it| !it.stand_in.is_empty());
        // A call is stored when it ends, so a short one of another thread may be in the next block.
        let margin = usize::from(self.totals.threads.len() > 1);
        let last = checkpoints.get(before(to) + margin).map(|it| it.block);
        let timeline = &mut self.blocks.timeline;
        if let Some(last) = last.filter(|&last| last.saturating_add(1) < self.blocks.timeline_written) {
            timeline.split_off(&(last + 1));
            (self.blocks.timeline_written, self.timeline_end) = (last + 1, Some((TimelineEnd::Budget, to)));
            self.open_calls.clear();
        }
        if let Some(start) = start {
            let later = timeline.split_off(&start.block.saturating_add(1));
            *timeline = BTreeMap::from_iter(
                stand_in(start).map(|block| (start.block, block)).into_iter().chain(later),
            );
        }
    }
}

fn stand_in(checkpoint: &TimelineCheckpoint) -> Option<StoredBlock> {
    let mut bytes = Vec::new();
    block::append(&mut bytes, BlockKind::DroppedBlocks, 0, checkpoint.block, &checkpoint.stand_in);
    let dropped = Some(DroppedRange { first: 0, ..DroppedRange::parse(&checkpoint.stand_in)? });
    Some(StoredBlock { head: BlockHead::parse(&bytes)?, file: 0, offset: 0, dropped, held: Some(bytes) })
}
