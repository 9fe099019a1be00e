//! What the order of causes and effects says about pairs of clocks.

use std::collections::BTreeMap;

use rankscope_format::Nanos;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::TimedCall;
use crate::pass_context::PassContext;

/// How many pairs one shard keeps. Past this it takes a new pair only to link a clock that has few.
const PAIRS: usize = 1 << 12;
const LEAST_PAIRS_OF_CLOCK: usize = 8;

/// At the moment `at`, the effect's clock needs a correction of at least `least` more than the cause's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClockBound {
    pub at: i64,
    pub least: i64,
}

/// The evidence from causes on one clock with effects on another.
#[derive(Default, Serialize, Deserialize)]
pub struct OneWayBounds {
    /// A line above their upper hull is above them all, so no others are kept for long.
    pub points: Vec<ClockBound>,
    hull_len: usize,
    count: f64,
    sum_of_moments: f64,
    /// Of the effects that had one possible cause: their number, and the sum of their calls' lengths.
    single: f64,
    sum_of_lengths: f64,
    /// The shortest call of the others. A long one may have waited for a rank on its own host.
    shortest: Option<Nanos>,
}

impl OneWayBounds {
    pub fn mean_moment(&self) -> f64 {
        self.sum_of_moments / self.count
    }

    /// Calls that last long were waiting for their cause, and so end soon after it: their bounds are tight.
    pub fn typical_length(&self) -> f64 {
        (self.sum_of_lengths / self.single.max(1.0)).max(self.shortest.unwrap_or_default().0 as f64)
    }

    fn keep_hull(&mut self) {
        self.points.sort();
        let mut len = 0;
        for index in 0..self.points.len() {
            let next = self.points[index];
            while let [.., first, middle] = self.points[..len] {
                let product = |a: ClockBound, b: ClockBound| {
                    i128::from(a.at - first.at) * i128::from(b.least - first.least)
                };
                if product(middle, next) < product(next, middle) {
                    break;
                }
                len -= 1;
            }
            self.points[len] = next;
            len += 1;
        }
        self.points.truncate(len);
        self.hull_len = len;
    }
}

/// By the cause's clock and the effect's.
pub type ClockPairBounds = BTreeMap<(usize, usize), OneWayBounds>;

#[derive(Default, Serialize, Deserialize)]
pub struct ClockEvidence {
    directions: FxHashMap<(usize, usize), OneWayBounds>,
    /// For each clock, how many directions it is the cause of, and how many the effect.
    degrees: FxHashMap<usize, [usize; 2]>,
}

impl ClockEvidence {
    /// `effect` could not have returned at `exit` had `cause` not begun. It may have needed other calls too, `among_many`.
    pub fn add(
        &mut self,
        pass: &PassContext,
        cause: TimedCall,
        effect: TimedCall,
        exit: Nanos,
        among_many: bool,
    ) {
        let key = (pass.clock_of(cause.rank), pass.clock_of(effect.rank));
        if key.0 == key.1 || !self.directions.contains_key(&key) && !self.admit(key) {
            return;
        }
        let direction = self.directions.entry(key).or_default();
        direction.count += 1.0;
        direction.sum_of_moments += exit.0 as f64;
        let length = exit - effect.enter;
        if among_many {
            direction.shortest = Some(direction.shortest.map_or(length, |shortest| shortest.min(length)));
        } else {
            direction.single += 1.0;
            direction.sum_of_lengths += length.0 as f64;
        }
        direction.points.push(ClockBound { at: exit.0, least: (cause.enter - exit).0 });
        if direction.points.len() >= 2 * direction.hull_len + 16 {
            direction.keep_hull();
        }
    }

    fn admit(&mut self, (cause, effect): (usize, usize)) -> bool {
        let ends = [(cause, 0), (effect, 1)];
        let lonely = |&(clock, end): &(usize, usize)| {
            self.degrees.get(&clock).is_none_or(|degrees| degrees[end] < LEAST_PAIRS_OF_CLOCK)
        };
        let admitted = self.directions.len() < PAIRS || ends.iter().any(lonely);
        if admitted {
            ends.into_iter().for_each(|(clock, end)| self.degrees.entry(clock).or_default()[end] += 1);
        }
        admitted
    }

    pub fn merge(parts: impl Iterator<Item = Self>) -> ClockPairBounds {
        let mut directions = ClockPairBounds::new();
        for (key, part) in parts.flat_map(|part| part.directions) {
            let direction = directions.entry(key).or_default();
            direction.count += part.count;
            direction.sum_of_moments += part.sum_of_moments;
            direction.single += part.single;
            direction.sum_of_lengths += part.sum_of_lengths;
            direction.shortest = direction.shortest.into_iter().chain(part.shortest).min();
            direction.points.extend(part.points);
            direction.keep_hull();
        }
        directions
    }
}
