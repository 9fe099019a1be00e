//! What a rank's threads did outside MPI: how long they were in each state, and samples of their call stacks.
//!
//! The times come from the kernel's counters, for each *window* of about a tenth of a second. Samples only say where in
//! the code that time went.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Index, IndexMut};

use rankscope_mpi_spec::numbered_enum;

use crate::wire::{wire_as, wire_struct};
use crate::{Frame, Nanos, StackId};

numbered_enum! {
    pub enum ThreadState {
        Running = 0,
        /// Ready to run, but without a core.
        Preempted = 1,
        /// In the kernel for a file, asleep or not.
        FileAccess = 2,
        /// Asleep for any other reason, while no other thread of the rank worked in its place.
        Blocked = 3,
        /// Spinning or asleep in an OpenMP runtime.
        Idle = 4,
    }
}

numbered_enum! {
    /// What started the ranks, and so binds them to cores.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum Launcher {
        Unknown = 0,
        OpenMpi = 1,
        Hydra = 2,
        IntelMpi = 3,
        Slurm = 4,
    }
}

impl ThreadState {
    /// Its name in exports.
    pub fn name(self) -> &'static str {
        ["running", "preempted", "file_io", "blocked", "idle"][self as usize]
    }
}

wire_as!(ThreadState, u8, |value| value as u8, Self::from_number);
wire_as!(Launcher, u8, |value| value as u8, Self::from_number);

/// A time for each [`ThreadState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StateTimes(pub [Nanos; ThreadState::ALL.len()]);

impl StateTimes {
    /// All but the idle time.
    pub fn working(&self) -> Nanos {
        self.0.iter().copied().sum::<Nanos>() - self[ThreadState::Idle]
    }
}

impl Index<ThreadState> for StateTimes {
    type Output = Nanos;

    fn index(&self, state: ThreadState) -> &Nanos {
        &self.0[state as usize]
    }
}

impl IndexMut<ThreadState> for StateTimes {
    fn index_mut(&mut self, state: ThreadState) -> &mut Nanos {
        &mut self.0[state as usize]
    }
}

impl Sum for StateTimes {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| {
            Self(std::array::from_fn(|state| sum.0[state] + part.0[state]))
        })
    }
}

impl AddAssign for StateTimes {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, time)| *sum += time);
    }
}

wire_struct! {
    /// How a rank was sampled. A later one replaces an earlier.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct SamplingSetup {
        /// Samples a second of each thread, as asked for.
        pub rate: u32,
        pub launcher: Launcher,
        /// How many cores the host has, whether or not the rank may use them.
        pub host_cores: u32,
        /// Why running threads have no stacks, and what would give them.
        pub refusal: Option<String>,
    }
}

wire_struct! {
    /// A call stack, as its innermost frame and the stack of its caller.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct StackNode {
        /// It has a lower id.
        pub caller: Option<StackId>,
        /// An interrupted instruction is stored as a return address is: one byte into or after it.
        pub frame: Frame,
        /// Where its function begins, by the unwind tables. That tells functions without symbols apart.
        pub function_start: u64,
    }
}

wire_struct! {
    /// What the processor counted for a thread's own code, in the windows that had next to no MPI.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct HardwareCounts {
        pub cycles: u64,
        pub instructions: u64,
        pub cache_misses: u64,
    }
}

impl Add for HardwareCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cycles: self.cycles.saturating_add(other.cycles),
            instructions: self.instructions.saturating_add(other.instructions),
            cache_misses: self.cache_misses.saturating_add(other.cache_misses),
        }
    }
}

wire_struct! {
    /// One stretch of one thread, as it is stored: with times in ticks, and the rank's own ids.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct SampleWindow {
        /// The kernel's id for the thread. 0 stands for all threads that ended before they were seen.
        pub thread: u32,
        /// Its number in the timeline, if it calls MPI.
        pub mpi_thread: Option<u32>,
        pub start: u64,
        pub length: u64,
        pub mpi: u64,
        /// The part of `mpi` in which it was ready without a core.
        pub preempted_in_mpi: u64,
        /// By [`ThreadState`], outside MPI.
        pub times: Vec<u64>,
        /// The first and last core of each range that it may use, if they have changed.
        pub cores: Option<Vec<(u32, u32)>>,
        pub counts: Option<HardwareCounts>,
        pub samples: Vec<StoredSample>,
    }
}

wire_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct StoredSample {
        /// From the sample before, or from the start of the window, in steps of 2^[`StoredSample::SHIFT`] ticks.
        pub delay: u64,
        /// Never [`ThreadState::Preempted`], which goes to the stacks of the running samples.
        pub state: ThreadState,
        /// The stack's id plus 1, or 0.
        pub stack: u32,
    }
}

impl StoredSample {
    /// A step is at most a microsecond.
    pub const SHIFT: u32 = 7;
}

/// One rank's threads and samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankSamples {
    /// By the kernel's id.
    pub threads: BTreeMap<u32, SampledThread>,
    /// In the order of time. They add up to the threads' times.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampledThread {
    pub mpi_thread: Option<u32>,
    pub times: StateTimes,
    pub mpi: Nanos,
    pub preempted_in_mpi: Nanos,
    /// The ranges of cores that it was last allowed to use.
    pub cores: Vec<(u32, u32)>,
    pub counts: Option<HardwareCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Nanos,
    /// A key of [`RankSamples::threads`].
    pub thread: u32,
    pub stack: Option<StackId>,
    pub state: ThreadState,
    /// The time in `state` that it stands for.
    pub time: Nanos,
    /// And, if it was running, the time without a core.
    pub preempted: Nanos,
}

impl Sample {
    pub fn times(&self) -> StateTimes {
        let mut times = StateTimes::default();
        (times[ThreadState::Preempted], times[self.state]) = (self.preempted, self.time);
        times
    }
}

impl RankSamples {
    /// Merges neighbouring samples of one thread and state until about `most` are left. Their times stay whole.
    pub fn thin(&mut self, most: usize) {
        let stride = self.samples.len().div_ceil(most.max(1));
        if stride <= 1 {
            return;
        }
        let mut kept: Vec<Sample> = Vec::new();
        let mut groups = BTreeMap::<_, (usize, usize)>::new();
        for (number, sample) in (0u64..).zip(&self.samples) {
            let (place, merged) = groups.entry((sample.thread, sample.state)).or_insert((0, stride));
            if *merged == stride {
                (*place, *merged) = (kept.len(), 1);
                kept.push(*sample);
                continue;
            }
            // Each of a group is equally likely to stand for it, so that no period of the program's is favoured.
            *merged += 1;
            let group = &mut kept[*place];
            let chosen =
                if crate::group::mix(number, 1).is_multiple_of(*merged as u64) { *sample } else { *group };
            *group = Sample {
                time: group.time + sample.time,
                preempted: group.preempted + sample.preempted,
                ..chosen
            };
        }
        kept.sort_by_key(|sample| sample.at);
        self.samples = kept;
    }
}
