//! Values as bytes: LEB128 integers (zigzag if signed), and lists and text behind their length.

use std::fmt;

use crate::{CommId, GroupId, ModuleId, RequestId, SiteId, StackId, VariableId, WorldRank};

/// Why bytes that passed their checksum make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

const CUT_SHORT: Malformed = Malformed("it ends in the middle of a value");

/// The bytes that are still to be read.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(CUT_SHORT)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Malformed> {
        let first = self.byte()?;
        if first < 0x80 {
            return Ok(first.into());
        }
        let (mut value, mut shift) = (u64::from(first & 0x7f), 7);
        while shift < 64 {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        Err(Malformed("a number is too long"))
    }

    /// A [`Self::varint`] whose length the processor cannot guess, such as a time. One byte and two take
    /// the same branch.
    #[inline(always)]
    pub fn varied(&mut self) -> Result<u64, Malformed> {
        match *self.0 {
            [low, high, ..] if low & high < 0x80 => {
                let long = low >> 7;
                self.0 = &self.0[1 + usize::from(long)..];
                Ok(u64::from(low & 0x7f) | u64::from(high * long) << 7)
            }
            _ => self.varint(),
        }
    }

    /// Two [`Self::varied`] numbers from one load.
    #[inline(always)]
    pub fn varied_pair(&mut self) -> Result<[u64; 2], Malformed> {
        if let Some(bytes) = self.0.first_chunk() {
            let word = u32::from_le_bytes(*bytes);
            // Two bytes in a row that go on may be a longer number.
            if word & word >> 8 & 0x80_8080 == 0 {
                let first_is_long = word >> 7 & 1;
                let rest = word >> (8 + 8 * first_is_long);
                let second_is_long = rest >> 7 & 1;
                let value = |bits: u32, is_long: u32| (bits & 0x7f | ((bits >> 1 & 0x3f80) * is_long)).into();
                self.0 = &self.0[(2 + first_is_long + second_is_long) as usize..];
                return Ok([value(word, first_is_long), value(rest, second_is_long)]);
            }
        }
        Ok([self.varint()?, self.varint()?])
    }

    fn bytes(&mut self, len: u64) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len as usize).ok_or(CUT_SHORT)
    }
}

#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Writes `value` at `at`, and returns where it ends. It takes up to 10 bytes.
#[inline(always)]
pub fn write_varint(out: &mut [u8], mut at: usize, mut value: u64) -> usize {
    while value >= 0x80 {
        out[at] = value as u8 | 0x80;
        (at, value) = (at + 1, value >> 7);
    }
    out[at] = value as u8;
    at + 1
}

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut Cursor) -> Result<Self, Malformed>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    /// Bytes left over are ignored: that is where a later release may add fields.
    fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        Self::take(&mut Cursor(bytes))
    }
}

impl Wire for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut value = *self;
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
    }

    #[inline]
    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        input.varint()
    }
}

/// Stores a type as another that it converts to, and back if the value allows.
macro_rules! wire_as {
    ($type:ty, $stored:ty, $to:expr, $from:expr) => {
        impl $crate::wire::Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn(Self) -> $stored = $to;
                $crate::wire::Wire::put(&to(*self), out);
            }

            fn take(input: &mut $crate::wire::Cursor) -> Result<Self, $crate::wire::Malformed> {
                let from: fn($stored) -> Option<Self> = $from;
                from($crate::wire::Wire::take(input)?)
                    .ok_or($crate::wire::Malformed("a value is out of range"))
            }
        }
    };
}
pub(crate) use wire_as;

/// Declares a struct that is stored as its fields in order.
macro_rules! wire_struct {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$param:ident = $default:ty>)? { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* }
    ) => {
        $(#[$meta])*
        pub struct $name $(<$param = $default>)? { $($(#[$doc])* pub $field: $type,)* }

        impl $(<$param: $crate::wire::Wire>)? $crate::wire::Wire for $name $(<$param>)? {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Wire::put(&self.$field, out);)*
            }

            fn take(input: &mut $crate::wire::Cursor) -> Result<Self, $crate::wire::Malformed> {
                Ok(Self { $($field: $crate::wire::Wire::take(input)?,)* })
            }
        }
    };
}
pub(crate) use wire_struct;

wire_as!(u32, u64, u64::from, |value| value.try_into().ok());
wire_as!(i32, u64, |value| zigzag(value.into()), |value| unzigzag(value).try_into().ok());
wire_as!(bool, u8, u8::from, |value| Some(value != 0));
wire_as!(WorldRank, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(SiteId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(ModuleId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(StackId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(GroupId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(CommId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(VariableId, u32, |id| id.0, |id| Some(Self(id)));
wire_as!(RequestId, u32, |id| id.0, |id| Some(Self(id)));

impl Wire for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        input.byte()
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let len = input.varint()?;
        Ok(String::from_utf8_lossy(input.bytes(len)?).into_owned())
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        // Collecting results reserves nothing ahead, so a false length costs no memory.
        (0..input.varint()?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        bool::take(input)?.then(|| T::take(input)).transpose()
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Ok((A::take(input)?, B::take(input)?))
    }
}
