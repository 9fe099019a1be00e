//! One rank's epochs on its windows.

use std::collections::BTreeMap;
use std::mem::take;

use rankscope_format::{Bytes, CollectiveKind, CommId, Nanos, SyncKind, WorldRank};

use super::operations::{Address, operation};
use super::tickets::Ticket;
use super::{Context, Seen, Tracker};
use crate::matching::{Class, LockNote, Release, Role};
use crate::world::Purpose;
use crate::{Call, Epoch, EpochKind, OperationKind};

/// An epoch that has not been closed.
#[derive(Clone, Copy)]
struct Open {
    kind: EpochKind,
    call: Call,
    /// The exit of `call`.
    opened: Nanos,
    accesses: u64,
}

impl Open {
    fn new(kind: EpochKind, seen: &Seen) -> Self {
        Self { kind, call: seen.call, opened: seen.exit, accesses: 0 }
    }

    fn close(self, window: CommId, peer: Option<WorldRank>, seen: &Seen, context: &mut Context) {
        if context.world.streams.epochs {
            let Self { kind, call: open, accesses, .. } = self;
            let epoch = Epoch { kind, window, peer, open, close: seen.call, closed: seen.exit, accesses };
            context.output.parcel.epochs.push(epoch);
        }
    }
}

#[derive(Default)]
pub struct Window {
    /// Since the last fence, unless another kind of synchronisation came after it.
    fence: Option<Open>,
    /// By target and by origin, with the ticket that awaits its post or its complete.
    access: BTreeMap<WorldRank, (Open, u32)>,
    exposure: BTreeMap<WorldRank, (Open, u32)>,
    /// By target; `None` for all.
    locks: BTreeMap<Option<WorldRank>, Open>,
}

impl Tracker {
    /// A fence, or the freeing of a window. Returns whether the rank may have made an access since its
    /// last fence, and whether this call closes an epoch.
    pub(super) fn fence(
        &mut self,
        id: CommId,
        kind: CollectiveKind,
        seen: Seen,
        context: &mut Context,
    ) -> (bool, bool) {
        if kind == CollectiveKind::WinFree {
            if let Some(window) = self.windows.remove(&id) {
                self.abandon(id, window, &seen, context);
            }
            return (false, false);
        }
        let previous = self.windows.entry(id).or_default().fence.replace(Open::new(EpochKind::Fence, &seen));
        if let Some(epoch) = previous {
            epoch.close(id, None, &seen, context);
        }
        (previous.is_none_or(|epoch| epoch.accesses > 0), previous.is_some())
    }

    pub(super) fn access(&mut self, id: CommId, target: WorldRank, seen: Seen, context: &mut Context) {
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
        kind: SyncKind,
        peer: Option<WorldRank>,
        seen: Seen,
        context: &mut Context,
    ) {
        let window = self.windows.entry(id).or_default();
        window.fence = None;
        let address = |class, role, peer| Address::new(class, role, id, peer, 0);
        let length = seen.exit - seen.call.enter;
        match (kind, peer) {
            (SyncKind::Post, Some(origin)) => {
                let post = self.begin(address(Class::Post, Role::Send, origin), Bytes::ZERO, &seen, context);
                self.end(post, None, context);
                let wait =
                    self.begin(address(Class::Complete, Role::Recv, origin), Bytes::ZERO, &seen, context);
                let epoch = (Open::new(EpochKind::Exposure, &seen), wait);
                self.windows.entry(id).or_default().exposure.insert(origin, epoch);
            }
            (SyncKind::Start, Some(target)) => {
                let start = self.begin(address(Class::Post, Role::Recv, target), Bytes::ZERO, &seen, context);
                let epoch = (Open::new(EpochKind::Access, &seen), start);
                self.windows.entry(id).or_default().access.insert(target, epoch);
            }
            (SyncKind::Post | SyncKind::Start, None) => {}
            (SyncKind::Complete, _) => {
                let share = Nanos(length.0 / window.access.len().max(1) as i64);
                for (target, (epoch, start)) in take(&mut window.access) {
                    self.end(start, Some(&seen), context);
                    let complete =
                        self.begin(address(Class::Complete, Role::Send, target), Bytes::ZERO, &seen, context);
                    self.end(complete, None, context);
                    context.output.count_epoch(seen.call.site, epoch.accesses == 0, share);
                    epoch.close(id, Some(target), &seen, context);
                }
            }
            (SyncKind::Wait, _) => {
                for (origin, (epoch, wait)) in take(&mut window.exposure) {
                    self.end(wait, Some(&seen), context);
                    epoch.close(id, Some(origin), &seen, context);
                }
            }
            (SyncKind::LockShared | SyncKind::LockExclusive, _) => {
                let exclusive = kind == SyncKind::LockExclusive;
                let epoch = Open::new(
                    if exclusive { EpochKind::ExclusiveLock } else { EpochKind::SharedLock },
                    &seen,
                );
                window.locks.insert(peer, epoch);
                self.ask_about_lock(id, peer, &epoch, &seen, context);
            }
            (SyncKind::Flush | SyncKind::FlushLocal, _) => {
                if let Some(&epoch) = window.locks.get(&peer).or(window.locks.get(&None)) {
                    self.ask_about_lock(id, peer, &epoch, &seen, context);
                }
            }
            (SyncKind::Unlock, _) => {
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
        epoch: &Open,
        seen: &Seen,
        context: &mut Context,
    ) {
        if seen.number.is_none() {
            return;
        }
        let ticket = self.tickets.insert(Ticket::new(operation(OperationKind::Lock, seen, window, target)));
        let (exclusive, call) = (epoch.kind == EpochKind::ExclusiveLock, seen.call);
        let locked = (epoch.call != call).then_some(epoch.opened);
        let note = LockNote::Question { window, target, exclusive, call, exit: seen.exit, locked, ticket };
        context.notes.locks.post(context.world.home_of_comm(window), (seen.exit, note));
        self.end(ticket, Some(seen), context);
    }

    /// A gap may hide the end of any epoch.
    pub(super) fn abandon_epochs(&mut self, gap: Seen, context: &mut Context) {
        for (id, window) in take(&mut self.windows) {
            self.abandon(id, window, &gap, context);
        }
    }

    fn abandon(&mut self, id: CommId, window: Window, seen: &Seen, context: &mut Context) {
        for (target, (_, start)) in window.access {
            self.end(start, None, context);
            self.skip(Address::new(Class::Complete, Role::Send, id, target, 0), 1, *seen, context);
        }
        window.exposure.into_values().for_each(|(_, wait)| self.end(wait, None, context));
    }
}

fn release(window: CommId, target: Option<WorldRank>, epoch: &Open, seen: &Seen, context: &mut Context) {
    if context.world.purpose == Purpose::Clocks {
        return;
    }
    let exclusive = epoch.kind == EpochKind::ExclusiveLock;
    for moment in [seen.call.enter, seen.exit] {
        let unlock = Call { enter: moment, ..seen.call };
        let release = Release { unlock, began: seen.call.enter, ended: seen.exit, locked: epoch.opened };
        let note = LockNote::Release { window, target, exclusive, release };
        context.notes.locks.post(context.world.home_of_comm(window), (moment, note));
    }
}
