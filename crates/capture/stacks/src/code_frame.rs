//! Frames before and after they have a run's ids.

use std::sync::Arc;

use rankscope_format::stored::Definition;
use rankscope_format::{Communicator, Frame, Module, ModuleId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// A return address or a line of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeFrame {
    pub module: Arc<Module>,
    /// As [`Frame::address`].
    pub address: u64,
    pub script_function: Option<String>,
}

impl CodeFrame {
    pub fn native(module: &Arc<Module>, address: u64) -> Self {
        Self { module: module.clone(), address, script_function: None }
    }

    pub fn in_script(file: &str, function: String, line: u32) -> Self {
        let address = Communicator::key_of_name(function.as_bytes()) << 32 | u64::from(line);
        Self { module: Module::without_id(file).into(), address, script_function: Some(function) }
    }
}

/// The modules and the lines of scripts that one writer has defined.
#[derive(Default)]
pub struct FrameTable {
    modules: FxHashMap<Arc<Module>, ModuleId>,
    script_lines: FxHashSet<Frame>,
}

impl FrameTable {
    pub const fn new() -> Self {
        Self {
            modules: FxHashMap::with_hasher(FxBuildHasher),
            script_lines: FxHashSet::with_hasher(FxBuildHasher),
        }
    }

    /// `define` gets what is new.
    pub fn frame(&mut self, code: &CodeFrame, define: &mut impl FnMut(Definition)) -> Frame {
        let next = ModuleId(self.modules.len() as u32);
        let module = *self.modules.entry(code.module.clone()).or_insert_with(|| {
            define(Definition::Module(next, Module::clone(&code.module)));
            next
        });
        let frame = Frame { module, address: code.address };
        if let Some(function) = code.script_function.as_ref().filter(|_| self.script_lines.insert(frame)) {
            define(Definition::ScriptLine(frame, function.clone()));
        }
        frame
    }
}
