//! Whether a one-sided call waited for its target to enter MPI. Many libraries serve a window only from within their
//! calls. No call says so, but the times do: the origin's call goes on while the target computes, and ends just after the
//! target has come back.

use std::collections::VecDeque;

use rankscope_format::{Nanos, WorldRank};

use super::operations::operation;
use super::{AlignedEvent, RankTracker, ReadContext};
use crate::matching::ProgressQuestion;
use crate::{OperationKind, TimedCall};

/// Shorter calls, and shorter times outside MPI, are not looked into.
const NOTICEABLE: Nanos = Nanos(10_000);
/// The wait must be this many times as long as the rest of the call, or the target's entry may be chance.
const DOMINANCE: i64 = 8;
/// How many of a target's times outside MPI a question looks at.
const LATEST: usize = 4;

#[derive(Default)]
pub struct RankProgress {
    /// As a target: when it left MPI, and the call with which it came back.
    absences: VecDeque<(Nanos, TimedCall)>,
    left: Option<Nanos>,
    /// As an origin: whom it last accessed.
    target: Option<WorldRank>,
}

impl RankProgress {
    #[inline]
    pub fn add_call(&mut self, call: TimedCall, exit: Nanos) {
        self.absences
            .extend(self.left.filter(|&left| call.enter - left >= NOTICEABLE).map(|left| (left, call)));
        self.left = self.left.max(Some(exit));
    }

    /// The target's call that ended an origin's wait.
    pub fn answer(&self, question: &ProgressQuestion) -> Option<TimedCall> {
        let ended = self.absences.partition_point(|(_, call)| call.enter <= question.exit);
        let explains = |&&(left, call): &&(Nanos, TimedCall)| {
            (call.enter - left.max(question.call.enter)).0 / DOMINANCE > (question.exit - call.enter).0
        };
        self.absences.range(..ended).rev().take(LATEST).find(explains).map(|&(_, call)| call)
    }

    /// Every call that has ended by `frontier` has asked.
    pub fn forget(&mut self, frontier: Nanos) {
        let ended = self.absences.partition_point(|(_, call)| call.enter <= frontier);
        self.absences.drain(..ended.saturating_sub(LATEST));
    }
}

impl RankTracker {
    /// For a call that accesses a `target` or completes accesses; without one, those to the latest.
    #[inline]
    pub(super) fn ask_about_progress(
        &mut self,
        target: Option<WorldRank>,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) {
        self.progress.target = target.or(self.progress.target);
        let is_other = |&target: &WorldRank| target != self.me && context.pass.index(target).is_some();
        if seen.exit - seen.call.enter >= NOTICEABLE
            && let Some(target) = seen.number.and(self.progress.target).filter(is_other)
        {
            let pending_op = self.pending_ops.open(operation(
                OperationKind::Progress,
                seen,
                context.pass.finalize_comm(),
                Some(target),
            ));
            let question = ProgressQuestion { target, call: seen.call, exit: seen.exit, pending_op };
            context.notes.progress.post(context.pass.home(target).0, (seen.exit, question));
            self.end(pending_op, Some(seen), context);
        }
    }
}
