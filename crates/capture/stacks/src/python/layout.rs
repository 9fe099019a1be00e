//! Where each version of CPython keeps what a stack needs, on 64-bit Linux and with the interpreter's lock. The numbers
//! are `offsetof` in its internal headers, and stay the same within a minor version.

use super::lines;

/// How a frame says which instruction it is at.
#[derive(Clone, Copy)]
pub enum InstructionField {
    /// `f_lasti`, in units of so many bytes.
    Index { field: usize, bytes: usize },
    /// An address, and the offset in the code object of its `first` instruction.
    Pointer { field: usize, first: usize },
}

#[derive(Clone, Copy)]
pub struct PythonLayout {
    /// In the interpreter's state. From 3.13 on, `_PyRuntime` has the offset instead.
    pub thread_list: Option<usize>,
    /// In a thread's state.
    pub pthread: usize,
    /// The pointers to follow from there.
    pub current_frame: &'static [usize],
    pub previous_frame: usize,
    pub frame_code: usize,
    pub frame_owner: Option<usize>,
    pub instruction: InstructionField,
    /// In a code object. The name is the qualified one from 3.11 on.
    pub file: usize,
    pub name: usize,
    pub first_line: usize,
    pub line_table: usize,
    pub lines_before: fn(&[u8], usize) -> i64,
    /// In a string.
    pub ascii_data: usize,
    pub unicode_data: usize,
}

/// The offset in `_PyRuntime` of the offset of the list of threads.
pub const THREAD_LIST_OFFSET: usize = 72;

const V3_9: PythonLayout = PythonLayout {
    thread_list: Some(8),
    pthread: 176,
    current_frame: &[24],
    previous_frame: 24,
    frame_code: 32,
    frame_owner: None,
    instruction: InstructionField::Index { field: 104, bytes: 1 },
    file: 104,
    name: 112,
    first_line: 40,
    line_table: 120,
    lines_before: lines::by_starts,
    ascii_data: 48,
    unicode_data: 72,
};
const V3_10: PythonLayout = PythonLayout {
    instruction: InstructionField::Index { field: 96, bytes: 2 },
    lines_before: lines::by_ranges,
    ..V3_9
};
const V3_11: PythonLayout = PythonLayout {
    thread_list: Some(16),
    pthread: 152,
    current_frame: &[56, 8],
    previous_frame: 48,
    instruction: InstructionField::Pointer { field: 56, first: 184 },
    file: 112,
    name: 128,
    first_line: 72,
    line_table: 136,
    lines_before: lines::by_locations,
    ..V3_10
};
const V3_12: PythonLayout = PythonLayout {
    thread_list: Some(72),
    pthread: 136,
    current_frame: &[56, 0],
    previous_frame: 8,
    frame_code: 0,
    frame_owner: Some(70),
    instruction: InstructionField::Pointer { field: 56, first: 192 },
    first_line: 68,
    ascii_data: 40,
    unicode_data: 56,
    ..V3_11
};
const V3_13: PythonLayout = PythonLayout {
    thread_list: None,
    pthread: 152,
    current_frame: &[72],
    instruction: InstructionField::Pointer { field: 56, first: 200 },
    ..V3_12
};
const V3_14: PythonLayout = PythonLayout {
    frame_owner: Some(74),
    instruction: InstructionField::Pointer { field: 56, first: 208 },
    ..V3_13
};

impl PythonLayout {
    pub fn of(minor: u32) -> Option<&'static Self> {
        static ALL: [PythonLayout; 6] = [V3_9, V3_10, V3_11, V3_12, V3_13, V3_14];
        ALL.get(minor.checked_sub(9)? as usize)
    }
}
