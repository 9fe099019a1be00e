//! What replays on a network that takes no time add to an analysis: the split of the communication
//! efficiency, and the saving of each finding.

use std::collections::BTreeMap;

use rankscope_engine::Machine;
use rankscope_format::{CallTotals, Nanos, SiteId, WorldRank};
use rankscope_replay::{Change, Input, Prediction, Replay};
use rayon::prelude::*;

use crate::Analysis;
use crate::findings::{Finding, Kind, Saving};
use crate::words::ratio;

/// The most calls that are replayed unasked. One replay of them takes about half a second.
pub const QUICK_CALLS: u64 = 2_000_000;
/// The most findings that get a replay of their own.
const REPLAYED_FINDINGS: usize = 5;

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
    let findings = analysis.findings.iter().take(REPLAYED_FINDINGS);
    let remedies: Vec<_> = findings.map(|finding| remedy(analysis, finding)).collect();
    let machine = Machine::ideal(run.world_size);
    let duration = |change: &Change, progress: &mut dyn FnMut(f64)| {
        let prediction =
            Replay { change: change.clone(), ..Replay::of(&machine) }.play(&Input::Run(run), progress);
        prediction.ok().filter(Prediction::is_complete).map(|prediction| prediction.duration)
    };
    let mut durations: Vec<Option<Nanos>> = Vec::new();
    let ideal = rayon::in_place_scope(|scope| {
        let changed = remedies.par_iter().map(|remedy| duration(&remedy.as_ref()?.0, &mut |_| {}));
        scope.spawn(|_| durations = changed.collect());
        duration(&Change::None, progress)
    });
    let Some(ideal) = ideal else { return };

    if let Some(efficiency) = &mut analysis.efficiency {
        let paused = analysis.profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
        let transfer = ratio(ideal - paused, analysis.profile.duration - paused);
        efficiency.transfer = Some(transfer.clamp(efficiency.communication, 1.0));
    }
    for ((finding, remedy), changed) in analysis.findings.iter_mut().zip(remedies).zip(durations) {
        finding.saving = remedy.zip(changed).map(|((change, premise), changed)| {
            // The ideal replay lacks the cost of communication, which is put back, and has that of other calls.
            let is_undone = matches!(change, Change::Charge(_));
            let time = if is_undone { Nanos((changed - ideal).0.abs()) } else { ideal - changed };
            Saving { time: time.max(Nanos::ZERO), premise }
        });
    }
}

/// `None` for polling, which is a way of waiting: blocking instead saves processor time, not the run's.
fn remedy(analysis: &Analysis, finding: &Finding) -> Option<(Change, &'static str)> {
    const EVENED: &str = "with that work evened out";
    let sites =
        (0..analysis.run.sites.len() as u32).map(|id| (SiteId(id), analysis.places.merged(SiteId(id))));
    Some(match finding.kind {
        // One that comes from the totals names the site of the waiting, not that of the work.
        Kind::Imbalance if finding.worst.is_none() => (Change::Balance, EVENED),
        Kind::Imbalance | Kind::WaitingChain => {
            let same = sites.filter(|&(_, merged)| merged == finding.site).map(|(site, _)| site);
            (Change::BalanceBefore(same.collect()), EVENED)
        }
        Kind::LockContention => (Change::ShareLocks, "with shared locks"),
        Kind::TinyMessages | Kind::NeedlessSync | Kind::CostlyCalls => {
            (Change::Charge(own_times(analysis, finding)), "without that cost")
        }
        Kind::Polling => return None,
    })
}

/// For each rank at each of the finding's sites: the mean time of a call, less its waiting.
fn own_times(analysis: &Analysis, finding: &Finding) -> BTreeMap<(WorldRank, SiteId), Nanos> {
    let mut waited = BTreeMap::<_, Nanos>::new();
    for wait in analysis.trace.iter().flat_map(|trace| &trace.waits) {
        *waited.entry((wait.rank, wait.site)).or_default() += wait.time;
    }
    let calls = analysis
        .run
        .ranks
        .iter()
        .flat_map(|rank| rank.totals.sites.iter().map(|(&site, calls)| ((rank.rank, site), calls)));
    let mean = |(key, calls): ((WorldRank, SiteId), &CallTotals)| {
        let (_, share) = finding.charges.iter().find(|charge| charge.0 == analysis.places.merged(key.1))?;
        let own = calls.time - waited.get(&key).copied().unwrap_or_default();
        Some((key, Nanos::from_seconds(own.seconds() * share / calls.count as f64)))
    };
    calls.filter_map(mean).collect()
}
