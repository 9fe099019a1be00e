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
        Ok(all)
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
    thread.mpi += duration(window.mpi);
    thread.preempted_in_mpi += duration(window.preempted_in_mpi);
    window.cores.into_iter().for_each(|cores| thread.cores = cores);
    thread.counts = thread.counts.into_iter().chain(window.counts).reduce(|sum, more| sum + more);

    unsampled.times += times;
    unsampled.until = rank.time.moment(window.start.wrapping_add(window.length));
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
