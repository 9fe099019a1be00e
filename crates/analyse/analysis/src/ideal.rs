//! The split of the communication efficiency, which takes a replay on a network that takes no time.

use rankscope_engine::Machine;
use rankscope_format::{Nanos, Run};
use rankscope_replay::{Prediction, Replay, ReplayInput};

use crate::Analysis;
use crate::words::ratio;

/// The most calls that are replayed unasked.
pub const QUICK_CALLS: u64 = 2_000_000;

pub fn is_quick(run: &Run) -> bool {
    crate::timeline_calls(run) <= QUICK_CALLS
}

/// How long the run would take. `None` unless all of it replays. `progress` gets the share that is done, from 0 to 1.
pub fn duration(run: &Run, progress: &mut dyn FnMut(f64)) -> Option<Nanos> {
    (run.is_complete() && run.ranks.iter().all(|rank| rank.has_whole_timeline())).then_some(())?;
    let ideal = Replay::of(&Machine::ideal(run.world_size)).play(&ReplayInput::Run(run), progress);
    ideal.ok().filter(Prediction::is_complete).map(|ideal| ideal.duration)
}

/// The [`duration`], if that is quickly had.
pub(crate) fn quick_duration(run: &Run) -> Option<Nanos> {
    is_quick(run).then(|| duration(run, &mut |_| {}))?
}

/// Splits the communication efficiency by the run's ideal [`duration`].
pub fn split(Analysis { profile, efficiency, .. }: &mut Analysis, ideal: Option<Nanos>) {
    let Some(efficiency) = efficiency else { return };
    let paused = profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
    let transfer =
        |ideal| ratio(ideal - paused, profile.duration - paused).clamp(efficiency.communication, 1.0);
    efficiency.transfer = ideal.map(transfer);
}
