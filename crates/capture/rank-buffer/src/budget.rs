//! Keeping a timeline within its budget, however long the job runs.
//!
//! Its start is written whole. After that, blocks are held in memory until the next is full, and then dropped, except in
//! stretches. A stretch begins at a multiple of a period on the wall clock, so all ranks begin theirs together. The
//! period is a power of two that grows with the job, as a file that is only appended to cannot give stretches back.

use std::io;

use rankscope_format::DroppedBlocks;
use rankscope_format::block::{self, BlockKind};
use rankscope_format::codec::{BLOCK_TARGET, Encoder};

use crate::log::HeldBlocks;
use crate::{BufferLayout, RankFile};

/// A smaller budget keeps only the start.
const LEAST_WITH_STRETCHES: u64 = 32 << 10;
/// The most stretches while the job's age doubles.
const STRETCHES: u64 = 8;

pub struct TimelineBudget {
    whole: u64,
    left: u64,
    dropped: DroppedBlocks,
    /// The number and payload of the block that is held, after those that were dropped.
    latest: Option<(u32, Vec<u8>)>,
    /// The length of all that is held.
    held: u64,
    /// The bytes still to be kept of the current stretch.
    stretch_left: u64,
    /// On the wall clock: the first call, and the latest seal.
    began_ns: u64,
    sealed_ns: u64,
}

impl TimelineBudget {
    pub fn new(bytes: u64, began_ns: u64) -> Self {
        // The timeline ends after the call that crosses this line.
        let whole = bytes.saturating_sub(Encoder::ROOM as u64);
        let (dropped, latest) = Default::default();
        Self { whole, left: whole, dropped, latest, held: 0, stretch_left: 0, began_ns, sealed_ns: began_ns }
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }

    /// The length at which the next block is to be sealed.
    pub fn block_limit(&self) -> usize {
        let limit = if self.has_stretches() { self.whole / 128 } else { self.left };
        BLOCK_TARGET.min(limit.min(self.left) as usize)
    }

    fn has_stretches(&self) -> bool {
        self.whole >= LEAST_WITH_STRETCHES && self.left <= self.whole / 4 + BLOCK_TARGET as u64
    }

    /// Writes the block of `len` bytes, and all that is held.
    pub fn write(&mut self, file: &mut RankFile, len: usize) -> io::Result<()> {
        let written = std::mem::take(&mut self.held) + (len + block::HEAD_LEN) as u64;
        (self.dropped, self.latest) = Default::default();
        (self.left, self.stretch_left) =
            (self.left.saturating_sub(written), self.stretch_left.saturating_sub(written));
        file.seal()
    }

    /// Seals a block of `len` bytes that is full: into the file, or into memory.
    pub fn seal(&mut self, file: &mut RankFile, shared: &BufferLayout, len: usize) -> io::Result<()> {
        let (now, block) = (shared.clock().reading().wall_ns, self.block_limit() as u64);
        let since = std::mem::replace(&mut self.sealed_ns, now);
        // Ever new tags or communicators make the gap itself long. It is then written out, until the budget is spent.
        let most_held = (self.whole / 32).min(HeldBlocks::CAPACITY as u64 / 4);
        let is_start = !self.has_stretches() || self.left > self.whole / 4;
        if is_start || self.held + len as u64 > most_held || self.left < self.held + 4 * block {
            return self.write(file, len);
        }
        let stretch = (self.whole / 512).max(2 * block);
        let spare = self.left.saturating_sub(2 * most_held + self.held + stretch);
        // Each doubling of the job's age takes about a quarter of what is left.
        let stretches = (spare / (4 * (stretch + self.held))).clamp(1, STRETCHES);
        let period = (now.saturating_sub(self.began_ns) / stretches).max(1).ilog2();
        if spare > 0 && now >> period != since >> period {
            self.stretch_left = stretch + self.held;
        }
        if self.stretch_left > 0 {
            return self.write(file, len);
        }
        let (rank, latest, mut held) = (file.rank().0, shared.timeline.copy(), Vec::new());
        self.latest.take().into_iter().for_each(|(number, payload)| self.dropped.add(number, &payload));
        if let Some((number, payload)) = self.dropped.block() {
            block::append(&mut held, BlockKind::DroppedBlocks, rank, number, &payload);
        }
        block::append(&mut held, BlockKind::Timeline, rank, latest.0, &latest.1);
        if held.len() > HeldBlocks::CAPACITY {
            return self.write(file, len);
        }
        (self.held, self.latest) = (held.len() as u64, Some(latest));
        file.hold(&held)
    }
}
