//! What a row of the timeline holds. `page/timeline/tile.js` reads the same bytes.

use std::ops::AddAssign;

use rankscope_format::wire::{Cursor, Malformed, Wire, unzigzag, zigzag};

/// The kinds of span. Each thread has a tree for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanTrack {
    /// The class is the function. Details: site, peer, tag and a [`SpanNote`], the first three plus 1 or else 0.
    Calls,
    /// Calls made from callbacks, which lie inside others. As [`Self::Calls`].
    Nested,
    /// The class is the pattern. Details: the site, and the rank, site and thread of the cause.
    Waits,
    /// Details: the other end's rank and thread, and the tag.
    Arrows,
    /// Arrows as seen from their other end, where that is in another tile. They are in no sums of ranges.
    Copies,
    /// Details: the peer plus 1 or else 0, the window, and the accesses.
    Epochs,
    Path,
    /// Stretches of which nothing was recorded.
    Absent,
    /// The class is the region. Details: the depth, and an event's value.
    Regions,
}

pub const TRACKS: usize = SpanTrack::ALL.len();

impl SpanTrack {
    pub const ALL: [Self; 9] = [
        Self::Calls,
        Self::Nested,
        Self::Waits,
        Self::Arrows,
        Self::Copies,
        Self::Epochs,
        Self::Path,
        Self::Absent,
        Self::Regions,
    ];

    pub fn has_arrows(self) -> bool {
        matches!(self, Self::Arrows | Self::Copies)
    }
}

/// What is special about a span of calls.
#[derive(Clone, Copy)]
pub enum SpanNote {
    None,
    FailedPolls,
    NeverReturned,
}

/// A stretch of one thread's time, in nanoseconds on the aligned clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub from: i64,
    pub to: i64,
    pub class: u32,
    /// How much of the stretch it took: less than all in a loop of polls.
    pub time: u64,
    pub count: u64,
    pub bytes: u64,
    pub details: [u32; 4],
    /// It stands for several of its class, whose number is its first detail. No tile holds it as a span.
    pub is_sum: bool,
}

/// Moments beyond this come only from nonsense. Within it, differences cannot overflow and the page's
/// numbers are exact. It is 52 days.
pub const HORIZON: i64 = 1 << 52;

impl Span {
    pub fn new(from: i64, to: i64, class: u32) -> Self {
        let from = from.clamp(-HORIZON, HORIZON);
        let to = to.clamp(from, HORIZON);
        Self { from, to, class, time: (to - from) as u64, count: 1, ..Self::default() }
    }

    /// How many it stands for.
    pub fn spans(&self) -> u64 {
        if self.is_sum { self.details[0].into() } else { 1 }
    }

    /// What it adds to a range. It counts where it begins, and its time is shared out.
    #[inline]
    pub fn within(&self, from: i64, to: i64) -> ClassSum {
        let (length, overlap) = (self.to - self.from, (self.to.min(to) - self.from.max(from)).max(0));
        let time = match overlap == length {
            true => self.time,
            false => (u128::from(self.time) * overlap as u128 / length as u128) as u64,
        };
        let (count, bytes) = if self.from >= from { (self.count, self.bytes) } else { (0, 0) };
        ClassSum { class: self.class, time, count, bytes }
    }

    /// A bit of the mask says that a field is stored, as it has not its usual value.
    #[inline]
    pub fn put(&self, previous: i64, out: &mut Vec<u8>) {
        let length = (self.to - self.from) as u64;
        let [a, b, c, d] = self.details.map(u64::from);
        let fields = [self.time, self.count, self.bytes, a, b, c, d];
        zigzag(self.from - previous).put(out);
        length.put(out);
        self.class.put(out);
        let mask = out.len();
        out.push(u8::from(self.is_sum) << 7);
        for (bit, (field, usual)) in fields.into_iter().zip(usual_fields(length)).enumerate() {
            if field != usual {
                out[mask] |= 1 << bit;
                field.put(out);
            }
        }
    }

    #[inline(always)]
    pub fn take(previous: i64, input: &mut Cursor) -> Result<Self, Malformed> {
        let (from, to) = take_extent(previous, input)?;
        let (class, mask) = (input.varint()? as u32, input.byte()?);
        let (is_sum, mut mask) = (mask >> 7 == 1, mask & 0x7f);
        let mut fields = usual_fields((to - from) as u64);
        while mask != 0 {
            fields[mask.trailing_zeros() as usize] = input.varied()?;
            mask &= mask - 1;
        }
        let [time, count, bytes, details @ ..] = fields;
        Ok(Self { from, to, class, time, count, bytes, details: details.map(|detail| detail as u32), is_sum })
    }
}

fn usual_fields(length: u64) -> [u64; 7] {
    [length, 1, 0, 0, 0, 0, 0]
}

/// Reads a beginning, relative to `previous`, and a length.
#[inline(always)]
pub fn take_extent(previous: i64, input: &mut Cursor) -> Result<(i64, i64), Malformed> {
    let from = previous.saturating_add(unzigzag(input.varied()?));
    let to = from.saturating_add_unsigned(input.varied()?);
    if from >= -HORIZON && to <= HORIZON { Ok((from, to)) } else { Err(Malformed("a moment is absurd")) }
}

/// The spans of one class, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassSum {
    pub class: u32,
    pub time: u64,
    pub count: u64,
    pub bytes: u64,
}

impl AddAssign for ClassSum {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.time = self.time.saturating_add(more.time);
        self.count = self.count.saturating_add(more.count);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

impl Wire for ClassSum {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        [self.class.into(), self.time, self.count, self.bytes].into_iter().for_each(|value| value.put(out));
    }

    #[inline]
    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let class = input.varint()? as u32;
        Ok(Self { class, time: input.varint()?, count: input.varint()?, bytes: input.varint()? })
    }
}

/// A sum for each class, in the order in which they came.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClassSums(pub Vec<ClassSum>);

impl ClassSums {
    #[inline]
    pub fn add(&mut self, more: ClassSum) {
        match self.0.iter_mut().find(|sum| sum.class == more.class) {
            Some(sum) => *sum += more,
            None => self.0.push(more),
        }
    }
}
