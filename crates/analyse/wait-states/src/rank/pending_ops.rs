//! An operation in flight. It is scored once the rank has ended it and a matcher has answered it, which
//! happens in either order.

use rankscope_format::{Bytes, CallTotals, CollectiveKind, Flow, SendMode};

use super::{AlignedEvent, RankTracker, ReadContext};
use crate::matching::{MatchAnswer, MatchOutcome, NoPartner};
use crate::output::ShardOutput;
use crate::pass_context::{PassContext, PassPurpose};
use crate::pending_calls::{PendingCalls, WaitCandidate};
use crate::{CommOperation, MatchedMessage, OperationKind, TimedCall, UnfinishedOperation, WaitPattern};

#[derive(Clone, Copy)]
enum EndingCall {
    Open,
    /// It was freed, or has no end that could wait.
    Unseen,
    In(AlignedEvent),
}

#[derive(Clone, Copy)]
pub struct PendingOp {
    pub operation: CommOperation,
    pub mode: SendMode,
    pub outcome: Option<MatchOutcome>,
    /// It is a fence that follows another.
    pub closes_epoch: bool,
    /// Goes with the outcome: see [`MatchAnswer::idle`].
    idle: bool,
    /// The call that ended it is being kept from a decision until the answer comes.
    holds: bool,
    end: EndingCall,
}

impl PendingOp {
    /// Whether MPI cannot end the operation before its partner begins.
    #[inline(always)]
    fn needs_partner(&self) -> bool {
        match self.operation.kind {
            OperationKind::Recv | OperationKind::Probe | OperationKind::WinWait => true,
            OperationKind::Send => self.mode == SendMode::Synchronous,
            OperationKind::Collective(kind) => {
                kind == CollectiveKind::Barrier || kind.flow() != Flow::None && !self.only_sends(kind)
            }
            _ => false,
        }
    }

    /// Whether it is the root of a broadcast, or another member of a reduction.
    #[inline(always)]
    fn only_sends(&self, kind: CollectiveKind) -> bool {
        let is_root = self.operation.peer == Some(self.operation.call.rank);
        kind.flow() == if is_root { Flow::FromRoot } else { Flow::ToRoot }
    }

    #[inline(always)]
    fn pattern(&self) -> Option<WaitPattern> {
        Some(match self.operation.kind {
            OperationKind::Send if self.mode == SendMode::Buffered => return None,
            OperationKind::Send => WaitPattern::LateReceiver,
            OperationKind::Recv | OperationKind::Probe => WaitPattern::LateSender,
            OperationKind::Collective(CollectiveKind::Barrier) => WaitPattern::WaitAtBarrier,
            OperationKind::Collective(CollectiveKind::WinCreate) => WaitPattern::WaitAtCreate,
            OperationKind::Collective(CollectiveKind::WinFence) => WaitPattern::WaitAtFence,
            OperationKind::Collective(CollectiveKind::WinFree) => WaitPattern::WaitAtFree,
            OperationKind::Collective(kind) if self.only_sends(kind) => WaitPattern::LateReceiver,
            OperationKind::Collective(kind) => match kind.flow() {
                Flow::FromRoot => WaitPattern::LateBroadcast,
                Flow::ToRoot => WaitPattern::EarlyReduce,
                Flow::Prefix => WaitPattern::EarlyScan,
                Flow::None | Flow::AllToAll | Flow::Neighbors => WaitPattern::WaitAtNxn,
            },
            OperationKind::Finalize => WaitPattern::WaitAtFinalize,
            OperationKind::WinWait => WaitPattern::EarlyWait,
            OperationKind::Lock => WaitPattern::LockContention,
            OperationKind::Progress => WaitPattern::LateProgress,
            OperationKind::File => WaitPattern::WaitAtFile,
            OperationKind::Post | OperationKind::Start | OperationKind::Complete => return None,
        })
    }

    /// Whether every member of the communicator stays in this call until the last one arrives.
    fn synchronises(&self, end: &AlignedEvent) -> bool {
        let OperationKind::Collective(kind) = self.operation.kind else { return false };
        let all = kind.flow() == Flow::None || kind.flow() == Flow::AllToAll && !kind.receives_by_peer();
        all && end.call == self.operation.call
    }
}

impl RankTracker {
    /// Returns the operation's number, which is used again once it has been resolved.
    #[inline(always)]
    pub(super) fn open_op(&mut self, operation: CommOperation) -> u32 {
        let (mode, end) = (SendMode::Standard, EndingCall::Open);
        let opened =
            PendingOp { operation, mode, outcome: None, closes_epoch: false, idle: false, holds: false, end };
        self.pending_ops.insert(opened) as u32
    }

    #[inline(always)]
    pub(super) fn end(&mut self, number: u32, seen: Option<&AlignedEvent>, context: &mut ReadContext) {
        let pending_op = &mut self.pending_ops[number as usize];
        let answered = pending_op.outcome.is_some();
        match seen {
            Some(seen) => pending_op.end = EndingCall::In(*seen),
            None => pending_op.end = EndingCall::Unseen,
        }
        if answered {
            self.resolve_answered(number, context);
        } else if let Some(&AlignedEvent { call, number: Some(number), .. }) = seen
            && pending_op.needs_partner()
        {
            pending_op.holds = true;
            self.lanes[call.thread as usize].hold(number);
        }
    }

    /// Out of line, as [`Self::end`] is copied into many places and rarely comes here.
    #[inline(never)]
    fn resolve_answered(&mut self, number: u32, context: &mut ReadContext) {
        if let PendingOp { outcome: Some(outcome), idle, .. } = self.pending_ops[number as usize] {
            self.resolve(number, outcome, idle, context.pass, context.output);
        }
    }

    #[inline(always)]
    pub fn answer(&mut self, answer: MatchAnswer, pass: &PassContext, output: &mut ShardOutput) {
        let pending_op = &mut self.pending_ops[answer.pending_op as usize];
        if let (OperationKind::Start, MatchOutcome::Partner(post)) =
            (pending_op.operation.kind, answer.outcome())
        {
            // Any call of the epoch may be the one that waits, and the epoch may go on for long.
            let start = pending_op.operation.call;
            let over = matches!(pending_op.end, EndingCall::In(complete) if complete.exit <= post.enter);
            let lane = &mut self.lanes[start.thread as usize];
            if let Some((number, site)) =
                lane.call_at(post.enter).filter(|_| start.enter < post.enter && !over)
                && pass.site(site).one_sided
            {
                lane.propose(
                    number,
                    WaitCandidate { pattern: WaitPattern::LatePost, end: post.enter, cause: post },
                );
            }
        }
        if matches!(pending_op.end, EndingCall::Open) {
            (pending_op.outcome, pending_op.idle) = (Some(answer.outcome()), answer.idle);
        } else {
            self.resolve(answer.pending_op, answer.outcome(), answer.idle, pass, output);
        }
    }

    #[inline(always)]
    fn resolve(
        &mut self,
        number: u32,
        outcome: MatchOutcome,
        idle: bool,
        pass: &PassContext,
        output: &mut ShardOutput,
    ) {
        let pending_op = &self.pending_ops.remove(number as usize);
        if let MatchOutcome::Absent(absence) = outcome {
            count_absence(pending_op, absence, output);
        }
        let EndingCall::In(end) = &pending_op.end else { return };
        if let Some(number) = end.number.filter(|_| pending_op.holds) {
            self.lanes[end.call.thread as usize].release(number);
        }
        if pending_op.closes_epoch {
            output.count_epoch(end.call.site, idle, end.exit - end.call.enter);
        }
        match outcome {
            MatchOutcome::Absent(NoPartner::Hidden) if end.timed => {
                let (latest, calls) = self.uncovered.entry(end.call.site).or_default();
                if std::mem::replace(latest, end.call.enter) != end.call.enter {
                    *calls += CallTotals { count: 1, time: end.exit - end.call.enter, bytes: Bytes::ZERO };
                }
            }
            MatchOutcome::Partner(_) if !end.timed => output.not_covered += 1,
            MatchOutcome::Partner(cause) if pass.purpose == PassPurpose::Waits => {
                score(pending_op, end, cause, &mut self.lanes[end.call.thread as usize], pass, output);
            }
            MatchOutcome::Partner(cause) if pending_op.needs_partner() => {
                let among_many = matches!(pending_op.operation.kind, OperationKind::Collective(kind) if kind.flow() != Flow::FromRoot);
                output.bounds.add(pass, cause, end.call, end.exit, among_many);
            }
            _ => {}
        }
    }

    /// Counts the operations that never ended, and returns those that an open call may be waiting for.
    pub fn unfinished(&self, output: &mut ShardOutput) -> Vec<UnfinishedOperation> {
        for (_, pending_op) in self.pending_ops.iter().filter(|it| !self.blocked.contains(&(it.0 as u32))) {
            if let Some(MatchOutcome::Absent(absence)) = pending_op.outcome {
                count_absence(pending_op, absence, output);
            }
        }
        let requests = self.requests.iter().map(|(request, &number)| (Some(request), number));
        let pending =
            requests.chain(self.blocked.iter().map(|&number| (None, number))).map(|(request, number)| {
                let PendingOp { operation, outcome, .. } = self.pending_ops[number as usize];
                let partner_posted = match outcome {
                    None | Some(MatchOutcome::Absent(NoPartner::Hidden)) => None,
                    Some(MatchOutcome::Absent(_)) => Some(false),
                    Some(_) => Some(true),
                };
                UnfinishedOperation { request, operation, partner_posted }
            });
        let mut pending: Vec<_> = pending.collect();
        pending.sort_by_key(|each| (each.operation.call.enter, each.request));
        pending
    }
}

#[inline(always)]
fn score(
    pending_op: &PendingOp,
    end: &AlignedEvent,
    cause: TimedCall,
    lane: &mut PendingCalls,
    pass: &PassContext,
    output: &mut ShardOutput,
) {
    let CommOperation { kind, call: post, comm, tag, bytes, .. } = pending_op.operation;
    if pass.streams.messages && kind == OperationKind::Recv {
        let (tag, receive, received) = (tag.unwrap_or_default(), end.call, end.exit);
        output.observer_batch.messages.push(MatchedMessage {
            comm,
            tag,
            bytes,
            send: cause,
            post,
            receive,
            received,
        });
    }
    if cause.enter > end.exit {
        output.clock_violations += u64::from(pending_op.needs_partner());
        if !pending_op.needs_partner() && kind != OperationKind::Finalize {
            return;
        }
    }
    let (Some(number), Some(pattern)) = (end.number, pending_op.pattern()) else { return };
    let until = cause.enter.min(end.exit);
    if until > end.call.enter && !lane.propose(number, WaitCandidate { pattern, end: until, cause }) {
        output.not_covered += 1;
    }
    if pending_op.synchronises(end) && pass.run.comms[comm.index()].other_group.is_none() {
        lane.synchronise(number, pass.run.comms[comm.index()].group);
    }
}

#[cold]
fn count_absence(pending_op: &PendingOp, absence: NoPartner, output: &mut ShardOutput) {
    use OperationKind::*;
    let completed = matches!(pending_op.end, EndingCall::In(_));
    match (pending_op.operation.kind, absence) {
        (Finalize | Probe | File | Progress, _) => {}
        (Recv | WinWait, _) if !completed => {}
        (_, NoPartner::NotYet | NoPartner::Hidden) => output.not_covered += 1,
        (Send | Recv, _) => output.unmatched.push(pending_op.operation),
        (Post | Start | Complete, _) => output.unmatched_others.push(pending_op.operation),
        // A collective is counted once, by its matcher, and a wait through its post.
        (Collective(_) | WinWait | Lock, _) => {}
    }
}
