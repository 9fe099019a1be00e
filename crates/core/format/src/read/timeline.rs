//! Streaming one rank's events.

use std::collections::btree_map::Values;
use std::iter::Peekable;

use super::part::PartFilter;
use super::survey::StoredBlock;
use super::{OpenError, Rank, Run};
use crate::block::HEAD_LEN;
use crate::codec::{Decoder, Translation};
use crate::dropped::DroppedRange;
use crate::wire::Malformed;
use crate::{Event, EventKind, Nanos, Op, SiteId};

/// The timelines of all ranks are often read side by side. Where whole blocks would take more than this
/// together, each holds only a window on its block, and reads the block again to move it.
const ALL_WINDOWS: usize = 64 << 20;
const LEAST_WINDOW: usize = 2 << 10;

#[derive(Clone)]
pub struct Timeline<'a> {
    run: &'a Run,
    rank: &'a Rank,
    blocks: Peekable<Values<'a, u32, StoredBlock>>,
    /// The sequence number that the next block has if none is lost.
    expected: u32,
    /// A window on the current block, and the length that windows aim for.
    payload: Vec<u8>,
    window: usize,
    /// The current block and where the window starts in it, unless the window reaches its end.
    unfinished: Option<(&'a StoredBlock, usize)>,
    decoder: Decoder,
    event: Event,
    bytes_read: u64,
    marks: bool,
    with_ops: bool,
    ends_at_dropped: bool,
    /// Present in a part of a run.
    filter: Option<Box<PartFilter<'a>>>,
}

/// Damage took some events.
struct LostEvents;

impl Translation for Rank {
    fn site(&self, site: SiteId) -> Result<SiteId, Malformed> {
        self.ids.site(site)
    }

    fn op(&self, op: Op) -> Result<Op, Malformed> {
        Ok(match self.ids.op(op)? {
            Op::Polls { site, count, time } => {
                Op::Polls { site, count, time: self.time.duration(time.0 as u64) }
            }
            Op::Dropped { site, count, time } => {
                Op::Dropped { site, count, time: self.time.duration(time.0 as u64) }
            }
            Op::LongGaps { idle, work } => Op::LongGaps {
                idle: self.time.duration(idle.0 as u64),
                work: self.time.duration(work.0 as u64),
            },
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
        let window = LEAST_WINDOW.max(ALL_WINDOWS / run.world_size.max(1) as usize);
        Self {
            run,
            rank,
            blocks,
            expected: 0,
            payload,
            window,
            unfinished: None,
            decoder,
            event,
            bytes_read: 0,
            marks: false,
            with_ops: true,
            ends_at_dropped: false,
            filter: rank.kept.as_deref().map(|kept| Box::new(PartFilter::new(kept))),
        }
    }

    /// Also gives the events of kind [`EventKind::Mark`], which are else passed over.
    pub fn with_marks(self) -> Self {
        Self { marks: true, ..self }
    }

    /// For a reader that needs no more of an [`EventKind::Call`] than its site, thread and times. Its ops then mean nothing.
    pub fn for_times(self) -> Self {
        Self { with_ops: self.filter.is_some(), ..self }
    }

    /// Ends where calls were first dropped.
    pub fn until_dropped(self) -> Self {
        Self { ends_at_dropped: true, ..self }
    }

    /// The next event, or `None` at the end. It fails only if a file has become unreadable.
    #[inline(always)]
    pub fn next_event(&mut self) -> Result<Option<&Event>, OpenError> {
        if self.filter.is_some() { self.next_in_part() } else { self.next_stored() }
    }

    #[inline(never)]
    fn next_in_part(&mut self) -> Result<Option<&Event>, OpenError> {
        let (mut filter, run) = (self.filter.take().expect("the caller has checked"), self.run);
        while filter.ready.is_empty() {
            let Some(event) = self.next_stored()? else {
                filter.finish();
                break;
            };
            filter.take(run, event);
        }
        let next = filter.ready.pop_front();
        self.filter = Some(filter);
        Ok(next.map(|event| {
            self.event = event;
            &self.event
        }))
    }

    #[inline(always)]
    fn next_stored(&mut self) -> Result<Option<&Event>, OpenError> {
        match self.decoder.read_usual(&self.payload, self.rank, &mut self.event, self.with_ops) {
            true => Ok(Some(&self.event)),
            false => self.next_unusual(),
        }
    }

    #[inline(never)]
    fn next_unusual(&mut self) -> Result<Option<&Event>, OpenError> {
        loop {
            match self.decoder.read(&self.payload, self.rank, &mut self.event) {
                Ok(true) if self.event.kind == EventKind::Mark && !self.marks => continue,
                Ok(true) => return Ok(Some(&self.event)),
                read => match self.move_on(read.is_err())? {
                    Some(Ok(())) => {}
                    Some(Err(LostEvents)) => return Ok(Some(self.lost())),
                    None => return Ok(None),
                },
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

    /// Goes to the next window or block, if there is one. The decoder has `failed` or reached the end of this.
    #[cold]
    fn move_on(&mut self, failed: bool) -> Result<Option<Result<(), LostEvents>>, OpenError> {
        if let Some((block, start)) = self.unfinished {
            // A window doubles until it holds the next event, however long that is.
            let read = self.decoder.drop_read();
            return self
                .load(block, start + read, self.window.max(2 * (self.payload.len() - read)))
                .map(Some);
        }
        if failed {
            return Ok(Some(Err(LostEvents)));
        }
        let is_dropped = |range: DroppedRange| {
            self.rank.dropped.first().is_some_and(|&(from, _)| from < self.rank.time.moment(range.to))
        };
        if self.ends_at_dropped && self.blocks.peek().and_then(|block| block.dropped).is_some_and(is_dropped)
        {
            return Ok(None);
        }
        let next = self.blocks.peek().map_or(self.rank.blocks.timeline_written, |block| block.first());
        if next > self.expected {
            self.expected = next;
            return Ok(Some(Err(LostEvents)));
        }
        let Some(block) = self.blocks.next() else { return Ok(None) };
        self.expected = block.head.sequence.saturating_add(1);
        self.bytes_read += u64::from(block.head.len);
        self.decoder.next_block();
        self.load(block, block.dropped.map_or(0, |_| DroppedRange::LEN), self.window).map(Some)
    }

    fn load(
        &mut self,
        block: &'a StoredBlock,
        start: usize,
        len: usize,
    ) -> Result<Result<(), LostEvents>, OpenError> {
        let mut stored = Vec::new();
        block.load(&self.run.files, &mut stored)?;
        let Ok(payload) = block.head.expand(&stored[HEAD_LEN..]) else { return Ok(Err(LostEvents)) };
        let rest = payload.get(start..).unwrap_or_default();
        self.unfinished = (len < rest.len()).then_some((block, start));
        rest[..len.min(rest.len())].clone_into(&mut self.payload);
        Ok(Ok(()))
    }

    /// Drops the rest of the current block.
    #[cold]
    fn lost(&mut self) -> &Event {
        self.payload.clear();
        self.unfinished = None;
        self.decoder.next_block();
        self.event = Event { kind: EventKind::Lost, ..Event::default() };
        &self.event
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Bytes, MadeBy, RequestId, RunWriter, SendMode, WorldRank};

    #[test]
    fn the_size_of_the_window_changes_no_event() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1).unwrap();
        let (comm, peer, site) = (writer.world(), WorldRank(0), writer.site("MPI_Startall", &[]));
        let mut requests = (1..).map(|id| Some(RequestId(id)));
        let events = (0..2000).map(|number: u32| {
            let (tag, bytes, mode) = (number as i32 / 3, Bytes(8), SendMode::Standard);
            let send = |request| Op::Send { comm, peer, tag, bytes, mode, request };
            let ops = requests.by_ref().take(number as usize % 50).map(send).collect();
            let enter = Nanos(i64::from(number).pow(2));
            Event { thread: number % 3, ..Event::call(site, enter, enter + Nanos(number.into()), ops) }
        });
        let events: Vec<_> = events.collect();
        events.iter().for_each(|event| writer.push(peer, event).unwrap());
        writer.finish().unwrap();

        let run = Run::open(folder.path()).unwrap();
        assert!(run.ranks[0].blocks.timeline.len() > 1);
        for window in [1, 100, LEAST_WINDOW, ALL_WINDOWS] {
            let mut timeline = Timeline { window, ..run.timeline(&run.ranks[0]) };
            for event in &events {
                assert_eq!(timeline.next_event().unwrap(), Some(event), "window of {window}");
            }
            assert_eq!(timeline.next_event().unwrap(), None);
        }
    }
}
