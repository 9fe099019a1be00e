//! From each rank's own ids to the run's.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::counters::{Counter, CounterTable};
use crate::samples::SamplingSetup;
use crate::stored::{Connection, Definition};
use crate::wire::{Cursor, Malformed, Wire};
use crate::{
    Channel, CommId, Communicator, Frame, Group, GroupId, Label, Location, Module, ModuleId, Op, Site,
    SiteId, StackId, StackNode, Symbols, WorldRank,
};

const UNDEFINED: Malformed = Malformed("it refers to a definition that is lost");

/// Distinct values, numbered in the order of their first appearance.
pub(crate) struct Interner<T> {
    pub values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn find(&self, value: &T) -> Option<u32> {
        self.numbers.get(value).copied()
    }

    pub fn intern(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// The run's tables while they are being filled.
#[derive(Default)]
pub(super) struct RunTables {
    pub modules: Interner<Module>,
    pub sites: Interner<Site>,
    pub groups: Interner<Group>,
    pub variables: Interner<String>,
    pub labels: Interner<Label>,
    pub stacks: Interner<StackNode>,
    /// The lines of scripts, which need no binary to look them up.
    pub symbols: Symbols,
    pub comms: Vec<Communicator>,
    comm_numbers: FxHashMap<u64, u32>,
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct IdMapping(FxHashMap<u32, u32>);

impl IdMapping {
    fn get(&self, id: u32) -> Result<u32, Malformed> {
        self.0.get(&id).copied().ok_or(UNDEFINED)
    }
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct RankIds {
    /// That of the rank's own `MPI_COMM_WORLD`.
    world_size: u32,
    /// Where that world begins among the ranks of a joined job.
    offset: u32,
    /// The processes of other worlds that it has met, as far as it is known who they are.
    foreigners: Vec<WorldRank>,
    pub connections: Vec<Connection>,
    /// Its groups that have such processes.
    mixed_groups: FxHashSet<u32>,
    /// The keys of its communicators across worlds, and how many it has had with the same members.
    shared_keys: FxHashMap<u64, u64>,
    siblings: FxHashMap<u64, u64>,
    modules: IdMapping,
    sites: IdMapping,
    groups: IdMapping,
    comms: IdMapping,
    variables: IdMapping,
    stacks: IdMapping,
    pub sampling: Option<SamplingSetup>,
    /// Indices into [`RunTables::labels`].
    pub labels: Vec<u32>,
}

impl RankIds {
    pub fn new(world_size: u32) -> Self {
        Self { world_size, ..Self::default() }
    }

    /// For a rank of one of several worlds that are joined.
    pub fn joined(world_size: u32, offset: u32, foreigners: Vec<WorldRank>) -> Self {
        Self { world_size, offset, foreigners, ..Self::default() }
    }

    /// Takes in a definitions block. Entries that depend on a lost one are passed over.
    pub fn learn(&mut self, payload: &[u8], tables: &mut RunTables) -> Result<(), Malformed> {
        let mut input = Cursor(payload);
        while !input.is_empty() {
            match self.define(Definition::take(&mut input)?, tables) {
                Err(UNDEFINED) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn define(&mut self, definition: Definition, tables: &mut RunTables) -> Result<(), Malformed> {
        match definition {
            Definition::Module(id, module) => self.modules.0.insert(id.0, tables.modules.intern(module)),
            Definition::Variable(id, name) => self.variables.0.insert(id.0, tables.variables.intern(name)),
            Definition::Label(label) => {
                self.labels.push(tables.labels.intern(label));
                None
            }
            Definition::Site(id, mut site) => {
                for frame in &mut site.frames {
                    *frame = self.frame(*frame)?;
                }
                self.sites.0.insert(id.0, tables.sites.intern(site))
            }
            Definition::ScriptLine(frame, function) => {
                let frame = self.frame(frame)?;
                let file = &tables.modules.values[frame.module.index()].path;
                tables.symbols.insert(frame, vec![Location::in_script(file, frame, function)]);
                None
            }
            Definition::Stack(id, node) => {
                let caller = node.caller.map(|caller| self.stack(caller)).transpose()?;
                let node = StackNode { caller, frame: self.frame(node.frame)?, ..node };
                self.stacks.0.insert(id.0, tables.stacks.intern(node))
            }
            Definition::Sampling(setup) => {
                self.sampling = Some(setup);
                None
            }
            Definition::Connection(connection) => {
                if connection.remote.len().max(connection.local.len()) > WorldRank::LIMIT {
                    return Err(Malformed("a connection has too many members"));
                }
                let met = connection
                    .remote
                    .members()
                    .filter(|rank| rank.0 < WorldRank::LIMIT)
                    .map(|rank| rank.0 + 1)
                    .max();
                let count = met.unwrap_or(0).saturating_sub(self.world_size) as usize;
                self.foreigners.resize(count.max(self.foreigners.len()), WorldRank::OUTSIDE);
                self.connections.push(connection);
                None
            }
            Definition::Group(id, group) if self.offset > 0 || !self.foreigners.is_empty() => {
                if !group.fits(self.world_size + self.foreigners.len() as u32) {
                    return Err(Malformed("a group has a member outside the world"));
                }
                if !group.fits(self.world_size) {
                    self.mixed_groups.insert(id.0);
                }
                let members: Result<Group, _> = group.members().map(|rank| self.peer(rank)).collect();
                self.groups.0.insert(id.0, tables.groups.intern(members?))
            }
            Definition::Group(id, group) => {
                if tables.groups.find(&group).is_none() && !group.fits(self.world_size) {
                    return Err(Malformed("a group has a member outside the world"));
                }
                self.groups.0.insert(id.0, tables.groups.intern(group))
            }
            Definition::Comm(id, mut comm) => {
                let is_mixed = [comm.group]
                    .into_iter()
                    .chain(comm.other_group)
                    .any(|it| self.mixed_groups.contains(&it.0));
                comm.group = self.group(comm.group)?;
                comm.other_group = comm.other_group.map(|group| self.group(group)).transpose()?;
                if is_mixed {
                    self.share_key(comm, &tables.groups.values);
                }
                comm.key = self.key(comm.key);
                let number = *tables.comm_numbers.entry(comm.key).or_insert_with(|| {
                    tables.comms.push(comm);
                    tables.comms.len() as u32 - 1
                });
                self.comms.0.insert(id.0, number)
            }
        };
        Ok(())
    }

    /// The worlds of a communicator have no key in common, so it is known by its members and its turn among those with
    /// the same.
    fn share_key(&mut self, comm: Communicator, groups: &[Group]) {
        let sides = || [comm.group].into_iter().chain(comm.other_group).map(|id| &groups[id.index()]);
        if sides().all(|side| side.position(WorldRank::OUTSIDE).is_none()) {
            let members = sides().map(Group::fingerprint).fold(0, u64::wrapping_add);
            let turn = self.siblings.entry(members).or_default();
            *turn += 1;
            self.shared_keys.insert(comm.key, Communicator::derive_key(members, &[*turn]));
        }
    }

    pub fn key(&self, key: u64) -> u64 {
        let own = if self.offset == 0 { key } else { Communicator::derive_key(key, &[self.offset.into()]) };
        self.shared_keys.get(&key).copied().unwrap_or(own)
    }

    fn frame(&self, frame: Frame) -> Result<Frame, Malformed> {
        Ok(Frame { module: ModuleId(self.modules.get(frame.module.0)?), ..frame })
    }

    pub fn stack(&self, stack: StackId) -> Result<StackId, Malformed> {
        self.stacks.get(stack.0).map(StackId)
    }

    pub fn site(&self, site: SiteId) -> Result<SiteId, Malformed> {
        self.sites.get(site.0).map(SiteId)
    }

    pub fn group(&self, group: GroupId) -> Result<GroupId, Malformed> {
        self.groups.get(group.0).map(GroupId)
    }

    pub fn peer(&self, peer: WorldRank) -> Result<WorldRank, Malformed> {
        match peer.0.checked_sub(self.world_size) {
            None => Ok(WorldRank(self.offset + peer.0)),
            _ if peer == WorldRank::OUTSIDE => Ok(peer),
            Some(met) => self
                .foreigners
                .get(met as usize)
                .copied()
                .ok_or(Malformed("it names a rank outside the world")),
        }
    }

    /// `None` for traffic to a process that is not in the run.
    pub fn counter(&self, mut counter: Counter) -> Result<Option<Counter>, Malformed> {
        counter.index = match counter.table {
            CounterTable::Site | CounterTable::Polls => self.sites.get(counter.index)?,
            CounterTable::CollectiveToAll | CounterTable::CollectiveToHigher => {
                self.groups.get(counter.index)?
            }
            CounterTable::Variable => self.variables.get(counter.index)?,
            CounterTable::P2p | CounterTable::Rma | CounterTable::Collective => {
                match self.peer(WorldRank(counter.index)) {
                    Ok(WorldRank::OUTSIDE) => return Ok(None),
                    Ok(peer) => peer.0,
                    Err(_) => return Err(Malformed("it counts traffic to a rank outside the world")),
                }
            }
            _ => counter.index,
        };
        Ok(Some(counter))
    }

    pub fn op(&self, mut op: Op) -> Result<Op, Malformed> {
        let has_peer = !matches!(op, Op::Skipped { channel: Channel::Collective, .. });
        let (comm, peer) = match &mut op {
            Op::Send { comm, peer, .. }
            | Op::Recv { comm, peer, .. }
            | Op::Probe { comm, peer, .. }
            | Op::Skipped { comm, peer, .. }
            | Op::Rma { window: comm, target: peer, .. } => (Some(comm), Some(peer)),
            Op::PostRecv { comm, peer, .. }
            | Op::Collective { comm, root: peer, .. }
            | Op::Sync { window: comm, peer, .. } => (Some(comm), peer.as_mut()),
            Op::Received { peer, .. } | Op::Share { peer, .. } => (None, Some(peer)),
            Op::Withdrawn { site, peer, .. } => {
                *site = self.site(*site)?;
                (None, Some(peer))
            }
            Op::Polls { site, .. } | Op::Dropped { site, .. } => {
                *site = self.site(*site)?;
                (None, None)
            }
            Op::Sample { variable, .. } => {
                variable.0 = self.variables.get(variable.0)?;
                (None, None)
            }
            Op::Completed { .. }
            | Op::Cancelled { .. }
            | Op::Freed { .. }
            | Op::Io { .. }
            | Op::LongGaps { .. }
            | Op::Mark { .. } => (None, None),
        };
        if let Some(comm) = comm {
            *comm = CommId(self.comms.get(comm.0)?);
        }
        if let Some(peer) = peer.filter(|_| has_peer) {
            *peer = self.peer(*peer)?;
        }
        Ok(op)
    }
}

pub(crate) fn peers(comm: &Communicator, groups: &[Group], rank: WorldRank) -> GroupId {
    match comm.other_group {
        Some(other) if groups[comm.group.index()].position(rank).is_some() => other,
        _ => comm.group,
    }
}
