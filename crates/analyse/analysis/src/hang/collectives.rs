//! Which members of an open collective have joined it, and whether they agree on what it is.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Awaited, CollectiveKind, GroupId, Run, SiteId, WorldRank};

use super::has_retired;
use crate::{CallPaths, words};

/// Calls that take the same place in a communicator's sequence of collectives, and do not fit.
pub struct CollectiveMismatch {
    pub comm_key: u64,
    /// How many collectives came before it on its communicator.
    pub number: u64,
    /// Each site with its root, where that is known and matters, and the ranks that called it so.
    pub sides: Vec<(SiteId, Option<WorldRank>, Vec<WorldRank>)>,
}

impl CollectiveMismatch {
    pub fn text(&self, places: &CallPaths) -> String {
        const SIDES_NAMED: usize = 3;
        let side = |(site, root, ranks): &(SiteId, Option<WorldRank>, Vec<WorldRank>)| {
            let root = root.map(|root| format!(" with rank {root} as root")).unwrap_or_default();
            format!("{} called {}{root}", words::ranks(ranks.iter().copied()), places.path(*site))
        };
        let sides: Vec<_> = self.sides.iter().take(SIDES_NAMED).map(side).collect();
        format!(
            "Mismatched collective: {}. Each is collective number {} on the same communicator, whose \
             members must make the same calls, with the same root, in the same order.",
            sides.join(", but "),
            self.number + 1,
        )
    }
}

/// One collective, as those see it who agree on it and have the same peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OpenCollective {
    comm_key: u64,
    number: u32,
    kind: u8,
    /// Set only if the members disagree on it, as on an intercommunicator some do not know it.
    root: Option<WorldRank>,
    peers: GroupId,
}

type JoinedMember = (CollectiveKind, SiteId, Option<WorldRank>, WorldRank);

#[derive(Default)]
pub(super) struct OpenCollectives {
    /// Those who wait in each communicator's nth collective.
    joined: BTreeMap<(u64, u32), Vec<JoinedMember>>,
    disputed_roots: BTreeSet<(u64, u32)>,
    /// The number of the latest collective that a rank waits for on a communicator.
    latest: BTreeMap<(u64, WorldRank), u32>,
    pub mismatches: Vec<CollectiveMismatch>,
}

impl OpenCollectives {
    pub fn of(run: &Run) -> Self {
        let mut all = Self::default();
        for rank in &run.ranks {
            for call in &rank.open_calls {
                for awaited in &call.awaited {
                    let Some((kind, number)) = awaited.collective else { continue };
                    let side = (kind, call.site, awaited.peer, rank.rank);
                    all.joined.entry((awaited.comm_key, number)).or_default().push(side);
                    let latest = all.latest.entry((awaited.comm_key, rank.rank)).or_default();
                    *latest = number.max(*latest);
                }
            }
        }
        for (&(comm_key, number), sides) in &all.joined {
            let roots: BTreeSet<_> = sides.iter().filter_map(|&(_, _, root, _)| root).collect();
            if roots.len() > 1 {
                all.disputed_roots.insert((comm_key, number));
            } else if sides.iter().all(|side| side.0 == sides[0].0) {
                continue;
            }
            let mut grouped = BTreeMap::<_, Vec<_>>::new();
            for &(_, site, root, rank) in sides {
                grouped.entry((site, root.filter(|_| roots.len() > 1))).or_default().push(rank);
            }
            let mut sides: Vec<_> =
                grouped.into_iter().map(|((site, root), ranks)| (site, root, ranks)).collect();
            sides.sort_by_key(|(_, _, ranks)| ranks[0]);
            all.mismatches.push(CollectiveMismatch { comm_key, number: number.into(), sides });
        }
        all
    }

    pub fn instance(
        &self,
        &Awaited { comm_key, peers, peer, collective, .. }: &Awaited,
    ) -> Option<OpenCollective> {
        let (kind, number) = collective?;
        let root = peer.filter(|_| self.disputed_roots.contains(&(comm_key, number)));
        Some(OpenCollective { comm_key, number, kind: kind as u8, root, peers })
    }

    /// The members that are not seen in this collective or a later one. Unless it is one that holds all
    /// members until the last has come, some may have been through it already. Those certainly have that
    /// `have_begun` it and are in `MPI_Finalize` now.
    pub fn absent(&self, run: &Run, instance: OpenCollective, have_begun: bool) -> Vec<WorldRank> {
        let OpenCollective { comm_key, number, kind, root, peers } = instance;
        let agrees = |side: &&JoinedMember| side.0 as u8 == kind && (root.is_none() || side.2 == root);
        let present: BTreeSet<_> =
            self.joined[&(comm_key, number)].iter().filter(agrees).map(|side| side.3).collect();
        let is_past = |member| {
            self.latest.get(&(comm_key, member)).is_some_and(|&latest| latest > number)
                || have_begun && run.rank(member).is_some_and(|rank| has_retired(run, rank))
        };
        run.groups[peers.index()]
            .members()
            .filter(|&member| !present.contains(&member) && !is_past(member))
            .collect()
    }
}
