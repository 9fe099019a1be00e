//! When one rank called from one site, in bounded memory.

use rankscope_format::Nanos;
use serde::{Deserialize, Serialize};

/// How many calls are remembered, spread evenly over all.
const LANDMARKS: usize = 1024;
/// How many of the latest intervals between calls are remembered.
const INTERVALS: usize = 256;
/// The most calls from one site that one iteration is taken to make.
const MOST_PER_ITERATION: usize = 32;

/// A shorter interval is no computing between two groups of calls.
const LONG: Nanos = Nanos(20_000);

/// A call's number among those of its site, and its return.
pub type Landmark = (u64, Nanos);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SiteRhythm {
    pub count: u64,
    /// The time in its calls and in the computing before them.
    pub time: Nanos,
    latest: Nanos,
    /// About every 2^`thinning`-th call, and the first after more than `longest`.
    landmarks: Vec<Landmark>,
    thinning: u32,
    longest: Nanos,
    has_gap: bool,
    /// A ring, until the first gap.
    intervals: Vec<Nanos>,
}

impl SiteRhythm {
    #[inline]
    pub fn add(&mut self, exit: Nanos, time: Nanos) {
        if self.count > 0 && !self.has_gap {
            match self.intervals.get_mut((self.count - 1) as usize % INTERVALS) {
                Some(oldest) => *oldest = exit - self.latest,
                None => self.intervals.push(exit - self.latest),
            }
        }
        self.advance(1, exit);
        self.time += time;
    }

    /// Takes dropped calls to be spread evenly over their gap.
    pub fn add_dropped(&mut self, count: u64, (from, to): (Nanos, Nanos), time: Nanos) {
        let pieces = count.min(8);
        for piece in 0..pieces {
            let exit = from + (to - from).times((piece + 1) as f64 / pieces as f64);
            self.advance(count / pieces + u64::from(piece < count % pieces), exit);
        }
        let known = (self.count.saturating_sub(count.saturating_add(1)) as usize % INTERVALS)
            .min(self.intervals.len());
        if !std::mem::replace(&mut self.has_gap, true) {
            self.intervals.rotate_left(known);
        }
        self.time += time;
    }

    #[inline(always)]
    fn advance(&mut self, calls: u64, exit: Nanos) {
        (self.count, self.latest) = (self.count.saturating_add(calls), exit.max(self.latest));
        let is_due = |&(number, at): &Landmark| {
            self.count - 1 > number
                && (self.count - 1 - number >= 1 << self.thinning || exit - at > self.longest)
        };
        if self.landmarks.last().is_none_or(is_due) {
            self.add_landmark(exit);
        }
    }

    #[cold]
    fn add_landmark(&mut self, exit: Nanos) {
        self.landmarks.push((self.count - 1, self.latest));
        if self.landmarks.len() > LANDMARKS {
            self.thinning = (self.thinning + 1).min(62);
            self.landmarks = self.landmarks.iter().copied().step_by(2).collect();
            self.longest = (exit - self.landmarks[0].1).divided(LANDMARKS / 8);
        }
    }

    /// With the first call and the last.
    pub fn landmarks(&self) -> Vec<Landmark> {
        let mut all = self.landmarks.clone();
        all.extend(self.count.checked_sub(1).map(|last| (last, self.latest)));
        all.dedup_by_key(|call| call.0);
        all
    }

    /// How many calls come in one group, as those to each neighbour in a halo exchange do: the number of intervals
    /// after which a long one recurs.
    pub fn calls_per_iteration(&self) -> u64 {
        let mut intervals = self.intervals.clone();
        if !self.has_gap {
            intervals
                .rotate_left((self.count.saturating_sub(1) as usize % INTERVALS).min(self.intervals.len()));
        }
        let recurs = |&period: &usize| {
            let groups = intervals.chunks_exact(period);
            let dominates = |group: &[Nanos], place: usize| {
                group[place] >= LONG && 5 * group[place].0 > 4 * group.iter().map(|it| it.0).sum::<i64>()
            };
            let hits = |place| groups.clone().filter(|group| dominates(group, place)).count();
            groups.len() >= 4 && (0..period).any(|place| 5 * hits(place) >= 4 * groups.len())
        };
        (2..=MOST_PER_ITERATION).find(recurs).unwrap_or(1) as u64
    }
}

/// Splits calls wherever a pause takes over a third of their time, as between those of a start-up and of an end.
pub fn bursts(calls: &[Landmark]) -> Vec<&[Landmark]> {
    let (mut found, mut open) = (Vec::new(), vec![calls]);
    while let Some(calls) = open.pop() {
        let pause = |&index: &usize| calls[index].1 - calls[index - 1].1;
        match (1..calls.len()).max_by_key(pause) {
            Some(index) if 3 * pause(&index).0 > (calls[calls.len() - 1].1 - calls[0].1).0 => {
                open.extend([&calls[..index], &calls[index..]])
            }
            _ => found.push(calls),
        }
    }
    found
}
