//! The frames of CPython 3.9 to 3.14, read from its memory. Its functions for that need the interpreter's lock, which
//! a thread in MPI has given up and another process never has.

mod layout;
mod lines;
mod own;

use std::iter::successors;

use layout::{InstructionField, PythonLayout};
pub use own::{OwnInterpreter, OwnMemory};
use rankscope_format::Communicator;

use crate::CodeFrame;

/// The most frames and threads that are followed. What another process reads may be changing, and so lead in circles.
const LONGEST_LIST: usize = 4096;
const LONGEST_NAME: usize = 4096;
const LONGEST_TABLE: usize = 1 << 20;
/// The offsets, in every version, of an object's type and length, a string's flags, the data of `bytes`, and the next
/// thread's state.
const TYPE: usize = 8;
const LENGTH: usize = 16;
const STRING_FLAGS: usize = 32;
const BYTES_DATA: usize = 32;
const NEXT_THREAD: usize = 8;

/// The memory of the process that runs the interpreter.
pub trait ProcessMemory {
    fn read(&self, address: usize, into: &mut [u8]) -> Option<()>;

    #[inline]
    fn array<const LEN: usize>(&self, address: usize) -> Option<[u8; LEN]> {
        let mut bytes = [0; LEN];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// `None` for a null pointer too.
    #[inline]
    fn pointer(&self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes).filter(|&pointer| pointer != 0)
    }
}

#[derive(Clone, Copy)]
pub struct PythonReader {
    minor: u32,
    layout: &'static PythonLayout,
    /// The address of the type of code objects.
    code_type: usize,
}

/// An instruction that a frame is at.
#[derive(Clone, Copy)]
pub struct ScriptPosition {
    /// Differs between positions, also where a new code object has the address of a freed one.
    pub key: u64,
    code: usize,
    /// In bytes of the code's instructions.
    offset: usize,
}

impl PythonReader {
    /// `None` for a version whose layout is not known.
    pub fn new(minor: u32, code_type: usize) -> Option<Self> {
        Some(Self { minor, layout: PythonLayout::of(minor)?, code_type })
    }

    /// The arguments of [`Self::new`].
    pub fn identity(self) -> (u32, usize) {
        (self.minor, self.code_type)
    }

    /// The state of each thread in the list whose head is at `list`, with its `pthread_t`.
    pub fn threads(self, memory: &impl ProcessMemory, list: usize) -> impl Iterator<Item = (usize, usize)> {
        let states =
            successors(memory.pointer(list), |state| memory.pointer(state.wrapping_add(NEXT_THREAD)));
        states
            .take(LONGEST_LIST)
            .filter_map(move |state| Some((state, memory.pointer(state.wrapping_add(self.layout.pthread))?)))
    }

    /// The frames of the thread with this state, the innermost first.
    pub fn frames(self, memory: &impl ProcessMemory, thread: usize) -> impl Iterator<Item = ScriptPosition> {
        let field = |object: usize, offset: usize| memory.pointer(object.wrapping_add(offset));
        let first =
            self.layout.current_frame.iter().try_fold(thread, |object, &offset| field(object, offset));
        let frames = successors(first, move |&frame| field(frame, self.layout.previous_frame));
        frames.take(LONGEST_LIST).filter_map(move |frame| self.position(memory, frame))
    }

    fn position(self, memory: &impl ProcessMemory, frame: usize) -> Option<ScriptPosition> {
        /// From this owner on, a frame only marks an entry from C.
        const ENTRY_FRAME: u8 = 3;
        let (layout, at) = (self.layout, |offset: usize| frame.wrapping_add(offset));
        if let Some(owner) = layout.frame_owner {
            memory.array(at(owner)).filter(|&[owner]| owner < ENTRY_FRAME)?;
        }
        // Since 3.14, the low bits are flags.
        let code = memory.pointer(at(layout.frame_code))? & !7;
        memory.pointer(code.wrapping_add(TYPE)).filter(|&found| found == self.code_type)?;
        let offset = match layout.instruction {
            InstructionField::Index { field, bytes } => {
                i32::from_ne_bytes(memory.array(at(field))?).max(0) as usize * bytes
            }
            InstructionField::Pointer { field, first } => {
                memory.pointer(at(field))?.saturating_sub(code + first)
            }
        };
        let [name, lines] =
            [layout.name, layout.line_table].map(|field| memory.pointer(code + field).unwrap_or(0) as u64);
        let first_line = u32::from_ne_bytes(memory.array(code + layout.first_line)?);
        let key = Communicator::derive_key(
            code as u64,
            &[name, lines, u64::from(first_line) << 32 ^ offset as u64],
        );
        Some(ScriptPosition { key, code, offset })
    }

    pub fn describe(
        self,
        memory: &impl ProcessMemory,
        ScriptPosition { code, offset, .. }: ScriptPosition,
    ) -> Option<CodeFrame> {
        let layout = self.layout;
        let [file, name] =
            [layout.file, layout.name].map(|field| self.string(memory, memory.pointer(code + field)?));
        let table = memory.pointer(code + layout.line_table)?;
        let table = contents(memory, table.wrapping_add(BYTES_DATA), length(memory, table, LONGEST_TABLE)?)?;
        let first_line = i32::from_ne_bytes(memory.array(code + layout.first_line)?);
        let line = i64::from(first_line) + (layout.lines_before)(&table, offset);
        Some(CodeFrame::in_script(&file?, name?, line.try_into().ok()?))
    }

    fn string(self, memory: &impl ProcessMemory, string: usize) -> Option<String> {
        let [flags] = memory.array(string.wrapping_add(STRING_FLAGS))?;
        let (width, is_compact, is_ascii) = (usize::from(flags >> 2 & 7), flags & 32 != 0, flags & 64 != 0);
        (is_compact && matches!(width, 1 | 2 | 4)).then_some(())?;
        let start = string + if is_ascii { self.layout.ascii_data } else { self.layout.unicode_data };
        let bytes = contents(memory, start, width * length(memory, string, LONGEST_NAME)?)?;
        let code_points =
            bytes.chunks(width).map(|unit| unit.iter().rfold(0, |point, &byte| point << 8 | u32::from(byte)));
        Some(code_points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }
}

fn length(memory: &impl ProcessMemory, object: usize, most: usize) -> Option<usize> {
    memory.array(object.wrapping_add(LENGTH)).map(usize::from_ne_bytes).filter(|&len| len <= most)
}

fn contents(memory: &impl ProcessMemory, address: usize, len: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len];
    memory.read(address, &mut bytes).map(|()| bytes)
}
