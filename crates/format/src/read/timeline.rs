//! Streaming one rank's events.

use std::collections::btree_map::Values;
use std::iter::Peekable;

use super::survey::Stored;
use super::{OpenError, Rank, Run};
use crate::block::HEAD_LEN;
use crate::codec::{Decoder, Translation};
use crate::wire::Malformed;
use crate::{Event, EventKind, Nanos, Op, SiteId};

#[derive(Clone)]
pub struct Timeline<'a> {
    run: &'a Run,
    rank: &'a Rank,
    blocks: Peekable<Values<'a, u32, Stored>>,
    /// The sequence number that the next block has if none is lost.
    expected: u32,
    payload: Vec<u8>,
    decoder: Decoder,
    event: Event,
    bytes_read: u64,
    marks: bool,
}

impl Translation for Rank {
    fn site(&self, site: SiteId) -> Result<SiteId, Malformed> {
        self.ids.site(site)
    }

    fn op(&self, op: Op) -> Result<Op, Malformed> {
        Ok(match self.ids.op(op)? {
            Op::Polls { site, count, time } => {
                Op::Polls { site, count, time: self.time.duration(time.0 as u64) }
            }
            op => op,
        })
    }

    #[inline]
    fn moment(&self, ticks: u64) -> Nanos {
        self.time.moment(ticks)
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn new(run: &'a Run, rank: &'a Rank) -> Self {
        let (payload, decoder, event) = Default::default();
        let blocks = rank.blocks.timeline.values().peekable();
        Self { run, rank, blocks, expected: 0, payload, decoder, event, bytes_read: 0, marks: false }
    }

    /// Also gives the events of kind [`EventKind::Mark`], which are else passed over.
    pub fn with_marks(self) -> Self {
        Self { marks: true, ..self }
    }

    /// The next event, or `None` at the end. It fails only if a file has become unreadable.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<&Event>, OpenError> {
        loop {
            match self.decoder.read(&self.payload, self.rank, &mut self.event) {
                Ok(true) if self.event.kind == EventKind::Mark && !self.marks => continue,
                Ok(true) => return Ok(Some(&self.event)),
                Ok(false) => {}
                Err(_) => return Ok(Some(self.lost())),
            }
            let next =
                self.blocks.peek().map_or(self.rank.blocks.timeline_written, |block| block.head.sequence);
            if next > self.expected {
                self.expected = next;
                return Ok(Some(self.lost()));
            }
            let Some(block) = self.blocks.next() else { return Ok(None) };
            if self.load(block)?.is_err() {
                return Ok(Some(self.lost()));
            }
        }
    }

    /// The event that [`Self::next_event`] returned last.
    pub fn current(&self) -> &Event {
        &self.event
    }

    /// How much of [`Rank::timeline_bytes`] has been read.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    fn load(&mut self, block: &Stored) -> Result<Result<(), Malformed>, OpenError> {
        self.expected = block.head.sequence.saturating_add(1);
        self.bytes_read += u64::from(block.head.len);
        self.decoder.next_block();
        block.load(&self.run.files, &mut self.payload)?;
        self.payload.drain(..HEAD_LEN);
        if !block.head.compressed {
            return Ok(Ok(()));
        }
        Ok(block
            .head
            .expand(&self.payload)
            .map(|payload| payload.into_owned())
            .map(|payload| self.payload = payload))
    }

    /// Drops the rest of the current block.
    #[cold]
    fn lost(&mut self) -> &Event {
        self.payload.clear();
        self.decoder.next_block();
        self.event = Event { kind: EventKind::Lost, ..Event::default() };
        &self.event
    }
}
