//! A platform's profile in simulated time: its value at a moment, and when it next changes.

use rankscope_platform::TimeProfile;

use crate::Picos;

pub(crate) struct StepSchedule {
    steps: Vec<(Picos, f64)>,
    period: Option<Picos>,
}

impl StepSchedule {
    pub fn new(profile: &TimeProfile) -> Self {
        let steps: Vec<_> =
            profile.steps.iter().map(|&(at, value)| (Picos::from_seconds(at), value)).collect();
        // Repeating one value changes nothing, and a speed that stays at 0 must not keep time going.
        let varies = steps.iter().any(|step| step.1 != steps[0].1);
        let period = profile.period.map(Picos::from_seconds).filter(|&period| varies && period > Picos::ZERO);
        Self { steps, period }
    }

    /// The value at `now`, unless that is before the first step, and the moment of the next step.
    pub fn at(&self, now: Picos) -> (Option<f64>, Option<Picos>) {
        let within = self.period.map_or(now, |period| Picos(now.0 % period.0));
        let (began, passed) = (now - within, self.steps.partition_point(|&(at, _)| at <= within));
        let current = match passed {
            0 => self.steps.last().filter(|_| began > Picos::ZERO),
            _ => self.steps.get(passed - 1),
        };
        let next = match self.steps.get(passed) {
            Some(&(at, _)) => Some(began + at),
            None => self.period.map(|period| began + period + self.steps[0].0),
        };
        (current.map(|&(_, value)| value), next.filter(|&next| next > now))
    }
}
