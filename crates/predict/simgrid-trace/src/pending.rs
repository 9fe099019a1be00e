//! A rank's requests, found as a trace names them.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::RequestKey;

/// With more requests than this pending, they are found by hash.
const FEW: usize = 32;

/// The requests that a rank has begun and not yet waited for. A request that a `test` finds complete may
/// still be named by a `wait`, so [`take`](Self::take) it and [`add`](Self::add) a mark in its place.
pub struct PendingRequests<R> {
    /// In the order of their beginning. `None` was taken.
    requests: VecDeque<Option<(RequestKey, R)>>,
    /// How many have left the front of `requests`.
    passed: usize,
    /// The places of the first `indexed` requests, counted from the first that ever was.
    index: FxHashMap<RequestKey, VecDeque<usize>>,
    indexed: usize,
}

impl<R> Default for PendingRequests<R> {
    fn default() -> Self {
        Self { requests: VecDeque::new(), passed: 0, index: FxHashMap::default(), indexed: 0 }
    }
}

impl<R> PendingRequests<R> {
    pub fn add(&mut self, key: RequestKey, request: R) {
        self.requests.push_back(Some((key, request)));
    }

    /// Removes the oldest with this key.
    pub fn take(&mut self, key: RequestKey) -> Option<R> {
        let at = if self.requests.len() <= FEW && self.index.is_empty() {
            self.requests.iter().position(|slot| slot.as_ref().is_some_and(|(found, _)| *found == key))?
        } else {
            self.look_up(key)?
        };
        let (_, request) = self.requests[at].take()?;
        while let Some(None) = self.requests.front() {
            self.requests.pop_front();
            self.passed += 1;
        }
        Some(request)
    }

    /// Removes all, oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = R> {
        self.index.clear();
        self.passed += self.requests.len();
        self.requests.drain(..).flatten().map(|(_, request)| request)
    }

    fn look_up(&mut self, key: RequestKey) -> Option<usize> {
        let end = self.passed + self.requests.len();
        for place in self.indexed.max(self.passed)..end {
            if let Some((key, _)) = &self.requests[place - self.passed] {
                self.index.entry(*key).or_default().push_back(place);
            }
        }
        self.indexed = end;
        let places = self.index.get_mut(&key)?;
        let place = places.pop_front()?;
        if places.is_empty() {
            self.index.remove(&key);
        }
        Some(place - self.passed)
    }
}
