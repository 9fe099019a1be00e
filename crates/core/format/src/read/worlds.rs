//! Joining the worlds of spawned processes, and those connected through ports, into one job.
//!
//! The recorder sends nothing, so neither side of a connection knows who the other is. Two sides belong together if each
//! is the only one that fits the other, by its size and its time. Others stay apart.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::ids::RankIds;
use super::survey::FileSurvey;
use crate::WorldRank;
use crate::stored::Connection;

/// By how much hosts' wall clocks may differ. Each is tried only if the one before finds nothing.
const SKEWS_NS: [u64; 3] = [0, 20_000_000, 1_000_000_000];

/// A world's index, and a rank in it.
type Process = (usize, u32);

/// One side of a connection.
struct ConnectionSide<'a> {
    members: Vec<Process>,
    /// As its first member has it.
    connection: &'a Connection,
}

/// Who each rank's foreign processes are.
#[derive(Default)]
pub(super) struct Acquaintances(BTreeMap<Process, BTreeMap<u32, Process>>);

/// In place of what a job's headers say.
pub(super) struct JoinedWorlds {
    pub world_size: u32,
    /// By rank: what its ids mean in the joined job.
    pub ranks: BTreeMap<u32, RankIds>,
}

impl Acquaintances {
    pub fn of(worlds: &[Run]) -> Self {
        let mut open = Vec::new();
        for (index, world) in worlds.iter().enumerate() {
            for rank in &world.ranks {
                open.extend(rank.ids.connections.iter().map(|connection| ((index, rank.rank.0), connection)));
            }
        }
        // A side may have processes that an earlier connection has brought, so it takes several rounds.
        let mut known = Self::default();
        loop {
            let members = |&(me, connection): &(Process, &Connection)| -> Option<Vec<Process>> {
                connection.local.members().map(|rank| known.process(worlds, me, rank)).collect()
            };
            let sides: Vec<_> = (open.iter())
                .filter(|&&(me, it)| it.local.members().next() == Some(WorldRank(me.1)))
                .filter_map(|it| Some(ConnectionSide { members: members(it)?, connection: it.1 }))
                .collect();
            let partners: Vec<_> = sides.iter().map(|side| partner(side, &sides)).collect();
            let is_mutual = |index: usize, other: usize| {
                partners[other].is_some_and(|back| sides[back].members == sides[index].members)
            };
            let mut met = Vec::new();
            for (index, side) in sides.iter().enumerate() {
                let Some(other) = partners[index].filter(|&other| is_mutual(index, other)) else { continue };
                let is_same = |it: &&(Process, &Connection)| {
                    it.1.remote.len() == side.connection.remote.len()
                        && overlap(it.1, side.connection, SKEWS_NS[2])
                        && side.members.contains(&it.0)
                        && members(it).as_ref() == Some(&side.members)
                };
                // Each member's own record of it is the one that is nearest in time.
                let mut nearest = BTreeMap::<Process, &Connection>::new();
                let distance = |it: &Connection| it.to_ns.abs_diff(side.connection.to_ns);
                for &(me, connection) in open.iter().filter(is_same) {
                    let best = nearest.entry(me).or_insert(connection);
                    *best = if distance(connection) < distance(best) { connection } else { best };
                }
                met.extend(
                    nearest
                        .into_iter()
                        .map(|(me, connection)| (me, connection, sides[other].members.clone())),
                );
            }
            if met.is_empty() {
                return known;
            }
            for (me, connection, others) in met {
                known
                    .0
                    .entry(me)
                    .or_default()
                    .extend(connection.remote.members().map(|rank| rank.0).zip(others));
                open.retain(|&(_, it)| !std::ptr::eq(it, connection));
            }
        }
    }

    fn process(&self, worlds: &[Run], me: Process, rank: WorldRank) -> Option<Process> {
        if rank.0 < worlds[me.0].world_size {
            Some((me.0, rank.0))
        } else {
            self.0.get(&me)?.get(&rank.0).copied()
        }
    }

    /// The indices of the worlds of each job, in order.
    pub fn jobs(&self, worlds: usize) -> Vec<Vec<usize>> {
        let mut neighbours = vec![BTreeSet::new(); worlds];
        for (me, other) in self.0.iter().flat_map(|(me, met)| met.values().map(move |other| (me.0, other.0)))
        {
            neighbours[me].insert(other);
            neighbours[other].insert(me);
        }
        let (mut jobs, mut seen) = (Vec::new(), vec![false; worlds]);
        for first in 0..worlds {
            let (mut job, mut open) = (Vec::new(), vec![first]);
            while let Some(world) = open.pop() {
                if !std::mem::replace(&mut seen[world], true) {
                    job.push(world);
                    open.extend(&neighbours[world]);
                }
            }
            job.sort_unstable();
            jobs.extend((!job.is_empty()).then_some(job));
        }
        jobs
    }

    /// The files of several worlds as those of one job, whose ranks count on from one world to the next.
    pub fn join(&self, worlds: &[Run], members: Vec<(usize, FileSurvey)>) -> (FileSurvey, JoinedWorlds) {
        let (mut all, mut joined) =
            (FileSurvey::default(), JoinedWorlds { world_size: 0, ranks: BTreeMap::new() });
        let mut offsets = BTreeMap::new();
        for &(index, _) in &members {
            offsets.insert(index, joined.world_size);
            joined.world_size = joined.world_size.saturating_add(worlds[index].world_size);
        }
        for (index, survey) in members {
            let (world, offset) = (&worlds[index], offsets[&index]);
            for rank in &world.ranks {
                let met = self.0.get(&(index, rank.rank.0));
                let count = met.and_then(|met| met.keys().last()).map_or(0, |&last| last.saturating_add(1));
                let foreigner = |number| {
                    let process = met.and_then(|met| met.get(&number));
                    process.map_or(WorldRank::OUTSIDE, |(world, rank)| WorldRank(offsets[world] + rank))
                };
                let foreigners = (world.world_size..count.min(WorldRank::LIMIT)).map(foreigner).collect();
                let ids = RankIds::joined(world.world_size, offset, foreigners);
                joined.ranks.insert(offset + rank.rank.0, ids);
            }
            all.absorb(survey, |rank| world.rank(WorldRank(rank)).map(|_| offset + rank));
        }
        (all, joined)
    }
}

fn overlap(one: &Connection, other: &Connection, skew: u64) -> bool {
    one.from_ns <= other.to_ns.saturating_add(skew) && other.from_ns <= one.to_ns.saturating_add(skew)
}

/// The index of the side that fits, if all that do have the same members.
fn partner(side: &ConnectionSide, sides: &[ConnectionSide]) -> Option<usize> {
    let fits = |other: &ConnectionSide, skew| {
        overlap(side.connection, other.connection, skew)
            && other.members.len() == side.connection.remote.len() as usize
            && side.members.len() == other.connection.remote.len() as usize
            && other.members[0].0 != side.members[0].0
    };
    let fitting = |skew| Vec::from_iter((0..sides.len()).filter(|&index| fits(&sides[index], skew)));
    let found = SKEWS_NS.into_iter().map(fitting).find(|found| !found.is_empty())?;
    found.iter().all(|&index| sides[index].members == sides[found[0]].members).then_some(found[0])
}
