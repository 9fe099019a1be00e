//! The samples, as a tree of calls for the flame graph.

use std::io;

use rankscope_analysis::Analysis;
use rankscope_analysis::code::CodeProfile;
use rankscope_format::{Nanos, StackId, ThreadState};
use rankscope_report::text;
use rustc_hash::FxHashMap;

use super::table;
use super::types::{PageCode, PageFrame, PageFrameKind, PageHotRow, PagePlace, PageSamples};

/// How many samples all ranks keep together, and each at least.
const SAMPLES: usize = 100_000;
const LEAST_SAMPLES: usize = 16;
/// The frames that follow those of the functions.
const OTHER_FRAMES: [(&str, PageFrameKind); 3] = [
    ("no call stack", PageFrameKind::Runtime),
    ("file access", PageFrameKind::FileAccess),
    ("blocked", PageFrameKind::Blocked),
];

struct CallTree<'a> {
    code: &'a CodeProfile,
    nodes: Vec<(u32, u32)>,
    numbers: FxHashMap<(u32, u32), u32>,
    known: FxHashMap<(Option<StackId>, ThreadState), u32>,
}

impl CallTree<'_> {
    fn node(&mut self, stack: Option<StackId>, state: ThreadState) -> u32 {
        *self.known.entry((stack, state)).or_insert_with(|| {
            let (names, other) =
                (&self.code.names, |index: u32| self.code.names.functions.len() as u32 + index);
            let mut frames: Vec<_> = names.lines(stack).map(|line| line.function).collect();
            // What starts `main` or a thread would take the top rows of every graph.
            let function = |frame: &u32| &names.functions[*frame as usize];
            let is_start = |frame: &u32| {
                ["__libc_start_main", "__libc_start_call_main", "start_thread"]
                    .contains(&function(frame).name.as_str())
            };
            frames
                .truncate(frames.iter().position(is_start).filter(|&inner| inner > 0).unwrap_or(usize::MAX));
            frames.reverse();
            frames.extend(match state {
                ThreadState::FileAccess => Some(other(1)),
                ThreadState::Blocked => Some(other(2)),
                _ => stack.is_none().then(|| other(0)),
            });
            frames.into_iter().fold(0, |caller, frame| {
                *self.numbers.entry((caller, frame)).or_insert_with(|| {
                    self.nodes.push((caller, frame));
                    self.nodes.len() as u32 - 1
                })
            })
        })
    }
}

pub fn of(Analysis { run, trace, .. }: &Analysis, code: &CodeProfile) -> io::Result<PageCode> {
    let mut tree =
        CallTree { code, nodes: vec![(0, 0)], numbers: FxHashMap::default(), known: FxHashMap::default() };
    let (mut stacks, mut whole): (Vec<_>, _) = (code.stacks.iter().collect(), Vec::new());
    stacks.sort_unstable_by_key(|&(&stack, _)| stack);
    for (&stack, times) in stacks {
        for &state in
            ThreadState::ALL.iter().filter(|&&state| state != ThreadState::Idle && times[state] > Nanos::ZERO)
        {
            let node = tree.node(stack, state) as usize;
            whole.resize(tree.nodes.len(), 0);
            whole[node] += times[state].0;
        }
    }
    let mut samples = Vec::new();
    for rank in run.ranks.iter().filter(|rank| rank.sampling().is_some()) {
        let mut all = run.samples(rank).map_err(io::Error::other)?;
        all.samples.retain(|sample| sample.state != ThreadState::Idle);
        all.thin(LEAST_SAMPLES.max(SAMPLES / run.ranks.len()));
        let clock = trace
            .as_ref()
            .and_then(|trace| trace.clocks.corrections.get(rank.clock).copied())
            .unwrap_or_default();
        samples.push(PageSamples {
            rank: rank.rank.0,
            at: all.samples.iter().map(|sample| clock.apply(sample.at).0 / 1000).collect(),
            node: all.samples.iter().map(|sample| tree.node(sample.stack, sample.state)).collect(),
            time: all.samples.iter().map(|sample| sample.times().working().0 / 1000).collect(),
        });
    }
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let functions = code.names.functions.iter().map(|function| PageFrame {
        name: function.name.clone(),
        place: file_name(function.file.as_ref().unwrap_or(&function.module)),
        kind: if function.is_runtime { PageFrameKind::Runtime } else { PageFrameKind::Program },
    });
    let others =
        OTHER_FRAMES.map(|(name, kind)| PageFrame { name: format!("({name})"), place: String::new(), kind });
    let hottest = code.functions.iter().map(|row| {
        let function = code.names.function(row.line);
        let place = PagePlace {
            source: code.names.source(row.line),
            code: Some(file_name(&function.module)),
            file: function.file.clone(),
        };
        PageHotRow { function: function.name.clone(), place, own: row.own.0, total: row.total.0 }
    });
    Ok(PageCode {
        states: text::thread_states(code),
        counters: text::hardware_counts(code),
        hottest: table(hottest),
        nodes: tree.nodes,
        frames: functions.chain(others).collect(),
        whole,
        samples,
    })
}
