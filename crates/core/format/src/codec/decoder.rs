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
#[repr(u8)]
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

    /// Adds the op of an entry that has an ordinary one.
    #[inline(always)]
    fn add_op(&self, ops: &mut Vec<Op>, latest_request: &mut u32) {
        let (Self::Op(op) | Self::Begins(op) | Self::Ends(op)) = self else { return };
        // Patched in its final place: copying an op that has just been written to stalls the processor.
        ops.extend_from_slice(std::slice::from_ref(op));
        if !matches!(self, Self::Op(_))
            && let Some(request) = ops.last_mut().and_then(Op::request_mut)
        {
            *request = RequestId(latest_request.wrapping_sub(request.0));
            if matches!(self, Self::Begins(_)) {
                *latest_request = request.0;
            }
        }
    }
}

/// By a reference of one byte: how far its entry is from the expected one.
const STEPS: [i8; 0x80] = {
    let (mut steps, mut reference) = ([0; 0x80], 2);
    while reference < steps.len() {
        steps[reference] = unzigzag(reference as u64 / 2 - 1) as i8;
        reference += 1;
    }
    steps
};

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

    /// Reads the next event if it is a usual one: a call of the same thread, whose entries are known and near each other.
    /// Otherwise it returns false, and is where it was. It leaves the call's ops out unless it is `with_ops`.
    #[inline(always)]
    pub fn read_usual(
        &mut self,
        block: &[u8],
        ids: &impl Translation,
        event: &mut Event,
        with_ops: bool,
    ) -> bool {
        let (mut at, mut expected, mut latest_request) = (self.at, self.expected, self.latest_request);
        if !self.opened || at >= block.len() {
            return false;
        }
        event.ops.clear();
        loop {
            let Some(&reference @ 2..0x80) = block.get(at) else { return false };
            let index = expected.wrapping_add(STEPS[usize::from(reference)] as usize);
            let Some((site, known)) = self.entries.get(index) else { return false };
            match known {
                DecodedEntry::Thread(_)
                | DecodedEntry::Nested
                | DecodedEntry::Gap
                | DecodedEntry::Special(..) => {
                    return false;
                }
                _ if !with_ops => {}
                _ => known.add_op(&mut event.ops, &mut latest_request),
            }
            (at, expected) = (at + 1, index + 1);
            if reference & 1 == 1 {
                event.site = *site;
                break;
            }
        }
        let mut input = Cursor(block.get(at..).unwrap_or_default());
        let Ok([gap, length]) = input.varied_pair() else { return false };
        (self.at, self.expected, self.latest_request) =
            (block.len() - input.0.len(), expected, latest_request);
        (event.kind, event.nested) = (EventKind::Call, false);
        self.set_times(gap, length, ids, event);
        true
    }

    #[inline(always)]
    fn set_times(&mut self, gap: u64, length: u64, ids: &impl Translation, event: &mut Event) {
        let enter = self.last_exit.wrapping_add(unzigzag(gap) as u64);
        self.last_exit = enter.wrapping_add(length);
        (event.thread, event.enter) = (self.thread, ids.moment(enter));
        event.exit = ids.moment(self.last_exit).max(event.enter);
    }

    /// Reads the next event of `block` into `event`, unless the block has ended. After an error it can try
    /// again with more of the block.
    #[inline(never)]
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
        let [gap, length] = input.varied_pair()?;
        self.set_times(gap, length, ids, event);
        (self.at, self.opened) = (block.len() - input.0.len(), true);
        Ok(true)
    }

    #[inline(always)]
    fn apply(&mut self, index: usize, event: &mut Event) -> Result<(), Malformed> {
        let (site, known) =
            self.entries.get(index).ok_or(Malformed("it refers to an entry that it lacks"))?;
        (self.expected, event.site) = (index + 1, *site);
        match known {
            DecodedEntry::Op(_) | DecodedEntry::Begins(_) | DecodedEntry::Ends(_) => {
                known.add_op(&mut event.ops, &mut self.latest_request);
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
