//! The blocks of one rank, on their way from its rank buffer to its host's file.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::WorldRank;
use rankscope_format::block::{self, BlockKind};
use rankscope_format::codec::Encoder;
use rankscope_format::stored::Progress;
use rankscope_format::wire::Wire;

use crate::spool::QueueKind;
use crate::{BufferLayout, HostFile, UnsealedBlock};

/// Used by the rank while it lives, and by its flush daemon afterwards.
pub struct RankFile {
    pub(crate) host: Arc<HostFile>,
    rank: WorldRank,
    shared: &'static BufferLayout,
}

impl RankFile {
    pub fn new(host: HostFile, shared: &'static BufferLayout) -> Self {
        Self { rank: host.rank(), host: Arc::new(host), shared }
    }

    pub fn path(&self) -> &Path {
        self.host.path()
    }

    pub(crate) fn rank(&self) -> WorldRank {
        self.rank
    }

    /// Returns once all sealed blocks are in the file.
    pub fn publish(&self) -> io::Result<()> {
        self.host.publish()
    }

    pub fn seal_definitions(&mut self) -> io::Result<()> {
        self.seal_log(&self.shared.definitions, BlockKind::Definitions)
    }

    /// Seals the timeline's block, after the definitions that it needs.
    pub fn seal(&mut self) -> io::Result<()> {
        self.seal_definitions()?;
        let held = self.shared.held.copy();
        if !held.is_empty() {
            self.append(&held)?;
            // SAFETY: this is the file's writer.
            unsafe { self.shared.held.replace(&[]) };
        }
        self.seal_log(&self.shared.timeline, BlockKind::Timeline)
    }

    /// Seals the timeline's block in memory only. `held` replaces the blocks that were held so far, and ends with it.
    pub(crate) fn hold(&mut self, held: &[u8]) -> io::Result<()> {
        self.seal_definitions()?;
        // SAFETY: this is the file's writer.
        unsafe { self.shared.held.replace(held) };
        self.shared.timeline.sealed();
        Ok(())
    }

    /// Writes all that the rank buffer holds, with the totals. `ended` says that the rank is at its end.
    pub fn drain(&mut self, ended: bool) -> io::Result<()> {
        self.seal()?;
        self.write_progress(ended, self.shared.timeline.copy().0)
    }

    /// Whether the file says all that there is to say.
    pub fn is_drained(&self) -> bool {
        let progress = self.shared.progress(true);
        let idle = progress.open_calls.is_empty() && progress.fault.is_none();
        idle && self.shared.drained.get() == Some(progress.last_exit)
    }

    /// Completes the file of a dead rank. If the timeline's end does not fit, the totals still may.
    pub(crate) fn drain_dead(&mut self) -> io::Result<()> {
        let shared = self.shared;
        let polls = unwritten_polls(shared);
        let (sequence, tail) = shared.timeline.copy();
        let blocks = sequence + u32::from(!tail.is_empty()) + u32::from(!polls.is_empty());
        self.seal_definitions()?;
        let timeline =
            self.seal().and_then(|()| self.append_block(BlockKind::Timeline, blocks.wrapping_sub(1), &polls));
        self.write_progress(true, blocks).and(timeline)
    }

    /// The blocks that a reader needs beside the file to see the rank as it is now.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        // Each part is taken before the parts that it refers to.
        let progress = self.shared.progress(false);
        // A rank in `MPI_Abort` has had its last word, which a later snapshot must not take back.
        let ended =
            self.shared.is_aborting.load(Relaxed) && self.shared.drained.get() == Some(progress.last_exit);
        let progress = Progress { ended, ..progress }.to_bytes();
        let (timeline, mut blocks) = self.shared.held.copy_with(&self.shared.timeline);
        let definitions = self.shared.definitions.copy();
        for (kind, (sequence, payload)) in [
            (BlockKind::Definitions, definitions),
            (BlockKind::Timeline, timeline),
            (BlockKind::Progress, (0, progress)),
        ] {
            if !payload.is_empty() {
                block::append(&mut blocks, kind, self.rank.0, sequence, &payload);
            }
        }
        blocks
    }

    fn write_progress(&mut self, ended: bool, timeline_blocks: u32) -> io::Result<()> {
        let progress = Progress { timeline_blocks, ..self.shared.progress(ended) };
        self.append_block(
            BlockKind::Progress,
            self.shared.progress_blocks.fetch_add(1, Relaxed),
            &progress.to_bytes(),
        )?;
        self.host.publish()?;
        self.shared.drained.set(ended.then_some(progress.last_exit));
        Ok(())
    }

    /// A death between the two steps leaves the block twice under one number, and readers take one.
    fn seal_log<const CAPACITY: usize>(
        &mut self,
        log: &UnsealedBlock<CAPACITY>,
        kind: BlockKind,
    ) -> io::Result<()> {
        let (sequence, payload) = log.copy();
        if !payload.is_empty() {
            self.append_block(kind, sequence, &payload)?;
            log.sealed();
        }
        Ok(())
    }

    fn append_block(&mut self, kind: BlockKind, sequence: u32, payload: &[u8]) -> io::Result<()> {
        if payload.is_empty() {
            return Ok(());
        }
        let mut bytes = Vec::with_capacity(block::HEAD_LEN + payload.len());
        block::append(&mut bytes, kind, self.rank.0, sequence, payload);
        self.append(&bytes)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.host.append(QueueKind::Events, bytes)
    }
}

/// A timeline block with the runs of polls that a dead rank had not ended; empty if there are none.
fn unwritten_polls(shared: &BufferLayout) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::new(1), Vec::new());
    for (thread, slot) in (0..).zip(shared.threads()) {
        if shared.timeline_end().is_none() && slot.has_unwritten_polls(shared.timeline.position()) {
            let (site, enter, exit) = slot.polls.span();
            bytes.resize(encoder.len() + 10 * Encoder::ROOM, 0);
            encoder.begin(&mut bytes, site, thread, false);
            slot.polls.ops().for_each(|op| encoder.op(&mut bytes, &op));
            encoder.end(&mut bytes, enter, exit);
        }
    }
    bytes.truncate(encoder.len());
    bytes
}
