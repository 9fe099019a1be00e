//! A rank's blocks of samples, which stay within their budget however long the rank runs.
//!
//! Each time that half of what is left of the budget has been used, four times as many windows are merged into one, with
//! a quarter as many of their samples. So each half lasts twice as long as the one before, and the times stay exact.
//! From the third time on the factor is eight, so that even a small budget outlasts any job.

use std::collections::BTreeMap;
use std::io;

use rankscope_format::block::{self, BlockKind};
use rankscope_format::samples::{SampleWindow, StoredSample};
use rankscope_format::wire::Wire;
use rankscope_format::{Communicator, ThreadState, WorldRank};

use crate::stack_table::StackTable;
use crate::thread_watch::{ClosedWindow, PendingSample};

/// The most windows between two writes. The first writes come sooner, so that a kill costs a short job little.
const WINDOWS_A_WRITE: u64 = 10;

/// Windows of one thread that are being merged.
#[derive(Default)]
struct MergedWindow {
    stored: SampleWindow,
    samples: Vec<PendingSample>,
    /// By state: where the sample is that stands for the latest few, and how many those are.
    groups: [(usize, u64); ThreadState::ALL.len()],
}

/// Takes whole blocks to the run.
type BlockSink = Box<dyn FnMut(&[u8]) -> io::Result<()>>;

pub struct SampleFile {
    append: BlockSink,
    rank: WorldRank,
    budget: u64,
    written: u64,
    writes: u32,
    windows: u64,
    windows_unwritten: u64,
    merging: BTreeMap<u32, MergedWindow>,
    merged: Vec<SampleWindow>,
    /// By thread: the cores that the file has for it.
    cores: BTreeMap<u32, Vec<(u32, u32)>>,
}

impl SampleFile {
    pub fn new(append: BlockSink, rank: WorldRank, budget: u64) -> Self {
        let (written, writes, windows, windows_unwritten, merging, merged, cores) = Default::default();
        Self { append, rank, budget, written, writes, windows, windows_unwritten, merging, merged, cores }
    }

    /// How many windows become one.
    fn stride(&self) -> u64 {
        let halvings = (self.budget / (self.budget - self.written).max(1)).max(1).ilog2();
        1 << (2 * halvings + halvings.saturating_sub(2)).min(40)
    }

    /// Takes one window of each thread.
    pub fn add(
        &mut self,
        windows: Vec<ClosedWindow>,
        ticks_a_nano: f64,
        stacks: &mut StackTable,
    ) -> io::Result<()> {
        let (stride, ticks) = (self.stride(), |nanos: f64| (nanos * ticks_a_nano) as u64);
        self.cores.retain(|thread, _| windows.iter().any(|window| window.thread == *thread));
        for window in
            windows.into_iter().filter(|window| window.mpi + window.times.outside.iter().sum::<f64>() > 0.0)
        {
            // Threads that live for less than a merged window would fill it, so they go to the one for those never seen.
            let is_brief =
                stride > 1 && window.mpi_thread.is_none() && !self.cores.contains_key(&window.thread);
            let thread = if is_brief { 0 } else { window.thread };
            let first = SampleWindow {
                thread,
                start: window.start,
                times: vec![0; ThreadState::ALL.len()],
                ..SampleWindow::default()
            };
            let merged = self
                .merging
                .entry(thread)
                .or_insert(MergedWindow { stored: first, ..MergedWindow::default() });
            let stored = &mut merged.stored;
            (stored.mpi_thread, stored.length) = (window.mpi_thread, window.end.saturating_sub(stored.start));
            stored.mpi += ticks(window.mpi);
            stored.preempted_in_mpi += ticks(window.times.preempted_in_mpi);
            stored.times.iter_mut().zip(window.times.outside).for_each(|(sum, time)| *sum += ticks(time));
            stored.counts = stored.counts.into_iter().chain(window.counts).reduce(|sum, more| sum + more);
            let known = self.cores.entry(window.thread).or_default();
            if !window.cores.is_empty() && *known != window.cores && !is_brief {
                (*known, stored.cores) = (window.cores.clone(), Some(window.cores));
            }
            for sample in window.samples {
                merged.add(sample, stride);
            }
        }
        self.windows += 1;
        self.windows_unwritten += 1;
        if self.windows_unwritten.is_multiple_of(stride) {
            self.finish_merging(stacks);
        }
        let is_due = self.windows_unwritten >= (stride * WINDOWS_A_WRITE).min(self.windows / 2).max(stride);
        if is_due { self.write(stacks) } else { Ok(()) }
    }

    fn finish_merging(&mut self, stacks: &mut StackTable) {
        for MergedWindow { mut stored, mut samples, .. } in std::mem::take(&mut self.merging).into_values() {
            samples.retain(|sample| stored.times[sample.state as usize] > 0);
            samples.sort_by_key(|sample| sample.ticks);
            let mut steps = 0;
            for PendingSample { ticks, state, frames } in samples {
                let delay = (ticks.saturating_sub(stored.start) >> StoredSample::SHIFT) - steps;
                steps += delay;
                stored.samples.push(StoredSample {
                    delay,
                    state,
                    stack: stacks.stack(&frames).map_or(0, |id| id.0 + 1),
                });
            }
            self.merged.push(stored);
        }
    }

    /// Writes all that it has been given.
    pub fn write(&mut self, stacks: &mut StackTable) -> io::Result<()> {
        self.finish_merging(stacks);
        self.windows_unwritten = 0;
        let mut bytes = Vec::new();
        if !stacks.unwritten.is_empty() {
            block::append(
                &mut bytes,
                BlockKind::SampleDefinitions,
                self.rank.0,
                self.writes,
                &stacks.unwritten,
            );
        }
        block::append(&mut bytes, BlockKind::Samples, self.rank.0, self.writes, &self.merged.to_bytes());
        self.merged.clear();
        if self.written + bytes.len() as u64 > self.budget {
            // Later samples would refer to stacks that the file lacks.
            self.written = self.budget;
            stacks.unwritten.clear();
            return Ok(());
        }
        (self.append)(&bytes)?;
        stacks.unwritten.clear();
        (self.written, self.writes) = (self.written + bytes.len() as u64, self.writes + 1);
        Ok(())
    }
}

impl MergedWindow {
    /// Keeps one of each `stride` samples of a state, each as likely as the others.
    fn add(&mut self, sample: PendingSample, stride: u64) {
        let (place, count) = &mut self.groups[sample.state as usize];
        if *count == 0 || *count >= stride {
            (*place, *count) = (self.samples.len(), 1);
            return self.samples.push(sample);
        }
        *count += 1;
        if Communicator::derive_key(sample.ticks, &[*count]).is_multiple_of(*count) {
            self.samples[*place] = sample;
        }
    }
}

#[cfg(test)]
mod tests {
    use rankscope_format::{Frame, MadeBy, Module, Nanos, Run, RunWriter};
    use rankscope_stacks::CodeFrame;

    use super::*;

    #[test]
    fn a_day_of_samples_fits_the_budget_of_a_minute_and_keeps_its_time_and_its_end() {
        const BUDGET: u64 = 64 << 10;
        const WINDOW: u64 = 100_000_000;
        const WINDOWS: u64 = 864_000;
        let folder = tempfile::tempdir().unwrap();
        RunWriter::create(folder.path(), MadeBy::Simulate, 1).unwrap().finish().unwrap();
        let mut stored = std::fs::File::create(folder.path().join("samples.rsc")).unwrap();
        let append = Box::new(move |blocks: &[u8]| io::Write::write_all(&mut stored, blocks));
        let (mut file, mut stacks) = (SampleFile::new(append, WorldRank(0), BUDGET), StackTable::default());
        let first = stacks.frame(&CodeFrame::native(&Module::without_id("app").into(), 1));
        for number in 0..WINDOWS {
            let (start, frame) = (number * WINDOW, Frame { address: 1 + 4 * number / WINDOWS, ..first });
            let sample = |nth| PendingSample {
                ticks: start + nth * WINDOW / 3,
                state: ThreadState::Running,
                frames: vec![(frame, 0)],
            };
            let samples = (0..3).map(sample).collect();
            let mut window = ClosedWindow {
                thread: 7,
                mpi_thread: Some(0),
                start,
                end: start + WINDOW,
                samples,
                ..Default::default()
            };
            window.times.outside[0] = WINDOW as f64;
            file.add(vec![window], 1.0, &mut stacks).unwrap();
        }
        file.write(&mut stacks).unwrap();

        assert!(folder.path().join("samples.rsc").metadata().unwrap().len() <= BUDGET);
        let run = Run::open(folder.path()).unwrap();
        let found = run.samples(&run.ranks[0]).unwrap();
        assert_eq!(found.threads[&7].times.working(), Nanos((WINDOWS * WINDOW) as i64));
        let is_last_quarter =
            |sample: &&rankscope_format::Sample| run.stack(sample.stack).any(|node| node.frame.address == 4);
        let last_quarter: Nanos =
            found.samples.iter().filter(is_last_quarter).map(|sample| sample.time).sum();
        assert!((last_quarter.seconds() / 86_400.0 - 0.25).abs() < 0.1, "{last_quarter:?}");
    }
}
