//! How one rank's threads spent their time.

use rankscope_format::samples::{HardwareCounts, StateTimes};
use rankscope_format::{Nanos, Rank, RankSamples, SampledThread, ThreadState};

use crate::words::ratio;

/// A thread counts if it wants a core for this share of the rank's time.
const ACTIVE: f64 = 0.1;
/// A sample is of a thread that shares its core if it was without one for this share of its time.
const SHARING: f64 = 0.1;
/// From this share of such samples on, that is no passing disturbance.
const LASTING: f64 = 0.4;

/// Times are summed over its threads.
#[derive(Clone, Debug)]
pub struct RankThreads {
    pub times: StateTimes,
    pub mpi: Nanos,
    pub preempted_in_mpi: Nanos,
    /// The most that one thread did outside MPI.
    pub busiest: Nanos,
    /// How many threads wanted a core at once.
    pub active: u32,
    /// How many threads its OpenMP team had, or 1.
    pub team: u32,
    /// The cores that the active ones were allowed to use, in order.
    pub cores: Vec<u32>,
    /// Whether it lacked cores for much of the run, and not only in a few long stalls.
    pub lacks_cores_throughout: bool,
    pub counts: Option<HardwareCounts>,
}

impl RankThreads {
    pub(super) fn of(rank: &Rank, RankSamples { threads, samples }: &RankSamples) -> Option<Self> {
        use ThreadState::{Idle, Preempted, Running};
        const MOST_CORES: usize = 1 << 16;
        let busiest = threads.values().map(|thread| thread.times.working()).max()?;
        let span = threads
            .values()
            .map(|thread| thread.times.working() + thread.times[Idle] + thread.mpi)
            .fold(rank.ended - rank.began, Nanos::max);
        let awake = |thread: &SampledThread| thread.times[Running] + thread.times[Preempted] + thread.mpi;
        let active = || threads.values().filter(|thread| ratio(awake(thread), span) >= ACTIVE);
        let mut cores: Vec<_> = active()
            .flat_map(|thread| &thread.cores)
            .flat_map(|&(first, last)| (first..=last).take(MOST_CORES))
            .collect();
        cores.sort_unstable();
        cores.dedup();
        let running = || samples.iter().filter(|sample| sample.state == Running);
        let sharing = running()
            .filter(|sample| ratio(sample.preempted, sample.time + sample.preempted) >= SHARING)
            .count();
        let (mpi, preempted_in_mpi) =
            (threads.values().map(|it| it.mpi).sum(), threads.values().map(|it| it.preempted_in_mpi).sum());
        let times: StateTimes = threads.values().map(|thread| thread.times).sum();
        let workers =
            threads.values().filter(|thread| thread.mpi_thread.is_none() && thread.times[Idle] > Nanos::ZERO);
        Some(Self {
            times,
            mpi,
            preempted_in_mpi,
            busiest,
            // Threads that are started for each step are too brief to count one by one.
            active: (active().count() as u32)
                .max(ratio(threads.values().map(awake).sum(), span).round() as u32),
            team: 1 + ratio(workers.map(|it| it.times.working() + it.times[Idle]).sum(), span).ceil() as u32,
            cores,
            lacks_cores_throughout: match running().count() {
                few if few < 10 => ratio(preempted_in_mpi, span) >= LASTING,
                all => sharing as f64 >= LASTING * all as f64,
            },
            counts: threads.values().filter_map(|thread| thread.counts).reduce(|sum, counts| sum + counts),
        })
    }

    /// The time for which its threads existed and had something to do, or were kept ready for it.
    pub fn capacity(&self) -> Nanos {
        self.times.working() + self.times[ThreadState::Idle] + self.mpi
    }
}
