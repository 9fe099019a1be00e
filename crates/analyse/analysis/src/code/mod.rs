//! What the samples say of the time outside MPI: the threads' states, and the functions that they were in.

mod culprit;
mod names;
mod threads;

use std::cmp::Reverse;

pub use culprit::{Culprit, StackContrast};
pub use names::{CodeFunction, CodeLine, CodeNames};
use rankscope_format::samples::{HardwareCounts, StateTimes};
use rankscope_format::{Module, Nanos, Rank, Run, StackId, ThreadState};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use threads::RankThreads;

use crate::words;

pub type StackTimes = FxHashMap<Option<StackId>, StateTimes>;

pub struct CodeProfile {
    pub names: CodeNames,
    /// In the order of [`Run::ranks`]; `None` for a rank without samples.
    pub ranks: Vec<Option<RankThreads>>,
    /// Over all ranks and threads.
    pub stacks: StackTimes,
    /// The same for just the threads that call MPI and lead an OpenMP team.
    pub(crate) team_leaders: StackTimes,
    /// By their own time, the longest first.
    pub functions: Vec<FunctionTime>,
    /// Samples a second, as asked for.
    pub rate: u32,
    /// How many samples have a stack, and how many of these reach the start of their thread.
    pub samples: u64,
    pub whole_stacks: u64,
    /// Why stacks are missing, as the end of a sentence.
    pub missing: Option<String>,
}

/// One function, over all ranks and threads and in any state but idle.
pub struct FunctionTime {
    /// The line with the most time, in it and in what it calls.
    pub line: CodeLine,
    pub own: Nanos,
    pub total: Nanos,
}

/// The sums over some ranks.
#[derive(Default)]
struct SampleSums {
    ranks: Vec<Option<RankThreads>>,
    stacks: StackTimes,
    team_leaders: StackTimes,
    counts: FxHashMap<StackId, u64>,
    error: Option<String>,
}

impl SampleSums {
    fn add(mut self, run: &Run, rank: &Rank) -> Self {
        let all = run.samples(rank).map_err(|error| self.error = Some(error.to_string())).unwrap_or_default();
        let threads = RankThreads::of(rank, &all);
        let has_team = threads.as_ref().is_some_and(|threads| threads.team > 1);
        for sample in &all.samples {
            *self.stacks.entry(sample.stack).or_default() += sample.times();
            sample.stack.into_iter().for_each(|stack| *self.counts.entry(stack).or_default() += 1);
            if has_team && all.threads[&sample.thread].mpi_thread.is_some() {
                *self.team_leaders.entry(sample.stack).or_default() += sample.times();
            }
        }
        self.ranks.push(threads);
        self
    }

    fn merge(mut self, later: Self) -> Self {
        for (sums, more) in [(&mut self.stacks, later.stacks), (&mut self.team_leaders, later.team_leaders)] {
            more.into_iter().for_each(|(stack, times)| *sums.entry(stack).or_default() += times);
        }
        later.counts.into_iter().for_each(|(stack, count)| *self.counts.entry(stack).or_default() += count);
        self.ranks.extend(later.ranks);
        Self { error: self.error.or(later.error), ..self }
    }
}

impl CodeProfile {
    /// `None` if no rank was sampled.
    pub fn of(run: &Run) -> Option<Self> {
        let rate = run.ranks.iter().find_map(Rank::sampling)?.rate;
        let sums = run.ranks.par_iter().fold(SampleSums::default, |sums, rank| sums.add(run, rank));
        let SampleSums { ranks, stacks, team_leaders, counts, error } =
            sums.reduce(SampleSums::default, SampleSums::merge);
        let is_whole = |stack| {
            run.stack(Some(stack))
                .last()
                .is_some_and(|node| run.modules[node.frame.module.index()].path != Module::UNKNOWN)
        };
        let names = CodeNames::of(run);
        Some(Self {
            functions: functions(&names, &stacks),
            samples: counts.values().sum(),
            whole_stacks: counts.iter().filter(|&(&stack, _)| is_whole(stack)).map(|(_, count)| count).sum(),
            missing: error.or_else(|| refusal(run)),
            names,
            ranks,
            stacks,
            team_leaders,
            rate,
        })
    }

    /// Over all ranks and threads.
    pub fn times(&self) -> StateTimes {
        self.ranks.iter().flatten().map(|rank| rank.times).sum()
    }

    /// `None` where the hardware offered no counters.
    pub fn counts(&self) -> Option<HardwareCounts> {
        self.ranks
            .iter()
            .flatten()
            .filter_map(|rank| rank.counts)
            .reduce(|sum, counts| sum + counts)
            .filter(|sum| sum.cycles > 0)
    }

    /// The time that so many samples stand for.
    pub(crate) fn time_of(&self, samples: i64) -> Nanos {
        Nanos(samples * 1_000_000_000 / i64::from(self.rate.max(1)))
    }

    /// The function that has most of the time in one state.
    pub(crate) fn most_in(&self, state: ThreadState) -> Option<Culprit> {
        self.culprit(self.stacks.iter().map(|(&stack, times)| StackContrast {
            stack,
            time: times[state],
            usual: Nanos::ZERO,
        }))
    }
}

fn refusal(run: &Run) -> Option<String> {
    let refused =
        || run.ranks.iter().filter_map(|rank| Some((rank.rank, rank.sampling()?.refusal.as_ref()?)));
    let who = if refused().count() < run.ranks.len() {
        format!(" on {}", words::ranks(refused().map(|(rank, _)| rank)))
    } else {
        String::new()
    };
    refused().next().map(|(_, why)| format!("running code has no call stacks{who}, as {why}"))
}

fn functions(names: &CodeNames, stacks: &StackTimes) -> Vec<FunctionTime> {
    let (mut own, mut lines) = (FxHashMap::<_, Nanos>::default(), FxHashMap::<_, Nanos>::default());
    for (&stack, times) in stacks {
        names.lines(stack).take(1).for_each(|line| *own.entry(line.function).or_default() += times.working());
        names.distinct_lines(stack).for_each(|(_, line)| *lines.entry(line).or_default() += times.working());
    }
    let mut lines: Vec<_> = lines.into_iter().filter(|&(_, time)| time > Nanos::ZERO).collect();
    lines.sort_unstable_by_key(|&(line, time)| (line.function, Reverse(time), line.number));
    let rows = lines.chunk_by(|a, b| a.0.function == b.0.function).map(|lines| FunctionTime {
        line: lines[0].0,
        own: own.get(&lines[0].0.function).copied().unwrap_or_default(),
        total: lines.iter().map(|&(_, time)| time).sum(),
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| (Reverse((row.own, row.total)), &names.function(row.line).name));
    rows
}
