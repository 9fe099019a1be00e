//! The time line of an export.

use rankscope_format::{Nanos, Rank, RankState};
use rankscope_wait_states::ClockAlignment;

/// The aligned clock, moved so that no moment is negative.
#[derive(Clone, Default)]
pub struct ExportClock {
    clocks: ClockAlignment,
    earliest: Nanos,
}

impl ExportClock {
    pub fn new(clocks: &ClockAlignment) -> Self {
        let earliest = clocks.corrections.iter().map(|clock| clock.offset).fold(Nanos::ZERO, Nanos::min);
        Self { clocks: clocks.clone(), earliest }
    }

    /// From a rank's own clock to the aligned one.
    pub fn align(&self, rank: &Rank, moment: Nanos) -> Nanos {
        self.clocks.corrections[rank.clock].apply(moment)
    }

    /// From the aligned clock to nanoseconds in the export.
    pub fn stamp(&self, aligned: Nanos) -> u64 {
        (aligned - self.earliest).0.max(0) as u64
    }

    /// Until when, on the aligned clock, a region lasts that a rank's timeline leaves open.
    pub fn end_of(&self, rank: &Rank) -> Nanos {
        let end = if rank.state == RankState::Finalized { rank.ended } else { rank.last_seen };
        self.align(rank, rank.timeline_end.map_or(end, |(_, at)| at))
    }
}
