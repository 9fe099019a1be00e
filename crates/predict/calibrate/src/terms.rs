//! What SimGrid's model charges for a message of one size, and the fit of that to the timings.

use crate::SizeTimings;
use crate::measurements::BURST;

/// How much a directly measured overhead counts beside a timing. The overheads overlap with each other and
/// with the transfer, where the model adds them up, so they only choose between fits that are equally good.
const OVERHEAD_WEIGHT: f64 = 0.1;
/// By how much a link may be faster than any timing shows, as each includes a latency.
const RATE_MARGIN: f64 = 1.05;

/// In seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CostTerms {
    pub send: f64,
    pub isend: f64,
    pub receive: f64,
    pub latency: f64,
    /// For how long the message fills the link.
    pub drain: f64,
}

impl CostTerms {
    /// The model's times for [`SizeTimings::patterns`]. `duplex` is how much longer a message drains while
    /// another comes the other way.
    pub fn patterns(&self, duplex: f64) -> [f64; 3] {
        let fixed = self.send + self.latency + self.receive;
        [fixed + self.drain, fixed + duplex * self.drain, self.burst(duplex * self.drain)]
    }

    /// The messages start one overhead apart and share the link evenly, so they end in order.
    fn burst(&self, drain: f64) -> f64 {
        let start = |message: usize| (message + 1) as f64 * self.isend + self.latency;
        let (mut left, mut started, mut ended) = ([drain; BURST], 1, 0);
        let (mut now, mut receiver) = (start(0), BURST as f64 * self.isend);
        while ended < BURST {
            let flowing = (started - ended) as f64;
            let next_end = if started > ended { now + left[ended] * flowing } else { f64::INFINITY };
            let next = if started < BURST { start(started).min(next_end) } else { next_end };
            left[ended..started].iter_mut().for_each(|left| *left -= (next - now) / flowing);
            now = next;
            if next < next_end {
                started += 1;
            } else {
                (ended, receiver) = (ended + 1, receiver.max(now) + self.receive);
            }
        }
        receiver
    }

    /// The terms with the least squared relative error, and that error.
    ///
    /// No message passes the link much faster than `best_rate`. Overheads could stand in for its time there, and fit the
    /// timings of two ranks as well, but then messages from several ranks would not hold each other up.
    pub fn fit(timings: &SizeTimings, is_eager: bool, duplex: f64, best_rate: f64) -> (Self, f64) {
        let unit = timings.one_way;
        let least_drain = (timings.bytes as f64 / (RATE_MARGIN * best_rate) / unit).max(1e-3);
        let terms = |[send, isend, receive, latency, drain]: [f64; 5]| {
            // The model charges a blocking send and a receive nothing under rendezvous.
            let [send, receive] = [send, receive].map(|share| if is_eager { share * unit } else { 0.0 });
            Self {
                send,
                isend: isend * unit,
                receive,
                latency: latency * unit,
                drain: (drain + least_drain) * unit,
            }
        };
        let error = |shares| {
            let terms = terms(shares);
            let patterns = terms.patterns(duplex).into_iter().zip(timings.patterns());
            let overheads =
                [terms.send - timings.send, terms.isend - timings.isend, terms.receive - timings.receive];
            (patterns.map(|(modelled, measured)| modelled / measured - 1.0))
                .chain(overheads.map(|excess| OVERHEAD_WEIGHT * excess / unit))
                .map(|error| error * error)
                .sum()
        };
        // A burst that its overheads hold up hides the drain from the search, so it starts from both sides.
        let [one, other] = [[0.2; 5], [0.0, 0.0, 0.0, 0.0, 1.0]].map(|start| minimise(start, error));
        let (shares, error) = if one.1 < other.1 { one } else { other };
        (terms(shares), error)
    }
}

/// A pattern search over values that are not negative. It moves two at a time, since terms trade off in pairs.
fn minimise<const N: usize>(mut best: [f64; N], error: impl Fn([f64; N]) -> f64) -> ([f64; N], f64) {
    let (mut least, mut step) = (error(best), 0.2);
    while step > 1e-4 {
        let before = least;
        for (one, other) in (0..N).flat_map(|one| (one..N).map(move |other| (one, other))) {
            for (by_one, by_other) in [(step, step), (step, -step), (-step, step), (-step, -step)] {
                let mut trial = best;
                trial[one] = (trial[one] + by_one).max(0.0);
                trial[other] = (trial[other] + by_other).max(0.0);
                let error = error(trial);
                if error < least {
                    (best, least) = (trial, error);
                }
            }
        }
        if least > before - 1e-8 {
            step /= 2.0;
        }
    }
    (best, least)
}
