//! What replays on a network that takes no time add to an analysis: the split of the communication
//! efficiency, and the saving of each finding.

use rankscope_engine::Machine;
use rankscope_format::{Nanos, SiteId};
use rankscope_replay::{Change, Input, Prediction, Replay};

use crate::Analysis;
use crate::findings::{Finding, Kind, Saving};
use crate::words::ratio;

/// The most calls that are replayed unasked. One replay of them takes about half a second.
pub const QUICK_CALLS: u64 = 2_000_000;
/// The most findings that get a replay of their own.
const REPLAYED_FINDINGS: usize = 3;

pub fn is_quick(analysis: &Analysis) -> bool {
    let failed_polls = analysis.profile.sites.iter().map(|site| site.failed_polls.count);
    failed_polls.fold(analysis.profile.call_count(), u64::saturating_sub) <= QUICK_CALLS
}

/// Changes nothing unless the whole run replays. `progress` gets the share that is done, from 0 to 1.
pub fn replay(analysis: &mut Analysis, progress: &mut dyn FnMut(f64)) {
    let run = analysis.run;
    if !run.is_complete() || !run.ranks.iter().all(|rank| rank.has_whole_timeline()) {
        return;
    }
    let changes: Vec<_> = analysis.findings.iter().map(|finding| remedy(analysis, finding)).collect();
    let replays =
        1 + changes.iter().filter(|(change, _)| *change != Change::None).take(REPLAYED_FINDINGS).count();
    let (machine, mut played) = (Machine::ideal(run.world_size), 0);
    let mut duration = |change| {
        played += 1;
        let mut progress = |done| progress(((played - 1) as f64 + done) / replays as f64);
        let replay = Some(Replay { change, ..Replay::of(&machine) }).filter(|_| played <= replays)?;
        replay
            .play(&Input::Run(run), &mut progress)
            .ok()
            .filter(Prediction::is_complete)
            .map(|it| it.duration)
    };
    let Some(ideal) = duration(Change::None) else { return };

    let real = analysis.profile.duration;
    if let Some(efficiency) = &mut analysis.efficiency {
        let paused = analysis.profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
        efficiency.transfer = Some(ratio(ideal - paused, real - paused).clamp(efficiency.communication, 1.0));
    }
    for (finding, (change, premise)) in analysis.findings.iter_mut().zip(changes) {
        let time =
            if change == Change::None { Some(real - ideal) } else { duration(change).map(|it| ideal - it) };
        finding.saving = time.map(|time| Saving { time: time.max(Nanos::ZERO), premise });
    }
}

fn remedy(analysis: &Analysis, finding: &Finding) -> (Change, &'static str) {
    const EVENED: &str = "with that work evened out";
    match finding.kind {
        // One that comes from the totals names the site of the waiting, not that of the work.
        Kind::Imbalance if finding.worst.is_none() => (Change::Balance, EVENED),
        Kind::Imbalance | Kind::WaitingChain => {
            let sites = (0..analysis.run.sites.len() as u32).map(SiteId);
            (
                Change::BalanceBefore(
                    sites.filter(|&site| analysis.places.merged(site) == finding.site).collect(),
                ),
                EVENED,
            )
        }
        Kind::LockContention => (Change::ShareLocks, "with shared locks"),
        Kind::TinyMessages | Kind::Polling | Kind::NeedlessSync | Kind::CostlyCalls => {
            (Change::None, "with no cost for any communication")
        }
    }
}
