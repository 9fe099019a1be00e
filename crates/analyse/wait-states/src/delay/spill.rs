//! A stack of byte strings whose top, if it grows large, lies in a temporary file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub struct SpillFile {
    file: Option<File>,
    /// Where each string in the file ends.
    ends: Vec<u64>,
    held: Vec<Vec<u8>>,
    held_bytes: usize,
    limit: usize,
}

impl SpillFile {
    /// Holds up to `limit` bytes in memory.
    pub fn new(limit: usize) -> Self {
        Self { file: None, ends: Vec::new(), held: Vec::new(), held_bytes: 0, limit }
    }

    /// One that is all in `file`, where its strings have these `ends`.
    pub fn in_file(file: File, ends: Vec<u64>) -> Self {
        Self { file: Some(file), ends, ..Self::new(0) }
    }

    /// What [`Self::in_file`] takes in another process.
    pub fn into_ends(self) -> io::Result<Vec<u64>> {
        self.file.iter().try_for_each(File::sync_data).map(|()| self.ends)
    }

    pub fn len(&self) -> usize {
        self.ends.len() + self.held.len()
    }

    fn end(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.file.is_none() && self.held_bytes + bytes.len() <= self.limit {
            self.held_bytes += bytes.len();
            self.held.push(bytes.to_vec());
            return Ok(());
        }
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        file.write_all_at(bytes, self.end())?;
        self.ends.push(self.end() + bytes.len() as u64);
        self.file = Some(file);
        Ok(())
    }

    pub fn pop(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (Some(end), Some(file)) = (self.ends.pop(), &self.file) else { return Ok(self.held.pop()) };
        let mut bytes = vec![0; (end - self.end()) as usize];
        file.read_exact_at(&mut bytes, self.end())?;
        Ok(Some(bytes))
    }
}
