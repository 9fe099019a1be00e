//! The program's own regions and events.
//!
//! The MPE functions that `rankscope cc` links into a program look these entry points up by name, so their
//! names and parameters are fixed for good.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::slice;

use rankscope_format::stored::Definition;
use rankscope_format::{Label, Op, mpe};
use rankscope_mpi_spec::{Action, FUNCTIONS};
use rankscope_rank_buffer::note;
use rustc_hash::FxHashSet;

use crate::call;
use crate::calls::resume;
use crate::journal::RecorderJournal;
use crate::recorder::{LockedRecorder, Recorder};
use crate::thread::{RecorderThread, ThreadMode};
use crate::tool::{self, AttachedRecorder};

/// How many descriptions a rank may give, and how many different numbers it may log.
const LIMIT: usize = 10_000;

#[derive(Default)]
pub struct RegionMarks {
    labels: FxHashSet<Label>,
    numbers: FxHashSet<c_int>,
    /// What was logged before `MPI_Init` or in a pause, by thread and number.
    skipped: BTreeMap<u32, BTreeMap<c_int, u64>>,
    over_limit: bool,
}

impl RegionMarks {
    /// Writes what was skipped, so that readers know which regions each thread is in from `now` on.
    pub fn catch_up(&mut self, journal: &mut RecorderJournal, now: u64) {
        if !journal.is_open() {
            return;
        }
        for (thread, counts) in std::mem::take(&mut self.skipped) {
            let ops = counts.into_iter().map(|(number, skipped)| Op::Mark { number, value: 0, skipped });
            journal.mark(thread, false, now, ops);
        }
    }

    fn define(&mut self, label: Label, journal: &mut RecorderJournal, tool: &AttachedRecorder) {
        if self.labels.contains(&label) || !self.has_room(self.labels.len(), tool) {
            return;
        }
        journal.define(&Definition::Label(label.clone()));
        self.labels.insert(label);
    }

    /// Makes a number known, so that it shows even if no rank describes it.
    fn announce(
        &mut self,
        number: c_int,
        journal: &mut RecorderJournal,
        tool: &AttachedRecorder,
    ) -> Option<()> {
        if !self.numbers.contains(&number) {
            self.has_room(self.numbers.len(), tool).then_some(())?;
            self.numbers.insert(number);
            let label = Label { begin: number, end: None, name: String::new(), colour: None };
            journal.define(&Definition::Label(label));
        }
        Some(())
    }

    fn has_room(&mut self, used: usize, tool: &AttachedRecorder) -> bool {
        if used >= LIMIT && !std::mem::replace(&mut self.over_limit, true) {
            let text =
                "a rank used more than 10,000 MPE event numbers or descriptions; the later ones are left out";
            note(&tool.folder, "mpe-limit", text);
        }
        used < LIMIT
    }
}

/// Runs `work` if the program's own code is calling, and is being recorded.
fn with_recorder<T>(work: impl FnOnce(&mut LockedRecorder, &'static AttachedRecorder, &RecorderThread) -> T) {
    let thread = RecorderThread::current();
    if let Some(tool) = (thread.mode.get() == ThreadMode::Outside).then(|| tool::get(thread)).flatten() {
        let _inside = thread.enter(ThreadMode::Inside);
        tool.guarded(thread, |recorder| work(recorder, tool, thread));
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
        marks.announce(number, journal, tool)?;
        if journal.is_paused() || !journal.is_open() {
            *marks.skipped.entry(me).or_default().entry(number).or_default() += 1;
        } else {
            let op = Op::Mark { number, value, skipped: 0 };
            journal.mark(me, thread.is_in_callback(), tool.clock.ticks(), [op]);
        }
        Some(())
    });
}

/// `begin` and `end` are equal for an instant.
///
/// # Safety
/// Each text is null, or points to as many bytes as its length says.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_label(
    begin: c_int,
    end: c_int,
    name: *const c_char,
    name_len: usize,
    colour: *const c_char,
    colour_len: usize,
) {
    let [name, colour] = [(name, name_len), (colour, colour_len)].map(|(text, len)| {
        // SAFETY: the caller vouches for the bytes.
        if text.is_null() { &[][..] } else { unsafe { slice::from_raw_parts(text.cast(), len) } }
    });
    with_recorder(|recorder, tool, _| {
        let Recorder { marks, journal, .. } = &mut **recorder;
        marks.define(mpe::label(begin, end, name, colour), journal, tool);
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
            let Recorder { sites, journal, .. } = &mut **recorder;
            let site = sites.find(function as u16, caller, journal);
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
