//! Carries out the ranks' steps on the engine, and writes what they took.

mod background_writer;
mod ending;
mod operations;

use rankscope_engine::{Actor, ContextId, Engine, EngineRequest, Picos, RequestOutcome};
use rankscope_format::{CommId, EventKind, Nanos, Op, OpenRequests, WorldRank};
use rustc_hash::FxHashMap;

use crate::assumptions::{Assumption, Assumptions};
use crate::script::{CallRole, RankScript, ScriptStep};
use crate::{Error, IdTables, Prediction, Replay};
pub use background_writer::BackgroundWriter;
use operations::PlayedOperation;

/// How many turns pass between two reports of progress.
const TURNS: u64 = 1 << 14;

pub struct ScriptPlayer<'a> {
    ranks: Vec<PlayedRank<'a>>,
    stage: PlayerState<'a>,
}

/// What the ranks share.
struct PlayerState<'a> {
    replay: &'a Replay<'a>,
    engine: Engine,
    tables: IdTables<'a>,
    /// By communicator.
    contexts: Vec<ContextId>,
    writer: Option<BackgroundWriter>,
    /// The ranks in `MPI_Finalize`, which leave it together.
    finalizing: Vec<(Actor, EngineRequest)>,
    /// How many tests in a row have failed, on any ranks.
    failed_tests: u64,
    assumptions: Assumptions,
    /// The earliest return from `MPI_Init`.
    began: Option<Picos>,
    requests: Vec<EngineRequest>,
    site_times: Vec<Nanos>,
}

struct PlayedRank<'a> {
    me: WorldRank,
    actor: Actor,
    script: Box<dyn RankScript + 'a>,
    /// Multiplies the time of its computation.
    compute_scale: f64,
    /// The step that it stopped in.
    stopped_in: Option<ScriptStep>,
    threads: Vec<PlayedThread>,
    pending: OpenRequests<PlayedOperation>,
    /// How many collectives it has begun. Only a written run needs them, for its open calls.
    collectives: FxHashMap<CommId, u32>,
    /// Its entry into `MPI_Finalize`, or else the end of its last call.
    reached: Picos,
    has_finalized: bool,
}

#[derive(Default)]
struct PlayedThread {
    /// `None` between calls.
    entered: Option<Picos>,
    /// When the call's recorded time is over, if it keeps that.
    not_before: Picos,
    left: Picos,
    /// The entry into the first callback's call, which the call around it has to include.
    nested_since: Option<Picos>,
    /// What the call waits for, and for which of its ops.
    awaited: Vec<(PlayedOperation, usize)>,
}

impl<'a> ScriptPlayer<'a> {
    pub fn new(
        replay: &'a Replay,
        tables: IdTables<'a>,
        scripts: Vec<Box<dyn RankScript + 'a>>,
        compute_scales: Vec<f64>,
        writer: Option<BackgroundWriter>,
    ) -> Self {
        let mut engine = Engine::new(replay.machine);
        let group = |id: rankscope_format::GroupId| tables.groups[id.index()].clone();
        let contexts = tables
            .comms
            .iter()
            .map(|comm| engine.define(group(comm.group), comm.other_group.map(group)))
            .collect();
        let ranks = (0..).map(WorldRank).zip(scripts).map(|(me, script)| {
            let (stopped_in, threads, pending, collectives, reached, has_finalized) = Default::default();
            PlayedRank {
                me,
                actor: engine.actor(me),
                script,
                compute_scale: compute_scales[me.index()],
                stopped_in,
                threads,
                pending,
                collectives,
                reached,
                has_finalized,
            }
        });
        let ranks = ranks.collect();
        let (finalizing, failed_tests, assumptions, began, requests) = Default::default();
        let stage = PlayerState {
            replay,
            engine,
            tables,
            contexts,
            writer,
            finalizing,
            failed_tests,
            assumptions,
            began,
            requests,
            site_times: Vec::new(),
        };
        Self { ranks, stage }
    }

    pub fn play(mut self, progress: &mut dyn FnMut(f64)) -> Result<Prediction, Error> {
        for rank in &mut self.ranks {
            rank.go_on(&mut self.stage)?;
        }
        for turn in 1.. {
            match self.stage.engine.advance()? {
                Some(actor) => self.ranks[actor.index()].go_on(&mut self.stage)?,
                None if self.stage.engine.break_lock() => self.stage.assumptions.add(Assumption::BrokenLocks),
                None if self.stage.finalizing.is_empty() => break,
                None => self.stage.finalize(),
            }
            if turn % TURNS == 0 {
                self.ranks[0].script.done().into_iter().for_each(&mut *progress);
            }
        }
        self.conclude()
    }
}

impl PlayerState<'_> {
    fn finalize(&mut self) {
        let engine = &mut self.engine;
        let last = self.finalizing.iter().map(|&(actor, _)| engine.clock(actor)).max().unwrap_or_default();
        for (actor, request) in self.finalizing.drain(..) {
            engine.delay(actor, last - engine.clock(actor));
            engine.signal(request);
        }
    }
}

impl PlayedRank<'_> {
    /// Goes on until the engine stops it or its script ends.
    fn go_on(&mut self, stage: &mut PlayerState) -> Result<(), Error> {
        loop {
            match self.stopped_in.take() {
                Some(ScriptStep::Exit(thread)) => self.leave(stage, thread)?,
                Some(ScriptStep::Test(thread)) => self.end_test(stage, thread)?,
                _ => {}
            }
            let step = self.script.next()?;
            self.stopped_in = Some(step);
            let goes_on = match step {
                ScriptStep::Compute(time) => stage.engine.compute(self.actor, time.times(self.compute_scale)),
                ScriptStep::Sleep(time) => {
                    stage.engine.delay(self.actor, time);
                    true
                }
                ScriptStep::Enter(thread) => {
                    self.enter(stage, thread);
                    self.begin_ops(stage, thread);
                    true
                }
                ScriptStep::Exit(thread) => self.wait(stage, thread),
                ScriptStep::Test(thread) => self.begin_test(stage, thread),
                ScriptStep::End => false,
            };
            if !goes_on {
                return Ok(());
            }
        }
    }

    fn enter(&mut self, stage: &mut PlayerState, thread: usize) {
        if self.threads.len() <= thread {
            self.threads.resize_with(thread + 1, PlayedThread::default);
        }
        let (state, call, engine) = (&mut self.threads[thread], self.script.call(thread), &mut stage.engine);
        if call.since_last > Picos::ZERO {
            let earliest = state.left + call.since_last.times(self.compute_scale);
            engine.delay(self.actor, earliest - engine.clock(self.actor));
        }
        let now = engine.clock(self.actor);
        let entered = match call.event.nested {
            true => Some(now).inspect(|&now| state.nested_since = state.nested_since.or(Some(now))),
            false => state.nested_since.take(),
        };
        (state.entered, state.not_before) = (entered.or(Some(now)), now);
        match call.role {
            CallRole::Init => state.not_before += stage.replay.machine.settings.init,
            CallRole::Finalize => {
                let request = engine.expect_signal();
                stage.finalizing.push((self.actor, request));
                state.awaited.push((PlayedOperation::signal(request), 0));
                (self.reached, self.has_finalized) = (entered.unwrap_or(now), true);
            }
            CallRole::Other if call.event.ops.is_empty() || call.event.kind == EventKind::Gap => {
                state.not_before += call.recorded;
            }
            CallRole::Other => {}
        }
    }

    fn wait(&mut self, stage: &mut PlayerState, thread: usize) -> bool {
        stage.requests.clear();
        stage.requests.extend(self.threads[thread].awaited.iter().filter_map(|(begun, _)| begun.request));
        stage.engine.wait_all(self.actor, &stage.requests)
    }

    fn leave(&mut self, stage: &mut PlayerState, thread: usize) -> Result<(), Error> {
        let (state, call, engine) = (&mut self.threads[thread], self.script.call(thread), &mut stage.engine);
        for (request, at) in state.awaited.drain(..).filter_map(|(begun, at)| Some((begun.request?, at))) {
            if let Some(RequestOutcome::Message(envelope)) = engine.outcome(request)
                && let Op::Recv { peer, tag, bytes, .. } | Op::Received { peer, tag, bytes, .. } =
                    &mut call.event.ops[at]
            {
                (*peer, *tag, *bytes) = (envelope.source, envelope.tag, envelope.bytes);
            }
            engine.release(request);
        }
        engine.delay(self.actor, state.not_before - engine.clock(self.actor));
        state.left = engine.clock(self.actor);
        (call.event.enter, call.event.exit) =
            (state.entered.take().unwrap_or(state.left).nanos(), state.left.nanos());
        if call.role == CallRole::Other {
            let site = call.event.site.index();
            stage.site_times.resize(stage.site_times.len().max(site + 1), Nanos::ZERO);
            stage.site_times[site] += call.event.exit - call.event.enter;
        }
        if call.role == CallRole::Init {
            stage.began = Some(stage.began.map_or(state.left, |began| began.min(state.left)));
        }
        if !self.has_finalized {
            self.reached = state.left;
        }
        Ok(stage.writer.as_mut().map_or(Ok(()), |writer| writer.push(self.me, &call.event))?)
    }

    /// The request that a test names, unless an earlier test has ended it.
    fn tested(&mut self, thread: usize) -> Option<EngineRequest> {
        self.pending.ended_by(self.script.call(thread).event.ops.first()?)?.request
    }

    /// Pays for a test as SimGrid does: beforehand, and more after each failure.
    fn begin_test(&mut self, stage: &mut PlayerState, thread: usize) -> bool {
        self.enter(stage, thread);
        let settings = &stage.replay.machine.settings;
        if self.tested(thread).is_some() {
            let times = if settings.grows_injected_times { stage.failed_tests + 1 } else { 1 };
            stage.engine.delay(self.actor, settings.traced_test.times(times as f64));
        }
        stage.engine.catch_up(self.actor)
    }

    fn end_test(&mut self, stage: &mut PlayerState, thread: usize) -> Result<(), Error> {
        let tested = self.tested(thread);
        if tested.is_some_and(|request| stage.engine.outcome(request).is_none()) {
            stage.failed_tests += 1;
            let entered = self.threads[thread].entered.unwrap_or_default();
            let (event, time) = (
                &mut self.script.call(thread).event,
                stage.engine.clock(self.actor).nanos() - entered.nanos(),
            );
            (event.kind, event.ops[0]) = (EventKind::Polls, Op::Polls { site: event.site, count: 1, time });
        } else {
            stage.failed_tests = if tested.is_some() { 0 } else { stage.failed_tests };
            self.begin_ops(stage, thread);
            self.wait(stage, thread);
        }
        self.leave(stage, thread)
    }
}
