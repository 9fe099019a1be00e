//! The communicators and windows that a rank knows.

use rankscope_event_writer::{CommKeys, CommLineage};
use rankscope_format::{CommRank, Group};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A communicator or a window. Its peers are the ranks of its remote group if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientComm(pub(super) u32);

impl ClientComm {
    pub(super) const WORLD: Self = Self(0);
    pub(super) const ALONE: Self = Self(1);
}

/// How the members of a new communicator or window know that they mean the same one.
#[derive(Clone, Copy, Debug)]
pub enum CommOrigin {
    /// It comes of the collective that this rank began last on this parent, which need not have ended:
    /// `CommCreate` or `WinCreate`, hidden for a file's communicator.
    Parent(ClientComm),
    /// They agree only on the members and this tag: `MPI_Comm_create_group`, and with 0
    /// `MPI_Intercomm_create`. Its making is then recorded by a `CommCreate` on the new communicator.
    Members(u64),
}

#[derive(Clone)]
pub(super) struct KnownComm {
    pub key: u64,
    pub me: CommRank,
    pub local: Group,
    pub remote: Option<Group>,
    /// How many calls have made communicators or windows from it.
    pub children: u64,
    pub persistent_collectives: u32,
}

pub(super) struct ClientCommTable {
    pub known: FxHashMap<u32, KnownComm>,
    pub count: u32,
    pub windows: FxHashMap<u64, ClientComm>,
    keys: CommKeys,
}

impl ClientCommTable {
    pub const fn new() -> Self {
        Self {
            known: FxHashMap::with_hasher(FxBuildHasher),
            count: 0,
            windows: FxHashMap::with_hasher(FxBuildHasher),
            keys: CommKeys::new(),
        }
    }

    pub fn window(&self, key: u64) -> Option<ClientComm> {
        self.windows.get(&key).copied()
    }

    pub fn count_child(&mut self, comm: ClientComm) {
        self.known.entry(comm.0).and_modify(|known| known.children += 1);
    }

    pub fn count_persistent(&mut self, comm: ClientComm) -> u32 {
        let known = self.known.get_mut(&comm.0).expect("the communicator is in use");
        known.persistent_collectives = known.persistent_collectives.wrapping_add(1);
        known.persistent_collectives
    }

    pub fn key(&mut self, origin: CommOrigin, local: &Group, remote: Option<&Group>, is_window: bool) -> u64 {
        let lineage = match origin {
            CommOrigin::Parent(parent) => {
                let KnownComm { key: parent, children: number, .. } = self.known[&parent.0];
                CommLineage::Child { parent, number, is_window }
            }
            CommOrigin::Members(tag) => CommLineage::Orphan { tag },
        };
        self.keys.next(lineage, local, remote)
    }
}
