//! The memory that a rank writes while its flush daemon reads. `tests/weak_memory.rs` puts loom's in its place.

use std::cell::UnsafeCell;
pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};

/// Bytes with one writer. A reader may find them half written, and must learn that from an atomic.
#[repr(transparent)]
pub struct SharedBytes<const CAPACITY: usize>(UnsafeCell<[u8; CAPACITY]>);

// SAFETY: there is one writer, and readers throw away whatever may have been overwritten while they read.
unsafe impl<const CAPACITY: usize> Sync for SharedBytes<CAPACITY> {}

impl<const CAPACITY: usize> SharedBytes<CAPACITY> {
    /// # Safety
    /// Only the one writer may call this, and hold the result.
    #[expect(clippy::mut_from_ref, reason = "the cell is in shared memory, which no process owns")]
    pub unsafe fn buffer(&self) -> &mut [u8; CAPACITY] {
        // SAFETY: the caller promises that this is the only such reference.
        unsafe { &mut *self.0.get() }
    }

    /// # Safety
    /// As for [`Self::buffer`].
    pub(crate) unsafe fn overwrite(&self, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        (unsafe { self.buffer() })[..bytes.len()].copy_from_slice(bytes);
    }

    pub(crate) fn first(&self, len: usize) -> Vec<u8> {
        let mut copy = vec![0; len.min(CAPACITY)];
        // SAFETY: both ranges are in bounds and apart.
        unsafe { copy.as_mut_ptr().copy_from_nonoverlapping(self.0.get().cast(), copy.len()) };
        copy
    }
}

#[cfg(test)]
impl<const CAPACITY: usize> Default for SharedBytes<CAPACITY> {
    fn default() -> Self {
        Self(UnsafeCell::new([0; CAPACITY]))
    }
}
