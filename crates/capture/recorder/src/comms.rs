//! Communicators, windows and groups, in world ranks.

use std::ffi::c_int;
use std::sync::Arc;

use rankscope_event_writer::{CommKeys, CommLineage};
use rankscope_format::stored::Definition;
use rankscope_format::{Awaited, AwaitedKind, CommId, CommRank, Communicator, Group, GroupId, WorldRank};
use rustc_hash::FxHashMap;

use crate::call_cache;
use crate::journal::RecorderJournal;
use crate::library::{RawHandle, TopologyNeighbors};
use crate::memo::LookupCache;

/// Which table a handle belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommOrWindow {
    Comm,
    Window,
}

/// What an operation needs to know about its communicator or window, even after that has been freed.
#[derive(Clone, Copy, Default)]
pub struct CommScope {
    pub id: CommId,
    pub key: u64,
    /// The group that peers' ranks refer to: the remote one of an intercommunicator.
    pub peers: GroupId,
}

impl CommScope {
    #[inline(always)]
    pub fn awaited(&self, kind: AwaitedKind, peer: Option<WorldRank>, tag: Option<i32>) -> Awaited {
        Awaited { kind, comm_key: self.key, peers: self.peers, peer, tag, collective: None, request: None }
    }
}

#[derive(Clone, Copy)]
pub struct CommShape {
    pub local: GroupId,
    pub remote: Option<GroupId>,
    /// This process's rank in `local`.
    pub me: CommRank,
}

pub struct RecordedComm {
    pub scope: CommScope,
    pub shape: CommShape,
    /// How many collectives have begun on it.
    pub collectives: u32,
    /// How many communicators and windows have been made from it.
    pub children: u64,
    persistent_collectives: u32,
    pub neighbors: Option<Arc<TopologyNeighbors>>,
}

#[derive(Default)]
pub struct RecordedComms {
    by_handle: [FxHashMap<RawHandle, RecordedComm>; 2],
    recent: [LookupCache<CommScope>; 2],
    /// The program's own groups, as far as one-sided epochs have used them.
    pub group_handles: FxHashMap<RawHandle, GroupId>,
    groups: Vec<Group>,
    group_ids: FxHashMap<Group, GroupId>,
    keys: CommKeys,
    count: u32,
    world_size: u32,
    /// How many processes of other worlds it has met.
    foreigners: u32,
}

impl RecordedComms {
    pub fn set_world_size(&mut self, size: u32) {
        self.world_size = size;
    }

    pub fn next_foreigner(&mut self) -> WorldRank {
        self.foreigners = self.foreigners.saturating_add(1);
        let number = self.world_size.saturating_add(self.foreigners - 1);
        if number < WorldRank::LIMIT { WorldRank(number) } else { WorldRank::OUTSIDE }
    }

    pub fn add_world(&mut self, handle: RawHandle, journal: &mut RecorderJournal) {
        let shape = self.shape(Group::world(self.world_size), None, journal);
        self.add(CommOrWindow::Comm, handle, Communicator::WORLD_KEY, shape, journal);
    }

    #[inline(always)]
    pub fn get(&mut self, object: CommOrWindow, handle: RawHandle) -> Option<&mut RecordedComm> {
        self.by_handle[object as usize].get_mut(&handle)
    }

    #[inline(always)]
    pub fn scope(&mut self, object: CommOrWindow, handle: RawHandle) -> Option<CommScope> {
        if self.recent[object as usize].get(handle.0).is_none() {
            self.remember(object, handle);
        }
        self.recent[object as usize].get(handle.0).copied()
    }

    #[inline(never)]
    fn remember(&mut self, object: CommOrWindow, handle: RawHandle) {
        if let Some(comm) = self.by_handle[object as usize].get(&handle) {
            self.recent[object as usize].set(handle.0, comm.scope);
        }
    }

    #[inline(always)]
    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id.index()]
    }

    /// `None` for `MPI_PROC_NULL`, wildcards and ranks out of range.
    #[inline(always)]
    pub fn world_rank(&self, scope: &CommScope, rank: c_int) -> Option<WorldRank> {
        self.group(scope.peers).member(CommRank(rank.try_into().ok()?))
    }

    pub fn intern(&mut self, group: Group, journal: &mut RecorderJournal) -> GroupId {
        *self.group_ids.entry(group).or_insert_with_key(|group| {
            let id = GroupId(self.groups.len() as u32);
            journal.define(&Definition::Group(id, group.clone()));
            self.groups.push(group.clone());
            id
        })
    }

    pub fn shape(&mut self, local: Group, remote: Option<Group>, journal: &mut RecorderJournal) -> CommShape {
        let me = local.position(journal.me).unwrap_or_default();
        CommShape {
            local: self.intern(local, journal),
            remote: remote.map(|group| self.intern(group, journal)),
            me,
        }
    }

    pub fn key(&mut self, lineage: CommLineage, shape: CommShape) -> u64 {
        if self.foreigners > 0 {
            // Ranks may differ in their numbers for the processes of other worlds.
            let own = |rank: WorldRank| if rank.0 < self.world_size { rank } else { WorldRank::OUTSIDE };
            let anonymous = |id: GroupId| self.groups[id.index()].members().map(own).collect::<Group>();
            return self.keys.next(lineage, &anonymous(shape.local), shape.remote.map(anonymous).as_ref());
        }
        self.keys.next(
            lineage,
            &self.groups[shape.local.index()],
            shape.remote.map(|id| &self.groups[id.index()]),
        )
    }

    pub fn add(
        &mut self,
        object: CommOrWindow,
        handle: RawHandle,
        key: u64,
        shape: CommShape,
        journal: &mut RecorderJournal,
    ) -> &mut RecordedComm {
        let scope = self.define(object, key, shape, journal);
        self.recent[object as usize].forget(handle.0);
        if self.get(object, handle).is_some() {
            call_cache::forget_all();
        }
        let comm = RecordedComm {
            scope,
            shape,
            collectives: 0,
            children: 0,
            persistent_collectives: 0,
            neighbors: None,
        };
        self.by_handle[object as usize].entry(handle).insert_entry(comm).into_mut()
    }

    fn define(
        &mut self,
        object: CommOrWindow,
        key: u64,
        shape: CommShape,
        journal: &mut RecorderJournal,
    ) -> CommScope {
        let scope = CommScope { id: CommId(self.count), key, peers: shape.remote.unwrap_or(shape.local) };
        self.count = self.count.wrapping_add(1);
        if journal.has_timeline() {
            let is_window = object == CommOrWindow::Window;
            journal.define(&Definition::Comm(
                scope.id,
                Communicator { key, group: shape.local, other_group: shape.remote, is_window },
            ));
        }
        scope
    }

    /// Defines the communicator that the run gives to a new persistent collective on `handle`.
    #[inline(never)]
    pub fn add_persistent(&mut self, handle: RawHandle, journal: &mut RecorderJournal) -> Option<CommScope> {
        let comm = self.get(CommOrWindow::Comm, handle)?;
        comm.persistent_collectives = comm.persistent_collectives.wrapping_add(1);
        let (key, shape) =
            (Communicator::key_of_persistent(comm.scope.key, comm.persistent_collectives), comm.shape);
        Some(self.define(CommOrWindow::Comm, key, shape, journal))
    }

    /// Forgets an object, unless another thread's new one has its handle by now.
    pub fn remove(&mut self, object: CommOrWindow, handle: RawHandle, id: CommId) {
        call_cache::forget_all();
        self.recent[object as usize].forget(handle.0);
        if self.get(object, handle).is_some_and(|comm| comm.scope.id == id) {
            self.by_handle[object as usize].remove(&handle);
        }
    }
}
