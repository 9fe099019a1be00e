//! From ticks to the run's nanoseconds.

use crate::Nanos;
use crate::stored::Reading;

/// One counter. All ranks that read it share the conversion, so that their order is kept exactly.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct TickConverter {
    /// The earliest reading that any of its ranks took.
    anchor: Reading,
    /// When the run began, on the wall clock.
    origin_ns: u64,
    /// The longest interval that one of its ranks measured. Time namespaces give each process its own
    /// monotonic clock, so readings of two ranks are never combined.
    span_ticks: u64,
    ns_per_tick: f64,
}

impl TickConverter {
    pub fn new(anchor: Reading, origin_ns: u64) -> Self {
        Self { anchor, origin_ns, span_ticks: 0, ns_per_tick: 1.0 }
    }

    /// Takes in two readings by one rank.
    pub fn learn(&mut self, first: Reading, last: Reading) {
        if first.ticks < self.anchor.ticks {
            self.anchor = first;
        }
        let ticks = last.ticks.saturating_sub(first.ticks);
        if ticks > self.span_ticks {
            self.span_ticks = ticks;
            self.ns_per_tick = last.monotonic_ns.saturating_sub(first.monotonic_ns) as f64 / ticks as f64;
        }
    }

    #[inline]
    pub fn moment(&self, ticks: u64) -> Nanos {
        Nanos(self.anchor.wall_ns.wrapping_sub(self.origin_ns) as i64)
            + self.duration(ticks.wrapping_sub(self.anchor.ticks))
    }

    #[inline]
    pub fn duration(&self, ticks: u64) -> Nanos {
        Nanos((ticks as i64 as f64 * self.ns_per_tick) as i64)
    }
}
