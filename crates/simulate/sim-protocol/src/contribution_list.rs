//! The list of the blocks that the members have given to one collective.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::heap::{HeapBlock, SharedHeap};
use crate::memory::SharedMemory;
use rankscope_format::WorldRank;

/// The simulator fills it, and the members read it. An intercommunicator's second group follows its first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContributionList(pub HeapBlock);

/// The words before the list.
#[derive(Clone, Copy)]
pub enum ListField {
    /// Held by the member that is reducing or digesting.
    Lock,
    /// How many contributions of the first group have been combined with those before them.
    ReducedFirst,
    ReducedSecond,
    IsTransposed,
    HasDigest,
    /// The first word that holds a block.
    Digest,
}

const FIELDS: usize = ListField::Digest as usize + 1;

impl ContributionList {
    pub fn new(memory: SharedMemory, heap: &mut SharedHeap, owner: WorldRank, members: u32) -> Option<Self> {
        let block = heap.allocate(memory, owner, 8 * (FIELDS as u64 + u64::from(members)))?;
        block.words(memory).iter().for_each(|word| word.store(0, Relaxed));
        Some(Self(block))
    }

    pub fn set(self, memory: SharedMemory, seat: u32, contribution: HeapBlock) {
        self.0.words(memory)[FIELDS + seat as usize].store(contribution.0, Relaxed);
    }

    #[inline]
    pub fn get(self, memory: SharedMemory, seat: u32) -> HeapBlock {
        HeapBlock(self.0.words(memory)[FIELDS + seat as usize].load(Relaxed))
    }

    pub fn field(self, memory: SharedMemory, field: ListField) -> &'static AtomicU64 {
        &self.0.words(memory)[field as usize]
    }

    /// Frees it and all that it lists.
    pub fn free(self, memory: SharedMemory) {
        for word in &self.0.words(memory)[ListField::Digest as usize..] {
            HeapBlock(word.load(Relaxed)).free(memory);
        }
        self.0.free(memory);
    }
}
