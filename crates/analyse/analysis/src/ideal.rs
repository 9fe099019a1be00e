//! The split of the communication efficiency, which takes a replay on a network that takes no time.

use rankscope_engine::Machine;
use rankscope_replay::{Prediction, Replay, ReplayInput};

use crate::Analysis;
use crate::words::ratio;

/// The most calls that are replayed unasked.
pub const QUICK_CALLS: u64 = 2_000_000;

pub fn is_quick(analysis: &Analysis) -> bool {
    crate::timeline_calls(analysis.run) <= QUICK_CALLS
}

/// Changes nothing unless the whole run replays. `progress` gets the share that is done, from 0 to 1.
pub fn replay(Analysis { run, profile, efficiency, .. }: &mut Analysis, progress: &mut dyn FnMut(f64)) {
    let is_whole = run.is_complete() && run.ranks.iter().all(|rank| rank.has_whole_timeline());
    let Some(efficiency) = efficiency.as_mut().filter(|_| is_whole) else { return };
    let ideal = Replay::of(&Machine::ideal(run.world_size)).play(&ReplayInput::Run(run), progress);
    let paused = profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
    let transfer = |ideal: Prediction| {
        ratio(ideal.duration - paused, profile.duration - paused).clamp(efficiency.communication, 1.0)
    };
    efficiency.transfer = ideal.ok().filter(Prediction::is_complete).map(transfer);
}
