//! What a [`RunWriter`] has not sealed yet, kept in a live file in case its process is killed.
//!
//! Checkpoints are appended, and a later block replaces an earlier one. When the file has grown to several times what
//! is current in it, a new one takes its place. The sealed file is the same with checkpoints and without.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{RankWriter, RunWriter};
use crate::block::{self, ALL_RANKS, BlockKind};
use crate::wire::Wire;
use crate::{Event, Nanos, OpenCall, WorldRank, layout};

/// The file may be this many times as long as its current blocks, and this many bytes more.
const GROWTH: u64 = 3;
const SPARE_BYTES: u64 = 1 << 20;

/// How a rank stands at a checkpoint.
pub struct RankCheckpoint {
    pub rank: WorldRank,
    pub time: Nanos,
    /// `None` if it has finalized.
    pub open_calls: Option<Vec<OpenCall>>,
    /// Events that are still growing, such as a loop of polls, as far as they have got.
    pub unfinished: Vec<Event>,
}

pub(super) struct CheckpointFile {
    path: PathBuf,
    file: Option<BufWriter<File>>,
    len: u64,
    /// By rank: the length of its latest blocks, and how it stood then.
    ranks: Vec<(u64, RankCheckpoint)>,
}

impl CheckpointFile {
    pub fn new(folder: &Path) -> Self {
        Self { path: folder.join(layout::ALL_RANKS_LIVE), file: None, len: 0, ranks: Vec::new() }
    }

    pub fn remove(self) -> io::Result<()> {
        self.file.map_or(Ok(()), |_| fs::remove_file(self.path))
    }
}

impl RunWriter {
    /// Leaves the run so that it reads as a job that was killed now, until the next checkpoint or
    /// [`Self::finish`]. Ranks that are not given must have had no event since they last were.
    pub fn checkpoint(&mut self, states: Vec<RankCheckpoint>) -> io::Result<()> {
        let all = (0..self.header.world_size).map(WorldRank);
        if self.live.ranks.is_empty() {
            let open_calls = || Some(Vec::new());
            let unstarted = |rank| RankCheckpoint {
                rank,
                time: Nanos::ZERO,
                open_calls: open_calls(),
                unfinished: Vec::new(),
            };
            self.live.ranks = all.clone().map(|rank| (0, unstarted(rank))).collect();
        }
        let mut changed = Vec::with_capacity(states.len());
        for state in states {
            changed.push(state.rank);
            let place = &mut self.live.ranks[state.rank.index()];
            place.1 = state;
        }
        // The checkpoint counts the blocks that are sealed, so those go first.
        self.file.flush()?;
        let current: u64 = self.live.ranks.iter().map(|rank| rank.0).sum();
        let file = match self.live.file.take() {
            Some(mut file) if self.live.len <= GROWTH * current + SPARE_BYTES => {
                self.append_unsealed(&mut file, changed)?;
                file
            }
            _ => {
                let draft = self.live.path.with_file_name(layout::ALL_RANKS_DRAFT);
                let mut file = BufWriter::with_capacity(1 << 16, File::create(&draft)?);
                self.live.len = 0;
                all.clone().try_for_each(|rank| self.write_header(&mut file, rank))?;
                self.append_unsealed(&mut file, all)?;
                fs::rename(&draft, &self.live.path)?;
                file
            }
        };
        self.live.file = Some(file);
        Ok(())
    }

    fn write_header(&self, file: &mut impl Write, rank: WorldRank) -> io::Result<()> {
        super::write_block(file, BlockKind::Header, rank.0, 0, &self.header_of(rank).to_bytes())
    }

    fn append_unsealed(
        &mut self,
        file: &mut impl Write,
        ranks: impl IntoIterator<Item = WorldRank>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        if !self.definitions.is_empty() {
            block::append(
                &mut bytes,
                BlockKind::Definitions,
                ALL_RANKS,
                self.definition_blocks,
                &self.definitions,
            );
            self.live.len += bytes.len() as u64;
            file.write_all(&bytes)?;
        }
        for me in ranks {
            bytes.clear();
            let (state, rank) = (&self.live.ranks[me.index()].1, &self.ranks[me.index()]);
            if state.unfinished.is_empty() {
                rank.put_unsealed(state, &mut bytes);
            } else {
                let mut rank = rank.clone();
                state.unfinished.iter().for_each(|event| rank.add(me, event, &self.tables, self.budget));
                rank.put_unsealed(state, &mut bytes);
            }
            self.live.ranks[me.index()].0 = bytes.len() as u64;
            self.live.len += bytes.len() as u64;
            file.write_all(&bytes)?;
        }
        file.flush()
    }
}

impl RankWriter {
    fn put_unsealed(&self, state: &RankCheckpoint, out: &mut Vec<u8>) {
        let mut progress = self.progress.clone();
        if !self.encoder.is_empty() {
            let events = &self.buffer[..self.encoder.len()];
            block::append(out, BlockKind::Timeline, state.rank.0, progress.timeline_blocks, events);
            progress.timeline_blocks += 1;
        }
        if let Some(open_calls) = &state.open_calls {
            super::mark_dead(&mut progress, state.time, open_calls.clone());
        }
        block::append(out, BlockKind::Progress, state.rank.0, 0, &self.complete(progress).to_bytes());
    }
}
