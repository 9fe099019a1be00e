//! SimGrid's parameters for a measured MPI: the terms of each size, joined into functions of the size.

use crate::terms::CostTerms;
use crate::{Measurements, SizeTimings};

/// What SimGrid adds to a message before it looks its factors up.
const HEADER: u64 = 16;
/// The most that a step of the factors may move a message's time, as a share of it.
const STEP: f64 = 0.05;

/// For the sizes above `above`, up to the next row's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SizeRange<T> {
    pub above: u64,
    pub value: T,
}

/// Seconds, and seconds a byte.
pub(crate) type LinearCost = [f64; 2];

#[derive(Clone, Debug)]
pub struct FittedModel {
    /// In seconds.
    pub(crate) latency: f64,
    /// In bytes a second.
    pub(crate) bandwidth: f64,
    /// How much longer a message takes to drain while another comes the other way: from 1 to 2.
    pub(crate) duplex: f64,
    /// Of latency and of bandwidth, by the size with the header.
    pub(crate) factors: Vec<SizeRange<[f64; 2]>>,
    pub(crate) send: Vec<SizeRange<LinearCost>>,
    pub(crate) isend: Vec<SizeRange<LinearCost>>,
    pub(crate) receive: Vec<SizeRange<LinearCost>>,
    pub(crate) to_self: Vec<SizeRange<LinearCost>>,
}

/// How far a model is from the timings, as shares of them.
#[derive(Clone, Copy, Debug)]
pub struct FitError {
    pub mean: f64,
    pub worst: f64,
    /// The size at which it is worst.
    pub worst_bytes: u64,
}

impl FittedModel {
    pub fn fit(measurements: &Measurements) -> Self {
        let timings = &measurements.timings;
        let best_rate = timings.iter().map(SizeTimings::best_rate).fold(0.0, f64::max);
        let fit_with = |duplex: f64| {
            let fit = |size: &SizeTimings| {
                CostTerms::fit(size, size.bytes < measurements.rendezvous_from, duplex, best_rate)
            };
            let (terms, errors): (Vec<_>, Vec<_>) = timings.iter().map(fit).unzip();
            (duplex, terms, errors.iter().sum::<f64>())
        };
        let fits = (10..=20).map(|tenths| fit_with(f64::from(tenths) / 10.0));
        let (duplex, terms, _) = fits.min_by(|one, other| one.2.total_cmp(&other.2)).expect("eleven fits");

        let points: Vec<_> = timings.iter().map(|size| size.bytes).zip(terms).collect();
        let (largest, last) = points[points.len() - 1];
        let (latency, bandwidth) = (timings[0].one_way, (largest + HEADER) as f64 / last.drain);
        let mut factors = steps(&points);
        // Past the largest size, all of the time grows with the size.
        let rate = (largest + HEADER) as f64 / (last.latency + last.drain);
        factors.push(SizeRange { above: largest + HEADER, value: [latency, rate] });
        for SizeRange { value: [seconds, rate], .. } in &mut factors {
            (*seconds, *rate) = (*seconds / latency, *rate / bandwidth);
        }
        let overhead =
            |term: fn(&CostTerms) -> f64| lines(points.iter().map(|(bytes, terms)| (*bytes, term(terms))));
        let mut to_self = lines(timings.iter().map(|size| (size.bytes, size.to_self)));
        to_self.push(SizeRange {
            above: largest,
            value: [0.0, timings[timings.len() - 1].to_self / largest as f64],
        });
        let mut isend = overhead(|terms| terms.isend);
        isend.push(SizeRange { above: largest, value: [last.isend, 0.0] });
        let (mut send, mut receive) = (overhead(|terms| terms.send), overhead(|terms| terms.receive));
        for rows in [&mut send, &mut receive] {
            rows.push(SizeRange { above: largest, value: [0.0; 2] });
            rows.dedup_by(|row, previous| row.value == previous.value);
        }
        Self { latency, bandwidth, duplex, factors, send, isend, receive, to_self }
    }

    /// The model's times for [`SizeTimings::patterns`].
    pub fn patterns(&self, bytes: u64) -> [f64; 3] {
        let overhead = |rows| {
            let [fixed, per_byte] = look_up(rows, bytes);
            fixed + per_byte * bytes as f64
        };
        let [latency_factor, bandwidth_factor] = look_up(&self.factors, bytes + HEADER);
        let terms = CostTerms {
            send: overhead(&self.send),
            isend: overhead(&self.isend),
            receive: overhead(&self.receive),
            latency: latency_factor * self.latency,
            drain: (bytes + HEADER) as f64 / (bandwidth_factor * self.bandwidth),
        };
        terms.patterns(self.duplex)
    }

    pub fn misfit(&self, measurements: &Measurements) -> FitError {
        let mut misfit = FitError { mean: 0.0, worst: 0.0, worst_bytes: 0 };
        for timings in &measurements.timings {
            for (modelled, measured) in self.patterns(timings.bytes).into_iter().zip(timings.patterns()) {
                let error = (modelled / measured - 1.0).abs();
                misfit.mean += error / (3 * measurements.timings.len()) as f64;
                if error > misfit.worst {
                    (misfit.worst, misfit.worst_bytes) = (error, timings.bytes);
                }
            }
        }
        misfit
    }
}

fn look_up<T: Copy>(rows: &[SizeRange<T>], size: u64) -> T {
    rows[rows.partition_point(|row| row.above < size).saturating_sub(1)].value
}

/// Straight lines from each point to the next.
fn lines(points: impl Iterator<Item = (u64, f64)>) -> Vec<SizeRange<LinearCost>> {
    let mut previous = (0, 0.0);
    let line = |(to, end): (u64, f64)| {
        let (from, start) = std::mem::replace(&mut previous, (to, end));
        let slope = if from == 0 || to == from + 1 { 0.0 } else { (end - start) / (to - from) as f64 };
        SizeRange { above: from, value: [end - slope * to as f64, slope] }
    };
    points.map(line).collect()
}

/// Latency and rate, which SimGrid holds constant over a band of sizes. The bands between two points are
/// narrow enough to follow the straight line between their times.
fn steps(points: &[(u64, CostTerms)]) -> Vec<SizeRange<[f64; 2]>> {
    let at = |bytes: u64, latency, drain| [latency, (bytes + HEADER) as f64 / drain];
    let mut rows =
        vec![SizeRange { above: 0, value: at(points[0].0, points[0].1.latency, points[0].1.drain) }];
    for pair in points.windows(2) {
        let ((from, start), (to, end)) = (pair[0], pair[1]);
        let stretched = start.drain * (to + HEADER) as f64 / (from + HEADER) as f64;
        let gap = (stretched - end.drain).abs() + (start.latency - end.latency).abs();
        let bands = ((gap / end.patterns(1.0)[0] / STEP).ceil() as u64).clamp(1, (to - from).min(8));
        // Each band reaches half-way to the middles of its neighbours.
        let middle = |band: u64| from + (to - from) * band / bands;
        rows.extend((1..=bands).map(|band| {
            let share = (middle(band) - from) as f64 / (to - from) as f64;
            let mix = |start: f64, end: f64| start + share * (end - start);
            let value = at(middle(band), mix(start.latency, end.latency), mix(start.drain, end.drain));
            SizeRange { above: middle(band - 1).midpoint(middle(band)) + HEADER, value }
        }));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENDEZVOUS_FROM: u64 = 5000;

    fn made_up(rendezvous_from: u64, timings: Vec<SizeTimings>) -> Measurements {
        let (mpi, hosts) = ("Made up".into(), ["a".into(), "b".into()]);
        Measurements { mpi, hosts, rendezvous_from, poll: 1e-7, noise: 0.0, timings }
    }

    fn truth(bytes: u64) -> CostTerms {
        let (overhead, latency) = if bytes < RENDEZVOUS_FROM { (3e-7, 1e-6) } else { (0.0, 4e-6) };
        CostTerms {
            send: overhead,
            isend: overhead,
            receive: overhead,
            latency,
            drain: 2e-7 + bytes as f64 / 5e9,
        }
    }

    #[test]
    fn eager_messages_fill_the_link_even_if_only_larger_ones_show_half_duplex() {
        const RATE: f64 = 5e6;
        let timings = (0..23).map(|power| {
            let bytes = 1_u64 << power;
            let terms =
                CostTerms { send: 0.0, isend: 0.0, receive: 0.0, latency: 4e-3, drain: bytes as f64 / RATE };
            let [one_way, exchange, burst] = terms.patterns(if bytes < 65_000 { 1.0 } else { 2.0 });
            SizeTimings { bytes, one_way, exchange, burst, to_self: 1e-7, ..SizeTimings::default() }
        });
        let model = FittedModel::fit(&made_up(65_000, timings.collect()));
        for bytes in [4096, 20_000, 40_000] {
            let rate = look_up(&model.factors, bytes)[1] * model.bandwidth;
            assert!(rate < 1.1 * RATE, "{rate} at {bytes} bytes");
        }
    }

    #[test]
    fn a_known_network_is_found_again_also_between_the_measured_sizes() {
        let mut sizes: Vec<u64> = (0..23).map(|power| 1 << power).chain([4999, 5000]).collect();
        sizes.sort_unstable();
        for duplex in [1.0, 1.5, 2.0] {
            let timings = sizes.iter().map(|&bytes| {
                let ([one_way, exchange, burst], CostTerms { send, isend, receive, .. }) =
                    (truth(bytes).patterns(duplex), truth(bytes));
                SizeTimings { bytes, one_way, exchange, burst, to_self: 1e-7, send, isend, receive }
            });
            let measurements = made_up(RENDEZVOUS_FROM, timings.collect());
            assert_eq!(Measurements::from_output(&measurements.to_lines()).unwrap().timings.len(), 25);
            let model = FittedModel::fit(&measurements);
            assert_eq!(model.duplex, duplex);
            assert!(model.misfit(&measurements).worst < 0.01, "{:?}", model.misfit(&measurements));
            for bytes in (0..90).map(|power| 1.23_f64.powi(power) as u64) {
                let error = model.patterns(bytes)[0] / truth(bytes).patterns(duplex)[0] - 1.0;
                assert!(error.abs() < STEP, "{error} at {bytes} bytes");
            }
        }
    }
}
