//! Waiting for any of many requests, without naming them all in each call.

use super::request_table::{ClientRequest, WatchSet};
use super::turn::lock;
use rankscope_sim_protocol::protocol::{RankCommand, StopReason};

impl WatchSet {
    pub fn create() -> Self {
        let watched = &mut lock().requests.watched;
        watched.sets += 1;
        Self(watched.sets)
    }

    /// Adds those of the requests that are not known to be done, each with a label of the caller's. Returns how many.
    pub fn add(self, requests: impl IntoIterator<Item = ClientRequest>, label: u32) -> usize {
        let (mut link, mut pending) = (lock(), 0);
        for request in requests {
            let Some(before) = link.requests.watch(request, (self, label)) else { continue };
            pending += 1;
            if before != Some(self) {
                link.note(RankCommand::Watch { set: self.0, request: request.0 });
            }
        }
        pending
    }

    /// Stops until a request of the set has ended, unless one has that [`Self::take_ended`] has yet to give.
    pub fn wait(self) {
        let mut link = lock();
        if !link.requests.watched.ended.contains_key(&self.0) {
            link.stop(StopReason::WaitWatched { set: self.0 });
        }
    }

    /// Stops and learns which have ended. If they are fewer than `needed`, the call is a failed poll.
    pub fn test(self, needed: usize) {
        lock().stop(StopReason::TestWatched { set: self.0, needed: needed as u64 });
    }

    /// The labels of the requests that have ended since the last call.
    pub fn take_ended(self) -> Vec<u32> {
        lock().requests.watched.ended.remove(&self.0).unwrap_or_default()
    }
}
