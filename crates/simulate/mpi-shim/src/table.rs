//! The tables that the build script derives.

use std::ops::Range;

use rankscope_mpi_spec::{ParamKind, ParamKind as K, ParamPassing, ParamPassing as P};

use crate::signature::SectionHandling;

/// A function. Its masks have a bit for each parameter.
pub struct FunctionRow {
    /// Where its name lies in `NAMES`.
    name: [u16; 2],
    /// Those of C's largest form. What the function returns is at [`MAX_PARAMS`].
    pub params: [(ParamKind, ParamPassing); MAX_PARAMS + 1],
    pub param_count: u8,
    pub large_only: u16,
    pub c_only: u16,
    /// The pointers that must not be null.
    pub required: u16,
    pub has_ierror: bool,
    /// False for clock reads and conversions.
    pub is_recorded: bool,
    pub is_tool_interface: bool,
    pub sections: SectionHandling,
}

impl FunctionRow {
    pub fn name(&self) -> &'static str {
        &NAMES[self.name[0].into()..self.name[1].into()]
    }

    pub fn kinds(&self) -> impl Iterator<Item = ParamKind> {
        self.params[..self.param_count.into()].iter().map(|&(kind, _)| kind)
    }
}

/// The rows of the table of constants that hold a kind's.
pub fn constants_of(kind: ParamKind) -> Range<usize> {
    let [start, end] = GROUPS[kind as usize];
    start.into()..end.into()
}

include!(concat!(env!("OUT_DIR"), "/table.rs"));
