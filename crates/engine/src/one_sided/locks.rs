//! The locks on one window. They are granted in the order of asking, so that readers cannot starve a writer.

use std::collections::VecDeque;

use rankscope_format::WorldRank;
use rustc_hash::FxHashMap;

use crate::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lock {
    Shared(WorldRank),
    Exclusive(WorldRank),
    /// Shared, on every target.
    All,
}

impl Lock {
    pub fn new(target: Option<WorldRank>, is_exclusive: bool) -> Self {
        target.map_or(Self::All, if is_exclusive { Self::Exclusive } else { Self::Shared })
    }
}

/// A multiset of locks.
#[derive(Default)]
struct Claims {
    counts: FxHashMap<Lock, u32>,
    exclusive: u32,
}

impl Claims {
    fn add(&mut self, lock: Lock) {
        *self.counts.entry(lock).or_default() += 1;
        self.exclusive += u32::from(matches!(lock, Lock::Exclusive(_)));
    }

    fn remove(&mut self, lock: Lock) {
        if let Some(count) = self.counts.get_mut(&lock).filter(|count| **count > 0) {
            *count -= 1;
            self.exclusive -= u32::from(matches!(lock, Lock::Exclusive(_)));
        }
    }

    fn conflicts_with(&self, lock: Lock) -> bool {
        let has = |lock| self.counts.get(&lock).is_some_and(|&count| count > 0);
        match lock {
            Lock::All => self.exclusive > 0,
            Lock::Shared(target) => has(Lock::Exclusive(target)),
            Lock::Exclusive(target) => has(lock) || has(Lock::Shared(target)) || has(Lock::All),
        }
    }
}

#[derive(Default)]
pub struct Locks {
    held: Claims,
    wanted: Claims,
    queue: VecDeque<(Lock, Request)>,
}

impl Locks {
    pub fn try_take(&mut self, lock: Lock) -> bool {
        let is_free = !self.held.conflicts_with(lock) && !self.wanted.conflicts_with(lock);
        if is_free {
            self.held.add(lock);
        }
        is_free
    }

    pub fn enqueue(&mut self, lock: Lock, request: Request) {
        self.wanted.add(lock);
        self.queue.push_back((lock, request));
    }

    /// Returns the requests that get their lock now.
    pub fn give_back(&mut self, lock: Lock) -> Vec<Request> {
        self.held.remove(lock);
        self.wanted = Claims::default();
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
    pub fn force(&mut self) -> Option<Request> {
        let (lock, request) = self.queue.pop_front()?;
        self.wanted.remove(lock);
        self.held.add(lock);
        Some(request)
    }
}
