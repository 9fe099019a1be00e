//! What is read from each rank's timeline by itself, beside the pass that finds the waits.

use rankscope_format::{OpenError, RegionId, Run};
use rankscope_wait_states::{ClockAlignment, Workers};
use serde::{Deserialize, Serialize};

use crate::phases::{self, RankScan};
use crate::regions::{self, RankInRegion};

#[derive(Default, Serialize, Deserialize)]
pub struct TimelineScans {
    /// Empty in a part of a run.
    pub(crate) phases: Vec<RankScan>,
    pub(crate) regions: Vec<(RegionId, RankInRegion)>,
}

impl TimelineScans {
    /// Those of one worker's ranks.
    pub fn of(share: &Run, workers: Workers, clocks: &ClockAlignment) -> Result<Self, OpenError> {
        let phases = if share.part.is_none() { phases::scan(share, workers, clocks)? } else { Vec::new() };
        Ok(Self { phases, regions: regions::scan(share)? })
    }

    /// Adds those of the next worker.
    pub fn append(&mut self, more: Self) {
        self.phases.extend(more.phases);
        self.regions.extend(more.regions);
    }
}
