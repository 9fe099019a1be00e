//! What each open call needs from other ranks before it can return.

use std::collections::BTreeSet;

use rankscope_format::polling::PollingLoop;
use rankscope_format::{
    Action, Awaited, AwaitedKind, CallTotals, Category, CollectiveKind, Flow, Function, GroupId, MadeBy,
    Nanos, OpenCall, Property, Rank, RankState, RmaSyncKind, Run, SiteId, TrafficKind, WorldRank,
};
use rankscope_wait_states::WaitAnalysis;

use super::collectives::{OpenCollective, OpenCollectives};
use super::locks::LockHolders;
use super::partners::{PartnerStatus, PostedPartners};
use super::{function, has_retired};

/// How long a call must have been open if the timelines show that its partner has not begun.
const PATIENCE: Nanos = Nanos(500_000_000);
/// Otherwise it may be moving data, and gets time for the run's largest message at this many bytes a second.
const SLOWEST_NETWORK: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CallDependency {
    Rank(WorldRank),
    /// A wildcard receive.
    AnyMember(GroupId),
    /// The absent members of a collective: all of them, or some of them.
    Absent {
        instance: OpenCollective,
        all: bool,
        /// The timelines show that they have all begun it.
        have_begun: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DependencyRule {
    All,
    /// Any one need ends the call.
    Any,
    /// Some needs are real, and it is not known which.
    Some,
    /// It may be about to return.
    Unknown,
}

pub(super) struct BlockedCall<'run> {
    pub rank: &'run Rank,
    pub call: &'run OpenCall,
    pub rule: DependencyRule,
    pub needs: Vec<CallDependency>,
    /// The tag, if its needs have one in common.
    pub tag: Option<i32>,
    /// It has been open for long enough to mean something.
    pub is_settled: bool,
    /// Nothing but another rank can get this one moving.
    pub is_helpless: bool,
}

/// The open calls of the ranks that may still act, in their order.
pub(super) fn of<'run>(
    run: &'run Run,
    trace: Option<&WaitAnalysis>,
    instances: &OpenCollectives,
) -> Vec<BlockedCall<'run>> {
    let partners = PostedPartners::of(run, trace);
    let active =
        || run.ranks.iter().filter(|rank| rank.state != RankState::Unknown && !has_retired(run, rank));
    let horizon = active().filter(|rank| !rank.open_calls.is_empty()).map(|rank| rank.last_seen).min();
    let transfer = longest_transfer(run);
    // A rank that has just retired may have answered after the others' snapshots were taken.
    let retired = run.ranks.iter().filter(|rank| has_retired(run, rank)).map(|rank| rank.ended).max();
    let locks = LockHolders::of(run, trace);
    let blocked = |rank: &'run Rank, call: &'run OpenCall| {
        let statuses: Vec<_> = call.awaited.iter().map(|each| partners.status(rank, call, each)).collect();
        let (mut rule, kept) = rule(function(run, call), call, &statuses);
        let needed =
            || call.awaited.iter().zip(&statuses).filter(|(_, is)| kept.contains(is)).map(|(each, _)| each);
        let mut needs: BTreeSet<_> = needed()
            .map(|each| need(each, partners.has_begun(rank, call, each) == Some(true), instances))
            .collect();
        if let holders @ [_, others @ ..] = &locks.holding_up(rank, call)[..] {
            rule = if others.is_empty() { DependencyRule::All } else { DependencyRule::Some };
            needs = holders.iter().copied().map(CallDependency::Rank).collect();
        }
        let tags: BTreeSet<_> = needed().map(|awaited| awaited.tag).collect();
        let patience = match (run.made_by, kept) {
            (MadeBy::Replay | MadeBy::Simulate, _) => Nanos::ZERO,
            (MadeBy::Run | MadeBy::Import, [PartnerStatus::Unmet]) => PATIENCE,
            (MadeBy::Run | MadeBy::Import, _) => PATIENCE + PATIENCE + transfer,
        };
        let since = call.enter.max(retired.unwrap_or(call.enter));
        BlockedCall {
            rank,
            call,
            rule,
            needs: needs.into_iter().collect(),
            tag: tags.first().copied().flatten().filter(|_| tags.len() == 1),
            is_settled: run.made_by.is_prediction() || Some(since + patience) <= horizon,
            is_helpless: is_helpless(run, rank, call),
        }
    };
    active().flat_map(|rank| rank.open_calls.iter().map(move |call| blocked(rank, call))).collect()
}

/// The rule, and the statuses of the operations that it applies to.
fn rule(
    function: &Function,
    call: &OpenCall,
    statuses: &[PartnerStatus],
) -> (DependencyRule, &'static [PartnerStatus]) {
    use PartnerStatus::*;
    let has = |status| statuses.contains(&status);
    let polls_in_turn = call.polling && !function.is(Property::NeedsAllRequests);
    let one_is_enough = polls_in_turn || function.is(Property::NeedsAnyRequest);
    // A call that waits for a lock names its target, which need not be the holder.
    let waits_for_epoch = matches!(
        function.action,
        Action::Sync(RmaSyncKind::Start | RmaSyncKind::Complete | RmaSyncKind::Wait)
    );
    let is_obscure = |awaited: &Awaited| {
        awaited.kind == AwaitedKind::Window
            && awaited.collective.is_none()
            && !(waits_for_epoch && awaited.peer.is_some())
    };
    let is_partial = call.unlisted > 0 || call.awaited.iter().any(is_obscure);
    match (one_is_enough, has(Unmet), has(Unsure)) {
        (false, true, _) => (DependencyRule::All, &[Unmet]),
        (_, false, false) => (DependencyRule::Unknown, &[LooksMet]),
        _ if is_partial => (DependencyRule::Unknown, &[Unmet, Unsure]),
        (true, ..) if has(Met) || has(LooksMet) => (DependencyRule::Unknown, &[Unmet, Unsure]),
        (true, _, false) => (DependencyRule::Any, &[Unmet]),
        (true, ..) => (DependencyRule::Any, &[Unmet, Unsure]),
        (false, ..) => (DependencyRule::Some, &[Unsure]),
    }
}

fn need(awaited: &Awaited, have_begun: bool, instances: &OpenCollectives) -> CallDependency {
    match (awaited.collective.zip(instances.instance(awaited)), awaited.peer) {
        (Some(((kind, _), instance)), _) => {
            let holds_all = kind == CollectiveKind::Barrier || kind.flow() == Flow::AllToAll;
            CallDependency::Absent { instance, all: holds_all && awaited.request.is_none(), have_begun }
        }
        (None, Some(peer)) => CallDependency::Rank(peer),
        (None, None) => CallDependency::AnyMember(awaited.peers),
    }
}

fn longest_transfer(run: &Run) -> Nanos {
    let bins = run.ranks.iter().flat_map(|rank| rank.totals.sizes.keys());
    let largest = bins.filter(|(kind, _)| *kind != TrafficKind::Io).map(|(_, bin)| bin.largest()).max();
    Nanos::from_seconds((largest.unwrap_or_default().0 as f64 / SLOWEST_NETWORK).min(1e6))
}

/// A polling loop may give up, and a program with threads may have one that has made no call yet.
/// Once the job has been killed, neither has come to its rescue.
fn is_helpless(run: &Run, rank: &Rank, call: &OpenCall) -> bool {
    if rank.state == RankState::Running {
        let allows_threads = |site: &SiteId| run.sites[site.index()].spec().is(Property::AllowsThreads);
        return !call.polling && !rank.totals.sites.keys().any(allows_threads);
    }
    // Only totals describe a loop that has not ended. Those of its thread have the idle time between its polls.
    let in_mpi = rank.totals.threads.get(&call.thread).map(|calls| calls.time).unwrap_or_default();
    let polls: CallTotals = rank.totals.failed_polls.get(&call.site).copied().unwrap_or_default();
    let length = rank.last_seen - call.enter;
    let spins =
        PollingLoop { polls: polls.count, length, inside: polls.time, ..PollingLoop::default() }.is_waiting();
    let others: Nanos = rank
        .totals
        .sites
        .iter()
        .filter(|(site, _)| run.sites[site.index()].spec().category != Category::Management)
        .map(|(_, calls)| calls.time)
        .sum();
    !call.polling || spins || (in_mpi - others + polls.time).0 >= length.0 / 2
}
