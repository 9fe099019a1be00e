//! The pass over the waits from last to first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io;

use rankscope_format::wire::Malformed;
use rankscope_format::{Nanos, SiteId};
use rustc_hash::FxHashMap;

use super::order::along_chains;
use super::record::WaitRecord;
use super::spill::SpillFile;
use super::words::WordReader;
use crate::history::{ActivityIndex, ActivityTimes};
use crate::pass_context::PassContext;
use crate::pending_calls::ThreadKey;
use crate::rank_sums::RankSums;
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
    /// The next wait has the rest of a stretch of the critical path.
    continues_path: bool,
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
    pass: &'s PassContext<'a>,
    /// By the rank's index and the thread.
    debts: Vec<Vec<PropagatedBlame>>,
    head: Option<PathHead>,
    segments: Vec<PathSegment>,
    blame: DelayBlame,
}

/// `spills` has the records of each worker, and `done` is the share of the whole work that lies behind.
pub fn blame(
    pass: &PassContext,
    ranks: &[RankSums],
    mut spills: Vec<SpillFile>,
    observer: &mut dyn Observer,
    done: f64,
) -> Result<DelayBlame, Error> {
    let (mut backward, batches) = (BackwardPass::new(pass, ranks), spills[0].len());
    for left in (0..batches).rev() {
        let records = spills.iter_mut().map(|spill| Ok(spill.pop()?.unwrap_or_default()));
        let records = records.collect::<io::Result<Vec<_>>>().map_err(Error::spill)?;
        backward.batch(&records).map_err(|cause| Error::spill(io::Error::other(cause.0)))?;
        backward.report(observer)?;
        observer.progress(1.0 - (1.0 - done) * left as f64 / batches as f64);
    }
    backward.extend_path(pass.origin, None);
    backward.report(observer)?;
    backward.account_for_circles();
    Ok(backward.blame)
}

impl<'s, 'a> BackwardPass<'s, 'a> {
    fn new(pass: &'s PassContext<'a>, ranks: &[RankSums]) -> Self {
        let debt = |&remaining| PropagatedBlame { remaining, ..PropagatedBlame::default() };
        let debts = ranks.iter().map(|rank| rank.waits_by_thread.iter().map(debt).collect()).collect();
        let mut blame = DelayBlame {
            costs: vec![FxHashMap::default(); ranks.len()],
            unexplained: 0.0,
            path_by_rank: vec![Nanos::ZERO; ranks.len()],
            path: ActivityTimes::new(pass.run.sites.len()),
        };
        let ends = ranks.iter().filter_map(|rank| rank.last_stretch.as_ref());
        let last = ends.max_by_key(|last| (last.end, std::cmp::Reverse(last.thread)));
        let head = last.filter(|last| last.end > pass.origin).map(|last| {
            last.times.iter().for_each(|&(slot, time)| blame.path.add(slot, time));
            PathHead { thread: last.thread, moment: last.end, waits: last.waits }
        });
        Self { pass, debts, head, segments: Vec::new(), blame }
    }

    fn debts(&mut self, thread: ThreadKey) -> &mut PropagatedBlame {
        &mut self.debts[self.pass.caller(thread.0)][thread.1 as usize]
    }

    /// Visits the workers' records of one batch of rounds, in the order that one worker would have given them.
    fn batch(&mut self, records: &[Vec<u8>]) -> Result<(), Malformed> {
        let (mut inputs, mut heap) = (Vec::new(), BinaryHeap::new());
        for bytes in records.iter().filter(|bytes| !bytes.is_empty()) {
            let mut input = WordReader(bytes.as_chunks().0);
            let first = WaitRecord::read(&mut input, Nanos::ZERO)?;
            heap.push((first.end, first.waiter, inputs.len()));
            inputs.push((input, first));
        }
        let mut tied = Vec::<WaitRecord>::new();
        while let Some((.., index)) = heap.pop() {
            let ((mut input, mut record), other) =
                (inputs[index], heap.peek().map(|&(end, waiter, _)| (end, waiter)));
            loop {
                if tied.first().is_some_and(|first| first.end != record.end) {
                    self.visit_tied(&mut tied)?;
                }
                let next =
                    (!input.0.is_empty()).then(|| WaitRecord::read(&mut input, record.end)).transpose()?;
                let is_tied = |end| end == record.end;
                if !tied.is_empty()
                    || next.is_some_and(|next| is_tied(next.end))
                    || other.is_some_and(|it| is_tied(it.0))
                {
                    tied.push(record);
                } else {
                    self.visit(&record)?;
                }
                let Some(next) = next else { break };
                record = next;
                if other.is_some_and(|other| other > (record.end, record.waiter)) {
                    inputs[index] = (input, record);
                    heap.push((record.end, record.waiter, index));
                    break;
                }
            }
        }
        self.visit_tied(&mut tied)
    }

    fn visit_tied(&mut self, tied: &mut Vec<WaitRecord>) -> Result<(), Malformed> {
        if tied.iter().any(|record| record.is_chained) {
            let order =
                along_chains(&Vec::from_iter(tied.iter().map(|record| (record.waiter, record.cause))));
            *tied = order.into_iter().map(|index| tied[index]).collect();
        }
        tied.iter().try_for_each(|record| self.visit(record))?;
        tied.clear();
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, record: &WaitRecord) -> Result<(), Malformed> {
        let debts = self.debts(record.waiter);
        let (count, caused) = (debts.remaining, debts.visit() * record.length.0 as f64);
        let mut is_on_path = std::mem::take(&mut debts.continues_path);
        self.share_out(record, caused)?;
        if self.head.as_ref().is_some_and(|head| head.thread == record.waiter && head.waits >= count) {
            let head = PathHead { thread: record.cause, moment: record.end, waits: record.waits };
            self.extend_path(record.end, Some(head));
            is_on_path = true;
        }
        if is_on_path {
            self.debts(record.waiter).continues_path = record.is_continued;
            record.stretch(|slot, time| self.blame.path.add(slot, time))?;
        }
        Ok(())
    }

    /// Divides a wait, and the later waiting that it `caused`, between its cause's delays and waits.
    #[inline(always)]
    fn share_out(&mut self, record: &WaitRecord, caused: f64) -> Result<(), Malformed> {
        let (length, total) = (record.length.0 as f64, (record.inherited.time + record.delay).0 as f64);
        if total <= 0.0 {
            self.blame.unexplained += length + caused;
            return Ok(());
        }
        let (direct, indirect) = ((length / total).min(1.0), caused / total);
        self.blame.unexplained += (length - total).max(0.0);
        if record.inherited.count > 0 {
            self.debts(record.cause)
                .charge(record.waits - record.inherited.count..record.waits, direct + indirect);
        }
        let costs = &mut self.blame.costs[self.pass.caller(record.cause.0)];
        record.delays(|slot, delay| {
            let cost = match costs.get_mut(&slot) {
                Some(cost) => cost,
                None => costs.entry(slot).or_default(),
            };
            cost.short_term += direct * delay.0 as f64;
            cost.long_term += indirect * delay.0 as f64;
        })
    }

    /// Where waits go round in a circle, the path has passed one by, and nothing has said what came before that.
    fn account_for_circles(&mut self) {
        let mut times = Vec::new();
        self.blame.path.empty_into(&mut times);
        super::fill_stretch(&mut times, self.blame.path_by_rank.iter().copied().sum(), SiteId(0));
        times.into_iter().for_each(|(slot, time)| self.blame.path.add(slot, time));
    }

    /// Takes the path back to `from` on its present thread, and goes on at `next`.
    #[inline(always)]
    fn extend_path(&mut self, from: Nanos, next: Option<PathHead>) {
        let Some(PathHead { thread: ThreadKey(rank, thread), moment: to, .. }) =
            std::mem::replace(&mut self.head, next)
        else {
            return;
        };
        self.blame.path_by_rank[self.pass.caller(rank)] += to - from;
        if self.pass.streams.critical_path && from < to {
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
