//! The pass over the waits from last to first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io;

use rankscope_format::wire::{Cursor, Malformed};
use rankscope_format::{Nanos, SiteId, WorldRank};
use rustc_hash::FxHashMap;

use super::Histories;
use super::record::{Record, fill_stretch, take_times};
use super::spill::Spill;
use crate::history::{Profile, Slot};
use crate::lane::Thread;
use crate::sweep::Sweep;
use crate::{Error, Observer, Segment};

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub short_term: f64,
    pub long_term: f64,
}

pub struct Blame {
    /// By the rank's index.
    pub costs: Vec<FxHashMap<Slot, Cost>>,
    pub unexplained: f64,
    /// The critical path, by the rank's index and by activity.
    pub path_by_rank: Vec<Nanos>,
    pub path: Profile,
}

/// From the wait numbered `below - 1` downwards, each nanosecond waited has caused `change` more.
struct Change {
    below: u64,
    change: f64,
}

impl Ord for Change {
    fn cmp(&self, other: &Self) -> Ordering {
        self.below.cmp(&other.below)
    }
}

impl PartialOrd for Change {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Change {
    fn eq(&self, other: &Self) -> bool {
        self.below == other.below
    }
}

impl Eq for Change {}

/// How much later waiting each of one thread's waits is to blame for. A wait passes its blame to a whole
/// range of its cause's waits, which is kept as a change at either end of the range.
#[derive(Default)]
struct Debts {
    /// The waits that have not been visited.
    remaining: u64,
    rate: f64,
    changes: BinaryHeap<Change>,
}

impl Debts {
    /// Visits the next wait, and returns what each of its nanoseconds has caused.
    #[inline(always)]
    fn visit(&mut self) -> f64 {
        while let Some(top) = self.changes.peek().filter(|top| top.below >= self.remaining) {
            self.rate += top.change;
            self.changes.pop();
        }
        // No range is open, so anything else is rounding.
        if self.changes.is_empty() {
            self.rate = 0.0;
        }
        self.remaining -= 1;
        self.rate.max(0.0)
    }

    #[inline(always)]
    fn charge(&mut self, waits: std::ops::Range<u64>, rate: f64) {
        if waits.end >= self.remaining {
            self.rate += rate;
        } else {
            self.changes.push(Change { below: waits.end, change: rate });
        }
        self.changes.push(Change { below: waits.start, change: -rate });
    }
}

/// The earliest known point of the critical path.
struct Head {
    thread: Thread,
    moment: Nanos,
    /// How many waits the thread had behind it. The path leaves the thread at the last of them.
    waits: u64,
}

struct Pass<'s, 'a> {
    sweep: &'s Sweep<'a>,
    /// By the rank's index and the thread.
    debts: Vec<Vec<Debts>>,
    head: Option<Head>,
    segments: Vec<Segment>,
    blame: Blame,
}

pub fn blame(
    mut spill: Spill,
    sweep: &Sweep,
    histories: &Histories,
    observer: &mut dyn Observer,
    done: f64,
) -> Result<Blame, Error> {
    let mut pass = Pass::new(sweep, histories);
    let batches = spill.len();
    while let Some(batch) = spill.pop().map_err(Error::spill)? {
        pass.batch(&batch).map_err(|cause| Error::spill(io::Error::other(cause.0)))?;
        pass.report(observer)?;
        observer.progress(1.0 - (1.0 - done) * spill.len() as f64 / batches as f64);
    }
    pass.extend_path(sweep.world.origin, None);
    pass.report(observer)?;
    Ok(pass.blame)
}

impl<'s, 'a> Pass<'s, 'a> {
    fn new(sweep: &'s Sweep<'a>, histories: &Histories) -> Self {
        let run = sweep.world.run;
        let debts = sweep.readers().map(|reader| {
            let lanes = (0..).zip(&reader.tracker.lanes).map(|(thread, lane)| {
                let history = histories.of(Thread(reader.rank.rank, thread));
                Debts { remaining: history.waits_by(history.place(lane.end())).0, ..Debts::default() }
            });
            lanes.collect()
        });
        let blame = Blame {
            costs: vec![FxHashMap::default(); run.ranks.len()],
            unexplained: 0.0,
            path_by_rank: vec![Nanos::ZERO; run.ranks.len()],
            path: Profile::new(run.sites.len()),
        };
        let mut pass = Self { sweep, debts: debts.collect(), head: None, segments: Vec::new(), blame };
        if let Some((moment, thread)) = last_to_end(sweep).filter(|&(moment, _)| moment > sweep.world.origin)
        {
            let (history, mut times) = (histories.of(thread), Vec::new());
            let place = history.place(moment);
            let (waits, last_wait_end) = history.waits_by(place);
            history.add(last_wait_end, place, &mut pass.blame.path);
            pass.blame.path.empty_into(&mut times);
            fill_stretch(&mut times, moment - last_wait_end, SiteId(0));
            times.into_iter().for_each(|(slot, time)| pass.blame.path.add(slot, time));
            pass.head = Some(Head { thread, moment, waits });
        }
        pass
    }

    fn debts(&mut self, thread: Thread) -> &mut Debts {
        &mut self.debts[self.sweep.world.caller(thread.0)][thread.1 as usize]
    }

    fn batch(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let (mut input, mut record) = (Cursor(bytes), Record::empty());
        while !input.is_empty() {
            record.read(&mut input)?;
            let debts = self.debts(record.waiter);
            let (count, caused) = (debts.remaining, debts.visit() * record.length.0 as f64);
            self.share_out(&record, caused);
            if self.head.as_ref().is_some_and(|head| head.thread == record.waiter && head.waits == count) {
                let head = Head { thread: record.cause, moment: record.end, waits: record.inherited.end };
                self.extend_path(record.end, Some(head));
                take_times(&mut input, |slot, time| self.blame.path.add(slot, time))?;
            } else {
                take_times(&mut input, |_, _| {})?;
            }
        }
        Ok(())
    }

    /// Divides a wait, and the later waiting that it `caused`, between its cause's delays and waits.
    #[inline(always)]
    fn share_out(&mut self, record: &Record, caused: f64) {
        let length = record.length.0 as f64;
        let total = (record.inherited_time + record.delays.iter().map(|&(_, time)| time).sum()).0 as f64;
        if total <= 0.0 {
            self.blame.unexplained += length + caused;
            return;
        }
        let (direct, indirect) = ((length / total).min(1.0), caused / total);
        self.blame.unexplained += (length - total).max(0.0);
        let costs = &mut self.blame.costs[self.sweep.world.caller(record.cause.0)];
        for &(slot, delay) in &record.delays {
            let cost = costs.entry(slot).or_default();
            cost.short_term += direct * delay.0 as f64;
            cost.long_term += indirect * delay.0 as f64;
        }
        if !record.inherited.is_empty() {
            self.debts(record.cause).charge(record.inherited.clone(), direct + indirect);
        }
    }

    /// Takes the path back to `from` on its present thread, and goes on at `next`.
    #[inline(always)]
    fn extend_path(&mut self, from: Nanos, next: Option<Head>) {
        let Some(Head { thread: Thread(rank, thread), moment: to, .. }) =
            std::mem::replace(&mut self.head, next)
        else {
            return;
        };
        self.blame.path_by_rank[self.sweep.world.caller(rank)] += to - from;
        if self.sweep.world.streams.critical_path && from < to {
            self.segments.push(Segment { rank, thread, from, to });
        }
    }

    fn report(&mut self, observer: &mut dyn Observer) -> Result<(), Error> {
        self.segments
            .drain(..)
            .try_for_each(|segment| observer.critical_segment(&segment))
            .map_err(Error::Observer)
    }
}

/// The last moment of the run that a timeline reaches, and its thread.
fn last_to_end(sweep: &Sweep) -> Option<(Nanos, Thread)> {
    let ends = sweep.readers().filter_map(|reader| {
        let (end, thread) = reader.tracker.lanes.iter().map(|lane| lane.end()).zip(0..).max()?;
        let rank: WorldRank = reader.rank.rank;
        Some((end.min(sweep.world.align(reader.rank.clock, reader.rank.ended)), Thread(rank, thread)))
    });
    ends.max_by_key(|&(end, thread)| (end, std::cmp::Reverse(thread)))
}
