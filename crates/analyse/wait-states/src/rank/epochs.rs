//! One rank's epochs on its windows.

use std::collections::BTreeMap;
use std::mem::take;

use rankscope_format::{Bytes, CollectiveKind, CommId, Nanos, RmaSyncKind, WorldRank};

use super::operations::{ChannelEnd, operation};
use super::{AlignedEvent, RankTracker, ReadContext};
use crate::matching::{ChannelClass, EndpointRole, LockNote, LockRelease};
use crate::pass_context::PassPurpose;
use crate::{EpochKind, HeldLock, OperationKind, RmaEpoch, TimedCall};

/// An epoch that has not been closed.
#[derive(Clone, Copy)]
struct OpenEpoch {
    kind: EpochKind,
    call: TimedCall,
    /// The exit of `call`.
    opened: Nanos,
    accesses: u64,
}

impl OpenEpoch {
    fn new(kind: EpochKind, seen: &AlignedEvent) -> Self {
        Self { kind, call: seen.call, opened: seen.exit, accesses: 0 }
    }

    fn close(self, window: CommId, peer: Option<WorldRank>, seen: &AlignedEvent, context: &mut ReadContext) {
        if context.pass.streams.epochs {
            let Self { kind, call: open, accesses, .. } = self;
            let epoch = RmaEpoch { kind, window, peer, open, close: seen.call, closed: seen.exit, accesses };
            context.output.observer_batch.epochs.push(epoch);
        }
    }
}

#[derive(Default)]
pub struct RankWindow {
    /// Since the last fence, unless another kind of synchronisation came after it.
    fence: Option<OpenEpoch>,
    /// By target and by origin, with the pending op that awaits its post or its complete.
    access: BTreeMap<WorldRank, (OpenEpoch, u32)>,
    exposure: BTreeMap<WorldRank, (OpenEpoch, u32)>,
    /// By target; `None` for all.
    locks: BTreeMap<Option<WorldRank>, OpenEpoch>,
}

impl RankTracker {
    /// A fence, or the freeing of a window. Returns whether the rank may have made an access since its
    /// last fence, and whether this call closes an epoch.
    pub(super) fn fence(
        &mut self,
        id: CommId,
        kind: CollectiveKind,
        seen: AlignedEvent,
        context: &mut ReadContext,
    ) -> (bool, bool) {
        if kind == CollectiveKind::WinFree {
            if let Some(window) = self.windows.remove(&id) {
                self.abandon(id, window, &seen, context);
            }
            return (false, false);
        }
        let previous =
            self.windows.entry(id).or_default().fence.replace(OpenEpoch::new(EpochKind::Fence, &seen));
        if let Some(epoch) = previous {
            epoch.close(id, None, &seen, context);
        }
        (previous.is_none_or(|epoch| epoch.accesses > 0), previous.is_some())
    }

    pub(super) fn access(
        &mut self,
        id: CommId,
        target: WorldRank,
        seen: AlignedEvent,
        context: &mut ReadContext,
    ) {
        let Some(window) = self.windows.get_mut(&id) else { return };
        let locked = [Some(target), None].into_iter().find(|key| window.locks.contains_key(key));
        if let Some(epoch) = locked.and_then(|key| window.locks.get_mut(&key)) {
            epoch.accesses += 1;
            let epoch = *epoch;
            self.ask_about_lock(id, Some(target), &epoch, &seen, context);
        } else if let Some(epoch) =
            window.access.get_mut(&target).map(|(epoch, _)| epoch).or(window.fence.as_mut())
        {
            epoch.accesses += 1;
        }
    }

    pub(super) fn synchronise(
        &mut self,
        id: CommId,
        kind: RmaSyncKind,
        peer: Option<WorldRank>,
        seen: AlignedEvent,
        context: &mut ReadContext,
    ) {
        let window = self.windows.entry(id).or_default();
        window.fence = None;
        let address = |class, role, peer| ChannelEnd::new(class, role, id, peer, 0);
        let length = seen.exit - seen.call.enter;
        match (kind, peer) {
            (RmaSyncKind::Post, Some(origin)) => {
                let post = self.begin(
                    address(ChannelClass::Post, EndpointRole::Send, origin),
                    Bytes::ZERO,
                    &seen,
                    context,
                );
                self.end(post, None, context);
                let wait = self.begin(
                    address(ChannelClass::Complete, EndpointRole::Recv, origin),
                    Bytes::ZERO,
                    &seen,
                    context,
                );
                let epoch = (OpenEpoch::new(EpochKind::Exposure, &seen), wait);
                self.windows.entry(id).or_default().exposure.insert(origin, epoch);
            }
            (RmaSyncKind::Start, Some(target)) => {
                let start = self.begin(
                    address(ChannelClass::Post, EndpointRole::Recv, target),
                    Bytes::ZERO,
                    &seen,
                    context,
                );
                let epoch = (OpenEpoch::new(EpochKind::Access, &seen), start);
                self.windows.entry(id).or_default().access.insert(target, epoch);
            }
            (RmaSyncKind::Post | RmaSyncKind::Start, None) => {}
            (RmaSyncKind::Complete, _) => {
                let share = Nanos(length.0 / window.access.len().max(1) as i64);
                for (target, (epoch, start)) in take(&mut window.access) {
                    self.end(start, Some(&seen), context);
                    let complete = self.begin(
                        address(ChannelClass::Complete, EndpointRole::Send, target),
                        Bytes::ZERO,
                        &seen,
                        context,
                    );
                    self.end(complete, None, context);
                    context.output.count_epoch(seen.call.site, epoch.accesses == 0, share);
                    epoch.close(id, Some(target), &seen, context);
                }
            }
            (RmaSyncKind::Wait, _) => {
                for (origin, (epoch, wait)) in take(&mut window.exposure) {
                    self.end(wait, Some(&seen), context);
                    epoch.close(id, Some(origin), &seen, context);
                }
            }
            (RmaSyncKind::LockShared | RmaSyncKind::LockExclusive, _) => {
                let exclusive = kind == RmaSyncKind::LockExclusive;
                let epoch = OpenEpoch::new(
                    if exclusive { EpochKind::ExclusiveLock } else { EpochKind::SharedLock },
                    &seen,
                );
                window.locks.insert(peer, epoch);
                self.ask_about_lock(id, peer, &epoch, &seen, context);
            }
            (RmaSyncKind::Flush | RmaSyncKind::FlushLocal, _) => {
                if let Some(&epoch) = window.locks.get(&peer).or(window.locks.get(&None)) {
                    self.ask_about_lock(id, peer, &epoch, &seen, context);
                }
            }
            (RmaSyncKind::Unlock, _) => {
                let Some(epoch) = window.locks.remove(&peer) else { return };
                self.ask_about_lock(id, peer, &epoch, &seen, context);
                release(id, peer, &epoch, &seen, context);
                // A rank locks its own window, or all of a shared one, for plain loads and stores.
                let empty = epoch.accesses == 0 && peer.is_some_and(|target| target != self.me);
                context.output.count_epoch(seen.call.site, empty, length + (epoch.opened - epoch.call.enter));
                epoch.close(id, peer, &seen, context);
            }
        }
    }

    fn ask_about_lock(
        &mut self,
        window: CommId,
        target: Option<WorldRank>,
        epoch: &OpenEpoch,
        seen: &AlignedEvent,
        context: &mut ReadContext,
    ) {
        if seen.number.is_none() {
            return;
        }
        let pending_op = self.pending_ops.open(operation(OperationKind::Lock, seen, window, target));
        let (exclusive, call) = (epoch.kind == EpochKind::ExclusiveLock, seen.call);
        let locked = (epoch.call != call).then_some(epoch.opened);
        let note =
            LockNote::Question { window, target, exclusive, call, exit: seen.exit, locked, pending_op };
        context.notes.locks.post(context.pass.home_of_comm(window), (seen.exit, note));
        self.end(pending_op, Some(seen), context);
    }

    pub fn held_locks(&self) -> impl Iterator<Item = HeldLock> {
        self.windows.iter().flat_map(move |(&window, RankWindow { locks, .. })| {
            locks.iter().map(move |(&target, epoch)| HeldLock {
                rank: self.me,
                window,
                target,
                is_exclusive: epoch.kind == EpochKind::ExclusiveLock,
            })
        })
    }

    /// A gap may hide the end of any epoch.
    pub(super) fn abandon_epochs(&mut self, gap: AlignedEvent, context: &mut ReadContext) {
        for (id, window) in take(&mut self.windows) {
            self.abandon(id, window, &gap, context);
        }
    }

    fn abandon(&mut self, id: CommId, window: RankWindow, seen: &AlignedEvent, context: &mut ReadContext) {
        for (target, (_, start)) in window.access {
            self.end(start, None, context);
            self.skip(
                ChannelEnd::new(ChannelClass::Complete, EndpointRole::Send, id, target, 0),
                1,
                *seen,
                context,
            );
        }
        window.exposure.into_values().for_each(|(_, wait)| self.end(wait, None, context));
    }
}

fn release(
    window: CommId,
    target: Option<WorldRank>,
    epoch: &OpenEpoch,
    seen: &AlignedEvent,
    context: &mut ReadContext,
) {
    if context.pass.purpose == PassPurpose::Clocks {
        return;
    }
    let exclusive = epoch.kind == EpochKind::ExclusiveLock;
    for moment in [seen.call.enter, seen.exit] {
        let unlock = TimedCall { enter: moment, ..seen.call };
        let release = LockRelease { unlock, began: seen.call.enter, ended: seen.exit, locked: epoch.opened };
        let note = LockNote::Release { window, target, exclusive, release };
        context.notes.locks.post(context.pass.home_of_comm(window), (moment, note));
    }
}
