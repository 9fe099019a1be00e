//! From the state at the end of the passes to the results.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;

use rankscope_format::{Nanos, SiteId, WorldRank};
use rustc_hash::FxHashMap;

use crate::delay::{DelayBlame, DelayCost, ThreadHistories};
use crate::extrapolation::{extrapolate, extrapolate_past_budget, quotient};
use crate::forward_pass::ForwardPass;
use crate::history::{ActivityIndex, ActivityTimes};
use crate::matching::NoPartner;
use crate::output::EarliestList;
use crate::pending_calls::ThreadKey;
use crate::rank::RankReader;
use crate::{
    ClockAlignment, Coverage, CriticalPath, Delay, EpochUse, MatchingResults, PathShare, QueueStatistics,
    WaitAnalysis,
};

pub fn summarise(
    mut forward: ForwardPass,
    mut blame: DelayBlame,
    histories: &ThreadHistories,
    clocks: ClockAlignment,
) -> WaitAnalysis {
    let spent = ActivityTotals::of(&forward, histories);
    let mut trace = WaitAnalysis {
        coverage: coverage(&forward),
        clocks,
        matching: matching(&mut forward),
        critical_path: critical_path(&forward, &mut blame, &spent),
        delays: delays(&forward, histories, &blame, &spent),
        computing: computing(&forward, histories),
        epochs: epochs(&forward),
        ..WaitAnalysis::default()
    };
    let (run, skipped_calls) = (forward.pass.run, skipped_calls(&forward, histories));
    let mut uncovered = Vec::new();
    for shard in forward.shards {
        for (reader, queues) in shard.readers.into_iter().zip(shard.matcher.queues()) {
            uncovered.extend(
                reader.tracker.uncovered.iter().map(|(&site, &(_, calls))| ((reader.rank.rank, site), calls)),
            );
            let start = trace.polling.len();
            trace.polling.extend(reader.tracker.polling.into_values());
            trace.polling[start..].sort_unstable_by_key(|polling| polling.site);
            trace.waits.extend(reader.tracker.waits.into_rows(reader.rank.rank));
            if queues != QueueStatistics::default() {
                trace.matching.messages += queues.messages;
                trace.queues.push(QueueStatistics { rank: reader.rank.rank, ..queues });
            }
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

fn coverage(forward: &ForwardPass) -> Coverage {
    let pass = forward.pass;
    let ends = forward.readers().map(|reader| pass.align(reader.rank.clock, reader.rank.ended));
    let run_end = ends.fold(pass.origin, Nanos::max);
    let stretches = forward.tuning.stretches.map(|stretches| stretches.share);
    let mut coverage = Coverage { from: pass.origin, to: run_end, run_end, stretches, ..Coverage::default() };
    for reader in forward.readers() {
        coverage.events += reader.events - reader.user_marks;
        coverage.paused += reader.tracker.paused;
        if let Some((_, NoPartner::Hidden)) = reader.closed {
            let end = reader.tracker.lanes.iter().map(|lane| lane.end()).fold(pass.origin, Nanos::max);
            coverage.to = coverage.to.min(end);
            coverage.cut_short.push(reader.rank.rank);
        }
    }
    coverage
}

fn matching(forward: &mut ForwardPass) -> MatchingResults {
    let mut matching = MatchingResults::default();
    for shard in &mut forward.shards {
        for reader in &shard.readers {
            let pending = reader.tracker.unfinished(&mut shard.output);
            if !reader.rank.open_calls.is_empty() && reader.rank.matches_to_its_end() {
                matching.pending.extend(pending);
                matching.held_locks.extend(reader.tracker.held_locks());
            }
        }
        matching.collectives += shard.output.collectives;
        matching.not_covered += shard.output.not_covered;
        matching.clock_violations += shard.output.clock_violations;
    }
    matching.held_locks.sort_unstable();
    let shards = &mut forward.shards;
    (matching.unmatched, matching.unmatched_messages) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.output.unmatched)));
    (matching.unmatched_others, matching.unmatched_other_operations) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.output.unmatched_others)));
    (_, matching.mismatches) =
        EarliestList::merge(shards.iter_mut().map(|shard| take(&mut shard.output.mismatches)));
    matching
}

fn epochs(forward: &ForwardPass) -> Vec<EpochUse> {
    let mut by_site = BTreeMap::<SiteId, EpochUse>::new();
    for (&site, part) in forward.shards.iter().flat_map(|shard| &shard.output.epoch_use) {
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
    fn of(forward: &ForwardPass, histories: &ThreadHistories) -> Self {
        let (mut totals, mut profile) =
            (FxHashMap::default(), ActivityTimes::new(forward.pass.run.sites.len()));
        for reader in forward.readers() {
            add_whole_run(histories, reader, &mut profile);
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

fn add_analysed(histories: &ThreadHistories, reader: &RankReader, profile: &mut ActivityTimes) {
    for (thread, lane) in (0..).zip(&reader.tracker.lanes) {
        let history = histories.of(ThreadKey(reader.rank.rank, thread));
        history.add(histories.pass.origin, history.place(lane.end()), profile);
    }
    profile.take(ActivityIndex::inside(histories.pass.skipped_site()));
}

/// With the computing between stretches too.
fn add_whole_run(histories: &ThreadHistories, reader: &RankReader, profile: &mut ActivityTimes) {
    add_analysed(histories, reader, profile);
    for (site, &[before, _]) in reader.skipper.iter().flat_map(|skipper| skipper.skipped.iter()) {
        profile.add(ActivityIndex::before(site), before);
    }
}

fn computing(forward: &ForwardPass, histories: &ThreadHistories) -> Vec<(WorldRank, SiteId, Nanos)> {
    let (mut rows, mut profile) = (Vec::new(), ActivityTimes::new(forward.pass.run.sites.len()));
    for reader in forward.readers() {
        add_whole_run(histories, reader, &mut profile);
        let least = Nanos((reader.rank.ended - reader.rank.began).0 / 10_000);
        let times = profile.drain().filter(|&(slot, time)| slot.is_computing() && time > least);
        rows.extend(times.map(|(slot, time)| (reader.rank.rank, slot.activity().site(), time)));
    }
    rows.sort_unstable();
    rows
}

/// What [`extrapolate`] takes.
fn skipped_calls(
    forward: &ForwardPass,
    histories: &ThreadHistories,
) -> FxHashMap<(WorldRank, SiteId), [Nanos; 2]> {
    let (mut calls, mut profile) = (FxHashMap::default(), ActivityTimes::new(forward.pass.run.sites.len()));
    for (reader, skipper) in forward.readers().filter_map(|reader| Some((reader, reader.skipper.as_ref()?))) {
        add_analysed(histories, reader, &mut profile);
        for (site, &[_, inside]) in skipper.skipped.iter() {
            calls.insert((reader.rank.rank, site), [profile.take(ActivityIndex::inside(site)), inside]);
        }
        profile.drain().for_each(drop);
    }
    calls
}

fn critical_path(forward: &ForwardPass, blame: &mut DelayBlame, spent: &ActivityTotals) -> CriticalPath {
    let ranks = &forward.pass.run.ranks;
    let length = blame.path_by_rank.iter().copied().sum();
    let skipped = blame.path.take(ActivityIndex::inside(forward.pass.skipped_site()));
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

fn delays(
    forward: &ForwardPass,
    histories: &ThreadHistories,
    blame: &DelayBlame,
    spent: &ActivityTotals,
) -> Vec<Delay> {
    let (mut delays, mut profile) = (Vec::new(), ActivityTimes::new(forward.pass.run.sites.len()));
    for (reader, costs) in forward.readers().zip(&blame.costs) {
        add_whole_run(histories, reader, &mut profile);
        for (&slot, &DelayCost { short_term, long_term }) in costs {
            let (time, (total, ranks)) = (profile.take(slot), spent.get(slot));
            delays.push(Delay {
                rank: reader.rank.rank,
                activity: slot.activity(),
                short_term: Nanos(short_term.round() as i64),
                long_term: Nanos(long_term.round() as i64),
                time,
                others_time: (ranks > 1).then(|| Nanos(((total - i128::from(time.0)) / (ranks - 1)) as i64)),
            });
        }
        profile.drain().for_each(drop);
    }
    delays.retain(|delay| delay.cost() > Nanos::ZERO && delay.activity.site() != forward.pass.skipped_site());
    delays.sort_unstable_by_key(|delay| (Reverse(delay.cost()), delay.rank, delay.activity));
    delays
}
