//! Finding a program's loops from the rhythms of its call sites. Sites that recur during the same time are one loop.

use rankscope_format::{Nanos, SiteId};

use super::rhythm::{Landmark, SiteRhythm, bursts};
use super::{PeriodicCall, TimeLoop};
use crate::words::ratio;

/// A site with fewer calls in a row shows no loop.
const LEAST_CALLS: u64 = 5;
/// A loop with less of the run belongs to the phase around it.
const LEAST_SHARE: f64 = 0.01;
/// Into how many equal numbers of iterations a loop is cut to show its drift.
const DRIFT_STEPS: u64 = 10;

/// The calls of one rank from one site, with no long pause between them.
struct CallSeries<'a> {
    site: SiteId,
    rhythm: &'a SiteRhythm,
    calls: Vec<Landmark>,
}

impl CallSeries<'_> {
    fn first(&self) -> Nanos {
        self.calls[0].1
    }

    fn last(&self) -> Nanos {
        self.calls[self.calls.len() - 1].1
    }

    fn count(&self) -> u64 {
        self.calls[self.calls.len() - 1].0 - self.calls[0].0 + 1
    }

    fn period(&self) -> Nanos {
        Nanos((self.last() - self.first()).0 / (self.count() as i64 - 1).max(1))
    }

    /// When this `share` of its calls had returned.
    fn reached(&self, share: f64) -> Nanos {
        let number = self.calls[0].0 as f64 + share * (self.count() - 1) as f64;
        let after =
            self.calls.partition_point(|call| (call.0 as f64) < number).clamp(1, self.calls.len() - 1);
        let (early, late) = (self.calls[after - 1], self.calls[after]);
        early.1 + (late.1 - early.1).times((number - early.0 as f64) / (late.0 - early.0) as f64)
    }
}

/// The loops in order, each with its start and end. `ranks` has the rhythms of some ranks, by site.
pub fn find(ranks: &[&[SiteRhythm]], duration: Nanos) -> Vec<(Nanos, Nanos, TimeLoop)> {
    let sites = ranks.iter().flat_map(|rhythms| (0..).map(SiteId).zip(*rhythms));
    let whole: Vec<_> = sites
        .filter(|(_, rhythm)| rhythm.count > 0)
        .map(|(site, rhythm)| CallSeries { site, rhythm, calls: rhythm.landmarks() })
        .collect();
    let mut all = Vec::new();
    for series in &whole {
        all.extend(
            bursts(&series.calls).into_iter().map(|calls| CallSeries { calls: calls.to_vec(), ..*series }),
        );
    }
    let (mut recurring, single): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.count() >= LEAST_CALLS);
    recurring.sort_by_key(CallSeries::first);

    let (mut loops, mut rest, mut earliest) = (Vec::new(), &recurring[..], Nanos::ZERO);
    while let [first, ..] = rest {
        let (mut end, mut count) = (first.last(), 1);
        while let Some(next) = rest.get(count).filter(|next| next.first() <= end) {
            (end, count) = (end.max(next.last()), count + 1);
        }
        let members;
        (members, rest) = rest.split_at(count);
        let start = first.first();
        if ratio(end - start, duration) >= LEAST_SHARE {
            let (found, end) = describe(members, &whole, (start, end));
            // The first iteration began before its first call, though not before the last call of anything else.
            let before =
                single.iter().map(CallSeries::last).filter(|&last| last < start).fold(earliest, Nanos::max);
            loops.push(((start - found.iteration_times[0]).max(before).min(start), end, found));
            earliest = end;
        }
        earliest = earliest.max(end);
        rest = &rest[rest.partition_point(|it| it.first() < earliest)..];
    }
    loops
}

/// Also returns the loop's end, which a last checkpoint may move.
fn describe(
    members: &[CallSeries],
    whole: &[CallSeries],
    (start, mut end): (Nanos, Nanos),
) -> (TimeLoop, Nanos) {
    let length = |series: &CallSeries| series.last() - series.first();
    let longest = members.iter().map(length).max().unwrap_or_default();
    let lasting =
        members.iter().filter(|series| ratio(length(series), longest) >= 0.8 || length(series) == longest);
    let counts: Vec<_> =
        lasting.map(|it| (it.count().div_ceil(it.rhythm.calls_per_iteration()), it)).collect();
    // Most sites are passed once in each iteration. Those that are much rarer have no say.
    let most = counts.iter().map(|&(count, _)| count).max().unwrap_or(1);
    let votes = |count| counts.iter().filter(|&&(other, _)| other == count).count();
    let frequent = counts.iter().filter(|(count, _)| count * 8 >= most);
    let &(iterations, counter) =
        frequent.max_by_key(|&&(count, _)| (votes(count), count)).expect("one is the longest");

    let (steps, calls) = (DRIFT_STEPS.min(iterations - 1).max(1), counter.count() as f64);
    let per_step = (calls - 1.0) / steps as f64 * iterations as f64 / calls;
    let reached = |step| counter.reached(step as f64 / steps as f64);
    let iteration_times =
        (0..steps).map(|step| (reached(step + 1) - reached(step)).times(1.0 / per_step)).collect();

    let mut periodic = Vec::<PeriodicCall>::new();
    let last_iteration = end;
    for series in whole.iter().filter(|it| it.count() >= 2 && it.count() * 4 <= iterations) {
        let is_inside = series.first() >= start && series.last() < last_iteration + series.period();
        let is_spread = ratio(length(series) + series.period(), last_iteration - start) >= 0.6;
        if is_inside && is_spread && series.first() < last_iteration - series.period().divided(2) {
            end = end.max(series.last());
            let count = series.count().div_ceil(series.rhythm.calls_per_iteration());
            periodic.push(PeriodicCall { site: series.site, count, time: series.rhythm.time });
        }
    }
    periodic.retain(|call| ratio(call.time, end - start) >= LEAST_SHARE);
    periodic.sort_by_key(|call| (call.count, std::cmp::Reverse(call.time)));
    periodic.dedup_by_key(|call| call.count);
    (TimeLoop { iterations, counted_by: counter.site, iteration_times, periodic }, end)
}
