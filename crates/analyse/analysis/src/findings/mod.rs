//! What to fix first. Each finding names a place, a cost and something to try.

mod calls;
mod delays;

use std::cmp::Reverse;

use rankscope_format::{Nanos, SiteId, WorldRank};

use crate::Analysis;
use crate::words::{self, percent, ratio};

/// The share of all ranks' time that a finding must cost.
const THRESHOLD: f64 = 0.05;
/// A shorter run is mostly the library warming up.
pub const SHORTEST_RUN: Nanos = Nanos(10_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    Imbalance,
    WaitingChain,
    LockContention,
    TinyMessages,
    Polling,
    NeedlessSync,
    /// Time in calls that is neither waiting nor any of the above.
    CostlyCalls,
}

impl FindingKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Imbalance => "imbalance",
            Self::WaitingChain => "waiting_chain",
            Self::LockContention => "lock_contention",
            Self::TinyMessages => "tiny_messages",
            Self::Polling => "polling",
            Self::NeedlessSync => "needless_sync",
            Self::CostlyCalls => "costly_calls",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    /// What happens, where, and what it costs.
    pub observation: String,
    pub advice: &'static str,
    /// Summed over the ranks.
    pub cost: Nanos,
    /// The ranks to look at, in order.
    pub ranks: Vec<WorldRank>,
    pub site: SiteId,
    /// The longest wait that it caused, if the timelines were read.
    pub worst: Option<WorstInstance>,
    pub saving: Option<PredictedSaving>,
    /// If it is about the time that calls take of their own accord: their sites, and the share of that time.
    pub(crate) charges: Vec<(SiteId, f64)>,
}

/// By how much a replay says that the run would be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PredictedSaving {
    pub time: Nanos,
    /// What the replay changed.
    pub premise: &'static str,
}

/// A stretch of one rank's timeline, on the aligned clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorstInstance {
    pub rank: WorldRank,
    pub at: Nanos,
    pub length: Nanos,
}

impl Finding {
    pub fn text(&self) -> String {
        [self.observation.clone(), self.advice.into()]
            .into_iter()
            .chain(self.prospect())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The saving, as a sentence.
    pub fn prospect(&self) -> Option<String> {
        self.saving.map(|PredictedSaving { time, premise }| {
            format!("Replayed {premise}, the run is {} shorter.", words::time(time))
        })
    }
}

pub(crate) fn of(analysis: &Analysis) -> Vec<Finding> {
    if analysis.profile.duration < SHORTEST_RUN {
        return Vec::new();
    }
    let judge = CostScale { analysis, whole: analysis.profile.recorded() };
    let mut findings = delays::of(&judge);
    findings.extend(calls::of(&judge));
    findings.sort_by_key(|finding| Reverse(finding.cost));
    findings
}

/// Weighs costs against the run.
struct CostScale<'a> {
    analysis: &'a Analysis<'a>,
    whole: Nanos,
}

impl CostScale<'_> {
    fn matters(&self, cost: Nanos) -> bool {
        ratio(cost, self.whole) >= THRESHOLD
    }

    /// `3.10 s (12% of all time)`.
    fn cost(&self, cost: Nanos) -> String {
        format!("{} ({} of all time)", words::time(cost), percent(ratio(cost, self.whole)))
    }

    /// The timelines' analysis, if it saw most of the run.
    fn trace(&self) -> Option<&rankscope_wait_states::WaitAnalysis> {
        const MOST: f64 = 0.9;
        let trace = self.analysis.trace.as_ref()?;
        let covered = &trace.coverage;
        (ratio(covered.to - covered.from, covered.run_end - covered.from) >= MOST).then_some(trace)
    }
}
