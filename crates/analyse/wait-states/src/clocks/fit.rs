//! Choosing each clock's offset and drift within its bounds.
//!
//! Each pair of clocks is fitted alone; the best-known pairs carry the corrections from clock 0 to the
//! others; and then any bound that is still broken pushes its two clocks apart.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankscope_format::Nanos;

use super::ClockCorrection;
use super::bounds::{ClockPairBounds, OneWayBounds};

/// No two working clocks drift apart faster.
const STEEPEST: f64 = 1e-3;
/// In nanoseconds: what a bound from a call that waited is taken to be off by, at most.
const LATENCY: f64 = 20_000.0;
/// Calls that last longer than this on average were waiting.
const WAITING: f64 = 100_000.0;
/// How many points the mending of broken bounds may look at.
const MENDING_EFFORT: usize = 50_000_000;

#[derive(Clone, Copy, Default)]
struct ClockLine {
    offset: f64,
    slope: f64,
}

impl ClockLine {
    fn at(self, moment: f64) -> f64 {
        self.offset + self.slope * moment
    }

    /// The correction that undoes this one.
    fn inverse(self) -> Self {
        Self { offset: -self.offset / (1.0 + self.slope), slope: -self.slope / (1.0 + self.slope) }
    }

    /// This correction followed by `next`.
    fn then(self, next: Self) -> Self {
        Self {
            offset: self.offset + next.at(self.offset),
            slope: self.slope + next.slope * (1.0 + self.slope),
        }
    }
}

/// Takes one clock's readings to another's.
#[derive(Clone, Copy)]
struct FittedClock {
    line: ClockLine,
    uncertainty: Option<f64>,
    /// What the error is likely to be, for choosing between pairs.
    doubt: f64,
}

pub fn fit(clocks: usize, directions: &ClockPairBounds) -> Vec<ClockCorrection> {
    let mut neighbours = vec![Vec::new(); clocks];
    for (&(cause, effect), forward) in directions {
        let backward = directions.get(&(effect, cause));
        if cause < effect || backward.is_none() {
            let fitted =
                backward.map_or_else(|| fit_one_way(forward), |backward| fit_both_ways(forward, backward));

            neighbours[cause].push((effect, fitted));
            neighbours[effect].push((cause, FittedClock { line: fitted.line.inverse(), ..fitted }));
        }
    }
    let mut fitted = spread(&neighbours);
    mend(&mut fitted, directions);

    let corrections = fitted.iter().map(|each| ClockCorrection {
        offset: Nanos(each.line.offset.round() as i64),
        drift: each.line.slope.clamp(-0.5, 0.5),
        uncertainty: each.uncertainty.map(|uncertainty| Nanos(uncertainty.ceil() as i64)),
    });
    corrections.collect()
}

/// The least offset that a line of this slope needs to respect all bounds.
fn least_offset(direction: &OneWayBounds, slope: f64) -> f64 {
    direction.points.iter().map(|point| point.least as f64 - slope * point.at as f64).fold(f64::MIN, f64::max)
}

/// How high that line lies where the evidence is centred. The lower it is, the better the slope fits.
fn height(direction: &OneWayBounds, slope: f64) -> f64 {
    least_offset(direction, slope) + slope * direction.mean_moment()
}

/// The slope at which a convex cost is least. A small cost on the slope itself makes it 0 where the
/// evidence leaves it open, or is so brief that the noise of latencies would decide.
fn best_slope(cost: impl Fn(f64) -> f64) -> f64 {
    cheapest_slope(|slope| cost(slope) + slope.abs() * LATENCY / STEEPEST / 20.0)
}

fn cheapest_slope(cost: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-STEEPEST, STEEPEST);
    for _ in 0..60 {
        let third = (high - low) / 3.0;
        if cost(low + third) <= cost(high - third) { high -= third } else { low += third }
    }
    (low + high) / 2.0
}

/// Where one host always comes late, only the other's bounds are tight, and the middle between the two
/// would halve every wait. So the line keeps close to the side whose calls lasted longer.
fn fit_both_ways(forward: &OneWayBounds, backward: &OneWayBounds) -> FittedClock {
    let weight = |direction: &OneWayBounds| direction.typical_length() + LATENCY;
    let tightness = weight(forward) / (weight(forward) + weight(backward));
    let range = |slope: f64| {
        let slope_back = ClockLine { offset: 0.0, slope }.inverse().slope;
        let back = ClockLine { offset: least_offset(backward, slope_back), slope: slope_back };
        (least_offset(forward, slope), back.inverse().offset)
    };
    let breach = |slope: f64| {
        let (low, high) = range(slope);
        1e3 * (low - high).max(0.0)
    };
    let slope = best_slope(|slope| {
        tightness * height(forward, slope) + (1.0 - tightness) * height(backward, -slope) + breach(slope)
    });
    let (low, high) = range(slope);
    let width = (high - low).abs();
    let share = tightness.min(1.0 - tightness);
    let margin = (width * 2.0 * share * share).max(LATENCY).min(width / 2.0).copysign(high - low);
    let offset = if tightness >= 0.5 { low + margin } else { high - margin };
    let line = ClockLine { offset, slope };

    // The lines that respect all bounds stray furthest from this one where the evidence begins or ends.
    let ends = [forward, backward].map(|each| [each.points.first(), each.points.last()]);
    let strays = ends.into_iter().flatten().flatten().flat_map(|point| {
        let moment = point.at as f64;
        let lowest = |slope: f64| range(slope).0 + slope * moment;
        let highest = |slope: f64| range(slope).1 + slope * moment;
        let low = lowest(cheapest_slope(|slope| lowest(slope) + breach(slope)));
        let high = highest(cheapest_slope(|slope| breach(slope) - highest(slope)));
        [low, high].map(|bound| (bound - line.at(moment)).abs())
    });
    FittedClock { line, uncertainty: Some(strays.fold(0.0, f64::max)), doubt: margin.abs() }
}

/// Calls that waited end just after their cause begins. Of others, nothing says by how much, and the
/// clocks are moved only if they must be.
fn fit_one_way(forward: &OneWayBounds) -> FittedClock {
    let tight = forward.typical_length() > WAITING || least_offset(forward, 0.0) > 0.0;
    let slope = best_slope(|slope| height(forward, slope));
    let line = if tight {
        ClockLine { offset: least_offset(forward, slope) + 2.0, slope }
    } else {
        ClockLine::default()
    };
    FittedClock { line, uncertainty: None, doubt: if tight { WAITING } else { 1e12 } }
}

/// Reaches each clock over the path of least doubt. Clocks that nothing links to clock 0 stay as they are.
fn spread(neighbours: &[Vec<(usize, FittedClock)>]) -> Vec<FittedClock> {
    let start = |clock| FittedClock {
        line: ClockLine::default(),
        uncertainty: (clock == 0).then_some(0.0),
        doubt: 0.0,
    };
    let mut best: Vec<Option<FittedClock>> = vec![None; neighbours.len()];
    let mut reached = vec![false; neighbours.len()];
    for root in 0..neighbours.len() {
        best[root].get_or_insert(start(root));
        let mut queue = BinaryHeap::from([(Reverse(0), root)]);
        while let Some((_, clock)) = queue.pop() {
            let Some(here) = best[clock].filter(|_| !std::mem::replace(&mut reached[clock], true)) else {
                continue;
            };
            for &(next, step) in &neighbours[clock] {
                let doubt = here.doubt + step.doubt;
                if !reached[next] && best[next].is_none_or(|known| doubt < known.doubt) {
                    let line = step.line.then(here.line);
                    let uncertainty = here.uncertainty.zip(step.uncertainty).map(|(sum, more)| sum + more);
                    best[next] = Some(FittedClock { line, uncertainty, doubt });
                    queue.push((Reverse(doubt as u64), next));
                }
            }
        }
    }
    best.into_iter().flatten().collect()
}

/// Projects the corrections onto each broken bound in turn, which converges if any lines respect them all.
/// If none do, as when a clock's rate changes, the state with the smallest worst violation is kept.
fn mend(fitted: &mut [FittedClock], directions: &ClockPairBounds) {
    /// Covers the rounding to whole nanoseconds.
    const SLACK: f64 = 4.0;
    let moments = || directions.values().flat_map(|direction| &direction.points).map(|point| point.at as f64);
    let (first, last) = (moments().fold(f64::MAX, f64::min), moments().fold(f64::MIN, f64::max));
    let (centre, radius) = ((first + last) / 2.0, ((last - first) / 2.0).max(LATENCY / STEEPEST));
    let bounds = || {
        directions.iter().flat_map(|(&key, direction)| direction.points.iter().map(move |point| (key, point)))
    };
    let shortfall = |lines: &[ClockLine], (cause, effect): (usize, usize), at: f64, least: f64| {
        least + lines[cause].at(at + least) - lines[effect].at(at) + SLACK
    };
    let mut lines: Vec<_> = fitted.iter().map(|each| each.line).collect();
    let (mut best, mut least_worst) = (lines.clone(), f64::MAX);
    for _ in 0..(MENDING_EFFORT / moments().count().max(1)).clamp(10, 10_000) {
        let shortfalls =
            bounds().map(|(key, point)| shortfall(&lines, key, point.at as f64, point.least as f64));
        let worst = shortfalls.fold(0.0, f64::max);
        if worst < least_worst {
            (best, least_worst) = (lines.clone(), worst);
        }
        if worst < SLACK / 2.0 {
            break;
        }
        for (key, point) in bounds() {
            let lever = (point.at as f64 - centre) / radius;
            let push = 0.75 * shortfall(&lines, key, point.at as f64, point.least as f64).max(0.0)
                / (1.0 + lever * lever);
            for (clock, push) in [(key.0, -push), (key.1, push)] {
                lines[clock].slope += push * lever / radius;
                lines[clock].offset += push * (1.0 - lever * centre / radius);
            }
        }
    }
    for (each, line) in fitted.iter_mut().zip(&best).skip(1) {
        let line = line.then(best[0].inverse());
        let moved = [first, last].map(|moment| (line.at(moment) - each.line.at(moment)).abs());
        if !directions.is_empty() {
            each.uncertainty = each.uncertainty.map(|sum| sum + moved[0].max(moved[1]) + least_worst);
        }
        each.line = line;
    }
}
