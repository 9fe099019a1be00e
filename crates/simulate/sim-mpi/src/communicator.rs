//! Communicators.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use rankscope_mpi_types::*;
use rankscope_sim_client::{
    self as client, CollectiveCall, CollectiveKind, CommOrigin, CommRank, MemberContributions, OperationForm,
};

use crate::group::{self, Members};
use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::process;
use crate::request::progress;
use crate::table::{HandleTable, lock};
use crate::topology::ProcessTopology;

pub struct CommObject {
    pub link: client::ClientComm,
    pub rank: CommRank,
    pub local: Arc<Members>,
    pub remote: Option<Arc<Members>>,
    pub topology: Option<Arc<ProcessTopology>>,
    /// How many partitioned requests this rank has made, by whether they send, their peer and their tag.
    pairings: Mutex<BTreeMap<(bool, i32, i32), u16>>,
    pub object_common: Mutex<ObjectCommon>,
}

pub static COMMUNICATORS: HandleTable<Arc<CommObject>> = HandleTable::new(ERR_COMM, "communicator");

#[inline]
pub fn get(comm: Comm) -> Result<Arc<CommObject>> {
    static WORLD: OnceLock<Arc<CommObject>> = OnceLock::new();
    static ALONE: OnceLock<Arc<CommObject>> = OnceLock::new();

    let me = process::identity()?;
    let predefined = |link, rank, members, name: &str| {
        let made = CommObject::new(link, rank, Arc::new(members), None);
        lock(&made.object_common).name = String::from(name);
        Arc::new(made)
    };
    let world = || predefined(me.world, CommRank(me.rank.0), Members::world(me.size), "MPI_COMM_WORLD");
    let alone = || predefined(me.alone, CommRank(0), Members::from_iter([me.rank]), "MPI_COMM_SELF");
    match comm {
        Comm::WORLD => Ok(WORLD.get_or_init(world).clone()),
        Comm::SELF => Ok(ALONE.get_or_init(alone).clone()),
        _ => COMMUNICATORS.get(comm.0),
    }
}

pub fn intra(comm: Comm) -> Result<Arc<CommObject>> {
    let found = get(comm)?;
    ensure!(found.remote.is_none(), ERR_COMM, "an intercommunicator will not do here");
    Ok(found)
}

pub fn inter(comm: Comm) -> Result<Arc<CommObject>> {
    let found = get(comm)?;
    ensure!(found.remote.is_some(), ERR_COMM, "it is not an intercommunicator");
    Ok(found)
}

impl CommObject {
    fn new(
        link: client::ClientComm,
        rank: CommRank,
        local: Arc<Members>,
        remote: Option<Arc<Members>>,
    ) -> Self {
        let object_common = ObjectCommon::new("", Errhandler::NULL, InfoObject::default());
        Self { link, rank, local, remote, topology: None, pairings: Mutex::default(), object_common }
    }

    /// `None` if this rank is not in `local`.
    pub fn define(origin: CommOrigin, local: Arc<Members>, remote: Option<Arc<Members>>) -> Option<Self> {
        let rank = local.position(process::identity().ok()?.rank)?;
        Some(Self::new(client::define_comm(origin, &local, remote.as_deref()), rank, local, remote))
    }

    /// Makes one whose members share no parent, and waits for them.
    pub fn convene(tag: u64, local: Arc<Members>, remote: Option<Arc<Members>>) -> Option<Self> {
        let made = Self::define(CommOrigin::Members(tag), local, remote)?;
        made.meet(CollectiveKind::CommCreate, OperationForm::Blocking, client::SharedBuffer::default());
        Some(made)
    }

    /// Takes part in the making of a child, which has the `local` group.
    pub fn derive(&self, local: Arc<Members>) -> Option<Self> {
        self.meet(CollectiveKind::CommCreate, OperationForm::Blocking, client::SharedBuffer::default());
        Self::define(CommOrigin::Parent(self.link), local, None)
    }

    /// A copy, which comes of the collective that this rank has begun last.
    pub fn twin(&self) -> Self {
        let link = client::define_comm(CommOrigin::Parent(self.link), &self.local, self.remote.as_deref());
        Self::new(link, self.rank, self.local.clone(), self.remote.clone())
    }

    pub fn split(&self, colour: Option<i64>, key: i32) -> Option<Self> {
        let part = client::split(self.link, colour, key);
        progress::deliver_freed();
        part.map(|part| Self::new(part.comm, part.rank, Arc::new(part.local), part.remote.map(Arc::new)))
    }

    /// Begins a collective that carries none of the program's data.
    pub fn begin_meeting(
        &self,
        kind: CollectiveKind,
        form: OperationForm,
        contribution: client::SharedBuffer,
    ) -> client::ClientRequest {
        client::collective(&CollectiveCall::empty(self.link, kind), form, contribution)
    }

    pub fn meet(
        &self,
        kind: CollectiveKind,
        form: OperationForm,
        contribution: client::SharedBuffer,
    ) -> MemberContributions {
        progress::complete(self.begin_meeting(kind, form, contribution)).contributions
    }

    /// The group that the ranks of sources, destinations and roots refer to.
    #[inline]
    pub fn peers(&self) -> &Members {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline]
    pub fn peer(&self, rank: i32) -> Result<Option<CommRank>> {
        group::peer_in(self.peers(), rank)
    }

    /// Numbers a new partitioned request. The n-th send of a peer and tag pairs with the n-th receive for good.
    pub fn next_pairing(&self, is_send: bool, peer: i32, tag: i32) -> u16 {
        let pairings = &mut lock(&self.pairings);
        *pairings.entry((is_send, peer, tag)).and_modify(|last| *last = last.wrapping_add(1)).or_default()
    }

    pub fn topology(&self) -> Result<&ProcessTopology> {
        self.topology.as_deref().map_or_else(|| refuse!(ERR_TOPOLOGY, "the communicator has no topology"), Ok)
    }

    pub fn handler(&self) -> Errhandler {
        lock(&self.object_common).handler
    }

    pub fn with_topology(mut self, topology: Option<Arc<ProcessTopology>>) -> Self {
        self.topology = topology;
        self
    }

    pub fn with_hints(self, hints: InfoObject) -> Self {
        lock(&self.object_common).hints = hints;
        self
    }
}

/// Requests and files keep their communicator alive after the program has freed it.
impl Drop for CommObject {
    fn drop(&mut self) {
        client::forget(self.link);
    }
}

/// Gives a new communicator its handle, or `MPI_COMM_NULL` if there is none.
pub fn publish(made: Option<CommObject>, handler: Errhandler) -> Result<Comm> {
    let Some(made) = made else { return Ok(Comm::NULL) };
    lock(&made.object_common).handler = handler;
    COMMUNICATORS.insert(Arc::new(made)).map(Comm)
}
