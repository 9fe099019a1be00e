//! Repeating an `MPI_Wait` or `MPI_Waitall` whose requests are all recent ones, or null.
//!
//! Each loop over the requests has a function of its own, in which it keeps to the registers.

use super::{RepeatedCall, Repetition};
use crate::call_cache::CachedCall;
use crate::calls::{self, STACK_REQUESTS};
use crate::entry::RawArguments;
use crate::exports::SPECS;
use crate::library::RawHandle;
use crate::recent_requests::{CachedEnding, RecentPlaces, RecentRequest, RecentRequests};
use crate::recorder::{Recorder, generation};

/// The requests of one wait.
struct NamedRequests {
    count: usize,
    /// Where each is among the recent ones. A null request is [`RecentRequests::NOWHERE`].
    places: [u8; STACK_REQUESTS],
    /// The recent requests that were open when it began, and those of them that it does not name.
    open: RecentPlaces,
    unnamed: RecentPlaces,
    statuses: usize,
}

impl NamedRequests {
    fn places(&self) -> &[u8] {
        &self.places[..self.count.min(STACK_REQUESTS)]
    }
}

impl Repetition<'_> {
    /// # Safety
    /// As for [`Self::make`].
    #[inline(always)]
    pub(super) unsafe fn wait<const F: usize>(self, arguments: &mut RawArguments) -> Option<usize> {
        let (call, spec, count) = (self.call, &SPECS[F], calls::request_count(&SPECS[F], arguments));
        let mut named = NamedRequests { count, places: [0; _], open: 0, unnamed: 0, statuses: 0 };
        let (mut room, generation) = (calls::ROOM, generation());
        // SAFETY: the call names this many requests.
        unsafe { call.find_requests(arguments.words[spec.request.index()], &mut named) }?;
        arguments.insist_on_status(spec, &call.tool.mpi, room.as_mut_ptr().cast());
        named.statuses = arguments.words[spec.status.index()];
        let enter = self.enter();
        // SAFETY: the caller's promise.
        let (result, code) = unsafe { self.forward(arguments, enter) };
        let stamp = call.close(enter);
        // SAFETY: MPI has filled a status for each request, unless it reports an error.
        Some(unsafe {
            match code == 0 && call.repeat_endings(stamp.enter, stamp.exit, &named) {
                true => result,
                false => call.write_wait(
                    self.export,
                    arguments.copy(),
                    RepeatedCall { stamp, result, code },
                    &named,
                    generation,
                ),
            }
        })
    }
}

impl CachedCall {
    /// Fills in the places, and lists the requests as awaited.
    ///
    /// # Safety
    /// `handles` is the address of as many handles as are `named`.
    #[inline(never)]
    unsafe fn find_requests(&self, handles: usize, named: &mut NamedRequests) -> Option<()> {
        let (recorder, mpi, slot) = (self.tool.unguarded(self.thread)?, &self.tool.mpi, self.slot);
        let (recent, latest) = (&recorder.recent_requests, recorder.journal.earlier_request(0));
        let (places, mut search) = (named.places.get_mut(..named.count)?, recent.search());
        // SAFETY: the caller's promise.
        let handle_at =
            |index| Some(unsafe { mpi.handle_at(handles, index) }).filter(|&it| it != mpi.request_null);
        let awaited = (0..places.len()).filter_map(handle_at).count();
        let mut unlisted = awaited;
        // Programs mostly name their requests in the order in which they began, so each is the first that is looked at.
        for (index, place) in places.iter_mut().enumerate().rev() {
            *place = RecentRequests::NOWHERE;
            if let Some(handle) = handle_at(index) {
                (*place, unlisted) = (search.take(handle)?, unlisted - 1);
                slot.put_awaited(unlisted, recent.at(*place)?.listing(latest));
            }
        }
        slot.count_awaited(awaited as u32);
        (named.open, named.unnamed) = (recent.open, search.left);
        Some(())
    }

    /// Writes a wait in which each request ends as the last one of its cached call did.
    ///
    /// # Safety
    /// MPI has filled the statuses.
    #[inline(never)]
    unsafe fn repeat_endings(&self, enter: u64, exit: u64, named: &NamedRequests) -> bool {
        let Some(mut recorder) = self.tool.unguarded(self.thread) else { return false };
        let Recorder { recent_requests: recent, journal, .. } = &mut *recorder;
        if recent.open != named.open || !self.is_current() {
            return false;
        }
        let (mut entries, mut len) = ([std::mem::MaybeUninit::uninit(); STACK_REQUESTS], 0);
        for (index, &place) in named.places().iter().enumerate() {
            let Some(request) = recent.at(place) else { continue };
            // SAFETY: the caller's promise.
            let ending = unsafe { self.ending(request, named.statuses, index) };
            entries[len % STACK_REQUESTS].write(request.cached().entry_for(ending));
            len += 1;
        }
        // SAFETY: so many have been written.
        let entries = unsafe { std::slice::from_raw_parts(entries.as_ptr().cast(), len) };
        let is_written = journal.repeat_endings(&self.stamp(enter, exit), &self.effects, entries);
        if is_written {
            recent.keep_open(named.unnamed);
        }
        is_written
    }

    /// # Safety
    /// MPI has filled the status with this index.
    #[inline(always)]
    unsafe fn ending(&self, request: RecentRequest, statuses: usize, index: usize) -> CachedEnding {
        let mpi = &self.tool.mpi;
        // SAFETY: the caller's promise.
        let received = || unsafe { mpi.envelope(statuses + index * mpi.constants.status.size) }.2;
        let bytes = request.cached().operation.is_receive().then(received).unwrap_or_default();
        CachedEnding { site: self.begun.site, age: request.age, bytes }
    }

    /// Writes any other wait, and notes how its requests ended.
    ///
    /// # Safety
    /// MPI has filled the statuses, unless it has reported an error.
    #[inline(never)]
    unsafe fn write_wait(
        &self,
        export: usize,
        arguments: RawArguments,
        wait: RepeatedCall,
        named: &NamedRequests,
        generation: u64,
    ) -> usize {
        let (mpi, mut handles) = (&self.tool.mpi, [RawHandle(0); STACK_REQUESTS]);
        let is_written = self.tool.guarded_with_recent(self.thread, |recorder| {
            let Recorder { recent_requests: recent, journal, comms, .. } = &mut **recorder;
            // A callback or another thread may have moved the requests to the table. Neither has put others in their places.
            if wait.code != 0 || recent.open != named.open || !self.is_current() {
                for (handle, &place) in handles.iter_mut().zip(named.places()) {
                    *handle = recent.handle_at(place).unwrap_or(mpi.request_null);
                }
                return false;
            }
            journal.begin(&wait.stamp);
            for (index, &place) in named.places().iter().enumerate() {
                let Some(request) = recent.at(place) else { continue };
                let (id, status) = (
                    journal.earlier_request(request.age),
                    named.statuses + index * mpi.constants.status.size,
                );
                // SAFETY: the caller's promise.
                unsafe {
                    calls::end_cached(journal, comms, mpi, (request.cached(), id), status);
                    request
                        .cached()
                        .note_ending(self.ending(request, named.statuses, index), journal.latest_entry());
                }
            }
            recent.keep_open(named.unnamed);
            journal.end(&wait.stamp);
            true
        });
        match is_written {
            Some(false) => self.conclude(export, arguments, wait, (&handles[..named.count], generation)),
            _ => wait.result,
        }
    }
}
