//! Reads the events of one block.

use super::entry::{Entry, code};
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
enum Known {
    Nothing,
    Thread(u32),
    Nested,
    Gap,
    Op(Op),
}

#[derive(Clone, Default)]
pub(crate) struct Decoder {
    entries: Vec<(SiteId, Known)>,
    /// The index after the previous entry's.
    expected: usize,
    at: usize,
    thread: u32,
    last_exit: u64,
    latest_request: u32,
}

impl Decoder {
    pub fn next_block(&mut self) {
        self.entries.clear();
        (self.expected, self.at, self.thread, self.last_exit) = (0, 0, 0, 0);
    }

    /// Reads the next event of `block` into `event`, unless the block has ended.
    #[inline]
    pub fn read(
        &mut self,
        block: &[u8],
        ids: &impl Translation,
        event: &mut Event,
    ) -> Result<bool, Malformed> {
        let mut input = Cursor(&block[self.at..]);
        if input.is_empty() {
            return Ok(false);
        }
        if self.at == 0 {
            self.latest_request = input.varint()? as u32;
        }
        (event.kind, event.nested) = (EventKind::Call, false);
        event.ops.clear();
        loop {
            let reference = input.varint()?;
            let index = match reference >> 1 {
                0 => self.learn(&mut input, ids)?,
                distance => self.expected.wrapping_add(unzigzag(distance - 1) as usize),
            };
            let &(site, known) =
                self.entries.get(index).ok_or(Malformed("it refers to an entry that it lacks"))?;
            (self.expected, event.site) = (index + 1, site);
            self.apply(known, event);
            if reference & 1 == 1 {
                break;
            }
        }
        let enter = self.last_exit.wrapping_add(unzigzag(input.varint()?) as u64);
        self.last_exit = enter.wrapping_add(input.varint()?);
        (event.thread, event.enter) = (self.thread, ids.moment(enter));
        event.exit = ids.moment(self.last_exit).max(event.enter);
        self.at = block.len() - input.0.len();
        Ok(true)
    }

    #[inline]
    fn apply(&mut self, known: Known, event: &mut Event) {
        match known {
            Known::Nothing => {}
            Known::Thread(thread) => self.thread = thread,
            Known::Nested => event.nested = true,
            Known::Gap => event.kind = EventKind::Gap,
            Known::Op(mut op) => {
                if let Some(request) = op.request_mut() {
                    *request = RequestId(self.latest_request.wrapping_sub(request.0));
                }
                if let Some(request) = op.begins() {
                    self.latest_request = request.0;
                }
                match op {
                    Op::Polls { .. } => event.kind = EventKind::Polls,
                    Op::Mark { .. } => event.kind = EventKind::Mark,
                    _ => {}
                }
                event.ops.push(op);
            }
        }
    }

    fn learn(&mut self, input: &mut Cursor, ids: &impl Translation) -> Result<usize, Malformed> {
        let entry = Entry::read(input)?;
        let known = match entry.code {
            code::NOTHING => Known::Nothing,
            code::THREAD => Known::Thread(entry.subject),
            code::NESTED => Known::Nested,
            code::GAP => Known::Gap,
            _ => Known::Op(ids.op(entry.op().ok_or(Malformed("it has an operation of an unknown kind"))?)?),
        };
        self.entries.push((ids.site(SiteId(entry.site))?, known));
        Ok(self.entries.len() - 1)
    }
}
