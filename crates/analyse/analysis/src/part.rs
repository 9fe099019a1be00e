//! Choosing a part of a run: a range of time, a phase, or the stays in a region.

use rankscope_format::{Nanos, Nesting, OpenError, Rank, RegionId, RegionStep, Run};
use rankscope_wait_states::{ClockAlignment, Workers};

/// The time from the start of a job, on the aligned clock.
pub struct JobClock<'a> {
    clocks: &'a ClockAlignment,
    origin: Nanos,
}

impl<'a> JobClock<'a> {
    pub fn new(run: &Run, clocks: &'a ClockAlignment) -> Self {
        Self::of_share(run, Workers::ALONE, clocks)
    }

    /// The aligned clock itself.
    pub fn from_zero(clocks: &'a ClockAlignment) -> Self {
        Self { clocks, origin: Nanos::ZERO }
    }

    /// For a worker that has only some of the job's ranks.
    pub fn of_share(share: &Run, workers: Workers, clocks: &'a ClockAlignment) -> Self {
        let began = share.ranks.iter().map(|rank| clocks.corrections[rank.clock].apply(rank.began));
        Self {
            clocks,
            origin: workers.all_gather(began.min()).into_iter().flatten().min().unwrap_or_default(),
        }
    }

    /// `moment` is on the rank's own clock.
    pub fn since_start(&self, rank: &Rank, moment: Nanos) -> Nanos {
        self.clocks.corrections[rank.clock].apply(moment) - self.origin
    }

    /// The inverse of [`Self::since_start`]. A correction changes slowly, so two steps towards it are enough.
    pub fn moment(&self, rank: &Rank, since_start: Nanos) -> Nanos {
        (0..2).fold(self.origin + since_start, |near, _| near + since_start - self.since_start(rank, near))
    }

    /// The part of the run between two times.
    pub fn between(&self, run: &Run, name: String, from: Nanos, to: Nanos) -> Result<Run, OpenError> {
        run.part(name, |rank| Ok(vec![(self.moment(rank, from), self.moment(rank, to))]))
    }
}

/// The part of the run in which a thread of each rank was in `region`.
pub fn in_region(run: &Run, region: RegionId) -> Result<Run, OpenError> {
    run.part(format!("region {:?}", run.regions[region].name), |rank| {
        let (mut stays, mut nesting) = (Vec::new(), Nesting::new(&run.regions, rank.rank));
        let mut step = |step| match step {
            RegionStep::Leave(stay, to) if stay.region == region => stays.push((stay.from, to)),
            _ => {}
        };
        let mut timeline = run.timeline(rank).with_marks();
        while let Some(event) = timeline.next_event()? {
            nesting.take(event, &mut step);
        }
        nesting.finish(rank.timeline_end.map_or(rank.end(), |(_, at)| at), &mut step);
        stays.sort_unstable();
        stays.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            earlier.1 = if overlaps { earlier.1.max(later.1) } else { earlier.1 };
            overlaps
        });
        Ok(stays)
    })
}
