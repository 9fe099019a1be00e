//! What is kept of each wait for the backward pass, as variable-length integers.

use std::ops::Range;

use rankscope_format::wire::{Cursor, Malformed, unzigzag, write_varint, zigzag};
use rankscope_format::{Nanos, SiteId, WorldRank};

use super::ThreadHistories;
use super::late_work::{LateWorkSums, WorkContrast};
use super::samples::SampleIndex;
use crate::history::{ActivityIndex, ActivityTimes, HistoryPosition, ThreadHistory};
use crate::output::FoundWait;
use crate::pending_calls::ThreadKey;

/// How many places a writer remembers.
const NEAR: usize = 64;

/// A wait, compared with what its cause did since the two last synchronised.
pub struct WaitRecord {
    pub waiter: ThreadKey,
    pub cause: ThreadKey,
    pub end: Nanos,
    pub length: Nanos,
    /// The numbers of the cause's own waits in the interval, and their total length.
    pub inherited: Range<u64>,
    pub inherited_time: Nanos,
    /// By how much the cause's time in each activity exceeded the waiter's.
    pub delays: Vec<(ActivityIndex, Nanos)>,
}

pub struct WaitRecordWriter<'s, 'a> {
    histories: &'s ThreadHistories<'a>,
    samples: &'s SampleIndex,
    /// The place that was last looked up for a rank, at its remainder. The next is mostly just before it.
    near: [HistoryPosition; NEAR],
    profile: ActivityTimes,
    of_cause: Vec<(ActivityIndex, Nanos)>,
    delays: Vec<(ActivityIndex, Nanos)>,
    surplus: Vec<(ActivityIndex, Nanos)>,
    /// The [stretch](fill_stretch) for the last cause, which all members of a collective share.
    stretch: Vec<(ActivityIndex, Nanos)>,
    stretch_of: Option<(ThreadKey, Nanos)>,
    /// Longer than what has been written to it.
    bytes: Vec<u8>,
}

/// The most bytes of one value, and the values of a record apart from its lists.
const LONGEST: usize = 10;
const FIELDS: usize = 11;

/// Like [`write_varint`], for what [`Cursor::varied`] reads.
#[inline(always)]
fn write_varied(out: &mut [u8], at: usize, value: u64) -> usize {
    if value >= 1 << 14 {
        return write_varint(out, at, value);
    }
    let long = u8::from(value >= 0x80);
    out[at..at + 2].copy_from_slice(&[value as u8 | long << 7, (value >> 7) as u8]);
    at + 1 + usize::from(long)
}

#[inline(always)]
fn write_times(out: &mut [u8], mut at: usize, times: &[(ActivityIndex, Nanos)]) -> usize {
    for &(slot, time) in times {
        at = write_varint(out, at, u64::from(slot.0) + 1);
        at = write_varied(out, at, time.0 as u64);
    }
    write_varint(out, at, 0)
}

/// Reads a list that [`write_times`] wrote.
#[inline(always)]
pub fn take_times(input: &mut Cursor, mut each: impl FnMut(ActivityIndex, Nanos)) -> Result<(), Malformed> {
    while let Some(slot) = input.varint()?.checked_sub(1) {
        each(ActivityIndex(slot as u32), Nanos(input.varied()? as i64));
    }
    Ok(())
}

/// Turns what a thread did since its last wait into the critical path's next stretch, should it come here.
/// Of its `length`, the time that the history has dropped goes to the computing before `site`.
#[inline(always)]
pub fn fill_stretch(times: &mut Vec<(ActivityIndex, Nanos)>, length: Nanos, site: SiteId) {
    let unknown = length - times.iter().map(|&(_, time)| time).sum();
    if unknown > Nanos::ZERO {
        times.push((ActivityIndex::before(site), unknown));
    }
}

impl<'s, 'a> WaitRecordWriter<'s, 'a> {
    pub fn new(histories: &'s ThreadHistories<'a>, samples: &'s SampleIndex) -> Self {
        let (near, profile) =
            ([HistoryPosition::default(); NEAR], ActivityTimes::new(histories.pass.run.sites.len()));
        let (of_cause, delays, surplus, stretch, stretch_of, bytes) = Default::default();
        Self { histories, samples, near, profile, of_cause, delays, surplus, stretch, stretch_of, bytes }
    }

    pub fn batch<'w>(
        &mut self,
        waits: impl Iterator<Item = (&'w FoundWait, bool)>,
    ) -> (Vec<u8>, LateWorkSums) {
        let (mut at, mut previous_end, mut late_work) = (0, Nanos::ZERO, LateWorkSums::default());
        for (FoundWait { wait, since }, breaks_circle) in waits {
            let waiter = self.histories.of(ThreadKey::of(wait.call));
            let cause = self.histories.of(ThreadKey::of(wait.cause));
            // Both intervals start at one moment, so the cause's is longer by exactly the wait.
            let since = cause.kept_from(waiter.kept_from(cause.kept_from(*since))).min(wait.call.enter);
            let place = self.place(cause, wait.cause.rank, wait.end - Nanos(breaks_circle.into()));
            let inherited = cause.add(since, place, &mut self.profile);
            self.profile.empty_into(&mut self.of_cause);
            waiter.add(since, self.place(waiter, wait.call.rank, wait.call.enter), &mut self.profile);
            if let Some(contrast) = self.compare() {
                late_work.add(&contrast, wait.cause);
                for (side, call) in [wait.cause, wait.call].into_iter().enumerate() {
                    let add = |stack, times| late_work.add_sample(contrast.site, side, stack, times);
                    self.samples.visit(self.histories.pass, ThreadKey::of(call), since, call.enter, add);
                }
            }

            let (waits_by_cause, last_wait_end) = cause.waits_by(place);
            let key = Some((ThreadKey::of(wait.cause), wait.end)).filter(|_| !breaks_circle);
            if key.is_none() || self.stretch_of != key {
                if last_wait_end == since {
                    std::mem::swap(&mut self.stretch, &mut self.of_cause);
                } else {
                    cause.add(last_wait_end, place, &mut self.profile);
                    self.profile.empty_into(&mut self.stretch);
                }
                fill_stretch(&mut self.stretch, wait.end - last_wait_end, wait.cause.site);
                self.stretch_of = key;
            }

            let most = at + LONGEST * (FIELDS + 2 * (self.delays.len() + self.stretch.len()));
            if self.bytes.len() < most {
                self.bytes.resize(2 * most, 0);
            }
            let out = &mut self.bytes[..];
            at = write_varint(out, at, wait.call.rank.0.into());
            at = write_varint(out, at, wait.call.thread.into());
            at = write_varint(out, at, wait.cause.rank.0.into());
            at = write_varint(out, at, wait.cause.thread.into());
            at = write_varied(out, at, zigzag((previous_end - wait.end).0));
            at = write_varied(out, at, wait.length().0 as u64);
            at = write_varint(out, at, waits_by_cause);
            at = write_varint(out, at, inherited.count);
            at = write_varied(out, at, inherited.time.0 as u64);
            at = write_times(out, at, &self.delays);
            at = write_times(out, at, &self.stretch);
            previous_end = wait.end;
        }
        (self.bytes[..at].to_vec(), late_work)
    }

    #[inline(always)]
    fn place(&mut self, history: &ThreadHistory, rank: WorldRank, moment: Nanos) -> HistoryPosition {
        let near = &mut self.near[rank.index() % NEAR];
        *near = history.place_before(moment, *near);
        *near
    }

    /// Finds the delays, and empties the waiter's profile. The same work may end in a send on one rank and in a receive on
    /// the other, so computing is compared as a whole. The excess goes to the sites at which the cause had more.
    #[inline(always)]
    fn compare(&mut self) -> Option<WorkContrast> {
        self.delays.clear();
        let (mut late, mut waiting, mut counterpart) = (Nanos::ZERO, Nanos::ZERO, None);
        for &(slot, time) in &self.of_cause {
            let other = self.profile.take(slot);
            if slot.is_computing() {
                (late, waiting) = (late + time, waiting + other);
                counterpart = counterpart.max((other > time).then_some((other - time, slot)));
            }
            if other < time {
                if slot.is_computing() { &mut self.surplus } else { &mut self.delays }
                    .push((slot, time - other));
            }
        }
        for (slot, time) in self.profile.drain().filter(|(slot, _)| slot.is_computing()) {
            (waiting, counterpart) = (waiting + time, counterpart.max(Some((time, slot))));
        }
        let most = self.surplus.iter().map(|&(slot, time)| (time, slot)).max();
        let (mut rest, mut excess) =
            (self.surplus.iter().map(|&(_, time)| time).sum::<Nanos>(), (late - waiting).max(Nanos::ZERO));
        for (slot, time) in self.surplus.drain(..) {
            let share = match rest - time {
                Nanos::ZERO => excess,
                _ => Nanos((excess.0 as f64 * (time.0 as f64 / rest.0 as f64)) as i64).min(excess),
            };
            (excess, rest) = (excess - share, rest - time);
            if share > Nanos::ZERO {
                self.delays.push((slot, share));
            }
        }
        let site = most.filter(|_| late > waiting)?.1.activity().site();
        Some(WorkContrast {
            site,
            counterpart: counterpart.map(|(time, slot)| (slot.activity().site(), time)),
            late,
            waiting,
        })
    }
}

impl WaitRecord {
    pub fn empty() -> Self {
        let nobody = ThreadKey(WorldRank(0), 0);
        let (end, length, inherited, inherited_time, delays) = Default::default();
        Self { waiter: nobody, cause: nobody, end, length, inherited, inherited_time, delays }
    }

    /// Becomes the next record of a batch. The cause's [stretch](fill_stretch) follows, for [`take_times`].
    #[inline(always)]
    pub fn read(&mut self, input: &mut Cursor) -> Result<(), Malformed> {
        self.waiter = ThreadKey(WorldRank(input.varint()? as u32), input.varint()? as u32);
        self.cause = ThreadKey(WorldRank(input.varint()? as u32), input.varint()? as u32);
        self.end -= Nanos(unzigzag(input.varied()?));
        self.length = Nanos(input.varied()? as i64);
        let last = input.varint()?;
        self.inherited = last - input.varint()?..last;
        self.inherited_time = Nanos(input.varied()? as i64);
        self.delays.clear();
        take_times(input, |slot, time| self.delays.push((slot, time)))
    }
}
