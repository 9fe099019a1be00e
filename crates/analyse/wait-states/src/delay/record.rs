//! What is kept of each wait for the backward pass, as variable-length integers.

use std::ops::Range;

use rankscope_format::wire::{Cursor, Malformed, unzigzag, write_varint, zigzag};
use rankscope_format::{Nanos, WorldRank};

use super::ThreadHistories;
use super::cause::CauseSide;
use super::late_work::{LateWorkSums, WorkContrast};
use super::samples::SampleIndex;
use crate::Wait;
use crate::history::{ActivityIndex, ActivityTimes, HistoryPosition, ThreadHistory};
use crate::output::FoundWait;
use crate::pending_calls::ThreadKey;

/// How many places a writer remembers.
const NEAR: usize = 64;

/// A wait, compared with what its cause did since the two last synchronised.
#[derive(Clone)]
pub struct WaitRecord<'b> {
    pub waiter: ThreadKey,
    pub cause: ThreadKey,
    pub end: Nanos,
    pub length: Nanos,
    /// The numbers of the cause's own waits in the interval, and their total length.
    pub inherited: Range<u64>,
    pub inherited_time: Nanos,
    /// The last of those ended at the same moment as this one.
    pub is_chained: bool,
    /// By how much the cause's time in each activity exceeded the waiter's, and the cause's
    /// [stretch](super::cause::fill_stretch). Both are for [`take_times`].
    pub delays: &'b [u8],
    pub stretch: &'b [u8],
    /// The sum of the delays.
    pub delay: Nanos,
}

pub struct WaitRecordWriter<'s, 'a> {
    histories: &'s ThreadHistories<'a>,
    samples: &'s SampleIndex,
    /// The place that was last looked up for a rank, at its remainder. The next is mostly just before it.
    near: [HistoryPosition; NEAR],
    profile: ActivityTimes,
    cause: CauseSide,
    delays: Vec<(ActivityIndex, Nanos)>,
    surplus: Vec<(ActivityIndex, Nanos)>,
    /// Longer than what has been written to it.
    bytes: Vec<u8>,
}

/// The most bytes of one value, and the values of a record apart from its lists.
const LONGEST: usize = 10;
const FIELDS: usize = 14;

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

impl<'s, 'a> WaitRecordWriter<'s, 'a> {
    pub fn new(histories: &'s ThreadHistories<'a>, samples: &'s SampleIndex) -> Self {
        let (near, profile) =
            ([HistoryPosition::default(); NEAR], ActivityTimes::new(histories.pass.run.sites.len()));
        let (cause, delays, surplus, bytes) = Default::default();
        Self { histories, samples, near, profile, cause, delays, surplus, bytes }
    }

    /// Writes the cause's side of another worker's wait. That worker alone knows whether it still has the interval's start,
    /// so an old one is given from both starts that it may have.
    pub fn answer(&mut self, FoundWait { wait, since, .. }: &FoundWait, out: &mut Vec<u8>) {
        let (cause, whole_from) = (self.histories.of(ThreadKey::of(wait.cause)), self.histories.whole_from);
        let has_both = *since < whole_from && cause.keeps(*since);
        out.push(has_both.into());
        for since in has_both.then_some(*since).into_iter().chain([whole_from.max(*since)]) {
            self.find_cause(wait, since);
            let (thread, side) = (ThreadKey::of(wait.cause), &mut self.cause);
            side.samples.clear();
            self.samples.visit(self.histories.pass, thread, side.since, wait.cause.enter, |stack, times| {
                side.samples.push((stack, times))
            });
            side.put(wait, out);
        }
    }

    #[inline(always)]
    fn find_cause(&mut self, wait: &Wait, since: Nanos) {
        let cause = self.histories.of(ThreadKey::of(wait.cause));
        // Only nonsense has a thread wait for itself, and that wait must not inherit itself.
        let is_own = ThreadKey::of(wait.call) == ThreadKey::of(wait.cause);
        let place = self.place(cause, wait.cause.rank, wait.end - Nanos(is_own.into()));
        self.cause.find((cause, place), wait, since.min(wait.call.enter), &mut self.profile);
    }

    /// Reads what [`Self::answer`] wrote.
    fn take_answer(&mut self, wait: &Wait, keeps_start: bool, input: &mut Cursor) -> Result<(), Malformed> {
        let has_both = input.byte()? != 0;
        self.cause.take(wait, input)?;
        match (has_both, keeps_start) {
            (false, _) => Ok(()),
            (true, true) => CauseSide::default().take(wait, input),
            (true, false) => self.cause.take(wait, input),
        }
    }

    /// Records waits from the last to the first. The one before them ended at `previous_end`. `answers` has what
    /// each other worker has said of their causes.
    pub fn batch<'w>(
        &mut self,
        waits: impl Iterator<Item = &'w FoundWait>,
        mut previous_end: Nanos,
        answers: &mut [Cursor],
    ) -> (Vec<u8>, LateWorkSums) {
        let (mut at, mut late_work, pass) = (0, LateWorkSums::default(), self.histories.pass);
        for FoundWait { wait, since, .. } in waits {
            let (waiter, whole_from) =
                (self.histories.of(ThreadKey::of(wait.call)), self.histories.whole_from);
            let other_worker = pass.other_worker(wait.cause.rank);
            if let Some(worker) = other_worker {
                self.take_answer(wait, waiter.keeps(*since), &mut answers[worker])
                    .expect("all workers are one program");
            } else {
                let is_kept = *since >= whole_from
                    || waiter.keeps(*since) && self.histories.of(ThreadKey::of(wait.cause)).keeps(*since);
                self.find_cause(wait, if is_kept { *since } else { whole_from });
            }
            let since = self.cause.since;
            waiter.add(since, self.place(waiter, wait.call.rank, wait.call.enter), &mut self.profile);
            if let Some(contrast) = self.compare() {
                late_work.add(&contrast, wait.cause);
                for (side, call) in [wait.cause, wait.call].into_iter().enumerate() {
                    let mut add = |stack, times| late_work.add_sample(contrast.site, side, stack, times);
                    match other_worker.filter(|_| side == 0) {
                        Some(_) => self.cause.samples.iter().for_each(|&(stack, times)| add(stack, times)),
                        None => self.samples.visit(pass, ThreadKey::of(call), since, call.enter, add),
                    }
                }
            }
            at = self.write(at, wait, std::mem::replace(&mut previous_end, wait.end));
        }
        (self.bytes[..at].to_vec(), late_work)
    }

    #[inline(always)]
    fn write(&mut self, mut at: usize, wait: &Wait, previous_end: Nanos) -> usize {
        let CauseSide { inherited, waits, is_chained, ref stretch, .. } = self.cause;
        let most = at + LONGEST * (FIELDS + 2 * (self.delays.len() + stretch.len()));
        if self.bytes.len() < most {
            self.bytes.resize(2 * most, 0);
        }
        let out = &mut self.bytes[..];
        at = write_varied(out, at, wait.call.rank.0.into());
        at = write_varint(out, at, wait.call.thread.into());
        at = write_varied(out, at, wait.cause.rank.0.into());
        at = write_varint(out, at, u64::from(wait.cause.thread) << 1 | u64::from(is_chained));
        at = write_varied(out, at, zigzag((previous_end - wait.end).0));
        at = write_varied(out, at, wait.length().0 as u64);
        at = write_varint(out, at, waits);
        at = write_varint(out, at, inherited.count);
        at = write_varied(out, at, inherited.time.0 as u64);
        at = write_times(out, at, &self.delays);
        write_times(out, at, stretch)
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
        for &(slot, time) in &self.cause.times {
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

impl<'b> WaitRecord<'b> {
    /// Reads the record that follows one which ended at `previous_end`.
    #[inline(always)]
    pub fn read(input: &mut Cursor<'b>, previous_end: Nanos) -> Result<Self, Malformed> {
        let waiter = ThreadKey(WorldRank(input.varied()? as u32), input.varint()? as u32);
        let (cause, thread) = (WorldRank(input.varied()? as u32), input.varint()?);
        let (end, length) = (previous_end - Nanos(unzigzag(input.varied()?)), Nanos(input.varied()? as i64));
        let last = input.varint()?;
        let (inherited, inherited_time) = (last - input.varint()?..last, Nanos(input.varied()? as i64));
        let (delays, mut delay) = (input.0, Nanos::ZERO);
        take_times(input, |_, time| delay += time)?;
        let stretch = input.0;
        take_times(input, |_, _| {})?;
        let (cause, is_chained) = (ThreadKey(cause, (thread >> 1) as u32), thread & 1 == 1);
        Ok(Self { waiter, cause, end, length, inherited, inherited_time, is_chained, delays, stretch, delay })
    }
}
