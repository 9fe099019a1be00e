//! Memory that has one address in all ranks.

use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::process::this;
use super::startup::start;
use rankscope_sim_protocol::heap::{carve, release_pages};
use rankscope_sim_protocol::memory::{ADDRESS, LARGEST, PAGE};

/// Zeroed memory, aligned to a page, that has this address in every rank: for shared windows and shared
/// file pointers. `None` if there is not that much.
pub fn allocate_shared(len: usize) -> Option<NonNull<u8>> {
    carve_shared(len.max(1).checked_next_multiple_of(PAGE as usize)?, PAGE as usize)
}

/// Frees what [`allocate_shared`] gave to any rank.
///
/// # Safety
/// `len` is as it was then, and no rank uses or frees the memory again.
pub unsafe fn free_shared(memory: NonNull<u8>, len: usize) {
    let len = (len.max(1) as u64).next_multiple_of(PAGE);
    release_pages(this().memory, (memory.addr().get() - ADDRESS) as u64, len);
}

/// The same, never to be freed. `alignment` is a power of two. It does not call `malloc`.
pub fn carve_shared(len: usize, alignment: usize) -> Option<NonNull<u8>> {
    start();
    let offset = carve(this().memory, len as u64, alignment.max(64) as u64)?;
    NonNull::new(this().memory.at(offset, len as u64))
}

/// Whether an address is in the memory that the ranks share.
#[inline]
pub fn is_shared(address: usize) -> bool {
    address.wrapping_sub(ADDRESS) < LARGEST as usize
}

/// The piece of shared memory with this name and size, which is zeroed and aligned to a page if it has a page
/// or more. The first rank to ask makes it. The search is linear, so keep the result.
pub fn named(name: &[u8], len: usize) -> Option<NonNull<u8>> {
    /// An entry has the next one's offset, its piece's offset and size, its name's length, and then the name.
    const WORDS: u64 = 4;
    start();
    let (memory, len) = (this().memory, len as u64);
    let first = &memory.header().names;
    let mut entry = first.load(Acquire);
    while entry != 0 {
        let [next, piece, size, name_len] =
            [0, 1, 2, 3].map(|it| memory.words(entry, WORDS)[it].load(Relaxed));
        // SAFETY: the name is in the mapping, and never changes once its entry is in the list.
        let found =
            unsafe { slice::from_raw_parts(memory.at(entry + 8 * WORDS, name_len), name_len as usize) };
        if size == len && found == name {
            return NonNull::new(memory.at(piece, len));
        }
        entry = next;
    }
    let entry = carve(memory, 8 * WORDS + name.len() as u64, 64)?;
    let piece = carve(memory, len, if len >= PAGE { PAGE } else { 64 })?;
    let words = [first.load(Relaxed), piece, len, name.len() as u64];
    memory.words(entry, WORDS).iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
    // SAFETY: the room has just been carved, so nobody else has it.
    unsafe { memory.at(entry + 8 * WORDS, name.len() as u64).copy_from(name.as_ptr(), name.len()) };
    first.store(entry, Release);
    NonNull::new(memory.at(piece, len))
}
