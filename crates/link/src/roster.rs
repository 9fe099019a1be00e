//! The list of the blocks that the members have given to one collective.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::WorldRank;
use crate::heap::{Block, Heap};
use crate::memory::Memory;

/// The simulator fills it, and the members read it. An intercommunicator's second group follows its first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roster(pub Block);

/// The words before the list.
#[derive(Clone, Copy)]
pub(crate) enum Field {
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

const FIELDS: usize = Field::Digest as usize + 1;

impl Roster {
    pub fn new(memory: Memory, heap: &mut Heap, owner: WorldRank, members: u32) -> Option<Self> {
        let block = heap.allocate(memory, owner, 8 * (FIELDS as u64 + u64::from(members)))?;
        block.words(memory).iter().for_each(|word| word.store(0, Relaxed));
        Some(Self(block))
    }

    pub fn set(self, memory: Memory, seat: u32, contribution: Block) {
        self.0.words(memory)[FIELDS + seat as usize].store(contribution.0, Relaxed);
    }

    #[inline]
    pub(crate) fn get(self, memory: Memory, seat: u32) -> Block {
        Block(self.0.words(memory)[FIELDS + seat as usize].load(Relaxed))
    }

    pub(crate) fn field(self, memory: Memory, field: Field) -> &'static AtomicU64 {
        &self.0.words(memory)[field as usize]
    }

    /// Frees it and all that it lists.
    pub fn free(self, memory: Memory) {
        for word in &self.0.words(memory)[Field::Digest as usize..] {
            Block(word.load(Relaxed)).free(memory);
        }
        self.0.free(memory);
    }
}
