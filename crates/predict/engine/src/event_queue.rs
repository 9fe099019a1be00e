//! Things that are due at known moments.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::Picos;

/// What is due at the same moment comes in the order of its adding. That breaks ties the same way in
/// every run, and keeps the operations of one actor in order.
pub struct EventQueue<T> {
    entries: BinaryHeap<QueuedEvent<T>>,
    added: u64,
}

struct QueuedEvent<T> {
    /// The moment in the high half, and the number of the adding in the low one.
    key: Reverse<u128>,
    value: T,
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self { entries: BinaryHeap::new(), added: 0 }
    }
}

impl<T> EventQueue<T> {
    #[inline]
    pub fn add(&mut self, due: Picos, value: T) {
        self.added += 1;
        self.entries
            .push(QueuedEvent { key: Reverse(u128::from(due.0) << 64 | u128::from(self.added)), value });
    }

    #[inline]
    pub fn next_due(&self) -> Option<Picos> {
        self.entries.peek().map(|entry| Picos((entry.key.0 >> 64) as u64))
    }

    #[inline]
    pub fn take_due(&mut self, now: Picos) -> Option<T> {
        self.next_due().filter(|&due| due <= now).and_then(|_| self.entries.pop()).map(|entry| entry.value)
    }
}

/// The earlier of two moments that may never come.
#[inline]
pub fn earlier(one: Option<Picos>, other: Option<Picos>) -> Option<Picos> {
    one.zip(other).map(|(one, other)| one.min(other)).or(one).or(other)
}

impl<T> Ord for QueuedEvent<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl<T> PartialOrd for QueuedEvent<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for QueuedEvent<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for QueuedEvent<T> {}
