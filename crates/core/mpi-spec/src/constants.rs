//! Each ABI's constants, from `constants.txt`.

use crate::ParamKind;

pub struct ConstantRow {
    /// The kind of parameter that takes it.
    pub kind: ParamKind,
    /// Without `MPI_`.
    pub name: &'static str,
    /// For the standard ABI, MPICH and Open MPI, the value in C and in Fortran, as the table spells it.
    pub values: [[Option<&'static str>; 2]; 3],
}

impl ConstantRow {
    /// Its value in the standard ABI.
    pub fn standard(&self) -> i64 {
        let text = self.values[0][0].expect("the standard ABI has every constant");
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
        parsed.unwrap_or_else(|_| panic!("{text} is no number"))
    }

    pub fn is_address(&self) -> bool {
        matches!(self.kind, ParamKind::Buffer | ParamKind::Status | ParamKind::Weight)
    }
}

include!(concat!(env!("OUT_DIR"), "/constants.rs"));
