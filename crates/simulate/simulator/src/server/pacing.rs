//! The alarms of ranks whose threads compute or sleep outside MPI. Simulated time stops at each, and the rank keeps
//! the turn until those threads have got further.

use std::collections::BTreeSet;

use rankscope_engine::Picos;
use rankscope_format::WorldRank;
use rankscope_sim_protocol::protocol::RankAlarm;

use super::SimulationServer;
use super::hang_report::PATIENCE;
use crate::MainLoopExit;

pub(super) struct AlarmQueue {
    by_rank: Vec<Option<RankAlarm>>,
    by_time: BTreeSet<(Picos, WorldRank)>,
    /// How many are [`RankAlarm::is_busy`].
    busy: usize,
    /// When an actor last went on.
    pub last_progress: Picos,
}

impl AlarmQueue {
    pub fn new(ranks: u32) -> Self {
        Self {
            by_rank: vec![None; ranks as usize],
            by_time: BTreeSet::new(),
            busy: 0,
            last_progress: Picos::ZERO,
        }
    }

    #[inline]
    pub fn set(&mut self, rank: WorldRank, alarm: Option<RankAlarm>) {
        if let Some(old) = std::mem::replace(&mut self.by_rank[rank.index()], alarm) {
            self.by_time.remove(&(Picos(old.time), rank));
            self.busy -= usize::from(old.is_busy);
        }
        if let Some(new) = alarm {
            self.by_time.insert((Picos(new.time), rank));
            self.busy += usize::from(new.is_busy);
        }
    }

    #[inline]
    pub fn next(&self) -> Option<(Picos, WorldRank)> {
        self.by_time.first().copied()
    }
}

impl SimulationServer<'_> {
    /// For when no actor can go on before the next alarm. Returns false if there is none worth waiting for.
    pub(super) fn sound_alarm(&mut self) -> Result<bool, MainLoopExit> {
        let Some((time, rank)) = self.alarms.next() else { return Ok(false) };
        if time > self.engine.now() {
            // Nothing else is left to happen. Threads that only ever time out must not hide a deadlock.
            let is_hopeless = (time - self.alarms.last_progress).seconds() > PATIENCE.as_secs_f64();
            if is_hopeless && self.alarms.busy == 0 {
                return Ok(false);
            }
            self.engine.skip_to(time);
        }
        self.alarms.set(rank, None);
        self.ranks[rank.index()].has_alarm_turn = true;
        self.proceed(rank).map(|()| true)
    }
}
