//! Which part of a loop of failed polls is work, and which is waiting. Writers and readers all go by this.

use crate::{Event, Nanos, Op};

/// Polls that are this far apart on average have the program's work between them.
pub const WORKING_GAP: Nanos = Nanos(2000);
/// Linux lets no sleep end sooner. For a gap of this length, a writer finds out what the thread did in it.
pub const LONG_GAP: Nanos = Nanos(40_000);

/// The work in one long gap between two polls, in which the thread `computed` for so long, and may have slept.
pub fn work_in_gap(gap: Nanos, computed: Nanos, has_slept: bool) -> Nanos {
    // Falling asleep and waking take some processor time, in Python up to the length of a long gap.
    match has_slept {
        true if computed.0 < (2 * LONG_GAP.0).max(gap.0 / 4) => Nanos::ZERO,
        true => computed,
        false if computed.0 < LONG_GAP.0.min(gap.0 / 2) => Nanos::ZERO,
        false => gap,
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PollingLoop {
    pub polls: u64,
    pub length: Nanos,
    /// The time in the polls themselves.
    pub inside: Nanos,
    /// As [`Op::LongGaps`] has them.
    pub long_idle: Nanos,
    pub long_work: Nanos,
}

impl PollingLoop {
    pub fn of(event: &Event) -> Self {
        Self::from_ops(event.exit - event.enter, event.ops.iter().copied())
    }

    pub fn from_ops(length: Nanos, ops: impl Iterator<Item = Op>) -> Self {
        ops.fold(Self { length: length.max(Nanos::ZERO), ..Self::default() }, |sum, op| match op {
            Op::Polls { count, time, .. } => {
                Self { polls: sum.polls.saturating_add(count), inside: sum.inside + time, ..sum }
            }
            Op::LongGaps { idle, work } => Self { long_idle: idle, long_work: work, ..sum },
            _ => sum,
        })
    }

    fn between(&self) -> Nanos {
        self.length - self.inside.clamp(Nanos::ZERO, self.length)
    }

    /// The program's own work between the polls.
    pub fn work(&self) -> Nanos {
        let short_gaps = self.between() - self.long_idle - self.long_work;
        let gaps = self.polls.saturating_sub(1).clamp(1, i64::MAX as u64) as i64;
        if short_gaps.0 / gaps >= WORKING_GAP.0 {
            self.between()
        } else {
            self.long_work.clamp(Nanos::ZERO, self.between())
        }
    }

    /// The rest of the time between the polls, which counts as time in MPI.
    pub fn idle(&self) -> Nanos {
        self.between() - self.work()
    }

    /// Whether it is a way of waiting, and not work that looks up now and then.
    pub fn is_waiting(&self) -> bool {
        self.work().0 <= self.length.0 / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: i64 = 1000;

    /// A thousand polls of 0.1 us with these gaps, as their length and their processor time, in turn.
    fn work_share(gaps: &[(i64, i64, bool)]) -> f64 {
        let mut polling = PollingLoop {
            polls: 1001,
            inside: Nanos(100 * US),
            length: Nanos(100 * US),
            ..PollingLoop::default()
        };
        for &(gap, computed, has_slept) in gaps.iter().cycle().take(1000) {
            polling.length += Nanos(gap);
            if gap >= LONG_GAP.0 {
                let work = work_in_gap(Nanos(gap), Nanos(computed), has_slept);
                (polling.long_work, polling.long_idle) =
                    (polling.long_work + work, polling.long_idle + Nanos(gap) - work);
            }
        }
        (polling.work().seconds() / polling.length.seconds() * 10.0).round() / 10.0
    }

    #[test]
    fn a_loop_that_spins_or_sleeps_has_no_work() {
        assert_eq!(work_share(&[(50, 50, false)]), 0.0);
        assert_eq!(work_share(&[(160 * US, 20 * US, true)]), 0.0);
        assert_eq!(work_share(&[(50, 50, false), (3000 * US, 5 * US, false)]), 0.0);
    }

    #[test]
    fn work_between_polls_stays_work_however_it_is_spread() {
        assert_eq!(work_share(&[(5 * US, 5 * US, false)]), 1.0);
        assert_eq!(work_share(&[(100 * US, 100 * US, false), (3000 * US, 100 * US, false)]), 1.0);
        assert_eq!(
            work_share(&[[(50, 50, false)].repeat(999), vec![(1800 * US, 1800 * US, false)]].concat()),
            0.9
        );
        assert_eq!(work_share(&[(2000 * US, 1000 * US, true)]), 0.5);
    }
}
