//! Keeps the run readable while it is being simulated, since SIGKILL leaves no time to finish it.

use std::time::{Duration, Instant};

use rankscope_engine::Picos;
use rankscope_format::{RankCheckpoint, WorldRank};

use super::{DrainMode, SimulationServer};
use crate::MainLoopExit;

/// The first checkpoints come at every tick, and then ever more rarely until they are this far apart.
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
/// Checkpoints take no more than one part in so many of the real time, however slow the disk.
const COST_RATIO: u32 = 10;
/// How many ranks that have done nothing are written each time, in turn, so that their waits grow longer.
const IDLE_RANKS: u32 = 512;

pub(super) struct CheckpointTimer {
    began: Instant,
    due: Instant,
    next_idle: u32,
}

impl CheckpointTimer {
    pub fn new() -> Self {
        Self { began: Instant::now(), due: Instant::now(), next_idle: 0 }
    }
}

impl SimulationServer<'_> {
    /// Writes a checkpoint if one is due. `running` has the turn.
    #[cold]
    pub(super) fn checkpoint(&mut self, running: Option<WorldRank>) -> Result<(), MainLoopExit> {
        let (began, size) = (Instant::now(), self.ranks.len() as u32);
        if began < self.checkpoints.due {
            return Ok(());
        }
        running.map_or(Ok(()), |rank| self.overhear(rank))?;
        let first_idle = self.checkpoints.next_idle;
        self.checkpoints.next_idle = (first_idle + IDLE_RANKS) % size;
        let mut states = Vec::new();
        for rank in self.all_ranks() {
            let has_changed = std::mem::take(&mut self.ranks[rank.index()].has_changed);
            if has_changed || (rank.0 + size - first_idle) % size < IDLE_RANKS {
                let has_finalized = self.ranks[rank.index()].has_finalized;
                states.push(RankCheckpoint {
                    rank,
                    time: self.latest_clock(rank).nanos(),
                    open_calls: (!has_finalized).then(|| self.open_calls(rank)),
                    unfinished: self.journal.unfinished(rank),
                });
            }
        }
        self.journal.writer.checkpoint(states)?;
        let interval = ((began - self.checkpoints.began) / 2).min(LONGEST_INTERVAL);
        self.checkpoints.due = began + interval.max(began.elapsed() * COST_RATIO);
        Ok(())
    }

    /// Carries out what a rank that still has the turn has posted. It may compute for long before it stops.
    /// Nothing comes of this that would not have come later, since the engine's time stands still meanwhile.
    pub(super) fn overhear(&mut self, rank: WorldRank) -> Result<(), MainLoopExit> {
        let state = &mut self.ranks[rank.index()];
        if self.processes.has_read_mail() {
            state.overheard = self.memory.peek(state.overheard, &mut state.queue);
        }
        if state.is_held_up { Ok(()) } else { self.drain(rank, DrainMode::WhileRunning).map(drop) }
    }

    pub(super) fn latest_clock(&self, rank: WorldRank) -> Picos {
        let clocks = self.ranks[rank.index()].threads.iter().map(|thread| self.engine.clock(thread.actor));
        clocks.max().unwrap_or(self.engine.now())
    }
}
