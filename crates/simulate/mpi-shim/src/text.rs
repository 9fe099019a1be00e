//! Strings. C's end in a NUL; Fortran's are padded with blanks, and their lengths follow the other arguments.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use rankscope_mpi_spec::ParamKind;

use crate::call::ShimCall;
use crate::table::Limit;

impl ShimCall {
    pub fn text(&self, param: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(param))
    }

    pub fn path(&self, param: usize) -> &Path {
        Path::new(OsStr::from_bytes(self.bytes(param)))
    }

    fn bytes(&self, param: usize) -> &[u8] {
        let address = self.slot(param);
        if !self.dialect.is_fortran {
            // SAFETY: the argument is a C string, and has been checked not to be null.
            return unsafe { CStr::from_ptr(address as *const _) }.to_bytes();
        }
        // SAFETY: the argument is a Fortran string of this length.
        let padded = unsafe { slice::from_raw_parts(address as *const u8, self.fortran_length(param)) };
        // Leading blanks count in names, but not in keys, values and file names.
        if self.row.kinds().any(|kind| kind == ParamKind::Info) {
            padded.trim_ascii()
        } else {
            padded.trim_ascii_end()
        }
    }

    /// Compilers before gfortran 8 pass an `int`, and leave the rest of the word undefined.
    fn fortran_length(&self, param: usize) -> usize {
        let earlier = self.row.kinds().take(param).filter(|kind| kind.is_text()).count();
        self.slot(usize::from(self.row.param_count) + 1 + earlier) as u32 as usize
    }

    /// Stores as much as the ABI has room for, and its length if the function returns that too.
    pub fn set_text(&self, param: usize, text: &str) {
        let limit = match self.kind(param) {
            ParamKind::ObjectName => Some(Limit::MAX_OBJECT_NAME),
            ParamKind::ErrorString => Some(Limit::MAX_ERROR_STRING),
            ParamKind::ProcessorName => Some(Limit::MAX_PROCESSOR_NAME),
            ParamKind::LibraryVersion => Some(Limit::MAX_LIBRARY_VERSION_STRING),
            ParamKind::InfoKey => Some(Limit::MAX_INFO_KEY),
            _ => None,
        };
        let mut len = text.len().min(limit.map_or(usize::MAX, |limit| self.dialect.limit(limit) - 1));
        let (room, filler) =
            if self.dialect.is_fortran { (self.fortran_length(param), b' ') } else { (len + 1, 0) };
        len = len.min(room);
        if self.slot(param) != 0 {
            // SAFETY: the program has this much room: the ABI's limit, or what it told the implementation.
            let target = unsafe { slice::from_raw_parts_mut(self.slot(param) as *mut u8, room) };
            target[..len].copy_from_slice(&text.as_bytes()[..len]);
            target[len..].fill(filler);
        }
        if self.kind(param + 1) == ParamKind::TextLength {
            self.set_word(param + 1, len as i64);
        }
    }
}
