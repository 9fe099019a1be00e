//! Writes events into a buffer that the caller owns, without allocating.

use super::entry::{TimelineEntry, code};
use crate::wire::{write_varint, zigzag};
use crate::{Op, RequestId, SiteId};

#[derive(Clone, Copy, Default)]
struct EncoderSlot {
    words: [u64; 5],
    /// The entry's number, counted through all blocks from 1.
    number: u64,
}

/// One rank's timeline encoder. For each event call [`Self::begin`], [`Self::op`] for each op, and
/// [`Self::end`], each time with [`Self::ROOM`] bytes free beyond [`Self::len`].
#[derive(Clone)]
pub struct Encoder {
    /// Recent entries, by hash. A collision only makes one be spelled out again.
    slots: Box<[EncoderSlot]>,
    shift: u32,
    /// The number of the last entry that was spelled out before this block.
    before_block: u64,
    newest: u64,
    previous: u64,
    len: usize,
    /// Where the current event's last entry starts; 0 before its first.
    last_entry: usize,
    site: SiteId,
    thread: u32,
    last_exit: u64,
    latest_request: RequestId,
}

impl Encoder {
    pub const ROOM: usize = 4 * (TimelineEntry::MAX_LEN + 10);

    /// An encoder that remembers up to 2^`bits` entries, at 48 bytes each.
    pub fn new(bits: u32) -> Self {
        Self {
            slots: vec![EncoderSlot::default(); 1 << bits].into(),
            shift: u64::BITS - bits,
            before_block: 0,
            newest: 0,
            previous: 0,
            len: 0,
            last_entry: 0,
            site: SiteId(0),
            thread: 0,
            last_exit: 0,
            latest_request: RequestId(0),
        }
    }

    /// The bytes written to the current block.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Makes the next event the first of a block, at the start of the buffer.
    pub fn next_block(&mut self) {
        (self.before_block, self.previous) = (self.newest, self.newest);
        (self.len, self.thread, self.last_exit) = (0, 0, 0);
    }

    #[inline(always)]
    pub fn begin(&mut self, out: &mut [u8], site: SiteId, thread: u32, nested: bool) {
        (self.site, self.last_entry) = (site, 0);
        if self.len == 0 || thread != self.thread || nested {
            self.begin_unusual(out, thread, nested);
        }
    }

    #[cold]
    fn begin_unusual(&mut self, out: &mut [u8], thread: u32, nested: bool) {
        if self.len == 0 {
            self.len = write_varint(out, 0, self.latest_request.0.into());
        }
        if thread != self.thread {
            self.thread = thread;
            self.mark(out, code::THREAD, thread);
        }
        if nested {
            self.mark(out, code::NESTED, 0);
        }
    }

    /// Makes the event that has just begun a gap.
    pub fn mark_gap(&mut self, out: &mut [u8]) {
        self.mark(out, code::GAP, 0);
    }

    #[inline(always)]
    fn mark(&mut self, out: &mut [u8], code: u8, subject: u32) {
        self.entry(out, TimelineEntry { site: self.site.0, code, subject, ..TimelineEntry::default() });
    }

    /// The times of [`Op::Polls`] and [`Op::LongGaps`] are in ticks here.
    #[inline(always)]
    pub fn op(&mut self, out: &mut [u8], op: &Op) {
        self.entry(out, TimelineEntry::of(self.site, op, self.latest_request));
        if let Some(request) = op.begins() {
            self.latest_request = request;
        }
    }

    /// `enter` and `exit` are ticks.
    #[inline(always)]
    pub fn end(&mut self, out: &mut [u8], enter: u64, exit: u64) {
        if self.last_entry == 0 {
            self.mark(out, code::NOTHING, 0);
        }
        out[self.last_entry] |= 1;
        self.times(out, self.len, enter, exit);
    }

    #[inline(always)]
    fn times(&mut self, out: &mut [u8], at: usize, enter: u64, exit: u64) {
        let at = write_varint(out, at, zigzag(enter.wrapping_sub(self.last_exit) as i64));
        self.len = write_varint(out, at, exit.wrapping_sub(enter));
        self.last_exit = exit;
    }

    /// The number of the last entry that was written, for [`Self::repeat`].
    pub fn latest_entry(&self) -> u64 {
        self.previous
    }

    #[inline(always)]
    pub fn can_repeat(&self, entry: u64, thread: u32) -> bool {
        entry > self.before_block && thread == self.thread
    }

    /// Writes a whole call whose only entry is an earlier one. If that began a request, this `begins` the next.
    #[inline(always)]
    pub fn repeat(&mut self, out: &mut [u8], entry: u64, begins: Option<RequestId>, enter: u64, exit: u64) {
        let (reference, gap, length) =
            (reference(self.previous, entry) | 1, enter.wrapping_sub(self.last_exit), exit - enter);
        (self.previous, self.latest_request) = (entry, begins.unwrap_or(self.latest_request));
        // In a tight loop, where the cost shows, each number takes one byte.
        if gap < 0x40
            && reference | length < 0x80
            && let Some(room) = out.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut)
        {
            *room = ((reference | gap << 9 | length << 16) as u32).to_le_bytes();
            (self.len, self.last_exit) = (self.len + 3, exit);
        } else {
            self.repeat_at_length(out, reference, enter, exit);
        }
    }

    #[inline(never)]
    fn repeat_at_length(&mut self, out: &mut [u8], reference: u64, enter: u64, exit: u64) {
        let at = write_varint(out, self.len, reference);
        self.times(out, at, enter, exit);
    }

    /// Writes a whole call of `thread` whose entries are earlier ones that begin no request. Returns false, and has added
    /// nothing, if it has none, or one is not in this block. It needs [`Self::ROOM`] for every ten.
    #[inline(always)]
    pub fn repeat_all(
        &mut self,
        out: &mut [u8],
        entries: &[u64],
        thread: u32,
        enter: u64,
        exit: u64,
    ) -> bool {
        let Some((&last, others)) = entries.split_last() else { return false };
        let (mut at, mut previous, before_block) = (self.len, self.previous, self.before_block);
        for &entry in others {
            if entry <= before_block {
                return false;
            }
            (at, previous) = (write_varint(out, at, reference(previous, entry)), entry);
        }
        let can_repeat = self.can_repeat(last, thread);
        if can_repeat {
            (self.len, self.previous) = (at, previous);
            self.repeat(out, last, None, enter, exit);
        }
        can_repeat
    }

    /// Writes a [`reference`], or 0 and the entry spelled out.
    #[inline(always)]
    fn entry(&mut self, out: &mut [u8], entry: TimelineEntry) {
        const SPREAD: [u64; 5] = [
            0x9e37_79b9_7f4a_7c15,
            0xc2b2_ae3d_27d4_eb4f,
            0xd6e8_feb8_6659_fd93,
            0xa076_1d64_78bd_642f,
            0xe703_7ed1_a0b4_28db,
        ];
        let words = entry.words();
        let hash = (0..5).fold(0u64, |hash, at| hash.wrapping_add(words[at].wrapping_mul(SPREAD[at])));
        let slot = &mut self.slots[(hash >> self.shift) as usize];
        let difference = (0..5).fold(0, |bits, at| bits | (words[at] ^ slot.words[at]));
        self.last_entry = self.len;
        if difference == 0 && slot.number > self.before_block {
            let number = slot.number;
            self.len = write_varint(out, self.len, reference(self.previous, number));
            self.previous = number;
        } else {
            self.newest += 1;
            *slot = EncoderSlot { words, number: self.newest };
            out[self.len] = 0;
            self.len = entry.write(out, self.len + 1);
            self.previous = self.newest;
        }
    }
}

/// 1 plus an entry's zigzag distance from the one after the `previous`; shifted left to leave a bit that marks the
/// event's last entry.
#[inline(always)]
fn reference(previous: u64, entry: u64) -> u64 {
    (zigzag(entry.wrapping_sub(previous + 1) as i64) + 1) << 1
}
