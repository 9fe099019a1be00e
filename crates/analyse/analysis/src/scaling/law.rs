//! How one time grows with the number of ranks p: as a constant and one or two terms of the form c p^i log2(p)^j.

use std::collections::BTreeSet;
use std::fmt;

/// The powers of p that domain decompositions in one to three dimensions, and algorithms on them, give.
const POWERS: [(i32, i32); 11] =
    [(-1, 1), (-2, 3), (-1, 2), (-1, 3), (0, 1), (1, 3), (1, 2), (2, 3), (1, 1), (3, 2), (2, 1)];
/// No time is taken to be known better than to this share.
const LEAST_ERROR: f64 = 0.002;
/// A law with one more term, or one more logarithm, must miss by this many times less.
const PRICE_OF_A_TERM: f64 = 4.0;
const PRICE_OF_A_LOGARITHM: f64 = 1.5;
/// The same for a power above 1, which is rare in one rank's time, and fits any stray value of the largest run.
const PRICE_OF_STEEPNESS: f64 = 2.5;
/// Laws that do up to this many times worse than the best give the range of a prediction.
const RIVALS: f64 = 2.0;
/// A law is exact if it misses by less than the first share. No jump is looked for where one fits within the second.
const JUMP_ERRORS: (f64, f64) = (0.005, 0.01);
/// The least share by which a time jumps off an exact law, and off another.
const LEAST_JUMP: f64 = 0.2;
const LEAST_NOISY_JUMP: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
struct GrowthTerm {
    power: (i32, i32),
    logarithms: i32,
}

impl GrowthTerm {
    fn at(self, ranks: f64) -> f64 {
        ranks.powf(f64::from(self.power.0) / f64::from(self.power.1)) * ranks.log2().powi(self.logarithms)
    }

    fn all() -> impl Iterator<Item = Self> {
        let terms =
            POWERS.into_iter().flat_map(|power| (0..=2).map(move |logarithms| Self { power, logarithms }));
        terms.filter(|it| {
            it.logarithms <= if it.power.0 == 0 { 2 } else { i32::from(it.power.1 == 1) }
                && (it.power.0, it.logarithms) != (0, 0)
        })
    }
}

impl fmt::Display for GrowthTerm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let logarithm = ["", "log p", "log^2 p"][self.logarithms as usize];
        let power = match (self.power.0.abs(), self.power.1) {
            (1, 1) => "p".into(),
            (1, 2) => "sqrt p".into(),
            (whole, 1) => format!("p^{whole}"),
            (over, under) => format!("p^({over}/{under})"),
        };
        match (self.power.0.signum(), self.logarithms) {
            (0, _) => f.write_str(logarithm),
            (1, 0) => f.write_str(&power),
            (1, _) => write!(f, "{power} {logarithm}"),
            (_, 0) => write!(f, "1/{power}"),
            _ => write!(f, "{logarithm}/{power}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct GrowthLaw {
    constant: f64,
    terms: Vec<(GrowthTerm, f64)>,
    /// From this many ranks on the time is so many seconds longer, as where an MPI changes the algorithm of a collective.
    jump: Option<(f64, f64)>,
    /// The root of the mean square of its relative errors, over the points that it has to spare.
    pub error: f64,
}

/// The law that fits best, and what it and its rivals say of one size.
pub struct FittedGrowth {
    pub law: GrowthLaw,
    pub seconds: f64,
    pub range: (f64, f64),
}

impl GrowthLaw {
    pub fn at(&self, ranks: f64) -> f64 {
        let sum = self.terms.iter().fold(self.constant, |sum, (term, factor)| sum + factor * term.at(ranks));
        (sum + self.jump.filter(|&(from, _)| ranks >= from).map_or(0.0, |(_, seconds)| seconds)).max(0.0)
    }

    /// The seconds by which it jumps at the largest size.
    pub fn jump(&self) -> Option<f64> {
        self.jump.map(|(_, seconds)| seconds)
    }

    /// The term that changes the most from the `largest` run to this size, or `constant`.
    pub fn leading(&self, largest: f64, ranks: f64) -> String {
        let change = |&(term, factor): &(GrowthTerm, f64)| {
            (factor * (term.at(ranks.max(2.0 * largest)) - term.at(largest))).abs()
        };
        let leading = self.terms.iter().max_by(|a, b| change(a).total_cmp(&change(b)));
        let name = leading.map_or("constant".into(), |it| it.0.to_string());
        if self.jump.is_some() { name + " after a jump" } else { name }
    }

    /// Least squares of the errors, each as a share of its point's time or of `floor`. No term's factor may be negative.
    fn fit(terms: &[GrowthTerm], has_constant: bool, points: &[(f64, f64)], floor: f64) -> Option<Self> {
        let scale = |seconds: f64| seconds.max(floor);
        let column = |value: &dyn Fn(f64) -> f64| {
            Vec::from_iter(points.iter().map(|&(ranks, seconds)| value(ranks) / scale(seconds)))
        };
        let mut columns: Vec<_> = terms.iter().map(|term| column(&|ranks| term.at(ranks))).collect();
        columns.extend(has_constant.then(|| column(&|_| 1.0)));
        let (mut factors, residual) =
            least_squares(&columns, points.iter().map(|&(_, it)| it / scale(it)).collect())?;
        let constant = if has_constant { factors.pop()? } else { 0.0 };
        let (is_falling, spare) = (
            terms.iter().all(|term| term.power.0 < 0),
            points.len().checked_sub(columns.len()).filter(|&it| it > 0)?,
        );
        (factors.iter().all(|&factor| factor > 0.0) && (constant >= 0.0 || !is_falling)).then(|| Self {
            constant,
            terms: terms.iter().copied().zip(factors).collect(),
            jump: None,
            error: residual / (spare as f64).sqrt(),
        })
    }

    fn score(&self) -> f64 {
        let logarithms: i32 =
            self.terms.iter().map(|(term, _)| term.logarithms - i32::from(term.power.0 == 0)).sum();
        let parts =
            self.terms.len() as f64 + if self.constant != 0.0 && !self.terms.is_empty() { 0.25 } else { 0.0 };
        let steep = self.terms.iter().filter(|(term, _)| term.power.0 > term.power.1).count();
        self.error.max(LEAST_ERROR)
            * PRICE_OF_STEEPNESS.powi(steep as i32)
            * PRICE_OF_A_TERM.powf(parts.max(0.5))
            * PRICE_OF_A_LOGARITHM.powi(logarithms)
    }
}

impl FittedGrowth {
    /// `points` are ranks and seconds, of three sizes or more. Times below `floor` are of no account.
    pub fn of(points: &[(f64, f64)], floor: f64, ranks: f64) -> Self {
        let smooth = Self::smooth(points, floor, ranks);
        if smooth.law.error <= JUMP_ERRORS.1 {
            return smooth;
        }
        let is_better = |jumping: &Self| smooth.law.error > 1.5 * jumping.law.error;
        Self::with_jump(points, floor, ranks).filter(is_better).unwrap_or(smooth)
    }

    /// The law of the smaller sizes, shifted to meet the largest. The range lets the jump halve, come again, or grow with the law.
    fn with_jump(points: &[(f64, f64)], floor: f64, ranks: f64) -> Option<Self> {
        let largest = points.iter().map(|it| it.0).fold(0.0, f64::max);
        let (before, after): (Vec<_>, Vec<_>) = points.iter().partition(|it| it.0 < largest);
        if sizes(&before) < 3 || ranks < largest {
            return None;
        }
        let Self { law, seconds, range: (low, high) } = Self::smooth(&before, floor, ranks);
        let expected = law.at(largest);
        let jump = after.iter().map(|it| it.1).sum::<f64>() / after.len() as f64 - expected;
        let has_jumped =
            jump.abs() >= expected * if law.error <= JUMP_ERRORS.0 { LEAST_JUMP } else { LEAST_NOISY_JUMP };
        if !has_jumped {
            return None;
        }
        let shares = if ranks > largest { [0.5, (seconds / expected.max(floor)).max(2.0)] } else { [1.0; 2] };
        let [one, other] = shares.map(|share| share * jump);
        let range = ((low + one.min(other)).max(0.0), (high + one.max(other)).max(0.0));
        let law = GrowthLaw { jump: Some((largest, jump)), ..law };
        Some(Self { seconds: law.at(ranks), law, range })
    }

    fn smooth(points: &[(f64, f64)], floor: f64, ranks: f64) -> Self {
        let sizes = sizes(points);
        let singles = GrowthTerm::all().map(|term| vec![term]);
        let pairs = GrowthTerm::all()
            .enumerate()
            .flat_map(|(index, a)| GrowthTerm::all().take(index).map(move |b| vec![a, b]));
        let shapes = [Vec::new()]
            .into_iter()
            .chain(singles)
            .chain(pairs)
            .flat_map(|terms| [(terms.clone(), true), (terms, false)]);
        // Among so many pairs of terms, one fits anything that has a single size to spare.
        let shapes =
            shapes.filter(|(terms, has_constant)| sizes >= 2 * terms.len() + usize::from(*has_constant));
        let mut laws: Vec<_> =
            shapes.filter_map(|(terms, constant)| GrowthLaw::fit(&terms, constant, points, floor)).collect();
        laws.sort_by(|a, b| a.score().total_cmp(&b.score()));
        let law = laws.first().cloned().unwrap_or(GrowthLaw {
            constant: 0.0,
            terms: Vec::new(),
            jump: None,
            error: 0.0,
        });
        let (seconds, rivals) =
            (law.at(ranks), laws.iter().take_while(|rival| rival.score() <= RIVALS * law.score()));
        let (low, high) = rivals
            .map(|it| it.at(ranks))
            .fold((seconds, seconds), |(low, high), it| (low.min(it), high.max(it)));
        Self { seconds, range: (low * (1.0 - 2.0 * law.error).max(0.0), high * (1.0 + 2.0 * law.error)), law }
    }
}

fn sizes(points: &[(f64, f64)]) -> usize {
    BTreeSet::from_iter(points.iter().map(|&(ranks, _)| ranks as u64)).len()
}

/// The factors of the `columns` that come nearest to `rest`, and the length of what is left. By Gram and Schmidt.
fn least_squares(columns: &[Vec<f64>], mut rest: Vec<f64>) -> Option<(Vec<f64>, f64)> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let subtract = |from: &mut [f64], times: f64, what: &[f64]| {
        from.iter_mut().zip(what).for_each(|(a, b)| *a -= times * b)
    };
    let Some((first, others)) = columns.split_first() else {
        return Some((Vec::new(), dot(&rest, &rest).sqrt()));
    };
    let along = |column: &[f64]| dot(column, first) / dot(first, first);
    let (own, shares): (_, Vec<_>) = (along(&rest), others.iter().map(|column| along(column)).collect());
    let mut others = others.to_vec();
    others.iter_mut().zip(&shares).for_each(|(column, &share)| subtract(column, share, first));
    subtract(&mut rest, own, first);
    let (mut factors, residual) = least_squares(&others, rest)?;
    factors.insert(0, own - dot(&shares, &factors));
    factors[0].is_finite().then_some((factors, residual))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(sizes: &[f64], time: impl Fn(f64) -> f64) -> FittedGrowth {
        FittedGrowth::of(&Vec::from_iter(sizes.iter().map(|&ranks| (ranks, time(ranks)))), 1e-9, 1024.0)
    }

    #[test]
    fn a_law_is_found_again() {
        type TimeAt = fn(f64) -> f64;
        let laws: [(&str, TimeAt); 6] = [
            ("constant", |_| 3.0),
            ("1/p", |p| 0.5 + 100.0 / p),
            ("log p", |p| 2.0 * p.log2() - 1.0),
            ("p^2", |p| 1.0 + 0.001 * p * p),
            ("p", |p| 0.01 * (p - 1.0)),
            ("1/p^(2/3)", |p| p.powf(-2.0 / 3.0)),
        ];
        for (name, time) in laws {
            let found = fitted(&[16.0, 32.0, 128.0], time);
            assert_eq!(found.law.leading(128.0, 1024.0), name);
            assert!((found.seconds / time(1024.0) - 1.0).abs() < 1e-6, "{name}: {}", found.seconds);
        }
    }

    #[test]
    fn five_sizes_tell_a_falling_term_from_a_rising_one() {
        let found = fitted(&[8.0, 16.0, 32.0, 64.0, 128.0], |p| 50.0 / p + 0.002 * p + 0.1);
        assert!((found.seconds / 2.196828125 - 1.0).abs() < 1e-6, "{:?}", found.law);
    }

    #[test]
    fn a_change_of_algorithm_at_the_largest_size_is_no_steep_law() {
        for jump in [-3.0, 2.0, 6.6, 20.0] {
            let time = |p: f64| p.log2() + if p < 128.0 { 0.0 } else { jump };
            let found = fitted(&[8.0, 16.0, 32.0, 64.0, 128.0], time);
            assert_eq!(found.law.leading(128.0, 1024.0), "log p after a jump", "{jump}");
            assert!((found.seconds / time(1024.0) - 1.0).abs() < 1e-6, "{}", found.seconds);
        }
    }

    #[test]
    fn a_time_that_first_shows_at_the_largest_size_stays() {
        let time = |p: f64| if p < 128.0 { 0.0 } else { 2e-9 };
        assert_eq!(fitted(&[8.0, 16.0, 32.0, 64.0, 128.0], time).seconds, 2e-9);
    }

    #[test]
    fn a_small_irregular_time_that_jumps_does_not_take_over() {
        let points = [(8.0, 0.43), (16.0, 0.34), (32.0, 0.6), (64.0, 0.43), (128.0, 3.87)];
        let found = FittedGrowth::of(&points, 0.11, 1024.0);
        assert!(found.range.1 < 30.0, "{:?} by {:?}", found.range, found.law);
    }

    #[test]
    fn noise_widens_the_range_around_the_truth() {
        let time = |p: f64| 1.0 + 0.3 * p.log2();
        let found =
            fitted(&[8.0, 16.0, 32.0, 64.0, 128.0], |p| time(p) * if p == 32.0 { 1.04 } else { 0.99 });
        assert!(found.range.0 < time(1024.0) && time(1024.0) < found.range.1, "{:?}", found.range);
        assert!(found.range.1 > 1.05 * found.range.0);
    }
}
