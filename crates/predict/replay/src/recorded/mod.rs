//! Scripts from a run's timelines.
//!
//! A rank's entries and exits keep their recorded order, also between its threads. That keeps the program's
//! own synchronisation, which no timeline shows. Time that leads up to an entry is computation.

mod calls;
mod threads;
mod unpaired;

use std::rc::Rc;

use rankscope_engine::Picos;
use rankscope_format::polling::PollingLoop;
use rankscope_format::{Action, CommId, EventKind, Nanos, Op, Rank, RankState, Run, TimelineEnd, WorldRank};

use crate::assumptions::{Assumption, Assumptions};
use crate::script::{CallRole, OpFate, RankScript, ScriptCall, ScriptProgress, ScriptStep};
use crate::{ComputeEdit, Error};
use threads::{CallBoundary, ThreadInterleaving};
use unpaired::{ChannelCounts, ChannelLedger, SkippedOperations};

/// What all ranks' scripts know.
struct SharedScriptState<'a> {
    run: &'a Run,
    /// By site.
    roles: Vec<CallRole>,
    /// By communicator: whether it reaches into another job.
    has_outsiders: Vec<bool>,
    skipped: SkippedOperations,
    /// Whether calls are known to have gone past the recorder.
    has_unrecorded: bool,
}

/// With `counts_channels`, all timelines are first read for calls that went past the recorder.
pub fn scripts<'a>(
    run: &'a Run,
    edit: Option<&'a dyn ComputeEdit>,
    counts_channels: bool,
) -> Result<Vec<Box<dyn RankScript + 'a>>, Error> {
    if run.ranks.iter().all(|rank| matches!(rank.timeline_end, Some((TimelineEnd::TotalsOnly, _)))) {
        return Err(Error::NoTimeline(run.path.clone()));
    }
    let (mut skipped, mut counts) = (SkippedOperations::default(), ChannelCounts::default());
    let unaware = Rc::new(SharedScriptState::new(run, SkippedOperations::default()));
    for rank in run.ranks.iter().filter(|rank| counts_channels || rank.paused > Nanos::ZERO) {
        let mut script = RecordedScript::new(unaware.clone(), rank)?;
        script.ledger.get_or_insert_default();
        while script.next()? != ScriptStep::End {}
        let ledger = script.ledger.unwrap_or_default();
        counts.add(&ledger);
        skipped.learn(ledger);
    }
    if counts_channels {
        skipped.learn_uneven(counts, |id: CommId| {
            let comm = &run.comms[id.index()];
            comm.other_group.iter().chain([&comm.group]).map(|group| run.groups[group.index()].len()).sum()
        });
    }
    let common = if skipped.is_empty() { unaware } else { Rc::new(SharedScriptState::new(run, skipped)) };
    let script = |rank| -> Result<Box<dyn RankScript + 'a>, Error> {
        Ok(match run.rank(WorldRank(rank)) {
            Some(rank) => Box::new(RecordedScript { edit, ..RecordedScript::new(common.clone(), rank)? }),
            None => Box::new(MissingRankScript(ScriptCall::default())),
        })
    };
    (0..run.world_size).map(script).collect()
}

impl<'a> SharedScriptState<'a> {
    fn new(run: &'a Run, skipped: SkippedOperations) -> Self {
        let roles = run.sites.iter().map(|site| match site.spec().action {
            Action::Init => CallRole::Init,
            Action::Finalize => CallRole::Finalize,
            _ => CallRole::Other,
        });
        let is_open: Vec<_> =
            run.groups.iter().map(|group| group.position(WorldRank::OUTSIDE).is_some()).collect();
        let has_outsiders = run
            .comms
            .iter()
            .map(|comm| comm.other_group.iter().chain([&comm.group]).any(|group| is_open[group.index()]));
        let has_unrecorded = skipped.has_uneven();
        Self { run, roles: roles.collect(), has_outsiders: has_outsiders.collect(), skipped, has_unrecorded }
    }

    fn involves_outsiders(&self, op: &Op) -> bool {
        match *op {
            Op::Send { comm, .. }
            | Op::Recv { comm, .. }
            | Op::PostRecv { comm, .. }
            | Op::Probe { comm, .. }
            | Op::Collective { comm, .. }
            | Op::Rma { window: comm, .. }
            | Op::Sync { window: comm, .. } => {
                self.has_outsiders[comm.index()]
                    || matches!(op.partner(), Some((Some(WorldRank::OUTSIDE), _)))
            }
            _ => false,
        }
    }
}

struct RecordedScript<'a> {
    common: Rc<SharedScriptState<'a>>,
    rank: &'a Rank,
    calls: ThreadInterleaving<'a>,
    edit: Option<&'a dyn ComputeEdit>,
    /// `None` unless a rank has paused.
    ledger: Option<ChannelLedger>,
    /// The recorded moment of the last entry or exit.
    reached: Nanos,
    /// Computation that has not been given out yet.
    owed: Nanos,
    /// Whether two threads have been in calls at once.
    is_concurrent: bool,
    assumptions: Assumptions,
}

impl<'a> RecordedScript<'a> {
    fn new(common: Rc<SharedScriptState<'a>>, rank: &'a Rank) -> Result<Self, Error> {
        let calls = ThreadInterleaving::new(common.run, rank)?;
        let mut assumptions = Assumptions::default();
        if calls.threads.len() > 1 {
            assumptions.add(Assumption::Threads);
        }
        if common.has_unrecorded {
            assumptions.add(Assumption::Unrecorded);
        }
        let ledger = (!common.skipped.is_empty()).then(ChannelLedger::default);
        Ok(Self {
            common,
            rank,
            calls,
            edit: None,
            ledger,
            reached: rank.began,
            owed: Nanos::ZERO,
            is_concurrent: false,
            assumptions,
        })
    }

    fn enter(&mut self, thread: usize) {
        self.is_concurrent |= self.calls.is_any_in_a_call();
        let (me, common, state) = (self.rank.rank, &*self.common, &mut self.calls.threads[thread]);
        let ScriptCall { event, fates, role, recorded, since_last } = &mut state.call;
        *role =
            if event.kind == EventKind::Call { common.roles[event.site.index()] } else { CallRole::Other };
        *recorded = (event.exit - event.enter.max(self.reached).min(event.exit)).into();
        let keeps_own_pace = self.is_concurrent && *role == CallRole::Other;
        *since_last =
            state.left.filter(|_| keeps_own_pace).map_or(Picos::ZERO, |left| (event.enter - left).into());

        for (op, fate) in event.ops.iter_mut().zip(fates) {
            match op {
                Op::Mark { number, .. } => {
                    *number = common.run.regions.common_number(me, *number).unwrap_or(-1)
                }
                Op::Io { .. } => self.assumptions.add(Assumption::Io),
                Op::PostRecv { peer: None, .. } => self.assumptions.add(Assumption::Wildcards),
                _ => {}
            }
            let is_outside =
                common.involves_outsiders(op) || matches!(fate, OpFate::Accepts(Some(WorldRank::OUTSIDE), _));
            if is_outside {
                self.assumptions.add(Assumption::Outsiders);
                *fate = OpFate::Unpaired;
            } else if self.ledger.as_mut().is_some_and(|ledger| ledger.count(me, op, *fate, &common.skipped))
            {
                *fate = OpFate::Unpaired;
            } else if common.has_unrecorded
                && *fate == OpFate::AsWritten
                && matches!(op, Op::PostRecv { peer: None, .. } | Op::PostRecv { tag: None, .. })
            {
                // The end of this wildcard was not recorded, so it might take another receive's message.
                *fate = OpFate::Unpaired;
            }
        }
        if event.kind == EventKind::Gap {
            self.assumptions.add(Assumption::Pauses);
        }
    }

    /// A loop of failed polls takes no time but that of any work in it. The call that ends it does the waiting.
    fn pass_polls(&mut self, thread: usize) {
        let event = &self.calls.threads[thread].call.event;
        self.owed += PollingLoop::of(event).work().min(event.exit - self.reached).max(Nanos::ZERO);
        self.assumptions.add(Assumption::Polls);
    }
}

impl RankScript for RecordedScript<'_> {
    fn next(&mut self) -> Result<ScriptStep, Error> {
        while let Some(crossing) = self.calls.next()? {
            let (CallBoundary::Entry(thread) | CallBoundary::Exit(thread, _)) = crossing;
            let event = &self.calls.threads[thread].call.event;
            let (is_polls, enter, site) = (event.kind == EventKind::Polls, event.enter, event.site);
            if let CallBoundary::Exit(_, exit) = crossing {
                if is_polls {
                    self.pass_polls(thread);
                }
                self.reached = self.reached.max(exit);
                if is_polls { continue } else { return Ok(ScriptStep::Exit(thread)) }
            }
            let enter = enter.max(self.reached);
            self.owed += enter - std::mem::replace(&mut self.reached, enter);
            if !is_polls && self.owed > Nanos::ZERO {
                let time = std::mem::take(&mut self.owed);
                let edited =
                    self.edit.map(|edit| time.times(edit.factor(self.rank.rank, site, enter - time, enter)));
                return Ok(ScriptStep::Compute(edited.unwrap_or(time).into()));
            }
            self.enter(thread);
            self.calls.enter(thread);
            if !is_polls {
                return Ok(ScriptStep::Enter(thread));
            }
        }
        Ok(ScriptStep::End)
    }

    fn call(&mut self, thread: usize) -> &mut ScriptCall {
        &mut self.calls.threads[thread].call
    }

    fn progress(&self) -> ScriptProgress {
        let rank = self.rank;
        let has_all_calls = rank.has_whole_timeline() && !self.calls.is_lost();
        ScriptProgress {
            is_truncated: rank.state != RankState::Finalized || !has_all_calls,
            open_calls: if has_all_calls { rank.open_calls.clone() } else { Vec::new() },
            original: Some(self.reached.min(rank.ended) - rank.began),
            place: None,
            assumptions: self.assumptions,
        }
    }

    fn done(&self) -> Option<f64> {
        let span = (self.rank.ended - self.rank.began).seconds();
        (span > 0.0).then(|| ((self.reached - self.rank.began).seconds() / span).min(1.0))
    }
}

/// A rank that left no record.
struct MissingRankScript(ScriptCall);

impl RankScript for MissingRankScript {
    fn next(&mut self) -> Result<ScriptStep, Error> {
        Ok(ScriptStep::End)
    }

    fn call(&mut self, _thread: usize) -> &mut ScriptCall {
        &mut self.0
    }

    fn progress(&self) -> ScriptProgress {
        ScriptProgress { is_truncated: true, ..ScriptProgress::default() }
    }

    fn done(&self) -> Option<f64> {
        None
    }
}
