//! What the two ranks do. Both run the same code in step, and rank 0's clock and decisions count.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::measurements::BURST;
use crate::{Error, Measurements, SizeTimings};
use rankscope_mpi_client::{LoadedMpi, SendStyle};

pub(crate) const LARGEST: usize = 4 << 20;
/// Long enough to average over, and short enough that most batches escape any disturbance.
const BATCH_SECONDS: f64 = 1e-3;
/// A message that takes more seconds than this gains nothing from a warm cache.
const LONGEST_WARM_UP: f64 = 0.05;
const LEAST_ROUNDS: usize = 3;
/// The seconds by which a receiver is late, in the first search for the eager limit and in its check.
const LEAST_LATENESS: f64 = 2e-3;
const SURE_LATENESS: f64 = 50e-3;

#[derive(Clone, Copy, PartialEq)]
enum TimedPattern {
    OneWay,
    Exchange,
    Burst,
    ToSelf,
    Send,
    Isend,
    Receive,
}

/// In the order of [`SizeTimings::new`].
const PATTERNS: [TimedPattern; 7] = {
    use TimedPattern::*;
    [OneWay, Exchange, Burst, ToSelf, Send, Isend, Receive]
};

/// Runs as one of two ranks, for about `duration`. Rank 0 returns the results.
pub fn measure(library: Option<&Path>, duration: Duration) -> Result<Option<Measurements>, Error> {
    let mpi = LoadedMpi::init(library)?;
    let result = match (mpi.size, mpi.rank) {
        (2, rank) => Ok(Some(PairBenchmark::new(&mpi).run(duration)).filter(|_| rank == 0)),
        (ranks, 0) => Err(Error::Ranks { ranks, mpi: mpi.version.clone() }),
        _ => Ok(None),
    };
    mpi.finalize();
    result
}

struct PairBenchmark<'a> {
    mpi: &'a LoadedMpi,
    peer: usize,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// What reading the clock adds to a time.
    clock_cost: f64,
    rendezvous_from: usize,
}

impl<'a> PairBenchmark<'a> {
    fn new(mpi: &'a LoadedMpi) -> Self {
        let clock_cost = median((0..101).map(|_| timed(|| ())).collect());
        let [outgoing, incoming] = [1, 2].map(|fill| vec![fill; BURST * LARGEST]);
        Self { mpi, peer: 1 - mpi.rank, outgoing, incoming, clock_cost, rendezvous_from: usize::MAX }
    }

    fn leads(&self) -> bool {
        self.mpi.rank == 0
    }

    /// Rank 0's `value` and rank 1's, on both ranks.
    fn both(&self, value: f64) -> [f64; 2] {
        let mut theirs = [0; 8];
        self.mpi.exchange(&value.to_le_bytes(), &mut theirs, 1, SendStyle::Blocking, self.peer);
        let theirs = f64::from_le_bytes(theirs);
        if self.leads() { [value, theirs] } else { [theirs, value] }
    }

    /// Rank 0's `value`, on both ranks.
    fn agree(&self, value: f64) -> f64 {
        self.both(value)[0]
    }

    fn run(&mut self, duration: Duration) -> Measurements {
        // Connections open at the first message, and some libraries find a faster way after a few more.
        self.batch(TimedPattern::Exchange, 1, 32, 0.0);
        let start = Instant::now();
        let rendezvous_from = self.find_rendezvous();
        self.rendezvous_from = rendezvous_from;
        let mut sizes: Vec<usize> = (0..=LARGEST.ilog2()).map(|power| 1 << power).collect();
        sizes.extend([rendezvous_from.saturating_sub(1), rendezvous_from].map(|size| size.clamp(1, LARGEST)));
        sizes.sort_unstable();
        sizes.dedup();

        // Each round visits every size, so that a slow spell of the machine falls on all alike.
        let mut samples = vec![PATTERNS.map(|_| Vec::new()); sizes.len()];
        let mut repetitions = vec![[1; PATTERNS.len()]; sizes.len()];
        for round in 0.. {
            if round > LEAST_ROUNDS && self.agree(start.elapsed().as_secs_f64()) > duration.as_secs_f64() {
                break;
            }
            for ((&bytes, samples), repetitions) in sizes.iter().zip(&mut samples).zip(&mut repetitions) {
                let mut one_way = 0.0;
                for ((pattern, samples), repetitions) in PATTERNS.into_iter().zip(samples).zip(repetitions) {
                    if bytes >= rendezvous_from
                        && matches!(pattern, TimedPattern::Send | TimedPattern::Isend | TimedPattern::Receive)
                    {
                        continue;
                    }
                    let (seconds, whole) = self.batch(pattern, bytes, *repetitions, one_way);
                    *repetitions =
                        self.agree(*repetitions as f64 * BATCH_SECONDS / whole).clamp(1.0, 1e5) as u32;
                    if pattern == TimedPattern::OneWay {
                        one_way = self.agree(seconds);
                    }
                    samples.extend((round > 0).then_some(seconds));
                }
            }
        }
        let spreads = samples.iter().flat_map(|samples| &samples[..3]).map(|samples| {
            (quantile(samples.clone(), 0.75) - quantile(samples.clone(), 0.25)) / median(samples.clone())
        });
        Measurements {
            mpi: self.mpi.version.clone(),
            hosts: [self.mpi.host.clone(), self.peers_host()],
            rendezvous_from: rendezvous_from as u64,
            poll: median(
                (0..31)
                    .map(|_| timed(|| (0..32).for_each(|_| self.mpi.progress(self.peer))) / 32.0)
                    .collect(),
            ),
            noise: median(spreads.collect()),
            timings: (sizes.iter().zip(samples))
                .map(|(bytes, samples)| SizeTimings::new(*bytes as u64, samples.map(median)))
                .collect(),
        }
    }

    fn peers_host(&self) -> String {
        let (mut ours, mut theirs) = (self.mpi.host.clone().into_bytes(), [b' '; 256]);
        ours.resize(theirs.len(), b' ');
        self.mpi.exchange(&ours, &mut theirs, 1, SendStyle::Blocking, self.peer);
        String::from_utf8_lossy(&theirs).trim_end().into()
    }

    /// The smallest message whose send waits for a late receiver.
    ///
    /// On a busy machine a rank can lose its core for longer than the receiver is late, time after time, and the
    /// search then ends too low. So its result is checked with a lateness that outlasts the scheduler's turns.
    fn find_rendezvous(&mut self) -> usize {
        let (mut low, mut lateness) = (0, LEAST_LATENESS);
        loop {
            low = self.search_from(low, lateness);
            if low > LARGEST || lateness >= SURE_LATENESS || self.send_waits(low, SURE_LATENESS, 3) {
                return low;
            }
            (low, lateness) = (low + 1, 4.0 * lateness);
        }
    }

    /// Searches by halves among the sizes from `low` up.
    fn search_from(&mut self, mut low: usize, lateness: f64) -> usize {
        let mut high = low.next_power_of_two();
        while high <= LARGEST && !self.send_waits(high, lateness, 10) {
            (low, high) = (high + 1, 2 * high);
        }
        while low < high && high <= LARGEST {
            let middle = (low + high) / 2;
            if self.send_waits(middle, lateness, 10) { high = middle } else { low = middle + 1 }
        }
        low
    }

    /// A disturbance can only make a send look as if it waited, so one quick return settles it.
    fn send_waits(&mut self, bytes: usize, lateness: f64, tries: u32) -> bool {
        let (one_way, _) = self.batch(TimedPattern::OneWay, bytes, 2, 0.0);
        let delay = self.agree(4.0 * one_way + lateness);
        (0..tries).all(|_| {
            // The sender's clock starts first, so that all of the receiver's delay falls within its time.
            let start = Instant::now();
            self.agree(0.0);
            if self.leads() {
                self.mpi.send(&self.outgoing[..bytes], self.peer);
            } else {
                spin(delay, || self.mpi.progress(self.peer));
                self.mpi.receive(&mut self.incoming[..bytes], self.peer);
            }
            self.agree(start.elapsed().as_secs_f64()) > 0.9 * delay
        })
    }

    /// The mean of what `pattern` measures, and the time of the whole batch. `one_way` is for this size.
    fn batch(&mut self, pattern: TimedPattern, bytes: usize, repetitions: u32, one_way: f64) -> (f64, f64) {
        // The first one warms the caches and brings the ranks into step.
        if one_way < LONGEST_WARM_UP {
            self.once(pattern, bytes, one_way);
        }
        let mut inside = 0.0;
        let whole = timed(|| (0..repetitions).for_each(|_| inside += self.once(pattern, bytes, one_way)));
        let mean = match pattern {
            TimedPattern::OneWay => whole / 2.0 / f64::from(repetitions),
            // A rank that starts early waits longer by as much as the other waits less, which can be a whole latency.
            TimedPattern::Exchange | TimedPattern::Burst => {
                self.both(whole).iter().sum::<f64>() / 2.0 / f64::from(repetitions)
            }
            TimedPattern::ToSelf => whole / f64::from(repetitions),
            _ => (inside / f64::from(repetitions) - self.clock_cost).max(0.0),
        };
        (mean, whole)
    }

    /// Returns the time inside the one call that `pattern` is about, if there is such.
    fn once(&mut self, pattern: TimedPattern, bytes: usize, one_way: f64) -> f64 {
        let (mpi, peer, leads) = (self.mpi, self.peer, self.leads());
        let span = if pattern == TimedPattern::Burst { BURST * bytes } else { bytes };
        // Sending what was last received keeps a cache from standing in for the transfer.
        if matches!(pattern, TimedPattern::Exchange | TimedPattern::Burst) {
            std::mem::swap(&mut self.outgoing, &mut self.incoming);
        }
        // A rank that posts its receives first may clear the other's data before it has announced its own. On one TCP
        // connection its own clearance then queues behind that data, and a link of full duplex would look like one of half.
        let style = |eager| if bytes < self.rendezvous_from { eager } else { SendStyle::BeforeReceives };
        let [single, several] = [SendStyle::Blocking, SendStyle::NonBlocking].map(style);
        let (outgoing, incoming) = (&self.outgoing[..span], &mut self.incoming[..span]);
        let mut inside = 0.0;
        match pattern {
            TimedPattern::Exchange => mpi.exchange(outgoing, incoming, 1, single, peer),
            TimedPattern::Burst => mpi.exchange(outgoing, incoming, BURST, several, peer),
            TimedPattern::ToSelf => mpi.exchange(outgoing, incoming, 1, SendStyle::NonBlocking, mpi.rank),
            _ if !leads => {
                mpi.receive(incoming, peer);
                mpi.send(incoming, peer);
            }
            TimedPattern::OneWay => {
                mpi.send(incoming, peer);
                mpi.receive(incoming, peer);
            }
            TimedPattern::Send => {
                inside = timed(|| mpi.send(incoming, peer));
                mpi.receive(incoming, peer);
            }
            TimedPattern::Isend => {
                let start = Instant::now();
                inside = mpi.send_around(incoming, peer, || start.elapsed().as_secs_f64());
                mpi.receive(incoming, peer);
            }
            TimedPattern::Receive => {
                mpi.send(incoming, peer);
                spin(4.0 * one_way, std::hint::spin_loop);
                inside = timed(|| mpi.receive(incoming, peer));
            }
        }
        inside
    }
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn spin(seconds: f64, work: impl Fn()) {
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < seconds {
        work();
    }
}

/// 0 if there are no values.
pub(crate) fn median(values: Vec<f64>) -> f64 {
    quantile(values, 0.5)
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(0.0)
}
