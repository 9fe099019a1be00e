//! What one thread did between any two moments, in a time that does not depend on their distance.
//!
//! Calls are kept in blocks, each with the sums of everything before and after it. Old blocks are dropped
//! unless an interval may still start in them, so memory does not grow with the run.

use std::sync::Arc;

use rankscope_format::{Nanos, SiteId};
use serde::{Deserialize, Serialize};

use crate::Activity;

/// The fewest calls in a block. It also has at least one for each activity, which pays for its sums.
const BLOCK: usize = 32;

/// An [`Activity`] as an index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ActivityIndex(pub u32);

impl ActivityIndex {
    pub fn before(site: SiteId) -> Self {
        Self(2 * site.0)
    }

    pub fn inside(site: SiteId) -> Self {
        Self(2 * site.0 + 1)
    }

    pub fn is_computing(self) -> bool {
        self.0.is_multiple_of(2)
    }

    pub fn activity(self) -> Activity {
        let site = SiteId(self.0 / 2);
        if self.is_computing() { Activity::ComputingBefore(site) } else { Activity::Inside(site) }
    }
}

/// Time by activity, for adding up. Emptying it costs no more than filling it did.
pub struct ActivityTimes {
    times: Vec<Nanos>,
    touched: Vec<ActivityIndex>,
}

impl ActivityTimes {
    /// It has room for the site that stands for skipped calls too.
    pub fn new(sites: usize) -> Self {
        Self { times: vec![Nanos::ZERO; 2 * (sites + 1)], touched: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, slot: ActivityIndex, time: Nanos) {
        let total = &mut self.times[slot.0 as usize];
        if *total == Nanos::ZERO {
            self.touched.push(slot);
        }
        *total += time;
    }

    #[inline(always)]
    fn add_span(&mut self, slot: ActivityIndex, start: Nanos, end: Nanos) {
        if start < end {
            self.add(slot, end - start);
        }
    }

    #[inline]
    pub fn take(&mut self, slot: ActivityIndex) -> Nanos {
        std::mem::take(&mut self.times[slot.0 as usize])
    }

    /// Like [`Self::drain`], and quicker.
    #[inline(always)]
    pub fn empty_with(&mut self, mut each: impl FnMut(ActivityIndex, Nanos)) {
        for &slot in &self.touched {
            let time = std::mem::take(&mut self.times[slot.0 as usize]);
            if time != Nanos::ZERO {
                each(slot, time);
            }
        }
        self.touched.clear();
    }

    #[inline(always)]
    pub fn empty_into(&mut self, list: &mut Vec<(ActivityIndex, Nanos)>) {
        list.clear();
        self.empty_with(|slot, time| list.push((slot, time)));
    }

    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = (ActivityIndex, Nanos)> {
        let times =
            self.touched.drain(..).map(|slot| (slot, std::mem::take(&mut self.times[slot.0 as usize])));
        times.filter(|&(_, time)| time != Nanos::ZERO)
    }
}

/// A call, with the computing that led up to it.
#[derive(Clone, Copy)]
pub struct HistoryStep {
    enter: Nanos,
    /// `enter` if it did not wait.
    waited_until: Nanos,
    exit: Nanos,
    site: SiteId,
    /// In its block.
    waits_before: u32,
}

impl HistoryStep {
    #[inline]
    pub fn new(site: SiteId, enter: Nanos, waited_until: Nanos, exit: Nanos) -> Self {
        Self { enter, waited_until, exit, site, waits_before: 0 }
    }

    fn waited(&self) -> bool {
        self.waited_until > self.enter
    }
}

/// Some waits of one thread.
#[derive(Clone, Copy, Default)]
pub struct WaitSum {
    pub count: u64,
    pub time: Nanos,
}

/// Everything up to a moment.
struct PrefixSums {
    times: Box<[(ActivityIndex, Nanos)]>,
    waits: WaitSum,
    last_wait_end: Nanos,
}

struct HistoryBlock {
    start: Nanos,
    steps: Vec<HistoryStep>,
    before: Arc<PrefixSums>,
    /// Equal to `before` in the last block, which is still being filled.
    after: Arc<PrefixSums>,
}

impl HistoryBlock {
    fn end(&self) -> Nanos {
        self.steps.last().map_or(self.start, |step| step.exit)
    }

    /// Everything up to its end.
    fn sum(&self, last_wait_end: Nanos, scratch: &mut ActivityTimes) -> PrefixSums {
        let (mut waits, mut start) = (self.before.waits, self.start);
        self.before.times.iter().for_each(|&(slot, time)| scratch.add(slot, time));
        for step in &self.steps {
            waits.count += u64::from(step.waited());
            waits.time += step.waited_until - step.enter;
            scratch.add(ActivityIndex::before(step.site), step.enter - start);
            scratch.add(ActivityIndex::inside(step.site), step.exit - step.waited_until);
            start = step.exit;
        }
        let mut times = Vec::with_capacity(self.before.times.len());
        times.extend(scratch.drain());
        PrefixSums { times: times.into(), waits, last_wait_end }
    }

    /// Adds what its first `steps` steps did between two moments. A wait belongs where it ends; the part
    /// of one that ends after `to` counts as time in its call.
    #[inline(always)]
    fn walk(&self, steps: usize, from: Nanos, to: Nanos, profile: &mut ActivityTimes, waits: &mut WaitSum) {
        let mut steps = &self.steps[..steps];
        while let [earlier @ .., step] = steps
            && step.exit > from
        {
            let mut working = step.enter;
            if step.waited() && from < step.waited_until && step.waited_until <= to {
                waits.count += 1;
                waits.time += step.waited_until - step.enter;
                working = step.waited_until;
            }
            let start = earlier.last().map_or(self.start, |previous| previous.exit);
            profile.add_span(ActivityIndex::inside(step.site), working.max(from), step.exit.min(to));
            profile.add_span(ActivityIndex::before(step.site), start.max(from), step.enter.min(to));
            steps = earlier;
        }
    }
}

/// A moment, and where it lies in a history.
#[derive(Clone, Copy, Default)]
pub struct HistoryPosition {
    moment: Nanos,
    block: usize,
    /// The block's steps up to the one in progress.
    steps: usize,
}

pub struct ThreadHistory {
    /// Never empty, and the first starts at the origin.
    blocks: Vec<HistoryBlock>,
    /// No block after this moment has been dropped.
    whole_from: Nanos,
    /// The emptied steps of the blocks that were dropped last.
    spare: Vec<Vec<HistoryStep>>,
    /// In the last block.
    waits: u32,
    last_wait_end: Nanos,
    /// The site and entry of the call that comes next, if it is known.
    pub next: Option<(SiteId, Nanos)>,
}

impl ThreadHistory {
    pub fn new(origin: Nanos) -> Self {
        let before =
            Arc::new(PrefixSums { times: Box::default(), waits: WaitSum::default(), last_wait_end: origin });
        let block = HistoryBlock { start: origin, steps: Vec::new(), after: Arc::clone(&before), before };
        Self {
            blocks: vec![block],
            whole_from: origin,
            spare: Vec::new(),
            waits: 0,
            last_wait_end: origin,
            next: None,
        }
    }

    pub fn extend(&mut self, mut steps: &[HistoryStep], scratch: &mut ActivityTimes) {
        while let Some(block) = self.blocks.last_mut() {
            let room = BLOCK.max(block.before.times.len()) - block.steps.len();
            let (now, later) = steps.split_at(room.min(steps.len()));
            block.steps.extend(now.iter().map(|step| {
                let waits_before = self.waits;
                self.waits += u32::from(step.waited());
                HistoryStep { waits_before, ..*step }
            }));
            if let Some(step) = now.iter().rfind(|step| step.waited()) {
                self.last_wait_end = step.waited_until;
            }
            if now.len() < room {
                return;
            }
            let before = Arc::new(block.sum(self.last_wait_end, scratch));
            block.after = Arc::clone(&before);
            let (start, fresh) = (
                block.end(),
                self.spare.pop().unwrap_or_else(|| Vec::with_capacity(BLOCK.max(before.times.len()))),
            );
            self.blocks.push(HistoryBlock { start, steps: fresh, after: Arc::clone(&before), before });
            (self.waits, steps) = (0, later);
        }
    }

    fn block_at(&self, moment: Nanos) -> usize {
        self.blocks.partition_point(|block| block.start <= moment).saturating_sub(1)
    }

    pub fn place(&self, moment: Nanos) -> HistoryPosition {
        let block = self.block_at(moment);
        let steps = &self.blocks[block].steps;
        HistoryPosition {
            moment,
            block,
            steps: steps.len().min(steps.partition_point(|step| step.exit <= moment) + 1),
        }
    }

    /// Like [`Self::place`], and quicker if the moment lies a few calls before `near`, which may be any place
    /// of any history.
    #[inline(always)]
    pub fn place_before(&self, moment: Nanos, mut near: HistoryPosition) -> HistoryPosition {
        if near.block > 0 && self.blocks.get(near.block).is_some_and(|block| moment < block.start) {
            near.block -= 1;
            near.steps = self.blocks[near.block].steps.len();
        }
        if let Some(block) = self.blocks.get(near.block)
            && let Some([earlier @ .., last]) = block.steps.get(..near.steps)
            && (block.start..last.exit).contains(&moment)
        {
            let later = earlier.iter().rev().take(BLOCK).take_while(|step| step.exit > moment).count();
            if later < BLOCK {
                return HistoryPosition { moment, block: near.block, steps: near.steps - later };
            }
        }
        self.place(moment)
    }

    /// Whether the history around a moment has not been dropped.
    #[inline]
    pub fn keeps(&self, moment: Nanos) -> bool {
        moment >= self.whole_from || moment <= self.blocks[self.block_at(moment)].end()
    }

    /// How many waits had ended at a place, and when the last of them did.
    #[inline(always)]
    pub fn waits_by(&self, place: HistoryPosition) -> (u64, Nanos) {
        let block = &self.blocks[place.block];
        let ended = |step: &&HistoryStep| step.waited() && step.waited_until <= place.moment;
        match block.steps[..place.steps].iter().rev().find(ended) {
            Some(step) => (block.before.waits.count + u64::from(step.waits_before) + 1, step.waited_until),
            None => (block.before.waits.count, block.before.last_wait_end),
        }
    }

    /// Adds what the thread did from a moment to a place, and returns the waits that ended in between.
    #[inline(always)]
    pub fn add(&self, from: Nanos, to: HistoryPosition, profile: &mut ActivityTimes) -> WaitSum {
        let (mut waits, last) = (WaitSum::default(), &self.blocks[to.block]);
        last.walk(to.steps, from, to.moment, profile, &mut waits);
        if from < last.start || to.block + 1 == self.blocks.len() {
            self.add_outside(from, to, profile, &mut waits);
        }
        waits
    }

    /// The part of [`Self::add`] that lies before or after the place's block.
    #[inline(never)]
    fn add_outside(
        &self,
        from: Nanos,
        to: HistoryPosition,
        profile: &mut ActivityTimes,
        waits: &mut WaitSum,
    ) {
        let last = &self.blocks[to.block];
        if let Some((site, enter)) = self.next.filter(|_| to.block + 1 == self.blocks.len()) {
            let start = last.end().max(from);
            profile.add_span(ActivityIndex::before(site), start, enter.min(to.moment));
            profile.add_span(ActivityIndex::inside(site), enter.max(start), to.moment);
        }
        if from >= last.start || to.block == 0 {
            return;
        }
        let index = if self.blocks[to.block - 1].start <= from { to.block - 1 } else { self.block_at(from) };
        let first = &self.blocks[index];
        first.walk(first.steps.len(), from, to.moment, profile, waits);
        let earlier = if from <= first.end() { &first.after } else { &self.blocks[index + 1].before };
        if !Arc::ptr_eq(earlier, &last.before) {
            last.before.times.iter().for_each(|&(slot, time)| profile.add(slot, time));
            earlier.times.iter().for_each(|&(slot, time)| profile.add(slot, Nanos::ZERO - time));
            waits.count += last.before.waits.count - earlier.waits.count;
            waits.time += last.before.waits.time - earlier.waits.time;
        }
    }

    /// Drops the blocks that end before `moment`, but for the first, the one with the last wait, and the
    /// latest `spared` of those that hold one of the sorted `pins`.
    pub fn forget(&mut self, moment: Nanos, pins: &[Nanos], spared: usize) {
        let old = self.block_at(moment);
        let pinned = |block: &HistoryBlock| {
            pins.get(pins.partition_point(|&pin| pin < block.start)).is_some_and(|&pin| pin <= block.end())
        };
        let mut surplus =
            self.blocks[..old].iter().filter(|block| pinned(block)).count().saturating_sub(spared);
        let mut indices = 0..;
        self.spare.clear();
        self.blocks.retain_mut(|block| {
            if indices.next().is_some_and(|index| index == 0 || index >= old)
                || (block.start..=block.end()).contains(&self.last_wait_end)
            {
                return true;
            }
            let keep = pinned(block) && surplus == 0;
            surplus = surplus.saturating_sub(pinned(block).into());
            if !keep {
                self.whole_from = self.whole_from.max(block.end());
                block.steps.clear();
                self.spare.push(std::mem::take(&mut block.steps));
            }
            keep
        });
    }
}
