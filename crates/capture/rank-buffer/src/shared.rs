//! The layout of a rank buffer. Every field is valid at every instruction of the rank, as any may be its last.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use rankscope_format::TimelineEnd;
use rankscope_format::counters::CounterTable;
use rankscope_format::stored::Progress;
use rankscope_format::stored::Reading;

use crate::clock::ticks_a_nano;
use crate::counters::CounterCells;
use crate::log::HeldBlocks;
use crate::{CounterCell, SamplerHints, ThreadSlot, TickSource, UnsealedBlock};

/// A time in ticks, or none.
#[repr(transparent)]
pub struct AtomicMoment(AtomicU64);

impl AtomicMoment {
    #[inline(always)]
    pub fn set(&self, ticks: Option<u64>) {
        self.0.store(ticks.unwrap_or(0), Release);
    }

    pub fn get(&self) -> Option<u64> {
        Some(self.0.load(Acquire)).filter(|&ticks| ticks != 0)
    }
}

/// The fields follow [`Progress`]. All zeros is the state before the first call.
#[repr(C)]
pub struct BufferLayout {
    pub last_exit: AtomicMoment,
    pub began: AtomicMoment,
    pub finalizing: AtomicMoment,
    /// When MPI last became usable. A call that began earlier is `MPI_Finalize`, and has called the program back.
    pub span_entered: AtomicMoment,
    pub finalized: AtomicBool,
    /// The rank has called `MPI_Abort`.
    pub is_aborting: AtomicBool,
    /// The ticks in pauses that have ended.
    pub paused: AtomicU64,
    pub paused_since: AtomicMoment,
    timeline_ended: AtomicMoment,
    timeline_end: AtomicU8,
    uses_counter: AtomicBool,
    /// The bits of an `f64`.
    ticks_a_nano: AtomicU64,
    pub(crate) progress_blocks: AtomicU32,
    /// What `last_exit` was when the file last had everything.
    pub(crate) drained: AtomicMoment,
    /// How often the rank has stopped or resumed its flush daemon's snapshots.
    pub(crate) publishing_changes: AtomicU32,
    /// The rank has finalized, and waits for its flush daemon to conclude the job.
    pub(crate) is_exiting: AtomicBool,
    pub(crate) is_concluded: AtomicBool,
    fault_len: AtomicU32,
    fault: [AtomicU8; 512],
    pub sampler_hints: SamplerHints,
    threads_used: AtomicU32,
    threads: [ThreadSlot; Self::THREADS],
    pub(crate) cells: CounterCells,
    pub definitions: UnsealedBlock<{ 8 << 20 }>,
    /// Blocks are sealed when far smaller. The rest is for single calls with very many operations.
    pub timeline: UnsealedBlock<{ 32 << 20 }>,
    pub(crate) held: HeldBlocks,
}

impl BufferLayout {
    /// How many threads that call MPI may be alive at once.
    pub const THREADS: usize = 4096;
    /// Roughly a second in the ticks of either clock, within a factor of ten.
    const A_WHILE: u64 = 200_000_000;

    pub(crate) fn set_clock(&self, clock: TickSource) {
        self.uses_counter.store(clock == TickSource::Counter, Relaxed);
    }

    /// Sets [`Self::ticks_a_nano`], from a reading that was taken a while ago.
    pub fn measure_ticks(&self, earlier: Reading) {
        self.ticks_a_nano.store(ticks_a_nano(earlier, self.clock().reading()).to_bits(), Relaxed);
    }

    /// Good enough for thresholds. Stored times are converted by later and better readings.
    pub fn ticks_a_nano(&self) -> f64 {
        Some(f64::from_bits(self.ticks_a_nano.load(Relaxed))).filter(|&rate| rate > 0.0).unwrap_or(1.0)
    }

    pub fn clock(&self) -> TickSource {
        if self.uses_counter.load(Relaxed) { TickSource::Counter } else { TickSource::Monotonic }
    }

    /// Whether the rank is to be in a live file.
    pub(crate) fn is_published(&self) -> bool {
        self.publishing_changes.load(Acquire).is_multiple_of(2)
    }

    /// The slots that threads have used so far.
    pub fn threads(&self) -> &[ThreadSlot] {
        &self.threads[..(self.threads_used.load(Acquire) as usize).min(Self::THREADS)]
    }

    /// Adds a slot to [`Self::threads`] and gives its number, unless none is left.
    pub fn add_thread(&self) -> Option<u32> {
        let number = self.threads().len() as u32;
        self.threads_used.store(number + 1, Release);
        ((number as usize) < Self::THREADS).then_some(number)
    }

    /// The counter of a thread's calls, once it has one.
    pub fn calls_of_thread(&self, number: u32) -> Option<&CounterCell> {
        self.cells.find(CounterTable::Thread, number)
    }

    pub fn end_timeline(&self, why: TimelineEnd, at: u64) {
        self.timeline_end.store(why as u8, Relaxed);
        self.timeline_ended.set(Some(at));
    }

    pub fn timeline_end(&self) -> Option<(TimelineEnd, u64)> {
        let at = self.timeline_ended.get()?;
        Some((TimelineEnd::from_number(self.timeline_end.load(Relaxed))?, at))
    }

    /// Keeps the first reason why the recording stopped.
    pub fn set_fault(&self, reason: &str) {
        if self.fault().is_none() {
            self.fault.iter().zip(reason.bytes()).for_each(|(cell, byte)| cell.store(byte, Relaxed));
            self.fault_len.store(reason.len() as u32, Release);
        }
    }

    fn fault(&self) -> Option<String> {
        let bytes: Vec<_> = self
            .fault
            .iter()
            .take(self.fault_len.load(Acquire) as usize)
            .map(|cell| cell.load(Relaxed))
            .collect();
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The rank's totals and state as they are now, without its count of timeline blocks.
    pub fn progress(&self, ended: bool) -> Progress {
        let (mut counters, fault) = (self.cells.read(), self.fault());
        for counter in counters.iter_mut().filter(|counter| counter.table == CounterTable::Thread) {
            let slot = self.threads().get(counter.index as usize);
            counter.values[1] += slot.map_or(0, |slot| slot.polls.idle(self.ticks_a_nano()));
        }
        let recent = self.clock().ticks().saturating_sub(Self::A_WHILE);
        let threads = (0..).zip(self.threads()).filter(|_| fault.is_none());
        let open_calls = threads.filter_map(|(thread, slot)| slot.open_call(thread, recent)).collect();
        let (last_exit, paused_since) =
            (self.last_exit.get().unwrap_or_else(|| self.clock().ticks()), self.paused_since.get());
        Progress {
            ended,
            began: self.began.get().unwrap_or(last_exit),
            finalizing: self.finalizing.get(),
            finalized: self.finalized.load(Relaxed),
            last_exit,
            paused: self.paused.load(Relaxed)
                + paused_since.map_or(0, |since| last_exit.saturating_sub(since)),
            timeline_end: self.timeline_end().or(paused_since.map(|since| (TimelineEnd::Paused, since))),
            timeline_blocks: 0,
            fault,
            open_calls,
            counters,
            now: self.clock().reading(),
        }
    }
}
