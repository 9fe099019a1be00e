//! Profiles: how a host's speed, a link's bandwidth or latency, or the state of either changes over time.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{FilePosition, SourceFile};
use crate::{Error, units};

/// The most lines of one profile.
const MAX_STEPS: usize = 1 << 22;

/// A value that changes in steps.
#[derive(Clone, Debug)]
pub struct TimeProfile {
    /// From each moment on, in seconds, the value. The moments do not fall.
    pub steps: Vec<(f64, f64)>,
    /// The seconds after which the steps begin again. It is not less than the last moment.
    pub period: Option<f64>,
    /// Where the platform file attaches it.
    pub(crate) place: FilePosition,
}

/// What a profile's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProfileKind {
    /// A factor on the host's `speed`.
    Speed,
    /// In bytes a second.
    Bandwidth,
    /// In seconds.
    Latency,
    /// 1 while the host or the link is on, and 0 while it is off.
    State,
}

impl TimeProfile {
    /// An error that points at where the platform file attaches the profile.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.place.error(cause)
    }

    /// Reads the lines in `span`. They may override `period`.
    pub(crate) fn read(
        source: &Arc<SourceFile>,
        span: Range<usize>,
        kind: ProfileKind,
        period: Option<f64>,
        place: FilePosition,
    ) -> Result<Self, Error> {
        let mut steps: Vec<(f64, f64)> = Vec::new();
        let (mut period, mut pause) = (period.map(|period| (period, place.clone())), None);
        for (line, at) in source.lines(span, &['#', '%']) {
            let seconds = |text| units::seconds(text).map_err(|cause| at.error(cause));
            let words: Vec<_> = line.split_whitespace().collect();
            match (words[0].to_ascii_uppercase().as_str(), &words[1..]) {
                ("PERIODICITY", &[time]) => period = Some((seconds(time)?, at.clone())),
                ("LOOPAFTER", &[time]) => pause = Some(seconds(time)?),
                ("STOCHASTIC" | "DET" | "NORM" | "NORMAL" | "GAUSS" | "GAUSSIAN" | "EXP" | "UNIF", _) => {
                    return Err(at.error("a profile of random values is not modelled"));
                }
                (_, &[value]) => {
                    let moment = seconds(words[0])?;
                    if steps.last().is_some_and(|&(last, _)| moment < last) {
                        return Err(at.error("this time is earlier than that of the line before"));
                    } else if steps.len() == MAX_STEPS {
                        return Err(at.error(format!("a profile may have at most {MAX_STEPS} lines")));
                    }
                    steps.push((moment, kind.value(value).map_err(|cause| at.error(cause))?));
                }
                _ => {
                    return Err(at.error(
                        "expected a time and a value with a space between them, as in 2.5 0.8, \
                         or LOOPAFTER or PERIODICITY and a time",
                    ));
                }
            }
        }
        let Some(&(last, _)) = steps.last() else {
            return Err(place.error("this profile has no line with a time and a value"));
        };
        let period = match period.filter(|(period, _)| *period > 0.0) {
            Some((_, at)) if pause.is_some_and(|pause| pause > 0.0) => {
                return Err(at.error("a profile has a periodicity or LOOPAFTER, not both"));
            }
            Some((period, at)) if period < last => {
                return Err(at.error(format!("the periodicity is less than the last time, {last} s")));
            }
            Some((period, _)) => Some(period),
            None => pause.map(|pause| last + pause).filter(|period| *period > 0.0),
        };
        Ok(Self { steps, period, place })
    }
}

impl ProfileKind {
    fn value(self, text: &str) -> Result<f64, String> {
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        match self {
            Self::Bandwidth => units::bandwidth(text),
            Self::Latency => units::seconds(text),
            Self::Speed => number.filter(|factor| *factor >= 0.0).ok_or_else(|| {
                format!("{text:?} is not a factor on the host's speed: expected a number such as 0.5")
            }),
            Self::State => number
                .map(|state| f64::from(state > 0.0))
                .ok_or_else(|| format!("{text:?} is not a state: expected 1 for on or 0 for off")),
        }
    }
}
