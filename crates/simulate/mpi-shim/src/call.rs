//! The arguments of a call in progress, by their place in the function's row.
//!
//! All access to the caller's memory rests on one promise, which [`ShimCall::new`] takes: the arguments are what the
//! standard says that they are.

use std::cell::{Cell, RefCell};

use rankscope_mpi_spec::{Abi, LanguageBinding, ParamKind, ParamPassing};
use rankscope_mpi_types::{
    CallArguments, ERR_ARG, ERR_REQUEST, Error, Result, Status, UNDEFINED, UserBuffer,
};

use crate::abi_table::{AbiBinding, AbiTable};
use crate::sections::SectionSubstitute;
use crate::signature::ThunkId;
use crate::table::{FUNCTIONS, FunctionRow, MAX_PARAMS};

const REGISTERS: usize = if IS_ARM { 8 } else { 6 };
const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// What a thunk leaves on the stack. The other arguments follow it.
#[repr(C)]
pub struct ThunkFrame {
    registers: [usize; REGISTERS],
    frame_pointer: usize,
    return_address: usize,
}

pub struct ShimCall {
    frame: *const ThunkFrame,
    pub export: ThunkId,
    pub row: &'static FunctionRow,
    pub dialect: AbiBinding,
    /// A bit for each parameter that this form of the function does not have.
    lacking: u16,
    result: Cell<i64>,
    pub sections: RefCell<Vec<SectionSubstitute>>,
}

impl ShimCall {
    /// # Safety
    /// The frame must hold valid arguments for this export, and outlive the call.
    pub unsafe fn new(frame: *const ThunkFrame, export: ThunkId, abi_table: &'static AbiTable) -> Self {
        let (row, is_fortran) =
            (&FUNCTIONS[usize::from(export.function)], export.binding != LanguageBinding::C);
        let lacking =
            if export.is_large { 0 } else { row.large_only } | if is_fortran { row.c_only } else { 0 };
        let dialect = AbiBinding::new(abi_table, is_fortran);
        Self { frame, export, row, dialect, lacking, result: Cell::new(0), sections: RefCell::default() }
    }

    pub fn caller(&self) -> rankscope_sim_client::CallerRegisters {
        // SAFETY: the frame outlives the call.
        let frame = unsafe { &*self.frame };
        rankscope_sim_client::CallerRegisters {
            // On AArch64 the thunk has put the return address there, and the call has not.
            sp: (&raw const frame.return_address).expose_provenance() + if IS_ARM { 8 } else { 0 },
            link: frame.return_address,
            bp: frame.frame_pointer,
        }
    }

    pub fn kind(&self, param: usize) -> ParamKind {
        self.row.params[param].0
    }

    fn lacks(&self, param: usize) -> bool {
        self.lacking >> param & 1 == 1
    }

    /// An argument as it was passed. Past the last parameter come Fortran's `ierror` and its strings' lengths.
    #[inline]
    pub fn slot(&self, param: usize) -> usize {
        let skipped =
            if self.lacking == 0 { 0 } else { (u32::from(self.lacking) & ((1 << param) - 1)).count_ones() };
        let place = param - skipped as usize;
        let word = if place < REGISTERS { place } else { place + 2 };
        // SAFETY: the function has this argument, which is in the frame or just after it.
        unsafe { *self.frame.cast::<usize>().add(word) }
    }

    pub fn check_pointers(&self) -> Result<()> {
        let mut required = self.row.required & !self.lacking;
        while required != 0 {
            let param = required.trailing_zeros() as usize;
            if self.slot(param) == 0 {
                let is_bad_request =
                    self.kind(param) == ParamKind::Request && self.dialect.abi() == Abi::OpenMpi;
                return Err(Error {
                    code: if is_bad_request { ERR_REQUEST } else { ERR_ARG },
                    ..null_pointer(param)
                });
            }
            required &= required - 1;
        }
        Ok(())
    }

    /// Whether values of a kind have 64 bits here, not 32.
    #[inline]
    fn is_wide(&self, kind: ParamKind) -> bool {
        match kind {
            _ if kind.is_handle() => self.dialect.has_wide_handles(kind),
            _ if kind < ParamKind::IntOrCount => false,
            ParamKind::IntOrCount | ParamKind::IntOrAint => self.export.is_large,
            ParamKind::OldAint | ParamKind::OldAttribute | ParamKind::OldExtraState => {
                !self.dialect.is_fortran
            }
            _ => true,
        }
    }

    /// A scalar argument, translated.
    #[inline]
    pub fn word(&self, param: usize) -> i64 {
        let (kind, passing) = self.row.params[param];
        if self.lacks(param) {
            0
        } else if self.dialect.is_fortran {
            self.replaced_by_section(param).unwrap_or_else(|| self.element(param, 0))
        } else if passing == ParamPassing::In {
            let word = self.slot(param) as i64;
            self.dialect.to_standard(kind, if self.is_wide(kind) { word } else { widen(kind, word as i32) })
        } else {
            self.element(param, 0)
        }
    }

    #[inline]
    fn element(&self, param: usize, index: usize) -> i64 {
        let (kind, address) = (self.kind(param), self.slot(param));
        // SAFETY: the argument points to this many values of its kind.
        let word = unsafe {
            match self.is_wide(kind) {
                true => (address as *const i64).add(index).read_unaligned(),
                false => widen(kind, (address as *const i32).add(index).read_unaligned()),
            }
        };
        self.dialect.to_standard(kind, word)
    }

    /// Translates and stores a scalar output, or the result if `param` is [`MAX_PARAMS`].
    pub fn set_word(&self, param: usize, word: i64) {
        if param == MAX_PARAMS {
            self.result.set(self.dialect.to_theirs(self.kind(param), word));
        } else if !self.lacks(param) {
            self.set_element(param, 0, word);
        }
    }

    #[inline]
    fn set_element(&self, param: usize, index: usize, word: i64) {
        let (kind, address) = (self.kind(param), self.slot(param));
        let word = self.dialect.to_theirs(kind, word);
        let narrow = if kind.is_handle() { word as i32 } else { word.try_into().unwrap_or(UNDEFINED) };
        // SAFETY: the argument points to room for this many values of its kind.
        unsafe {
            match self.is_wide(kind) {
                true => (address as *mut i64).add(index).write_unaligned(word),
                false => (address as *mut i32).add(index).write_unaligned(narrow),
            }
        }
    }

    pub fn buffer(&self, param: usize) -> Result<UserBuffer> {
        match self.export.binding {
            LanguageBinding::F08Descriptors => self.section(param),
            _ => Ok(self.buffer_at(self.slot(param))),
        }
    }

    pub fn buffer_at(&self, address: usize) -> UserBuffer {
        let standard = self
            .dialect
            .constant(ParamKind::Buffer, address as i64)
            .map_or(address, |constant| constant as usize);
        // SAFETY: the program vouches for its buffer.
        unsafe { UserBuffer::new(standard as *mut u8) }
    }

    /// Hands over the error code, and gives what the function returns.
    pub fn finish(&self, code: i32) -> i64 {
        if self.kind(MAX_PARAMS) != ParamKind::ErrorCode {
            return self.result.get();
        }
        let code = if code == 0 { 0 } else { self.dialect.to_theirs(ParamKind::ErrorCode, code.into()) };
        if self.dialect.is_fortran && self.row.has_ierror {
            // SAFETY: this is `ierror`, which `mpi_f08` passes as null if the program left it out.
            if let Some(ierror) = unsafe { (self.slot(self.row.param_count.into()) as *mut i32).as_mut() } {
                *ierror = code as i32;
            }
        }
        code
    }

    fn check_array(&self, param: usize) -> Result<()> {
        if self.lacks(param) || self.slot(param) == 0 {
            return Err(null_pointer(param));
        }
        if self.kind(param) == ParamKind::Weight
            && self.dialect.constant(ParamKind::Weight, self.slot(param) as i64).is_some()
        {
            return Err(Error::new(
                ERR_ARG,
                "MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY stands where weights are needed",
            ));
        }
        Ok(())
    }
}

impl CallArguments for ShimCall {
    fn is_absent(&self, param: usize) -> bool {
        /// `MPI_UNWEIGHTED` in the standard ABI.
        const UNWEIGHTED: i64 = 10;
        let constant = || self.dialect.constant(self.kind(param), self.slot(param) as i64);
        match self.kind(param) {
            _ if self.lacks(param) => true,
            ParamKind::Weight => constant() == Some(UNWEIGHTED),
            ParamKind::Status => self.slot(param) == 0 || constant().is_some(),
            _ => self.slot(param) == 0,
        }
    }

    fn load(&self, param: usize, index: usize) -> Result<i64> {
        self.check_array(param)?;
        Ok(self.element(param, index))
    }

    fn store(&self, param: usize, index: usize, word: i64) -> Result<()> {
        self.check_array(param)?;
        self.set_element(param, index, word);
        Ok(())
    }

    fn bytes(&self, param: usize, count: usize) -> Result<&[u8]> {
        self.check_array(param)?;
        let width = if self.is_wide(self.kind(param)) { 8 } else { 4 };
        // SAFETY: the argument points to this many values of its kind.
        Ok(unsafe { std::slice::from_raw_parts(self.slot(param) as *const u8, count * width) })
    }

    fn load_status(&self, param: usize, index: usize) -> Result<Status> {
        if self.is_absent(param) {
            return Err(Error::new(ERR_ARG, "the status is MPI_STATUS_IGNORE"));
        }
        // SAFETY: the argument points to this many statuses.
        Ok(unsafe { self.dialect.read_status(self.slot(param) as *const u8, index) })
    }

    fn store_status(&self, param: usize, index: usize, status: Status, with_error: bool) {
        if !self.is_absent(param) {
            // SAFETY: the argument points to room for this many statuses.
            unsafe { self.dialect.write_status(self.slot(param) as *mut u8, index, status, with_error) }
        }
    }
}

/// The table has handles without a sign.
pub fn widen(kind: ParamKind, value: i32) -> i64 {
    if kind.is_handle() { (value as u32).into() } else { value.into() }
}

#[cold]
fn null_pointer(param: usize) -> Error {
    Error::new(ERR_ARG, format!("argument {} is a null pointer", param + 1))
}
