//! Growing a tree, in memory that follows its height.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rankscope_format::wire::{Wire, zigzag};

use super::{GROUP, GroupLocation, TreeRoot};
use crate::span::{ClassSum, ClassSums, Span};

/// A write of less, to a part of the file that has left the system's cache, has to read the rest first.
const DISK_PAGE: usize = 4096;

/// Hands out the room in a file that many trees share.
pub struct PageAllocator<'a> {
    file: &'a File,
    /// Where the room that is still free begins.
    pub end: u64,
    size: usize,
}

impl<'a> PageAllocator<'a> {
    pub fn new(file: &'a File, end: u64, size: usize) -> Self {
        Self { file, end, size }
    }
}

#[derive(Default)]
pub struct TreeWriter {
    levels: Vec<TreeLevel>,
}

#[derive(Default)]
struct TreeLevel {
    /// The open group.
    group: Vec<u8>,
    items: u32,
    /// The beginning of its last item, which the next is relative to.
    previous: i64,
    summary: GroupSummary,
    /// The closed groups that are not yet in the file, which has `room` for them at `offset`.
    page: Vec<u8>,
    offset: u64,
    room: usize,
}

#[derive(Default)]
struct GroupSummary {
    from: i64,
    to: i64,
    spans: u64,
    sums: ClassSums,
}

impl TreeWriter {
    #[inline]
    pub fn push(&mut self, span: &Span, pages: &mut PageAllocator) -> io::Result<()> {
        if self.levels.is_empty() {
            self.levels.push(TreeLevel::default());
        }
        let level = &mut self.levels[0];
        span.put(level.previous, &mut level.group);
        let Span { class, time, count, bytes, .. } = *span;
        level.count(span.from, span.to, span.spans(), &[ClassSum { class, time, count, bytes }]);
        let mut height = 0;
        while self.levels[height].items == GROUP {
            self.raise(height, pages)?;
            height += 1;
        }
        Ok(())
    }

    /// `None` if there are no spans.
    pub fn finish(mut self, pages: &mut PageAllocator) -> io::Result<Option<TreeRoot>> {
        let Some(top) = self.levels.len().checked_sub(1) else { return Ok(None) };
        // No level holds a full group, so the top one takes another node without overflowing.
        for height in 0..top {
            if self.levels[height].items > 0 {
                self.raise(height, pages)?;
            }
        }
        let place = self.levels[top].close(pages)?;
        self.levels.iter_mut().try_for_each(|level| level.flush(pages))?;
        Ok(Some(TreeRoot { level: top as u32, place, base: 0 }))
    }

    /// Closes a level's group, and adds its node to the level above.
    fn raise(&mut self, height: usize, pages: &mut PageAllocator) -> io::Result<()> {
        if self.levels.len() == height + 1 {
            self.levels.push(TreeLevel::default());
        }
        let [below, above] = self.levels.get_disjoint_mut([height, height + 1]).expect("both exist");
        let place = below.close(pages)?;
        let GroupSummary { from, to, spans, sums } = &mut below.summary;
        let head = [zigzag(*from - above.previous), (*to - *from) as u64, *spans];
        head.into_iter().chain([place.offset, place.len.into()]).for_each(|it| it.put(&mut above.group));
        // The sums go behind their size, so that a search can pass over them.
        sums.0.iter().for_each(|sum| sum.put(&mut below.group));
        (below.group.len() as u64).put(&mut above.group);
        above.group.append(&mut below.group);
        above.count(*from, *to, *spans, &sums.0);
        sums.0.clear();
        Ok(())
    }
}

impl TreeLevel {
    #[inline]
    fn count(&mut self, from: i64, to: i64, spans: u64, sums: &[ClassSum]) {
        let summary = &mut self.summary;
        (summary.from, summary.to, summary.spans) = match self.items {
            0 => (from, to, spans),
            _ => (summary.from.min(from), summary.to.max(to), summary.spans + spans),
        };
        sums.iter().for_each(|&sum| summary.sums.add(sum));
        self.previous = from;
        self.items += 1;
    }

    fn close(&mut self, pages: &mut PageAllocator) -> io::Result<GroupLocation> {
        if self.page.len() + self.group.len() > self.room {
            self.page.resize(self.room, 0);
            self.flush(pages)?;
            // Pages start small and double, as most trees and levels never fill one.
            self.room = (2 * self.room).min(pages.size).max(self.group.len());
            self.offset = pages.end;
            if self.room >= DISK_PAGE {
                self.room = self.room.next_multiple_of(DISK_PAGE);
                self.offset = self.offset.next_multiple_of(DISK_PAGE as u64);
            }
            pages.end = self.offset + self.room as u64;
            self.page.reserve_exact(self.room);
        }
        let place =
            GroupLocation { offset: self.offset + self.page.len() as u64, len: self.group.len() as u32 };
        self.page.append(&mut self.group);
        (self.items, self.previous) = (0, 0);
        Ok(place)
    }

    fn flush(&mut self, pages: &PageAllocator) -> io::Result<()> {
        pages.file.write_all_at(&self.page, self.offset)?;
        self.page.clear();
        Ok(())
    }
}
