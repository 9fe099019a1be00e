//! Weighing costs against the run, and estimating what their removal saves.
//!
//! A cost is summed over the ranks, and all ranks end together. So without it the run is shorter by its mean over the
//! ranks, unless something else then sets the pace. Two bounds say when that happens: the run gains no more than the cause
//! has of the critical path, and no more than the busiest rank has to spare.

use rankscope_format::Nanos;
use rankscope_wait_states::{Activity, WaitAnalysis};

use super::Finding;
use crate::Analysis;
use crate::words::{self, percent, ratio};

/// The share of all ranks' time that a finding must cost.
const THRESHOLD: f64 = 0.05;
/// The share of the run that its fix must save.
const LEAST_SAVING: f64 = 0.025;

pub(super) struct CostScale<'a> {
    pub analysis: &'a Analysis<'a>,
    /// The time of all ranks, from the start of the run to its end.
    pub whole: Nanos,
}

impl<'a> CostScale<'a> {
    pub fn of(analysis: &'a Analysis<'a>) -> Self {
        // Waits in `MPI_Finalize` lie after their ranks' recorded time.
        let waiting = analysis.trace.as_ref().map(WaitAnalysis::waiting).unwrap_or_default();
        Self { analysis, whole: analysis.profile.all_time().max(waiting) }
    }

    pub fn matters(&self, cost: Nanos) -> bool {
        ratio(cost, self.whole) >= THRESHOLD
    }

    pub fn is_worth_fixing(&self, finding: &Finding) -> bool {
        let least = self
            .whole
            .divided(self.analysis.profile.ranks.len())
            .min(self.analysis.profile.duration)
            .times(LEAST_SAVING);
        !self.analysis.run.is_complete() || finding.saving >= Some(least)
    }

    /// `3.10 s (12% of all time)`.
    pub fn cost(&self, cost: Nanos) -> String {
        format!("{} ({} of all time)", words::time(cost), percent(ratio(cost, self.whole).min(1.0)))
    }

    /// The timelines' analysis, if it saw most of the run or has estimates for the rest.
    pub fn trace(&self) -> Option<&'a WaitAnalysis> {
        const MOST: f64 = 0.9;
        let trace = self.analysis.trace.as_ref()?;
        let covered = &trace.coverage;
        let share = ratio(covered.to - covered.from, covered.run_end - covered.from);
        (share >= MOST || covered.within_budget.is_some()).then_some(trace)
    }

    pub fn mean(&self, cost: Nanos) -> Nanos {
        cost.divided(self.analysis.profile.ranks.len())
    }

    /// The most that the run can gain if each rank, by its index, computes for so much less.
    pub fn spare(&self, removed: impl Fn(usize) -> Nanos) -> Nanos {
        let profile = &self.analysis.profile;
        let spare = profile
            .ranks
            .iter()
            .enumerate()
            .map(|(index, rank)| profile.duration - rank.paused - rank.computation + removed(index));
        spare.min().unwrap_or_default()
    }

    /// The critical path's time in some activities, or else the whole duration. They have merged sites.
    pub fn on_path(&self, is_meant: impl Fn(Activity) -> bool) -> Nanos {
        let is_whole =
            |trace: &&WaitAnalysis| self.analysis.run.is_complete() && trace.coverage.within_budget.is_none();
        let Some(trace) = self.trace().filter(is_whole) else {
            return self.analysis.profile.duration;
        };
        let shares = trace.critical_path.by_activity.iter();
        shares
            .filter(|share| is_meant(crate::causes::merged(&self.analysis.places, share.activity)))
            .map(|share| share.time)
            .sum()
    }
}
