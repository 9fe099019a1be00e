//! The samples of the threads that call MPI, for looking up by time.

use rankscope_format::samples::StateTimes;
use rankscope_format::{Nanos, OpenError, Rank, Sample, StackId};
use rayon::prelude::*;

use crate::pass_context::PassContext;
use crate::pending_calls::ThreadKey;

/// How many samples all ranks keep together, and each at least.
const KEPT: usize = 1 << 20;
const LEAST_KEPT: usize = 64;
/// The most samples that one interval looks at.
const VISITED: usize = 128;

/// By this worker's ranks and their threads, on the aligned clock.
pub struct SampleIndex(Vec<Vec<Vec<Sample>>>);

impl SampleIndex {
    pub fn of(pass: &PassContext) -> Result<Self, OpenError> {
        let of_rank = |rank: &Rank| {
            let (mut all, mut threads) = (pass.run.samples(rank)?, Vec::<Vec<_>>::new());
            let number =
                |all: &rankscope_format::RankSamples, sample: &Sample| all.threads[&sample.thread].mpi_thread;
            all.samples = all
                .samples
                .iter()
                .filter(|sample| number(&all, sample).is_some_and(|it| it < u16::MAX.into()))
                .copied()
                .collect();
            all.thin(LEAST_KEPT.max(KEPT / pass.ranks.len()));
            for sample in &all.samples {
                let thread = number(&all, sample).unwrap_or(0) as usize;
                threads.resize_with(threads.len().max(thread + 1), Vec::new);
                threads[thread].push(Sample { at: pass.align(rank.clock, sample.at), ..*sample });
            }
            Ok(threads)
        };
        pass.run.ranks.par_iter().map(of_rank).collect::<Result<_, _>>().map(Self)
    }

    /// Gives what a thread's samples between two moments stand for.
    #[inline]
    pub fn visit(
        &self,
        pass: &PassContext,
        thread: ThreadKey,
        from: Nanos,
        to: Nanos,
        mut each: impl FnMut(Option<StackId>, StateTimes),
    ) {
        let Some(samples) = self.0[pass.own(thread.0)].get(thread.1 as usize) else { return };
        let earlier = &samples[..samples.partition_point(|sample| sample.at <= to)];
        if earlier.last().is_some_and(|last| last.at > from) {
            let within = &earlier[earlier.partition_point(|sample| sample.at <= from)..];
            for group in within.chunks(within.len().div_ceil(VISITED)) {
                each(
                    group[0].stack,
                    StateTimes(
                        group[0].times().0.map(|time| Nanos(time.0.saturating_mul(group.len() as i64))),
                    ),
                );
            }
        }
    }
}
