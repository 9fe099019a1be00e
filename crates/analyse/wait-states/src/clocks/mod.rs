//! Putting the clocks of several hosts on one time line.
//!
//! A first pass over the timelines collects [`ClockEvidence`]: no operation ends before the partner that it
//! needs has begun. [`fit`] then gives each clock the offset and drift that respect them.

mod bounds;
mod fit;

use rankscope_format::{Nanos, OpenError, Run};
use serde::{Deserialize, Serialize};

pub use bounds::ClockEvidence;

use crate::ObservedStreams;
use crate::forward_pass::{ForwardPass, PassTuning};
use crate::pass_context::{PassContext, PassPurpose, RankOutline};
use crate::workers::Workers;

/// Ranks leave `MPI_Init` closer together than this. Clocks that say otherwise are shifted before the
/// first pass, which would else hold all messages of that difference in flight.
const INIT_SPREAD: Nanos = Nanos(200_000_000);

/// The correction of each of a run's clocks, by [`Rank::clock`](rankscope_format::Rank::clock).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockAlignment {
    pub corrections: Vec<ClockCorrection>,
}

/// Takes one clock's readings to those of clock 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockCorrection {
    /// What is added to a reading of 0.
    pub offset: Nanos,
    /// How much more is added for each nanosecond after that.
    pub drift: f64,
    /// How far the true offset may be from this one. `None` if the trace does not bound it on both sides.
    pub uncertainty: Option<Nanos>,
}

impl ClockCorrection {
    #[inline]
    pub fn apply(&self, moment: Nanos) -> Nanos {
        moment + self.offset + if self.drift == 0.0 { Nanos::ZERO } else { moment.times(self.drift) }
    }
}

impl ClockAlignment {
    /// The largest uncertainty of any clock; zero if there is only one.
    pub fn uncertainty(&self) -> Option<Nanos> {
        self.corrections.iter().try_fold(Nanos::ZERO, |most, each| Some(most.max(each.uncertainty?)))
    }
}

pub(crate) fn count(ranks: &[RankOutline]) -> usize {
    ranks.iter().map(|rank| rank.clock + 1).max().unwrap_or(0)
}

pub(crate) fn align(
    (run, workers): (&Run, Workers),
    ranks: &[RankOutline],
    tuning: PassTuning,
    mut progress: impl FnMut(f64),
) -> Result<ClockAlignment, OpenError> {
    let mut corrections =
        vec![ClockCorrection { uncertainty: Some(Nanos::ZERO), ..ClockCorrection::default() }; count(ranks)];
    if corrections.len() < 2 {
        return Ok(ClockAlignment { corrections });
    }
    for rank in ranks.iter().rev() {
        let ahead = rank.began - ranks[0].began;
        let far_off = rank.clock != 0 && ahead.0.saturating_abs() > INIT_SPREAD.0;
        corrections[rank.clock].offset = if far_off { Nanos::ZERO - ahead } else { Nanos::ZERO };
    }
    let pass = PassContext::new(
        (run, workers),
        ranks.to_vec(),
        PassPurpose::Clocks,
        corrections.clone(),
        ObservedStreams::default(),
    );
    let mut forward = ForwardPass::new(&pass, tuning);
    while !forward.is_over() {
        forward.round_batch()?;
        progress(forward.done());
    }
    let evidence: Vec<_> = forward.shards.into_iter().map(|shard| shard.output.bounds).collect();
    let fitted: Vec<_> = workers.all_reduce(evidence, |all| {
        fit::fit(corrections.len(), &ClockEvidence::merge(all.into_iter().flatten()))
    });
    for (rough, fine) in corrections.iter_mut().zip(fitted) {
        *rough = ClockCorrection { offset: fine.apply(rough.offset), ..fine };
    }
    Ok(ClockAlignment { corrections })
}
