//! One rank's MPE descriptions and event numbers, and what it logged while its timeline was off.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::slice;

use rankscope_format::{Label, Op, mpe};
use rustc_hash::FxHashSet;

/// How many descriptions a rank may give, and how many different numbers it may log.
const LIMIT: usize = 10_000;

#[derive(Default)]
pub struct RegionMarks {
    labels: FxHashSet<Label>,
    numbers: FxHashSet<i32>,
    /// What was logged before `MPI_Init` or in a pause, by thread and number.
    skipped: BTreeMap<u32, BTreeMap<i32, u64>>,
    /// How many descriptions and marks the limit has kept out.
    refused: u64,
}

impl RegionMarks {
    /// Returns the label if the run is to have it, and does not yet.
    pub fn describe(&mut self, label: Label) -> Option<Label> {
        let is_new = !self.labels.contains(&label) && self.has_room(self.labels.len());
        is_new.then(|| self.labels.insert(label.clone())).map(|_| label)
    }

    /// Returns whether `number` may be logged. A new one gets a label, so that it shows even if no rank describes it.
    pub fn admit(&mut self, number: i32, define: impl FnOnce(Label)) -> bool {
        let is_known = self.numbers.contains(&number);
        let is_new = !is_known && self.has_room(self.numbers.len());
        if is_new {
            self.numbers.insert(number);
            define(Label { begin: number, end: None, name: String::new(), colour: None });
        }
        is_known || is_new
    }

    fn has_room(&mut self, used: usize) -> bool {
        self.refused += u64::from(used >= LIMIT);
        used < LIMIT
    }

    /// The note for the run, after the first call that met the limit.
    pub fn take_warning(&mut self) -> Option<&'static str> {
        (self.refused == 1).then(|| {
            self.refused += 1;
            "a rank used more than 10,000 MPE event numbers or descriptions; the later ones are left out"
        })
    }

    pub fn skip(&mut self, thread: u32, number: i32) {
        *self.skipped.entry(thread).or_default().entry(number).or_default() += 1;
    }

    #[inline]
    pub fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    /// The ops of one event for each thread, from which readers learn which regions it is in by now.
    pub fn take_skipped(&mut self) -> impl Iterator<Item = (u32, Vec<Op>)> + use<> {
        let mark = |(number, skipped)| Op::Mark { number, value: 0, skipped };
        let threads = std::mem::take(&mut self.skipped).into_iter();
        threads.map(move |(thread, counts)| (thread, counts.into_iter().map(mark).collect()))
    }
}

/// The label that `rankscope_label` is given. `begin` and `end` are equal for an instant.
///
/// # Safety
/// The name and the colour are each null, or point to as many bytes as their length says.
pub unsafe fn label_from_c(begin: i32, end: i32, texts: [(*const c_char, usize); 2]) -> Label {
    let [name, colour] = texts.map(|(text, len)| {
        // SAFETY: the caller vouches for the bytes.
        if text.is_null() { &[][..] } else { unsafe { slice::from_raw_parts(text.cast(), len) } }
    });
    mpe::label(begin, end, name, colour)
}
