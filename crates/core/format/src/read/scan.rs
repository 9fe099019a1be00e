//! Finding the intact blocks in a stream of bytes.

use std::io::{self, Read, Seek};
use std::ops::Range;

use crate::block::{BlockHead, BlockKind, HEAD_LEN, PREAMBLE_LEN, SYNC, version_in};

const CHUNK: usize = 256 << 10;
const CHUNK_AFTER_SEEKING: usize = 512;

pub(super) enum ScanItem<'a> {
    /// `bytes` is the whole block, head included.
    Block { offset: u64, head: BlockHead, bytes: &'a [u8] },
    /// Bytes that belong to no intact block.
    Garbage(Range<u64>),
    /// The stream ends inside the block that starts here.
    Cut(u64),
}

pub(super) struct BlockScanner<R> {
    source: R,
    buffer: Vec<u8>,
    /// How much of the buffer has been passed.
    used: usize,
    offset: u64,
    overwritten: bool,
    /// The least that it reads at once.
    chunk: usize,
}

impl<R: Read> BlockScanner<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), used: 0, offset: 0, overwritten: false, chunk: CHUNK }
    }

    /// For a file that is overwritten in place, where a newer block may begin inside an older one.
    pub fn search_inside_damage(&mut self) {
        self.overwritten = true;
    }

    /// Passes the preamble, if an intact one comes next, and gives its version.
    pub fn preamble(&mut self) -> io::Result<Option<u32>> {
        let version = version_in(self.ahead(PREAMBLE_LEN)?);
        self.advance(version.map_or(0, |_| PREAMBLE_LEN));
        Ok(version)
    }

    pub fn next(&mut self) -> io::Result<Option<ScanItem<'_>>> {
        let start = self.offset;
        loop {
            let ahead = self.ahead(HEAD_LEN)?;
            let (head, left) = (BlockHead::parse(ahead), ahead.len());
            let marked = SYNC.starts_with(&ahead[..left.min(SYNC.len())]);
            if self.offset > start && (head.is_some() || left == 0) {
                return Ok(Some(ScanItem::Garbage(start..self.offset)));
            }
            match head {
                Some(head) => return self.block(head).map(Some),
                None if left == 0 => return Ok(None),
                None if left < HEAD_LEN && marked && self.offset == start => {
                    self.advance(left);
                    return Ok(Some(ScanItem::Cut(start)));
                }
                None => {
                    let rest = &self.buffer[self.used + 1..];
                    self.advance(1 + rest.iter().position(|&byte| byte == SYNC[0]).unwrap_or(rest.len()));
                }
            }
        }
    }

    fn block(&mut self, head: BlockHead) -> io::Result<ScanItem<'_>> {
        let (offset, len) = (self.offset, head.block_len());
        let left = self.ahead(len)?.len();
        if left >= len && head.matches(&self.buffer[self.used + HEAD_LEN..self.used + len]) {
            self.advance(len);
            return Ok(ScanItem::Block { offset, head, bytes: &self.buffer[self.used - len..self.used] });
        }
        self.advance(if self.overwritten { 1 } else { len.min(left) });
        Ok(if left < len { ScanItem::Cut(offset) } else { ScanItem::Garbage(offset..self.offset) })
    }

    /// The bytes not yet passed: at least `wanted`, unless the stream ends first.
    fn ahead(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.used < wanted {
            self.buffer.drain(..self.used);
            self.used = 0;
            self.buffer.reserve(self.chunk);
            (&mut self.source).take(wanted.max(self.chunk) as u64).read_to_end(&mut self.buffer)?;
            self.chunk = CHUNK.min(2 * self.chunk);
        }
        Ok(&self.buffer[self.used..])
    }

    fn advance(&mut self, len: usize) {
        self.used += len;
        self.offset += len as u64;
    }
}

impl<R: Read + Seek> BlockScanner<R> {
    /// Passes a block of events or samples, if one comes next, without reading its payload. Gives its offset and head.
    pub fn pass_bulk(&mut self) -> io::Result<Option<(u64, BlockHead)>> {
        let is_bulk = |head: &BlockHead| matches!(head.kind, Some(BlockKind::Timeline | BlockKind::Samples));
        let Some(head) = BlockHead::parse(self.ahead(HEAD_LEN)?).filter(is_bulk) else { return Ok(None) };
        let (offset, at_hand) = (self.offset, head.block_len().min(self.buffer.len() - self.used));
        if at_hand < head.block_len() {
            self.source.seek_relative((head.block_len() - at_hand) as i64)?;
            self.chunk = CHUNK_AFTER_SEEKING;
        }
        (self.used, self.offset) = (self.used + at_hand, offset + head.block_len() as u64);
        Ok(Some((offset, head)))
    }
}
