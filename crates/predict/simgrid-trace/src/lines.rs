//! The lines of a file, read a buffer at a time with the file closed in between.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::{Error, MAX_LINE_BYTES};

pub struct LineReader {
    path: Arc<Path>,
    source: LineSource,
    buffer: Vec<u8>,
    /// Where the next line begins in `buffer`.
    at: usize,
    /// The last line ended with a carriage return, so a line feed now is part of its end.
    is_after_return: bool,
    number: u64,
}

enum LineSource {
    File {
        offset: u64,
        step: usize,
    },
    /// Pieces of a shared file, then a last piece that is in memory.
    Pieces {
        file: Option<Arc<File>>,
        pieces: std::vec::IntoIter<Range<u64>>,
        tail: Vec<u8>,
    },
    Drained,
}

impl LineReader {
    pub fn of_file(path: Arc<Path>, step: usize) -> Self {
        Self::new(path, LineSource::File { offset: 0, step })
    }

    /// `path` is only for messages.
    pub fn of_pieces(
        path: Arc<Path>,
        file: Option<Arc<File>>,
        pieces: Vec<Range<u64>>,
        tail: Vec<u8>,
    ) -> Self {
        Self::new(path, LineSource::Pieces { file, pieces: pieces.into_iter(), tail })
    }

    fn new(path: Arc<Path>, source: LineSource) -> Self {
        Self { path, source, buffer: Vec::new(), at: 0, is_after_return: false, number: 0 }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Of the line last given, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn text(&self, line: Range<usize>) -> &[u8] {
        &self.buffer[line]
    }

    /// Moves to the next line, whose [`text`](Self::text) lasts until the next move.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Range<usize>>, Error> {
        let mut searched = 0;
        loop {
            let start = self.at;
            if let Some(length) = memchr::memchr2(b'\n', b'\r', &self.buffer[start + searched..]) {
                let end = start + searched + length;
                let is_return = self.buffer[end] == b'\r';
                self.at = end + 1;
                if std::mem::replace(&mut self.is_after_return, is_return) && !is_return && end == start {
                    continue;
                }
                self.number += 1;
                return Ok(Some(start..end));
            }
            searched = self.buffer.len() - start;
            if !self.refill()? {
                if self.buffer.is_empty() {
                    self.buffer = Vec::new();
                    return Ok(None);
                }
                self.buffer.push(b'\n');
            }
        }
    }

    /// Drops the lines that were given and adds text. Returns whether there may have been any.
    #[cold]
    fn refill(&mut self) -> Result<bool, Error> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        if self.buffer.len() > MAX_LINE_BYTES {
            let cause = format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Error::new(&self.path, Some(self.number + 1), cause));
        }
        self.read().map_err(|cause| Error::new(&self.path, None, cause))
    }

    fn read(&mut self) -> io::Result<bool> {
        let held = self.buffer.len();
        match &mut self.source {
            LineSource::Drained => return Ok(false),
            LineSource::File { offset, step } => {
                // A long line takes few reads.
                let wanted = if held > *step / 2 { held.max(*step) } else { *step - held };
                let mut file = File::open(&self.path)?;
                let left = file.metadata()?.len().saturating_sub(*offset);
                self.buffer.reserve_exact(left.min(wanted as u64) as usize + 1);
                if *offset > 0 {
                    file.seek(SeekFrom::Start(*offset))?;
                }
                let count = file.take(left.min(wanted as u64)).read_to_end(&mut self.buffer)?;
                if *offset == 0 {
                    self.drop_byte_order_mark()?;
                }
                match &mut self.source {
                    LineSource::File { offset, .. } if count == wanted => *offset += count as u64,
                    source => *source = LineSource::Drained,
                }
            }
            LineSource::Pieces { file, pieces, tail } => match pieces.next().zip(file.as_ref()) {
                Some((piece, file)) => {
                    self.buffer.resize(held + (piece.end - piece.start) as usize, 0);
                    file.read_exact_at(&mut self.buffer[held..], piece.start)?;
                }
                // Pieces are whole lines, so nothing is held.
                None => {
                    self.buffer = std::mem::take(tail);
                    self.source = LineSource::Drained;
                }
            },
        }
        Ok(true)
    }

    fn drop_byte_order_mark(&mut self) -> io::Result<()> {
        match encoding_rs::Encoding::for_bom(&self.buffer) {
            Some((encoding, length)) if encoding == encoding_rs::UTF_8 => drop(self.buffer.drain(..length)),
            Some(_) => return Err(io::Error::other("the file is in UTF-16; save it as UTF-8")),
            None => {}
        }
        Ok(())
    }
}
