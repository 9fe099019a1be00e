//! The three ways in which data passes between the processes of a simulation: a wake signal, the queue of commands, and
//! the lists of freed blocks.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::sync::{AtomicU32, AtomicU64, sleep_while, wake_one};

/// A futex that wakes one sleeper. A notification that comes before the sleep is kept.
#[derive(Default)]
#[repr(transparent)]
pub struct WakeSignal(pub(crate) AtomicU32);

impl WakeSignal {
    const QUIET: u32 = 0;
    const NOTIFIED: u32 = 1;
    const AWAITED: u32 = 2;

    pub fn notify(&self) {
        if self.0.swap(Self::NOTIFIED, AcqRel) == Self::AWAITED {
            wake_one(&self.0);
        }
    }

    /// Whether a notification is pending.
    pub fn is_notified(&self) -> bool {
        self.0.load(Acquire) == Self::NOTIFIED
    }

    /// Whether it was notified. It may give up early, on a signal.
    pub fn wait(&self, patience: Option<Duration>) -> bool {
        if self.0.compare_exchange(Self::QUIET, Self::AWAITED, AcqRel, Acquire).is_ok() {
            sleep_while(&self.0, Self::AWAITED, patience);
        }
        self.0.swap(Self::QUIET, AcqRel) == Self::NOTIFIED
    }
}

/// Words that whoever has the turn appends to. Another process may read them at any moment.
#[derive(Clone, Copy)]
pub struct WordQueue<'a> {
    pub len: &'a AtomicU64,
    pub words: &'a [AtomicU64],
}

impl WordQueue<'_> {
    #[inline]
    pub fn committed(self) -> usize {
        (self.len.load(Acquire) as usize).min(self.words.len())
    }

    #[inline]
    pub fn post(self, words: &[u64]) {
        let len = self.committed();
        let room = self.words.get(len..len + words.len());
        let room = room.expect("one MPI call names millions of requests or peers");
        room.iter().zip(words).for_each(|(place, &word)| place.store(word, Relaxed));
        self.len.store((len + words.len()) as u64, Release);
    }

    /// Copies what it holds beyond its first `skipped` words onto the end of `words`. Returns its length.
    #[inline]
    pub fn peek(self, skipped: usize, words: &mut Vec<u64>) -> usize {
        let posted = &self.words[..self.committed()];
        words.extend(posted.iter().skip(skipped).map(|word| word.load(Relaxed)));
        posted.len()
    }
}

/// A stack of blocks, which any process pushes to and one empties. 0 ends it.
#[derive(Default)]
#[repr(transparent)]
pub struct FreedBlocks(AtomicU64);

impl FreedBlocks {
    /// `link` is the block's word for the next one.
    #[inline]
    pub fn push(&self, block: u64, link: &AtomicU64) {
        let _ = self.0.fetch_update(Release, Relaxed, |next| {
            link.store(next, Relaxed);
            Some(block)
        });
    }

    pub fn take_all(&self) -> u64 {
        self.0.swap(0, Acquire)
    }
}
