//! Sets of requests whose ends are collected, so that waiting for any of them costs the same however many they are.

use rustc_hash::FxHashMap;

use crate::{Engine, EngineRequest, RequestOutcome};

/// The driver's name for a set. A set needs no making, and takes no room while nothing has ended in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchKey(pub u64);

#[derive(Default)]
pub(crate) struct RequestWatches {
    /// The set and the label of each request that is watched.
    pending: FxHashMap<EngineRequest, (WatchKey, u32)>,
    ended: FxHashMap<WatchKey, Vec<u32>>,
    awaited: FxHashMap<WatchKey, EngineRequest>,
}

impl Engine {
    /// Has the end of `request` add `label` to a set, in place of any that it was watched for. `None` has ended.
    pub fn watch(&mut self, key: WatchKey, request: Option<EngineRequest>, label: u32) {
        match request.filter(|&request| self.outcome(request).is_none()) {
            Some(request) => _ = self.watches.pending.insert(request, (key, label)),
            None => self.add_ended(key, label),
        }
    }

    /// A request that ends when the set has a label to give, or `None` if it has one now.
    pub fn await_watched(&mut self, key: WatchKey) -> Option<EngineRequest> {
        let request = (!self.watches.ended.contains_key(&key)).then(|| self.expect_signal())?;
        self.watches.awaited.insert(key, request);
        Some(request)
    }

    /// The labels of the requests that have ended since the last call.
    pub fn take_watched(&mut self, key: WatchKey) -> Vec<u32> {
        self.watches.ended.remove(&key).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn report_if_watched(&mut self, request: EngineRequest) {
        if !self.watches.pending.is_empty()
            && let Some((key, label)) = self.watches.pending.remove(&request)
        {
            self.add_ended(key, label);
        }
    }

    fn add_ended(&mut self, key: WatchKey, label: u32) {
        self.watches.ended.entry(key).or_default().push(label);
        if let Some(request) = self.watches.awaited.remove(&key) {
            self.complete(request, RequestOutcome::Done);
        }
    }
}
