//! Writing a call whose counters and timeline entry are known from an earlier one.

use std::cell::Cell;

use rankscope_format::counters::{CounterStore, CounterTable, count_op};
use rankscope_format::polling::LONG_GAP;
use rankscope_format::{Nanos, Op, RequestId};
use rankscope_rank_buffer::{CounterCell, CounterWriter, ThreadSlot, UntimedPolls};

use super::{CallStamp, RecorderJournal};

/// What a call adds to the totals and the timeline, apart from its times.
pub struct CallEffects {
    site: &'static CounterCell,
    thread: &'static CounterCell,
    bytes: u64,
    /// The counters of its op, with what they gain.
    others: [Option<(&'static CounterCell, [u64; 3])>; 2],
    /// The encoder's number for its entry.
    entry: Cell<u64>,
}

/// Notes what would be added, and adds nothing.
struct EffectCollector<'a> {
    counters: &'a mut CounterWriter,
    found: [Option<(&'static CounterCell, [u64; 3])>; 2],
    count: usize,
}

impl CounterStore for EffectCollector<'_> {
    fn update(&mut self, table: CounterTable, index: u32, change: impl FnOnce([u64; 3]) -> [u64; 3]) {
        self.found[self.count] = Some((self.counters.cell(table, index), change([0; 3])));
        self.count += 1;
    }
}

impl RecorderJournal {
    /// The effects of the call that was written last, whose one op was no collective. `None` if calls do not
    /// count in the usual way just now.
    pub fn effects(&mut self, stamp: &CallStamp, op: Option<&Op>, is_poll: bool) -> Option<CallEffects> {
        (self.in_span && self.gap.is_none()).then_some(())?;
        let mut rehearsal = EffectCollector { counters: &mut self.counters, found: [None; 2], count: 0 };
        let bytes = op.map_or(0, |op| count_op(&mut rehearsal, self.me, op, |_| Default::default()).0);
        Some(CallEffects {
            others: rehearsal.found,
            site: self
                .counters
                .cell(if is_poll { CounterTable::Polls } else { CounterTable::Site }, stamp.site.0),
            thread: self.counters.cell(CounterTable::Thread, stamp.thread),
            bytes,
            entry: Cell::new(self.encoder.latest_entry()),
        })
    }

    /// Takes note that the call that was written last had these effects, and spelled its entry out anew.
    pub fn refresh(&self, effects: &CallEffects) {
        if self.gap.is_none() {
            effects.entry.set(self.encoder.latest_entry());
        }
    }

    #[inline(always)]
    pub fn can_repeat(&self, stamp: &CallStamp, effects: &CallEffects) -> bool {
        !stamp.slot.has_polls()
            && (!self.has_timeline || self.encoder.can_repeat(effects.entry.get(), stamp.thread))
    }

    /// Returns the id of the operation that the call begins, if it `has_request`. It seals no block.
    #[inline(always)]
    pub fn repeat(
        &mut self,
        stamp: &CallStamp,
        effects: &CallEffects,
        has_request: bool,
    ) -> Option<RequestId> {
        self.shared.last_exit.set(Some(stamp.exit));
        for (cell, amounts) in effects.others.iter().flatten() {
            cell.add(*amounts);
        }
        effects.count(stamp);
        if !self.has_timeline {
            return None;
        }
        let id = if has_request { self.next_request() } else { None };
        self.encoder.repeat(self.timeline, effects.entry.get(), id, stamp.enter, stamp.exit);
        self.shared.timeline.commit(self.encoder.len());
        id
    }

    /// The encoder's number for the entry of the last op.
    pub fn latest_entry(&self) -> u64 {
        self.encoder.latest_entry()
    }

    /// Writes a call whose ops only end requests, and have these entries. Returns false, and does nothing, if it cannot.
    #[inline(always)]
    pub fn repeat_endings(&mut self, stamp: &CallStamp, effects: &CallEffects, entries: &[u64]) -> bool {
        let CallStamp { thread, enter, exit, .. } = *stamp;
        if stamp.slot.has_polls() || !self.has_room() {
            return false;
        }
        if self.has_timeline {
            if !self.encoder.repeat_all(self.timeline, entries, thread, enter, exit) {
                return false;
            }
            self.shared.timeline.commit(self.encoder.len());
        }
        self.shared.last_exit.set(Some(exit));
        effects.count(stamp);
        true
    }

    /// How many long gaps would fit into a poll, or into the time before it that its loop's pace does not explain.
    /// Time without a core does not count.
    pub fn unevenness(&mut self, stamp: &CallStamp) -> u64 {
        self.time_untimed_polls(stamp.thread, stamp.slot, stamp.enter);
        let gap = if stamp.slot.polls.span().0 == stamp.site {
            stamp.slot.polls.gap_before(stamp.enter)
        } else {
            0
        };
        match gap.max(stamp.exit - stamp.enter) {
            length if length < self.long_gap => 0,
            length => {
                let length = Nanos((length as f64 / self.shared.ticks_a_nano()) as i64);
                (self.gap_meters[stamp.thread as usize].work_in_uneven_poll(length).0 / LONG_GAP.0) as u64
            }
        }
    }

    /// Counts a failed poll, if it does no more than lengthen a run. The next ones `may_go_untimed`.
    pub fn repeat_failed_poll(
        &mut self,
        stamp: &CallStamp,
        effects: &CallEffects,
        may_go_untimed: bool,
    ) -> bool {
        let (polls, is_plain) = (&stamp.slot.polls, |number| !ThreadSlot::lists_poll(number));
        if polls.gap_before(stamp.enter) >= self.long_gap {
            return false;
        }
        let Some(number) = polls.add_to_first(stamp.site, stamp.enter, stamp.exit, is_plain) else {
            return false;
        };
        self.shared.last_exit.set(Some(stamp.exit));
        effects.count(stamp);
        let longest_period = if may_go_untimed { self.long_gap / UntimedPolls::STRIDE } else { 0 };
        stamp.slot.untimed.follow(stamp.site, number, stamp.enter..stamp.exit, longest_period);
        true
    }

    /// Writes a whole call with at most one op, which may begin a request.
    pub fn write_call(&mut self, stamp: &CallStamp, op: Option<(Op, bool)>) -> Option<RequestId> {
        self.begin(stamp);
        let id = op.filter(|&(_, has_request)| has_request).and_then(|_| self.next_request());
        op.into_iter().for_each(|(op, _)| self.lone_op(&op.with_request(id)));
        self.end(stamp);
        id
    }
}

impl CallEffects {
    /// Counts a failed poll whose time comes later, unless a call from a callback has ended its run meanwhile.
    #[inline(always)]
    pub fn count_untimed_poll(&self, slot: &ThreadSlot) -> bool {
        let is_allowed = slot.untimed.add();
        if is_allowed {
            slot.polls.count_at_first();
            self.site.count();
            self.thread.count();
        }
        is_allowed
    }

    #[inline(always)]
    fn count(&self, stamp: &CallStamp) {
        self.site.add([1, stamp.exit - stamp.enter, self.bytes]);
        self.thread.count_with(stamp.exit - stamp.enter);
    }
}
