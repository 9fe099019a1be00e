//! The polls of a fast loop that are counted without reading the clock.
//!
//! One poll in [`UntimedPolls::STRIDE`] is timed, and those between are taken to keep its pace. What is left over when
//! the next one is timed is a gap before that one. The kernel's coarse clock, which costs a load, ends a stretch as soon
//! as it moves on, so that a long computation between two polls never passes for time in the second.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::SiteId;

use crate::clock::coarse_moment;

/// Ticks are coarser than a fast poll, so a pace has this many bits after the point.
const FRACTION: u32 = 8;

/// Only the rank uses it. All zeros is empty.
#[derive(Default)]
#[repr(C)]
pub struct UntimedPolls {
    site: AtomicU64,
    /// How many there are since the last timed poll, and how many there may be.
    count: AtomicU64,
    allowed: AtomicU64,
    /// Of the last timed poll: its number in the run, or 0 if its pace is not to be kept; its exit; the coarse clock.
    number: AtomicU64,
    exit: AtomicU64,
    coarse: AtomicU64,
    /// The ticks from one poll to the next, and those inside one.
    period: AtomicU64,
    inside: AtomicU64,
}

impl UntimedPolls {
    /// The polls that [`crate::ThreadSlot::lists_poll`] names begin at multiples of this, so they are timed.
    pub const STRIDE: u64 = 64;
    /// The first polls of a run are all timed.
    const LEAD: u64 = 8;

    /// The exit of the last timed poll, if the next one at `site` need not be timed.
    #[inline(always)]
    pub fn admit(&self, site: SiteId) -> Option<u64> {
        let is_allowed = self.count.load(Relaxed) < self.allowed.load(Relaxed)
            && self.site.load(Relaxed) == site.0.into()
            && coarse_moment() == self.coarse.load(Relaxed);
        is_allowed.then(|| self.exit.load(Relaxed))
    }

    /// The estimated beginning of a poll that was admitted and has not been added.
    pub fn next_enter(&self) -> u64 {
        self.exit.load(Relaxed) + ((self.count.load(Relaxed) * self.period.load(Relaxed)) >> FRACTION)
    }

    #[inline(always)]
    pub fn add(&self) -> bool {
        let count = self.count.load(Relaxed);
        let is_allowed = count < self.allowed.load(Relaxed);
        if is_allowed {
            self.count.store(count + 1, Relaxed);
        }
        is_allowed
    }

    #[inline(always)]
    pub fn pending(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Ends the stretch before `next_call`. If it has polls, returns the ticks inside them and the exit of the last.
    #[inline(always)]
    pub fn take(&self, next_call: u64) -> Option<(u64, u64)> {
        let (count, exit) = (self.count.load(Relaxed), self.exit.load(Relaxed));
        self.allowed.store(0, Relaxed);
        (count != 0).then(|| {
            self.count.store(0, Relaxed);
            let period = self.period.load(Relaxed).max(1);
            let length = ((count * period) >> FRACTION).min(next_call.saturating_sub(exit));
            (length * self.inside.load(Relaxed).min(period) / period, exit + length)
        })
    }

    /// To be called when another kind of call comes between the polls.
    #[inline(always)]
    pub fn forget_pace(&self) {
        self.allowed.store(0, Relaxed);
        self.number.store(0, Relaxed);
    }

    /// Takes the pace from the timed poll with this `number`. If its period is under `longest`, the next go untimed.
    pub fn follow(&self, site: SiteId, number: u64, ticks: Range<u64>, longest: u64) {
        let (before, since) = (self.number.load(Relaxed), ticks.end.saturating_sub(self.exit.load(Relaxed)));
        self.number.store(number, Relaxed);
        self.exit.store(ticks.end, Relaxed);
        if before == 0 || number < Self::LEAD || since >= longest * number.saturating_sub(before) {
            return;
        }
        self.period.store((since << FRACTION) / (number - before), Relaxed);
        self.inside.store((ticks.end - ticks.start) << FRACTION, Relaxed);
        self.site.store(site.0.into(), Relaxed);
        self.coarse.store(coarse_moment(), Relaxed);
        self.allowed.store(Self::STRIDE - 1 - number % Self::STRIDE, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After polls of 6 ticks, one in every 10, up to that with the number 10, which ends at 100.
    fn paced(longest: u64) -> UntimedPolls {
        let polls = UntimedPolls::default();
        (9..=10).for_each(|number| polls.follow(SiteId(3), number, number * 10 - 6..number * 10, longest));
        polls
    }

    #[test]
    fn polls_keep_the_pace_up_to_the_next_multiple_of_the_stride() {
        let polls = paced(50);
        assert_eq!(std::iter::from_fn(|| polls.add().then_some(())).count(), 53);
        assert_eq!(polls.take(9000), Some((53 * 6, 100 + 53 * 10)));
        assert_eq!((polls.take(9000), polls.add()), (None, false));
    }

    #[test]
    fn polls_end_before_the_next_call() {
        let polls = paced(50);
        (0..20).for_each(|_| assert!(polls.add()));
        assert_eq!(polls.take(200), Some((60, 200)));
    }

    #[test]
    fn a_slow_loop_and_another_site_are_timed() {
        assert!(!paced(10).add());
        assert_eq!(paced(50).admit(SiteId(4)), None);
    }
}
