//! A line about one thread, as text and in the few bytes that it takes until all are sorted.

use std::fmt;
use std::io::{self, Write};

use rankscope_format::WorldRank;
use rankscope_format::wire::{Cursor, Malformed, Wire};

pub struct PajeLine {
    pub rank: WorldRank,
    pub thread: u32,
    pub what: PajeEvent,
}

/// States and instants have the number of their name.
pub enum PajeEvent {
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

impl PajeLine {
    /// `write!` would take most of the export's time.
    pub fn write(&self, at: u64, out: &mut impl Write) -> io::Result<()> {
        let (event, container) = match self.what {
            PajeEvent::PushState(_) => ("7 ", " S r"),
            PajeEvent::PopState => ("8 ", " S r"),
            PajeEvent::Instant(_) => ("9 ", " E r"),
            PajeEvent::StartLink { .. } => ("10 ", " L 0 m r"),
            PajeEvent::EndLink { .. } => ("11 ", " L 0 m r"),
        };
        field(out, event, at / NANOS)?;
        out.write_all(b".")?;
        out.write_all(&itoa::Buffer::new().format(NANOS + at % NANOS).as_bytes()[1..])?;
        field(out, container, self.rank.0)?;
        field(out, "t", self.thread)?;
        match self.what {
            PajeEvent::PushState(value) | PajeEvent::Instant(value) => field(out, " v", value)?,
            PajeEvent::PopState => {}
            PajeEvent::StartLink { key, bytes, tag } => {
                field(out, " ", key)?;
                field(out, " ", bytes)?;
                field(out, " ", tag)?;
            }
            PajeEvent::EndLink { key } => field(out, " ", key)?,
        }
        out.write_all(b"\n")
    }
}

#[inline(always)]
fn field(out: &mut impl Write, before: &str, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

impl Wire for PajeLine {
    fn put(&self, out: &mut Vec<u8>) {
        (self.rank, self.thread).put(out);
        match self.what {
            PajeEvent::PushState(value) => (0u8, value).put(out),
            PajeEvent::PopState => 1u8.put(out),
            PajeEvent::Instant(value) => (2u8, value).put(out),
            PajeEvent::StartLink { key, bytes, tag } => ((3u8, key), (bytes, tag)).put(out),
            PajeEvent::EndLink { key } => (4u8, key).put(out),
        }
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let (rank, thread) = Wire::take(input)?;
        let what = match input.byte()? {
            0 => PajeEvent::PushState(Wire::take(input)?),
            1 => PajeEvent::PopState,
            2 => PajeEvent::Instant(Wire::take(input)?),
            3 => {
                PajeEvent::StartLink { key: input.varint()?, bytes: input.varint()?, tag: Wire::take(input)? }
            }
            4 => PajeEvent::EndLink { key: input.varint()? },
            _ => return Err(Malformed("a sorted line is of no known kind")),
        };
        Ok(Self { rank, thread, what })
    }
}
