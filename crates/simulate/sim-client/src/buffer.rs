//! Data on its way between ranks.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::{mem, slice};

use super::folding;
use super::process::{fail, this};
use rankscope_sim_protocol::heap::{BlockField, HeapBlock, SharedHeap};

/// Apart from the rest of the state, since a [`RmaHandler`](crate::RmaHandler) runs while that is locked.
static HEAP: Mutex<SharedHeap> = Mutex::new(SharedHeap::new());

/// Packed bytes in the shared memory.
#[derive(Debug, Default)]
pub struct SharedBuffer {
    block: HeapBlock,
    len: usize,
}

impl SharedBuffer {
    /// Its contents are whatever was there. An empty one is free, and needs no simulation.
    pub fn new(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let (memory, rank) = (this().memory, this().rank);
        let block = HEAP.lock().unwrap_or_else(PoisonError::into_inner).allocate(memory, rank, len as u64);
        let block = block.unwrap_or_else(|| {
            let size = memory.size() >> 20;
            fail(format_args!("no room for {len} bytes of data in the {size} MiB that the ranks share"))
        });
        Self { block, len }
    }

    /// Use this and [`Self::copy_to`] for contiguous data: they skip what lies in a shared allocation.
    pub fn copy_of(bytes: &[u8]) -> Self {
        let (mut buffer, mut is_hollow) = (Self::new(bytes.len()), !bytes.is_empty());
        folding::private_parts(bytes, |part| {
            is_hollow = false;
            buffer[part.clone()].copy_from_slice(&bytes[part]);
        });
        if is_hollow {
            buffer.block.field(this().memory, BlockField::IsHollow).store(1, Relaxed);
        }
        buffer
    }

    /// Copies as much as fits.
    pub fn copy_to(&self, target: &mut [u8]) {
        let len = self.len.min(target.len());
        if len > 0 && self.block.field(this().memory, BlockField::IsHollow).load(Relaxed) == 0 {
            copy_into(&self[..len], &mut target[..len]);
        }
    }

    /// Takes over a block that nobody else has.
    #[inline]
    pub(super) fn own(block: HeapBlock) -> Self {
        Self { block, len: block.len(this().memory) as usize }
    }

    #[inline]
    pub(super) fn into_block(mut self) -> HeapBlock {
        mem::take(&mut self.block)
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        if self.len == 0 { std::ptr::dangling_mut() } else { this().memory.at(self.block.0, self.len as u64) }
    }
}

/// Copies as much as fits, and skips what lies in a shared allocation on either side.
#[inline]
pub fn copy(source: &[u8], target: &mut [u8]) {
    let len = source.len().min(target.len());
    if folding::ZONE.contains(&source.as_ptr().addr()) {
        let mut parts = Vec::new();
        folding::private_parts(&source[..len], |part| parts.push(part));
        parts.into_iter().for_each(|part| copy_into(&source[part.clone()], &mut target[part]));
    } else {
        copy_into(&source[..len], &mut target[..len]);
    }
}

#[inline]
fn copy_into(source: &[u8], target: &mut [u8]) {
    folding::private_parts(target, |part| target[part.clone()].copy_from_slice(&source[part]));
}

impl Drop for SharedBuffer {
    #[inline]
    fn drop(&mut self) {
        if self.block != HeapBlock::EMPTY {
            self.block.free(this().memory);
        }
    }
}

impl Deref for SharedBuffer {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the block is in the mapping and is this buffer's alone.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl DerefMut for SharedBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}
