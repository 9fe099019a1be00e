//! One finding.

use rankscope_format::{Nanos, SiteId, WorldRank};

use crate::code::Culprit;
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    Imbalance,
    /// A rank is late in a few steps only.
    Stall,
    WaitingChain,
    LockContention,
    LateProgress,
    TinyMessages,
    Polling,
    NeedlessSync,
    /// Time in calls that is neither waiting nor any of the above.
    CostlyCalls,
    SharedCore,
    IdleThreads,
    FileIo,
    Blocked,
}

impl FindingKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Imbalance => "imbalance",
            Self::Stall => "stall",
            Self::WaitingChain => "waiting_chain",
            Self::LockContention => "lock_contention",
            Self::LateProgress => "late_progress",
            Self::TinyMessages => "tiny_messages",
            Self::Polling => "polling",
            Self::NeedlessSync => "needless_sync",
            Self::CostlyCalls => "costly_calls",
            Self::SharedCore => "shared_core",
            Self::IdleThreads => "idle_threads",
            Self::FileIo => "file_io",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    /// What happens, where, and what it costs.
    pub observation: String,
    pub advice: String,
    /// Summed over the ranks, or for a finding about threads over those.
    pub cost: Nanos,
    /// The ranks to look at, in order.
    pub ranks: Vec<WorldRank>,
    /// The call that it is about, or that it makes late.
    pub site: Option<SiteId>,
    /// The code outside MPI that it is about, if the samples tell.
    pub culprit: Option<Culprit>,
    /// The longest wait that it caused, if the timelines were read.
    pub worst: Option<WorstInstance>,
    /// By how much its fix is estimated to shorten the run. `None` for a run that is not complete.
    pub saving: Option<Nanos>,
}

/// A stretch of one rank's timeline, on the aligned clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorstInstance {
    pub rank: WorldRank,
    pub at: Nanos,
    pub length: Nanos,
}

impl Finding {
    pub(super) fn new(
        kind: FindingKind,
        observation: &str,
        advice: &str,
        cost: Nanos,
        saving: Nanos,
    ) -> Self {
        let (observation, advice, saving) = (words::capitalised(observation), advice.into(), Some(saving));
        Self {
            kind,
            observation,
            advice,
            cost,
            ranks: Vec::new(),
            site: None,
            culprit: None,
            worst: None,
            saving,
        }
    }

    /// The key that puts first the one whose fix would save the most.
    pub(crate) fn order(&self) -> impl Ord + use<> {
        std::cmp::Reverse((self.saving, self.cost))
    }

    pub fn text(&self) -> String {
        [self.observation.clone(), self.advice.clone()]
            .into_iter()
            .chain(self.prospect())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The saving, as a sentence.
    pub fn prospect(&self) -> Option<String> {
        self.saving
            .map(|saving| format!("The fix would shorten the run by an estimated {}.", words::time(saving)))
    }
}
