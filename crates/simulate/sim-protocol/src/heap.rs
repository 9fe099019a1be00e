//! Blocks of the shared memory.
//!
//! Anyone may free a block, and it goes back to the process that first had it. So a rank keeps using the
//! same few pages, and those that read its messages take a page fault on each only once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{PAGE, SharedMemory};
use rankscope_format::WorldRank;

/// The room before a block's data, and the alignment of both.
const HEAD: u64 = 64;
/// A block at least this large gives its pages back when it is freed.
const HUGE: u64 = 32 << 20;

/// The offset of a block's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapBlock(pub u64);

/// The words before a block's data.
#[derive(Clone, Copy)]
pub enum BlockField {
    NextFree,
    Owner,
    Len,
    /// Its bytes were not copied in, as they mean nothing.
    IsHollow,
}

impl HeapBlock {
    /// It has no bytes and takes no room.
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn field(self, memory: SharedMemory, field: BlockField) -> &'static AtomicU64 {
        &memory.words(self.0.wrapping_sub(HEAD), 4)[field as usize]
    }

    #[inline]
    pub fn len(self, memory: SharedMemory) -> u64 {
        if self == Self::EMPTY { 0 } else { self.field(memory, BlockField::Len).load(Relaxed) }
    }

    pub fn words(self, memory: SharedMemory) -> &'static [AtomicU64] {
        memory.words(self.0, self.len(memory) / 8)
    }

    #[inline]
    pub fn free(self, memory: SharedMemory) {
        if self == Self::EMPTY {
            return;
        }
        if self.len(memory) >= HUGE {
            release_pages(memory, self.0, self.len(memory));
        }
        let list = &memory.slot(WorldRank(self.field(memory, BlockField::Owner).load(Relaxed) as u32)).freed;
        list.push(self.0, self.field(memory, BlockField::NextFree));
    }
}

/// Gives the whole pages within a range back to the system. They read as zeros afterwards.
pub fn release_pages(memory: SharedMemory, offset: u64, len: u64) {
    let start = offset.next_multiple_of(PAGE);
    let len = ((offset + len) / PAGE * PAGE).saturating_sub(start);
    // SAFETY: the range is in the mapping, and its owner is done with it.
    unsafe { libc::madvise(memory.at(start, len).cast(), len as usize, libc::MADV_REMOVE) };
}

/// Takes zeroed room for good. `alignment` is a multiple of 64.
pub fn carve(memory: SharedMemory, len: u64, alignment: u64) -> Option<u64> {
    let end = |top: u64| top.next_multiple_of(alignment).checked_add(len.checked_next_multiple_of(HEAD)?);
    let top = &memory.header().top;
    let before = top.fetch_update(Relaxed, Relaxed, |top| end(top).filter(|&end| end <= memory.size()));
    Some(before.ok()?.next_multiple_of(alignment))
}

/// The number of a size class and its size. There are four for each doubling.
fn class(len: u64) -> (usize, u64) {
    let units = len.div_ceil(HEAD);
    let shift = (units - 1).max(4).ilog2() - 2;
    let steps = units.div_ceil(1 << shift);
    ((4 * u64::from(shift) + steps) as usize, (steps << shift) * HEAD)
}

/// One process's free blocks.
pub struct SharedHeap {
    /// The first block of each class.
    free: [HeapBlock; 140],
}

impl SharedHeap {
    pub const fn new() -> Self {
        Self { free: [HeapBlock::EMPTY; 140] }
    }

    /// A block with any contents. `owner` is this process's slot. `None` if the memory is used up.
    pub fn allocate(&mut self, memory: SharedMemory, owner: WorldRank, len: u64) -> Option<HeapBlock> {
        if len == 0 || len > memory.size() {
            return (len == 0).then_some(HeapBlock::EMPTY);
        }
        let (number, room) = class(len);
        if self.free[number] == HeapBlock::EMPTY {
            self.take_back(memory, owner);
        }
        let mut block = self.free[number];
        if block == HeapBlock::EMPTY {
            block = HeapBlock(carve(memory, HEAD + room, HEAD)? + HEAD);
            block.field(memory, BlockField::Owner).store(owner.0.into(), Relaxed);
        } else {
            self.free[number] = HeapBlock(block.field(memory, BlockField::NextFree).load(Relaxed));
        }
        block.field(memory, BlockField::Len).store(len, Relaxed);
        block.field(memory, BlockField::IsHollow).store(0, Relaxed);
        Some(block)
    }

    fn take_back(&mut self, memory: SharedMemory, owner: WorldRank) {
        let mut block = HeapBlock(memory.slot(owner).freed.take_all());
        while block != HeapBlock::EMPTY {
            let first = std::mem::replace(&mut self.free[class(block.len(memory)).0], block);
            let link = block.field(memory, BlockField::NextFree);
            block = HeapBlock(link.load(Relaxed));
            link.store(first.0, Relaxed);
        }
    }
}

impl Default for SharedHeap {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::LARGEST;

    #[test]
    fn a_class_holds_its_sizes_and_wastes_a_quarter_at_most() {
        let mut sizes = std::collections::HashMap::new();
        for len in (1..20_000).chain((15..=40).flat_map(|bits| [(1 << bits) - 1, 1 << bits, 3 << (bits - 2)]))
        {
            let (number, room) = class(len);
            assert!(len <= room && room < len + len / 4 + HEAD, "{len}");
            assert_eq!(*sizes.entry(number).or_insert(room), room);
        }
        assert!(class(LARGEST).0 < SharedHeap::new().free.len());
    }

    #[test]
    fn a_freed_block_goes_back_to_its_owner_alone() {
        let (memory, ..) = SharedMemory::create(2, 1 << 30).unwrap();
        let (mut first, mut second) = (SharedHeap::new(), SharedHeap::new());
        let block = first.allocate(memory, WorldRank(0), 1000).unwrap();
        block.free(memory);
        assert_ne!(second.allocate(memory, WorldRank(1), 1000), Some(block));
        assert_eq!(first.allocate(memory, WorldRank(0), 990), Some(block));
        assert_eq!(first.allocate(memory, WorldRank(0), 1 << 30), None);
    }
}
