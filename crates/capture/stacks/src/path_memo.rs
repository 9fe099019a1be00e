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

/// One place of a [`PathMemo`].
#[derive(Default)]
#[repr(C, align(64))]
pub struct RememberedPath {
    /// The MPI function's name, the return address, the stack pointer, and the count of unloaded libraries.
    key: Cell<[u64; 4]>,
    /// The frame pointer, and a mask that is all ones if it matters.
    bp: Cell<[u64; 2]>,
    path: Cell<Option<&'static CallPathNode>>,
    misses: Cell<u8>,
    len: Cell<u8>,
    words: [Cell<StackWord>; WORDS],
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
        let key = [function.as_ptr().addr() as u64, frame.pc, frame.sp, call_paths::unloads()];
        // SAFETY: the caller's promise.
        let known = unsafe { self.place(registers) };
        // SAFETY: the caller's promise, and the frame's stack pointer is in the key.
        let path = unsafe { known.recall(key, frame.bp) };
        // SAFETY: the caller's promise.
        let path =
            path.unwrap_or_else(|| unsafe { known.walk(function, [frame.pc, frame.sp, frame.bp], stack) });
        path.with_script()
    }

    /// Where the path of this call is remembered, if it is.
    ///
    /// # Safety
    /// As for [`Self::find`].
    #[inline(always)]
    pub unsafe fn place(&self, registers: CallerRegisters) -> &RememberedPath {
        // SAFETY: the caller's promise.
        let frame = unsafe { registers.of_caller() };
        &self.0
            [((frame.pc ^ frame.sp << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize]
    }
}

impl RememberedPath {
    /// Whether a call to the function that `path` leads to has that path. It may say no for one that has.
    ///
    /// # Safety
    /// As for [`PathMemo::find`].
    #[inline(always)]
    pub unsafe fn gives(&self, registers: CallerRegisters, path: &'static CallPathNode) -> bool {
        // SAFETY: the caller's promise.
        let frame = unsafe { registers.of_caller() };
        let key = [self.key.get()[0], frame.pc, frame.sp, call_paths::unloads()];
        // SAFETY: the caller's promise, and the frame's stack pointer is in the key.
        unsafe { self.recall(key, frame.bp) }.is_some_and(|found| std::ptr::eq(found, path))
    }

    /// # Safety
    /// `key` has the stack pointer of a frame of this thread that has yet to return.
    #[inline(always)]
    unsafe fn recall(&self, key: [u64; 4], bp: u64) -> Option<&'static CallPathNode> {
        let (own, [own_bp, bp_mask]) = (self.key.get(), self.bp.get());
        if (0..4).fold((own_bp ^ bp) & bp_mask, |bits, at| bits | (own[at] ^ key[at])) != 0 {
            return None;
        }
        for word in self.words.iter().take(self.len.get().into()).map(Cell::get) {
            // SAFETY: the address has been read before, from a frame with this stack pointer.
            if unsafe { (word.address as *const u64).read_unaligned() } != word.value {
                return None;
            }
        }
        self.path.get()
    }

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
        self.key.set([function.as_ptr().addr() as u64, pc, sp, call_paths::unloads()]);
        self.bp.set([bp, 0]);
        let mut notes = WordNotes { memo: self, len: 0, bp: FramePointerSource::Register };
        // SAFETY: the caller's promise.
        let path = unsafe { CallPathNode::walk(function, frame, stack, &mut notes) };
        if notes.len > WORDS {
            self.key.set([0; 4]);
        }
        self.len.set(notes.len.min(WORDS) as u8);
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
    memo: &'a RememberedPath,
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
