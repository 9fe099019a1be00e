//! What one shard finds.

use rankscope_format::{Nanos, SiteId};
use rustc_hash::FxHashMap;

use crate::clocks::Bounds;
use crate::history::Step;
use crate::lane::Thread;
use crate::parcel::Parcel;
use crate::{Call, EpochUse, LISTED, Mismatch, Operation, Wait};

/// A wait, and when its rank last left a synchronising collective together with the cause.
#[derive(Clone, Copy)]
pub struct Found {
    pub wait: Wait,
    pub since: Nanos,
}

/// Some consecutive calls of one thread, among the [`Decided::steps`].
pub struct Series {
    pub thread: Thread,
    pub len: usize,
    /// The site and entry of the call that follows them, if it is known.
    pub next: Option<(SiteId, Nanos)>,
}

/// The calls that were decided in one leg: all that delay costs need to know of it.
#[derive(Default)]
pub struct Decided {
    pub steps: Vec<Step>,
    pub series: Vec<Series>,
    pub waits: Vec<Found>,
    /// The moments in any thread's history that these ranks' later waits may ask about.
    pub pins: Vec<(Thread, Nanos)>,
}

impl Decided {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.series.clear();
        self.waits.clear();
        self.pins.clear();
    }
}

#[derive(Default)]
pub struct Output {
    // These two are taken away after each leg.
    pub parcel: Parcel,
    pub decided: Decided,

    pub collectives: u64,
    pub not_covered: u64,
    pub clock_violations: u64,
    pub unmatched: Earliest<Operation>,
    pub unmatched_others: Earliest<Operation>,
    pub mismatches: Earliest<Mismatch>,
    pub epoch_use: FxHashMap<SiteId, EpochUse>,
    pub bounds: Bounds,
}

impl Output {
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
    fn date(&self) -> Call;
}

impl Dated for Operation {
    fn date(&self) -> Call {
        self.call
    }
}

impl Dated for Mismatch {
    fn date(&self) -> Call {
        self.calls[0].min(self.calls[1])
    }
}

/// Counts things, and keeps the earliest [`LISTED`].
pub struct Earliest<T> {
    count: u64,
    kept: Vec<T>,
}

impl<T> Default for Earliest<T> {
    fn default() -> Self {
        Self { count: 0, kept: Vec::new() }
    }
}

impl<T: Dated> Earliest<T> {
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
