//! Reading a rank's samples, and sharing each window's times out among them.

use std::collections::BTreeMap;

use super::{OpenError, Rank, Run};
use crate::block::HEAD_LEN;
use crate::samples::{RankSamples, Sample, SampleWindow, StateTimes, StoredSample, ThreadState};
use crate::wire::Wire;
use crate::{Nanos, StackId};

/// The time of one thread that no sample stands for yet, as its windows had none in that state.
#[derive(Default)]
struct UnsampledTime {
    times: StateTimes,
    /// By state: the thread's latest stack.
    stacks: [Option<StackId>; ThreadState::ALL.len()],
    until: Nanos,
}

impl Run {
    /// Empty if the rank was not sampled. A block that makes no sense is left out.
    pub fn samples(&self, rank: &Rank) -> Result<RankSamples, OpenError> {
        let (mut all, mut unsampled, mut bytes) = (RankSamples::default(), BTreeMap::new(), Vec::new());
        for block in rank.blocks.samples.values() {
            block.load(&self.files, &mut bytes)?;
            let windows = block
                .head
                .expand(&bytes[HEAD_LEN..])
                .and_then(|payload| Vec::<SampleWindow>::from_bytes(&payload));
            for window in windows.unwrap_or_default() {
                let unsampled = unsampled.entry(window.thread).or_default();
                add_window(&mut all, rank, window, unsampled);
            }
        }
        for (thread, UnsampledTime { mut times, stacks, until }) in unsampled {
            for &state in ThreadState::ALL.iter().filter(|&&state| state != ThreadState::Preempted) {
                let (time, preempted) = take(&mut times, state, 1);
                let rest =
                    Sample { at: until, thread, stack: stacks[state as usize], state, time, preempted };
                all.samples.extend((time + preempted > Nanos::ZERO).then_some(rest));
            }
        }
        all.samples.sort_by_key(|sample| sample.at);
        if let Some(kept) = &rank.kept {
            keep_only(&mut all, kept);
        }
        Ok(all)
    }
}

/// How much of the time from `start` to `end` lies in the intervals.
fn overlap(kept: &[(Nanos, Nanos)], start: Nanos, end: Nanos) -> Nanos {
    super::part::within(kept, start, end).map(|(from, to)| to - from).sum()
}

/// The threads' times outside MPI become those of the samples that remain.
fn keep_only(all: &mut RankSamples, kept: &[(Nanos, Nanos)]) {
    all.samples.retain(|sample| overlap(kept, sample.at - Nanos(1), sample.at) > Nanos::ZERO);
    all.threads.values_mut().for_each(|thread| thread.times = StateTimes::default());
    for sample in &all.samples {
        let times = &mut all.threads.entry(sample.thread).or_default().times;
        times[sample.state] += sample.time;
        times[ThreadState::Preempted] += sample.preempted;
    }
}

/// Takes the share of one of `among` samples: its time in `state`, and its time without a core.
fn take(times: &mut StateTimes, state: ThreadState, among: i64) -> (Nanos, Nanos) {
    let mut share = |state| {
        let share = Nanos(times[state].0 / among);
        times[state] -= share;
        share
    };
    (share(state), if state == ThreadState::Running { share(ThreadState::Preempted) } else { Nanos::ZERO })
}

fn add_window(all: &mut RankSamples, rank: &Rank, mut window: SampleWindow, unsampled: &mut UnsampledTime) {
    /// A year, which keeps nonsense from overflowing any sum.
    const LONGEST: Nanos = Nanos(1 << 55);
    let duration = |ticks| rank.time.duration(ticks).clamp(Nanos::ZERO, LONGEST);
    let mut times = StateTimes::default();
    times.0.iter_mut().zip(&window.times).for_each(|(time, &ticks)| *time = duration(ticks));
    let thread = all.threads.entry(window.thread).or_default();
    thread.mpi_thread = window.mpi_thread.or(thread.mpi_thread);
    thread.times += times;
    let [start, end] = [0, window.length].map(|after| rank.time.moment(window.start.wrapping_add(after)));
    let kept = |time: Nanos| match &rank.kept {
        Some(kept) => {
            time.times(overlap(kept, start, end.max(start)).0 as f64 / (end - start).0.max(1) as f64)
        }
        None => time,
    };
    thread.mpi += kept(duration(window.mpi));
    thread.preempted_in_mpi += kept(duration(window.preempted_in_mpi));
    window.cores.into_iter().for_each(|cores| thread.cores = cores);
    let counts = window.counts.filter(|_| kept(end - start).0 >= (end - start).0 / 2);
    thread.counts = thread.counts.into_iter().chain(counts).reduce(|sum, more| sum + more);

    unsampled.times += times;
    unsampled.until = end;
    window.samples.retain(|sample| sample.state != ThreadState::Preempted);
    let (mut left, mut ticks) = ([0; ThreadState::ALL.len()], window.start);
    window.samples.iter().for_each(|sample| left[sample.state as usize] += 1);
    for StoredSample { delay, state, stack } in window.samples {
        ticks = ticks.wrapping_add(delay << StoredSample::SHIFT);
        let stack = stack.checked_sub(1).and_then(|id| rank.sample_ids.stack(StackId(id)).ok());
        let (time, preempted) = take(&mut unsampled.times, state, left[state as usize]);
        left[state as usize] -= 1;
        unsampled.stacks[state as usize] = stack;
        let sample =
            Sample { at: rank.time.moment(ticks), thread: window.thread, stack, state, time, preempted };
        all.samples.extend((time + preempted > Nanos::ZERO).then_some(sample));
    }
}
