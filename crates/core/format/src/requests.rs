//! What a reader remembers of each operation between the op that begins it and the op that ends it.

use rustc_hash::FxHashMap;

use crate::{Op, RequestId};

/// Ids count up and most requests end soon, so the latest few need no hashing.
const RECENT: usize = 16;

/// A value for each of one rank's requests in flight.
#[derive(Clone)]
pub struct OpenRequests<T> {
    /// Each at its id's remainder.
    recent: [Option<(RequestId, T)>; RECENT],
    older: FxHashMap<RequestId, T>,
}

impl<T> Default for OpenRequests<T> {
    fn default() -> Self {
        Self { recent: [const { None }; RECENT], older: FxHashMap::default() }
    }
}

impl<T> OpenRequests<T> {
    /// Returns the value of an operation that had this id before the ids wrapped round, and never ended.
    #[inline(always)]
    pub fn begin(&mut self, request: RequestId, value: T) -> Option<T> {
        let displaced = self.take(request);
        if let Some((other, value)) = self.recent[request.index() % RECENT].replace((request, value)) {
            self.older.insert(other, value);
        }
        displaced
    }

    /// Takes out the operation that `op` ends. There is none if its beginning lay in a gap or was lost.
    #[inline(always)]
    pub fn end(&mut self, op: &Op) -> Option<T> {
        self.take(op.ends()?)
    }

    /// The operation that `op` would end.
    pub fn ended_by(&self, op: &Op) -> Option<&T> {
        let request = op.ends()?;
        let recent = self.recent[request.index() % RECENT].as_ref().filter(|(there, _)| *there == request);
        recent.map(|(_, value)| value).or_else(|| self.older.get(&request))
    }

    #[inline(always)]
    fn take(&mut self, request: RequestId) -> Option<T> {
        match self.recent[request.index() % RECENT].take_if(|(there, _)| *there == request) {
            Some((_, value)) => Some(value),
            None if self.older.is_empty() => None,
            None => self.older.remove(&request),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (RequestId, &T)> {
        let recent = self.recent.iter().flatten().map(|(request, value)| (*request, value));
        recent.chain(self.older.iter().map(|(&request, value)| (request, value)))
    }
}
