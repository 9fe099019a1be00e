//! Who holds the window lock that an open call waits for.

use std::collections::BTreeMap;

use rankscope_format::{Action, Awaited, AwaitedKind, OpenCall, Rank, RmaSyncKind, Run, WorldRank};
use rankscope_wait_states::{HeldLock, WaitAnalysis};

pub(super) struct LockHolders<'run> {
    run: &'run Run,
    /// By the window's key.
    held: BTreeMap<u64, Vec<HeldLock>>,
}

impl<'run> LockHolders<'run> {
    pub fn of(run: &'run Run, trace: Option<&WaitAnalysis>) -> Self {
        let mut held = BTreeMap::<_, Vec<_>>::new();
        for &lock in trace.into_iter().flat_map(|trace| &trace.matching.held_locks) {
            held.entry(run.comms[lock.window.index()].key).or_default().push(lock);
        }
        Self { run, held }
    }

    /// MPI may take a lock in any call of its epoch.
    fn wanted<'a>(&self, call: &'a OpenCall) -> Option<&'a Awaited> {
        use RmaSyncKind::{Complete, Post, Start, Wait};
        let action = super::function(self.run, call).action;
        let may_lock = matches!(action, Action::Rma(_) | Action::Sync(_))
            && !matches!(action, Action::Sync(Post | Start | Complete | Wait));
        call.awaited.first().filter(|awaited| may_lock && awaited.kind == AwaitedKind::Window)
    }

    /// The other ranks whose epochs conflict with this call's, apart from those that wait for the same lock.
    pub fn holding_up(&self, rank: &Rank, call: &OpenCall) -> Vec<WorldRank> {
        let Some((wanted, held)) =
            self.wanted(call).and_then(|wanted| Some((wanted, self.held.get(&wanted.comm_key)?)))
        else {
            return Vec::new();
        };
        let on_target = || {
            held.iter()
                .filter(|lock| lock.target.zip(wanted.peer).is_none_or(|(held, wanted)| held == wanted))
        };
        // The call that asks for a lock does not say of which kind, but only an exclusive one waits for a shared one.
        let is_exclusive = on_target()
            .find(|lock| lock.rank == rank.rank)
            .map_or(wanted.peer.is_some(), |own| own.is_exclusive);
        let is_queued = |holder: WorldRank| {
            let mut calls = self.run.rank(holder).into_iter().flat_map(|holder| &holder.open_calls);
            calls.any(|call| {
                self.wanted(call)
                    .is_some_and(|its| (its.comm_key, its.peer) == (wanted.comm_key, wanted.peer))
            })
        };
        let any_exclusive = on_target().any(|lock| lock.is_exclusive && !is_queued(lock.rank));
        let conflicts = |lock: &&HeldLock| {
            lock.rank != rank.rank
                && (lock.is_exclusive || is_exclusive && !any_exclusive)
                && !is_queued(lock.rank)
        };
        on_target().filter(conflicts).map(|lock| lock.rank).collect()
    }
}
