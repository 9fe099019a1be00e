//! A line about one thread, as text and in the few bytes that it takes until all are sorted.

use std::fmt;
use std::io::{self, Write};

use rankscope_format::WorldRank;
use rankscope_format::wire::{Cursor, Malformed, Wire};

pub struct Line {
    pub rank: WorldRank,
    pub thread: u32,
    pub what: What,
}

/// States and instants have the number of their name.
pub enum What {
    PushState(u32),
    PopState,
    Instant(u32),
    StartLink { key: u64, bytes: u64, tag: i32 },
    EndLink { key: u64 },
}

const NANOS: u64 = 1_000_000_000;

pub struct Seconds(pub u64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:09}", self.0 / NANOS, self.0 % NANOS)
    }
}

impl Line {
    /// `write!` would take most of the export's time.
    pub fn write(&self, at: u64, out: &mut impl Write) -> io::Result<()> {
        let (event, container) = match self.what {
            What::PushState(_) => ("7 ", " S r"),
            What::PopState => ("8 ", " S r"),
            What::Instant(_) => ("9 ", " E r"),
            What::StartLink { .. } => ("10 ", " L 0 m r"),
            What::EndLink { .. } => ("11 ", " L 0 m r"),
        };
        field(out, event, at / NANOS)?;
        out.write_all(b".")?;
        out.write_all(&itoa::Buffer::new().format(NANOS + at % NANOS).as_bytes()[1..])?;
        field(out, container, self.rank.0)?;
        field(out, "t", self.thread)?;
        match self.what {
            What::PushState(value) | What::Instant(value) => field(out, " v", value)?,
            What::PopState => {}
            What::StartLink { key, bytes, tag } => {
                field(out, " ", key)?;
                field(out, " ", bytes)?;
                field(out, " ", tag)?;
            }
            What::EndLink { key } => field(out, " ", key)?,
        }
        out.write_all(b"\n")
    }
}

#[inline(always)]
fn field(out: &mut impl Write, before: &str, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

impl Wire for Line {
    fn put(&self, out: &mut Vec<u8>) {
        (self.rank, self.thread).put(out);
        match self.what {
            What::PushState(value) => (0u8, value).put(out),
            What::PopState => 1u8.put(out),
            What::Instant(value) => (2u8, value).put(out),
            What::StartLink { key, bytes, tag } => ((3u8, key), (bytes, tag)).put(out),
            What::EndLink { key } => (4u8, key).put(out),
        }
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let (rank, thread) = Wire::take(input)?;
        let what = match input.byte()? {
            0 => What::PushState(Wire::take(input)?),
            1 => What::PopState,
            2 => What::Instant(Wire::take(input)?),
            3 => What::StartLink { key: input.varint()?, bytes: input.varint()?, tag: Wire::take(input)? },
            4 => What::EndLink { key: input.varint()? },
            _ => return Err(Malformed("a sorted line is of no known kind")),
        };
        Ok(Self { rank, thread, what })
    }
}
