//! What is kept of each wait for the backward pass.

use rankscope_format::wire::{Cursor, Malformed, unzigzag, zigzag};
use rankscope_format::{Nanos, WorldRank};

use super::ThreadHistories;
use super::cause::CauseSide;
use super::late_work::{LateWorkSums, WorkContrast};
use super::samples::SampleIndex;
use super::words::{LONGEST, Word, WordReader, WordWriter};
use crate::Wait;
use crate::history::{ActivityIndex, ActivityTimes, HistoryPosition, ThreadHistory, WaitSum};
use crate::output::FoundWait;
use crate::pending_calls::ThreadKey;

/// How many places a writer remembers.
const NEAR: usize = 64;

/// A wait, compared with what its cause did since the two last synchronised.
#[derive(Clone, Copy)]
pub struct WaitRecord<'b> {
    pub waiter: ThreadKey,
    pub cause: ThreadKey,
    pub end: Nanos,
    pub length: Nanos,
    /// How many waits the cause had behind it, and those of them in the interval.
    pub waits: u64,
    pub inherited: WaitSum,
    /// The last of those ended at the same moment as this one.
    pub is_chained: bool,
    /// See [`CauseSide::is_continued`].
    pub is_continued: bool,
    /// The sum of the delays.
    pub delay: Nanos,
    /// The list of delays and that of the stretch, and their lengths.
    lists: WordReader<'b>,
    lens: [u32; 2],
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
    words: Vec<Word>,
}

/// The numbers and pairs of a record, apart from its lists.
const FIELDS: usize = 6;

/// The records of some waits, without their ends.
pub struct RecordBatch {
    words: Vec<Word>,
    /// By wait. Each record starts where that of the next wait ends.
    ends: Vec<u32>,
}

impl RecordBatch {
    /// The most words that [`Self::copy`] writes for all of them.
    pub fn most_words(&self) -> usize {
        self.words.len() + 3 * self.ends.len()
    }

    /// Writes a whole record, which ends so long before the previous one.
    #[inline(always)]
    pub fn copy(&self, index: usize, before_previous: Nanos, out: &mut WordWriter) {
        out.number(zigzag(before_previous.0));
        out.copy(&self.words[self.ends[index + 1] as usize..self.ends[index] as usize]);
    }
}

impl<'s, 'a> WaitRecordWriter<'s, 'a> {
    pub fn new(histories: &'s ThreadHistories<'a>, samples: &'s SampleIndex) -> Self {
        let (near, profile) =
            ([HistoryPosition::default(); NEAR], ActivityTimes::new(histories.pass.run.sites.len()));
        let (cause, delays, surplus, words) = Default::default();
        Self { histories, samples, near, profile, cause, delays, surplus, words }
    }

    /// Writes the cause's side of another worker's wait. That worker alone knows whether it still has the interval's start,
    /// so an old one is given from both starts that it may have.
    pub fn answer(&mut self, found @ FoundWait { wait, since, .. }: &FoundWait, out: &mut Vec<u8>) {
        let (cause, whole_from) = (self.histories.of(ThreadKey::of(wait.cause)), self.histories.whole_from);
        let has_both = *since < whole_from && cause.keeps(*since);
        out.push(has_both.into());
        for since in has_both.then_some(*since).into_iter().chain([whole_from.max(*since)]) {
            self.find_cause(found, since);
            let (thread, side) = (ThreadKey::of(wait.cause), &mut self.cause);
            side.samples.clear();
            self.samples.visit(self.histories.pass, thread, side.since, wait.cause.enter, |stack, times| {
                side.samples.push((stack, times))
            });
            side.put(wait, out);
        }
    }

    #[inline(always)]
    fn find_cause(&mut self, found @ FoundWait { wait, .. }: &FoundWait, since: Nanos) {
        let cause = self.histories.of(ThreadKey::of(wait.cause));
        // Only nonsense has a thread wait for itself, and that wait must not inherit itself.
        let is_own = ThreadKey::of(wait.call) == ThreadKey::of(wait.cause);
        let place = self.place(cause, wait.cause.rank, wait.end - Nanos(is_own.into()));
        self.cause.find((cause, place), found, since.min(wait.call.enter), &mut self.profile);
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

    /// Records waits from the last to the first. `answers` has what each other worker has said of their causes.
    pub fn batch(&mut self, waits: &[FoundWait], answers: &mut [Cursor]) -> (RecordBatch, LateWorkSums) {
        let (mut late_work, pass) = (LateWorkSums::default(), self.histories.pass);
        let mut ends = vec![0; waits.len() + 1];
        for (index, found @ FoundWait { wait, since, .. }) in waits.iter().enumerate().rev() {
            let (waiter, whole_from) =
                (self.histories.of(ThreadKey::of(wait.call)), self.histories.whole_from);
            let other_worker = pass.other_worker(wait.cause.rank);
            if let Some(worker) = other_worker {
                self.take_answer(wait, waiter.keeps(*since), &mut answers[worker])
                    .expect("all workers are one program");
            } else {
                let is_kept = *since >= whole_from
                    || waiter.keeps(*since) && self.histories.of(ThreadKey::of(wait.cause)).keeps(*since);
                self.find_cause(found, if is_kept { *since } else { whole_from });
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
            ends[index] = self.write(ends[index + 1] as usize, wait) as u32;
        }
        (RecordBatch { words: self.words[..ends[0] as usize].to_vec(), ends }, late_work)
    }

    #[inline(always)]
    fn write(&mut self, len: usize, wait: &Wait) -> usize {
        let CauseSide { inherited, waits, is_chained, is_continued, .. } = self.cause;
        let (delays, stretch) = (&self.delays, self.cause.stretch());
        let most = len + LONGEST * (FIELDS + delays.len() + stretch.len());
        if self.words.len() < most {
            self.words.resize(2 * most, Word::default());
        }
        let mut out = WordWriter { words: &mut self.words, len };
        out.pair(wait.call.thread, wait.call.rank.0.into());
        out.pair(wait.cause.thread, wait.cause.rank.0.into());
        out.number(waits);
        out.pair(stretch.len() as u32, wait.length().0 as u64);
        out.pair(
            (delays.len() as u32) << 2 | u32::from(is_continued) << 1 | u32::from(is_chained),
            inherited.count,
        );
        if inherited.count > 0 {
            out.number(inherited.time.0 as u64);
        }
        out.times(delays);
        out.times(stretch);
        out.len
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
        self.surplus.clear();
        let (mut late, mut waiting, mut rest) = (Nanos::ZERO, Nanos::ZERO, Nanos::ZERO);
        // The computing in which each exceeds the other the most. It has a time of zero if there is none.
        let (mut most, mut counterpart) = ((Nanos::ZERO, ActivityIndex(0)), (Nanos::ZERO, ActivityIndex(0)));
        for &(slot, time) in &self.cause.times {
            let other = self.profile.take(slot);
            if slot.is_computing() {
                (late, waiting) = (late + time, waiting + other);
                if other < time {
                    self.surplus.push((slot, time - other));
                    (rest, most) = (rest + time - other, most.max((time - other, slot)));
                } else {
                    counterpart = counterpart.max((other - time, slot));
                }
            } else if other < time {
                self.delays.push((slot, time - other));
            }
        }
        self.profile.empty_with(|slot, time| {
            if slot.is_computing() {
                (waiting, counterpart) = (waiting + time, counterpart.max((time, slot)));
            }
        });
        let mut excess =
            Some(late - waiting).filter(|&excess| excess > Nanos::ZERO && most.0 > Nanos::ZERO)?;
        for &(slot, time) in &self.surplus {
            let share = match rest - time {
                Nanos::ZERO => excess,
                _ => Nanos((excess.0 as f64 * (time.0 as f64 / rest.0 as f64)) as i64).min(excess),
            };
            (excess, rest) = (excess - share, rest - time);
            if share > Nanos::ZERO {
                self.delays.push((slot, share));
            }
        }
        let counterpart =
            (counterpart.0 > Nanos::ZERO).then_some((counterpart.1.activity().site(), counterpart.0));
        Some(WorkContrast { site: most.1.activity().site(), counterpart, late, waiting })
    }
}

impl<'b> WaitRecord<'b> {
    /// Reads the record that follows one which ended at `previous_end`.
    #[inline(always)]
    pub fn read(input: &mut WordReader<'b>, previous_end: Nanos) -> Result<Self, Malformed> {
        let thread = |(thread, rank): (u32, u64)| ThreadKey(WorldRank(rank as u32), thread);
        let end = previous_end - Nanos(unzigzag(input.number()?));
        let (waiter, cause, waits) = (thread(input.pair()?), thread(input.pair()?), input.number()?);
        let ((stretch, length), (flags, count)) = (input.pair()?, input.pair()?);
        let inherited = WaitSum { count, time: Nanos(if count > 0 { input.number()? as i64 } else { 0 }) };
        let (lists, lens, mut delay) = (*input, [flags >> 2, stretch], Nanos::ZERO);
        input.times(lens[0], |_, time| delay += time)?;
        input.times(lens[1], |_, _| {})?;
        let (length, is_chained, is_continued) = (Nanos(length as i64), flags & 1 != 0, flags & 2 != 0);
        Ok(Self {
            waiter,
            cause,
            end,
            length,
            waits,
            inherited,
            is_chained,
            is_continued,
            delay,
            lists,
            lens,
        })
    }

    /// By how much the cause's time in each activity exceeded the waiter's.
    #[inline(always)]
    pub fn delays(&self, each: impl FnMut(ActivityIndex, Nanos)) -> Result<(), Malformed> {
        { self.lists }.times(self.lens[0], each)
    }

    /// See [`CauseSide::stretch`].
    #[inline(always)]
    pub fn stretch(&self, each: impl FnMut(ActivityIndex, Nanos)) -> Result<(), Malformed> {
        let mut lists = self.lists;
        lists.times(self.lens[0], |_, _| {})?;
        lists.times(self.lens[1], each)
    }
}
