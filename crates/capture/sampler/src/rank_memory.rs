//! Reading a rank's memory.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use rankscope_stacks::python::ProcessMemory;

/// What one system call reads. It divides a page, so it is mapped whole or not at all.
const CHUNK: usize = 2048;
const KEPT_CHUNKS: usize = 16;

/// The words that one sample needs mostly lie together, so the latest chunks are kept until [`Self::forget`].
pub struct RankMemory {
    file: Option<File>,
    chunks: RefCell<Vec<(usize, [u8; CHUNK])>>,
}

impl RankMemory {
    pub fn new(file: Option<File>) -> Self {
        Self { file, chunks: RefCell::default() }
    }

    pub fn forget(&self) {
        self.chunks.borrow_mut().clear();
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address as usize).map(u64::from_ne_bytes)
    }
}

impl ProcessMemory for RankMemory {
    fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        let (file, start) = (self.file.as_ref()?, address - address % CHUNK);
        let part = address - start..address - start + into.len();
        if part.end > CHUNK {
            return file.read_exact_at(into, address as u64).ok();
        }
        let mut chunks = self.chunks.borrow_mut();
        if !chunks.iter().any(|chunk| chunk.0 == start) {
            let mut bytes = [0; CHUNK];
            file.read_exact_at(&mut bytes, start as u64).ok()?;
            chunks.truncate(KEPT_CHUNKS - 1);
            chunks.push((start, bytes));
        }
        chunks.iter().find(|chunk| chunk.0 == start).map(|chunk| into.copy_from_slice(&chunk.1[part]))
    }
}
