//! From a thread's registers to its call stack, and to whose code it is in.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rankscope_format::Module;
use rankscope_rank_buffer::SamplerHints;
use rankscope_stacks::CodeFrame;
use rankscope_stacks::frame_rule::{self, FrameRegisters, FrameRule};
use rankscope_stacks::machine_code::native;
use rankscope_stacks::modules::ModuleImage;
use rankscope_stacks::python::{ProcessMemory, PythonReader};
use rustc_hash::FxHashMap;

use crate::address_space::AddressSpace;
use crate::rank_memory::RankMemory;
use crate::stack_table::{StackFrame, StackTable};

const DEEPEST: usize = 512;
/// Where the tables give no way on: how many words are searched for a return address, and how many are tried.
const SEARCHED_WORDS: u64 = 4096;
const GUESSES: usize = 8;
/// The addresses and lines of scripts that are remembered.
const REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum CodeOwner {
    Program,
    System,
    OpenMp,
    Recorder,
    Interpreter,
}

/// What is known of an address.
#[derive(Clone, Copy)]
struct CodeFacts {
    frame: StackFrame,
    rule: FrameRule,
    owner: CodeOwner,
    follows_call: bool,
    /// The number of the system call that it follows.
    system_call: Option<i64>,
}

/// A stack outside MPI.
#[derive(Clone, Default)]
pub struct UnwoundStack {
    /// The innermost first.
    pub frames: Vec<StackFrame>,
    /// The thread is in an OpenMP runtime, and not in the work that this has called.
    pub is_idle: bool,
    /// The system call that it is in or has just left.
    pub system_call: Option<i64>,
}

#[derive(PartialEq, Eq)]
enum UnwindEnd {
    Outermost,
    InMpi,
    Interpreter,
    Stuck(FrameRegisters),
}

pub struct StackUnwinder {
    pub space: AddressSpace,
    pub table: StackTable,
    memory: RankMemory,
    hints: &'static SamplerHints,
    python: Option<PythonReader>,
    /// By return address, for one generation of the address space.
    facts: FxHashMap<u64, CodeFacts>,
    generation: u32,
    unloads: u32,
    script_frames: FxHashMap<u64, StackFrame>,
}

impl StackUnwinder {
    pub fn new(pid: libc::pid_t, memory: RankMemory, hints: &'static SamplerHints) -> Self {
        let python =
            PythonReader::new(hints.python_minor.load(Relaxed), hints.python_code_type.load(Relaxed));
        let (unloads, (table, facts, script_frames)) = (hints.unloads.load(Acquire), Default::default());
        Self {
            space: AddressSpace::new(pid),
            table,
            memory,
            hints,
            python,
            facts,
            generation: 0,
            unloads,
            script_frames,
        }
    }

    /// Whether stacks are partly read from the rank as it is now, and so must be read at once.
    pub fn has_script(&self) -> bool {
        self.python.is_some()
    }

    /// `None` if the thread is in MPI. `copy` is the top of the stack as it was; the frames beyond it have rarely changed
    /// since, and are read from the rank. A frame pointer that is not known is 0. If the thread `is_outside`
    /// MPI for certain, a frame of the recorder's has begun a callback, and ends the stack.
    pub fn unwind(
        &mut self,
        thread: u32,
        registers: FrameRegisters,
        copy: &[u8],
        is_outside: bool,
    ) -> Option<UnwoundStack> {
        self.catch_up(registers.pc);
        let (top, mut found) = ((registers.sp, copy), Vec::new());
        // The first address is that of an instruction, which is looked up as if it had called.
        let first = FrameRegisters { pc: registers.pc + 1, ..registers };
        let mut end = self.follow(first, top, true, &mut found);
        let script = if end == UnwindEnd::Interpreter { self.script(thread) } else { Vec::new() };
        if end == UnwindEnd::Interpreter && script.is_empty() {
            found.clear();
            end = self.follow(first, top, false, &mut found);
        }
        if let UnwindEnd::Stuck(stuck) = end {
            end = self.guess(stuck, top, &mut found).unwrap_or(end);
        }
        let owner = found.iter().map(|facts| facts.owner).find(|&owner| owner != CodeOwner::System);
        let mut frames: Vec<_> = found.iter().map(|facts| facts.frame).chain(script).collect();
        match end {
            UnwindEnd::InMpi if !is_outside || frames.is_empty() => return None,
            UnwindEnd::Stuck(_) => frames.push(self.unknown_frame()),
            UnwindEnd::Outermost | UnwindEnd::Interpreter | UnwindEnd::InMpi => {}
        }
        let system_call = found.first().and_then(|facts| facts.system_call);
        Some(UnwoundStack { frames, is_idle: owner == Some(CodeOwner::OpenMp), system_call })
    }

    fn catch_up(&mut self, pc: u64) {
        self.memory.forget();
        let unloads = self.hints.unloads.load(Acquire);
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.space.reread();
        }
        self.space.expect_code(pc);
        let has_changed =
            std::mem::replace(&mut self.generation, self.space.generation) != self.space.generation;
        if has_changed || self.facts.len() + self.script_frames.len() > REMEMBERED {
            self.facts.clear();
            self.script_frames.clear();
        }
    }

    fn word(&self, (sp, copy): (u64, &[u8]), address: u64) -> Option<u64> {
        let copied = copy.get(address.wrapping_sub(sp) as usize..).and_then(<[u8]>::first_chunk);
        copied.map(|&bytes| u64::from_ne_bytes(bytes)).or_else(|| self.memory.word(address))
    }

    fn follow(
        &mut self,
        mut registers: FrameRegisters,
        top: (u64, &[u8]),
        stops_at_script: bool,
        found: &mut Vec<CodeFacts>,
    ) -> UnwindEnd {
        while found.len() < DEEPEST {
            self.space.expect_code(registers.pc.wrapping_sub(1));
            let Some(facts) = self.facts(registers.pc) else {
                // Code that was made as the program ran.
                if found.is_empty() {
                    let frame = self.unknown_frame();
                    found.push(CodeFacts {
                        frame,
                        rule: FrameRule::Unknown,
                        owner: CodeOwner::Program,
                        follows_call: false,
                        system_call: None,
                    });
                }
                break;
            };
            match facts.owner {
                CodeOwner::Recorder => return UnwindEnd::InMpi,
                CodeOwner::Interpreter if stops_at_script => return UnwindEnd::Interpreter,
                _ => found.push(facts),
            }
            match facts.rule.caller(registers, |address| self.word(top, address)) {
                Some(caller) => registers = caller,
                None if facts.rule == FrameRule::Outermost => return UnwindEnd::Outermost,
                None => break,
            }
        }
        UnwindEnd::Stuck(registers)
    }

    /// Gets past a frame that has no tables, as in hand-written kernels, or needs a frame pointer that is not known. It
    /// takes the nearest return address on the stack from which all the rest unwinds.
    fn guess(
        &mut self,
        stuck: FrameRegisters,
        top: (u64, &[u8]),
        found: &mut Vec<CodeFacts>,
    ) -> Option<UnwindEnd> {
        let (len, mut guesses) = (found.len(), 0..GUESSES);
        for slot in
            (0..SEARCHED_WORDS).map(|word| stuck.sp.wrapping_add(8 * word)).take_while(|_| len < DEEPEST)
        {
            let pc = frame_rule::unsigned(self.word(top, slot)?);
            let Some(facts) = self.facts(pc).filter(|facts| facts.follows_call) else { continue };
            guesses.next()?;
            for bp in [self.word(top, slot.wrapping_sub(8)).unwrap_or(0), stuck.bp] {
                let sp = facts.rule.stack_pointer(slot, bp);
                match self.follow(FrameRegisters { pc, sp, bp, link: 0 }, top, false, found) {
                    UnwindEnd::Stuck(_) => found.truncate(len),
                    // Calls of MPI that have returned leave their frames behind, and are no reason to drop a sample.
                    UnwindEnd::InMpi if !self.is_under_mpi(found, len) => found.truncate(len),
                    end => return Some(end),
                }
            }
        }
        None
    }

    /// Whether the first `len` frames have one in the same module as the frame that was guessed after them.
    fn is_under_mpi(&self, found: &[CodeFacts], len: usize) -> bool {
        let module = |facts: &CodeFacts| facts.frame.0.module;
        found
            .get(len)
            .is_some_and(|guessed| found[..len].last().is_some_and(|last| module(last) == module(guessed)))
    }

    fn facts(&mut self, address: u64) -> Option<CodeFacts> {
        if let Some(&facts) = self.facts.get(&address) {
            return Some(facts);
        }
        let module = self.space.module(address.wrapping_sub(1), &self.memory)?;
        let own = address.wrapping_sub(module.bias);
        let (rule, function) = frame_rule::at(&*module, own - 1).unwrap_or((FrameRule::Unknown, 0..0));
        let holds = |hint: &std::sync::atomic::AtomicUsize| module.holds(hint.load(Relaxed) as u64);
        let owner = match () {
            () if holds(&self.hints.recorder_code) => CodeOwner::Recorder,
            () if self.python.is_some() && holds(&self.hints.python_evaluator) => CodeOwner::Interpreter,
            () if module.module.is_openmp_runtime() => CodeOwner::OpenMp,
            () if Module::is_system(&module.module.path) => CodeOwner::System,
            () => CodeOwner::Program,
        };
        let before = |end: u64| {
            module
                .bytes_at(end.saturating_sub(8))
                .and_then(|code| code.first_chunk().copied())
                .unwrap_or([0; 8])
        };
        let (system_call, follows_call) =
            (native::system_call_before(&before(own - 1)), native::ends_in_call(&before(own)));
        let frame = (self.table.frame(&CodeFrame::native(&module.module, own)), function.start);
        let facts = CodeFacts { frame, rule, owner, follows_call, system_call };
        self.facts.insert(address, facts);
        Some(facts)
    }

    fn unknown_frame(&mut self) -> StackFrame {
        (self.table.frame(&CodeFrame::native(&Arc::new(Module::without_id(Module::UNKNOWN)), 0)), 0)
    }

    /// The Python frames of the thread with this id of the kernel's.
    fn script(&mut self, thread: u32) -> Vec<StackFrame> {
        let (Some(python), memory) = (self.python, &self.memory) else { return Vec::new() };
        let id_of = |pthread: usize| {
            memory
                .array(pthread.wrapping_add(self.hints.thread_id_offset.load(Relaxed)))
                .map(u32::from_ne_bytes)
        };
        let mut states = python.threads(memory, self.hints.python_threads.load(Relaxed));
        let Some((state, _)) = states.find(|&(_, pthread)| id_of(pthread) == Some(thread)) else {
            return Vec::new();
        };
        let frames = python.frames(memory, state).take(DEEPEST).filter_map(|position| {
            if !self.script_frames.contains_key(&position.key) {
                let frame = self.table.frame(&python.describe(memory, position)?);
                self.script_frames.insert(position.key, (frame, 0));
            }
            self.script_frames.get(&position.key).copied()
        });
        frames.collect()
    }
}
