//! Delay costs and the critical path.
//!
//! Both follow waits from the last to the first. While the timelines are read, each wait gets a compact
//! [record](record) of what its cause did beforehand; [`backward`] then reads the records in reverse.

mod backward;
mod histories;
mod late_work;
mod order;
mod record;
mod samples;
mod spill;

use std::io;

use rankscope_format::Nanos;
use rayon::prelude::*;

pub use backward::{DelayBlame, DelayCost};
pub use histories::ThreadHistories;

use crate::forward_pass::{ForwardPass, PassTuning};
use crate::output::{DecidedCalls, FoundWait};
use crate::pass_context::{FIRST_MOMENT, PassContext};
use crate::pending_calls::ThreadKey;
use crate::predicting_map::PredictingMap;
use crate::{Error, LateWork, Observer};

/// The waits that are recorded by one task, and read back at once.
const BATCH: usize = 2048;
/// For how many pairs of threads the last wait is remembered.
const PAIRS: usize = 1 << 20;

/// Records the waits of one batch of rounds. It shares nothing with the forward pass, which can go on to the next meanwhile.
pub struct DelayRecorder<'a> {
    /// The batch of rounds, by shard, and the moment up to which its calls were decided.
    shards: Vec<DecidedCalls>,
    decided: Nanos,
    order: Vec<order::OrderedWait>,
    histories: ThreadHistories<'a>,
    samples: samples::SampleIndex,
    late_work: late_work::LateWorkSums,
    spill: spill::SpillFile,
    /// When each pair of threads last synchronised through a wait.
    pairs: PredictingMap<(ThreadKey, ThreadKey), Nanos>,
    /// The history before this moment may go at the next clearing, and the batches of rounds until then.
    forget_before: Nanos,
    round_batches_to_clearing: usize,
}

impl<'a> DelayRecorder<'a> {
    pub fn new(pass: &'a PassContext<'a>, tuning: PassTuning) -> Result<Self, Error> {
        Ok(Self {
            shards: (0..pass.shards()).map(|_| DecidedCalls::default()).collect(),
            decided: FIRST_MOMENT,
            order: Vec::new(),
            histories: ThreadHistories::new(pass),
            spill: spill::SpillFile::new(tuning.spill_after),
            pairs: PredictingMap::default(),
            forget_before: FIRST_MOMENT,
            round_batches_to_clearing: 0,
            samples: samples::SampleIndex::of(pass)?,
            late_work: Default::default(),
        })
    }

    /// Takes what the last batch of rounds decided, in exchange for the emptied lists of the one before.
    pub fn take(&mut self, forward: &mut ForwardPass) {
        for (decided, shard) in self.shards.iter_mut().zip(&mut forward.shards) {
            std::mem::swap(decided, &mut shard.output.decided);
        }
        self.decided = forward.decided;
    }

    /// Records the batch of rounds that it took last, which others will follow.
    pub fn advance(&mut self) -> Result<(), Error> {
        self.record().map_err(Error::spill)?;
        if self.round_batches_to_clearing == 0 {
            self.clear_history();
        }
        self.round_batches_to_clearing -= 1;
        self.shards.iter_mut().for_each(DecidedCalls::clear);
        Ok(())
    }

    /// Records the last batch of rounds and goes back through all. `done` is the share of the whole work that lies behind.
    pub fn finish(
        mut self,
        forward: &ForwardPass,
        observer: &mut dyn Observer,
        done: f64,
    ) -> Result<(DelayBlame, Vec<LateWork>, ThreadHistories<'a>), Error> {
        self.record().map_err(Error::spill)?;
        let blame = backward::blame(self.spill, forward, &self.histories, observer, done)?;
        Ok((blame, self.late_work.into_rows(), self.histories))
    }

    fn record(&mut self) -> io::Result<()> {
        self.histories.extend(&self.shards);
        order::arrange(&self.shards, &mut self.order);
        for each in &self.order {
            let FoundWait { wait, since } = each.get_mut(&mut self.shards);
            let (waiter, cause) = (ThreadKey::of(wait.call), ThreadKey::of(wait.cause));
            let last = self.pairs.get_or_insert_with((waiter.min(cause), waiter.max(cause)), || FIRST_MOMENT);
            (*since, *last) = ((*since).max(*last), wait.end.max(*last));
        }
        let batches = self.order.par_chunks(BATCH).map_init(
            || record::WaitRecordWriter::new(&self.histories, &self.samples),
            |writer, batch| {
                writer.batch(batch.iter().rev().map(|each| (each.get(&self.shards), each.breaks_circle)))
            },
        );
        batches.collect::<Vec<_>>().into_iter().try_for_each(|(batch, late_work)| {
            self.late_work.merge(late_work);
            self.spill.push(batch)
        })
    }

    /// Drops the history that no later wait can ask about.
    fn clear_history(&mut self) {
        if self.pairs.len() > PAIRS {
            let mut moments: Vec<_> = self.pairs.iter().map(|(_, &moment)| moment).collect();
            let median = *moments.select_nth_unstable(self.pairs.len() / 2).1;
            self.pairs.retain(|_, moment| *moment > median);
        }
        let before = std::mem::replace(&mut self.forget_before, self.decided);
        let old = self.pairs.iter().filter(|&(_, &moment)| moment <= before);
        let of_pairs = old.flat_map(|((one, other), &moment)| [(one, moment), (other, moment)]);
        let of_lanes = self.shards.iter().flat_map(|decided| &decided.pins).copied();
        self.histories.forget(before, of_pairs.chain(of_lanes));
        // Going through the pairs must not outweigh the batches of rounds in between.
        self.round_batches_to_clearing = 1 + self.pairs.len() / (PAIRS / 8);
    }
}
