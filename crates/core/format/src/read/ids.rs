//! From each rank's own ids to the run's.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::counters::{Counter, CounterTable};
use crate::samples::SamplingSetup;
use crate::stored::Definition;
use crate::wire::{Cursor, Malformed, Wire};
use crate::{
    CommId, Communicator, Frame, Group, GroupId, Label, Location, Module, ModuleId, Op, Site, SiteId,
    StackId, StackNode, Symbols, WorldRank,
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
struct IdMapping(FxHashMap<u32, u32>);

impl IdMapping {
    fn get(&self, id: u32) -> Result<u32, Malformed> {
        self.0.get(&id).copied().ok_or(UNDEFINED)
    }
}

#[derive(Clone, Default)]
pub(super) struct RankIds {
    world_size: u32,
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
            Definition::Group(id, group) => {
                if tables.groups.find(&group).is_none() && !group.fits(self.world_size) {
                    return Err(Malformed("a group has a member outside the world"));
                }
                self.groups.0.insert(id.0, tables.groups.intern(group))
            }
            Definition::Comm(id, mut comm) => {
                comm.group = self.group(comm.group)?;
                comm.other_group = comm.other_group.map(|group| self.group(group)).transpose()?;
                let number = *tables.comm_numbers.entry(comm.key).or_insert_with(|| {
                    tables.comms.push(comm);
                    tables.comms.len() as u32 - 1
                });
                self.comms.0.insert(id.0, number)
            }
        };
        Ok(())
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

    pub fn check(&self, peer: WorldRank) -> Result<(), Malformed> {
        let valid = peer.0 < self.world_size || peer == WorldRank::OUTSIDE;
        if valid { Ok(()) } else { Err(Malformed("it names a rank outside the world")) }
    }

    pub fn counter(&self, mut counter: Counter) -> Result<Counter, Malformed> {
        counter.index = match counter.table {
            CounterTable::Site | CounterTable::Polls => self.sites.get(counter.index)?,
            CounterTable::CollectiveToAll | CounterTable::CollectiveToHigher => {
                self.groups.get(counter.index)?
            }
            CounterTable::Variable => self.variables.get(counter.index)?,
            CounterTable::P2p | CounterTable::Rma | CounterTable::Collective
                if counter.index >= self.world_size =>
            {
                return Err(Malformed("it counts traffic to a rank outside the world"));
            }
            _ => counter.index,
        };
        Ok(counter)
    }

    pub fn op(&self, mut op: Op) -> Result<Op, Malformed> {
        let (comm, peer) = match &mut op {
            Op::Send { comm, peer, .. }
            | Op::Recv { comm, peer, .. }
            | Op::Probe { comm, peer, .. }
            | Op::Skipped { comm, peer, .. }
            | Op::Rma { window: comm, target: peer, .. } => (Some(comm), Some(*peer)),
            Op::PostRecv { comm, peer, .. }
            | Op::Collective { comm, root: peer, .. }
            | Op::Sync { window: comm, peer, .. } => (Some(comm), *peer),
            Op::Received { peer, .. } | Op::Share { peer, .. } => (None, Some(*peer)),
            Op::Withdrawn { site, peer, .. } => {
                *site = self.site(*site)?;
                (None, Some(*peer))
            }
            Op::Polls { site, .. } => {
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
        peer.map_or(Ok(()), |peer| self.check(peer))?;
        Ok(op)
    }
}

pub(crate) fn peers(comm: &Communicator, groups: &[Group], rank: WorldRank) -> GroupId {
    match comm.other_group {
        Some(other) if groups[comm.group.index()].position(rank).is_some() => other,
        _ => comm.group,
    }
}
