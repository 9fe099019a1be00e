//! Simulated time.

use std::ops::{Add, AddAssign, Sub};

use rankscope_format::Nanos;

/// A length of simulated time, or a moment counted from the start. Sums stop at [`Self::END`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Picos(pub u64);

impl Picos {
    pub const ZERO: Self = Self(0);
    /// After 213 days, where simulated time runs out.
    pub const END: Self = Self(u64::MAX);

    /// A negative time is zero.
    #[inline]
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e12 + 0.5) as u64)
    }

    #[inline]
    pub fn seconds(self) -> f64 {
        self.0 as f64 * 1e-12
    }

    #[inline]
    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor + 0.5) as u64)
    }

    /// The nearest whole number of nanoseconds.
    #[inline]
    pub fn nanos(self) -> Nanos {
        Nanos((self.0.saturating_add(500) / 1000) as i64)
    }
}

impl From<Nanos> for Picos {
    #[inline]
    fn from(nanos: Nanos) -> Self {
        Self((nanos.0.max(0) as u64).saturating_mul(1000))
    }
}

impl Add for Picos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Picos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Picos {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}
