//! Repeating a Test call or a probe that has failed before.

use std::ffi::c_int;

use super::{RepeatedCall, Repetition};
use crate::call_cache::CachedCall;
use crate::calls::{self, STACK_REQUESTS};
use crate::entry::RawArguments;
use crate::exports::SPECS;
use crate::journal::CallStamp;
use crate::library::RawHandle;
use crate::recorder::generation;

/// Only a timed poll tells a long call from a long gap. So each 40 us of either earns a site this many timed polls,
/// which take over ten times as long: a loop in which they matter is timed throughout.
const TIMED_FOR_A_LONG_GAP: u64 = 4096;
const MOST_TIMED: u64 = 1 << 22;
/// The first few earn none, and untimed polls wear them off too. Otherwise interrupts would have a fifth of all polls timed.
const TOLERATED: u64 = 2 * TIMED_FOR_A_LONG_GAP;

/// # Safety
/// `arguments` are those of a poll of function `F` that has reported no error.
#[inline(always)]
unsafe fn found_nothing<const F: usize>(arguments: &RawArguments) -> bool {
    // SAFETY: such a poll has written its flag.
    unsafe { *(arguments.words[SPECS[F].flag.index()] as *const c_int) == 0 }
}

impl Repetition<'_> {
    /// # Safety
    /// As for [`Self::make`].
    #[inline(always)]
    pub(super) unsafe fn poll<const F: usize>(self, arguments: &mut RawArguments) -> Option<usize> {
        let (call, count) = (self.call, calls::request_count(&SPECS[F], arguments));
        if count > STACK_REQUESTS {
            return None;
        }
        let Some(last_timed) = call.slot.untimed.admit(call.begun.site).filter(|_| self.entered.is_none())
        else {
            // SAFETY: the caller's promise.
            return Some(unsafe {
                timed_poll::<F>(call, (self.export, self.next), self.entered, arguments.copy())
            });
        };
        let (mut room, generation) = (calls::ROOM, generation());
        let handles = calls::prepare(&SPECS[F], &call.tool.mpi, arguments, count, &mut room);
        // SAFETY: the caller's promise.
        let (result, code) = unsafe { self.forward(arguments, last_timed) };
        // SAFETY: as above.
        if code == 0 && unsafe { found_nothing::<F>(arguments) } && call.count_untimed_poll() {
            call.slot.close();
            return Some(result);
        }
        let exit = call.tool.clock.ticks();
        let stamp = call.stamp(call.slot.untimed.next_enter().min(exit), exit);
        // SAFETY: as above.
        Some(unsafe {
            end_poll::<F>(
                call,
                self.export,
                arguments.copy(),
                RepeatedCall { stamp, result, code },
                (handles, generation),
            )
        })
    }
}

/// # Safety
/// As for [`Repetition::make`]. The poll has at most [`STACK_REQUESTS`] requests.
#[inline(never)]
unsafe fn timed_poll<const F: usize>(
    call: &CachedCall,
    (export, next): (usize, usize),
    entered: Option<u64>,
    mut arguments: RawArguments,
) -> usize {
    let (count, mut room, generation) =
        (calls::request_count(&SPECS[F], &arguments), calls::ROOM, generation());
    let handles = calls::prepare(&SPECS[F], &call.tool.mpi, &mut arguments, count, &mut room);
    if !call.slot.has_polls() {
        call.slot.clear_awaited();
    }
    let repetition = Repetition { call, export, next, entered };
    let enter = repetition.enter();
    // SAFETY: the caller's promise.
    unsafe {
        let (result, code) = repetition.forward(&arguments, enter);
        let stamp = call.stamp(enter, call.tool.clock.ticks());
        end_poll::<F>(call, export, arguments, RepeatedCall { stamp, result, code }, (handles, generation))
    }
}

/// Writes a poll whose exit has been timed. `requests` are its handles, and the generation at its start.
///
/// # Safety
/// `arguments` are those that the poll was forwarded with.
#[inline(always)]
unsafe fn end_poll<const F: usize>(
    call: &CachedCall,
    export: usize,
    arguments: RawArguments,
    poll: RepeatedCall,
    requests: (&[RawHandle], u64),
) -> usize {
    call.slot.close();
    // SAFETY: the caller's promise.
    let has_failed = poll.code == 0 && unsafe { found_nothing::<F>(&arguments) };
    match call.count_timed_poll(&poll.stamp, has_failed) {
        true => poll.result,
        false => call.conclude(export, arguments, poll, requests),
    }
}

impl CachedCall {
    #[inline(always)]
    fn count_untimed_poll(&self) -> bool {
        let Some(_locked) = self.tool.unguarded(self.thread) else { return false };
        self.is_current() && self.effects.count_untimed_poll(self.slot)
    }

    /// Counts a poll that `has_failed`, unless the ordinary way has more to do about it.
    #[inline(never)]
    fn count_timed_poll(&self, stamp: &CallStamp, has_failed: bool) -> bool {
        let Some(mut recorder) = self.tool.unguarded(self.thread) else { return false };
        let polls = 1 + self.slot.untimed.pending();
        let more = recorder.journal.unevenness(stamp).min(MOST_TIMED) * TIMED_FOR_A_LONG_GAP;
        let timed_polls = (self.timed_polls.get().saturating_sub(polls) + more).min(MOST_TIMED);
        self.timed_polls.set(timed_polls);
        has_failed
            && self.is_current()
            && recorder.journal.repeat_failed_poll(stamp, &self.effects, timed_polls <= TOLERATED)
    }
}
