//! Whether a change has made a program worse by more than a limit, and by more than its runs differ among themselves.

use std::collections::BTreeSet;
use std::ops::Range;

use rankscope_format::{CallTotals, MadeBy, RankState};

use crate::{Analysis, is_outside_span, words};

/// A change must be this many standard errors.
const STANDARD_ERRORS: f64 = 2.0;
/// The standard deviation of a normal distribution, over its median absolute deviation.
const DEVIATIONS_A_MAD: f64 = 1.4826;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateMeasure {
    Duration,
    /// The parallel efficiency.
    Efficiency,
    /// Without failed polls, whose number depends on timing.
    Calls,
    Bytes,
}

impl GateMeasure {
    pub const ALL: [Self; 4] = [Self::Duration, Self::Efficiency, Self::Calls, Self::Bytes];

    pub fn name(self) -> &'static str {
        ["duration", "efficiency", "calls", "bytes"][self as usize]
    }

    pub fn option(self) -> &'static str {
        ["--fail-above", "--fail-efficiency", "--fail-calls", "--fail-bytes"][self as usize]
    }

    fn of(self, analysis: &Analysis) -> Option<f64> {
        let ranks = analysis.run.ranks.iter().map(|rank| &rank.totals);
        let calls = ranks.clone().flat_map(|totals| totals.sites.values());
        let count = |calls: &CallTotals| calls.count as f64;
        Some(match self {
            Self::Duration => analysis.profile.duration.seconds(),
            Self::Efficiency => analysis.efficiency?.parallel,
            Self::Calls => {
                calls.map(count).sum::<f64>()
                    - ranks.flat_map(|it| it.failed_polls.values()).map(count).sum::<f64>()
            }
            Self::Bytes => calls.map(|calls| calls.bytes.0 as f64).sum(),
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct GateLimits {
    /// By [`GateMeasure`], as shares.
    pub shares: [Option<f64>; 4],
    pub allows_other_program: bool,
}

/// One measure of some runs against the baseline's.
#[derive(Clone, Debug, PartialEq)]
pub struct GateCheck {
    pub measure: GateMeasure,
    pub runs: Range<usize>,
    /// `None` if a run lacks the measure.
    pub change: Option<MeasuredChange>,
    pub limit: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeasuredChange {
    /// The medians.
    pub before: f64,
    pub after: f64,
    /// By how much it is worse: as a share of `before`, or for an efficiency as a difference.
    pub worse_by: f64,
    /// The same between the best run of each side, which a busy machine disturbs least.
    pub best_worse_by: f64,
    /// How large `worse_by` may be by chance. `None` with one run a side.
    pub noise: Option<f64>,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

impl MeasuredChange {
    /// Neither side may be empty.
    pub fn of(measure: GateMeasure, before: &[f64], after: &[f64]) -> Self {
        let [old, new] = [before, after].map(|side| median(side.into()));
        let (sign, unit) = if measure == GateMeasure::Efficiency { (-1.0, 1.0) } else { (1.0, old) };
        let scaled = |difference: f64| if difference == 0.0 { 0.0 } else { difference / unit };
        let pairs = after.iter().flat_map(|new| before.iter().map(move |old| sign * (new - old)));
        let best = |side: &[f64]| side.iter().map(|value| sign * value).fold(f64::INFINITY, f64::min);
        // The median of an odd number of runs is one of them, and says nothing of the spread.
        let deviations = [(before, old), (after, new)].into_iter().flat_map(|(side, middle)| {
            let mut deviations: Vec<_> = side.iter().map(|value| (value - middle).abs()).collect();
            deviations.sort_by(f64::total_cmp);
            deviations.split_off(side.len() % 2)
        });
        let error = (1.0 / before.len() as f64 + 1.0 / after.len() as f64).sqrt();
        let spread = Some(Vec::from_iter(deviations)).filter(|all| !all.is_empty()).map(median);
        Self {
            before: old,
            after: new,
            worse_by: scaled(median(pairs.collect())),
            best_worse_by: scaled(best(after) - best(before)),
            noise: spread.map(|spread| scaled(STANDARD_ERRORS * DEVIATIONS_A_MAD * spread * error)),
        }
    }

    /// Beyond the limit, and either beyond the noise or, as a busy machine only slows runs, far beyond it in the best runs.
    pub fn exceeds(&self, limit: f64) -> bool {
        let is_clear = |noise| self.worse_by > noise || self.best_worse_by > (2.0 * limit).max(noise / 2.0);
        self.worse_by > limit
            && self.noise.is_none_or(|noise| self.best_worse_by > limit / 2.0 && is_clear(noise))
    }
}

impl GateCheck {
    /// A limit that cannot be checked fails.
    pub fn fails(&self) -> bool {
        self.limit.is_some_and(|limit| self.change.is_none_or(|change| change.exceeds(limit)))
    }
}

pub struct Gate {
    /// Whether any limit was given.
    pub is_set: bool,
    pub baseline: Range<usize>,
    pub checks: Vec<GateCheck>,
    /// The runs concerned, and a sentence.
    pub failures: Vec<(Range<usize>, String)>,
    /// What makes the runs hard to compare.
    pub remarks: Vec<String>,
}

impl Gate {
    /// If `repeats` is given, that many runs repeat the baseline and the rest repeat the change. Else each run after the
    /// first is checked by itself.
    pub fn of(all: &[Analysis], repeats: Option<usize>, limits: GateLimits) -> Self {
        let baseline = 0..repeats.unwrap_or(1);
        let step = repeats.map_or(1, |repeats| all.len() - repeats);
        let sides = (baseline.end..all.len()).step_by(step).map(|first| first..first + step);
        let checks = sides.flat_map(|runs| {
            GateMeasure::ALL.map(|measure| {
                let values = |runs: &Range<usize>| {
                    all[runs.clone()].iter().map(|it| measure.of(it)).collect::<Option<Vec<_>>>()
                };
                let change = values(&baseline)
                    .zip(values(&runs))
                    .map(|(old, new)| MeasuredChange::of(measure, &old, &new));
                GateCheck { measure, runs: runs.clone(), change, limit: limits.shares[measure as usize] }
            })
        });
        let (checks, is_set) = (Vec::from_iter(checks), limits.shares.iter().any(Option::is_some));
        let name = |runs: &Range<usize>| match runs.len() {
            1 => all[runs.start].run.path.display().to_string(),
            more => format!("{} and {} more", all[runs.start].run.path.display(), more - 1),
        };

        let mut failures = Vec::new();
        for (index, analysis) in all.iter().enumerate().filter(|_| is_set) {
            // A job that ends early must not pass for a fast one.
            let why = if analysis.run.ranks.iter().any(|rank| rank.state != RankState::Finalized) {
                "did not finish, which trips the gate".into()
            } else if !limits.allows_other_program && is_other_program(&all[0], analysis) {
                format!(
                    "is of another program than {}, which trips the gate without --any-program",
                    name(&(0..1))
                )
            } else {
                continue;
            };
            failures.push((index..index + 1, format!("{} {why}", name(&(index..index + 1)))));
        }
        for GateCheck { measure, runs, change, .. } in checks.iter().filter(|check| check.fails()) {
            let what = change.map_or("cannot be compared with".into(), |change| {
                let amount = change.worse_by * 100.0;
                match measure {
                    GateMeasure::Duration => format!("took {amount:.1}% longer than"),
                    GateMeasure::Efficiency => format!("lost {amount:.1} points of efficiency against"),
                    _ if amount.is_infinite() => format!("has {}, unlike", measure.name()),
                    _ => format!("has {amount:.1}% more {} than", measure.name()),
                }
            });
            failures.push((
                runs.clone(),
                format!("{} {what} {}, which trips {}", name(runs), name(&baseline), measure.option()),
            ));
        }
        let is_timed =
            |check: &GateCheck| matches!(check.measure, GateMeasure::Duration | GateMeasure::Efficiency);
        let may_be_noise = checks
            .iter()
            .any(|it| is_timed(it) && it.fails() && it.change.is_some_and(|it| it.noise.is_none()));
        let mut remarks = differences(all);
        remarks.extend(
            may_be_noise
                .then(|| "One run a side cannot tell a change from noise; give five, with --vs.".into()),
        );
        Self { is_set, baseline, checks, failures, remarks }
    }

    /// `None` if no limit was given.
    pub fn has_failed(&self, run: usize) -> Option<bool> {
        self.is_set.then(|| self.failures.iter().any(|(runs, _)| runs.contains(&run)))
    }
}

/// A binary that was only renamed makes the same calls from the same places.
pub(crate) fn is_other_program(first: &Analysis, second: &Analysis) -> bool {
    fn sites<'a>(analysis: &'a Analysis) -> BTreeSet<(&'a str, Option<&'a str>, Option<&'a str>)> {
        let sites = analysis.profile.sites.iter().filter(|site| !is_outside_span(&site.function));
        let file = |path: &'a Option<String>| path.as_ref()?.rsplit('/').next();
        sites
            .map(|site| (site.function.as_str(), site.place.caller.as_deref(), file(&site.place.file)))
            .collect()
    }
    let (old, new) = (sites(first), sites(second));
    // A trace does not name its program.
    [first, second].iter().all(|each| each.run.made_by != MadeBy::Import)
        && first.run.programs != second.run.programs
        && 4 * old.intersection(&new).count() < 3 * old.union(&new).count()
}

fn differences(all: &[Analysis]) -> Vec<String> {
    let differ = |what: &str, of: fn(&Analysis) -> String| {
        let other = all.iter().find(|each| of(each) != of(&all[0]))?;
        let [first, other] =
            [&all[0], other].map(|each| format!("{} has {}", each.run.path.display(), of(each)));
        Some(format!("The {what} differ: {first}, and {other}."))
    };
    let kinds =
        differ("kinds of run", |each| format!("{} times", each.run.made_by.label().unwrap_or("recorded")));
    let ranks = differ("sizes", |each| words::counted(each.run.world_size.into(), "rank"));
    let is_scaling_study =
        all.iter().map(|each| each.run.world_size).collect::<BTreeSet<_>>().len() == all.len();
    [differ("commands", |each| format!("`{}`", each.run.command)), kinds, ranks.filter(|_| !is_scaling_study)]
        .into_iter()
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 comparisons of five runs a side trip a limit of 5%. Runs are a tenth apart, and one in ten is
    /// disturbed and takes up to half as long again.
    fn trips(slowdown: f64) -> usize {
        let mut state = 1u64;
        let mut uniform = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let mut side = |factor: f64| {
            [(); 5].map(|()| {
                factor * (1.0 + 0.1 * uniform()) * if uniform() < 0.1 { 1.0 + uniform() / 2.0 } else { 1.0 }
            })
        };
        (0..1000)
            .filter(|_| {
                MeasuredChange::of(GateMeasure::Duration, &side(1.0), &side(1.0 + slowdown)).exceeds(0.05)
            })
            .count()
    }

    #[test]
    fn noise_rarely_trips_the_gate_and_a_slowdown_nearly_always() {
        let (same, slower) = (trips(0.0), trips(0.2));
        assert!(same <= 25 && slower >= 980, "{same} and {slower}");
    }

    #[test]
    fn a_lower_efficiency_is_worse_and_traffic_from_nothing_exceeds_any_limit() {
        let change = MeasuredChange::of(GateMeasure::Efficiency, &[0.75], &[0.5]);
        assert_eq!((change.worse_by, change.noise), (0.25, None));
        assert!(MeasuredChange::of(GateMeasure::Bytes, &[0.0; 2], &[8.0; 2]).exceeds(1e9));
        assert!(!MeasuredChange::of(GateMeasure::Bytes, &[0.0; 2], &[0.0; 2]).exceeds(0.0));
    }
}
