//! An operation in flight. It is scored once the rank has ended it and a matcher has answered it, which
//! happens in either order.

use rankscope_format::{Bytes, CallTotals, CollectiveKind, Flow, SendMode, WorldRank};

use super::op_table::{EndingCall, OpStage, PendingOp};
use super::{AlignedEvent, RankTracker, ReadContext};
use crate::matching::{MatchAnswer, MatchOutcome, NoPartner};
use crate::output::ShardOutput;
use crate::pass_context::{PassContext, PassPurpose};
use crate::pending_calls::{PendingCalls, WaitCandidate};
use crate::{CommOperation, MatchedMessage, OperationKind, TimedCall, UnfinishedOperation, WaitPattern};

impl PendingOp {
    /// Whether MPI cannot end the operation before its partner begins.
    #[inline(always)]
    fn needs_partner(&self, me: WorldRank) -> bool {
        match self.kind {
            OperationKind::Recv | OperationKind::Probe | OperationKind::WinWait => true,
            OperationKind::Send => self.mode == SendMode::Synchronous,
            OperationKind::Collective(kind) => {
                kind == CollectiveKind::Barrier || kind.flow() != Flow::None && !self.only_sends(kind, me)
            }
            _ => false,
        }
    }

    /// Whether it is the root of a broadcast, or another member of a reduction.
    #[inline(always)]
    fn only_sends(&self, kind: CollectiveKind, me: WorldRank) -> bool {
        kind.flow() == if self.peer == Some(me) { Flow::FromRoot } else { Flow::ToRoot }
    }

    #[inline(always)]
    fn pattern(&self, me: WorldRank) -> Option<WaitPattern> {
        Some(match self.kind {
            OperationKind::Send if self.mode == SendMode::Buffered => return None,
            OperationKind::Send => WaitPattern::LateReceiver,
            OperationKind::Recv | OperationKind::Probe => WaitPattern::LateSender,
            OperationKind::Collective(CollectiveKind::Barrier) => WaitPattern::WaitAtBarrier,
            OperationKind::Collective(CollectiveKind::WinCreate) => WaitPattern::WaitAtCreate,
            OperationKind::Collective(CollectiveKind::WinFence) => WaitPattern::WaitAtFence,
            OperationKind::Collective(CollectiveKind::WinFree) => WaitPattern::WaitAtFree,
            OperationKind::Collective(kind) if self.only_sends(kind, me) => WaitPattern::LateReceiver,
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
    fn synchronises(&self, end: TimedCall) -> bool {
        let OperationKind::Collective(kind) = self.kind else { return false };
        let all = kind.flow() == Flow::None || kind.flow() == Flow::AllToAll && !kind.receives_by_peer();
        all && end == self.operation(end.rank).call
    }
}

impl RankTracker {
    #[inline(always)]
    pub(super) fn end(&mut self, number: u32, seen: Option<&AlignedEvent>, context: &mut ReadContext) {
        let pending_op = &mut self.pending_ops[number];
        if let OpStage::Answered { .. } = pending_op.stage {
            return self.end_answered(number, seen.map(|seen| EndingCall::of(seen, false)), context);
        }
        let Some(seen) = seen else { return pending_op.stage = OpStage::EndedUnseen };
        let held = seen.number.filter(|_| pending_op.needs_partner(self.me));
        pending_op.stage = OpStage::EndedIn(EndingCall::of(seen, held.is_some()));
        if let Some(number) = held {
            self.lanes[seen.call.thread as usize].hold(number);
        }
    }

    /// Out of line, as [`Self::end`] is copied into many places and rarely comes here.
    #[inline(never)]
    fn end_answered(&mut self, number: u32, end: Option<EndingCall>, context: &mut ReadContext) {
        if let OpStage::Answered { outcome, idle } = self.pending_ops[number].stage {
            self.resolve(number, end, (outcome, idle), context.pass, context.output);
        }
    }

    #[inline(always)]
    pub fn answer(&mut self, answer: &MatchAnswer, pass: &PassContext, output: &mut ShardOutput) {
        if self.pending_ops[answer.pending_op].kind == OperationKind::Start {
            self.find_late_post(answer, pass);
        }
        let (stage, outcome, idle) =
            (&mut self.pending_ops[answer.pending_op].stage, answer.outcome(), answer.idle);
        match *stage {
            OpStage::EndedIn(end) => {
                self.resolve(answer.pending_op, Some(end), (outcome, idle), pass, output)
            }
            OpStage::EndedUnseen => self.resolve(answer.pending_op, None, (outcome, idle), pass, output),
            _ => *stage = OpStage::Answered { outcome, idle },
        }
    }

    /// Any call of an access epoch may be the one that waits for the post, and the epoch may go on for long.
    #[inline(never)]
    fn find_late_post(&mut self, answer: &MatchAnswer, pass: &PassContext) {
        let MatchOutcome::Partner(post) = answer.outcome() else { return };
        let pending_op = &self.pending_ops[answer.pending_op];
        let start = pending_op.operation(self.me).call;
        let over = matches!(pending_op.stage, OpStage::EndedIn(complete) if complete.exit <= post.enter);
        let lane = &mut self.lanes[start.thread as usize];
        if let Some((number, site)) = lane.call_at(post.enter).filter(|_| start.enter < post.enter && !over)
            && pass.site(site).one_sided
        {
            lane.propose(
                number,
                WaitCandidate { pattern: WaitPattern::LatePost, end: post.enter, cause: post },
            );
        }
    }

    /// `end` is `None` if it was not seen.
    #[inline(always)]
    fn resolve(
        &mut self,
        number: u32,
        end: Option<EndingCall>,
        (outcome, idle): (MatchOutcome, bool),
        pass: &PassContext,
        output: &mut ShardOutput,
    ) {
        let (pending_op, me) = (self.pending_ops.resolve(number), self.me);
        if let MatchOutcome::Absent(absence) = outcome {
            count_absence(pending_op.operation(me), end.is_some(), absence, output);
        }
        let Some(end) = end else { return };
        let lane = &mut self.lanes[usize::from(end.thread)];
        if let Some(number) = end.number().filter(|_| end.holds) {
            lane.release(number);
        }
        if pending_op.closes_epoch {
            output.count_epoch(end.site, idle, end.exit - end.enter);
        }
        match outcome {
            MatchOutcome::Partner(_) if !end.timed => output.not_covered += 1,
            MatchOutcome::Partner(cause) if pass.purpose == PassPurpose::Waits => {
                score(pending_op, (me, &end), cause, lane, pass, output);
            }
            MatchOutcome::Partner(cause) if pending_op.needs_partner(me) => {
                let among_many = matches!(pending_op.kind, OperationKind::Collective(kind) if kind.flow() != Flow::FromRoot);
                output.bounds.add(pass, cause, end.call(me), end.exit, among_many);
            }
            MatchOutcome::Absent(NoPartner::Hidden) if end.timed => {
                let (latest, calls) = self.uncovered.entry(end.site).or_default();
                if std::mem::replace(latest, end.enter) != end.enter {
                    *calls += CallTotals { count: 1, time: end.exit - end.enter, bytes: Bytes::ZERO };
                }
            }
            _ => {}
        }
    }

    /// Counts the operations that never ended, and returns those that an open call may be waiting for.
    pub fn unfinished(&self, output: &mut ShardOutput) -> Vec<UnfinishedOperation> {
        for (_, pending_op) in self.pending_ops.iter().filter(|it| !self.blocked.contains(&it.0)) {
            if let OpStage::Answered { outcome: MatchOutcome::Absent(absence), .. } = pending_op.stage {
                count_absence(pending_op.operation(self.me), false, absence, output);
            }
        }
        let requests = self.requests.iter().map(|(request, &number)| (Some(request), number));
        let pending =
            requests.chain(self.blocked.iter().map(|&number| (None, number))).map(|(request, number)| {
                let partner_posted = match self.pending_ops[number].stage {
                    OpStage::Answered { outcome: MatchOutcome::Absent(absence), .. } => {
                        (absence != NoPartner::Hidden).then_some(false)
                    }
                    OpStage::Answered { .. } => Some(true),
                    _ => None,
                };
                UnfinishedOperation {
                    request,
                    operation: self.pending_ops[number].operation(self.me),
                    partner_posted,
                }
            });
        let mut pending: Vec<_> = pending.collect();
        pending.sort_by_key(|each| (each.operation.call.enter, each.request));
        pending
    }
}

#[inline(always)]
fn score(
    pending_op: &PendingOp,
    (me, end): (WorldRank, &EndingCall),
    cause: TimedCall,
    lane: &mut PendingCalls,
    pass: &PassContext,
    output: &mut ShardOutput,
) {
    let kind = pending_op.kind;
    if pass.streams.messages && kind == OperationKind::Recv {
        let CommOperation { call: post, comm, tag, bytes, .. } = pending_op.operation(me);
        let (tag, receive, received) = (tag.unwrap_or_default(), end.call(me), end.exit);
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
        output.clock_violations += u64::from(pending_op.needs_partner(me));
        if !pending_op.needs_partner(me) && kind != OperationKind::Finalize {
            return;
        }
    }
    let (Some(number), until) = (end.number(), cause.enter.min(end.exit)) else { return };
    if until > end.enter
        && let Some(pattern) = pending_op.pattern(me)
        && !lane.propose(number, WaitCandidate { pattern, end: until, cause })
    {
        output.not_covered += 1;
    }
    if pending_op.synchronises(end.call(me)) {
        let comm = &pass.run.comms[pending_op.comm.index()];
        if comm.other_group.is_none() {
            lane.synchronise(number, comm.group);
        }
    }
}

#[cold]
fn count_absence(operation: CommOperation, completed: bool, absence: NoPartner, output: &mut ShardOutput) {
    use OperationKind::*;
    match (operation.kind, absence) {
        (Finalize | Probe | File | Progress, _) => {}
        (Recv | WinWait, _) if !completed => {}
        (_, NoPartner::NotYet | NoPartner::Hidden) => output.not_covered += 1,
        (Send | Recv, _) => output.unmatched.push(operation),
        (Post | Start | Complete, _) => output.unmatched_others.push(operation),
        // A collective is counted once, by its matcher, and a wait through its post.
        (Collective(_) | WinWait | Lock, _) => {}
    }
}
