//! What every thread of a pass may look up.

use std::ops::Range;

use rankscope_format::{
    Action, Category, CommId, Group, GroupId, Nanos, Property, Rank, Run, Site, SiteId, WorldRank,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::workers::{ShardLayout, Workers};
use crate::{ClockCorrection, ObservedStreams};

/// Moments are held within this distance of 0, about two years, so that no difference overflows.
const FURTHEST: i64 = 1 << 56;
pub const FIRST_MOMENT: Nanos = Nanos(-FURTHEST);
/// Later than every moment.
pub const NEVER: Nanos = Nanos(i64::MAX);

const MISSING: u32 = u32::MAX;

/// What a pass over the timelines is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassPurpose {
    /// Only to learn which moments must precede which.
    Clocks,
    Waits,
}

#[derive(Clone, Copy, Default)]
pub struct SiteTraits {
    pub polls: bool,
    pub is_local: bool,
    /// It is a collective call on a file, and all ranks have made equally many of those.
    pub joins_file: bool,
    pub one_sided: bool,
    pub finalizes: bool,
}

/// What all workers know of each rank.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RankOutline {
    pub rank: WorldRank,
    pub clock: usize,
    pub began: Nanos,
    pub timeline_bytes: u64,
    pub has_threads: bool,
    has_open_calls: bool,
    /// Its collective calls on files.
    on_files: u64,
}

/// The outlines of all ranks of a job, of which `run` has this worker's.
pub fn outline(run: &Run, workers: Workers) -> Vec<RankOutline> {
    let is_on_file: Vec<_> =
        run.sites.iter().map(|site| site.spec().is(Property::CollectiveOnFile)).collect();
    let outline = |rank: &Rank| {
        let on_files = rank.totals.sites.iter().filter(|(site, _)| is_on_file[site.index()]);
        RankOutline {
            rank: rank.rank,
            clock: rank.clock,
            began: rank.began,
            timeline_bytes: rank.timeline_bytes(),
            has_threads: rank.totals.threads.len() > 1,
            has_open_calls: !rank.open_calls.is_empty(),
            on_files: on_files.fold(0, |sum: u64, (_, calls)| sum.saturating_add(calls.count)),
        }
    };
    workers.all_gather(Vec::from_iter(run.ranks.iter().map(outline))).concat()
}

pub struct PassContext<'a> {
    /// It has only this worker's ranks.
    pub run: &'a Run,
    pub workers: Workers<'a>,
    /// Those of all workers. A rank's *index* is its place here.
    pub ranks: Vec<RankOutline>,
    pub own_shards: Range<usize>,
    pub purpose: PassPurpose,
    pub streams: ObservedStreams,
    /// Where every thread's history starts.
    pub origin: Nanos,
    pub corrections: Vec<ClockCorrection>,
    pub has_windows: bool,
    /// Whether any correction changes a moment.
    corrects: bool,
    sites: Vec<SiteTraits>,
    /// From a world rank to its index.
    indices: Vec<u32>,
    /// For each index, the groups that the rank is in, in order.
    memberships: Vec<Vec<GroupId>>,
    /// For each group, the communicators over it.
    comms_over: Vec<Vec<CommId>>,
    /// Filled only if a rank has an open call, which names its communicator by key.
    comms_by_key: FxHashMap<u64, CommId>,
    everyone: Group,
    pub layout: ShardLayout,
    shard_shift: u32,
    shards: u32,
    /// By shard.
    owners: Vec<u16>,
}

impl<'a> PassContext<'a> {
    pub fn new(
        (run, workers): (&'a Run, Workers<'a>),
        ranks: Vec<RankOutline>,
        purpose: PassPurpose,
        corrections: Vec<ClockCorrection>,
        streams: ObservedStreams,
    ) -> Self {
        let functions: Vec<_> = run.sites.iter().map(Site::spec).collect();
        let shares_files =
            purpose == PassPurpose::Waits && ranks.iter().all(|it| it.on_files == ranks[0].on_files);
        let sites = functions.iter().map(|function| SiteTraits {
            polls: function.is(Property::Poll),
            is_local: function.is_local(),
            joins_file: shares_files && function.is(Property::CollectiveOnFile),
            one_sided: function.category == Category::OneSided,
            finalizes: function.action == Action::Finalize,
        });
        let layout = ShardLayout::of(ranks.len());
        let owners = (0..workers.count)
            .flat_map(|worker| layout.shards_of(worker, workers.count).map(move |_| worker as u16));
        let mut pass = Self {
            run,
            workers,
            own_shards: layout.shards_of(workers.index, workers.count),
            layout,
            owners: owners.collect(),
            purpose,
            streams,
            origin: FIRST_MOMENT,
            corrects: corrections.iter().any(|each| each.offset != Nanos::ZERO || each.drift != 0.0),
            corrections,
            sites: sites.chain([SiteTraits::default()]).collect(),
            has_windows: purpose == PassPurpose::Waits && run.comms.iter().any(|comm| comm.is_window),
            indices: vec![MISSING; run.world_size as usize],
            memberships: vec![Vec::new(); ranks.len()],
            comms_over: vec![Vec::new(); run.groups.len()],
            comms_by_key: FxHashMap::default(),
            everyone: Group::world(run.world_size),
            shard_shift: layout.shift,
            shards: layout.shards() as u32,
            ranks,
        };
        for (index, rank) in (0..).zip(&pass.ranks) {
            pass.indices[rank.rank.index()] = index;
        }
        for (id, group) in (0..).map(GroupId).zip(&run.groups) {
            for member in group.members() {
                if let Some(index) = pass.index(member) {
                    pass.memberships[index].push(id);
                }
            }
        }
        for (id, comm) in (0..).map(CommId).zip(&run.comms) {
            for group in [comm.group].into_iter().chain(comm.other_group) {
                pass.comms_over[group.index()].push(id);
            }
        }
        if pass.ranks.iter().any(|rank| rank.has_open_calls) {
            pass.comms_by_key = run.comms.iter().map(|comm| comm.key).zip((0..).map(CommId)).collect();
        }
        if purpose == PassPurpose::Waits {
            let began = pass.ranks.iter().map(|rank| pass.align(rank.clock, rank.began));
            pass.origin = began.min().unwrap_or_default();
        }
        pass
    }

    #[inline]
    pub fn align(&self, clock: usize, moment: Nanos) -> Nanos {
        let moment = if self.corrects { self.corrections[clock].apply(moment) } else { moment };
        Nanos(moment.0.clamp(-FURTHEST, FURTHEST))
    }

    #[inline]
    pub fn site(&self, site: SiteId) -> SiteTraits {
        self.sites[site.index()]
    }

    /// A rank's index, unless it is missing or outside the world.
    #[inline]
    pub fn index(&self, rank: WorldRank) -> Option<usize> {
        self.indices.get(rank.index()).filter(|&&index| index != MISSING).map(|&index| index as usize)
    }

    /// Like [`Self::index`], for a rank that made a call.
    #[inline]
    pub fn caller(&self, rank: WorldRank) -> usize {
        self.indices[rank.index()] as usize
    }

    #[inline]
    pub fn clock_of(&self, caller: WorldRank) -> usize {
        self.ranks[self.caller(caller)].clock
    }

    /// The place in `run.ranks` of one of this worker's ranks.
    #[inline]
    pub fn own(&self, caller: WorldRank) -> usize {
        self.caller(caller) - (self.own_shards.start << self.shard_shift)
    }

    /// The worker that has a rank, unless it is this one.
    #[inline]
    pub fn other_worker(&self, caller: WorldRank) -> Option<usize> {
        (self.workers.count > 1)
            .then(|| self.owners[self.home(caller).0].into())
            .filter(|&it| it != self.workers.index)
    }

    pub fn shard_len(&self) -> usize {
        1 << self.shard_shift
    }

    pub fn shards(&self) -> usize {
        self.shards as usize
    }

    /// The shard of a rank that made a call, and its place there.
    #[inline]
    pub fn home(&self, caller: WorldRank) -> (usize, usize) {
        let index = self.caller(caller);
        (index >> self.shard_shift, index & (self.shard_len() - 1))
    }

    /// The shard that matches a communicator's collectives or a window's locks.
    pub fn home_of_comm(&self, comm: CommId) -> usize {
        (comm.0 % self.shards) as usize
    }

    /// Stands for all ranks in `MPI_Finalize`, which belongs to no communicator.
    pub fn finalize_comm(&self) -> CommId {
        CommId(self.run.comms.len() as u32)
    }

    /// The same for collective calls on files. A run does not say who has opened a file.
    pub fn file_comm(&self) -> CommId {
        CommId(self.run.comms.len() as u32 + 1)
    }

    /// Stands for the calls between two stretches.
    pub fn skipped_site(&self) -> SiteId {
        SiteId(self.run.sites.len() as u32)
    }

    /// A communicator's group, and an intercommunicator's other one.
    pub fn groups(&self, comm: CommId) -> (&Group, Option<&Group>) {
        let group = |id: GroupId| &self.run.groups[id.index()];
        let found = self.run.comms.get(comm.index());
        found.map_or((&self.everyone, None), |comm| (group(comm.group), comm.other_group.map(group)))
    }

    pub fn is_member(&self, caller: WorldRank, group: GroupId) -> bool {
        self.memberships[self.caller(caller)].binary_search(&group).is_ok()
    }

    pub fn comms_of(&self, caller: WorldRank) -> impl Iterator<Item = CommId> {
        let groups = &self.memberships[self.caller(caller)];
        groups
            .iter()
            .flat_map(|group| &self.comms_over[group.index()])
            .copied()
            .chain([self.finalize_comm(), self.file_comm()])
    }

    pub fn comm_with_key(&self, key: u64) -> Option<CommId> {
        self.comms_by_key.get(&key).copied()
    }
}
