//! The functions and lines in the samples' stacks.

use rankscope_format::{Location, Module, Run, StackId, StackNode};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::places::{file_name, is_installed};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CodeFunction {
    /// `libsolver.so+0x4a10` if it has no symbol.
    pub name: String,
    pub file: Option<String>,
    /// The path of its executable, library or script.
    pub module: String,
    /// It comes with the system or a compiler.
    pub is_runtime: bool,
    pub is_openmp_runtime: bool,
}

impl CodeFunction {
    /// Whether its source is known, and is likely to be the user's. Python's comprehensions are part of the function
    /// around them.
    pub fn is_editable(&self) -> bool {
        let is_comprehension = self.name.ends_with("comp>") || self.name.ends_with("<genexpr>");
        !self.is_runtime && !is_comprehension && self.file.as_deref().is_some_and(|file| !is_installed(file))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeLine {
    /// An index into [`CodeNames::functions`].
    pub function: u32,
    pub number: Option<u32>,
}

pub struct CodeNames {
    pub functions: Vec<CodeFunction>,
    /// By stack: its caller, and its innermost frame's line with those where it was inlined.
    stacks: Vec<(Option<StackId>, Box<[CodeLine]>)>,
}

impl CodeNames {
    pub fn of(run: &Run) -> Self {
        let (mut functions, mut numbers, mut frames) =
            (Vec::new(), FxHashMap::default(), FxHashMap::default());
        let mut number = |function| {
            *numbers.entry(function).or_insert_with_key(|function: &CodeFunction| {
                functions.push(function.clone());
                functions.len() as u32 - 1
            })
        };
        let stacks = run.stacks.iter().map(|node| {
            let lines = frames.entry(node.frame).or_insert_with(|| {
                let (known, unknown) =
                    (run.symbols.get(&node.frame).filter(|known| !known.is_empty()), [Location::default()]);
                let line =
                    |at: &Location| CodeLine { function: number(function(run, node, at)), number: at.line };
                known.map_or(&unknown[..], Vec::as_slice).iter().map(line).collect::<Box<[_]>>()
            });
            (node.caller, lines.clone())
        });
        let stacks = stacks.collect();
        Self { functions, stacks }
    }

    pub fn function(&self, line: CodeLine) -> &CodeFunction {
        &self.functions[line.function as usize]
    }

    /// `physics.c:88`.
    pub fn source(&self, line: CodeLine) -> Option<String> {
        let name = file_name(self.function(line).file.as_ref()?);
        Some(line.number.map_or_else(|| name.to_owned(), |number| format!("{name}:{number}")))
    }

    /// From the innermost outwards.
    pub fn lines(&self, stack: Option<StackId>) -> impl Iterator<Item = CodeLine> {
        let node = |id: Option<StackId>| id.map(|id| &self.stacks[id.index()]);
        std::iter::successors(node(stack), move |inner| node(inner.0))
            .flat_map(|(_, lines)| lines.iter().copied())
    }

    /// The same with each function once, however it recurses, and with how many functions it is from the innermost.
    pub fn distinct_lines(&self, stack: Option<StackId>) -> impl Iterator<Item = (usize, CodeLine)> {
        let mut seen = FxHashSet::default();
        self.lines(stack).filter(move |line| seen.insert(line.function)).enumerate()
    }
}

fn function(run: &Run, node: &StackNode, at: &Location) -> CodeFunction {
    let module: &Module = &run.modules[node.frame.module.index()];
    let unnamed = || match node.function_start {
        start if start == 0 || module.path.starts_with('[') => file_name(&module.path).to_owned(),
        start => format!("{}+{start:#x}", file_name(&module.path)),
    };
    CodeFunction {
        name: at.function.clone().unwrap_or_else(unnamed),
        file: at.file.clone(),
        module: module.path.clone(),
        is_runtime: module.is_runtime(),
        is_openmp_runtime: module.is_openmp_runtime(),
    }
}
