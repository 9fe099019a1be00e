//! What runs of several sizes say of a larger one.
//!
//! A duration is a rank's mean computation, its mean time at each call site, and a rest. These mostly follow simpler laws
//! than their sum does, so each is fitted by itself.

mod law;

use std::collections::{BTreeMap, BTreeSet};

pub use law::{FittedGrowth, GrowthLaw};
use rankscope_format::Nanos;
use rankscope_mpi_spec::{Category, Function};

use crate::compare::{ComparedRow, Comparison, per_rank};
use crate::{Analysis, SourcePlace, is_outside_span, words};

/// Without a size to predict for, it is this many times the largest run's; and it may be up to the second.
const FURTHER: (u32, u32) = (4, 256);
/// A fit is declined if it misses the runs by more than this share, or its range spans more than this factor.
const MOST_MISS: f64 = 0.10;
const WIDEST: f64 = 3.0;
/// A part with less of the shortest duration is of no account.
const NEGLIGIBLE: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalingKind {
    /// The work of all ranks together stays the same.
    Strong,
    /// That of each rank does.
    Weak,
    Mixed,
}

/// What has its own law.
#[derive(Clone, Copy)]
pub enum GrowingPart<'a> {
    Computation,
    /// A function of MPI's, at all its call sites or at one.
    Calls(&'a str, Option<&'a SourcePlace>),
    /// The own time of one of the program's functions, from the samples.
    Code(&'a str),
}

/// The mean time of a rank in it.
pub struct PartGrowth<'a> {
    pub part: GrowingPart<'a>,
    /// Such as `log p`.
    pub law: String,
    /// In the largest run, and at the size that is predicted.
    pub measured: Nanos,
    pub predicted: Nanos,
}

pub struct ScalingFit<'a> {
    pub kind: ScalingKind,
    pub ranks: u32,
    pub duration: Nanos,
    pub range: (Nanos, Nanos),
    /// Computation over duration, with the range that the duration's gives it.
    pub parallel_efficiency: [f64; 3],
    /// Each list has the longest at the predicted size first. The first has the computation too.
    pub sites: Vec<PartGrowth<'a>>,
    pub functions: Vec<PartGrowth<'a>>,
    pub code: Vec<PartGrowth<'a>>,
}

impl GrowingPart<'_> {
    fn is_collective(self) -> bool {
        matches!(self, Self::Calls(function, _) if Function::named(function).category == Category::Collective)
    }
}

impl ScalingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Strong => "strong",
            Self::Weak => "weak",
            Self::Mixed => "mixed",
        }
    }
}

/// One time in each run.
struct TimeSeries<'a>(GrowingPart<'a>, Vec<Nanos>);

struct GrowthFitter<'a> {
    runs: &'a [Analysis<'a>],
    largest: u32,
    floor: f64,
}

impl<'a> GrowthFitter<'a> {
    fn points(&self, times: &[Nanos], below: u32) -> Vec<(f64, f64)> {
        let all = self.runs.iter().zip(times).filter(|(each, _)| each.run.world_size < below);
        all.map(|(each, time)| (f64::from(each.run.world_size), time.seconds())).collect()
    }

    /// From the runs with fewer ranks than `below`.
    fn fit(&self, times: &[Nanos], below: u32, ranks: u32) -> FittedGrowth {
        FittedGrowth::of(&self.points(times, below), self.floor, ranks.into())
    }

    fn at_largest(&self, times: &[Nanos]) -> f64 {
        let own: Vec<_> =
            self.points(times, u32::MAX).into_iter().filter(|it| it.0 == f64::from(self.largest)).collect();
        own.iter().map(|it| it.1).sum::<f64>() / own.len() as f64
    }

    fn rows(&self, series: &[TimeSeries<'a>], ranks: u32) -> Vec<PartGrowth<'a>> {
        let counting = series
            .iter()
            .filter(|TimeSeries(_, times)| times.iter().any(|time| time.seconds() >= self.floor / 10.0));
        let row = |&TimeSeries(part, ref times): &TimeSeries<'a>| {
            let FittedGrowth { law, seconds, .. } = self.fit(times, u32::MAX, ranks);
            let (measured, predicted) =
                (Nanos::from_seconds(self.at_largest(times)), Nanos::from_seconds(seconds));
            let law = if law.error > 2.0 * MOST_MISS {
                "irregular".into()
            } else {
                law.leading(self.largest.into(), ranks.into())
            };
            PartGrowth { part, law, measured, predicted }
        };
        let mut rows: Vec<_> = counting.map(row).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.predicted));
        rows
    }

    /// The sum of some parts at a size, with its range.
    fn sum(&self, parts: &[Vec<Nanos>], below: u32, ranks: u32) -> [f64; 3] {
        let fits = parts.iter().map(|times| self.fit(times, below, ranks));
        fits.fold([0.0; 3], |[sum, low, high], it| [sum + it.seconds, low + it.range.0, high + it.range.1])
    }

    /// How far the sum's law is from the durations at the worst size, as a share.
    fn miss(&self, parts: &[Vec<Nanos>]) -> f64 {
        let laws: Vec<_> = parts.iter().map(|times| self.fit(times, u32::MAX, self.largest).law).collect();
        let miss = |each: &Analysis| {
            let modelled: f64 = laws.iter().map(|law| law.at(each.run.world_size.into())).sum();
            (modelled / each.profile.duration.seconds() - 1.0).abs()
        };
        self.runs.iter().map(miss).fold(0.0, f64::max)
    }
}

impl<'a> ScalingFit<'a> {
    /// `None` if no size is asked for and the runs have fewer than three. The error says why they support no fit.
    pub fn of(comparison: &'a Comparison<'a>, ranks: Option<u32>) -> Option<Result<Self, String>> {
        let sizes: BTreeSet<_> = comparison.runs.iter().map(|each| each.run.world_size).collect();
        (sizes.len() >= 3 || ranks.is_some()).then(|| Self::fit(comparison, &sizes, ranks))
    }

    fn fit(
        comparison: &'a Comparison<'a>,
        sizes: &BTreeSet<u32>,
        ranks: Option<u32>,
    ) -> Result<Self, String> {
        let (runs, largest) = (comparison.runs, sizes.last().copied().unwrap_or(1));
        let ranks = ranks.unwrap_or(FURTHER.0.saturating_mul(largest));
        check(runs, sizes, ranks)?;
        let durations: Vec<_> = runs.iter().map(|each| each.profile.duration).collect();
        let fitter = GrowthFitter {
            runs,
            largest,
            floor: NEGLIGIBLE * durations.iter().min().map_or(0.0, |it| it.seconds()),
        };
        let computation: Vec<_> =
            runs.iter().map(|each| per_rank(each, each.profile.computation())).collect();
        let mut sites = series(runs, &comparison.sites, |&(function, place)| (function, Some(place)));
        sites.push(TimeSeries(GrowingPart::Computation, computation.clone()));

        // Waiting may move between call sites from one size to the next, and then only their sum is regular.
        let rest = |parts: &[Vec<Nanos>]| {
            let rest = |(run, &duration): (usize, &Nanos)| {
                (duration - parts.iter().map(|times: &Vec<Nanos>| times[run]).sum::<Nanos>()).max(Nanos::ZERO)
            };
            [parts, &[durations.iter().enumerate().map(rest).collect()]].concat()
        };
        let counting = sites
            .iter()
            .map(|it| it.1.clone())
            .filter(|times| times.iter().any(|it| it.seconds() >= fitter.floor / 10.0));
        let splits = [rest(&Vec::from_iter(counting)), rest(std::slice::from_ref(&computation)), rest(&[])];
        // The smaller runs cannot foresee that a collective changes its algorithm, and their laws are no worse for that.
        let jump = |times: &Vec<Nanos>| fitter.fit(times, u32::MAX, largest).law.jump();
        let has_new_algorithm = jump(&computation).is_none()
            && sites.iter().any(|it| it.0.is_collective() && jump(&it.1).is_some());
        let last_step = |parts: &[Vec<Nanos>]| match sizes.len() {
            ..4 => 0.0,
            _ => {
                let jumps: f64 = parts.iter().filter(|_| has_new_algorithm).filter_map(jump).sum();
                ((fitter.sum(parts, largest, largest)[0] + jumps) / fitter.at_largest(&durations) - 1.0).abs()
            }
        };
        let judged = splits
            .iter()
            .zip([1.0, 1.5, 3.0])
            .map(|(parts, price)| (parts, fitter.miss(parts), last_step(parts), price));
        let score = |&(_, miss, step, price): &(_, f64, f64, f64)| price * (miss + step + 0.005);
        let (parts, miss, step, _) =
            judged.min_by(|a, b| score(a).total_cmp(&score(b))).expect("there are three");
        if miss.max(step / 2.0) > MOST_MISS {
            let miss = words::percent(miss.max(step));
            return Err(format!(
                "the best law misses a run by {miss}: they are noisy, or the program changes its ways between these sizes"
            ));
        }
        // What the laws of the smaller runs miss of the largest is taken to recur with each doubling.
        let doubt = 1.0 + step.max(miss) * (f64::from(ranks) / f64::from(largest)).log2().max(1.0);
        let [seconds, low, high] = fitter.sum(parts, u32::MAX, ranks);
        let (low, high) = (low / doubt, high * doubt);
        if high > WIDEST * low {
            let [low, high] = [low, high].map(|it| words::time(Nanos::from_seconds(it)));
            return Err(format!(
                "laws that fit the runs about equally well give from {low} to {high}; add a larger run"
            ));
        }
        let work = fitter.fit(&computation, u32::MAX, ranks).seconds;
        Ok(Self {
            kind: kind(&fitter.points(&computation, u32::MAX)),
            ranks,
            duration: Nanos::from_seconds(seconds),
            range: (Nanos::from_seconds(low), Nanos::from_seconds(high)),
            parallel_efficiency: [seconds, high, low].map(|duration| (work / duration).min(1.0)),
            sites: fitter.rows(&sites, ranks),
            functions: fitter.rows(&series(runs, &comparison.functions, |&function| (function, None)), ranks),
            code: fitter.rows(&code(runs), ranks),
        })
    }
}

fn check(runs: &[Analysis], sizes: &BTreeSet<u32>, ranks: u32) -> Result<(), String> {
    let path = |each: &Analysis| each.run.path.display().to_string();
    if sizes.len() < 3 {
        Err("a fit takes runs of three sizes or more".into())
    } else if let Some(each) =
        runs.iter().find(|each| !each.run.is_complete() || each.profile.duration <= Nanos::ZERO)
    {
        Err(format!("{} is incomplete", path(each)))
    } else if let Some(each) = runs.iter().find(|each| crate::gate::is_other_program(&runs[0], each)) {
        Err(format!("{} is of another program than {}", path(each), path(&runs[0])))
    } else if sizes.last().is_some_and(|&largest| ranks / FURTHER.1 > largest) {
        Err(format!("that is over {} times the largest run", FURTHER.1))
    } else {
        Ok(())
    }
}

fn series<'a, Key>(
    runs: &[Analysis],
    rows: &'a [ComparedRow<Key>],
    name: impl Fn(&'a Key) -> (&'a str, Option<&'a SourcePlace>),
) -> Vec<TimeSeries<'a>> {
    let rows =
        rows.iter().map(|row| (name(&row.key), row)).filter(|((function, _), _)| !is_outside_span(function));
    let times = |row: &ComparedRow<Key>| {
        runs.iter().zip(&row.totals).map(|(each, it)| per_rank(each, it.time)).collect()
    };
    rows.map(|((function, place), row)| TimeSeries(GrowingPart::Calls(function, place), times(row))).collect()
}

/// Empty unless all runs were sampled.
fn code<'a>(runs: &'a [Analysis]) -> Vec<TimeSeries<'a>> {
    const FUNCTIONS: usize = 30;
    let mut by_name = BTreeMap::new();
    for (index, each) in runs.iter().enumerate() {
        let Some(code) = &each.code else { return Vec::new() };
        for function in code.functions.iter().take(FUNCTIONS) {
            let times = by_name
                .entry(code.names.function(function.line).name.as_str())
                .or_insert(vec![Nanos::ZERO; runs.len()]);
            times[index] += per_rank(each, function.own);
        }
    }
    by_name.into_iter().map(|(name, times)| TimeSeries(GrowingPart::Code(name), times)).collect()
}

/// By the power of the ranks with which a rank's computation changes from the smallest run to the largest.
fn kind(computation: &[(f64, f64)]) -> ScalingKind {
    let by_size = |a: &&(f64, f64), b: &&(f64, f64)| a.0.total_cmp(&b.0);
    let ends = computation.iter().min_by(by_size).zip(computation.iter().max_by(by_size));
    match ends.map_or(0.0, |(small, large)| (large.1 / small.1).ln() / (large.0 / small.0).ln()) {
        ..-0.7 => ScalingKind::Strong,
        -0.2..0.2 => ScalingKind::Weak,
        _ => ScalingKind::Mixed,
    }
}
