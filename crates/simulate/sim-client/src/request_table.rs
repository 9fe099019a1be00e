//! The operations that a rank has under way, and what the simulator has said of their ends.

use std::collections::VecDeque;

use rankscope_sim_protocol::protocol::{DoneNotice, RequestEnding};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// An operation under way, until [`take`](crate::take) or [`free`](crate::free) ends it. Each start of a persistent request is a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientRequest(pub(super) u32);

/// Requests that are waited for together. Each is in one set at most, and leaves it when it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchSet(pub(super) u32);

pub(super) struct WatchedEnds {
    pub sets: u32,
    /// By set: the labels of the requests that have ended, until [`WatchSet::take_ended`].
    pub ended: FxHashMap<u32, Vec<u32>>,
}

impl WatchedEnds {
    pub const fn new() -> Self {
        Self { sets: 0, ended: FxHashMap::with_hasher(FxBuildHasher) }
    }

    pub fn add(&mut self, (set, label): (WatchSet, u32)) {
        self.ended.entry(set.0).or_default().push(label);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClientRequestRole {
    /// It will end whatever other ranks do, and brings nothing, so a wait for it need not stop.
    Certain,
    Receive,
    FreedReceive,
    Other,
}

pub(super) struct ClientRequestEntry {
    pub role: ClientRequestRole,
    /// The size of a message whose data [`peek`](crate::peek) has taken.
    pub peeked_len: usize,
    pub ending: Option<RequestEnding>,
    /// Its set, and its label there.
    watch: Option<(WatchSet, u32)>,
}

pub(super) struct ClientRequestTable {
    pub entries: Vec<ClientRequestEntry>,
    unused: Vec<u32>,
    /// Freed receives that have ended.
    pub freed: VecDeque<u32>,
    pub watched: WatchedEnds,
}

impl ClientRequestTable {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), unused: Vec::new(), freed: VecDeque::new(), watched: WatchedEnds::new() }
    }

    #[inline]
    pub fn add(&mut self, role: ClientRequestRole) -> u32 {
        let request = self.unused.pop().unwrap_or_else(|| {
            self.entries.push(ClientRequestEntry { role, peeked_len: 0, ending: None, watch: None });
            self.entries.len() as u32 - 1
        });
        let entry = &mut self.entries[request as usize];
        (entry.role, entry.peeked_len, entry.watch) = (role, 0, None);
        request
    }

    pub fn remove(&mut self, request: u32) -> Option<RequestEnding> {
        self.unused.push(request);
        self.entries[request as usize].ending.take()
    }

    pub fn end(&mut self, DoneNotice { request, ending }: DoneNotice) {
        let entry = &mut self.entries[request as usize];
        entry.ending.get_or_insert(ending);
        if entry.role == ClientRequestRole::FreedReceive {
            self.freed.push_back(request);
        } else if let Some(watch) = entry.watch.take() {
            self.watched.add(watch);
        }
    }

    /// Returns the set that the request was in before, or `None` if it is done.
    pub fn watch(&mut self, request: ClientRequest, watch: (WatchSet, u32)) -> Option<Option<WatchSet>> {
        let entry = &mut self.entries[request.0 as usize];
        entry.ending.is_none().then(|| entry.watch.replace(watch).map(|before| before.0))
    }

    pub fn is_done(&self, request: ClientRequest) -> bool {
        self.entries[request.0 as usize].ending.is_some()
    }
}
