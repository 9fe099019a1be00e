//! One pass over a rank's timeline, for what finding phases needs of it.

use rankscope_format::polling::PollingLoop;
use rankscope_format::{Event, EventKind, Nanos, Op, OpenError, Rank, Run};
use serde::{Deserialize, Serialize};

use super::rhythm::SiteRhythm;
use crate::part::JobClock;

#[derive(Serialize, Deserialize)]
pub struct RankScan {
    /// By site. Empty unless it was asked for.
    pub rhythms: Vec<SiteRhythm>,
    /// The time that was not computation, up to the start of each bin and the end of the last.
    idle: Vec<Nanos>,
    bin: i64,
}

impl RankScan {
    /// Follows the thread that is longest in MPI. `duration` is that of the job, and is cut into `bins`.
    pub fn of(
        run: &Run,
        rank: &Rank,
        clock: &JobClock,
        (duration, bins): (Nanos, usize),
        with_rhythms: bool,
    ) -> Result<Self, OpenError> {
        let rhythms = vec![SiteRhythm::default(); if with_rhythms { run.sites.len() } else { 0 }];
        let mut scan = Self { rhythms, idle: vec![Nanos::ZERO; bins + 1], bin: duration.0 / bins as i64 + 1 };
        let is_local: Vec<_> =
            run.sites[..scan.rhythms.len()].iter().map(|site| site.spec().is_local()).collect();
        let thread = rank.totals.threads.iter().max_by_key(|(_, calls)| calls.time).map_or(0, |(&id, _)| id);
        let [began, ended] = [rank.began, rank.end()].map(|moment| clock.since_start(rank, moment));
        scan.add_idle(Nanos::ZERO, began, 1.0);
        scan.add_idle(ended, duration, 1.0);
        for call in rank.open_calls.iter().filter(|call| call.thread == thread && !call.polling) {
            scan.add_idle(clock.since_start(rank, call.enter), ended, 1.0);
        }
        let (mut timeline, mut previous) = (run.timeline(rank).for_times(), began);
        // The bin of the last call, with its bounds. Most calls lie in it too.
        let mut bin = (0, (Nanos(1), Nanos::ZERO));
        while let Some(event) = timeline.next_event()? {
            if event.thread != thread || event.nested || event.kind == EventKind::Lost {
                continue;
            }
            let [enter, exit] = [event.enter, event.exit].map(|moment| clock.since_start(rank, moment));
            if event.is_dropped() {
                scan.add_dropped(event, (enter, exit), &is_local);
                previous = exit;
                continue;
            }
            let work =
                if event.kind == EventKind::Polls { PollingLoop::of(event).work() } else { Nanos::ZERO };
            let share = if work > Nanos::ZERO { 1.0 - crate::words::ratio(work, exit - enter) } else { 1.0 };
            let (from, to) = (enter.max(began), exit.min(ended));
            if work == Nanos::ZERO && bin.1.0 <= from && from <= to && to <= bin.1.1 {
                scan.idle[bin.0] += to - from;
            } else {
                scan.add_idle(from, to, share);
                let index = (to.0 / scan.bin).clamp(0, bins as i64 - 1);
                bin = (index as usize + 1, (Nanos(index * scan.bin), Nanos((index + 1) * scan.bin)));
            }
            if with_rhythms && event.kind == EventKind::Call && exit <= ended && !is_local[event.site.index()]
            {
                scan.rhythms[event.site.index()].add(exit, exit - previous);
                previous = exit;
            }
        }
        for index in 1..scan.idle.len() {
            let earlier = scan.idle[index - 1];
            scan.idle[index] += earlier;
        }
        Ok(scan)
    }

    fn add_dropped(&mut self, gap: &Event, (from, to): (Nanos, Nanos), is_local: &[bool]) {
        let mut in_mpi = Nanos::ZERO;
        for op in &gap.ops {
            let Op::Dropped { site, count, time } = *op else { continue };
            in_mpi += time;
            let rhythm = self.rhythms.get_mut(site.index()).filter(|_| !is_local[site.index()]);
            rhythm.into_iter().for_each(|rhythm| rhythm.add_dropped(count, (from, to), time));
        }
        self.add_idle(from, to, crate::words::ratio(in_mpi, to - from).min(1.0));
    }

    fn add_idle(&mut self, from: Nanos, to: Nanos, share: f64) {
        let mut from = from.0.max(0);
        while from < to.0 {
            let index = from / self.bin + 1;
            let Some(sum) = self.idle.get_mut(index as usize) else { return };
            let until = to.0.min(index * self.bin);
            *sum += Nanos(((until - from) as f64 * share) as i64);
            from = until;
        }
    }

    /// Within a bin, computation counts as evenly spread.
    pub fn computation(&self, from: Nanos, to: Nanos) -> Nanos {
        let idle_until = |Nanos(moment): Nanos| {
            let index = ((moment / self.bin).max(0) as usize).min(self.idle.len() - 2);
            let share = (moment - index as i64 * self.bin) as f64 / self.bin as f64;
            self.idle[index] + (self.idle[index + 1] - self.idle[index]).times(share)
        };
        (to - from - (idle_until(to) - idle_until(from))).max(Nanos::ZERO)
    }
}
