//! The pass over the waits from last to first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io;

use rankscope_format::wire::{Cursor, Malformed};
use rankscope_format::{Nanos, SiteId, WorldRank};
use rustc_hash::FxHashMap;

use super::ThreadHistories;
use super::record::{WaitRecord, fill_stretch, take_times};
use super::spill::SpillFile;
use crate::forward_pass::ForwardPass;
use crate::history::{ActivityIndex, ActivityTimes};
use crate::pending_calls::ThreadKey;
use crate::{Error, Observer, PathSegment};

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct DelayCost {
    pub short_term: f64,
    pub long_term: f64,
}

pub struct DelayBlame {
    /// By the rank's index.
    pub costs: Vec<FxHashMap<ActivityIndex, DelayCost>>,
    pub unexplained: f64,
    /// The critical path, by the rank's index and by activity.
    pub path_by_rank: Vec<Nanos>,
    pub path: ActivityTimes,
}

/// From the wait numbered `below - 1` downwards, each nanosecond waited has caused `change` more.
struct RateChange {
    below: u64,
    change: f64,
}

impl Ord for RateChange {
    fn cmp(&self, other: &Self) -> Ordering {
        self.below.cmp(&other.below)
    }
}

impl PartialOrd for RateChange {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RateChange {
    fn eq(&self, other: &Self) -> bool {
        self.below == other.below
    }
}

impl Eq for RateChange {}

/// How much later waiting each of one thread's waits is to blame for. A wait passes its blame to a whole
/// range of its cause's waits, which is kept as a change at either end of the range.
#[derive(Default)]
struct PropagatedBlame {
    /// The waits that have not been visited.
    remaining: u64,
    rate: f64,
    changes: BinaryHeap<RateChange>,
}

impl PropagatedBlame {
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
            self.changes.push(RateChange { below: waits.end, change: rate });
        }
        self.changes.push(RateChange { below: waits.start, change: -rate });
    }
}

/// The earliest known point of the critical path.
struct PathHead {
    thread: ThreadKey,
    moment: Nanos,
    /// How many waits the thread had behind it. The path leaves the thread at the last of them.
    waits: u64,
}

struct BackwardPass<'s, 'a> {
    forward: &'s ForwardPass<'a>,
    /// By the rank's index and the thread.
    debts: Vec<Vec<PropagatedBlame>>,
    head: Option<PathHead>,
    segments: Vec<PathSegment>,
    blame: DelayBlame,
}

pub fn blame(
    mut spill: SpillFile,
    forward: &ForwardPass,
    histories: &ThreadHistories,
    observer: &mut dyn Observer,
    done: f64,
) -> Result<DelayBlame, Error> {
    let mut pass = BackwardPass::new(forward, histories);
    let batches = spill.len();
    while let Some(batch) = spill.pop().map_err(Error::spill)? {
        pass.batch(&batch).map_err(|cause| Error::spill(io::Error::other(cause.0)))?;
        pass.report(observer)?;
        observer.progress(1.0 - (1.0 - done) * spill.len() as f64 / batches as f64);
    }
    pass.extend_path(forward.pass.origin, None);
    pass.report(observer)?;
    Ok(pass.blame)
}

impl<'s, 'a> BackwardPass<'s, 'a> {
    fn new(forward: &'s ForwardPass<'a>, histories: &ThreadHistories) -> Self {
        let run = forward.pass.run;
        let debts = forward.readers().map(|reader| {
            let lanes = (0..).zip(&reader.tracker.lanes).map(|(thread, lane)| {
                let history = histories.of(ThreadKey(reader.rank.rank, thread));
                PropagatedBlame {
                    remaining: history.waits_by(history.place(lane.end())).0,
                    ..PropagatedBlame::default()
                }
            });
            lanes.collect()
        });
        let blame = DelayBlame {
            costs: vec![FxHashMap::default(); run.ranks.len()],
            unexplained: 0.0,
            path_by_rank: vec![Nanos::ZERO; run.ranks.len()],
            path: ActivityTimes::new(run.sites.len()),
        };
        let mut pass = Self { forward, debts: debts.collect(), head: None, segments: Vec::new(), blame };
        if let Some((moment, thread)) =
            last_to_end(forward).filter(|&(moment, _)| moment > forward.pass.origin)
        {
            let (history, mut times) = (histories.of(thread), Vec::new());
            let place = history.place(moment);
            let (waits, last_wait_end) = history.waits_by(place);
            history.add(last_wait_end, place, &mut pass.blame.path);
            pass.blame.path.empty_into(&mut times);
            fill_stretch(&mut times, moment - last_wait_end, SiteId(0));
            times.into_iter().for_each(|(slot, time)| pass.blame.path.add(slot, time));
            pass.head = Some(PathHead { thread, moment, waits });
        }
        pass
    }

    fn debts(&mut self, thread: ThreadKey) -> &mut PropagatedBlame {
        &mut self.debts[self.forward.pass.caller(thread.0)][thread.1 as usize]
    }

    fn batch(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let (mut input, mut record) = (Cursor(bytes), WaitRecord::empty());
        while !input.is_empty() {
            record.read(&mut input)?;
            let debts = self.debts(record.waiter);
            let (count, caused) = (debts.remaining, debts.visit() * record.length.0 as f64);
            self.share_out(&record, caused);
            if self.head.as_ref().is_some_and(|head| head.thread == record.waiter && head.waits == count) {
                let head = PathHead { thread: record.cause, moment: record.end, waits: record.inherited.end };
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
    fn share_out(&mut self, record: &WaitRecord, caused: f64) {
        let length = record.length.0 as f64;
        let total = (record.inherited_time + record.delays.iter().map(|&(_, time)| time).sum()).0 as f64;
        if total <= 0.0 {
            self.blame.unexplained += length + caused;
            return;
        }
        let (direct, indirect) = ((length / total).min(1.0), caused / total);
        self.blame.unexplained += (length - total).max(0.0);
        let costs = &mut self.blame.costs[self.forward.pass.caller(record.cause.0)];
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
    fn extend_path(&mut self, from: Nanos, next: Option<PathHead>) {
        let Some(PathHead { thread: ThreadKey(rank, thread), moment: to, .. }) =
            std::mem::replace(&mut self.head, next)
        else {
            return;
        };
        self.blame.path_by_rank[self.forward.pass.caller(rank)] += to - from;
        if self.forward.pass.streams.critical_path && from < to {
            self.segments.push(PathSegment { rank, thread, from, to });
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
fn last_to_end(forward: &ForwardPass) -> Option<(Nanos, ThreadKey)> {
    let ends = forward.readers().filter_map(|reader| {
        let (end, thread) = reader.tracker.lanes.iter().map(|lane| lane.end()).zip(0..).max()?;
        let rank: WorldRank = reader.rank.rank;
        Some((end.min(forward.pass.align(reader.rank.clock, reader.rank.ended)), ThreadKey(rank, thread)))
    });
    ends.max_by_key(|&(end, thread)| (end, std::cmp::Reverse(thread)))
}
