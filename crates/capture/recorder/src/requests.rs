//! The operations behind request handles.
//!
//! A handle is no identity. MPI gives one handle to all operations that complete at once, and may give a
//! handle to another thread before the call that freed it is back here. So a handle has a stack of
//! operations, and a call takes the newest that is older than itself. The stacks are the chains of a hash
//! table, which have the newest entry first.

use std::ops::{Index, IndexMut};

use rankscope_format::{Awaited, AwaitedKind, Bytes, CollectiveKind, Op, RequestId, SiteId, WorldRank};
use rankscope_rank_buffer::AwaitedWords;

use crate::comms::CommScope;
use crate::library::RawHandle;

const BUCKET_BITS: u32 = 14;
/// Operations that a hidden call completed are never taken off, so a stack this deep stops growing. Only
/// the handle for operations that are complete already gets there, and they lose only their end.
const MAX_DEPTH: u32 = 32_768;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RecordedRequestRole {
    Send,
    Recv,
    PartitionedRecv,
    Collective(CollectiveKind),
    Rma,
    /// Nothing but its end is of interest.
    #[default]
    Other,
}

/// What is still needed of the op that began an operation.
#[derive(Clone, Copy, Default)]
pub struct BegunOperation {
    pub role: RecordedRequestRole,
    pub scope: CommScope,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
    /// What a send sends.
    pub bytes: Bytes,
    /// The size of the buffer of a receive whose status will not describe its message.
    pub unreported_size: Option<Bytes>,
    /// How a call that waits for it lists it, unless its role is [`RecordedRequestRole::Other`].
    pub listing: AwaitedWords,
}

impl BegunOperation {
    #[inline(always)]
    pub fn of(op: &Op, scope: CommScope) -> Self {
        let (role, peer, tag, bytes) = match *op {
            Op::Send { peer, tag, bytes, .. } => (RecordedRequestRole::Send, Some(peer), Some(tag), bytes),
            Op::PostRecv { peer, tag, partitioned: false, .. } => {
                (RecordedRequestRole::Recv, peer, tag, Bytes::ZERO)
            }
            Op::PostRecv { peer, tag, .. } => (RecordedRequestRole::PartitionedRecv, peer, tag, Bytes::ZERO),
            Op::Collective { kind, root, .. } => {
                (RecordedRequestRole::Collective(kind), root, None, Bytes::ZERO)
            }
            Op::Rma { target, .. } => (RecordedRequestRole::Rma, Some(target), None, Bytes::ZERO),
            _ => (RecordedRequestRole::Other, None, None, Bytes::ZERO),
        };
        let (kind, collective) = match role {
            RecordedRequestRole::Send => (AwaitedKind::Send, None),
            RecordedRequestRole::Recv | RecordedRequestRole::PartitionedRecv => (AwaitedKind::Recv, None),
            RecordedRequestRole::Collective(kind) => (AwaitedKind::Collective, Some((kind, 0))),
            RecordedRequestRole::Rma | RecordedRequestRole::Other => (AwaitedKind::Window, None),
        };
        let listing = Awaited { collective, ..scope.awaited(kind, peer, tag) }.into();
        Self { role, scope, peer, tag, bytes, unreported_size: None, listing }
    }

    #[inline(always)]
    pub fn is_receive(&self) -> bool {
        matches!(self.role, RecordedRequestRole::Recv | RecordedRequestRole::PartitionedRecv)
    }

    /// The op that posts this receive.
    pub fn post(&self, request: RequestId) -> Op {
        let partitioned = self.role == RecordedRequestRole::PartitionedRecv;
        Op::PostRecv { comm: self.scope.id, peer: self.peer, tag: self.tag, partitioned, request }
    }
}

#[derive(Clone, Copy, Default)]
pub struct ActiveRequest {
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

#[derive(Default)]
pub struct RecordedRequest {
    pub operation: BegunOperation,
    /// Present from the operation's beginning to its end.
    pub active: Option<ActiveRequest>,
    /// If it is persistent, what each start does: an op, and any shares that follow it.
    pub persistent: Option<Box<[Op]>>,
    /// How often it has been started, if it is persistent.
    pub starts: u32,
    handle: usize,
    generation: u64,
    /// The next in its bucket, or in the list of free entries; 0 at the end.
    next: u32,
    depth: u32,
}

impl RecordedRequest {
    #[inline(always)]
    pub fn awaited(&self) -> Option<AwaitedWords> {
        let active = self.active.as_ref().filter(|_| self.operation.role != RecordedRequestRole::Other)?;
        Some(self.operation.listing.begun(active.id, active.instance))
    }
}

/// Where a request is in the table. It holds until the table next gains or loses one.
#[derive(Clone, Copy)]
pub struct RequestPosition {
    index: u32,
    /// The entry before it in its bucket, or 0.
    previous: u32,
}

pub struct RecordedRequests {
    buckets: Box<[u32; 1 << BUCKET_BITS]>,
    /// Entry 0 is never used.
    entries: Vec<RecordedRequest>,
    free: u32,
}

impl Default for RecordedRequests {
    fn default() -> Self {
        let buckets = vec![0; 1 << BUCKET_BITS].try_into().expect("the lengths agree");
        Self { buckets, entries: vec![RecordedRequest::default()], free: 0 }
    }
}

#[inline(always)]
fn bucket(handle: usize) -> usize {
    handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BUCKET_BITS)
}

impl RecordedRequests {
    /// The entry is filled in place: building it first and moving it stalls the processor's store buffer.
    #[inline(always)]
    pub fn add(&mut self, RawHandle(handle): RawHandle, generation: u64) -> &mut RecordedRequest {
        let mut next = self.buckets[bucket(handle)];
        let newest = &self.entries[next as usize];
        let mut depth = if next != 0 && newest.handle == handle { newest.depth + 1 } else { 0 };
        if depth > MAX_DEPTH {
            self.remove(RequestPosition { index: next, previous: 0 });
            (next, depth) = (self.buckets[bucket(handle)], MAX_DEPTH);
        }
        if self.free == 0 {
            self.grow();
        }
        self.buckets[bucket(handle)] = self.free;
        let request = &mut self.entries[self.free as usize];
        self.free = request.next;
        (request.handle, request.generation, request.next, request.depth) = (handle, generation, next, depth);
        request
    }

    #[cold]
    fn grow(&mut self) {
        self.free = self.entries.len() as u32;
        self.entries.push(RecordedRequest::default());
    }

    /// The request that `handle` stood for at `generation`.
    #[inline(always)]
    pub fn find(&self, RawHandle(handle): RawHandle, generation: u64) -> Option<RequestPosition> {
        let mut found = RequestPosition { index: self.buckets[bucket(handle)], previous: 0 };
        while found.index != 0 {
            let request = &self[found];
            if request.handle == handle && request.generation <= generation {
                return Some(found);
            }
            found = RequestPosition { index: request.next, previous: found.index };
        }
        None
    }

    #[inline(always)]
    pub fn remove(&mut self, found: RequestPosition) {
        let free = std::mem::replace(&mut self.free, found.index);
        let request = &mut self[found];
        (request.active, request.persistent) = (None, None);
        let (handle, next) = (request.handle, std::mem::replace(&mut request.next, free));
        match found.previous {
            0 => self.buckets[bucket(handle)] = next,
            previous => self.entries[previous as usize].next = next,
        }
    }

    /// The receives that are under way and that the timeline has not shown, oldest first.
    pub fn unseen_receives(&mut self) -> Vec<&mut RecordedRequest> {
        let is_unseen = |request: &&mut RecordedRequest| {
            request.operation.is_receive() && request.active.is_some_and(|active| active.id.is_none())
        };
        let mut unseen: Vec<_> = self.entries.iter_mut().filter(is_unseen).collect();
        unseen.sort_by_key(|request| request.generation);
        unseen
    }
}

impl Index<RequestPosition> for RecordedRequests {
    type Output = RecordedRequest;

    #[inline(always)]
    fn index(&self, found: RequestPosition) -> &RecordedRequest {
        &self.entries[found.index as usize]
    }
}

impl IndexMut<RequestPosition> for RecordedRequests {
    #[inline(always)]
    fn index_mut(&mut self, found: RequestPosition) -> &mut RecordedRequest {
        &mut self.entries[found.index as usize]
    }
}
