//! From the waits in some stretches of a run to estimates for the whole.
//!
//! Each rank's time at each site is known for the whole run. Its share of waiting is taken to be that in the stretches.

use rankscope_format::{Nanos, SiteId, WorldRank};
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
