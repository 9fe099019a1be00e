//! What one thread is doing now: its open call, and its run of failed polls.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankscope_event_writer::PollRun;
use rankscope_format::{Op, OpenCall, SiteId};

use crate::sync::{AtomicU32, AtomicU64, fence};
use crate::{AwaitedWords, UntimedPolls};

/// Written by its thread alone.
#[cfg_attr(test, derive(Default))]
#[repr(C, align(64))]
pub struct ThreadSlot {
    /// The open call's site plus 1, or 0.
    site: AtomicU32,
    /// May exceed [`Self::AWAITED`].
    awaited_count: AtomicU32,
    enter: AtomicU64,
    pub polls: PollRun,
    pub untimed: UntimedPolls,
    /// The kernel's id for its thread, or 0 while it has none.
    pub system_id: AtomicU32,
    /// While the polls are being moved to the timeline, its position before that, plus 1. If the rank dies
    /// meanwhile, this tells whether they arrived.
    polls_moving: AtomicU64,
    awaited: [[AtomicU64; 4]; Self::AWAITED],
}

/// An open call, put aside while a callback makes calls of its own.
pub struct SavedCall {
    site: u32,
    enter: u64,
    awaited_count: u32,
    awaited: [[u64; 4]; ThreadSlot::AWAITED],
}

impl ThreadSlot {
    const AWAITED: usize = OpenCall::LISTED;
    /// After this many failed polls at a site, a thread is taken to be waiting.
    const POLLING: u64 = 64;

    /// Whether a site's failed poll with this number is to list what it asked about. One does so early, and
    /// a whole series later, for loops that take their requests in turn.
    #[inline(always)]
    pub fn lists_poll(number: u64) -> bool {
        number == Self::POLLING || (1024..=1024 + Self::AWAITED as u64).contains(&number)
    }

    /// Keeps those operations that `add` lists and that were not listed before.
    pub fn add_new_awaited(&self, add: impl FnOnce()) {
        let before = self.awaited_count.load(Relaxed);
        if before as usize <= Self::AWAITED {
            add();
            let SavedCall { awaited, awaited_count, .. } = self.save();
            let (old, new) = awaited[..Self::AWAITED.min(awaited_count as usize)].split_at(before as usize);
            if !new.is_empty() && new.iter().all(|each| old.contains(each)) {
                self.awaited_count.store(before, Relaxed);
            }
        }
    }

    #[inline(always)]
    pub fn open(&self, site: SiteId, enter: u64) {
        self.enter.store(enter, Relaxed);
        self.site.store(site.0 + 1, Release);
    }

    #[inline(always)]
    pub fn close(&self) {
        self.site.store(0, Relaxed);
        fence(Release);
    }

    /// When the open call began.
    pub fn open_since(&self) -> Option<u64> {
        (self.site.load(Acquire) != 0).then(|| self.enter.load(Relaxed))
    }

    #[inline(always)]
    pub fn clear_awaited(&self) {
        self.awaited_count.store(0, Relaxed);
    }

    #[inline(always)]
    pub fn add_awaited(&self, awaited: impl Into<AwaitedWords>) {
        let count = self.awaited_count.load(Relaxed);
        if let Some(words) = self.awaited.get(count as usize) {
            store(words, awaited.into().0);
        }
        self.awaited_count.store(count + 1, Release);
    }

    pub fn first_awaited(&self) -> Option<AwaitedWords> {
        (self.awaited_count.load(Relaxed) != 0)
            .then(|| AwaitedWords(self.awaited[0].each_ref().map(|word| word.load(Relaxed))))
    }

    #[inline(always)]
    pub fn set_awaited(&self, only: Option<&AwaitedWords>) {
        if let Some(AwaitedWords(values)) = only {
            store(&self.awaited[0], *values);
        }
        self.awaited_count.store(only.is_some().into(), Release);
    }

    /// Sets one place of the list, if it has so many. [`Self::count_awaited`] follows.
    #[inline(always)]
    pub fn put_awaited(&self, index: usize, AwaitedWords(values): AwaitedWords) {
        if let Some(words) = self.awaited.get(index) {
            store(words, values);
        }
    }

    #[inline(always)]
    pub fn count_awaited(&self, count: u32) {
        self.awaited_count.store(count, Release);
    }

    /// Adds operations to the count without listing them. The list must be full.
    pub fn add_unlisted(&self, count: u32) {
        self.awaited_count.store(self.awaited_count.load(Relaxed) + count, Relaxed);
    }

    #[inline(always)]
    pub fn awaited_is_full(&self) -> bool {
        self.awaited_count.load(Relaxed) as usize >= Self::AWAITED
    }

    pub fn save(&self) -> SavedCall {
        let (site, enter) = (self.site.load(Acquire), self.enter.load(Relaxed));
        let (awaited_count, mut awaited) = (self.awaited_count.load(Acquire), [[0; 4]; Self::AWAITED]);
        for (copy, words) in awaited.iter_mut().zip(&self.awaited).take(awaited_count as usize) {
            *copy = words.each_ref().map(|word| word.load(Relaxed));
        }
        SavedCall { site, enter, awaited_count, awaited }
    }

    pub fn restore(&self, saved: &SavedCall) {
        for (copy, words) in saved.awaited.iter().zip(&self.awaited).take(saved.awaited_count as usize) {
            store(words, *copy);
        }
        self.awaited_count.store(saved.awaited_count, Relaxed);
        self.enter.store(saved.enter, Relaxed);
        self.site.store(saved.site, Release);
    }

    #[inline(always)]
    pub fn has_polls(&self) -> bool {
        !self.polls.is_empty()
    }

    /// Ends the run of polls. `write` commits it to the timeline, which is now at `position`.
    pub fn move_polls(&self, position: u64, write: impl FnOnce()) {
        self.polls_moving.store(position + 1, Release);
        write();
        self.polls.clear();
        self.polls_moving.store(0, Release);
    }

    /// Whether a dead thread has polls that are not in the timeline, which ended at `position`.
    pub(crate) fn has_unwritten_polls(&self, position: u64) -> bool {
        self.has_polls() && [0, position + 1].contains(&self.polls_moving.load(Acquire))
    }

    /// A loop of polls counts as open if it polled after `recent`.
    pub(crate) fn open_call(&self, thread: u32, recent: u64) -> Option<OpenCall<u64>> {
        let saved = self.save();
        let (first_site, polls_enter, polls_exit) = self.polls.span();
        let waiting = self.polls.ops().any(|op| matches!(op, Op::Polls { count: Self::POLLING.., .. }));
        let open = saved.site.checked_sub(1).map(SiteId);
        let polling = waiting && open.map_or(polls_exit > recent, |open| self.polls.has_site(open));
        // A thread that moved on meanwhile may have torn the list, and is not waiting anyway.
        fence(Acquire);
        let is_same_call = self.site.load(Acquire) == saved.site && self.enter.load(Relaxed) == saved.enter;
        let listed = if polling || is_same_call { saved.awaited_count } else { 0 };
        Some(OpenCall {
            thread,
            site: open.or(polling.then_some(first_site))?,
            enter: if polling { polls_enter } else { saved.enter },
            polling,
            awaited: saved
                .awaited
                .into_iter()
                .take(listed as usize)
                .map(AwaitedWords)
                .filter_map(AwaitedWords::awaited)
                .collect(),
            unlisted: listed.saturating_sub(Self::AWAITED as u32),
        })
    }
}

/// Spelled out, as the compiler leaves a loop over atomics rolled.
#[inline(always)]
fn store([a, b, c, d]: &[AtomicU64; 4], values: [u64; 4]) {
    a.store(values[0], Relaxed);
    b.store(values[1], Relaxed);
    c.store(values[2], Relaxed);
    d.store(values[3], Relaxed);
}
