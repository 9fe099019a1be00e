//! Reads the events of one block.

use super::entry::{TimelineEntry, code};
use crate::wire::{Cursor, Malformed, unzigzag};
use crate::{Event, EventKind, Nanos, Op, RequestId, SiteId};

/// Turns a rank's ids and ticks into the run's.
pub(crate) trait Translation {
    fn site(&self, site: SiteId) -> Result<SiteId, Malformed>;
    fn op(&self, op: Op) -> Result<Op, Malformed>;
    fn moment(&self, ticks: u64) -> Nanos;
}

/// An entry, translated once for all its uses.
#[derive(Clone, Copy)]
enum DecodedEntry {
    Nothing,
    Thread(u32),
    Nested,
    Gap,
    /// An op that is the same in every use.
    Op(Op),
    /// An op that makes its event one of this kind.
    Special(Op, EventKind),
    /// Ops whose request counts back from the latest.
    Begins(Op),
    Ends(Op),
}

impl DecodedEntry {
    fn of(op: Op) -> Self {
        match op {
            Op::Polls { .. } | Op::LongGaps { .. } => Self::Special(op, EventKind::Polls),
            Op::Mark { .. } => Self::Special(op, EventKind::Mark),
            _ if op.begins().is_some() => Self::Begins(op),
            _ if op.ends().is_some() => Self::Ends(op),
            _ => Self::Op(op),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Decoder {
    entries: Vec<(SiteId, DecodedEntry)>,
    /// The index after the previous entry's.
    expected: usize,
    at: usize,
    /// Whether the id that opens the block has been read.
    opened: bool,
    thread: u32,
    last_exit: u64,
    latest_request: u32,
}

impl Decoder {
    pub fn next_block(&mut self) {
        self.entries.clear();
        (self.expected, self.at, self.thread, self.last_exit) = (0, 0, 0, 0);
        self.opened = false;
    }

    /// How many bytes it has read. From now on it is given the block without them.
    pub fn drop_read(&mut self) -> usize {
        std::mem::take(&mut self.at)
    }

    /// Reads the next event of `block` into `event`, unless the block has ended. After an error it can try
    /// again with more of the block.
    #[inline(always)]
    pub fn read(
        &mut self,
        block: &[u8],
        ids: &impl Translation,
        event: &mut Event,
    ) -> Result<bool, Malformed> {
        let before = (self.entries.len(), self.expected, self.thread, self.latest_request);
        let read = self.try_read(block, ids, event);
        if read.is_err() {
            self.entries.truncate(before.0);
            (_, self.expected, self.thread, self.latest_request) = before;
        }
        read
    }

    #[inline(always)]
    fn try_read(
        &mut self,
        block: &[u8],
        ids: &impl Translation,
        event: &mut Event,
    ) -> Result<bool, Malformed> {
        let mut input = Cursor(&block[self.at..]);
        if input.is_empty() {
            return Ok(false);
        }
        if !self.opened {
            self.latest_request = input.varint()? as u32;
        }
        (event.kind, event.nested) = (EventKind::Call, false);
        event.ops.clear();
        loop {
            let reference = input.varint()?;
            let index = match reference >> 1 {
                0 => {
                    input = self.learn(input, ids)?;
                    self.entries.len() - 1
                }
                distance => self.expected.wrapping_add(unzigzag(distance - 1) as usize),
            };
            self.apply(index, event)?;
            if reference & 1 == 1 {
                break;
            }
        }
        let enter = self.last_exit.wrapping_add(unzigzag(input.varied()?) as u64);
        self.last_exit = enter.wrapping_add(input.varied()?);
        (event.thread, event.enter) = (self.thread, ids.moment(enter));
        event.exit = ids.moment(self.last_exit).max(event.enter);
        (self.at, self.opened) = (block.len() - input.0.len(), true);
        Ok(true)
    }

    #[inline(always)]
    fn apply(&mut self, index: usize, event: &mut Event) -> Result<(), Malformed> {
        let (site, known) =
            self.entries.get(index).ok_or(Malformed("it refers to an entry that it lacks"))?;
        (self.expected, event.site) = (index + 1, *site);
        match known {
            DecodedEntry::Op(op) => event.ops.push(*op),
            DecodedEntry::Begins(op) | DecodedEntry::Ends(op) => {
                // Patched in its final place: copying an op that has just been written to stalls the processor.
                event.ops.push(*op);
                if let Some(request) = event.ops.last_mut().and_then(Op::request_mut) {
                    *request = RequestId(self.latest_request.wrapping_sub(request.0));
                    if matches!(known, DecodedEntry::Begins(_)) {
                        self.latest_request = request.0;
                    }
                }
            }
            DecodedEntry::Special(op, kind) => {
                event.ops.push(*op);
                event.kind = *kind;
            }
            DecodedEntry::Nothing => {}
            DecodedEntry::Thread(thread) => self.thread = *thread,
            DecodedEntry::Nested => event.nested = true,
            DecodedEntry::Gap => event.kind = EventKind::Gap,
        }
        Ok(())
    }

    /// Takes the cursor and gives it back, so that the caller can keep it in registers.
    #[cold]
    fn learn<'b>(&mut self, mut input: Cursor<'b>, ids: &impl Translation) -> Result<Cursor<'b>, Malformed> {
        let entry = TimelineEntry::read(&mut input)?;
        let known = match entry.code {
            code::NOTHING => DecodedEntry::Nothing,
            code::THREAD => DecodedEntry::Thread(entry.subject),
            code::NESTED => DecodedEntry::Nested,
            code::GAP => DecodedEntry::Gap,
            _ => DecodedEntry::of(
                ids.op(entry.op().ok_or(Malformed("it has an operation of an unknown kind"))?)?,
            ),
        };
        self.entries.push((ids.site(SiteId(entry.site))?, known));
        Ok(input)
    }
}
