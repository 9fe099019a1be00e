//! A job's phases, found without marks in its source: its loops, and what comes before, between and after them.

mod loops;
mod rhythm;
mod scan;

use rankscope_format::{Nanos, OpenError, Run, SiteId};
use rankscope_wait_states::{ClockAlignment, Workers};
use rayon::prelude::*;

use crate::findings::Finding;
use crate::part::JobClock;
use crate::words::{self, ratio};
use crate::{Analysis, Efficiency};
pub(crate) use scan::RankScan;

/// The loops are found in the calls of about this many ranks, spread over the job.
const RANKS_WITH_RHYTHMS: usize = 8;
/// The most bins of time that a rank has, and that all have together.
const BINS: (usize, usize) = (4096, 1 << 20);
/// How many steps the efficiency over time has.
const STEPS: i64 = 100;
/// A phase outside a loop that has less of the run is joined to a loop.
const NEGLIGIBLE: f64 = 0.001;
/// The most calls that are read again, over all phases, to find each phase's findings unasked.
const CALLS_FOR_FINDINGS: u64 = 6_000_000;
/// A phase with less of the run, or a shorter one, gets no findings unasked.
const WORTH_FINDINGS: (f64, Nanos) = (0.02, Nanos(100_000_000));

#[derive(Default)]
pub struct Phases {
    /// In order. They cover the job as far as all timelines do.
    pub all: Vec<Phase>,
    /// The parallel efficiency in equal steps of that time.
    pub over_time: Vec<f64>,
}

pub struct Phase {
    /// From the start of the job.
    pub from: Nanos,
    pub to: Nanos,
    /// `start-up`, `loop`, `between loops`, `end`, or `no loop`.
    pub kind: &'static str,
    pub time_loop: Option<TimeLoop>,
    pub efficiency: Option<Efficiency>,
    /// `None` if they were not looked for.
    pub findings: Option<Vec<Finding>>,
}

pub struct TimeLoop {
    pub iterations: u64,
    /// The site whose calls count the iterations.
    pub counted_by: SiteId,
    /// The mean time of an iteration in each tenth of them, or in each one of a few. Never empty.
    pub iteration_times: Vec<Nanos>,
    pub periodic: Vec<PeriodicCall>,
}

/// A call that only some iterations make, such as that of a checkpoint.
pub struct PeriodicCall {
    pub site: SiteId,
    pub count: u64,
    /// In the call and the computing before it, on the rank where that is longest.
    pub time: Nanos,
}

/// How long the phases last: as far as all timelines do. `None` if that is no time.
fn end(share: &Run, workers: Workers, clock: &JobClock) -> Option<Nanos> {
    let stop =
        share.ranks.iter().filter_map(|rank| Some(clock.since_start(rank, rank.timeline_end?.1))).min();
    let all =
        workers.all_gather((stop, share.ranks.iter().map(|rank| clock.since_start(rank, rank.end())).max()));
    let end = all.iter().filter_map(|it| it.0).chain(all.iter().filter_map(|it| it.1).max()).min();
    end.filter(|&end| end > Nanos::ZERO)
}

/// Reads the timelines of one worker's ranks.
pub(crate) fn scan(
    share: &Run,
    workers: Workers,
    clocks: &ClockAlignment,
) -> Result<Vec<RankScan>, OpenError> {
    let clock = JobClock::of_share(share, workers, clocks);
    let Some(end) = end(share, workers, &clock) else { return Ok(Vec::new()) };
    let counts = workers.all_gather(share.ranks.len());
    let (first, ranks) = (counts[..workers.index].iter().sum::<usize>(), counts.iter().sum::<usize>());
    let (bins, stride) = ((BINS.1 / ranks).clamp(128, BINS.0), ranks.div_ceil(RANKS_WITH_RHYTHMS));
    let scan = |(index, rank)| RankScan::of(share, rank, &clock, (end, bins), (first + index) % stride == 0);
    share.ranks.par_iter().enumerate().map(scan).collect()
}

impl Phases {
    pub fn of(run: &Run, clocks: &ClockAlignment) -> Result<Self, OpenError> {
        Ok(Self::from_scans(run, clocks, &scan(run, Workers::ALONE, clocks)?))
    }

    pub(crate) fn from_scans(run: &Run, clocks: &ClockAlignment, scans: &[RankScan]) -> Self {
        let Some(end) = end(run, Workers::ALONE, &JobClock::new(run, clocks)) else { return Self::default() };
        let efficiency = |from, to| {
            Efficiency::of_computation(
                &Vec::from_iter(scans.iter().map(|it| it.computation(from, to))),
                to - from,
            )
        };
        let phase = |from, to, kind, time_loop| Phase {
            from,
            to,
            kind,
            time_loop,
            efficiency: efficiency(from, to),
            findings: None,
        };

        let rhythms: Vec<_> = scans.iter().map(|scan| &scan.rhythms[..]).collect();
        let (mut all, mut reached) = (Vec::new(), Nanos::ZERO);
        for (from, to, time_loop) in loops::find(&rhythms, end).into_iter().filter(|&(from, ..)| from < end) {
            if ratio(from - reached, end) >= NEGLIGIBLE {
                all.push(phase(
                    reached,
                    from,
                    if all.is_empty() { "start-up" } else { "between loops" },
                    None,
                ));
                reached = from;
            }
            let to = if ratio(end - to, end) < NEGLIGIBLE { end } else { to };
            all.push(phase(reached, to, "loop", Some(time_loop)));
            reached = to;
        }
        if reached < end {
            all.push(phase(reached, end, if all.is_empty() { "no loop" } else { "end" }, None));
        }
        let step = |number| end.times(number as f64 / STEPS as f64);
        let in_step = |number| efficiency(step(number), step(number + 1)).map_or(0.0, |it| it.parallel);
        Self { all, over_time: (0..STEPS).map(in_step).collect() }
    }

    /// Analyses each phase by itself, the longest first, as far as that is quick.
    pub(crate) fn diagnose(&mut self, whole: &Analysis, clocks: &ClockAlignment) {
        let (run, clock) = (whole.run, JobClock::new(whole.run, clocks));
        let mut order: Vec<_> = self.all.iter_mut().collect();
        order.sort_by_key(|phase| phase.from - phase.to);
        let mut affordable =
            CALLS_FOR_FINDINGS / (crate::timeline_calls(run) + 1000 * run.ranks.len() as u64);
        for phase in order {
            let (length, share) =
                (phase.to - phase.from, ratio(phase.to - phase.from, whole.profile.duration));
            if share > 1.0 - WORTH_FINDINGS.0 {
                phase.findings = Some(whole.findings.clone());
            } else if share >= WORTH_FINDINGS.0 && length >= WORTH_FINDINGS.1 && affordable > 0 {
                affordable -= 1;
                let Ok(part) = clock.between(run, phase.kind.into(), phase.from, phase.to) else { continue };
                let Ok(trace) = rankscope_wait_states::analyse(&part, |_| {}) else { continue };
                let analysis = Analysis::without_extras(&part, Some(trace), crate::regions::of(&part).ok());
                (phase.efficiency, phase.findings) = (analysis.efficiency, Some(analysis.findings));
            }
        }
    }

    /// The findings of inefficient loops that the rest of the run hides. A longer job would spend its time there.
    pub(crate) fn hidden_findings(&self, known: &[Finding]) -> Vec<Finding> {
        let mut hidden = Vec::<Finding>::new();
        for (phase, number) in self.all.iter().zip(1..).filter(|(phase, _)| phase.is_inefficient_loop()) {
            let is_new = |it: &&Finding| {
                !known.iter().chain(&hidden).any(|known| (known.kind, known.site) == (it.kind, it.site))
            };
            let Some(finding) = phase.findings.iter().flatten().take(1).find(is_new) else { continue };
            let efficiency = words::percent(phase.efficiency.map_or(0.0, |it| it.parallel));
            let observation = format!(
                "The loop from {} (phase {number}) is {efficiency} efficient. Within it: {}",
                words::time(phase.from),
                finding.observation
            );
            hidden.push(Finding { observation, ..finding.clone() });
        }
        hidden
    }
}

impl Phase {
    pub fn is_inefficient_loop(&self) -> bool {
        self.time_loop.is_some() && self.efficiency.is_some_and(|it| it.parallel < Efficiency::ACCEPTABLE)
    }
}

impl TimeLoop {
    /// The time of an early iteration and of a late one, if they differ by over a fifth.
    pub fn drift(&self) -> Option<(Nanos, Nanos)> {
        let [early, .., late] = self.iteration_times[..] else { return None };
        (ratio(early.max(late), early.min(late)) > 1.2).then_some((early, late))
    }
}
