//! How slow a network a program bears.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_engine::{Machine, NetworkHandicap};
use rankscope_format::{Nanos, SiteId};
use rankscope_replay::{Error, Prediction, Replay, ReplayInput};

use crate::CallPaths;
use crate::words::ratio;

/// By how much the program is slower at each point of a curve.
pub const SLOWDOWNS: [f64; 3] = [0.01, 0.05, 0.10];
/// A search ends when it has a point's slowdown, or its handicap, to within this share, or after so many replays.
const PRECISION: f64 = 0.02;
const STEPS: usize = 12;
const SITES: usize = 3;

pub struct Tolerance {
    /// Of the machine as it is, in seconds and in bytes a second, as [`Machine::first_route`] has them.
    pub route: Option<(f64, f64)>,
    /// In seconds that are added to each message's.
    pub latency: ToleranceCurve,
    /// As shares of the machine's.
    pub bandwidth: ToleranceCurve,
}

pub struct ToleranceCurve {
    /// For each of [`SLOWDOWNS`]. `None` if no network makes it so slow.
    pub limits: [Option<f64>; 3],
    /// The call sites that grow the most at the first limit, each with its share of the growth.
    pub sites: Vec<(SiteId, f64)>,
}

impl Tolerance {
    /// `base` is what `replay` has predicted. A trace has no `places`.
    pub fn of(
        replay: &Replay,
        input: &ReplayInput,
        base: &Prediction,
        places: Option<&CallPaths>,
    ) -> Result<Self, Error> {
        let (route, seconds) = (replay.machine.first_route(), base.duration.seconds());
        let usual =
            NetworkHandicap { within_hosts: replay.machine.has_one_host(), ..NetworkHandicap::default() };
        let curve = |start: f64, most: f64, handicap: &(dyn Fn(f64) -> NetworkHandicap + Sync)| {
            let play = |amount| {
                let settings = replay.machine.settings.clone().handicapped(handicap(amount));
                let machine = &Machine { settings, ..replay.machine.clone() };
                Replay { machine, output: None, ..replay.clone() }.play(input, &mut |_| {})
            };
            ToleranceCurve::search(base, (start, most), play, places)
        };
        let (latency, bandwidth) = rayon::join(
            || {
                curve(route.map_or(0.0, |it| it.0).max(1e-6), seconds, &|latency| NetworkHandicap {
                    latency,
                    ..usual
                })
            },
            || curve(1.0, 1e6, &|slower_by| NetworkHandicap { slower_by, ..usual }),
        );
        let mut bandwidth = bandwidth?;
        bandwidth.limits = bandwidth.limits.map(|limit| Some(1.0 / (1.0 + limit?)));
        Ok(Self { route, latency: latency?, bandwidth })
    }
}

struct HandicapTrial {
    amount: f64,
    slowdown: f64,
    site_times: Vec<Nanos>,
}

impl ToleranceCurve {
    /// The duration grows with the handicap, in straight pieces that grow steeper, so few replays find each limit.
    fn search(
        base: &Prediction,
        (start, most): (f64, f64),
        play: impl Fn(f64) -> Result<Prediction, Error>,
        places: Option<&CallPaths>,
    ) -> Result<Self, Error> {
        let mut trials =
            vec![HandicapTrial { amount: 0.0, slowdown: 0.0, site_times: base.site_times.clone() }];
        let mut limits = [None; 3];
        for (limit, wanted) in limits.iter_mut().zip(SLOWDOWNS).rev().filter(|_| base.duration > Nanos::ZERO)
        {
            for step in 0.. {
                let above = trials.iter().position(|trial| trial.slowdown >= wanted);
                let low = &trials[above.unwrap_or(trials.len()) - 1];
                let amount = match above.map(|above| &trials[above]) {
                    None if low.amount >= most => break,
                    None if low.amount == 0.0 => start.min(most),
                    None => {
                        (low.amount * (1.05 * wanted / low.slowdown.max(1e-9)).clamp(1.5, 100.0)).min(most)
                    }
                    Some(high) => {
                        let (width, rise) = (high.amount - low.amount, high.slowdown - low.slowdown);
                        let between = low.amount + width * (wanted - low.slowdown) / rise;
                        let miss = (wanted - low.slowdown).min(high.slowdown - wanted);
                        if miss <= PRECISION * wanted || width <= PRECISION * between || step >= STEPS {
                            *limit = Some(between);
                            break;
                        }
                        // Where the curve has a knee, the chord alone would creep up on it.
                        if step % 3 == 2 { between.midpoint(high.amount) } else { between }
                    }
                };
                let Prediction { duration, site_times, .. } = play(amount)?;
                let trial = HandicapTrial {
                    amount,
                    slowdown: ratio(duration - base.duration, base.duration),
                    site_times,
                };
                trials.insert(trials.partition_point(|known| known.amount < amount), trial);
            }
        }
        let first = trials.iter().find(|trial| trial.slowdown >= (1.0 - PRECISION) * SLOWDOWNS[0]);
        Ok(Self {
            limits,
            sites: first.zip(places).map_or(Vec::new(), |(it, places)| growing(base, it, places)),
        })
    }
}

fn growing(base: &Prediction, trial: &HandicapTrial, places: &CallPaths) -> Vec<(SiteId, f64)> {
    let mut by_place = BTreeMap::new();
    for (site, (&before, &after)) in (0..).map(SiteId).zip(base.site_times.iter().zip(&trial.site_times)) {
        if before != after {
            let path = places.path(site);
            by_place.entry((&path.function, &path.place)).or_insert((site, Nanos::ZERO)).1 += after - before;
        }
    }
    let mut grown: Vec<_> = by_place.into_values().filter(|&(_, growth)| growth > Nanos::ZERO).collect();
    grown.sort_by_key(|&(_, growth)| Reverse(growth));
    let whole = grown.iter().map(|&(_, growth)| growth).sum();
    grown
        .into_iter()
        .map(|(site, growth)| (site, ratio(growth, whole)))
        .filter(|it| it.1 >= 0.05)
        .take(SITES)
        .collect()
}
