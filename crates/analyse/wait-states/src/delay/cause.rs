//! What a wait's cause did before it. The worker that has the cause finds this out, and tells the one that has the wait.

use rankscope_format::samples::StateTimes;
use rankscope_format::wire::{Cursor, Malformed, Wire, unzigzag, zigzag};
use rankscope_format::{Nanos, SiteId, StackId};

use crate::Wait;
use crate::history::{ActivityIndex, ActivityTimes, HistoryPosition, ThreadHistory, WaitSum};
use crate::output::FoundWait;
use crate::pending_calls::ThreadKey;

#[derive(Default)]
pub struct CauseSide {
    /// Where the interval starts. The waiter's starts there too, so the cause's is longer by exactly the wait.
    pub since: Nanos,
    /// What the cause did in the interval, and its own waits there.
    pub times: Vec<(ActivityIndex, Nanos)>,
    pub inherited: WaitSum,
    /// How many waits it had behind it, and whether the last ended at the same moment as this one.
    pub waits: u64,
    pub is_chained: bool,
    /// The interval starts where the waiter's previous wait ended, which had the same cause. That thread has not waited since, so
    /// the critical path's stretch goes on with that wait's. Else each wait for a thread that never waits would sum up its whole past.
    pub is_continued: bool,
    /// The [`Self::stretch`] unless it is the interval. All members of a collective share it.
    other_stretch: Vec<(ActivityIndex, Nanos)>,
    has_other_stretch: bool,
    stretch_of: Option<((ThreadKey, Nanos), SiteId)>,
    /// Filled only on the way between workers.
    pub samples: Vec<(Option<StackId>, StateTimes)>,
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

impl CauseSide {
    /// The critical path's next [stretch](fill_stretch), should it come here.
    #[inline(always)]
    pub fn stretch(&self) -> &[(ActivityIndex, Nanos)] {
        if self.has_other_stretch { &self.other_stretch } else { &self.times }
    }

    /// `place` is where the wait ends in the cause's history.
    #[inline(always)]
    pub fn find(
        &mut self,
        (cause, place): (&ThreadHistory, HistoryPosition),
        FoundWait { wait, previous_end, .. }: &FoundWait,
        since: Nanos,
        scratch: &mut ActivityTimes,
    ) {
        (self.since, self.inherited) = (since, cause.add(since, place, scratch));
        scratch.empty_into(&mut self.times);
        let (waits, last_wait_end) = cause.waits_by(place);
        (self.waits, self.is_chained) = (waits, last_wait_end == wait.end);
        let key = Some((ThreadKey::of(wait.cause), wait.end))
            .filter(|_| ThreadKey::of(wait.cause) != ThreadKey::of(wait.call));
        let is_whole = self.times.iter().map(|&(_, time)| time).sum::<Nanos>() == wait.end - since;
        self.is_continued = is_whole && key.is_some() && last_wait_end < since && since == *previous_end;
        self.has_other_stretch = !(self.is_continued || is_whole && last_wait_end == since);
        if self.has_other_stretch
            && (key.is_none() || self.stretch_of != key.map(|key| (key, wait.cause.site)))
        {
            cause.add(last_wait_end, place, scratch);
            scratch.empty_into(&mut self.other_stretch);
            fill_stretch(&mut self.other_stretch, wait.end - last_wait_end, wait.cause.site);
            self.stretch_of = key.map(|key| (key, wait.cause.site));
        }
    }

    pub fn put(&self, wait: &Wait, out: &mut Vec<u8>) {
        let Self { inherited, .. } = self;
        let head = [zigzag((wait.end - self.since).0), inherited.count, inherited.time.0 as u64, self.waits];
        head.into_iter()
            .chain([self.is_chained.into(), self.is_continued.into(), self.samples.len() as u64])
            .for_each(|word| word.put(out));
        for times in [&self.times[..], self.stretch()] {
            times.iter().for_each(|&(slot, time)| (u64::from(slot.0) + 1, time.0 as u64).put(out));
            out.push(0);
        }
        for (stack, times) in &self.samples {
            stack.put(out);
            times.0.iter().for_each(|time| (time.0 as u64).put(out));
        }
    }

    pub fn take(&mut self, wait: &Wait, input: &mut Cursor) -> Result<(), Malformed> {
        (self.since, self.stretch_of) = (wait.end - Nanos(unzigzag(input.varint()?)), None);
        self.inherited = WaitSum { count: input.varint()?, time: Nanos(input.varint()? as i64) };
        (self.waits, self.is_chained) = (input.varint()?, input.varint()? != 0);
        (self.is_continued, self.has_other_stretch) = (input.varint()? != 0, true);
        let samples = input.varint()?;
        for times in [&mut self.times, &mut self.other_stretch] {
            times.clear();
            while let Some(slot) = input.varint()?.checked_sub(1) {
                times.push((ActivityIndex(slot as u32), Nanos(input.varint()? as i64)));
            }
        }
        self.samples.clear();
        for _ in 0..samples {
            let (stack, mut times) = (Wire::take(input)?, StateTimes::default());
            times
                .0
                .iter_mut()
                .try_for_each(|time| input.varint().map(|stored| *time = Nanos(stored as i64)))?;
            self.samples.push((stack, times));
        }
        Ok(())
    }
}
