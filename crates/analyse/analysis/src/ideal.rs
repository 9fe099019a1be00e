//! What replays on a network that takes no time add to an analysis: the split of the communication
//! efficiency, and the saving of each finding.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rankscope_engine::Machine;
use rankscope_format::{CallTotals, Nanos, SiteId, WorldRank};
use rankscope_replay::{Prediction, Replay, ReplayInput, WhatIf};
use rayon::prelude::*;

use crate::Analysis;
use crate::findings::{Finding, FindingKind, PredictedSaving};
use crate::words::ratio;

/// The most calls that are replayed unasked.
pub const QUICK_CALLS: u64 = 2_000_000;
/// The most findings that get a replay of their own.
const REPLAYED_FINDINGS: usize = 5;

type SiteTimes = BTreeMap<(WorldRank, SiteId), Nanos>;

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
    let (machine, waited) = (Machine::ideal(run.world_size), OnceLock::new());
    let duration = |change: WhatIf, progress: &mut dyn FnMut(f64)| {
        let prediction = Replay { change, ..Replay::of(&machine) }.play(&ReplayInput::Run(run), progress);
        prediction.ok().filter(Prediction::is_complete).map(|prediction| prediction.duration)
    };
    let mut trials = Vec::new();
    let ideal = rayon::in_place_scope(|scope| {
        let tried = analysis.findings.par_iter().take(REPLAYED_FINDINGS).map(|finding| {
            let (change, premise) = remedy(analysis, finding, &waited)?;
            Some((duration(change, &mut |_| {})?, premise))
        });
        scope.spawn(|_| trials = tried.collect());
        duration(WhatIf::None, progress)
    });
    let Some(ideal) = ideal else { return };

    if let Some(efficiency) = &mut analysis.efficiency {
        let paused = analysis.profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
        let transfer = ratio(ideal - paused, analysis.profile.duration - paused);
        efficiency.transfer = Some(transfer.clamp(efficiency.communication, 1.0));
    }
    let saving = |(finding, trial): (&Finding, Option<(Nanos, &'static str)>)| {
        let (changed, premise) = trial?;
        // The ideal replay lacks the cost of communication, which was put back, and has that of other calls.
        let time = match finding.charges.is_empty() {
            true => ideal - changed,
            false if changed != ideal => changed - ideal,
            false => {
                let sites =
                    sites_among(analysis, |site| finding.charges.iter().any(|charge| charge.0 == site));
                ideal - duration(WhatIf::Waive(sites), &mut |_| {})?
            }
        };
        Some(PredictedSaving { time: time.max(Nanos::ZERO), premise })
    };
    let savings: Vec<_> = analysis.findings.par_iter().zip(trials).map(saving).collect();
    analysis.findings.iter_mut().zip(savings).for_each(|(finding, saving)| finding.saving = saving);
}

/// In order, the sites whose merged site is `wanted`.
fn sites_among<Sites: FromIterator<SiteId>>(analysis: &Analysis, wanted: impl Fn(SiteId) -> bool) -> Sites {
    let sites = (0..analysis.run.sites.len() as u32).map(SiteId);
    sites.filter(|&site| wanted(analysis.places.merged(site))).collect()
}

/// `None` for polling, which is a way of waiting: blocking instead saves processor time, not the run's.
fn remedy(
    analysis: &Analysis,
    finding: &Finding,
    waited: &OnceLock<SiteTimes>,
) -> Option<(WhatIf, &'static str)> {
    const EVENED: &str = "with that work evened out";
    Some(match finding.kind {
        // One that comes from the totals names the site of the waiting, not that of the work.
        FindingKind::Imbalance if finding.worst.is_none() => (WhatIf::Balance, EVENED),
        FindingKind::Imbalance | FindingKind::WaitingChain => {
            (WhatIf::BalanceBefore(sites_among(analysis, |site| site == finding.site)), EVENED)
        }
        FindingKind::LockContention => (WhatIf::ShareLocks, "with shared locks"),
        FindingKind::TinyMessages | FindingKind::NeedlessSync | FindingKind::CostlyCalls => {
            let waited = waited.get_or_init(|| waiting_times(analysis));
            (WhatIf::Charge(own_times(analysis, finding, waited)), "without that cost")
        }
        FindingKind::Polling => return None,
    })
}

fn waiting_times(analysis: &Analysis) -> SiteTimes {
    let mut waited = SiteTimes::new();
    for wait in analysis.trace.iter().flat_map(|trace| &trace.waits) {
        *waited.entry((wait.rank, wait.site)).or_default() += wait.time;
    }
    waited
}

/// For each rank at each of the finding's sites: the mean time of a call, less its waiting.
fn own_times(analysis: &Analysis, finding: &Finding, waited: &SiteTimes) -> SiteTimes {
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
