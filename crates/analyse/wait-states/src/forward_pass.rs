//! One pass over all timelines together, in rounds of bounded size.
//!
//! A round reads ahead on every rank, matches what lies before the *frontier* that all have reached, and
//! decides the waits of the calls that ended before the previous round's frontier. Each step runs on all
//! shards at once; between steps they exchange notes. What a few rounds have found, a *batch of rounds*, is handed on
//! together.

use rankscope_format::{Nanos, OpenError};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::mailboxes::{ShardMailboxes, receive, send};
use crate::matching::{MatchAnswer, MatchNotes, MatchReplies, NoPartner, ProgressQuestion, ShardMatcher};
use crate::output::ShardOutput;
use crate::pass_context::{FIRST_MOMENT, NEVER, PassContext};
use crate::pending_calls::{PendingCalls, ThreadKey};
use crate::rank::stretches::Stretches;
use crate::rank::{CHUNK, RankReader, ReadContext};

/// What a round holds of so many ranks stays in the cache.
const RANKS_IN_CACHE: usize = 16;

/// The sizes that trade memory against speed. Apart from `stretches`, results depend on them only at the limits
/// of memory.
#[derive(Clone, Copy)]
pub struct PassTuning {
    /// The most events of a round, if each rank then still gets a quarter of its share.
    pub round: usize,
    /// The events of a round for each rank. Those of a few ranks stay in the cache, and many must pay for fetching their state.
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
        round: 1 << 18,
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

/// How far one worker has read.
#[derive(Default, Serialize, Deserialize)]
struct ReadingStatus {
    position: Nanos,
    /// The chunks that it has read in this round, and those that it holds beyond the last frontier.
    chunks: usize,
    ahead: usize,
    bytes: u64,
    /// The ranks that have sent their last note since the last round: their index, and when and why they did.
    closed: Vec<(usize, Nanos, NoPartner)>,
}

pub struct ForwardPass<'a> {
    pub pass: &'a PassContext<'a>,
    /// Those of this worker.
    pub shards: Vec<RankShard<'a>>,
    /// The calls that ended by this moment have been decided.
    pub decided: Nanos,
    frontier: Nanos,
    /// The fewest chunks that each rank is kept ahead of the frontier, and whether busy ranks may have more.
    quota: (usize, bool),
    pub tuning: PassTuning,
    /// By index: the ranks whose last note lies before the frontier. Those in `closing` will be.
    closed: Vec<Option<NoPartner>>,
    closing: Vec<(usize, Nanos, NoPartner)>,
    /// By this worker's ranks: whether the others have been told so.
    is_announced: Vec<bool>,
    /// Of all timelines.
    bytes: u64,
    bytes_read: u64,
}

impl<'a> ForwardPass<'a> {
    pub fn new(pass: &'a PassContext<'a>, tuning: PassTuning) -> Self {
        let shards = pass.run.ranks.chunks(pass.shard_len()).map(|ranks| RankShard {
            readers: ranks.iter().map(|rank| RankReader::new(pass, rank, tuning.stretches)).collect(),
            matcher: ShardMatcher::new(ranks.len()),
            output: ShardOutput::default(),
            notes: MatchNotes::new(pass.shards()),
            answers: ShardMailboxes::new(pass.shards()),
        });
        // A round is also the margin for partners that other threads or a wrong clock make turn up late.
        let in_step = pass.corrections.len() <= 1 && pass.ranks.iter().all(|rank| !rank.has_threads);
        let least = if in_step { 0 } else { tuning.round / 4 };
        let shares = tuning.share * pass.ranks.len();
        let round = shares.clamp(least, tuning.round).max(shares / 4);
        Self {
            pass,
            shards: shards.collect(),
            decided: FIRST_MOMENT,
            frontier: FIRST_MOMENT - Nanos(1),
            // With one chunk, only the rank that is furthest behind would read on.
            quota: (round.div_ceil(pass.ranks.len() * CHUNK).max(2), false),
            tuning,
            closed: vec![None; pass.ranks.len()],
            closing: Vec::new(),
            is_announced: vec![false; pass.run.ranks.len()],
            bytes: pass.ranks.iter().map(|rank| rank.timeline_bytes).sum(),
            bytes_read: 0,
        }
    }

    pub fn is_over(&self) -> bool {
        self.frontier == NEVER
    }

    /// The share of the timelines that has been read.
    pub fn done(&self) -> f64 {
        self.bytes_read as f64 / self.bytes.max(1) as f64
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

    /// Returns how many chunks all workers read.
    fn round(&mut self) -> Result<usize, OpenError> {
        let (previous, status) = (self.frontier, self.read()?);
        let all = self.exchange_notes(status);
        let sum = |count: fn(&ReadingStatus) -> usize| all.iter().map(count).sum::<usize>();
        let (chunks, full) = (sum(|it| it.chunks), self.quota.0 * self.pass.ranks.len());
        self.quota.1 = 4 * chunks < full && sum(|it| it.ahead) < 4 * full;
        self.frontier = all.iter().map(|status| status.position).min().unwrap_or(NEVER);
        self.bytes_read = all.iter().map(|status| status.bytes).sum();
        self.closing.extend(all.into_iter().flat_map(|status| status.closed));
        for (index, _, why) in self.closing.extract_if(.., |&mut (_, at, _)| at <= self.frontier) {
            self.closed[index] = Some(why);
        }
        self.find_partners();
        self.decide(if self.is_over() { NEVER } else { previous });
        Ok(chunks.max(1))
    }

    fn read(&mut self) -> Result<ReadingStatus, OpenError> {
        let (pass, frontier, quota) = (self.pass, self.frontier, self.quota);
        let shards = self.shards.par_iter_mut().zip(self.is_announced.par_chunks_mut(pass.shard_len()));
        let statuses = shards.map(|(RankShard { readers, notes, output, .. }, is_announced)| {
            let mut context = ReadContext { pass, notes, output };
            let mut status = ReadingStatus { position: NEVER, ..ReadingStatus::default() };
            for (reader, is_announced) in readers.iter_mut().zip(is_announced) {
                status.chunks += reader.top_up(frontier, quota, &mut context)?;
                (status.ahead, status.bytes) =
                    (status.ahead + reader.ahead(), status.bytes + reader.bytes_read());
                status.position = status.position.min(reader.position());
                if let Some((at, why)) = reader.closed.filter(|_| !std::mem::replace(is_announced, true)) {
                    status.closed.push((pass.caller(reader.rank.rank), at, why));
                }
            }
            Ok(status)
        });
        statuses.try_reduce(
            || ReadingStatus { position: NEVER, ..ReadingStatus::default() },
            |mut sum, more| {
                sum.closed.extend(more.closed);
                let (chunks, ahead, bytes) =
                    (sum.chunks + more.chunks, sum.ahead + more.ahead, sum.bytes + more.bytes);
                Ok(ReadingStatus { position: sum.position.min(more.position), chunks, ahead, bytes, ..sum })
            },
        )
    }

    fn exchange_notes(&mut self, status: ReadingStatus) -> Vec<ReadingStatus> {
        let (pass, shards, mut out) = (self.pass, &mut self.shards[..], self.pass.workers.parcels());
        send(pass, &mut out, shards, |shard| &mut shard.notes.endpoints);
        send(pass, &mut out, shards, |shard| &mut shard.notes.arrivals);
        send(pass, &mut out, shards, |shard| &mut shard.notes.missing_arrivals);
        send(pass, &mut out, shards, |shard| &mut shard.notes.locks);
        if pass.has_windows {
            send(pass, &mut out, shards, |shard| &mut shard.notes.progress);
        }
        out.put_for_all(&status);
        let mut parcels = out.exchange();
        receive(pass, &mut parcels, shards, |shard| &mut shard.notes.endpoints);
        receive(pass, &mut parcels, shards, |shard| &mut shard.notes.arrivals);
        receive(pass, &mut parcels, shards, |shard| &mut shard.notes.missing_arrivals);
        receive(pass, &mut parcels, shards, |shard| &mut shard.notes.locks);
        if pass.has_windows {
            receive(pass, &mut parcels, shards, |shard| &mut shard.notes.progress);
        }
        parcels.take_from_all(status)
    }

    fn find_partners(&mut self) {
        let (pass, frontier, closed) = (self.pass, self.frontier, &self.closed);
        self.shards.par_iter_mut().for_each(|RankShard { readers, matcher, notes, answers, output }| {
            let replies = &mut MatchReplies { pass, answers, output };
            matcher.advance(notes, frontier, closed, replies);
            if pass.has_windows {
                let ended_by = |question: &ProgressQuestion| {
                    readers[pass.home(question.target).1].tracker.progress.answer(question)
                };
                matcher.answer_progress(notes, frontier, ended_by, replies);
                readers.iter_mut().for_each(|reader| reader.tracker.progress.forget(frontier));
            }
        });
        let mut out = pass.workers.parcels();
        send(pass, &mut out, &mut self.shards, |shard| &mut shard.answers);
        receive(pass, &mut out.exchange(), &mut self.shards, |shard| &mut shard.answers);
    }

    /// A call's partner may be read late, if its thread was overtaken by others or its clock is off. So
    /// decisions stop before the first call that lacks one, for as long as patience allows.
    fn decide(&mut self, limit: Nanos) {
        let pass = self.pass;
        let states = self.shards.par_iter_mut().map(|shard| {
            let RankShard { readers, answers, output, .. } = shard;
            if pass.ranks.len() > RANKS_IN_CACHE {
                readers.iter().for_each(|reader| reader.tracker.preload());
            }
            answers.receive(|answer| readers[answer.rank as usize].tracker.answer(&answer, pass, output));
            let settled = shard.lanes().fold(limit, |until, lane| lane.settled(until));
            (settled, shard.lanes().map(PendingCalls::undecided).sum::<usize>())
        });
        let combine = |a: (Nanos, usize), b: (Nanos, usize)| (a.0.min(b.0), a.1 + b.1);
        let own = states.reduce(|| (limit, 0), combine);
        let (settled, undecided) = pass.workers.all_gather(own).into_iter().fold((limit, 0), combine);
        let until = if limit == NEVER || undecided > self.tuning.patience { limit } else { settled };
        self.decided = self.decided.max(until);
        let until = self.decided;
        self.shards.par_iter_mut().for_each(|RankShard { readers, output, .. }| {
            readers.iter_mut().for_each(|reader| reader.tracker.decide(until, pass, &mut output.decided));
        });
    }
}
