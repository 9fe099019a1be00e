//! Repeating a send, a posted receive or a one-sided call.

use rankscope_mpi_spec::Form;

use super::Repetition;
use crate::call_cache::CachedCall;
use crate::entry::RawArguments;
use crate::exports::SPECS;
use crate::library::RawHandle;
use crate::recorder::{Recorder, next_generation};
use crate::requests::ActiveRequest;

impl Repetition<'_> {
    /// # Safety
    /// As for [`Self::make`].
    #[inline(always)]
    pub(super) unsafe fn transfer<const F: usize>(self, arguments: &RawArguments) -> usize {
        let call = self.call;
        call.slot.set_awaited(call.awaited.as_ref());
        let enter = self.enter();
        // SAFETY: the caller's promise.
        let (result, code) = unsafe { self.forward(arguments, enter) };
        let stamp = call.close(enter);
        let has_request = SPECS[F].form == Form::Nonblocking && call.op.is_some() && code == 0;
        // SAFETY: MPI has just written the request there.
        let request = has_request
            .then(|| unsafe { call.tool.mpi.handle_at(arguments.words[SPECS[F].request.index()], 0) });
        if code == 0
            && let Some(mut recorder) = call.tool.unguarded(call.thread)
            && let Recorder { journal, recent_requests, .. } = &mut *recorder
            && call.is_current()
            && !(has_request && recent_requests.is_full())
            && journal.has_room()
            && journal.can_repeat(&stamp, &call.effects)
        {
            journal.repeat(&stamp, &call.effects, has_request);
            if let Some(request) = request {
                next_generation();
                // SAFETY: it has room. The cached call changes or goes only after `guarded`, which closes the request.
                unsafe { recent_requests.push(request, &call.begun) };
            }
        } else {
            call.write_guarded(stamp.enter, stamp.exit, code == 0, request);
        }
        result
    }
}

impl CachedCall {
    /// For when other threads use MPI, the call failed, a run of polls or a block has to end, or the cached call became
    /// void meanwhile.
    #[inline(never)]
    fn write_guarded(&self, enter: u64, exit: u64, succeeded: bool, request: Option<RawHandle>) {
        let stamp = self.stamp(enter, exit);
        self.tool.guarded(self.thread, |recorder| {
            let Recorder { journal, requests, .. } = &mut **recorder;
            let site = (!journal.is_paused()).then_some(stamp.site);
            let id = if succeeded && self.is_current() && journal.can_repeat(&stamp, &self.effects) {
                let id = journal.repeat(&stamp, &self.effects, request.is_some());
                journal.seal_if_full(exit);
                id
            } else {
                let op = self.op.filter(|_| succeeded);
                let id = journal.write_call(&stamp, op.map(|op| (op, request.is_some())));
                if succeeded {
                    journal.refresh(&self.effects);
                }
                id
            };
            if let Some(handle) = request {
                let request = requests.add(handle, next_generation());
                (request.operation, request.active) =
                    (self.begun.operation, Some(ActiveRequest { id, site, ..ActiveRequest::default() }));
            }
        });
    }
}
