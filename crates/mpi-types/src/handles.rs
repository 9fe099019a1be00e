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

handles! {
    Comm { NULL = 0x100, WORLD = 0x101, SELF = 0x102, }
    Group { NULL = 0x108, EMPTY = 0x109, }
    Win { NULL = 0x110, }
    File { NULL = 0x118, }
    Session { NULL = 0x120, }
    Message { NULL = 0x128, NO_PROC = 0x129, }
    Info { NULL = 0x130, ENV = 0x131, }
    Errhandler { NULL = 0x140, ERRORS_ARE_FATAL = 0x141, ERRORS_ABORT = 0x142, ERRORS_RETURN = 0x143, }
    Request { NULL = 0x180, }
    Op {
        NULL = 0x20, SUM = 0x21, MIN = 0x22, MAX = 0x23, PROD = 0x24, BAND = 0x28, BOR = 0x29, BXOR = 0x2a,
        LAND = 0x30, LOR = 0x31, LXOR = 0x32, MINLOC = 0x38, MAXLOC = 0x39, REPLACE = 0x3c, NO_OP = 0x3d,
    }
    Datatype {
        NULL = 0x200, AINT = 0x201, COUNT = 0x202, OFFSET = 0x203, PACKED = 0x207, SHORT = 0x208, INT = 0x209,
        LONG = 0x20a, LONG_LONG = 0x20b, UNSIGNED_SHORT = 0x20c, UNSIGNED = 0x20d, UNSIGNED_LONG = 0x20e,
        UNSIGNED_LONG_LONG = 0x20f, FLOAT = 0x210, C_FLOAT_COMPLEX = 0x212, CXX_FLOAT_COMPLEX = 0x213,
        DOUBLE = 0x214, C_DOUBLE_COMPLEX = 0x216, CXX_DOUBLE_COMPLEX = 0x217, LOGICAL = 0x218,
        INTEGER = 0x219, REAL = 0x21a, COMPLEX = 0x21b, DOUBLE_PRECISION = 0x21c, DOUBLE_COMPLEX = 0x21d,
        CHARACTER = 0x21e, LONG_DOUBLE = 0x220, C_LONG_DOUBLE_COMPLEX = 0x224,
        CXX_LONG_DOUBLE_COMPLEX = 0x225, FLOAT_INT = 0x228, DOUBLE_INT = 0x229, LONG_INT = 0x22a,
        TWO_INT = 0x22b, SHORT_INT = 0x22c, LONG_DOUBLE_INT = 0x22d, TWO_REAL = 0x230,
        TWO_DOUBLE_PRECISION = 0x231, TWO_INTEGER = 0x232, C_BOOL = 0x238, CXX_BOOL = 0x239, WCHAR = 0x23c,
        INT8_T = 0x240, UINT8_T = 0x241, CHAR = 0x243, SIGNED_CHAR = 0x244, UNSIGNED_CHAR = 0x245,
        BYTE = 0x247, INT16_T = 0x248, UINT16_T = 0x249, INT32_T = 0x250, UINT32_T = 0x251, INT64_T = 0x258,
        UINT64_T = 0x259, LOGICAL1 = 0x2c0, INTEGER1 = 0x2c1, LOGICAL2 = 0x2c8, INTEGER2 = 0x2c9,
        REAL2 = 0x2ca, LOGICAL4 = 0x2d0, INTEGER4 = 0x2d1, REAL4 = 0x2d2, COMPLEX4 = 0x2d3, LOGICAL8 = 0x2d8,
        INTEGER8 = 0x2d9, REAL8 = 0x2da, COMPLEX8 = 0x2db, LOGICAL16 = 0x2e0, INTEGER16 = 0x2e1,
        REAL16 = 0x2e2, COMPLEX16 = 0x2e3, COMPLEX32 = 0x2eb, LB = 0x204, UB = 0x205,
    }
}
