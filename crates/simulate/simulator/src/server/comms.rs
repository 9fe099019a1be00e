//! Communicators and windows, and the contribution lists of their collectives.

use rankscope_engine::{ContextId, EngineRequest};
use rankscope_format::{
    Awaited, AwaitedKind, CollectiveKind, CommId, CommRank, Communicator, Group, GroupId, RunWriter,
    WorldRank,
};
use rankscope_sim_protocol::contribution_list::ContributionList;
use rankscope_sim_protocol::heap::HeapBlock;
use rankscope_sim_protocol::memory::SharedMemory;
use rankscope_sim_protocol::protocol::{PersistentStart, RequestEnding};
use rustc_hash::FxHashMap;

use super::SimulationServer;
use crate::{Error, MainLoopExit, SimulationEnd};

#[derive(Default)]
pub(super) struct ServerCommTable {
    all: Vec<ServerComm>,
    by_key: FxHashMap<u64, u32>,
    /// The collectives that some members have yet to begin, by communicator and number. The starts of a persistent
    /// one are numbered apart.
    gathering: FxHashMap<(u32, Option<u32>, u64), PendingCollective>,
    /// The run's ids for persistent collectives, by key.
    persistent_ids: FxHashMap<u64, CommId>,
    /// How many members have yet to release each contribution list.
    readers: FxHashMap<u64, u32>,
}

pub(super) struct ServerComm {
    pub key: u64,
    pub context: ContextId,
    is_window: bool,
    /// An intercommunicator has two.
    groups: Vec<Group>,
    /// The run learns of it at its first use, as most ranks never use their `MPI_COMM_SELF`.
    in_run: Option<(CommId, [GroupId; 2])>,
}

impl ServerComm {
    /// Defines a communicator with these members and `key` in the run. Returns its id and those of its groups.
    fn add_to_run(&self, key: u64, writer: &mut RunWriter) -> (CommId, [GroupId; 2]) {
        let group = writer.group(self.groups[0].clone());
        let other_group = self.groups.get(1).map(|other| writer.group(other.clone()));
        let id = match key {
            Communicator::WORLD_KEY => writer.world(),
            key => writer.comm(Communicator { key, group, other_group, is_window: self.is_window }),
        };
        (id, [group, other_group.unwrap_or(group)])
    }
}

/// A rank's place in a communicator or a window.
#[derive(Clone)]
pub(super) struct CommMember {
    comm: u32,
    /// The indices of its own group and of its peers'.
    own: u8,
    peers: u8,
    me: CommRank,
    collectives: u64,
    /// How many of those the run shows.
    pub shown_collectives: u32,
    /// The wait for the end of an exposure epoch, if `MPI_Win_test` has begun it.
    pub exposure: Option<EngineRequest>,
    /// The group of the last `MPI_Win_post`.
    pub origins: Box<[WorldRank]>,
}

struct PendingCollective {
    contribution_list: ContributionList,
    absent: u32,
    /// The first member to come, and what it called.
    first: (WorldRank, CollectiveKind),
    root: Option<(WorldRank, WorldRank)>,
}

/// A communicator as one member sees it.
#[derive(Clone, Copy)]
pub(super) struct MemberView<'a> {
    pub comm: &'a ServerComm,
    pub peers: &'a Group,
}

impl MemberView<'_> {
    /// The rank has checked its arguments, so this fails only after damage.
    #[inline]
    pub fn world_rank(self, me: WorldRank, peer: CommRank) -> Result<WorldRank, Error> {
        self.peers.member(peer).ok_or(Error::Garbled(me))
    }
}

impl ServerCommTable {
    /// One member has read what it wants of a contribution list.
    pub fn release(&mut self, memory: SharedMemory, contribution_list: ContributionList) {
        let Some(readers) = self.readers.get_mut(&contribution_list.0.0) else { return };
        *readers -= 1;
        if *readers == 0 {
            self.readers.remove(&contribution_list.0.0);
            contribution_list.free(memory);
        }
    }
}

impl SimulationServer<'_> {
    pub(super) fn define(
        &mut self,
        rank: WorldRank,
        number: u32,
        (key, is_window): (u64, bool),
        me: CommRank,
        local: Group,
        remote: Option<Group>,
    ) -> Result<(), Error> {
        let ServerCommTable { all, by_key, .. } = &mut self.comms;
        let comm = *by_key.entry(key).or_insert_with(|| {
            let context = self.engine.define(local.clone(), remote.clone());
            let groups = [local.clone()].into_iter().chain(remote.clone()).collect();
            all.push(ServerComm { key, context, is_window, groups, in_run: None });
            all.len() as u32 - 1
        });
        let (groups, seats) = (&all[comm as usize].groups, &mut self.ranks[rank.index()].seats);
        let own = groups.iter().position(|group| *group == local).filter(|_| number as usize == seats.len());
        let own = own.ok_or(Error::Garbled(rank))? as u8;
        let peers = groups.len() as u8 - 1 - own;
        let origins = Box::default();
        seats.push(CommMember {
            comm,
            own,
            peers,
            me,
            collectives: 0,
            shown_collectives: 0,
            exposure: None,
            origins,
        });
        Ok(())
    }

    #[inline]
    pub(super) fn seat(&mut self, rank: WorldRank, comm: u32) -> Result<&mut CommMember, Error> {
        self.ranks[rank.index()].seats.get_mut(comm as usize).ok_or(Error::Garbled(rank))
    }

    #[inline]
    pub(super) fn view(&self, rank: WorldRank, comm: u32) -> Result<MemberView<'_>, Error> {
        let seat = self.ranks[rank.index()].seats.get(comm as usize).ok_or(Error::Garbled(rank))?;
        let comm = &self.comms.all[seat.comm as usize];
        Ok(MemberView { comm, peers: &comm.groups[usize::from(seat.peers)] })
    }

    /// The run's ids for a communicator and for the group of the rank's peers in it.
    #[inline]
    pub(super) fn ids(&mut self, rank: WorldRank, comm: u32) -> Result<(CommId, GroupId), Error> {
        let &mut CommMember { comm, peers, .. } = self.seat(rank, comm)?;
        let (comm, writer) = (&mut self.comms.all[comm as usize], &mut self.journal.writer);
        let (id, groups) = comm.in_run.unwrap_or_else(|| comm.add_to_run(comm.key, writer));
        comm.in_run = Some((id, groups));
        Ok((id, groups[usize::from(peers)]))
    }

    /// The run's id for the communicator that it gives to a persistent collective on `comm`.
    pub(super) fn persistent_id(&mut self, rank: WorldRank, comm: u32, number: u32) -> Result<CommId, Error> {
        let comm = self.seat(rank, comm)?.comm;
        let (comm, writer) = (&self.comms.all[comm as usize], &mut self.journal.writer);
        let key = Communicator::key_of_persistent(comm.key, number);
        Ok(*self.comms.persistent_ids.entry(key).or_insert_with(|| comm.add_to_run(key, writer).0))
    }

    /// An operation on `comm`, as an open call lists it.
    pub(super) fn awaited(
        &mut self,
        rank: WorldRank,
        comm: u32,
        kind: AwaitedKind,
        (peer, tag): (Option<WorldRank>, Option<i32>),
    ) -> Option<Awaited> {
        let (comm_key, peers) = (self.view(rank, comm).ok()?.comm.key, self.ids(rank, comm).ok()?.1);
        Some(Awaited { kind, comm_key, peers, peer, tag, collective: None, request: None })
    }

    /// Adds a rank's contribution to the list of its next collective on `comm`. Returns what it will be told.
    pub(super) fn gather(
        &mut self,
        rank: WorldRank,
        comm: u32,
        (kind, root): (CollectiveKind, Option<WorldRank>),
        persistent: Option<PersistentStart>,
        contribution: HeapBlock,
    ) -> Result<RequestEnding, MainLoopExit> {
        let seat = self.seat(rank, comm)?;
        seat.collectives += u64::from(persistent.is_none());
        let CommMember { comm, own, peers, me, collectives, .. } = *seat;
        let key =
            persistent.map_or((comm, None, collectives), |start| (comm, Some(start.number), start.earlier));
        let groups = &self.comms.all[comm as usize].groups;
        let (members, second) = (groups.iter().map(Group::len).sum(), groups[0].len());
        let mut gathering = match self.comms.gathering.remove(&key) {
            Some(gathering) => gathering,
            None => {
                let owner = WorldRank(self.ranks.len() as u32);
                let contribution_list = ContributionList::new(self.memory, &mut self.heap, owner, members)
                    .ok_or(Error::OutOfMemory)?;
                self.comms.readers.insert(contribution_list.0.0, members);
                PendingCollective { contribution_list, absent: members, first: (rank, kind), root: None }
            }
        };
        if let Some(why) = gathering.admit(rank, kind, root) {
            return Err(SimulationEnd::Aborted { rank, status: 1, why }.into());
        }
        let (contribution_list, [local, peers]) =
            (gathering.contribution_list, [own, peers].map(|side| u32::from(side) * second));
        contribution_list.set(self.memory, local + me.0, contribution);
        if gathering.absent > 0 {
            self.comms.gathering.insert(key, gathering);
        }
        Ok(RequestEnding::Gathered { contribution_list, local, peers })
    }
}

impl PendingCollective {
    /// Counts a member in, or says how its call differs from the others'. Their data would be misread.
    fn admit(&mut self, rank: WorldRank, kind: CollectiveKind, root: Option<WorldRank>) -> Option<String> {
        const RULE: &str =
            "the members of a communicator must make the same collective calls in the same order";
        self.absent -= 1;
        self.root = self.root.or(root.map(|root| (rank, root)));
        match (self.first, self.root.zip(root)) {
            ((first, theirs), _) if theirs != kind => {
                Some(format!("it began a collective {kind:?} where rank {first} began a {theirs:?}; {RULE}"))
            }
            (_, Some(((first, theirs), own))) if theirs != own => Some(format!(
                "it gave a {kind:?} rank {own} as its root, and rank {first} gave it rank {theirs}; {RULE}"
            )),
            _ => None,
        }
    }
}
