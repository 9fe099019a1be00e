//! What the events refer to by number.

use std::io;

use rankscope_format::{
    Category, CollectiveKind, CommId, Communicator, Flow, Group, GroupId, Run, WorldRank,
};
use rankscope_mpi_spec::{Action, Function};
use rustc_hash::FxHashMap;

use crate::names::{SliceName, SliceNames, SliceRole, printable};
use crate::operations::peers;
use rankscope_otf2::Otf2DefinitionWriter;
use rankscope_otf2::constants::*;

pub fn location(rank: WorldRank, thread: u32) -> u64 {
    u64::from(thread) << 32 | u64::from(rank.0)
}

/// Communicators keep the run's numbers, windows among them. Group 0 is OTF2's list of ranks; then come the
/// run's groups, and then those of epochs.
pub struct Otf2Catalogue<'a> {
    pub run: &'a Run,
    /// Each thread, with its number of events.
    pub locations: Vec<(WorldRank, u32, u64)>,
    pub latest: u64,
    /// By communicator: whether all its members are ranks of this job, and its number as a window.
    comms: Vec<(bool, Option<u32>)>,
    epoch_groups: FxHashMap<Group, u32>,
}

fn group_number(group: GroupId) -> u32 {
    group.0 + 1
}

impl<'a> Otf2Catalogue<'a> {
    pub fn new(run: &'a Run) -> Self {
        let inside: Vec<_> =
            run.groups.iter().map(|group| group.members().all(|rank| rank != WorldRank::OUTSIDE)).collect();
        let mut windows = 0..;
        let comms = run.comms.iter().map(|comm| {
            let is_inside = [comm.group].iter().chain(&comm.other_group).all(|group| inside[group.index()]);
            (is_inside, (comm.is_window && is_inside).then(|| windows.next()).flatten())
        });
        Self {
            run,
            locations: Vec::new(),
            latest: 0,
            comms: comms.collect(),
            epoch_groups: FxHashMap::default(),
        }
    }

    pub fn is_inside(&self, comm: CommId) -> bool {
        self.comms[comm.index()].0
    }

    pub fn has_outsiders(&self) -> bool {
        self.comms.iter().any(|&(is_inside, _)| !is_inside)
    }

    pub fn window(&self, comm: CommId) -> Option<u32> {
        self.comms[comm.index()].1
    }

    /// The rank by which `me` knows `peer` in a communicator.
    pub fn position(&self, comm: CommId, me: WorldRank, peer: WorldRank) -> Option<u32> {
        peers(self.run, comm, me).position(peer).filter(|_| self.is_inside(comm)).map(|rank| rank.0)
    }

    pub fn group(&mut self, members: Group) -> u32 {
        let next = group_number(GroupId((self.run.groups.len() + self.epoch_groups.len()) as u32));
        *self.epoch_groups.entry(members).or_insert(next)
    }

    /// `start` is the timestamp of the run's beginning.
    pub fn write(&self, out: Otf2DefinitionWriter, names: &SliceNames, start: u64) -> io::Result<()> {
        let unix_ns =
            Some(self.run.started_unix_ns).filter(|&ns| ns > start).map_or(u64::MAX, |ns| ns - start);
        out.clock(1_000_000_000, 0, self.latest + 1, unix_ns)?;
        let mut strings = Otf2Strings { out: &out, known: FxHashMap::default() };
        let empty = strings.get("")?;
        for (id, (name, description)) in (0..).zip(ATTRIBUTES) {
            out.attribute(id, strings.get(name)?, strings.get(description)?, TYPE_INT64)?;
        }
        self.write_places(&out, &mut strings)?;
        for (id, name) in (0..).zip(&names.all) {
            let (text, (role, paradigm)) = (strings.get(name.text)?, role(name));
            out.region(id, text, text, empty, role, paradigm, 0, empty, 0, 0)?;
        }
        self.write_groups(&out, empty)?;
        self.write_comms(&out, &mut strings)
    }

    fn write_places(&self, out: &Otf2DefinitionWriter, strings: &mut Otf2Strings) -> io::Result<()> {
        let machine = strings.get("machine")?;
        out.node(0, machine, machine, UNDEFINED)?;
        for (id, host) in (1..).zip(&self.run.hosts) {
            out.node(id, strings.get(host)?, strings.get("node")?, 0)?;
        }
        for rank in 0..self.run.world_size {
            let node = self.run.rank(WorldRank(rank)).map_or(0, |rank| rank.host as u32 + 1);
            out.process(
                rank,
                strings.get(&format!("MPI Rank {rank}"))?,
                LOCATION_GROUP_TYPE_PROCESS,
                node,
                UNDEFINED,
            )?;
        }
        self.locations.iter().try_for_each(|&(rank, thread, events)| {
            let name = strings.get(&format!("Thread {thread}"))?;
            out.location(location(rank, thread), name, LOCATION_TYPE_CPU_THREAD, events, rank.0)
        })
    }

    fn write_groups(&self, out: &Otf2DefinitionWriter, name: u32) -> io::Result<()> {
        let firsts: Vec<_> = (0..self.run.world_size).map(|rank| location(WorldRank(rank), 0)).collect();
        out.group(0, name, GROUP_TYPE_COMM_LOCATIONS, PARADIGM_MPI, &firsts)?;
        let mut of_epochs: Vec<_> = self.epoch_groups.iter().collect();
        of_epochs.sort_unstable_by_key(|&(_, id)| id);
        for (id, group) in
            (1..).zip(self.run.groups.iter().chain(of_epochs.into_iter().map(|(group, _)| group)))
        {
            let members = group.members().filter(|&rank| rank != WorldRank::OUTSIDE);
            let members: Vec<_> = members.map(|rank| rank.0.into()).collect();
            out.group(id, name, GROUP_TYPE_COMM_GROUP, PARADIGM_MPI, &members)?;
        }
        Ok(())
    }

    fn write_comms(&self, out: &Otf2DefinitionWriter, strings: &mut Otf2Strings) -> io::Result<()> {
        for (id, comm) in (0..).zip(&self.run.comms) {
            let name = strings.get(&match comm {
                Communicator { key: Communicator::WORLD_KEY, .. } => "MPI_COMM_WORLD".into(),
                Communicator { is_window: true, .. } => format!("Window {id}"),
                _ => format!("Communicator {id}"),
            })?;
            match comm.other_group {
                None => out.comm(id, name, group_number(comm.group), UNDEFINED, 0)?,
                Some(other) => {
                    out.intercomm(id, name, group_number(comm.group), group_number(other), UNDEFINED, 0)?
                }
            }
            self.window(CommId(id)).map_or(Ok(()), |window| out.window(window, name, id, 0))?;
        }
        Ok(())
    }
}

/// Defines each string before its first use.
struct Otf2Strings<'a> {
    out: &'a Otf2DefinitionWriter<'a>,
    known: FxHashMap<String, u32>,
}

impl Otf2Strings<'_> {
    fn get(&mut self, text: &str) -> io::Result<u32> {
        if let Some(&id) = self.known.get(text) {
            return Ok(id);
        }
        let id = self.known.len() as u32;
        self.known.insert(text.into(), id);
        self.out.string(id, &printable(text)).map(|()| id)
    }
}

/// A region's role and paradigm.
fn role(name: &SliceName) -> (u8, u8) {
    let role = match (name.role, Function::named(name.text).action) {
        (SliceRole::User, _) => return (REGION_ROLE_CODE, PARADIGM_USER),
        (SliceRole::Recording, _) => return (REGION_ROLE_ARTIFICIAL, PARADIGM_MEASUREMENT_SYSTEM),
        (_, Action::Collect(CollectiveKind::Barrier)) => REGION_ROLE_BARRIER,
        (_, Action::Collect(kind)) => match kind.flow() {
            Flow::FromRoot => REGION_ROLE_COLL_ONE2ALL,
            Flow::ToRoot => REGION_ROLE_COLL_ALL2ONE,
            Flow::AllToAll => REGION_ROLE_COLL_ALL2ALL,
            _ => REGION_ROLE_COLL_OTHER,
        },
        (SliceRole::Mpi(Category::PointToPoint), _) => REGION_ROLE_POINT2POINT,
        (SliceRole::Mpi(Category::OneSided), _) => REGION_ROLE_RMA,
        (SliceRole::Mpi(Category::Io), _) => REGION_ROLE_FILE_IO,
        _ => REGION_ROLE_FUNCTION,
    };
    (role, PARADIGM_MPI)
}
