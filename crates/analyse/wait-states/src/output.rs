//! What one shard finds.

use rankscope_format::{Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::clocks::ClockEvidence;
use crate::history::HistoryStep;
use crate::observer_batch::ObserverBatch;
use crate::pending_calls::ThreadKey;
use crate::{CommOperation, EpochUse, LISTED, MismatchedCalls, TimedCall, Wait};

/// A wait, and when its rank last left a synchronising collective together with the cause.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FoundWait {
    pub wait: Wait,
    pub since: Nanos,
    /// The end of its thread's previous wait, if the same thread's entry into a call ended that. Else [`NEVER`](crate::pass_context::NEVER).
    pub previous_end: Nanos,
    /// It is itself in such a collective, which is all that later waits need to know of it.
    pub is_meeting: bool,
}

/// Some consecutive calls of one thread, among the [`DecidedCalls::steps`].
pub struct CallSeries {
    pub thread: ThreadKey,
    pub len: usize,
    /// The site and entry of the call that follows them, if it is known.
    pub next: Option<(SiteId, Nanos)>,
}

/// The calls that were decided in one batch of rounds: all that delay costs need to know of it.
#[derive(Default)]
pub struct DecidedCalls {
    pub steps: Vec<HistoryStep>,
    pub series: Vec<CallSeries>,
    pub waits: Vec<FoundWait>,
    /// The moments in any thread's history that these ranks' later waits may ask about.
    pub pins: Vec<(ThreadKey, Nanos)>,
}

impl DecidedCalls {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.series.clear();
        self.waits.clear();
        self.pins.clear();
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct ShardOutput {
    // These two are taken away after each batch of rounds.
    #[serde(skip)]
    pub observer_batch: ObserverBatch,
    #[serde(skip)]
    pub decided: DecidedCalls,

    pub collectives: u64,
    pub not_covered: u64,
    pub clock_violations: u64,
    pub unmatched: EarliestList<CommOperation>,
    pub unmatched_others: EarliestList<CommOperation>,
    pub mismatches: EarliestList<MismatchedCalls>,
    pub epoch_use: FxHashMap<SiteId, EpochUse>,
    pub bounds: ClockEvidence,
}

impl ShardOutput {
    pub fn count_epoch(&mut self, site: SiteId, empty: bool, time: Nanos) {
        let total = self.epoch_use.entry(site).or_default();
        total.epochs += 1;
        if empty {
            total.empty += 1;
            total.empty_time += time;
        }
    }
}

pub trait Dated {
    fn date(&self) -> TimedCall;
}

impl Dated for CommOperation {
    fn date(&self) -> TimedCall {
        self.call
    }
}

impl Dated for MismatchedCalls {
    fn date(&self) -> TimedCall {
        self.calls[0].min(self.calls[1])
    }
}

/// Counts things, and keeps the earliest [`LISTED`].
#[derive(Serialize, Deserialize)]
pub struct EarliestList<T> {
    count: u64,
    kept: Vec<T>,
}

impl<T> Default for EarliestList<T> {
    fn default() -> Self {
        Self { count: 0, kept: Vec::new() }
    }
}

impl<T: Dated> EarliestList<T> {
    pub fn push(&mut self, item: T) {
        self.count += 1;
        self.kept.push(item);
        if self.kept.len() == 2 * LISTED {
            self.trim();
        }
    }

    pub fn merge(parts: impl Iterator<Item = Self>) -> (u64, Vec<T>) {
        let mut all = Self::default();
        for part in parts {
            all.count += part.count;
            all.kept.extend(part.kept);
        }
        all.trim();
        (all.count, all.kept)
    }

    fn trim(&mut self) {
        self.kept.sort_by_key(T::date);
        self.kept.truncate(LISTED);
    }
}
