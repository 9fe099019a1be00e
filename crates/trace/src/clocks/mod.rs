//! Putting the clocks of several hosts on one time line.

use rankscope_format::Nanos;

/// The correction of each of a run's clocks, by [`Rank::clock`](rankscope_format::Rank::clock).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clocks {
    pub corrections: Vec<Correction>,
}

/// Takes one clock's readings to those of clock 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Correction {
    /// What is added to a reading of 0.
    pub offset: Nanos,
    /// How much more is added for each nanosecond after that.
    pub drift: f64,
    /// How far the true offset may be from this one. `None` if the trace does not bound it on both sides.
    pub uncertainty: Option<Nanos>,
}

impl Correction {
    #[inline]
    pub fn apply(&self, moment: Nanos) -> Nanos {
        moment + self.offset + Nanos((moment.0 as f64 * self.drift) as i64)
    }
}

impl Clocks {
    /// The largest uncertainty of any clock; zero if there is only one.
    pub fn uncertainty(&self) -> Option<Nanos> {
        self.corrections.iter().try_fold(Nanos::ZERO, |most, each| Some(most.max(each.uncertainty?)))
    }
}
