//! When one rank called from one site, in bounded memory.

use rankscope_format::Nanos;

/// How many calls are remembered, spread evenly over all.
const LANDMARKS: usize = 1024;
/// How many of the latest intervals between calls are remembered.
const INTERVALS: usize = 256;
/// The most calls from one site that one iteration is taken to make.
const MOST_PER_ITERATION: usize = 32;

/// A call's number among those of its site, and its return.
pub type Landmark = (u64, Nanos);

#[derive(Clone, Default)]
pub struct SiteRhythm {
    pub count: u64,
    /// The time in its calls and in the computing before them.
    pub time: Nanos,
    latest: Nanos,
    /// Every 2^`thinning`-th call.
    landmarks: Vec<Landmark>,
    thinning: u32,
    /// A ring.
    intervals: Vec<Nanos>,
}

impl SiteRhythm {
    pub fn add(&mut self, exit: Nanos, time: Nanos) {
        if self.count.trailing_zeros() >= self.thinning {
            self.landmarks.push((self.count, exit));
            if self.landmarks.len() > LANDMARKS {
                self.thinning += 1;
                self.landmarks.retain(|(number, _)| number.trailing_zeros() >= self.thinning);
            }
        }
        if let Some(earlier) = self.count.checked_sub(1) {
            match self.intervals.get_mut(earlier as usize % INTERVALS) {
                Some(oldest) => *oldest = exit - self.latest,
                None => self.intervals.push(exit - self.latest),
            }
        }
        (self.count, self.latest, self.time) = (self.count + 1, exit, self.time + time);
    }

    /// With the first call and the last.
    pub fn landmarks(&self) -> Vec<Landmark> {
        let mut all = self.landmarks.clone();
        all.extend(self.count.checked_sub(1).map(|last| (last, self.latest)));
        all.dedup();
        all
    }

    /// How many calls come in one group, as those to each neighbour in a halo exchange do: the number of intervals
    /// after which a long one recurs.
    pub fn calls_per_iteration(&self) -> u64 {
        let mut intervals = self.intervals.clone();
        intervals.rotate_left((self.count.saturating_sub(1) as usize % INTERVALS).min(self.intervals.len()));
        let recurs = |&period: &usize| {
            let groups = intervals.chunks_exact(period);
            let dominates = |group: &[Nanos], place: usize| {
                3 * group[place].0 > 2 * group.iter().map(|it| it.0).sum::<i64>()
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
