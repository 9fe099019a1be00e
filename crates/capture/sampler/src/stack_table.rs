//! The stacks that a rank's samples have had, each defined once.

use rankscope_format::stored::Definition;
use rankscope_format::wire::Wire;
use rankscope_format::{Frame, StackId, StackNode};
use rankscope_stacks::{CodeFrame, FrameTable};
use rustc_hash::FxHashMap;

/// Past this many stacks, a new one is cut to the callers that it has in common with an earlier one.
const LIMIT: usize = 200_000;

/// A frame, and where its function begins.
pub type StackFrame = (Frame, u64);

#[derive(Default)]
pub struct StackTable {
    frames: FrameTable,
    stacks: FxHashMap<StackNode, StackId>,
    /// The definitions that are not in the file yet.
    pub unwritten: Vec<u8>,
}

impl StackTable {
    pub fn frame(&mut self, code: &CodeFrame) -> Frame {
        self.frames.frame(code, &mut |definition| definition.put(&mut self.unwritten))
    }

    /// The innermost of `frames` comes first.
    pub fn stack(&mut self, frames: &[StackFrame]) -> Option<StackId> {
        let mut caller = None;
        for &(frame, function_start) in frames.iter().rev() {
            let (node, next) =
                (StackNode { caller, frame, function_start }, StackId(self.stacks.len() as u32));
            if next.index() >= LIMIT && !self.stacks.contains_key(&node) {
                break;
            }
            caller = Some(*self.stacks.entry(node).or_insert_with(|| {
                Definition::Stack(next, node).put(&mut self.unwritten);
                next
            }));
        }
        caller
    }
}
