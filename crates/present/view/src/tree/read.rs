//! Searching a tree.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use rankscope_format::wire::{Cursor, Malformed, Wire};

use super::{GroupLocation, TreeRoot};
use crate::span::{ClassSum, ClassSums, Span, take_extent};

/// The least that is read at once, as the groups that follow one are usually wanted next; and the same when a
/// walk runs off the end of an earlier read.
const READ_AHEAD: usize = 1024;
const READ_ON: usize = 8192;
const READS_KEPT: usize = 24;
/// Far above any real group and tree; they bound what a damaged file can ask for.
const LARGEST_GROUP: u32 = 1 << 26;
const HIGHEST_LEVEL: u32 = 20;

/// What a walk finds.
pub enum WalkItem<'a> {
    /// It overlaps the range, or touches its beginning.
    Span(&'a Span),
    /// Spans that all lie within the range.
    Node { from: i64, to: i64, spans: u64, sums: NodeSums<'a> },
}

pub struct NodeSums<'a>(Cursor<'a>);

impl Iterator for NodeSums<'_> {
    type Item = ClassSum;

    #[inline]
    fn next(&mut self) -> Option<ClassSum> {
        ClassSum::take(&mut self.0).ok()
    }
}

pub struct TreeReader<'a> {
    file: &'a File,
    root: TreeRoot,
    /// Parts of the file by their offset, the latest used first.
    recent: VecDeque<(u64, Rc<Vec<u8>>)>,
}

impl<'a> TreeReader<'a> {
    pub fn new(file: &'a File, root: TreeRoot) -> Self {
        Self { file, root, recent: VecDeque::new() }
    }

    /// Goes through a range in order. `take` says of a node whether that will do, or what it holds is wanted.
    pub fn walk(&mut self, from: i64, to: i64, take: &mut impl FnMut(WalkItem) -> bool) -> io::Result<()> {
        self.descend(self.root.level, self.root.place, &(from..to), take)
    }

    /// The exact sums of a range.
    pub fn sums(&mut self, from: i64, to: i64) -> io::Result<ClassSums> {
        let mut total = ClassSums::default();
        self.walk(from, to, &mut |piece| {
            match piece {
                WalkItem::Span(span) => total.add(span.within(from, to)),
                WalkItem::Node { sums, .. } => sums.for_each(|sum| total.add(sum)),
            }
            true
        })?;
        Ok(total)
    }

    fn descend(
        &mut self,
        level: u32,
        at: GroupLocation,
        range: &Range<i64>,
        take: &mut impl FnMut(WalkItem) -> bool,
    ) -> io::Result<()> {
        if level > HIGHEST_LEVEL || at.len > LARGEST_GROUP {
            return Err(damaged(Malformed("a tree is absurdly large")));
        }
        let (start, bytes) =
            self.load(GroupLocation { offset: at.offset.saturating_add(self.root.base), ..at })?;
        let (mut input, mut previous) = (Cursor(&bytes[start..][..at.len as usize]), 0);
        while !input.0.is_empty() {
            if level == 0 {
                let span = Span::take(previous, &mut input).map_err(damaged)?;
                previous = span.from;
                if span.to >= range.start && span.from < range.end {
                    take(WalkItem::Span(&span));
                }
                continue;
            }
            let (from, to) = take_extent(previous, &mut input).map_err(damaged)?;
            let (spans, place, sums) = take_node(&mut input).map_err(damaged)?;
            previous = from;
            let is_taken =
                from >= range.start && to < range.end && take(WalkItem::Node { from, to, spans, sums });
            if !is_taken && to >= range.start && from < range.end {
                self.descend(level - 1, place, range, take)?;
            }
        }
        Ok(())
    }

    /// Some bytes, and where in them the group begins.
    fn load(&mut self, GroupLocation { offset, len }: GroupLocation) -> io::Result<(usize, Rc<Vec<u8>>)> {
        let holds = |(start, bytes): &(u64, Rc<Vec<u8>>)| {
            offset.checked_sub(*start).is_some_and(|at| at.saturating_add(len.into()) <= bytes.len() as u64)
        };
        match self.recent.iter().position(holds) {
            Some(index) => self.recent.swap(0, index),
            None => {
                let goes_on = |(start, bytes): &(u64, Rc<Vec<u8>>)| {
                    offset.checked_sub(*start).is_some_and(|at| at <= bytes.len() as u64)
                };
                let least = if self.recent.iter().any(goes_on) { READ_ON } else { READ_AHEAD };
                let mut bytes = vec![0; least.max(len as usize)];
                let read = self.file.read_at(&mut bytes, offset)?;
                bytes.truncate(read.max(len as usize));
                self.file.read_exact_at(&mut bytes[read..], offset.saturating_add(read as u64))?;
                self.recent.truncate(READS_KEPT - 1);
                self.recent.push_front((offset, Rc::new(bytes)));
            }
        }
        let (start, bytes) = &self.recent[0];
        Ok(((offset - start) as usize, Rc::clone(bytes)))
    }
}

/// What follows a node's extent.
#[inline(always)]
fn take_node<'a>(input: &mut Cursor<'a>) -> Result<(u64, GroupLocation, NodeSums<'a>), Malformed> {
    let spans = input.varint()?;
    let place = GroupLocation { offset: input.varint()?, len: input.varint()? as u32 };
    let size = input.varint()? as usize;
    let sums = input.0.split_off(..size).ok_or(Malformed("a node is cut short"))?;
    Ok((spans, place, NodeSums(Cursor(sums))))
}

pub fn damaged(cause: Malformed) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the index is damaged: {cause}"))
}
