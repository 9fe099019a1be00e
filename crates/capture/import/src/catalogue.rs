//! The run's ids for the trace's regions, communicators and windows.

use std::io;

use rankscope_format::{
    CommId, CommRank, Communicator, Frame, Function, Group, Label, Location, Module, RunWriter, SiteId,
    WorldRank,
};
use rankscope_mpi_spec::FUNCTIONS;
use rankscope_otf2::constants::{ATTRIBUTES, GROUP_TYPE_COMM_SELF, PARADIGM_MEASUREMENT_SYSTEM};
use rankscope_otf2::{Otf2Definitions, Otf2Trace};
use rustc_hash::FxHashMap;

use crate::{TraceShortcomings, invalid};

/// How many enclosing functions tell one call site from another.
const CALLERS: usize = 8;
/// EZTrace's own regions.
const OF_EZTRACE: [&str; 2] = ["EZTrace finalize", "Working"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TracingTool {
    Rankscope,
    EzTrace,
    /// Score-P, or a tool that follows its conventions.
    Other,
}

#[derive(Clone, Copy)]
pub enum RegionKind {
    Mpi(&'static Function),
    /// A function of the program's. Its marks have this number and the next.
    User(i32),
    /// The tracing tool's own.
    Ignored,
}

/// The members of a communicator.
pub struct TracedComm {
    groups: (Group, Option<Group>),
    has_world_ranks: bool,
    is_self: bool,
}

pub struct TraceCatalogue<'a> {
    pub definitions: &'a Otf2Definitions,
    pub writer: RunWriter,
    pub tool: TracingTool,
    pub shortcomings: TraceShortcomings,
    traced: FxHashMap<u32, TracedComm>,
    regions: FxHashMap<u32, RegionKind>,
    /// By name, as some tools define a region once for each rank.
    marks: FxHashMap<&'a str, i32>,
    /// For each pair of marks: the frame that stands for its function.
    frames: Vec<Frame>,
    /// By the trace's id, whether that is a window's, and the rank whose `MPI_COMM_SELF` it is.
    comms: FxHashMap<(u32, bool, Option<WorldRank>), CommId>,
}

impl<'a> TraceCatalogue<'a> {
    pub fn new(trace: &'a Otf2Trace, mut writer: RunWriter) -> Self {
        // Marks name the first site, and may come before any call.
        writer.site("MPI_Init", &[]);
        let definitions = &trace.definitions;
        let tool = match definitions.regions.values().any(|it| definitions.text(it.name) == OF_EZTRACE[0]) {
            true => TracingTool::EzTrace,
            false if trace.creator.starts_with("rankscope") => TracingTool::Rankscope,
            false => TracingTool::Other,
        };
        let traced = definitions.comms.iter().filter_map(|(&id, &(first, second))| {
            let (group, members) = (definitions.groups.get(&first)?, |id| members(definitions, id));
            let second = second.map_or(Some(None), |id| members(id).map(Some))?;
            let (has_world_ranks, is_self) = (group.has_world_ranks, group.kind == GROUP_TYPE_COMM_SELF);
            Some((id, TracedComm { groups: (members(first)?, second), has_world_ranks, is_self }))
        });
        let (shortcomings, regions, marks, frames, comms) = Default::default();
        Self {
            definitions,
            writer,
            tool,
            shortcomings,
            traced: traced.collect(),
            regions,
            marks,
            frames,
            comms,
        }
    }

    pub fn region(&mut self, id: u32) -> io::Result<RegionKind> {
        if let Some(&known) = self.regions.get(&id) {
            return Ok(known);
        }
        let region = self
            .definitions
            .regions
            .get(&id)
            .ok_or_else(|| invalid(format!("region {id} is not defined")))?;
        let name = self.definitions.text(region.name);
        // EZTrace gives Fortran's calls their own spelling.
        let base = name.trim_end_matches('_');
        let spells = |function: &&Function| {
            [base, base.strip_suffix("_c").unwrap_or(base)]
                .iter()
                .any(|it| function.name.eq_ignore_ascii_case(it))
        };
        let kind = match FUNCTIONS.iter().find(spells) {
            Some(function) => RegionKind::Mpi(function),
            None if region.paradigm == PARADIGM_MEASUREMENT_SYSTEM => RegionKind::Ignored,
            None if self.tool == TracingTool::EzTrace && OF_EZTRACE.contains(&name) => RegionKind::Ignored,
            None if self.tool == TracingTool::Rankscope && name == "Failed polls" => RegionKind::Ignored,
            None => RegionKind::User(*self.marks.entry(name).or_insert_with(|| {
                let begin = 2 * self.frames.len() as i32;
                self.writer.label(Label { begin, end: Some(begin + 1), name: name.into(), colour: None });
                let module = self.writer.module(Module::without_id("[trace]"));
                let frame = Frame { module, address: self.frames.len() as u64 };
                let file = (region.first_line > 0).then(|| self.definitions.text(region.file).into());
                self.writer.symbol(frame, vec![Location { function: Some(name.into()), file, line: None }]);
                self.frames.push(frame);
                begin
            })),
        };
        self.regions.insert(id, kind);
        Ok(kind)
    }

    /// The site of a call from within these regions, the outermost first.
    pub fn site(&mut self, function: &Function, marks: &[i32]) -> SiteId {
        let frames: Vec<_> =
            marks.iter().rev().take(CALLERS).map(|&mark| self.frames[mark as usize / 2]).collect();
        self.writer.site(function.name, &frames)
    }

    /// The place in [`ATTRIBUTES`] of one of rankscope's own.
    pub fn attribute(&self, id: u32) -> Option<usize> {
        let name = self.definitions.text(*self.definitions.attributes.get(&id)?);
        ATTRIBUTES
            .iter()
            .position(|&(known, _)| known == name)
            .filter(|_| self.tool == TracingTool::Rankscope)
    }

    fn traced(&self, comm: u32) -> io::Result<&TracedComm> {
        self.traced.get(&comm).ok_or_else(|| invalid(format!("communicator {comm} has no valid definition")))
    }

    pub fn comm(&mut self, id: u32, me: WorldRank) -> io::Result<CommId> {
        self.define(id, id, false, me)
    }

    pub fn window(&mut self, id: u32, me: WorldRank) -> io::Result<CommId> {
        self.define(id, self.comm_of_window(id)?, true, me)
    }

    pub fn comm_of_window(&self, id: u32) -> io::Result<u32> {
        self.definitions
            .windows
            .get(&id)
            .copied()
            .ok_or_else(|| invalid(format!("window {id} is not defined")))
    }

    fn define(&mut self, id: u32, comm: u32, is_window: bool, me: WorldRank) -> io::Result<CommId> {
        let owner = self.traced(comm)?.is_self.then_some(me);
        if let Some(&known) = self.comms.get(&(id, is_window, owner)) {
            return Ok(known);
        }
        let (group, other) =
            owner.map_or(self.traced(comm)?.groups.clone(), |me| (Group::from_iter([me]), None));
        let (group, other_group) = (self.writer.group(group), other.map(|other| self.writer.group(other)));
        let key = Communicator::derive_key(Communicator::WORLD_KEY, &[self.comms.len() as u64]);
        let new = self.writer.comm(Communicator { key, group, other_group, is_window });
        self.comms.insert((id, is_window, owner), new);
        Ok(new)
    }

    /// The group that the peers of `me` come from; `None` on `MPI_COMM_SELF`.
    pub fn peers(&self, comm: u32, me: WorldRank) -> io::Result<Option<&Group>> {
        let TracedComm { groups: (first, second), is_self, .. } = self.traced(comm)?;
        let other = second.as_ref().filter(|_| first.position(me).is_some());
        Ok((!is_self).then_some(other.unwrap_or(first)))
    }

    /// `None` for a number that is no rank, as EZTrace writes for `MPI_PROC_NULL` and for wildcards.
    pub fn peer(&self, comm: u32, me: WorldRank, peer: u32) -> io::Result<Option<WorldRank>> {
        Ok(match self.peers(comm, me)? {
            None => (peer == 0).then_some(me),
            Some(group) if self.traced(comm)?.has_world_ranks => {
                group.position(WorldRank(peer)).and(Some(WorldRank(peer)))
            }
            Some(group) => group.member(CommRank(peer)),
        })
    }
}

/// `None` if the group is not defined, or has a member that is no rank.
pub fn members(definitions: &Otf2Definitions, group: u32) -> Option<Group> {
    let member = |&rank: &u64| (rank < definitions.ranks.len() as u64).then_some(WorldRank(rank as u32));
    definitions.groups.get(&group)?.members.iter().map(member).collect()
}
