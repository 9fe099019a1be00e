//! Puts more lines in the order of their times than memory holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How much of each batch is in memory while they are merged.
const WINDOW: usize = 16 << 10;

/// Lines with the same time keep their order.
pub struct Sorter {
    text: Vec<u8>,
    lines: Vec<(u64, Range<usize>)>,
    batch_bytes: usize,
    /// Sorted batches, in which each line follows its time.
    spill: File,
    batches: Vec<Range<u64>>,
}

struct Batch<'a>(&'a File, Range<u64>);

impl Read for Batch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min((self.1.end - self.1.start) as usize);
        self.0.read_at(&mut buffer[..wanted], self.1.start).inspect(|&read| self.1.start += read as u64)
    }
}

impl Sorter {
    pub fn new(folder: &Path, batch_bytes: usize) -> io::Result<Self> {
        let (text, lines, batches) = Default::default();
        Ok(Self { text, lines, batch_bytes, spill: tempfile::tempfile_in(folder)?, batches })
    }

    /// `line` has no line break.
    pub fn add(&mut self, time: u64, line: fmt::Arguments) -> io::Result<()> {
        let start = self.text.len();
        writeln!(self.text, "{line}")?;
        self.lines.push((time, start..self.text.len()));
        if self.text.len() >= self.batch_bytes { self.seal() } else { Ok(()) }
    }

    fn seal(&mut self) -> io::Result<()> {
        self.lines.sort_by_key(|&(time, _)| time);
        let mut out = BufWriter::with_capacity(1 << 16, &self.spill);
        let start = out.stream_position()?;
        for (time, line) in self.lines.drain(..) {
            out.write_all(&time.to_le_bytes())?;
            out.write_all(&self.text[line])?;
        }
        self.batches.push(start..out.stream_position()?);
        self.text.clear();
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write, mut progress: impl FnMut(f64)) -> io::Result<()> {
        self.seal()?;
        let total = self.batches.last().map_or(0, |batch| batch.end);
        let open = |range| BufReader::with_capacity(WINDOW, Batch(&self.spill, range));
        let mut batches: Vec<_> = self.batches.into_iter().map(open).collect();
        let mut next = BinaryHeap::new();
        for (index, batch) in batches.iter_mut().enumerate() {
            next.extend(time(batch)?.map(|time| Reverse((time, index))));
        }
        let (mut line, mut done, mut told) = (Vec::new(), 0, 0);
        while let Some(Reverse((_, index))) = next.pop() {
            line.clear();
            done += size_of::<u64>() + batches[index].read_until(b'\n', &mut line)?;
            out.write_all(&line)?;
            next.extend(time(&mut batches[index])?.map(|time| Reverse((time, index))));
            if done - told >= self.batch_bytes {
                told = done;
                progress(done as f64 / total as f64);
            }
        }
        Ok(())
    }
}

fn time(batch: &mut impl BufRead) -> io::Result<Option<u64>> {
    if batch.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut bytes = [0; 8];
    batch.read_exact(&mut bytes).map(|()| Some(u64::from_le_bytes(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_batches_merge_into_a_stable_order() {
        let mut sorter = Sorter::new(&std::env::temp_dir(), 100).unwrap();
        let mut lines: Vec<(u64, u64)> = (0..1000).map(|number| (number * 7919 % 13, number)).collect();
        lines.iter().for_each(|(time, number)| sorter.add(*time, format_args!("{number}")).unwrap());
        let mut out = Vec::new();
        sorter.finish(&mut out, |_| {}).unwrap();
        lines.sort_unstable();
        let expected: String = lines.iter().map(|(_, number)| format!("{number}\n")).collect();
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
