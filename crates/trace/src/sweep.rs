//! One pass over all timelines together, in rounds of bounded size.
//!
//! A round reads ahead on every rank, matches what lies before the *frontier* that all have reached, and
//! decides the waits of the calls that ended before the previous round's frontier. Each step runs on all
//! shards at once; between steps they exchange notes. What a few rounds have found, a *leg*, is handed on
//! together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankscope_format::{Nanos, OpenError};
use rayon::prelude::*;

use crate::lane::{Lane, Thread};
use crate::mail::{Mail, exchange};
use crate::matching::{Absence, Answer, Matcher, Notes, Replies};
use crate::output::Output;
use crate::rank::{CHUNK, Context, Reader};
use crate::world::{FIRST_MOMENT, NEVER, World};

/// The sizes that trade memory against speed. Results depend on them only at the limits of memory.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// The events of a round, if each rank then still gets `CHUNK` of them.
    pub round: usize,
    /// The most events of a round for each rank, if none can be overtaken. Small rounds stay in the cache.
    pub share: usize,
    /// The fewest events of a leg.
    pub leg: usize,
    /// How many calls may pile up behind one whose partner has not been read yet.
    pub patience: usize,
    /// How much of the record of waits stays in memory, in bytes.
    pub spill_after: usize,
}

impl Tuning {
    pub const DEFAULT: Self =
        Self { round: 1 << 16, share: 1 << 8, leg: 1 << 13, patience: 1 << 21, spill_after: 32 << 20 };
}

/// Some consecutive ranks, and the matcher that serves them.
pub struct Shard<'a> {
    pub readers: Vec<Reader<'a>>,
    pub matcher: Matcher,
    pub output: Output,
    notes: Notes,
    answers: Mail<Answer>,
}

impl Shard<'_> {
    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.readers.iter().flat_map(|reader| &reader.tracker.lanes)
    }
}

pub struct Sweep<'a> {
    pub world: &'a World<'a>,
    pub shards: Vec<Shard<'a>>,
    /// The calls that ended by this moment have been decided.
    pub decided: Nanos,
    frontier: Nanos,
    /// The chunks that each rank is kept ahead of the frontier.
    quota: usize,
    tuning: Tuning,
    bytes: u64,
}

impl<'a> Sweep<'a> {
    pub fn new(world: &'a World<'a>, tuning: Tuning) -> Self {
        let ranks = &world.run.ranks;
        let shards = ranks.chunks(world.shard_len()).map(|ranks| Shard {
            readers: ranks.iter().map(|rank| Reader::new(world, rank)).collect(),
            matcher: Matcher::new(ranks.len()),
            output: Output::default(),
            notes: Notes::new(world.shards()),
            answers: Mail::new(world.shards()),
        });
        // A round is also the margin for partners that other threads or a wrong clock make turn up late.
        let in_step = world.corrections.len() <= 1 && ranks.iter().all(|rank| rank.totals.threads.len() <= 1);
        let round = if in_step { tuning.round.min(tuning.share * ranks.len()) } else { tuning.round };
        Self {
            world,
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
        self.readers().map(Reader::bytes_read).sum::<u64>() as f64 / self.bytes.max(1) as f64
    }

    pub fn readers(&self) -> impl Iterator<Item = &Reader<'a>> {
        self.shards.iter().flat_map(|shard| &shard.readers)
    }

    /// Leaves what it finds in the shards' outputs.
    pub fn leg(&mut self) -> Result<(), OpenError> {
        let mut events = 0;
        while events < self.tuning.leg && !self.is_over() {
            events += CHUNK * self.round()?;
        }
        for Shard { readers, output, .. } in &mut self.shards {
            for reader in readers {
                for (thread, lane) in (0..).zip(&reader.tracker.lanes) {
                    output.decided.pins.extend(lane.pins(Thread(reader.rank.rank, thread)));
                }
            }
        }
        Ok(())
    }

    /// Returns how many chunks it read, or set out to.
    fn round(&mut self) -> Result<usize, OpenError> {
        let previous = self.frontier;
        let chunks = self.read()?;
        self.frontier = self.readers().map(Reader::position).min().unwrap_or(NEVER);
        self.find_partners();
        self.decide(if self.is_over() { NEVER } else { previous });
        Ok(chunks)
    }

    fn read(&mut self) -> Result<usize, OpenError> {
        let (world, frontier, quota) = (self.world, self.frontier, self.quota);
        let chunks = self.shards.par_iter_mut().map(|Shard { readers, notes, output, .. }| {
            let mut context = Context { world, notes, output };
            readers
                .iter_mut()
                .map(|reader| reader.top_up(frontier, quota, &mut context))
                .sum::<Result<usize, _>>()
        });
        let chunks: usize = chunks.sum::<Result<_, OpenError>>()?;

        // Where a few ranks make most of the calls, their quota fills no round, and rounds would cost the
        // number of ranks for little gain. So the rank that is furthest behind reads on.
        let lacking = (quota * world.run.ranks.len() / 2).saturating_sub(chunks);
        if lacking == 0 {
            return Ok(chunks);
        }
        let mut behind: BinaryHeap<_> =
            self.readers().map(|reader| Reverse((reader.position(), reader.rank.rank))).collect();
        for _ in 0..lacking {
            let Some(mut last) = behind.peek_mut().filter(|last| last.0.0 != NEVER) else { break };
            let (shard, place) = world.home(last.0.1);
            let Shard { readers, notes, output, .. } = &mut self.shards[shard];
            readers[place].read_chunk(&mut Context { world, notes, output })?;
            last.0.0 = readers[place].position();
        }
        Ok(chunks + lacking)
    }

    fn find_partners(&mut self) {
        let (world, frontier) = (self.world, self.frontier);
        let closed: Vec<Option<Absence>> = self
            .readers()
            .map(|reader| reader.closed.filter(|&(at, _)| at <= frontier).map(|(_, why)| why))
            .collect();
        exchange(&mut self.shards, |shard| &mut shard.notes.halves);
        exchange(&mut self.shards, |shard| &mut shard.notes.arrivals);
        exchange(&mut self.shards, |shard| &mut shard.notes.excuses);
        exchange(&mut self.shards, |shard| &mut shard.notes.locks);
        self.shards.par_iter_mut().for_each(|Shard { matcher, notes, answers, output, .. }| {
            matcher.advance(notes, frontier, &closed, &mut Replies { world, answers, output });
        });
        exchange(&mut self.shards, |shard| &mut shard.answers);
    }

    /// A call's partner may be read late, if its thread was overtaken by others or its clock is off. So
    /// decisions stop before the first call that lacks one, for as long as patience allows.
    fn decide(&mut self, limit: Nanos) {
        let world = self.world;
        let states = self.shards.par_iter_mut().map(|shard| {
            let Shard { readers, answers, output, .. } = shard;
            answers.receive(|answer| readers[answer.rank as usize].tracker.answer(answer, world, output));
            let settled = shard.lanes().fold(limit, |until, lane| lane.settled(until));
            (settled, shard.lanes().map(Lane::undecided).sum::<usize>())
        });
        let (settled, undecided) = states.reduce(|| (limit, 0), |a, b| (a.0.min(b.0), a.1 + b.1));
        let until = if limit == NEVER || undecided > self.tuning.patience { limit } else { settled };
        self.decided = self.decided.max(until);
        let until = self.decided;
        self.shards.par_iter_mut().for_each(|Shard { readers, output, .. }| {
            readers.iter_mut().for_each(|reader| reader.tracker.decide(until, world, &mut output.decided));
        });
    }
}
