//! The call paths that one thread has found lately, each with the words of the stack that decided it.
//!
//! Following a path loads a rule, then a return address, then a node, and each load waits for the one before. The words
//! of a remembered path are at known addresses, so the processor compares them all at once.

use std::cell::Cell;

use crate::call_paths::{self, StackObserver};
use crate::frame_rule::FrameRegisters;
use crate::{CallPathNode, CallerRegisters, ThreadStack};

const BITS: u32 = 6;
/// A path that more words decide is not remembered.
const WORDS: usize = 16;
/// Paths that take turns at one place would push each other out for nothing, so only one miss in this many does so.
const MISSES_TO_REPLACE: u8 = 16;

#[derive(Clone, Copy, Default)]
struct StackWord {
    address: u64,
    value: u64,
}

/// The registers and the words of the stack that have decided a path. The default matches no call.
#[derive(Default)]
#[repr(C)]
pub struct StackFingerprint {
    /// The return address and the stack pointer.
    pc: Cell<u64>,
    sp: Cell<u64>,
    /// The frame pointer, and a mask that is all ones if it matters.
    bp: Cell<[u64; 2]>,
    len: Cell<u8>,
    words: [Cell<StackWord>; WORDS],
}

/// One place of a [`PathMemo`].
#[derive(Default)]
#[repr(C, align(64))]
struct RememberedPath {
    /// The address of the MPI function's name, and the count of unloaded libraries.
    key: Cell<[u64; 2]>,
    path: Cell<Option<&'static CallPathNode>>,
    misses: Cell<u8>,
    stack: StackFingerprint,
}

/// Belongs to one thread.
pub struct PathMemo(Box<[RememberedPath; 1 << BITS]>);

impl Default for PathMemo {
    fn default() -> Self {
        let paths: Box<[_]> = std::iter::repeat_with(RememberedPath::default).take(1 << BITS).collect();
        Self(paths.try_into().ok().expect("the lengths agree"))
    }
}

impl PathMemo {
    /// Gives what [`CallPathNode::find`] gives.
    ///
    /// # Safety
    /// As for that. No signal handler may enter this while it runs.
    #[inline(always)]
    pub unsafe fn find(
        &self,
        function: &'static str,
        registers: CallerRegisters,
        stack: &ThreadStack,
    ) -> &'static CallPathNode {
        // SAFETY: the caller's promise.
        let frame = unsafe { registers.of_caller() };
        let known = self.place(frame);
        // SAFETY: the caller's promise.
        let is_known = known.key.get() == [function.as_ptr().addr() as u64, call_paths::unloads()]
            && unsafe { known.stack.matches(registers) };
        // SAFETY: the caller's promise.
        let walk = || unsafe { known.walk(function, [frame.pc, frame.sp, frame.bp], stack) };
        known.path.get().filter(|_| is_known).unwrap_or_else(walk).with_script()
    }

    /// What tells the `path` that [`Self::find`] has just given for this call, if the stack alone does and it is remembered.
    /// It holds until a library is unloaded.
    ///
    /// # Safety
    /// As for [`Self::find`].
    pub unsafe fn fingerprint(
        &self,
        path: &CallPathNode,
        registers: CallerRegisters,
    ) -> Option<&StackFingerprint> {
        // SAFETY: the caller's promise.
        let known = self.place(unsafe { registers.of_caller() });
        let is_same = known.path.get().is_some_and(|known| std::ptr::eq(known, path));
        // SAFETY: the caller's promise.
        (is_same && unsafe { known.stack.matches(registers) }).then_some(&known.stack)
    }

    #[inline(always)]
    fn place(&self, frame: FrameRegisters) -> &RememberedPath {
        &self.0
            [((frame.pc ^ frame.sp << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize]
    }
}

impl StackFingerprint {
    /// # Safety
    /// This thread, which made the fingerprint, has entered a function with these registers, and it has yet to return.
    #[inline(always)]
    pub unsafe fn matches(&self, registers: CallerRegisters) -> bool {
        // SAFETY: the caller's promise.
        let (frame, [bp, bp_mask]) = (unsafe { registers.of_caller() }, self.bp.get());
        if frame.sp != self.sp.get() || frame.pc != self.pc.get() || (frame.bp ^ bp) & bp_mask != 0 {
            return false;
        }
        // `all` compiles to three times the instructions.
        for word in self.words() {
            // SAFETY: the address has been read before, from a frame with this stack pointer.
            if unsafe { (word.address as *const u64).read_unaligned() } != word.value {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn words(&self) -> impl Iterator<Item = StackWord> {
        self.words.iter().take(self.len.get().into()).map(Cell::get)
    }

    pub fn copy_from(&self, other: &Self) {
        self.pc.set(other.pc.get());
        self.sp.set(other.sp.get());
        self.bp.set(other.bp.get());
        self.len.set(other.len.get());
        self.words.iter().zip(other.words()).for_each(|(place, word)| place.set(word));
    }
}

impl RememberedPath {
    /// # Safety
    /// The registers are those of a frame of this thread that has yet to return.
    #[inline(never)]
    unsafe fn walk(
        &self,
        function: &'static str,
        [pc, sp, bp]: [u64; 3],
        stack: &ThreadStack,
    ) -> &'static CallPathNode {
        let frame = FrameRegisters { pc, sp, bp, link: 0 };
        if self.path.get().is_some() && self.misses.replace(self.misses.get() + 1) < MISSES_TO_REPLACE {
            // SAFETY: the caller's promise.
            return unsafe { CallPathNode::walk(function, frame, stack, &mut ()) };
        }
        self.key.set([function.as_ptr().addr() as u64, call_paths::unloads()]);
        self.stack.bp.set([bp, 0]);
        let mut notes = WordNotes { memo: &self.stack, len: 0, bp: FramePointerSource::Register };
        // SAFETY: the caller's promise.
        let path = unsafe { CallPathNode::walk(function, frame, stack, &mut notes) };
        self.stack.pc.set(pc);
        self.stack.sp.set(if notes.len > WORDS { 0 } else { sp });
        self.stack.len.set(notes.len.min(WORDS) as u8);
        self.misses.set(0);
        self.path.set(Some(path));
        path
    }
}

/// Most functions keep any of their values in the frame pointer's register, so it is compared only where a rule uses it.
#[derive(Clone, Copy)]
enum FramePointerSource {
    Register,
    Saved(StackWord),
    Noted,
}

struct WordNotes<'a> {
    memo: &'a StackFingerprint,
    len: usize,
    bp: FramePointerSource,
}

impl StackObserver for WordNotes<'_> {
    fn decided_by(&mut self, address: u64, value: u64) {
        self.memo.words.get(self.len).into_iter().for_each(|word| word.set(StackWord { address, value }));
        self.len += 1;
    }

    fn restored_bp(&mut self, address: u64, value: u64) {
        self.bp = FramePointerSource::Saved(StackWord { address, value });
    }

    fn used_bp(&mut self) {
        match std::mem::replace(&mut self.bp, FramePointerSource::Noted) {
            FramePointerSource::Register => self.memo.bp.set([self.memo.bp.get()[0], u64::MAX]),
            FramePointerSource::Saved(word) => self.decided_by(word.address, word.value),
            FramePointerSource::Noted => {}
        }
    }
}
