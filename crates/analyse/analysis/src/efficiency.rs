//! The POP efficiencies.

use rankscope_format::{Nanos, Rank, RankState, Run};

use crate::RunProfile;
use crate::words::ratio;

/// Ranks whose pauses or lost ends differ by more than this share of the run were not measured over the same work.
const UNEVEN_RECORDS: f64 = 0.05;

/// Each is between 0 and 1, and `parallel` is the product of the next two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efficiency {
    /// The mean computation over the duration.
    pub parallel: f64,
    /// The mean computation over the longest.
    pub load_balance: f64,
    /// The longest computation over the duration.
    pub communication: f64,
    /// The duration on a network that takes no time, over the real one. `None` without that replay.
    pub transfer: Option<f64>,
}

impl Efficiency {
    /// `None` if a rank's time is not known, or if nothing was computed.
    pub fn of(run: &Run, profile: &RunProfile) -> Option<Self> {
        let (began, ended) = run.span();
        let is_known = |rank: &Rank| match rank.state {
            RankState::Unknown => false,
            RankState::Lost => ratio(ended - rank.ended, ended - began) <= UNEVEN_RECORDS,
            _ => true,
        };
        let all_known = run.ranks.len() == run.world_size as usize && run.ranks.iter().all(is_known);
        let pauses = || profile.ranks.iter().map(|rank| rank.paused);
        let (least_paused, most_paused) = (pauses().min()?, pauses().max()?);
        let duration = profile.duration - least_paused;
        let longest = profile.ranks.iter().map(|rank| rank.computation).max()?;
        if !all_known
            || longest <= Nanos::ZERO
            || ratio(most_paused - least_paused, duration) > UNEVEN_RECORDS
        {
            return None;
        }
        let load_balance = ratio(profile.computation(), longest) / profile.ranks.len() as f64;
        let communication = ratio(longest, duration).min(1.0);
        Some(Self { parallel: load_balance * communication, load_balance, communication, transfer: None })
    }

    /// The longest computation over the duration on a network that takes no time.
    pub fn serialisation(&self) -> Option<f64> {
        self.transfer.map(|transfer| self.communication / transfer)
    }
}
