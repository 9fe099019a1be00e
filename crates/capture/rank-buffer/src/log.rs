//! The unsealed block of one kind.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU64, SharedBytes, fence};

/// Bytes that one writer appends to. Another process can copy them at any moment, also after its death.
#[cfg_attr(test, derive(Default))]
#[repr(C)]
pub struct UnsealedBlock<const CAPACITY: usize> {
    /// The block's sequence number, above its committed length: one store changes both.
    position: AtomicU64,
    /// The writer leaves committed bytes alone until the block is sealed.
    pub bytes: SharedBytes<CAPACITY>,
}

impl<const CAPACITY: usize> UnsealedBlock<CAPACITY> {
    /// Changes whenever something is committed or sealed.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }

    #[inline(always)]
    pub fn committed(&self) -> usize {
        self.position() as u32 as usize
    }

    /// Makes the first `len` bytes part of the block.
    #[inline(always)]
    pub fn commit(&self, len: usize) {
        self.position.store(self.position() >> 32 << 32 | len as u64, Release);
    }

    /// The block's sequence number and committed bytes.
    pub(crate) fn copy(&self) -> (u32, Vec<u8>) {
        loop {
            let position = self.position.load(Acquire);
            // Committed bytes change only after a seal, which the check below notices.
            let copy = self.bytes.first(position as u32 as usize);
            fence(Acquire);
            if self.position() >> 32 == position >> 32 {
                return ((position >> 32) as u32, copy);
            }
        }
    }

    /// Starts the next block, once this one is in the file.
    pub(crate) fn sealed(&self) {
        self.position.store(((self.position() >> 32) + 1) << 32, Release);
        fence(Release);
    }
}

/// Whole blocks that precede the unsealed one of the timeline and are not in the file. They are replaced all at once.
#[cfg_attr(test, derive(Default))]
#[repr(C)]
pub struct HeldBlocks {
    /// Its lowest bit says which of the two is current.
    replacements: AtomicU64,
    versions: [UnsealedBlock<{ HeldBlocks::CAPACITY }>; 2],
}

impl HeldBlocks {
    pub const CAPACITY: usize = 4 << 20;

    /// # Safety
    /// Only the one that writes the rank's file may call this.
    pub(crate) unsafe fn replace(&self, blocks: &[u8]) {
        let next = self.replacements.load(Relaxed) + 1;
        let version = &self.versions[next as usize % 2];
        version.sealed();
        // SAFETY: there is one writer, and whoever still copies this version notices the seal.
        unsafe { version.bytes.overwrite(blocks) };
        version.commit(blocks.len());
        self.replacements.store(next, Release);
    }

    pub(crate) fn copy(&self) -> Vec<u8> {
        loop {
            let replacements = self.replacements.load(Acquire);
            let (_, blocks) = self.versions[replacements as usize % 2].copy();
            if self.replacements.load(Acquire) == replacements {
                return blocks;
            }
        }
    }

    /// The unsealed block, and the blocks that were held before it at that moment.
    pub(crate) fn copy_with<const N: usize>(&self, unsealed: &UnsealedBlock<N>) -> ((u32, Vec<u8>), Vec<u8>) {
        loop {
            let (block, held) = (unsealed.copy(), self.copy());
            if held.is_empty() || (unsealed.position() >> 32) as u32 == block.0 {
                return (block, held);
            }
        }
    }
}
