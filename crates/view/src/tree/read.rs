//! Searching a tree.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use rankscope_format::wire::{Cursor, Malformed, Wire};

use super::{Place, Root};
use crate::span::{Span, Sum, Sums, take_extent};

/// The least that is read at once. The groups that follow one are usually wanted next.
const READ_AHEAD: usize = 2048;
const READS_KEPT: usize = 24;
/// Far above any real group and tree; they bound what a damaged file can ask for.
const LARGEST_GROUP: u32 = 1 << 26;
const HIGHEST_LEVEL: u32 = 20;

/// What a search finds.
pub enum Piece<'a> {
    /// It overlaps the range, or touches its beginning.
    Span(&'a Span),
    /// Spans that all lie within the range.
    Node { from: i64, to: i64, spans: u64, sums: NodeSums<'a> },
}

pub struct NodeSums<'a>(Cursor<'a>);

impl Iterator for NodeSums<'_> {
    type Item = Sum;

    #[inline]
    fn next(&mut self) -> Option<Sum> {
        Sum::take(&mut self.0).ok()
    }
}

pub struct TreeReader<'a> {
    file: &'a File,
    root: Root,
    /// Parts of the file by their offset, the latest used first.
    recent: VecDeque<(u64, Rc<Vec<u8>>)>,
}

#[derive(Clone, Copy)]
struct Query {
    from: i64,
    to: i64,
    grain: i64,
}

impl<'a> TreeReader<'a> {
    pub fn new(file: &'a File, root: Root) -> Self {
        Self { file, root, recent: VecDeque::new() }
    }

    /// Finds the spans of a range in their order. Those that a node no wider than `grain` holds come as that.
    pub fn search(
        &mut self,
        from: i64,
        to: i64,
        grain: i64,
        found: &mut impl FnMut(Piece),
    ) -> io::Result<()> {
        self.descend(self.root.level, self.root.place, Query { from, to, grain }, found)
    }

    pub fn spans(&mut self, from: i64, to: i64) -> io::Result<Vec<Span>> {
        let mut spans = Vec::new();
        self.search(from, to, -1, &mut |piece| {
            if let Piece::Span(span) = piece {
                spans.push(*span);
            }
        })?;
        Ok(spans)
    }

    /// The exact sums of a range, and the number of its spans.
    pub fn sums(&mut self, from: i64, to: i64) -> io::Result<(Sums, u64)> {
        let (mut total, mut number) = (Sums::default(), 0u64);
        self.search(from, to, i64::MAX, &mut |piece| match piece {
            Piece::Span(span) => {
                total.add(span.within(from, to));
                number = number.saturating_add(1);
            }
            Piece::Node { spans, sums, .. } => {
                sums.for_each(|sum| total.add(sum));
                number = number.saturating_add(spans);
            }
        })?;
        Ok((total, number))
    }

    fn descend(
        &mut self,
        level: u32,
        at: Place,
        query: Query,
        found: &mut impl FnMut(Piece),
    ) -> io::Result<()> {
        if level > HIGHEST_LEVEL || at.len > LARGEST_GROUP {
            return Err(damaged(Malformed("a tree is absurdly large")));
        }
        let (start, bytes) = self.load(at)?;
        let (mut input, mut previous) = (Cursor(&bytes[start..][..at.len as usize]), 0);
        while !input.is_empty() {
            if level == 0 {
                let span = Span::take(previous, &mut input).map_err(damaged)?;
                previous = span.from;
                if span.to >= query.from && span.from < query.to {
                    found(Piece::Span(&span));
                }
                continue;
            }
            let (from, to) = take_extent(previous, &mut input).map_err(damaged)?;
            let (spans, place, sums) = take_node(&mut input).map_err(damaged)?;
            previous = from;
            if from >= query.from && to < query.to && to - from <= query.grain {
                found(Piece::Node { from, to, spans, sums });
            } else if to >= query.from && from < query.to {
                self.descend(level - 1, place, query, found)?;
            }
        }
        Ok(())
    }

    /// Some bytes, and where in them the group begins.
    fn load(&mut self, Place { offset, len }: Place) -> io::Result<(usize, Rc<Vec<u8>>)> {
        let holds = |(start, bytes): &(u64, Rc<Vec<u8>>)| {
            offset.checked_sub(*start).is_some_and(|at| at.saturating_add(len.into()) <= bytes.len() as u64)
        };
        match self.recent.iter().position(holds) {
            Some(index) => self.recent.swap(0, index),
            None => {
                let mut bytes = vec![0; READ_AHEAD.max(len as usize)];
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
#[inline]
fn take_node<'a>(input: &mut Cursor<'a>) -> Result<(u64, Place, NodeSums<'a>), Malformed> {
    let spans = input.varint()?;
    let place = Place { offset: input.varint()?, len: input.varint()? as u32 };
    let size = input.varint()? as usize;
    let sums = input.0.split_off(..size).ok_or(Malformed("a node is cut short"))?;
    Ok((spans, place, NodeSums(Cursor(sums))))
}

fn damaged(cause: Malformed) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the index is damaged: {cause}"))
}
