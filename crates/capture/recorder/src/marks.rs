//! The program's own regions and events.
//!
//! The MPE functions that `rankscope cc` links into a program look these entry points up by name, so their
//! names and parameters are fixed for good.

use std::ffi::{c_char, c_int};

use rankscope_event_writer::label_from_c;
use rankscope_format::stored::Definition;
use rankscope_format::{Op, mpe};
use rankscope_mpi_spec::{Action, FUNCTIONS};
use rankscope_rank_buffer::note;
use rankscope_stacks::CallPathNode;

use crate::call;
use crate::calls::resume;
use crate::library::FoundLibrary;
use crate::recorder::{LockedRecorder, Recorder};
use crate::thread::{RecorderThread, ThreadMode};
use crate::tool::{self, AttachedRecorder};

/// Runs `work` if the program's own code is calling, and is being recorded.
fn with_recorder<T>(work: impl FnOnce(&mut LockedRecorder, &'static AttachedRecorder, &RecorderThread) -> T) {
    let thread = RecorderThread::current();
    // A script may mark a region before it has loaded its MPI, and attaching would then fail for good.
    let has_mpi = || tool::has_tried() || thread.keeping_errno(FoundLibrary::search).is_some();
    if let Some(tool) =
        (thread.mode.get() == ThreadMode::Outside && has_mpi()).then(|| tool::get(thread)).flatten()
    {
        let _inside = thread.enter(ThreadMode::Inside);
        tool.guarded(thread, |recorder| {
            work(recorder, tool, thread);
            recorder.marks.take_warning().map(|text| note(&tool.folder, "mpe-limit", text))
        });
    }
}

fn thread_number(recorder: &mut LockedRecorder, tool: &AttachedRecorder, thread: &RecorderThread) -> u32 {
    thread.slot.get().unwrap_or_else(|| call::add_thread(recorder, tool, thread)).0
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_mark(number: c_int, value: c_int) {
    with_recorder(|recorder, tool, thread| {
        recorder.journal.has_timeline().then_some(())?;
        let me = thread_number(recorder, tool, thread);
        let Recorder { marks, journal, .. } = &mut **recorder;
        marks.admit(number, |label| journal.define(&Definition::Label(label))).then_some(())?;
        if journal.is_paused() || !journal.is_open() {
            marks.skip(me, number);
        } else {
            let op = Op::Mark { number, value, skipped: 0 };
            journal.mark(me, thread.is_in_callback(), tool.clock.ticks(), [op]);
        }
        Some(())
    });
}

/// # Safety
/// As for [`label_from_c`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_label(
    begin: c_int,
    end: c_int,
    name: *const c_char,
    name_len: usize,
    colour: *const c_char,
    colour_len: usize,
) {
    with_recorder(|recorder, _, _| {
        // SAFETY: the caller's promise.
        let label = unsafe { label_from_c(begin, end, [(name, name_len), (colour, colour_len)]) };
        recorder.marks.describe(label).map(|label| recorder.journal.define(&Definition::Label(label)))
    });
}

/// Does what `MPI_Pcontrol` does with level 0 or 1, without being a call.
#[unsafe(no_mangle)]
extern "C" fn rankscope_switch(on: c_int, caller: usize) {
    with_recorder(|recorder, tool, thread| {
        let now = tool.clock.ticks();
        if on != 0 {
            resume(recorder, now);
        } else if !recorder.worlds.is_empty() && !recorder.journal.is_paused() {
            let me = thread_number(recorder, tool, thread);
            let function = FUNCTIONS.iter().position(|function| function.action == Action::Pcontrol)?;
            let path = recorder.unlocked(|| CallPathNode::of_call(FUNCTIONS[function].name, caller));
            let Recorder { sites, journal, .. } = &mut **recorder;
            let site = sites.find(function as u16, path, journal);
            journal.pause(site, me, now);
        }
        Some(())
    });
}

/// Notes in the run that the program used a part of MPE that is not recorded.
#[unsafe(no_mangle)]
extern "C" fn rankscope_unsupported(part: c_int) {
    if let Some((topic, text)) = mpe::left_out(part) {
        with_recorder(|_, tool, _| note(&tool.folder, topic, text));
    }
}
