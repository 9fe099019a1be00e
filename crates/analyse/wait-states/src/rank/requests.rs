//! From a request in flight to its pending op.

use rankscope_format::RequestId;
use rustc_hash::FxHashMap;

/// Ids count up and most requests end soon, so the latest few need no hashing.
const RECENT: usize = 16;

#[derive(Default)]
pub struct RequestIndex {
    /// Each at its id's remainder.
    recent: [Option<(RequestId, u32)>; RECENT],
    older: FxHashMap<RequestId, u32>,
}

impl RequestIndex {
    /// Returns the pending op that had this request before.
    #[inline(always)]
    pub fn insert(&mut self, request: RequestId, pending_op: u32) -> Option<u32> {
        let displaced = self.remove(request);
        if let Some((other, pending_op)) =
            self.recent[request.index() % RECENT].replace((request, pending_op))
        {
            self.older.insert(other, pending_op);
        }
        displaced
    }

    #[inline(always)]
    pub fn remove(&mut self, request: RequestId) -> Option<u32> {
        match self.recent[request.index() % RECENT].take_if(|(there, _)| *there == request) {
            Some((_, pending_op)) => Some(pending_op),
            None if self.older.is_empty() => None,
            None => self.older.remove(&request),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (RequestId, u32)> {
        let older = self.older.iter().map(|(&request, &pending_op)| (request, pending_op));
        self.recent.iter().flatten().copied().chain(older)
    }
}
