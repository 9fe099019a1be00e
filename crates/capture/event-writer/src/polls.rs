//! Failed polls with no other call between them, which become one event.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rankscope_format::polling::PollingLoop;
use rankscope_format::{Nanos, Op, SiteId};

const SITES: usize = 8;

/// One thread writes it, and another process may read it at any moment. Times are ticks, and all zeros is empty.
#[derive(Default)]
#[repr(C)]
pub struct PollRun {
    sites: AtomicU32,
    enter: AtomicU64,
    exit: AtomicU64,
    /// Site, count and ticks.
    polls: [[AtomicU64; 3]; SITES],
    /// The fields of its [`Op::LongGaps`].
    long_gaps: [AtomicU64; 2],
}

impl PollRun {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.sites.load(Relaxed) == 0
    }

    pub fn clear(&self) {
        self.sites.store(0, Release);
        self.long_gaps.iter().for_each(|ticks| ticks.store(0, Relaxed));
    }

    /// The ticks from its last poll to a call that began at `enter`.
    #[inline(always)]
    pub fn gap_before(&self, enter: u64) -> u64 {
        if self.is_empty() { 0 } else { enter.saturating_sub(self.exit.load(Relaxed)) }
    }

    /// `work` is the part of the gap that [`rankscope_format::polling::work_in_gap`] gives.
    pub fn add_long_gap(&self, gap: u64, work: u64) {
        for (sum, ticks) in self.long_gaps.iter().zip([gap.saturating_sub(work), work.min(gap)]) {
            sum.store(sum.load(Relaxed) + ticks, Relaxed);
        }
    }

    /// Makes it last until the poll that has succeeded.
    pub fn extend_to(&self, enter: u64) {
        self.exit.store(self.exit.load(Relaxed).max(enter), Relaxed);
    }

    /// The ticks between its polls that were no work.
    pub fn idle(&self, ticks_a_nano: f64) -> u64 {
        if self.is_empty() {
            return 0;
        }
        let (_, enter, exit) = self.span();
        let in_ticks = PollingLoop::from_ops(Nanos(exit.saturating_sub(enter) as i64), self.ops());
        let [length, inside, long_idle, long_work] =
            [in_ticks.length, in_ticks.inside, in_ticks.long_idle, in_ticks.long_work]
                .map(|ticks| Nanos((ticks.0 as f64 / ticks_a_nano) as i64));
        (PollingLoop { length, inside, long_idle, long_work, ..in_ticks }.idle().0 as f64 * ticks_a_nano)
            as u64
    }

    /// Adds a failed poll, and returns how many its site now has; `None` if the run has no room for its site.
    pub fn add(&self, site: SiteId, enter: u64, exit: u64) -> Option<u64> {
        let sites = self.sites.load(Relaxed) as usize;
        if let Some(poll) = self.polls.iter().take(sites).find(|poll| poll[0].load(Relaxed) == site.0.into())
        {
            return Some(self.lengthen(poll, enter, exit));
        }
        for (word, value) in self.polls.get(sites)?.iter().zip([site.0.into(), 1, exit - enter]) {
            word.store(value, Relaxed);
        }
        if sites == 0 {
            self.enter.store(enter, Relaxed);
        }
        self.exit.store(exit, Relaxed);
        self.sites.store(sites as u32 + 1, Release);
        Some(1)
    }

    /// As [`Self::add`], but only if the run began at `site` and `is_plain` holds for the poll's number.
    #[inline(always)]
    pub fn add_to_first(
        &self,
        site: SiteId,
        enter: u64,
        exit: u64,
        is_plain: impl FnOnce(u64) -> bool,
    ) -> Option<u64> {
        let poll @ [first, count, _] = &self.polls[0];
        let fits =
            !self.is_empty() && first.load(Relaxed) == site.0.into() && is_plain(count.load(Relaxed) + 1);
        fits.then(|| self.lengthen(poll, enter, exit))
    }

    /// Adds a poll of the site that the run began at, whose time [`Self::add_time_at_first`] adds later.
    #[inline(always)]
    pub fn count_at_first(&self) {
        let [_, count, _] = &self.polls[0];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    pub fn add_time_at_first(&self, inside: u64, exit: u64) {
        let [.., ticks] = &self.polls[0];
        ticks.store(ticks.load(Relaxed) + inside, Relaxed);
        self.extend_to(exit);
    }

    #[inline(always)]
    fn lengthen(&self, [_, count, ticks]: &[AtomicU64; 3], enter: u64, exit: u64) -> u64 {
        let polls = count.load(Relaxed) + 1;
        ticks.store(ticks.load(Relaxed) + (exit - enter), Relaxed);
        count.store(polls, Relaxed);
        self.exit.store(exit, Relaxed);
        polls
    }

    /// Its first site, its first entry and its last exit.
    pub fn span(&self) -> (SiteId, u64, u64) {
        (SiteId(self.polls[0][0].load(Relaxed) as u32), self.enter.load(Relaxed), self.exit.load(Relaxed))
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> + '_ {
        let polls = self.polls.iter().take(self.sites.load(Acquire) as usize).map(|poll| {
            let [site, count, ticks] = poll.each_ref().map(|word| word.load(Relaxed));
            Op::Polls { site: SiteId(site as u32), count, time: Nanos(ticks as i64) }
        });
        let [idle, work] = self.long_gaps.each_ref().map(|ticks| Nanos(ticks.load(Relaxed) as i64));
        polls.chain((idle + work > Nanos::ZERO).then_some(Op::LongGaps { idle, work }))
    }

    pub fn has_site(&self, wanted: SiteId) -> bool {
        self.ops().any(|op| matches!(op, Op::Polls { site, .. } if site == wanted))
    }
}
