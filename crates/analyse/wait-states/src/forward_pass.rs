//! One pass over all timelines together, in rounds of bounded size.
//!
//! A round reads ahead on every rank, matches what lies before the *frontier* that all have reached, and
//! decides the waits of the calls that ended before the previous round's frontier. Each step runs on all
//! shards at once; between steps they exchange notes. What a few rounds have found, a *batch of rounds*, is handed on
//! together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankscope_format::{Nanos, OpenError};
use rayon::prelude::*;

use crate::mailboxes::{ShardMailboxes, exchange};
use crate::matching::{MatchAnswer, MatchNotes, MatchReplies, NoPartner, ProgressQuestion, ShardMatcher};
use crate::output::ShardOutput;
use crate::pass_context::{FIRST_MOMENT, NEVER, PassContext};
use crate::pending_calls::{PendingCalls, ThreadKey};
use crate::rank::stretches::Stretches;
use crate::rank::{CHUNK, RankReader, ReadContext};

/// The sizes that trade memory against speed. Apart from `stretches`, results depend on them only at the limits
/// of memory.
#[derive(Clone, Copy)]
pub struct PassTuning {
    /// The events of a round, if each rank then still gets `CHUNK` of them.
    pub round: usize,
    /// The most events of a round for each rank, if none can be overtaken. Small rounds stay in the cache.
    pub share: usize,
    /// The fewest events of a batch of rounds.
    pub round_batch: usize,
    /// How many calls may pile up behind one whose partner has not been read yet.
    pub patience: usize,
    /// How much of the record of waits stays in memory, in bytes.
    pub spill_after: usize,
    /// `None` for the whole run.
    pub stretches: Option<Stretches>,
}

impl PassTuning {
    pub const DEFAULT: Self = Self {
        round: 1 << 16,
        share: 1 << 8,
        round_batch: 1 << 13,
        patience: 1 << 21,
        spill_after: 32 << 20,
        stretches: None,
    };
}

/// Some consecutive ranks, and the matcher that serves them.
pub struct RankShard<'a> {
    pub readers: Vec<RankReader<'a>>,
    pub matcher: ShardMatcher,
    pub output: ShardOutput,
    notes: MatchNotes,
    answers: ShardMailboxes<MatchAnswer>,
}

impl RankShard<'_> {
    fn lanes(&self) -> impl Iterator<Item = &PendingCalls> {
        self.readers.iter().flat_map(|reader| &reader.tracker.lanes)
    }
}

pub struct ForwardPass<'a> {
    pub pass: &'a PassContext<'a>,
    pub shards: Vec<RankShard<'a>>,
    /// The calls that ended by this moment have been decided.
    pub decided: Nanos,
    frontier: Nanos,
    /// The chunks that each rank is kept ahead of the frontier.
    quota: usize,
    pub tuning: PassTuning,
    bytes: u64,
}

impl<'a> ForwardPass<'a> {
    pub fn new(pass: &'a PassContext<'a>, tuning: PassTuning) -> Self {
        let ranks = &pass.run.ranks;
        let shards = ranks.chunks(pass.shard_len()).map(|ranks| RankShard {
            readers: ranks.iter().map(|rank| RankReader::new(pass, rank, tuning.stretches)).collect(),
            matcher: ShardMatcher::new(ranks.len()),
            output: ShardOutput::default(),
            notes: MatchNotes::new(pass.shards()),
            answers: ShardMailboxes::new(pass.shards()),
        });
        // A round is also the margin for partners that other threads or a wrong clock make turn up late.
        let in_step = pass.corrections.len() <= 1 && ranks.iter().all(|rank| rank.totals.threads.len() <= 1);
        let round = if in_step { tuning.round.min(tuning.share * ranks.len()) } else { tuning.round };
        Self {
            pass,
            shards: shards.collect(),
            decided: FIRST_MOMENT,
            frontier: FIRST_MOMENT - Nanos(1),
            quota: round.div_ceil(ranks.len() * CHUNK),
            tuning,
            bytes: ranks.iter().map(|rank| rank.timeline_bytes()).sum(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.frontier == NEVER
    }

    /// The share of the timelines that has been read.
    pub fn done(&self) -> f64 {
        self.readers().map(RankReader::bytes_read).sum::<u64>() as f64 / self.bytes.max(1) as f64
    }

    pub fn readers(&self) -> impl Iterator<Item = &RankReader<'a>> {
        self.shards.iter().flat_map(|shard| &shard.readers)
    }

    /// Leaves what it finds in the shards' outputs.
    pub fn round_batch(&mut self) -> Result<(), OpenError> {
        let mut events = 0;
        while events < self.tuning.round_batch && !self.is_over() {
            events += CHUNK * self.round()?;
        }
        for RankShard { readers, output, .. } in &mut self.shards {
            for reader in readers {
                for (thread, lane) in (0..).zip(&reader.tracker.lanes) {
                    output.decided.pins.extend(lane.pins(ThreadKey(reader.rank.rank, thread)));
                }
            }
        }
        Ok(())
    }

    /// Returns how many chunks it read, or set out to.
    fn round(&mut self) -> Result<usize, OpenError> {
        let previous = self.frontier;
        let chunks = self.read()?;
        self.frontier = self.readers().map(RankReader::position).min().unwrap_or(NEVER);
        self.find_partners();
        self.decide(if self.is_over() { NEVER } else { previous });
        Ok(chunks)
    }

    fn read(&mut self) -> Result<usize, OpenError> {
        let (pass, frontier, quota) = (self.pass, self.frontier, self.quota);
        let chunks = self.shards.par_iter_mut().map(|RankShard { readers, notes, output, .. }| {
            let mut context = ReadContext { pass, notes, output };
            readers
                .iter_mut()
                .map(|reader| reader.top_up(frontier, quota, &mut context))
                .sum::<Result<usize, _>>()
        });
        let chunks: usize = chunks.sum::<Result<_, OpenError>>()?;

        // Where a few ranks make most of the calls, their quota fills no round, and rounds would cost the
        // number of ranks for little gain. So the rank that is furthest behind reads on.
        let lacking = (quota * pass.run.ranks.len() / 2).saturating_sub(chunks);
        if lacking == 0 {
            return Ok(chunks);
        }
        let mut behind: BinaryHeap<_> =
            self.readers().map(|reader| Reverse((reader.position(), reader.rank.rank))).collect();
        for _ in 0..lacking {
            let Some(mut last) = behind.peek_mut().filter(|last| last.0.0 != NEVER) else { break };
            let (shard, place) = pass.home(last.0.1);
            let RankShard { readers, notes, output, .. } = &mut self.shards[shard];
            readers[place].read_chunk(&mut ReadContext { pass, notes, output })?;
            last.0.0 = readers[place].position();
        }
        Ok(chunks + lacking)
    }

    fn find_partners(&mut self) {
        let (pass, frontier) = (self.pass, self.frontier);
        let closed: Vec<Option<NoPartner>> = self
            .readers()
            .map(|reader| reader.closed.filter(|&(at, _)| at <= frontier).map(|(_, why)| why))
            .collect();
        exchange(&mut self.shards, |shard| &mut shard.notes.endpoints);
        exchange(&mut self.shards, |shard| &mut shard.notes.arrivals);
        exchange(&mut self.shards, |shard| &mut shard.notes.missing_arrivals);
        exchange(&mut self.shards, |shard| &mut shard.notes.locks);
        if pass.has_windows {
            exchange(&mut self.shards, |shard| &mut shard.notes.progress);
        }
        self.shards.par_iter_mut().for_each(|RankShard { readers, matcher, notes, answers, output }| {
            let replies = &mut MatchReplies { pass, answers, output };
            matcher.advance(notes, frontier, &closed, replies);
            if pass.has_windows {
                let ended_by = |question: &ProgressQuestion| {
                    readers[pass.home(question.target).1].tracker.progress.answer(question)
                };
                matcher.answer_progress(notes, frontier, ended_by, replies);
                readers.iter_mut().for_each(|reader| reader.tracker.progress.forget(frontier));
            }
        });
        exchange(&mut self.shards, |shard| &mut shard.answers);
    }

    /// A call's partner may be read late, if its thread was overtaken by others or its clock is off. So
    /// decisions stop before the first call that lacks one, for as long as patience allows.
    fn decide(&mut self, limit: Nanos) {
        let pass = self.pass;
        let states = self.shards.par_iter_mut().map(|shard| {
            let RankShard { readers, answers, output, .. } = shard;
            answers.receive(|answer| readers[answer.rank as usize].tracker.answer(answer, pass, output));
            let settled = shard.lanes().fold(limit, |until, lane| lane.settled(until));
            (settled, shard.lanes().map(PendingCalls::undecided).sum::<usize>())
        });
        let (settled, undecided) = states.reduce(|| (limit, 0), |a, b| (a.0.min(b.0), a.1 + b.1));
        let until = if limit == NEVER || undecided > self.tuning.patience { limit } else { settled };
        self.decided = self.decided.max(until);
        let until = self.decided;
        self.shards.par_iter_mut().for_each(|RankShard { readers, output, .. }| {
            readers.iter_mut().for_each(|reader| reader.tracker.decide(until, pass, &mut output.decided));
        });
    }
}
