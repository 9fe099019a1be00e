//! Summing up how late threads' computing differed from that of the threads that waited for them.

use std::cmp::Reverse;

use rankscope_format::samples::StateTimes;
use rankscope_format::{Nanos, SiteId, StackId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{LateWork, TimedCall};

/// Three stalls, and one more to tell them from the usual.
const LARGEST: usize = 4;

/// One wait's interval.
pub struct WorkContrast {
    /// Where the late thread computed the most in excess, and where the waiting one did, with that time.
    pub site: SiteId,
    pub counterpart: Option<(SiteId, Nanos)>,
    /// All their computing.
    pub late: Nanos,
    pub waiting: Nanos,
}

/// The result does not depend on the order of adding and merging.
#[derive(Default, Serialize, Deserialize)]
pub struct LateWorkSums {
    sites: FxHashMap<SiteId, LateWork>,
    counterparts: FxHashMap<(SiteId, SiteId), Nanos>,
    stacks: FxHashMap<(SiteId, Option<StackId>), [StateTimes; 2]>,
}

fn keep_largest(largest: &mut Vec<(Nanos, TimedCall)>, instance: (Nanos, TimedCall)) {
    if largest.get(LARGEST - 1).is_some_and(|least| instance <= *least) {
        return;
    }
    match largest.iter_mut().find(|known| known.1 == instance.1) {
        Some(known) => *known = instance.max(*known),
        None => largest.push(instance),
    }
    largest.sort_unstable_by_key(|&instance| Reverse(instance));
    largest.truncate(LARGEST);
}

impl LateWorkSums {
    #[inline]
    pub fn add(
        &mut self,
        &WorkContrast { site, counterpart, late, waiting }: &WorkContrast,
        cause: TimedCall,
    ) {
        let sum = self.sites.entry(site).or_default();
        (sum.late, sum.waiting) = (sum.late + late, sum.waiting + waiting);
        keep_largest(&mut sum.largest, (late - waiting, cause));
        counterpart
            .into_iter()
            .for_each(|(other, time)| *self.counterparts.entry((site, other)).or_default() += time);
    }

    /// `side` is 0 for the late thread.
    pub fn add_sample(&mut self, site: SiteId, side: usize, stack: Option<StackId>, times: StateTimes) {
        self.stacks.entry((site, stack)).or_default()[side] += times;
    }

    pub fn merge(&mut self, other: Self) {
        for (site, part) in other.sites {
            let sum = self.sites.entry(site).or_default();
            (sum.late, sum.waiting) = (sum.late + part.late, sum.waiting + part.waiting);
            part.largest.into_iter().for_each(|instance| keep_largest(&mut sum.largest, instance));
        }
        other
            .counterparts
            .into_iter()
            .for_each(|(key, time)| *self.counterparts.entry(key).or_default() += time);
        for ((site, stack), sides) in other.stacks {
            sides.into_iter().enumerate().for_each(|(side, times)| self.add_sample(site, side, stack, times));
        }
    }

    pub fn into_rows(mut self) -> Vec<LateWork> {
        for ((site, other), time) in self.counterparts {
            self.sites.entry(site).or_default().counterparts.push((other, time));
        }
        for ((site, stack), sides) in self.stacks {
            self.sites.entry(site).or_default().stacks.push((stack, sides));
        }
        let mut rows: Vec<_> = self.sites.into_iter().map(|(site, row)| LateWork { site, ..row }).collect();
        for row in &mut rows {
            row.counterparts.sort_unstable();
            row.stacks.sort_unstable_by_key(|&(stack, _)| stack);
        }
        rows.sort_unstable_by_key(|row| row.site);
        rows
    }
}
