//! Each ABI's layout of a status, which C and all Fortran bindings share.

use rankscope_mpi_spec::{Abi, ParamKind};
use rankscope_mpi_types::Status;

use crate::abi_table::AbiBinding;

/// Room for a status of any ABI.
pub type StatusWords = [i32; 8];

/// Indices into a status's words. The tag and the error code follow the source.
struct StatusIndices {
    len: usize,
    source: usize,
    /// The two words of the byte count.
    bytes: usize,
}

impl AbiBinding {
    fn layout(self) -> StatusIndices {
        let layout = self.abi().constants().status;
        StatusIndices {
            len: layout.size / 4,
            source: layout.source / 4,
            bytes: if layout.source == 0 { 4 } else { 0 },
        }
    }

    /// # Safety
    /// There must be a status at this index.
    pub unsafe fn read_status(self, statuses: *const u8, index: usize) -> Status {
        let StatusIndices { len, source, bytes } = self.layout();
        // SAFETY: every word read lies within that status.
        let word = |at: usize| unsafe { statuses.cast::<i32>().add(index * len + at).read_unaligned() };
        let (high, is_cancelled) = match self.abi() {
            Abi::Mpich => ((word(bytes + 1) as u32 >> 1) as i32, word(bytes + 1) & 1 == 1),
            _ => (word(bytes + 1), word(3) != 0),
        };
        let field = |kind, at| self.to_standard(kind, word(source + at).into()) as i32;
        Status {
            source: field(ParamKind::Rank, 0),
            tag: field(ParamKind::Tag, 1),
            error: field(ParamKind::ErrorCode, 2),
            bytes: i64::from(high) << 32 | i64::from(word(bytes) as u32),
            is_cancelled,
        }
    }

    /// # Safety
    /// There must be room for a status at this index.
    pub unsafe fn write_status(self, statuses: *mut u8, index: usize, status: Status, with_error: bool) {
        let StatusIndices { len, source, bytes } = self.layout();
        // SAFETY: every word written lies within that status.
        let set = |at: usize, word: i64| unsafe {
            statuses.cast::<i32>().add(index * len + at).write_unaligned(word as i32)
        };
        set(source, self.to_theirs(ParamKind::Rank, status.source.into()));
        set(source + 1, self.to_theirs(ParamKind::Tag, status.tag.into()));
        if with_error {
            set(source + 2, self.to_theirs(ParamKind::ErrorCode, status.error.into()));
        }
        set(bytes, status.bytes);
        if self.abi() == Abi::Mpich {
            set(bytes + 1, status.bytes >> 32 << 1 | i64::from(status.is_cancelled));
        } else {
            set(bytes + 1, status.bytes >> 32);
            set(3, status.is_cancelled.into());
        }
    }
}
