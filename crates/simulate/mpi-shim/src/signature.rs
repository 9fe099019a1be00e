//! How a thunk names a function, and what the tables say of its arrays. The build script shares this file.

use rankscope_mpi_spec::LanguageBinding;

/// What becomes of a Fortran array section with gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionHandling {
    /// Only its address matters.
    Locate,
    /// The call is done with it when it returns, so a copy serves.
    Copy,
    /// A datatype that describes it replaces the count and datatype that follow.
    Describe,
    Refuse,
}

/// One exported name of a function.
#[derive(Clone, Copy, Debug)]
pub struct ThunkId {
    /// Its place in the table.
    pub function: u16,
    pub binding: LanguageBinding,
    /// The form with 64-bit counts.
    pub is_large: bool,
    /// A profiling name.
    pub is_hidden: bool,
    /// The number that `build/symbols.txt` gives this name.
    pub constant: u8,
}

#[allow(dead_code, reason = "the build script encodes, and the library decodes")]
impl ThunkId {
    pub fn encode(self) -> u32 {
        u32::from(self.function)
            | (self.binding as u32) << 16
            | u32::from(self.is_large) << 18
            | u32::from(self.is_hidden) << 19
            | u32::from(self.constant) << 24
    }

    pub fn decode(code: u32) -> Self {
        use LanguageBinding::*;
        Self {
            function: code as u16,
            binding: [C, Fortran, F08, F08Descriptors][code as usize >> 16 & 3],
            is_large: code >> 18 & 1 == 1,
            is_hidden: code >> 19 & 1 == 1,
            constant: (code >> 24) as u8,
        }
    }
}

/// Stands for a constant that an ABI lacks.
pub const ABSENT: i64 = i64::MIN;
