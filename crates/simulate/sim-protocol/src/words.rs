//! Values as 64-bit words. Both ends are one build on one machine, so speed is all that counts.

use rankscope_format::wire::{self, Cursor};

use crate::contribution_list::ContributionList;
use crate::heap::HeapBlock;
use rankscope_format::{Bytes, CollectiveKind, CommRank, Group, RmaKind, RmaSyncKind, SendMode};

pub trait WordCodec: Sized {
    fn put(&self, out: &mut Vec<u64>);
    /// `None` if the words make no sense.
    fn take(input: &mut &[u64]) -> Option<Self>;
}

macro_rules! one_word {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl WordCodec for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u64>) {
                let to: fn(Self) -> u64 = $to;
                out.push(to(*self));
            }

            #[inline]
            fn take(input: &mut &[u64]) -> Option<Self> {
                let from: fn(u64) -> Option<Self> = $from;
                from(*input.split_off_first()?)
            }
        }
    )*};
}

one_word! {
    u64: |value| value, Some;
    u32: u64::from, |word| word.try_into().ok();
    u16: u64::from, |word| word.try_into().ok();
    i32: |value| value as u64, |word| Some(word as i32);
    f64: f64::to_bits, |word| Some(f64::from_bits(word));
    bool: u64::from, |word| Some(word != 0);
    Bytes: |value| value.0, |word| Some(Bytes(word));
    HeapBlock: |value| value.0, |word| Some(HeapBlock(word));
    ContributionList: |value| value.0.0, |word| Some(ContributionList(HeapBlock(word)));
    CommRank: |value| value.0.into(), |word| Some(CommRank(word as u32));
    SendMode: |value| value as u64, |word| SendMode::from_number(word as u8);
    RmaKind: |value| value as u64, |word| RmaKind::from_number(word as u8);
    RmaSyncKind: |value| value as u64, |word| RmaSyncKind::from_number(word as u8);
    CollectiveKind: |value| value as u64, |word| CollectiveKind::from_number(word as u8);
}

impl<T: WordCodec> WordCodec for Option<T> {
    #[inline]
    fn put(&self, out: &mut Vec<u64>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    #[inline]
    fn take(input: &mut &[u64]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<T: WordCodec> WordCodec for Vec<T> {
    fn put(&self, out: &mut Vec<u64>) {
        out.push(self.len() as u64);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u64]) -> Option<Self> {
        let len = u64::take(input).filter(|&len| len <= input.len() as u64)?;
        let mut values = Vec::with_capacity(len as usize);
        for _ in 0..len {
            values.push(T::take(input)?);
        }
        Some(values)
    }
}

/// What is rare goes in the run's own encoding.
macro_rules! as_bytes {
    ($($type:ty),*) => {$(
        impl WordCodec for $type {
            fn put(&self, out: &mut Vec<u64>) {
                let mut bytes = wire::Wire::to_bytes(self);
                bytes.resize(bytes.len().next_multiple_of(8), 0);
                out.push(bytes.len() as u64 / 8);
                out.extend(bytes.as_chunks().0.iter().map(|&chunk| u64::from_le_bytes(chunk)));
            }

            fn take(input: &mut &[u64]) -> Option<Self> {
                let bytes: Vec<u8> = Vec::<u64>::take(input)?.into_iter().flat_map(u64::to_le_bytes).collect();
                wire::Wire::take(&mut Cursor(&bytes)).ok()
            }
        }
    )*};
}

as_bytes!(String, Group, rankscope_format::stored::Definition);

/// Declares structs and enums that go field by field.
macro_rules! messages {
    () => {};
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* } $($rest:tt)*) => {
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $crate::words::WordCodec for $name {
            #[inline]
            fn put(&self, out: &mut Vec<u64>) {
                $($crate::words::WordCodec::put(&self.$field, out);)*
            }

            #[inline]
            fn take(input: &mut &[u64]) -> Option<Self> {
                Some(Self { $($field: $crate::words::WordCodec::take(input)?,)* })
            }
        }
        $crate::words::messages!($($rest)*);
    };
    (
        $(#[$meta:meta])* pub enum $name:ident {
            $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?,)*
        }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $type),* })?,)* }

        const _: () = {
            enum VariantTag { $($variant),* }

            impl $crate::words::WordCodec for $name {
                #[inline(always)]
                fn put(&self, out: &mut Vec<u64>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            out.push(VariantTag::$variant as u64);
                            $($($crate::words::WordCodec::put($field, out);)*)?
                        })*
                    }
                }

                #[inline]
                fn take(input: &mut &[u64]) -> Option<Self> {
                    Some(match [$(VariantTag::$variant),*].get(*input.split_off_first()? as usize)? {
                        $(VariantTag::$variant => Self::$variant $({ $($field: $crate::words::WordCodec::take(input)?),* })?,)*
                    })
                }
            }
        };
        $crate::words::messages!($($rest)*);
    };
}

pub(crate) use messages;
