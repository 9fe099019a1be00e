//! From the waits in some stretches of a run to estimates for the whole.
//!
//! Each rank's time at each site is known for the whole run. Its share of waiting is taken to be that in the stretches.

use rankscope_format::{Nanos, Rank, Run, SiteId, TimelineEnd, WorldRank};
use rustc_hash::{FxHashMap, FxHashSet};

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

/// Where a timeline has stopped, as at its budget, the time before that is the one stretch.
pub fn extrapolate_past_stop(trace: &mut WaitAnalysis, run: &Run) {
    let corrections = trace.clocks.corrections.clone();
    let align = |rank: &Rank, moment| corrections[rank.clock].apply(moment);
    let stop_of = |rank: &Rank| match rank.timeline_end? {
        (TimelineEnd::Budget | TimelineEnd::HugeCall, at) => Some(align(rank, at)),
        (TimelineEnd::TotalsOnly | TimelineEnd::Paused, _) => None,
    };
    let (from, run_end) = (trace.coverage.from, trace.coverage.run_end);
    let Some(stop) = run.ranks.iter().filter_map(stop_of).min().filter(|&stop| from < stop && stop < run_end)
    else {
        return;
    };
    let waits_later: FxHashSet<_> =
        trace.waits.iter().filter(|it| it.worst_at > stop).map(|it| it.rank).collect();
    let mut calls = FxHashMap::default();
    for rank in &run.ranks {
        // Ranks whose timelines both go on have waits after the stop.
        let until = if waits_later.contains(&rank.rank) { run_end } else { stop };
        let Ok(seen) = run.tally(rank, |event| align(rank, event.enter) <= until) else { return };
        for (&site, whole) in &rank.totals.sites {
            let seen = seen.sites.get(&site).map_or(Nanos::ZERO, |seen| seen.time);
            calls.insert((rank.rank, site), [seen, (whole.time - seen).max(Nanos::ZERO)]);
        }
    }
    trace
        .waits
        .iter()
        .for_each(|wait| _ = calls.get_mut(&(wait.rank, wait.site)).map(|[seen, _]| *seen -= wait.time));
    calls.values_mut().for_each(|[seen, _]| *seen = (*seen).max(Nanos::ZERO));
    let share = 1.0 / quotient(run_end - from, stop - from);
    extrapolate(trace, calls, share);
    trace.coverage.before_stop = Some(share);

    let factor_of = |rank| {
        let stop = run.rank(rank).and_then(stop_of).unwrap_or(run_end);
        quotient(run_end - from, stop.min(run_end) - from)
    };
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
