//! Ranks that stand at the same place, as one row.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Nanos, OpenCall, Rank, RankState, Run, SiteId, WorldRank};

use super::HangVerdict;
use super::collectives::OpenCollectives;
use super::needs::{BlockedCall, CallDependency};
use crate::CallPaths;

/// Up to this many ranks, those with different peers keep their own rows.
const FEW: usize = 8;

pub struct RankGroup {
    pub ranks: Vec<WorldRank>,
    pub state: RankState,
    /// `None` outside MPI.
    pub site: Option<SiteId>,
    pub polling: bool,
    pub peers: AwaitedPeers,
    pub tag: Option<i32>,
    /// The longest that one of them has been in the call, or out of MPI.
    pub longest: Nanos,
}

/// Whom a group's ranks wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AwaitedPeers {
    /// Between them, these. Empty if there is none, or none is known.
    Ranks(Vec<WorldRank>),
    /// Each waits for the rank this far from it, with the last followed by the first.
    Offset(i64),
    Any,
}

impl AwaitedPeers {
    pub(super) fn of(run: &Run, calls: &[&BlockedCall], instances: &OpenCollectives) -> Self {
        if let Some(offset) = common_offset(calls) {
            return Self::Offset(offset);
        }
        if calls.iter().flat_map(|call| &call.needs).any(|need| matches!(need, CallDependency::AnyMember(_)))
        {
            return Self::Any;
        }
        Self::Ranks(needed(run, calls, instances).into_iter().collect())
    }
}

fn common_offset(calls: &[&BlockedCall]) -> Option<i64> {
    let pair = |call: &&BlockedCall| match call.needs[..] {
        [CallDependency::Rank(peer)] => Some([call.rank.rank, peer].map(|rank| i64::from(rank.0))),
        _ => None,
    };
    let pairs: Vec<_> = calls.iter().map(pair).collect::<Option<_>>()?;
    let ring = pairs.iter().flatten().max()? - pairs.iter().flatten().min()? + 1;
    let offsets: BTreeSet<_> = pairs.iter().map(|[rank, peer]| (peer - rank).rem_euclid(ring)).collect();
    let &offset = offsets.first().filter(|_| offsets.len() == 1 && pairs.len() > 2)?;
    Some(if offset > ring / 2 { offset - ring } else { offset })
}

/// Every rank that one of the calls may be waiting for.
pub(super) fn needed(run: &Run, calls: &[&BlockedCall], instances: &OpenCollectives) -> BTreeSet<WorldRank> {
    let needs: BTreeSet<_> = calls.iter().flat_map(|call| &call.needs).collect();
    let ranks = needs.into_iter().flat_map(|&need| match need {
        CallDependency::Rank(rank) => vec![rank],
        CallDependency::AnyMember(group) => run.groups[group.index()].members().collect(),
        CallDependency::Absent { instance, have_begun, .. } => instances.absent(run, instance, have_begun),
    });
    ranks.filter(|&rank| rank != WorldRank::OUTSIDE).collect()
}

pub(super) fn of(
    run: &Run,
    places: &CallPaths,
    blocked: &[BlockedCall],
    instances: &OpenCollectives,
    verdicts: &[HangVerdict],
) -> Vec<RankGroup> {
    let by_thread: BTreeMap<_, _> =
        blocked.iter().map(|each| ((each.rank.rank, each.call.thread), each)).collect();
    let named: BTreeSet<_> = verdicts.iter().flat_map(|verdict| &verdict.ranks).collect();
    let mut groups = BTreeMap::<_, Vec<(&Rank, Option<&OpenCall>, Option<&BlockedCall>)>>::new();
    for rank in &run.ranks {
        for call in rank.open_calls.iter().map(Some).chain(rank.open_calls.is_empty().then_some(None)) {
            let blocked = call.and_then(|call| by_thread.get(&(rank.rank, call.thread)).copied());
            let detail = blocked.filter(|_| run.ranks.len() <= FEW).map(|each| (&each.needs, each.tag));
            let place = call.map(|call| (places.merged(call.site), call.polling));
            let key = (!named.contains(&rank.rank), rank.state as u8, place, detail);
            groups.entry(key).or_default().push((rank, call, blocked));
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|((unnamed, ..), members)| (*unnamed, members[0].0.rank));
    let groups = groups.into_iter().map(|((_, _, place, _), members)| {
        let calls: Vec<_> = members.iter().filter_map(|&(_, _, blocked)| blocked).collect();
        let lasted =
            members.iter().map(|(rank, call, _)| rank.last_seen - call.map_or(rank.ended, |call| call.enter));
        let mut ranks: Vec<_> = members.iter().map(|(rank, ..)| rank.rank).collect();
        ranks.dedup();
        RankGroup {
            ranks,
            state: members[0].0.state,
            site: place.map(|(site, _)| site),
            polling: place.is_some_and(|(_, polling)| polling),
            peers: AwaitedPeers::of(run, &calls, instances),
            tag: calls
                .first()
                .and_then(|first| first.tag.filter(|_| calls.iter().all(|call| call.tag == first.tag))),
            longest: lasted.max().unwrap_or_default(),
        }
    });
    groups.collect()
}
