//! Delay costs and the critical path.
//!
//! Both follow waits from the last to the first. While the timelines are read, each wait gets a compact
//! [record](record) of what its cause did beforehand; [`backward`] then reads the records in reverse.

mod backward;
mod cause;
mod histories;
mod late_work;
mod order;
mod record;
mod samples;
mod spill;
mod words;

use std::io;

use rankscope_format::Nanos;
use rankscope_format::wire::Cursor;
use rayon::prelude::*;

pub use backward::{DelayBlame, DelayCost, blame};
pub use cause::fill_stretch;
pub use histories::ThreadHistories;
pub use late_work::LateWorkSums;
pub use spill::SpillFile;

use crate::Error;
use crate::forward_pass::ForwardPass;
use crate::output::{DecidedCalls, FoundWait};
use crate::pass_context::{FIRST_MOMENT, PassContext};
use crate::pending_calls::ThreadKey;
use crate::predicting_map::PredictingMap;
use crate::workers::ReceivedParcels;
use record::{RecordBatch, WaitRecordWriter};
use words::{Word, WordWriter};

/// The most waits that are recorded together, and the most tasks that share those of a batch of rounds.
const BATCH: usize = 2048;
const TASKS: usize = 64;
/// For how many pairs of threads the last wait is remembered.
const PAIRS: usize = 1 << 20;

/// Records the waits of one batch of rounds. It shares nothing with the forward pass, which can go on to the next meanwhile.
pub struct DelayRecorder<'a> {
    /// The batch of rounds, by shard, and the moment up to which its calls were decided.
    shards: Vec<DecidedCalls>,
    decided: Nanos,
    /// The waits of each shard, and then those of each other worker that have their cause here.
    waits: Vec<Vec<FoundWait>>,
    order: Vec<order::OrderedWait>,
    /// Room for the records.
    words: Vec<Word>,
    pub histories: ThreadHistories<'a>,
    samples: samples::SampleIndex,
    pub late_work: LateWorkSums,
    /// One string for each batch of rounds.
    pub spill: SpillFile,
    /// When each pair of threads last synchronised through a wait. The workers of both have it.
    pairs: PredictingMap<(ThreadKey, ThreadKey), Nanos>,
    /// The history before this moment may go at the next clearing, and the batches of rounds until then.
    forget_before: Nanos,
    round_batches_to_clearing: usize,
}

impl<'a> DelayRecorder<'a> {
    pub fn new(pass: &'a PassContext<'a>, spill: SpillFile) -> Result<Self, Error> {
        Ok(Self {
            shards: pass.own_shards.clone().map(|_| DecidedCalls::default()).collect(),
            decided: FIRST_MOMENT,
            waits: vec![Vec::new(); pass.own_shards.len() + pass.workers.count],
            order: Vec::new(),
            words: Vec::new(),
            histories: ThreadHistories::new(pass),
            spill,
            pairs: PredictingMap::default(),
            forget_before: FIRST_MOMENT,
            round_batches_to_clearing: 0,
            samples: samples::SampleIndex::of(pass)?,
            late_work: Default::default(),
        })
    }

    /// Takes what the last batch of rounds decided, in exchange for the emptied lists of the one before.
    pub fn take(&mut self, forward: &mut ForwardPass) {
        for ((decided, waits), shard) in self.shards.iter_mut().zip(&mut self.waits).zip(&mut forward.shards)
        {
            std::mem::swap(decided, &mut shard.output.decided);
            std::mem::swap(waits, &mut decided.waits);
        }
        self.decided = forward.decided;
    }

    /// Records the batch of rounds that it took last. It keeps all history for the summary if that `is_last`.
    pub fn advance(&mut self, is_last: bool) -> Result<(), Error> {
        let pass = self.histories.pass;
        self.histories.extend(&self.shards);
        let foreign_pins = self.tell_causes();
        order::arrange(&self.waits, &mut self.order);
        for each in &self.order {
            let FoundWait { wait, since, is_meeting, .. } =
                &mut self.waits[each.list as usize][each.index as usize];
            let (waiter, cause) = (ThreadKey::of(wait.call), ThreadKey::of(wait.cause));
            let pair = (waiter.min(cause), waiter.max(cause));
            if *is_meeting {
                *since = self.pairs.get(pair).map_or(*since, |&last| last.max(*since));
                continue;
            }
            let last = self.pairs.get_or_insert_with(pair, || FIRST_MOMENT);
            (*since, *last) = ((*since).max(*last), wait.end.max(*last));
        }

        let (clears, mut out) = (self.round_batches_to_clearing == 0 && !is_last, pass.workers.parcels());
        let pairs = if clears { self.own_pairs() } else { (0, 0) };
        out.put_for_all(&pairs);
        if pass.workers.count > 1 {
            let mut writer = WaitRecordWriter::new(&self.histories, &self.samples);
            for (worker, waits) in self.waits[self.shards.len()..].iter().enumerate() {
                waits.iter().rev().for_each(|found| writer.answer(found, out.bytes(worker)));
            }
            self.order.retain(|each| (each.list as usize) < self.shards.len());
        }
        let mut answers = out.exchange();
        let pairs =
            answers.take_from_all(pairs).into_iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        self.record(&answers).map_err(Error::spill)?;
        if clears {
            self.clear_history(pairs, foreign_pins);
        }
        self.round_batches_to_clearing = self.round_batches_to_clearing.saturating_sub(1);
        self.shards.iter_mut().for_each(DecidedCalls::clear);
        self.waits.iter_mut().for_each(Vec::clear);
        Ok(())
    }

    /// Gives each other worker the waits that its ranks have caused. Returns the pins that they have in histories here.
    fn tell_causes(&mut self) -> Vec<(ThreadKey, Nanos)> {
        let (pass, mut foreign_pins) = (self.histories.pass, Vec::new());
        if pass.workers.count == 1 {
            return foreign_pins;
        }
        let (mut told, mut out) =
            (vec![(Vec::new(), Vec::new()); pass.workers.count], pass.workers.parcels());
        for (decided, waits) in self.shards.iter().zip(&self.waits) {
            for found in waits {
                pass.other_worker(found.wait.cause.rank)
                    .into_iter()
                    .for_each(|worker| told[worker].0.push(found));
            }
            for pin in &decided.pins {
                pass.other_worker(pin.0.0).into_iter().for_each(|worker| told[worker].1.push(pin));
            }
        }
        pass.workers.others().for_each(|worker| out.put(worker, &told[worker]));
        let mut parcels = out.exchange();
        for worker in pass.workers.others() {
            let (waits, pins): (_, Vec<(ThreadKey, Nanos)>) = parcels.take(worker);
            self.waits[self.shards.len() + worker] = waits;
            foreign_pins.extend(pins);
        }
        foreign_pins
    }

    /// The records are made rank by rank, which finds the histories in the cache, and only then put in the order of time.
    fn record(&mut self, answers: &ReceivedParcels) -> io::Result<()> {
        let lists = &self.waits[..self.shards.len()];
        let chunks = Vec::from_iter(lists.iter().flat_map(|waits| waits.chunks(BATCH)));
        // Answers can only be read in order.
        let together = if self.histories.pass.workers.count > 1 {
            chunks.len().max(1)
        } else {
            chunks.len().div_ceil(TASKS).max(1)
        };
        let tasks = chunks.par_chunks(together).flat_map_iter(|chunks| {
            let mut writer = WaitRecordWriter::new(&self.histories, &self.samples);
            let mut answers = Vec::from_iter(answers.rest().map(Cursor));
            Vec::from_iter(chunks.iter().rev().map(|waits| writer.batch(waits, &mut answers)))
                .into_iter()
                .rev()
        });
        let (batches, late_work): (Vec<_>, Vec<_>) = tasks.unzip();
        late_work.into_iter().for_each(|late_work| self.late_work.merge(late_work));

        let firsts = lists
            .iter()
            .scan(0, |next, waits| Some(std::mem::replace(next, *next + waits.len().div_ceil(BATCH))));
        let (firsts, mut previous_end) = (Vec::from_iter(firsts), Nanos::ZERO);
        self.words.resize(
            batches.iter().map(RecordBatch::most_words).sum::<usize>().max(self.words.len()),
            Word::default(),
        );
        let mut out = WordWriter { words: &mut self.words, len: 0 };
        for &order::OrderedWait { end, list, index } in self.order.iter().rev() {
            let batch = &batches[firsts[list as usize] + index as usize / BATCH];
            batch.copy(index as usize % BATCH, std::mem::replace(&mut previous_end, end) - end, &mut out);
        }
        self.spill.push(out.words[..out.len].as_flattened())
    }

    /// How many pairs have their first thread here, and the sum of their moments.
    fn own_pairs(&self) -> (usize, i128) {
        let own = self.pairs.iter().filter(|(pair, _)| self.histories.pass.other_worker(pair.0.0).is_none());
        own.fold((0, 0), |(count, sum), (_, moment)| (count + 1, sum + i128::from(moment.0)))
    }

    /// Drops the history that no later wait can ask about. It is given [`Self::own_pairs`] of all workers together.
    fn clear_history(&mut self, (pairs, sum): (usize, i128), foreign_pins: Vec<(ThreadKey, Nanos)>) {
        if pairs > PAIRS {
            self.pairs.retain(|_, moment| i128::from(moment.0) > sum / pairs as i128);
        }
        let before = std::mem::replace(&mut self.forget_before, self.decided);
        let old = self.pairs.iter().filter(|&(_, &moment)| moment <= before);
        let of_pairs = old.flat_map(|((one, other), &moment)| [(one, moment), (other, moment)]);
        let of_lanes = self.shards.iter().flat_map(|decided| &decided.pins).copied();
        self.histories.forget(before, of_pairs.chain(of_lanes).chain(foreign_pins));
        // Going through the pairs must not outweigh the batches of rounds in between.
        self.round_batches_to_clearing = 1 + pairs.min(PAIRS) / (PAIRS / 8);
    }
}
