//! The operations behind request handles.
//!
//! A handle is no identity. MPI gives one handle to all operations that complete at once, and may give a
//! handle to another thread before the call that freed it is back here. So a handle has a stack of
//! operations, and a call takes the newest that is older than itself.

use std::collections::hash_map::Entry;

use rankscope_format::{Op, RequestId, SiteId};
use rustc_hash::FxHashMap;

use crate::comms::Scope;
use crate::library::Handle;

/// Operations that a hidden call completed are never taken off, so a stack this deep stops growing. Only
/// the handle for operations that are complete already gets there, and they lose only their end.
const MAX_DEPTH: u32 = 32_768;

pub struct Request {
    /// What began the operation, or what each start begins. Its own `request` field has no meaning.
    pub op: Op,
    pub scope: Scope,
    /// Present if it is persistent: the ops that follow `op` at each start.
    pub persistent: Option<Box<[Op]>>,
    /// Present from its beginning to its end.
    pub active: Option<Active>,
    generation: u64,
    below: Option<u32>,
    depth: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Active {
    /// `None` if the timeline did not show its beginning.
    pub id: Option<RequestId>,
    /// The send of an `MPI_Isendrecv`, whose receive is the request's own operation.
    pub companion: Option<RequestId>,
    /// The site that began it, if the totals counted that.
    pub site: Option<SiteId>,
    /// Of a collective, how many came before it on its communicator.
    pub instance: u32,
    pub cancel_requested: bool,
}

impl Request {
    #[inline(always)]
    pub fn new(op: Op, scope: Scope, active: Option<Active>, persistent: Option<Box<[Op]>>) -> Self {
        Self { op, scope, persistent, active, generation: 0, below: None, depth: 0 }
    }
}

#[derive(Default)]
pub struct Requests {
    top: FxHashMap<Handle, u32>,
    slab: Vec<Option<Request>>,
    free: Vec<u32>,
}

impl Requests {
    #[inline(always)]
    pub fn add(&mut self, handle: Handle, generation: u64, mut request: Request) {
        request.generation = generation;
        let index = self.free.pop().unwrap_or_else(|| {
            self.slab.push(None);
            self.slab.len() as u32 - 1
        });
        if let Some(old) = self.top.insert(handle, index)
            && let Some(below) = &self.slab[old as usize]
        {
            (request.below, request.depth) = (Some(old), below.depth + 1);
            if request.depth > MAX_DEPTH {
                (request.below, request.depth) = (below.below, below.depth);
                self.slab[old as usize] = None;
                self.free.push(old);
            }
        }
        self.slab[index as usize] = Some(request);
    }

    /// The index of the operation that `handle` stood for at `generation`, and of the one above it.
    #[inline(always)]
    fn locate(slab: &[Option<Request>], top: u32, generation: u64) -> Option<(u32, Option<u32>)> {
        let (mut index, mut above) = (top, None);
        loop {
            let request = slab[index as usize].as_ref()?;
            if request.generation <= generation {
                return Some((index, above));
            }
            (index, above) = (request.below?, Some(index));
        }
    }

    #[inline(always)]
    pub fn get(&mut self, handle: Handle, generation: u64) -> Option<&mut Request> {
        let (index, _) = Self::locate(&self.slab, *self.top.get(&handle)?, generation)?;
        self.slab[index as usize].as_mut()
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: Handle, generation: u64) -> Option<Request> {
        let Entry::Occupied(mut top) = self.top.entry(handle) else { return None };
        let (index, above) = Self::locate(&self.slab, *top.get(), generation)?;
        let request = self.slab[index as usize].take()?;
        self.free.push(index);
        match (above, request.below) {
            (Some(above), below) => self.slab[above as usize].as_mut()?.below = below,
            (None, Some(below)) => *top.get_mut() = below,
            (None, None) => drop(top.remove()),
        }
        Some(request)
    }

    /// The receives that are under way and that the timeline has not shown, oldest first.
    pub fn unseen_receives(&mut self) -> Vec<&mut Request> {
        let is_unseen = |request: &&mut Request| {
            matches!(request.op, Op::PostRecv { .. })
                && request.active.is_some_and(|active| active.id.is_none())
        };
        let mut unseen: Vec<_> = self.slab.iter_mut().flatten().filter(is_unseen).collect();
        unseen.sort_by_key(|request| request.generation);
        unseen
    }
}
