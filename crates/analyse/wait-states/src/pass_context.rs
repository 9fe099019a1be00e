//! What every thread of a pass may look up.

use rankscope_format::{
    Action, Category, CommId, Group, GroupId, Nanos, Property, Rank, Run, Site, SiteId, WorldRank,
};
use rustc_hash::FxHashMap;

use crate::{ClockCorrection, ObservedStreams};

/// Moments are held within this distance of 0, about two years, so that no difference overflows.
const FURTHEST: i64 = 1 << 56;
pub const FIRST_MOMENT: Nanos = Nanos(-FURTHEST);
/// Later than every moment.
pub const NEVER: Nanos = Nanos(i64::MAX);

/// The ranks are split into at most this many shards. It does not depend on the machine, so neither do
/// the results.
const SHARDS: usize = 64;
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

pub struct PassContext<'a> {
    pub run: &'a Run,
    pub purpose: PassPurpose,
    pub streams: ObservedStreams,
    /// Where every thread's history starts.
    pub origin: Nanos,
    pub corrections: Vec<ClockCorrection>,
    pub has_windows: bool,
    /// Whether any correction changes a moment.
    corrects: bool,
    sites: Vec<SiteTraits>,
    /// From a world rank to its index in `run.ranks`.
    indices: Vec<u32>,
    /// For each index, the groups that the rank is in, in order.
    memberships: Vec<Vec<GroupId>>,
    /// For each group, the communicators over it.
    comms_over: Vec<Vec<CommId>>,
    /// Filled only if a rank has an open call, which names its communicator by key.
    comms_by_key: FxHashMap<u64, CommId>,
    everyone: Group,
    shard_shift: u32,
    shards: u32,
}

impl<'a> PassContext<'a> {
    pub fn new(
        run: &'a Run,
        purpose: PassPurpose,
        corrections: Vec<ClockCorrection>,
        streams: ObservedStreams,
    ) -> Self {
        let functions: Vec<_> = run.sites.iter().map(Site::spec).collect();
        let on_files = |rank: &Rank| {
            let calls = rank
                .totals
                .sites
                .iter()
                .filter(|(site, _)| functions[site.index()].is(Property::CollectiveOnFile));
            calls.fold(0, |sum: u64, (_, calls)| sum.saturating_add(calls.count))
        };
        let shares_files = purpose == PassPurpose::Waits
            && run.ranks.windows(2).all(|pair| on_files(&pair[0]) == on_files(&pair[1]));
        let sites = functions.iter().map(|function| SiteTraits {
            polls: function.is(Property::Poll),
            is_local: function.is_local(),
            joins_file: shares_files && function.is(Property::CollectiveOnFile),
            one_sided: function.category == Category::OneSided,
            finalizes: function.action == Action::Finalize,
        });
        let shard_len = run.ranks.len().div_ceil(SHARDS).next_power_of_two();
        let mut pass = Self {
            run,
            purpose,
            streams,
            origin: FIRST_MOMENT,
            corrects: corrections.iter().any(|each| each.offset != Nanos::ZERO || each.drift != 0.0),
            corrections,
            sites: sites.chain([SiteTraits::default()]).collect(),
            has_windows: purpose == PassPurpose::Waits && run.comms.iter().any(|comm| comm.is_window),
            indices: vec![MISSING; run.world_size as usize],
            memberships: vec![Vec::new(); run.ranks.len()],
            comms_over: vec![Vec::new(); run.groups.len()],
            comms_by_key: FxHashMap::default(),
            everyone: Group::world(run.world_size),
            shard_shift: shard_len.ilog2(),
            shards: run.ranks.len().div_ceil(shard_len) as u32,
        };
        for (index, rank) in (0..).zip(&run.ranks) {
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
        if run.ranks.iter().any(|rank| !rank.open_calls.is_empty()) {
            pass.comms_by_key = run.comms.iter().map(|comm| comm.key).zip((0..).map(CommId)).collect();
        }
        if purpose == PassPurpose::Waits {
            let began = run.ranks.iter().map(|rank| pass.align(rank.clock, rank.began));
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

    /// A rank's place in `run.ranks`, unless it is missing or outside the world.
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
        self.run.ranks[self.caller(caller)].clock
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
