//! Puts more items in the order of their times than memory holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rankscope_format::wire::{Cursor, Wire};

/// How much of each batch is in memory while they are merged.
const WINDOW: u64 = 16 << 10;
/// No item takes more bytes, with its time.
const LONGEST: usize = 128;

/// Items with the same time keep their order.
pub struct ExternalSorter<T> {
    items: Vec<(u64, T)>,
    batch_len: usize,
    /// Sorted batches, in which each item follows the time since the one before.
    spill: File,
    batches: Vec<Range<u64>>,
}

impl<T: Wire> ExternalSorter<T> {
    pub fn new(folder: &Path, batch_len: usize) -> io::Result<Self> {
        Ok(Self { items: Vec::new(), batch_len, spill: tempfile::tempfile_in(folder)?, batches: Vec::new() })
    }

    pub fn add(&mut self, time: u64, item: T) -> io::Result<()> {
        self.items.push((time, item));
        if self.items.len() >= self.batch_len { self.seal() } else { Ok(()) }
    }

    fn seal(&mut self) -> io::Result<()> {
        self.items.sort_by_key(|&(time, _)| time);
        let (mut bytes, mut previous) = (Vec::new(), 0);
        for (time, item) in self.items.drain(..) {
            (time - std::mem::replace(&mut previous, time)).put(&mut bytes);
            item.put(&mut bytes);
        }
        let start = self.batches.last().map_or(0, |batch| batch.end);
        self.batches.push(start..start + bytes.len() as u64);
        self.spill.write_all_at(&bytes, start)
    }

    pub fn finish(
        mut self,
        mut take: impl FnMut(u64, T) -> io::Result<()>,
        mut progress: impl FnMut(f64),
    ) -> io::Result<()> {
        self.seal()?;
        let open = |unread| SortedBatch { spill: &self.spill, unread, window: Vec::new(), at: 0 };
        let mut batches: Vec<_> = self.batches.into_iter().map(open).collect();
        let mut next = BinaryHeap::new();
        for (index, batch) in batches.iter_mut().enumerate() {
            next.extend(batch.next::<u64>()?.map(|time| Reverse((time, index))));
        }
        loop {
            progress(1.0 - next.len() as f64 / batches.len() as f64);
            loop {
                let Some(mut first) = next.peek_mut() else { return Ok(()) };
                let Reverse((time, index)) = &mut *first;
                take(*time, batches[*index].next()?.ok_or(io::ErrorKind::UnexpectedEof)?)?;
                let Some(step) = batches[*index].next::<u64>()? else {
                    PeekMut::pop(first);
                    break;
                };
                *time += step;
            }
        }
    }
}

struct SortedBatch<'a> {
    spill: &'a File,
    unread: Range<u64>,
    window: Vec<u8>,
    /// In the window.
    at: usize,
}

impl SortedBatch<'_> {
    #[inline]
    fn next<T: Wire>(&mut self) -> io::Result<Option<T>> {
        if self.window.len() - self.at < LONGEST && !self.unread.is_empty() {
            self.read_on()?;
        }
        let mut input = Cursor(&self.window[self.at..]);
        let value = (!input.is_empty()).then(|| T::take(&mut input)).transpose();
        self.at = self.window.len() - input.0.len();
        value.map_err(|cause| io::Error::other(cause.0))
    }

    fn read_on(&mut self) -> io::Result<()> {
        self.window.drain(..std::mem::take(&mut self.at));
        let (kept, more) = (self.window.len(), WINDOW.min(self.unread.end - self.unread.start));
        self.window.resize(kept + more as usize, 0);
        self.spill.read_exact_at(&mut self.window[kept..], self.unread.start)?;
        self.unread.start += more;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_batches_merge_into_a_stable_order() {
        // The first leaves a last batch that is empty; the second has batches of several windows.
        for batch_len in [100, 17_000] {
            let mut sorter = ExternalSorter::new(&std::env::temp_dir(), batch_len).unwrap();
            let mut items: Vec<(u64, u64)> = (0..40_000).map(|number| (number * 7919 % 13, number)).collect();
            items.iter().for_each(|&(time, number)| sorter.add(time, number).unwrap());
            let mut sorted = Vec::new();
            let take = |time, number| {
                sorted.push((time, number));
                Ok(())
            };
            sorter.finish(take, |_| {}).unwrap();
            items.sort_unstable();
            assert_eq!(sorted, items);
        }
    }
}
