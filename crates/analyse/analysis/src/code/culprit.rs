//! Picking the one function to name for some extra time.
//!
//! `main` holds all of it, and a helper at the bottom of the stack is shared with innocent code. The function to change
//! holds most of the extra time and the least of any other.

use std::cmp::Reverse;
use std::fmt;

use rankscope_format::{Nanos, StackId};
use rustc_hash::FxHashMap;

use super::{CodeFunction, CodeLine, CodeProfile};
use crate::words::ratio;

/// A candidate has this share of the extra time.
const MOST: f64 = 0.6;
/// Candidates whose time is nearly as much extra as the best one's are as good, given the samples' scatter.
const NEARLY: f64 = 0.8;
/// With fewer samples, no function is named.
const FEWEST_SAMPLES: i64 = 4;

/// The time in one stack, and how much of it was to be expected.
pub struct StackContrast {
    pub stack: Option<StackId>,
    pub time: Nanos,
    pub usual: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Culprit {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// `physics.c:88`.
    source: Option<String>,
    /// The library's function beneath it that has most of that time.
    callee: Option<String>,
    /// Its share of the extra time.
    pub(crate) share: f64,
}

/// `` `radiate` (physics.c:88) ``.
impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.function)?;
        match (&self.source, &self.callee) {
            (Some(source), Some(callee)) => write!(f, " ({source}, most of it in `{callee}`)"),
            (Some(source), None) => write!(f, " ({source})"),
            (None, _) => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct FunctionContrast {
    time: Nanos,
    extra: Nanos,
    /// The sum over its stacks of their time and its distance from their innermost function.
    height: f64,
}

impl CodeProfile {
    /// `None` if there are too few samples.
    pub(crate) fn culprit(&self, stacks: impl Iterator<Item = StackContrast>) -> Option<Culprit> {
        let mut stacks: Vec<_> = stacks.collect();
        stacks.sort_unstable_by_key(|each| (each.stack, each.time, each.usual));
        let (mut functions, mut lines) =
            (FxHashMap::<_, FunctionContrast>::default(), FxHashMap::<_, Nanos>::default());
        for &StackContrast { stack, time, usual } in &stacks {
            for (height, line) in self.names.distinct_lines(stack) {
                let sum = functions.entry(line.function).or_default();
                *sum = FunctionContrast {
                    time: sum.time + time,
                    extra: sum.extra + time - usual,
                    height: sum.height + height as f64 * time.seconds(),
                };
                *lines.entry(line).or_default() += time - usual;
            }
        }
        let extra: Nanos = stacks.iter().map(|each| each.time - each.usual).sum();
        let most =
            functions.values().map(|sum| sum.extra).max().filter(|&most| ratio(most, extra) >= MOST / 2.0)?;
        let mut candidates: Vec<_> =
            functions.into_iter().filter(|(_, sum)| ratio(sum.extra, most) >= MOST).collect();
        candidates.sort_by(|a, b| {
            (a.1.height / a.1.time.seconds())
                .total_cmp(&(b.1.height / b.1.time.seconds()))
                .then(a.0.cmp(&b.0))
        });
        let totals: FxHashMap<_, _> =
            self.functions.iter().map(|row| (row.line.function, row.total)).collect();
        let total = |function: &u32| totals.get(function).copied().unwrap_or_default();
        let best = |is_wanted: fn(&CodeFunction) -> bool| {
            let wanted = || {
                candidates.iter().filter(|(function, _)| is_wanted(&self.names.functions[*function as usize]))
            };
            let purest =
                wanted().map(|(function, sum)| ratio(sum.extra, total(function))).reduce(f64::max)?;
            wanted().find(|(function, sum)| ratio(sum.extra, total(function)) >= NEARLY * purest).copied()
        };
        let in_program = best(|function| !function.is_runtime);
        let (function, sum) = best(CodeFunction::is_editable).or(in_program).or_else(|| best(|_| true))?;
        // A late thread's samples count once for each thread that waited.
        (sum.extra.min(total(&function)) >= self.time_of(FEWEST_SAMPLES)).then_some(())?;

        let (line, _): (CodeLine, _) = lines
            .into_iter()
            .filter(|(line, _)| line.function == function)
            .max_by_key(|&(line, extra)| (extra, Reverse(line)))?;
        let CodeFunction { name, file, .. } = self.names.function(line).clone();
        let callee = in_program
            .map(|(other, _)| &self.names.functions[other as usize])
            .filter(|other| !other.is_editable() && other.name != name && other.file != file);
        let (source, callee) = (self.names.source(line), callee.map(|callee| callee.name.clone()));
        Some(Culprit {
            function: name,
            file,
            line: line.number,
            source,
            callee,
            share: ratio(sum.extra, extra).min(1.0),
        })
    }
}
