//! From the state at the end of the passes to the results.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;

use rankscope_format::{Nanos, SiteId, WorldRank};
use rustc_hash::FxHashMap;

use crate::delay::{DelayBlame, DelayCost};
use crate::extrapolation::{extrapolate, extrapolate_past_budget, quotient};
use crate::history::{ActivityIndex, ActivityTimes};
use crate::output::{EarliestList, ShardOutput};
use crate::pass_context::PassContext;
use crate::rank_sums::RankSums;
use crate::{
    Coverage, CriticalPath, Delay, EpochUse, MatchingResults, PathShare, QueueStatistics, WaitAnalysis,
};

/// `pass` has the whole run. `stretches` is the share of it that was analysed, unless that is all.
pub fn summarise(
    pass: &PassContext,
    (mut shards, mut ranks): (Vec<ShardOutput>, Vec<RankSums>),
    mut blame: DelayBlame,
    stretches: Option<f64>,
) -> WaitAnalysis {
    let spent = ActivityTotals::of(pass, &ranks);
    let mut trace = WaitAnalysis {
        coverage: Coverage { stretches, ..coverage(pass, &ranks) },
        matching: matching(&mut shards, &mut ranks),
        critical_path: critical_path(pass, &mut blame, &spent),
        delays: delays(pass, &ranks, &blame, &spent),
        computing: computing(pass, &ranks),
        epochs: epochs(&shards),
        ..WaitAnalysis::default()
    };
    let (run, skipped_calls, mut uncovered) = (pass.run, skipped_calls(pass, &ranks), Vec::new());
    for (sums, rank) in ranks.into_iter().zip(&run.ranks) {
        uncovered.extend(sums.uncovered.into_iter().map(|(site, calls)| ((rank.rank, site), calls)));
        trace.polling.extend(sums.polling);
        trace.waits.extend(sums.waits);
        if sums.queues != QueueStatistics::default() {
            trace.matching.messages += sums.queues.messages;
            trace.queues.push(QueueStatistics { rank: rank.rank, ..sums.queues });
        }
    }
    trace.unexplained = Nanos(blame.unexplained.round() as i64);
    if let Some(share) = trace.coverage.stretches {
        extrapolate(&mut trace, skipped_calls, share);
    }
    extrapolate_past_budget(&mut trace, run, &uncovered.into_iter().collect());
    // The costliest delay absorbs the rounding of the others, so that the sum is exact.
    let rounding = trace.waiting() - trace.unexplained - trace.delays.iter().map(Delay::cost).sum();
    match trace.delays.first_mut() {
        Some(delay) if delay.short_term >= delay.long_term => delay.short_term += rounding,
        Some(delay) => delay.long_term += rounding,
        None => trace.unexplained += rounding,
    }
    trace
}

fn coverage(pass: &PassContext, ranks: &[RankSums]) -> Coverage {
    let run_end =
        pass.run.ranks.iter().map(|rank| pass.align(rank.clock, rank.ended)).fold(pass.origin, Nanos::max);
    let mut coverage = Coverage { from: pass.origin, to: run_end, run_end, ..Coverage::default() };
    for (sums, rank) in ranks.iter().zip(&pass.ranks) {
        coverage.events += sums.events;
        coverage.paused += sums.paused;
        if let Some(end) = sums.cut_short {
            coverage.to = coverage.to.min(end);
            coverage.cut_short.push(rank.rank);
        }
    }
    coverage
}

fn matching(shards: &mut [ShardOutput], ranks: &mut [RankSums]) -> MatchingResults {
    let mut matching = MatchingResults::default();
    for rank in ranks {
        matching.pending.append(&mut rank.pending);
        matching.held_locks.append(&mut rank.held_locks);
    }
    for shard in &*shards {
        matching.collectives += shard.collectives;
        matching.not_covered += shard.not_covered;
        matching.clock_violations += shard.clock_violations;
    }
    matching.held_locks.sort_unstable();
    (matching.unmatched, matching.unmatched_messages) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.unmatched)));
    (matching.unmatched_others, matching.unmatched_other_operations) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.unmatched_others)));
    (_, matching.mismatches) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.mismatches)));
    matching
}

fn epochs(shards: &[ShardOutput]) -> Vec<EpochUse> {
    let mut by_site = BTreeMap::<SiteId, EpochUse>::new();
    for (&site, part) in shards.iter().flat_map(|shard| &shard.epoch_use) {
        let total = by_site.entry(site).or_insert(EpochUse { site, ..EpochUse::default() });
        total.epochs += part.epochs;
        total.empty += part.empty;
        total.empty_time += part.empty_time;
    }
    by_site.into_values().collect()
}

/// For each activity, the time of all ranks in it and how many of them have it.
struct ActivityTotals(FxHashMap<ActivityIndex, (i128, i128)>);

impl ActivityTotals {
    fn of(pass: &PassContext, ranks: &[RankSums]) -> Self {
        let (mut totals, mut profile) = (FxHashMap::default(), ActivityTimes::new(pass.run.sites.len()));
        for rank in ranks {
            rank.add_whole_run(&mut profile);
            for (slot, time) in profile.drain() {
                let total: &mut (i128, i128) = totals.entry(slot).or_default();
                *total = (total.0 + i128::from(time.0), total.1 + 1);
            }
        }
        Self(totals)
    }

    fn get(&self, slot: ActivityIndex) -> (i128, i128) {
        self.0.get(&slot).copied().unwrap_or_default()
    }
}

fn computing(pass: &PassContext, ranks: &[RankSums]) -> Vec<(WorldRank, SiteId, Nanos)> {
    let (mut rows, mut profile) = (Vec::new(), ActivityTimes::new(pass.run.sites.len()));
    for (sums, rank) in ranks.iter().zip(&pass.run.ranks) {
        sums.add_whole_run(&mut profile);
        let least = Nanos((rank.ended - rank.began).0 / 10_000);
        let times = profile.drain().filter(|&(slot, time)| slot.is_computing() && time > least);
        rows.extend(times.map(|(slot, time)| (rank.rank, slot.activity().site(), time)));
    }
    rows.sort_unstable();
    rows
}

/// What [`extrapolate`] takes.
fn skipped_calls(pass: &PassContext, ranks: &[RankSums]) -> FxHashMap<(WorldRank, SiteId), [Nanos; 2]> {
    let (mut calls, mut profile) = (FxHashMap::default(), ActivityTimes::new(pass.run.sites.len()));
    for (sums, rank) in ranks.iter().zip(&pass.ranks).filter(|(sums, _)| !sums.skipped.is_empty()) {
        sums.add_whole_run(&mut profile);
        for &(site, [_, inside]) in &sums.skipped {
            calls.insert((rank.rank, site), [profile.take(ActivityIndex::inside(site)), inside]);
        }
        profile.drain().for_each(drop);
    }
    calls
}

fn critical_path(pass: &PassContext, blame: &mut DelayBlame, spent: &ActivityTotals) -> CriticalPath {
    let ranks = &pass.run.ranks;
    let length = blame.path_by_rank.iter().copied().sum();
    let skipped = blame.path.take(ActivityIndex::inside(pass.skipped_site()));
    let shares = blame.path.drain().map(|(slot, time)| {
        let time = time + time.times(quotient(length, length - skipped) - 1.0);
        let mean = Nanos((spent.get(slot).0 / ranks.len() as i128) as i64);
        PathShare { activity: slot.activity(), time, imbalance: (time - mean).max(Nanos::ZERO) }
    });
    let mut by_activity: Vec<_> = shares.collect();
    by_activity.sort_unstable_by_key(|share| (Reverse(share.time), share.activity));
    let by_rank = ranks.iter().map(|rank| rank.rank).zip(blame.path_by_rank.iter().copied());
    CriticalPath { length, by_rank: by_rank.filter(|&(_, time)| time > Nanos::ZERO).collect(), by_activity }
}

fn delays(pass: &PassContext, ranks: &[RankSums], blame: &DelayBlame, spent: &ActivityTotals) -> Vec<Delay> {
    let (mut delays, mut profile) = (Vec::new(), ActivityTimes::new(pass.run.sites.len()));
    for ((sums, rank), costs) in ranks.iter().zip(&pass.ranks).zip(&blame.costs) {
        sums.add_whole_run(&mut profile);
        for (&slot, &DelayCost { short_term, long_term }) in costs {
            let (time, (total, ranks)) = (profile.take(slot), spent.get(slot));
            delays.push(Delay {
                rank: rank.rank,
                activity: slot.activity(),
                short_term: Nanos(short_term.round() as i64),
                long_term: Nanos(long_term.round() as i64),
                time,
                others_time: (ranks > 1).then(|| Nanos(((total - i128::from(time.0)) / (ranks - 1)) as i64)),
            });
        }
        profile.drain().for_each(drop);
    }
    delays.retain(|delay| delay.cost() > Nanos::ZERO && delay.activity.site() != pass.skipped_site());
    delays.sort_unstable_by_key(|delay| (Reverse(delay.cost()), delay.rank, delay.activity));
    delays
}
