//! From the waits in some stretches of a run to estimates for the whole.
//!
//! Each rank's time at each site is known for the whole run. Its share of waiting is taken to be that in the stretches.

use rankscope_format::{CallTotals, Nanos, Op, Rank, Run, SiteId, TimelineEnd, WorldRank};
use rustc_hash::FxHashMap;

use crate::{Delay, WaitAnalysis};

pub fn quotient(whole: Nanos, part: Nanos) -> f64 {
    if part > Nanos::ZERO { whole.0 as f64 / part.0 as f64 } else { 1.0 }
}

/// `calls` has, for each rank and site, the time in the stretches' calls that was no waiting, and that of the other calls.
pub fn extrapolate(
    trace: &mut WaitAnalysis,
    mut calls: FxHashMap<(WorldRank, SiteId), [Nanos; 2]>,
    share: f64,
) {
    trace.waits.iter().for_each(|wait| calls.entry((wait.rank, wait.site)).or_default()[0] += wait.time);
    let (mut by_cause, seen) = (FxHashMap::<_, [Nanos; 2]>::default(), trace.waiting());
    for wait in &mut trace.waits {
        let [in_stretches, skipped] = calls[&(wait.rank, wait.site)];
        let (factor, [before, after]) =
            (quotient(in_stretches + skipped, in_stretches), by_cause.entry(wait.cause).or_default());
        *before += wait.time;
        (wait.time, wait.count) = (wait.time.times(factor), (wait.count as f64 * factor) as u64);
        *after += wait.time;
    }
    let overall = quotient(trace.waiting(), seen);
    let scale = |delay: &mut Delay, factor| {
        [&mut delay.short_term, &mut delay.long_term].into_iter().for_each(|cost| *cost = cost.times(factor))
    };
    for delay in &mut trace.delays {
        let caused = by_cause.get(&Some((delay.rank, delay.activity.site())));
        scale(delay, caused.map_or(overall, |&[before, after]| quotient(after, before)));
    }
    trace.unexplained = trace.unexplained.times(overall);
    let rest = quotient(trace.waiting() - trace.unexplained, trace.delays.iter().map(Delay::cost).sum());
    trace.delays.iter_mut().for_each(|delay| scale(delay, rest));
    trace.delays.sort_by_key(|delay| std::cmp::Reverse(delay.cost()));
    for used in &mut trace.epochs {
        [used.epochs, used.empty] = [used.epochs, used.empty].map(|count| (count as f64 / share) as u64);
        used.empty_time = used.empty_time.times(1.0 / share);
    }
}

/// For timelines that have dropped calls or stopped. A call's own time, without waiting, changes little over a run, so
/// what a site's totals have beyond that is waiting. `uncovered` has the calls whose partners are in no timeline.
pub fn extrapolate_past_budget(
    trace: &mut WaitAnalysis,
    run: &Run,
    uncovered: &FxHashMap<(WorldRank, SiteId), CallTotals>,
) {
    let kept_share = |rank: &Rank| {
        let stop =
            rank.timeline_end.filter(|(why, _)| matches!(why, TimelineEnd::Budget | TimelineEnd::HugeCall));
        let lacking =
            rank.dropped.iter().map(|&(from, to)| to - from).chain(stop.map(|(_, at)| rank.ended - at));
        let (lacking, whole) = (lacking.sum::<Nanos>().max(Nanos::ZERO), rank.ended - rank.began);
        quotient(whole - lacking, whole).clamp(1e-9, 1.0)
    };
    let share = run.ranks.iter().map(kept_share).fold(1.0, f64::min);
    if share == 1.0 {
        return;
    }
    let mut waited = FxHashMap::<_, Nanos>::default();
    trace.waits.iter().for_each(|wait| *waited.entry((wait.rank, wait.site)).or_default() += wait.time);
    let mut calls = FxHashMap::default();
    for rank in &run.ranks {
        let mut dropped = FxHashMap::<_, Vec<_>>::default();
        let kept = run.tally(rank, |event| {
            for op in event.ops.iter().filter(|_| event.is_dropped()) {
                let Op::Dropped { site, count, time } = *op else { break };
                dropped.entry(site).or_default().push((count, time));
            }
            !event.is_dropped()
        });
        let Ok(kept) = kept else { return };
        for (&site, whole) in &rank.totals.sites {
            let key = (rank.rank, site);
            let (Some(&waited), Some(kept)) = (waited.get(&key), kept.sites.get(&site)) else { continue };
            let uncovered = uncovered.get(&key).copied().unwrap_or_default();
            let (count, time) =
                (kept.count.saturating_sub(uncovered.count).max(1), kept.time - uncovered.time);
            let gaps = dropped.remove(&site).unwrap_or_default();
            let rest = (whole.count.saturating_sub(count), whole.time - time);
            let rest = gaps.iter().fold(rest, |rest, gap| (rest.0.saturating_sub(gap.0), rest.1 - gap.1));
            // One kept call that lost its core can double their mean. The mean of more calls, waiting included, bounds it.
            let larger =
                gaps.iter().filter(|gap| gap.0 >= count).map(|&(calls, time)| time.0 as f64 / calls as f64);
            let each = larger.fold((time - waited).0.max(0) as f64 / count as f64, f64::min);
            let own = |calls: u64| Nanos((each * calls as f64) as i64);
            let unseen = match rank.totals.failed_polls.contains_key(&site) {
                true => waited.times(quotient(whole.time, time)) - waited,
                false => gaps
                    .into_iter()
                    .chain([rest])
                    .map(|(calls, time)| (time - own(calls)).max(Nanos::ZERO))
                    .sum(),
            };
            calls.insert(key, [Nanos::ZERO, unseen.max(Nanos::ZERO)]);
        }
    }
    extrapolate(trace, calls, share);
    trace.coverage.within_budget = Some(share);

    let factor_of = |rank| 1.0 / run.rank(rank).map_or(1.0, kept_share);
    trace.computing.iter_mut().for_each(|(rank, _, time)| *time = time.times(factor_of(*rank)));
    for delay in &mut trace.delays {
        let factor = factor_of(delay.rank);
        (delay.time, delay.others_time) =
            (delay.time.times(factor), delay.others_time.map(|it| it.times(factor)));
    }
    for work in &mut trace.late_work {
        let times = [&mut work.late, &mut work.waiting]
            .into_iter()
            .chain(work.counterparts.iter_mut().map(|it| &mut it.1));
        let sampled = work.stacks.iter_mut().flat_map(|(_, sides)| sides).flat_map(|side| &mut side.0);
        times.chain(sampled).for_each(|time| *time = time.times(1.0 / share));
    }
}
