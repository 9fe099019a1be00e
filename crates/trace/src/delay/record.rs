//! What is kept of each wait for the backward pass, as variable-length integers.

use rankscope_format::wire::{Cursor, Malformed, unzigzag, zigzag};
use rankscope_format::{Nanos, SiteId, WorldRank};

use super::Thread;
use crate::history::{History, Place, Profile, Slot};
use crate::output::Found;
use crate::sweep::Sweep;

/// A wait, compared with what its cause did since the two last synchronised.
pub struct Record {
    pub waiter: Thread,
    pub cause: Thread,
    pub end: Nanos,
    pub length: Nanos,
    /// The numbers of the cause's own waits in the interval, and their total length.
    pub inherited: std::ops::Range<u64>,
    pub inherited_time: Nanos,
    /// By how much the cause's time in each activity exceeded the waiter's.
    pub delays: Vec<(Slot, Nanos)>,
}

pub struct Writer<'s, 'a> {
    sweep: &'s Sweep<'a>,
    of_cause: Profile,
    of_waiter: Profile,
    times: Vec<(Slot, Nanos)>,
    unshared: Vec<(Slot, Nanos)>,
    /// The encoded [`stretch`] for the last cause, which all members of a collective share.
    stretch: Vec<u8>,
    stretch_of: Option<(Thread, Nanos)>,
}

#[inline]
fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn put_times(out: &mut Vec<u8>, times: &[(Slot, Nanos)]) {
    for &(slot, time) in times {
        put(out, u64::from(slot.0) + 1);
        put(out, time.0 as u64);
    }
    out.push(0);
}

/// Reads a list that [`put_times`] wrote.
#[inline]
pub fn take_times(input: &mut Cursor, mut each: impl FnMut(Slot, Nanos)) -> Result<(), Malformed> {
    while let Some(slot) = input.varint()?.checked_sub(1) {
        each(Slot(slot as u32), Nanos(input.varint()? as i64));
    }
    Ok(())
}

/// What a thread did from the end of its last wait by `place` until `end`: the critical path's next
/// stretch, should it come here. Time that the history has dropped goes to the computing before `site`.
pub fn stretch(
    history: &History,
    place: Place,
    end: Nanos,
    site: SiteId,
    scratch: &mut Profile,
    times: &mut Vec<(Slot, Nanos)>,
) {
    let (_, start) = history.waits_by(place);
    history.add(start, place, scratch);
    times.clear();
    times.extend(scratch.drain());
    let unknown = end - start - times.iter().map(|&(_, time)| time).sum();
    if unknown > Nanos::ZERO {
        times.push((Slot::before(site), unknown));
    }
}

impl<'s, 'a> Writer<'s, 'a> {
    pub fn new(sweep: &'s Sweep<'a>) -> Self {
        let profile = || Profile::new(sweep.world.run.sites.len());
        let (times, unshared, stretch, stretch_of) = Default::default();
        Self { sweep, of_cause: profile(), of_waiter: profile(), times, unshared, stretch, stretch_of }
    }

    pub fn batch<'w>(&mut self, waits: impl ExactSizeIterator<Item = (&'w Found, bool)>) -> Vec<u8> {
        let (mut out, mut previous_end) = (Vec::with_capacity(48 * waits.len()), Nanos::ZERO);
        for (&Found { wait, since }, breaks_circle) in waits {
            let waiter = &self.sweep.lane(wait.call.rank, wait.call.thread).history;
            let cause = &self.sweep.lane(wait.cause.rank, wait.cause.thread).history;
            // Both intervals start at one moment, so the cause's is longer by exactly the wait.
            let since = cause.kept_from(waiter.kept_from(cause.kept_from(since))).min(wait.call.enter);
            let until = wait.end - Nanos(breaks_circle.into());
            let place = cause.place(until);
            let inherited = cause.add(since, place, &mut self.of_cause);
            waiter.add(since, waiter.place(wait.call.enter), &mut self.of_waiter);
            self.compare();

            let (waits_by_cause, _) = cause.waits_by(place);
            for value in [wait.call.rank.0, wait.call.thread, wait.cause.rank.0, wait.cause.thread] {
                put(&mut out, value.into());
            }
            put(&mut out, zigzag((previous_end - wait.end).0));
            put(&mut out, wait.length().0 as u64);
            put(&mut out, waits_by_cause);
            put(&mut out, inherited.count);
            put(&mut out, inherited.time.0 as u64);
            put_times(&mut out, &self.times);
            previous_end = wait.end;

            let key = Some((Thread::of(wait.cause), wait.end)).filter(|_| !breaks_circle);
            if key.is_none() || self.stretch_of != key {
                stretch(cause, place, wait.end, wait.cause.site, &mut self.of_cause, &mut self.times);
                self.stretch.clear();
                put_times(&mut self.stretch, &self.times);
                self.stretch_of = key;
            }
            out.extend_from_slice(&self.stretch);
        }
        out
    }

    /// Empties both profiles into the delays. Computing is known only by the call that ends it, and the
    /// same work may end in a send on one rank and a receive on the other. So the computing that has no
    /// counterpart on the other side is compared as a whole.
    #[inline]
    fn compare(&mut self) {
        self.times.clear();
        for (slot, time) in self.of_cause.drain() {
            match self.of_waiter.take(slot) {
                Nanos::ZERO if slot.is_computing() => self.unshared.push((slot, time)),
                other if other < time => self.times.push((slot, time - other)),
                _ => {}
            }
        }
        let of_waiter: Nanos =
            self.of_waiter.drain().filter(|(slot, _)| slot.is_computing()).map(|(_, time)| time).sum();
        let mut of_cause: Nanos = self.unshared.iter().map(|&(_, time)| time).sum();
        let mut excess = (of_cause - of_waiter).max(Nanos::ZERO);
        for (slot, time) in self.unshared.drain(..) {
            let share = match of_cause - time {
                Nanos::ZERO => excess,
                _ => Nanos((excess.0 as f64 * (time.0 as f64 / of_cause.0 as f64)) as i64).min(excess),
            };
            (excess, of_cause) = (excess - share, of_cause - time);
            if share > Nanos::ZERO {
                self.times.push((slot, share));
            }
        }
    }
}

impl Record {
    pub fn empty() -> Self {
        let nobody = Thread(WorldRank(0), 0);
        let (end, length, inherited, inherited_time, delays) = Default::default();
        Self { waiter: nobody, cause: nobody, end, length, inherited, inherited_time, delays }
    }

    /// Becomes the next record of a batch. The cause's [`stretch`] follows, for [`take_times`].
    #[inline]
    pub fn read(&mut self, input: &mut Cursor) -> Result<(), Malformed> {
        for thread in [&mut self.waiter, &mut self.cause] {
            *thread = Thread(WorldRank(input.varint()? as u32), input.varint()? as u32);
        }
        self.end -= Nanos(unzigzag(input.varint()?));
        self.length = Nanos(input.varint()? as i64);
        let last = input.varint()?;
        self.inherited = last - input.varint()?..last;
        self.inherited_time = Nanos(input.varint()? as i64);
        self.delays.clear();
        take_times(input, |slot, time| self.delays.push((slot, time)))
    }
}
