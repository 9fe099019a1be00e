//! One-sided transfers and their synchronisation. The target takes no part in a transfer, as with RDMA.

mod locks;

use rankscope_format::{Bytes, Purpose, RmaSyncKind, WorldRank};
use rustc_hash::FxHashMap;

use crate::actors::RequestSubject;
use crate::tasks::{TaskLabel, TaskStep};
use crate::{Actor, ContextId, Engine, EngineRequest, MatchSpace, RequestOutcome};
pub(crate) use locks::WindowLock;
use locks::WindowLocks;

#[derive(Default)]
pub(crate) struct WindowTable {
    members: FxHashMap<(ContextId, WorldRank), MemberEpochs>,
    locks: FxHashMap<ContextId, WindowLocks>,
}

/// One rank's epochs on one window.
#[derive(Default)]
struct MemberEpochs {
    /// How many of its accesses are under way, by target. No entry is 0.
    under_way: FxHashMap<WorldRank, u32>,
    /// Requests that end when none is under way to a target, or to any.
    drains: Vec<(EngineRequest, Option<WorldRank>)>,
    /// The target of the last write that nothing has acknowledged.
    unacknowledged: Option<WorldRank>,
    /// The groups of `MPI_Win_post` and `MPI_Win_start`.
    origins: Vec<WorldRank>,
    targets: Vec<WorldRank>,
    /// The locks that it holds, by target.
    held: FxHashMap<Option<WorldRank>, WindowLock>,
}

impl MemberEpochs {
    fn is_drained(&self, target: Option<WorldRank>) -> bool {
        target.map_or(self.under_way.is_empty(), |target| !self.under_way.contains_key(&target))
    }
}

/// Appends a transfer and the wait for it. A rank needs no message to signal itself.
fn transfer(steps: &mut Vec<TaskStep>, from: WorldRank, to: WorldRank, bytes: Bytes, purpose: Purpose) {
    if from != to || purpose != Purpose::Control {
        steps.extend([TaskStep::Move { from, to, bytes, purpose }, TaskStep::Wait]);
    }
}

fn signal(steps: &mut Vec<TaskStep>, from: WorldRank, to: WorldRank) {
    transfer(steps, from, to, Bytes::ZERO, Purpose::Control);
}

fn notice(peer: WorldRank) -> TaskStep {
    TaskStep::Send { peer, bytes: Bytes::ZERO, is_blocking: false }
}

impl Engine {
    /// Begins a put, a get or an accumulate. It ends when the data has arrived.
    pub fn access(
        &mut self,
        actor: Actor,
        window: ContextId,
        target: WorldRank,
        written: Bytes,
        read: Bytes,
    ) -> EngineRequest {
        let me = self.actors[actor.index()].rank;
        let placed = &self.ranks[me.index()];
        match target == me && placed.overheads.to_self.is_some() {
            true => self.copy(actor, written + read),
            false => self.delay(actor, placed.overheads.isend.time(written)),
        }
        self.start_task(actor, |engine, steps| {
            let member = engine.windows.members.entry((window, me)).or_default();
            *member.under_way.entry(target).or_default() += 1;
            let purpose = if written > Bytes::ZERO { Purpose::Put } else { Purpose::Control };
            transfer(steps, me, target, written, purpose);
            if read > Bytes::ZERO {
                transfer(steps, target, me, read, Purpose::Get);
            } else if target != me {
                member.unacknowledged = Some(target);
            }
            steps.push(TaskStep::Accessed(target));
            TaskLabel { context: window, space: MatchSpace::Hidden, tag: 0, purpose }
        })
    }

    /// Begins a synchronisation. `peers` holds the target of a lock, an unlock or a flush, and is empty for
    /// their `_all` forms. It holds the group for `Post` and `Start`.
    pub fn synchronise(
        &mut self,
        actor: Actor,
        window: ContextId,
        kind: RmaSyncKind,
        peers: &[WorldRank],
    ) -> EngineRequest {
        let (me, target) = (self.actors[actor.index()].rank, peers.first().copied());
        self.start_task(actor, |engine, steps| {
            let member = engine.windows.members.entry((window, me)).or_default();
            match kind {
                RmaSyncKind::Post => {
                    member.origins = peers.into();
                    steps.extend(peers.iter().copied().map(notice));
                }
                RmaSyncKind::Start => {
                    member.targets = peers.into();
                    steps.extend(peers.iter().copied().map(TaskStep::Receive));
                }
                RmaSyncKind::Complete => {
                    member.unacknowledged = None;
                    steps.extend([TaskStep::Drain(None), TaskStep::Wait]);
                    steps.extend(member.targets.drain(..).map(notice));
                }
                RmaSyncKind::Wait => steps.extend(member.origins.drain(..).map(TaskStep::Receive)),
                RmaSyncKind::LockShared | RmaSyncKind::LockExclusive => {
                    let lock = WindowLock::new(target, kind == RmaSyncKind::LockExclusive);
                    member.held.insert(target, lock);
                    signal(steps, me, target.unwrap_or(me));
                    steps.extend([TaskStep::Acquire(lock), TaskStep::Wait]);
                    signal(steps, target.unwrap_or(me), me);
                }
                RmaSyncKind::FlushLocal => steps.push(TaskStep::Drain(target)),
                RmaSyncKind::Flush | RmaSyncKind::Unlock => {
                    steps.extend([TaskStep::Drain(target), TaskStep::Wait]);
                    let mut answers = member.unacknowledged.take().map(|last| target.unwrap_or(last));
                    if let Some(lock) =
                        (kind == RmaSyncKind::Unlock).then(|| member.held.remove(&target)).flatten()
                    {
                        signal(steps, me, target.unwrap_or(me));
                        steps.push(TaskStep::Release(lock));
                        answers = target.or(answers);
                    }
                    signal(steps, answers.unwrap_or(me), me);
                }
            }
            let opens = matches!(kind, RmaSyncKind::Post | RmaSyncKind::Start);
            let space = if opens { MatchSpace::EpochOpens } else { MatchSpace::EpochCloses };
            TaskLabel { context: window, space, tag: 0, purpose: Purpose::Control }
        })
    }

    /// Grants a lock that is waited for, although it conflicts. Returns whether there was one.
    pub fn break_lock(&mut self) -> bool {
        let contended = self.windows.locks.iter_mut().filter(|(_, locks)| locks.is_contended());
        let granted = contended.min_by_key(|(window, _)| **window).and_then(|(_, locks)| locks.force());
        granted.inspect(|&request| self.complete(request, RequestOutcome::Done)).is_some()
    }

    pub(crate) fn drain(
        &mut self,
        window: ContextId,
        me: WorldRank,
        target: Option<WorldRank>,
    ) -> Option<EngineRequest> {
        self.windows.members.get(&(window, me)).filter(|member| !member.is_drained(target))?;
        let request = self.request(RequestSubject::None);
        self.windows.members.get_mut(&(window, me))?.drains.push((request, target));
        Some(request)
    }

    pub(crate) fn accessed(&mut self, window: ContextId, me: WorldRank, target: WorldRank) {
        let member = self.windows.members.entry((window, me)).or_default();
        match member.under_way.get_mut(&target) {
            Some(count) if *count > 1 => return *count -= 1,
            _ => member.under_way.remove(&target),
        };
        let drains = std::mem::take(&mut member.drains).into_iter();
        let (drained, waiting): (Vec<_>, _) = drains.partition(|&(_, target)| member.is_drained(target));
        member.drains = waiting;
        drained.into_iter().for_each(|(request, _)| self.complete(request, RequestOutcome::Done));
    }

    pub(crate) fn acquire(&mut self, window: ContextId, lock: WindowLock) -> Option<EngineRequest> {
        if self.windows.locks.entry(window).or_default().try_take(lock) {
            return None;
        }
        let request = self.request(RequestSubject::None);
        self.windows.locks.entry(window).or_default().enqueue(lock, request);
        Some(request)
    }

    pub(crate) fn unlock(&mut self, window: ContextId, lock: WindowLock) {
        let granted = self.windows.locks.entry(window).or_default().give_back(lock);
        granted.into_iter().for_each(|request| self.complete(request, RequestOutcome::Done));
    }
}
