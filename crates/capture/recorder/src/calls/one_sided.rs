//! One-sided transfers and their synchronisation.

use rankscope_format::{AwaitedKind, Bytes, CollectiveKind, CommRank, GroupId, Op, RmaKind, RmaSyncKind};

use super::collective;
use crate::call::InterceptedCall;
use crate::comms::{CommOrWindow, CommScope};
use crate::outcome::ReturnedCall;
use crate::recorder::Recorder;

/// Looks the window up, and notes the call's target.
#[inline(always)]
fn begin(call: &mut InterceptedCall) -> Option<CommScope> {
    call.before(
        #[inline(always)]
        |recorder, call| {
            let (scope, target) = (
                recorder.comms.scope(CommOrWindow::Window, call.handle(call.spec().window))?,
                call.spec().send.peer,
            );
            if let Some(slot) = call.slot().filter(|_| !call.spec().is_poll) {
                let target =
                    target.exists().then(|| recorder.comms.world_rank(&scope, call.int(target))).flatten();
                slot.add_awaited(scope.awaited(AwaitedKind::Window, target, None));
            }
            Some(scope)
        },
    )
}

pub fn transfer(call: &mut InterceptedCall, kind: RmaKind) {
    let known = begin(call);
    call.forward();
    call.after_success(
        #[inline(always)]
        |outcome| {
            let (call, spec) = (outcome.call, outcome.call.spec());
            let scope = outcome.scope(known, CommOrWindow::Window, spec.window)?;
            let target = outcome.comms.world_rank(&scope, call.int(spec.send.peer))?;
            // With `MPI_NO_OP` the origin's buffer is ignored.
            let has_operand = !spec.op.exists() || call.handle(spec.op) != call.mpi().no_op;
            let (written, read) = match kind {
                RmaKind::Put | RmaKind::Accumulate => (outcome.size_of(&spec.send), Bytes::ZERO),
                RmaKind::Get => (Bytes::ZERO, outcome.size_of(&spec.send)),
                RmaKind::GetAccumulate => (
                    if has_operand { outcome.size_of(&spec.send) } else { Bytes::ZERO },
                    outcome.size_of(&spec.recv),
                ),
                RmaKind::FetchAndOp | RmaKind::CompareAndSwap => {
                    let element = outcome.size(1, call.handle(spec.send.datatype));
                    (if has_operand { element } else { Bytes::ZERO }, element)
                }
            };
            outcome.perform(
                Op::Rma { window: scope.id, kind, target, written, read, request: None },
                &[],
                scope,
                0,
            );
            Some(())
        },
    );
}

pub fn fence(call: &mut InterceptedCall) {
    let (window, kind) = (call.handle(call.spec().window), CollectiveKind::WinFence);
    let known = call.before(
        #[inline(always)]
        |recorder, call| collective::begin(recorder, call, CommOrWindow::Window, window, kind),
    );
    call.forward();
    call.after_success(
        #[inline(always)]
        |outcome| {
            let begun = collective::begun(outcome, known, CommOrWindow::Window, window)?;
            collective::perform_empty(outcome, begun, kind);
            Some(())
        },
    );
}

pub fn synchronise(call: &mut InterceptedCall, kind: RmaSyncKind) {
    let known = begin(call);
    call.forward();
    if call.succeeded() && !call.flag() {
        return call.after_failed_poll(|_, _, slot| {
            known.iter().for_each(|scope| slot.add_awaited(scope.awaited(AwaitedKind::Window, None, None)));
        });
    }
    call.after_success(
        #[inline(always)]
        |outcome| {
            let (call, spec) = (outcome.call, outcome.call.spec());
            let scope = outcome.scope(known, CommOrWindow::Window, spec.window)?;
            if spec.group.exists() {
                return open_epoch(outcome, &scope, kind);
            }
            let exclusive =
                spec.lock_type.exists() && call.int(spec.lock_type) == call.mpi().constants.lock_exclusive;
            let peer = match spec.send.peer {
                target if target.exists() => Some(outcome.comms.world_rank(&scope, call.int(target))?),
                _ => None,
            };
            outcome.perform(
                Op::Sync {
                    window: scope.id,
                    kind: if exclusive { RmaSyncKind::LockExclusive } else { kind },
                    peer,
                },
                &[],
                scope,
                0,
            );
            Some(())
        },
    );
}

/// `MPI_Win_post` and `MPI_Win_start`.
#[inline(never)]
fn open_epoch(outcome: &mut ReturnedCall, scope: &CommScope, kind: RmaSyncKind) -> Option<()> {
    let group = group(outcome)?;
    for index in 0..outcome.comms.group(group).len().max(1) {
        let peer = outcome.comms.group(group).member(CommRank(index));
        outcome.op(Op::Sync { window: scope.id, kind, peer });
    }
    Some(())
}

fn group(outcome: &mut ReturnedCall) -> Option<GroupId> {
    let handle = outcome.call.handle(outcome.call.spec().group);
    outcome.comms.group_handles.get(&handle).copied().or_else(|| {
        let members = outcome.ask(|mpi, world| mpi.members(handle, world))?;
        let Recorder { comms, journal, .. } = &mut **outcome;
        let id = comms.intern(members, journal);
        comms.group_handles.insert(handle, id);
        Some(id)
    })
}
