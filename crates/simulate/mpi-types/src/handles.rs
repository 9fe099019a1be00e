//! Handles. The predefined ones have the values of the standard ABI.

/// The lowest value of a handle or attribute key that is not predefined.
pub const FIRST_HANDLE: u32 = 0x400;
/// MPICH's handles have no more bits to spare than this.
pub const HANDLE_LIMIT: u32 = 1 << 26;

macro_rules! handles {
    ($($kind:ident { $($name:ident = $value:literal,)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $kind(pub u32);

        impl $kind {
            $(pub const $name: Self = Self($value);)*
        }

        impl crate::Word for $kind {
            fn from_word(word: i64) -> Self {
                Self(word as u32)
            }

            fn to_word(self) -> i64 {
                self.0.into()
            }
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/handles.rs"));
