//! The tables that come from samples.

use rankscope_analysis::Analysis;
use rankscope_analysis::code::{CodeProfile, RankThreads};
use rankscope_format::ThreadState;
use serde::Serialize;

#[derive(Serialize)]
pub struct ProfileRow<'a> {
    pub function: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub self_s: f64,
    pub total_s: f64,
    pub module: &'a str,
}

pub fn profile<'a>(analysis: &'a Analysis) -> impl Iterator<Item = ProfileRow<'a>> {
    analysis.code.iter().flat_map(|code| {
        code.functions.iter().map(|row| {
            let function = code.names.function(row.line);
            ProfileRow {
                function: &function.name,
                file: function.file.as_deref(),
                line: row.line.number,
                self_s: row.own.seconds(),
                total_s: row.total.seconds(),
                module: &function.module,
            }
        })
    })
}

#[derive(Serialize)]
pub struct SamplingFields<'a> {
    pub rate_hz: u32,
    pub samples: u64,
    pub whole_stacks: u64,
    pub missing: Option<&'a str>,
    pub instructions_per_cycle: Option<f64>,
    pub instructions: Option<u64>,
    pub cache_misses: Option<u64>,
}

pub fn sampling(code: &CodeProfile) -> SamplingFields<'_> {
    let counts = code.counts();
    SamplingFields {
        rate_hz: code.rate,
        samples: code.samples,
        whole_stacks: code.whole_stacks,
        missing: code.missing.as_deref(),
        instructions_per_cycle: counts.map(|counts| counts.instructions as f64 / counts.cycles as f64),
        instructions: counts.map(|counts| counts.instructions),
        cache_misses: counts.map(|counts| counts.cache_misses),
    }
}

/// All are null for a rank without samples.
#[derive(Serialize)]
pub struct ThreadFields<'a> {
    pub running_s: Option<f64>,
    pub preempted_s: Option<f64>,
    pub file_io_s: Option<f64>,
    pub blocked_s: Option<f64>,
    pub idle_s: Option<f64>,
    pub cores: Option<&'a [u32]>,
}

impl<'a> From<Option<&'a RankThreads>> for ThreadFields<'a> {
    fn from(threads: Option<&'a RankThreads>) -> Self {
        let seconds = |state| threads.map(|threads| threads.times[state].seconds());
        Self {
            running_s: seconds(ThreadState::Running),
            preempted_s: seconds(ThreadState::Preempted),
            file_io_s: seconds(ThreadState::FileAccess),
            blocked_s: seconds(ThreadState::Blocked),
            idle_s: seconds(ThreadState::Idle),
            cores: threads.map(|threads| &threads.cores[..]),
        }
    }
}
