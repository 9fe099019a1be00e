//! The locks on one window. They are granted in the order of asking, so that readers cannot starve a writer.

use std::collections::VecDeque;

use rankscope_format::WorldRank;
use rustc_hash::FxHashMap;

use crate::EngineRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowLock {
    Shared(WorldRank),
    Exclusive(WorldRank),
    /// Shared, on every target.
    All,
}

impl WindowLock {
    pub fn new(target: Option<WorldRank>, is_exclusive: bool) -> Self {
        target.map_or(Self::All, if is_exclusive { Self::Exclusive } else { Self::Shared })
    }
}

/// A multiset of locks.
#[derive(Default)]
struct LockCounts {
    counts: FxHashMap<WindowLock, u32>,
    exclusive: u32,
}

impl LockCounts {
    fn add(&mut self, lock: WindowLock) {
        *self.counts.entry(lock).or_default() += 1;
        self.exclusive += u32::from(matches!(lock, WindowLock::Exclusive(_)));
    }

    fn remove(&mut self, lock: WindowLock) {
        if let Some(count) = self.counts.get_mut(&lock).filter(|count| **count > 0) {
            *count -= 1;
            self.exclusive -= u32::from(matches!(lock, WindowLock::Exclusive(_)));
        }
    }

    fn conflicts_with(&self, lock: WindowLock) -> bool {
        let has = |lock| self.counts.get(&lock).is_some_and(|&count| count > 0);
        match lock {
            WindowLock::All => self.exclusive > 0,
            WindowLock::Shared(target) => has(WindowLock::Exclusive(target)),
            WindowLock::Exclusive(target) => {
                has(lock) || has(WindowLock::Shared(target)) || has(WindowLock::All)
            }
        }
    }
}

#[derive(Default)]
pub struct WindowLocks {
    held: LockCounts,
    wanted: LockCounts,
    queue: VecDeque<(WindowLock, EngineRequest)>,
}

impl WindowLocks {
    pub fn try_take(&mut self, lock: WindowLock) -> bool {
        let is_free = !self.held.conflicts_with(lock) && !self.wanted.conflicts_with(lock);
        if is_free {
            self.held.add(lock);
        }
        is_free
    }

    pub fn enqueue(&mut self, lock: WindowLock, request: EngineRequest) {
        self.wanted.add(lock);
        self.queue.push_back((lock, request));
    }

    /// Returns the requests that get their lock now.
    pub fn give_back(&mut self, lock: WindowLock) -> Vec<EngineRequest> {
        self.held.remove(lock);
        self.wanted = LockCounts::default();
        let mut granted = Vec::new();
        for (lock, request) in std::mem::take(&mut self.queue) {
            if self.try_take(lock) { granted.push(request) } else { self.enqueue(lock, request) }
        }
        granted
    }

    pub fn is_contended(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Grants the lock that has waited longest, whatever is held.
    pub fn force(&mut self) -> Option<EngineRequest> {
        let (lock, request) = self.queue.pop_front()?;
        self.wanted.remove(lock);
        self.held.add(lock);
        Some(request)
    }
}
