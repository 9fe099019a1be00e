//! The POP efficiencies.

use rankscope_format::{Nanos, Rank, RankState, Run};

use crate::code::CodeProfile;
use crate::words::ratio;
use crate::{RankTime, RunProfile};

/// Ranks whose pauses or lost ends differ by more than this share of the run were not measured over the same work.
const UNEVEN_RECORDS: f64 = 0.05;
/// Threads that add less than this share to a rank's time are helpers, and do not count.
const HELPERS: f64 = 0.02;

/// Each is between 0 and 1, and `parallel` is the product of the next two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efficiency {
    /// The mean computation of all threads over the duration.
    pub parallel: f64,
    /// The mean computation over the longest.
    pub load_balance: f64,
    /// The longest computation over the duration.
    pub communication: f64,
    /// The duration on a network that takes no time, over the real one. `None` without that replay.
    pub transfer: Option<f64>,
    /// What `parallel` is without the threads that make no MPI calls. `None` if there are none.
    pub mpi: Option<f64>,
}

impl Efficiency {
    /// POP's threshold.
    pub const ACCEPTABLE: f64 = 0.8;

    /// `None` if a rank's time is not known, or if nothing was computed.
    pub fn of(run: &Run, profile: &RunProfile, code: Option<&CodeProfile>) -> Option<Self> {
        let ended = run.span().0 + profile.duration;
        let is_known = |rank: &Rank| match rank.state {
            RankState::Unknown => false,
            RankState::Lost => ratio(ended - rank.end(), profile.duration) <= UNEVEN_RECORDS,
            _ => true,
        };
        let all_known = run.ranks.len() == run.world_size as usize && run.ranks.iter().all(is_known);
        let pauses = || profile.ranks.iter().map(|rank| rank.paused);
        let (least_paused, most_paused) = (pauses().min()?, pauses().max()?);
        let duration = profile.duration - least_paused;
        // For each rank: its threads' computation, the time that they had for it, and the most that one did.
        let with_threads = |(index, time): (usize, &RankTime)| {
            let threads = code.and_then(|code| code.ranks[index].as_ref());
            let threads =
                threads.filter(|threads| ratio(threads.capacity(), time.recorded()) >= 1.0 + HELPERS);
            threads.map_or([time.computation, time.recorded(), time.computation], |it| {
                [it.times.working(), it.capacity(), it.busiest]
            })
        };
        let ranks: Vec<_> = profile.ranks.iter().enumerate().map(with_threads).collect();
        let [useful, capacity] = [0, 1].map(|column| ranks.iter().map(|rank| rank[column]).sum());
        let longest = ranks.iter().map(|rank| rank[2]).max()?;
        if !all_known
            || longest <= Nanos::ZERO
            || ratio(most_paused - least_paused, duration) > UNEVEN_RECORDS
        {
            return None;
        }
        let threads = ratio(capacity, profile.recorded()) * ranks.len() as f64;
        let (load_balance, communication) =
            ((ratio(useful, longest) / threads).min(1.0), ratio(longest, duration).min(1.0));
        let mpi = (capacity > profile.recorded())
            .then(|| (ratio(profile.computation(), duration) / ranks.len() as f64).min(1.0));
        Some(Self {
            parallel: load_balance * communication,
            load_balance,
            communication,
            transfer: None,
            mpi,
        })
    }

    /// For ranks that computed this long each, during `duration`. `None` if none did.
    pub fn of_computation(ranks: &[Nanos], duration: Nanos) -> Option<Self> {
        let longest = ranks.iter().copied().max().filter(|&longest| longest > Nanos::ZERO)?;
        let load_balance = ratio(ranks.iter().copied().sum(), longest) / ranks.len() as f64;
        let communication = ratio(longest, duration).min(1.0);
        Some(Self {
            parallel: load_balance * communication,
            load_balance,
            communication,
            transfer: None,
            mpi: None,
        })
    }

    /// The part of `parallel` that `mpi` does not explain. It is 1 if the other threads compute while one is in MPI.
    pub fn threads(&self) -> Option<f64> {
        self.mpi.map(|mpi| if self.parallel < mpi { self.parallel / mpi } else { 1.0 })
    }

    /// The longest computation over the duration on a network that takes no time.
    pub fn serialisation(&self) -> Option<f64> {
        self.transfer.map(|transfer| self.communication / transfer)
    }
}
