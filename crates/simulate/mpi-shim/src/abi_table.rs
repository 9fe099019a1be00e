//! Translation between an ABI's handles and constants and the standard ABI's.

use rankscope_mpi_spec::{Abi, ParamKind};
use rankscope_mpi_types::{ERR_LASTCODE, ERR_OTHER, FIRST_HANDLE, HANDLE_LIMIT, RealMpi};

use crate::signature::ABSENT;
use crate::table::{CONSTANT_COUNT, Limit, STANDARD, constants_of};

/// An ABI's column of the table of constants, which lies in its library (see `build/abi_table.rs`).
#[repr(C)]
pub struct AbiTable {
    column: usize,
    /// In C and in Fortran.
    values: [[i64; CONSTANT_COUNT]; 2],
}

/// An ABI as one language sees it.
#[derive(Clone, Copy)]
pub struct AbiBinding {
    abi_table: &'static AbiTable,
    pub is_fortran: bool,
}

/// What a handle becomes that is neither predefined nor one of ours.
const INVALID_HANDLE: i64 = 0;

impl AbiBinding {
    pub fn new(abi_table: &'static AbiTable, is_fortran: bool) -> Self {
        Self { abi_table, is_fortran }
    }

    pub fn in_fortran(self) -> Self {
        Self { is_fortran: true, ..self }
    }

    pub fn abi(self) -> Abi {
        match self.abi_table.column {
            0 => Abi::Standard,
            1 => Abi::Mpich,
            _ => Abi::OpenMpi,
        }
    }

    pub fn real_mpi(self) -> RealMpi {
        match self.abi() {
            Abi::Standard => RealMpi::Unknown,
            Abi::Mpich => RealMpi::Mpich,
            Abi::OpenMpi => RealMpi::OpenMpi,
        }
    }

    pub fn limit(self, limit: Limit) -> usize {
        self.abi_table.values[0][limit as usize] as usize
    }

    pub fn has_wide_handles(self, kind: ParamKind) -> bool {
        !self.is_fortran && (self.abi() != Abi::Mpich || kind == ParamKind::File)
    }

    /// The standard value of one of this dialect's constants.
    pub fn constant(self, kind: ParamKind, value: i64) -> Option<i64> {
        let rows = constants_of(kind);
        let found = self.values()[rows.clone()].iter().position(|&theirs| theirs == value)?;
        Some(STANDARD[rows.start + found])
    }

    pub fn their_constant(self, kind: ParamKind, value: i64) -> Option<i64> {
        let row = constants_of(kind).find(|&row| STANDARD[row] == value)?;
        Some(self.values()[row]).filter(|&theirs| theirs != ABSENT)
    }

    fn values(self) -> &'static [i64; CONSTANT_COUNT] {
        &self.abi_table.values[usize::from(self.is_fortran)]
    }

    #[inline]
    pub fn to_standard(self, kind: ParamKind, value: i64) -> i64 {
        match kind {
            _ if kind.is_handle() => {
                let number = value ^ self.tag(kind);
                if (FIRST_HANDLE.into()..HANDLE_LIMIT.into()).contains(&number) {
                    return number;
                }
                self.constant(kind, value).unwrap_or(INVALID_HANDLE)
            }
            ParamKind::Rank | ParamKind::Tag if value >= 0 => value,
            ParamKind::RequestIndex if self.is_fortran && value > 0 => value - 1,
            ParamKind::TextRoom if self.is_fortran && value > 0 => value + 1,
            _ if kind.has_constants() => self.constant_to_standard(kind, value),
            _ => value,
        }
    }

    #[inline]
    pub fn to_theirs(self, kind: ParamKind, value: i64) -> i64 {
        match kind {
            _ if kind.is_handle() && value >= FIRST_HANDLE.into() => value | self.tag(kind),
            _ if kind.is_handle() => self.their_constant(kind, value).unwrap_or_else(|| self.null(kind)),
            ParamKind::Rank | ParamKind::Tag if value >= 0 => value,
            ParamKind::RequestIndex if self.is_fortran && value >= 0 => value + 1,
            ParamKind::TextRoom if self.is_fortran && value > 0 => value - 1,
            _ if kind.has_constants() => self.constant_to_theirs(kind, value),
            _ => value,
        }
    }

    /// The bits that make a handle of ours out of its number. They tell its kind, and set it apart from the ABI's
    /// predefined handles and from any address. So no table is needed, neither here nor for `c2f` and `f2c`.
    fn tag(self, kind: ParamKind) -> i64 {
        let mark = match self.abi() {
            Abi::Mpich => 1 << 31,
            _ if self.is_fortran => 1 << 30,
            _ => 1 << 62,
        };
        mark | (kind as i64 * i64::from(HANDLE_LIMIT))
    }

    #[cold]
    fn null(self, kind: ParamKind) -> i64 {
        let lowest = constants_of(kind).min_by_key(|&row| STANDARD[row]);
        self.values()[lowest.expect("each kind of handle has a null one")]
    }

    fn constant_to_standard(self, kind: ParamKind, value: i64) -> i64 {
        let other_language = Self { is_fortran: !self.is_fortran, ..self };
        match (kind, self.constant(kind, value)) {
            (ParamKind::AccessMode | ParamKind::Assertion, _) => {
                flags(value, |bit| self.permuted(kind, bit, true))
            }
            (_, Some(standard)) => standard,
            (ParamKind::ErrorCode, None) if value >= self.last_error() => {
                value - self.last_error() + i64::from(ERR_LASTCODE)
            }
            (ParamKind::ErrorCode, None) if value > 0 => value + i64::from(i32::MIN),
            // MPICH's keys differ between the languages, and programs pass them from one to the other.
            (ParamKind::Keyval, None) if other_language.constant(kind, value).is_some() => {
                other_language.permuted(kind, value, true)
            }
            (_, None) => self.permuted(kind, value, true),
        }
    }

    fn constant_to_theirs(self, kind: ParamKind, value: i64) -> i64 {
        match (kind, self.their_constant(kind, value)) {
            (ParamKind::AccessMode | ParamKind::Assertion, _) => {
                flags(value, |bit| self.permuted(kind, bit, false))
            }
            (_, Some(theirs)) => theirs,
            (ParamKind::ErrorCode, None) if value >= ERR_LASTCODE.into() => {
                value - i64::from(ERR_LASTCODE) + self.last_error()
            }
            (ParamKind::ErrorCode, None) if value > 0 => self.permuted(kind, ERR_OTHER.into(), false),
            (ParamKind::ErrorCode, None) if value - i64::from(i32::MIN) <= self.last_error() => {
                value - i64::from(i32::MIN)
            }
            (_, None) => self.permuted(kind, value, false),
        }
    }

    /// Added error codes lie above it. Codes below it that the table lacks travel as negative numbers.
    fn last_error(self) -> i64 {
        self.limit(Limit::ERR_LASTCODE) as i64
    }

    /// Translates one to one: a value that is a constant only on the other side becomes one that is a constant only
    /// on this side. So what is invalid stays invalid, and comes back unchanged.
    fn permuted(self, kind: ParamKind, mut value: i64, is_to_standard: bool) -> i64 {
        let step = |value, is_to_standard| match is_to_standard {
            true => self.constant(kind, value),
            false => self.their_constant(kind, value),
        };
        if let Some(translated) = step(value, is_to_standard) {
            return translated;
        }
        while let Some(next) = step(value, !is_to_standard) {
            value = next;
        }
        value
    }
}

fn flags(value: i64, translate: impl Fn(i64) -> i64) -> i64 {
    (0..32)
        .map(|bit| value & 1 << bit)
        .filter(|&flag| flag != 0)
        .fold(0, |flags, flag| flags | translate(flag))
}
