//! Scalar arguments as the Rust types that implementations take and return.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rankscope_mpi_spec::{LanguageBinding, ParamKind};
use rankscope_mpi_types::{self as types, *};

use crate::abi_table::AbiBinding;
use crate::call::ShimCall;

pub trait InputValue {
    fn get(call: &ShimCall, param: usize) -> Self;
}

pub trait OutputValue {
    fn put(self, call: &ShimCall, param: usize);
}

impl ShimCall {
    pub fn get<T: InputValue>(&self, param: usize) -> T {
        T::get(self, param)
    }

    /// `None` leaves the argument as it is.
    pub fn put<T: OutputValue>(&self, param: usize, value: impl Into<Option<T>>) {
        if let Some(value) = value.into() {
            value.put(self, param);
        }
    }
}

macro_rules! words {
    ($($word:ty)*) => {$(
        impl InputValue for $word {
            fn get(call: &ShimCall, param: usize) -> Self {
                Self::from_word(call.word(param))
            }
        }

        impl OutputValue for $word {
            fn put(self, call: &ShimCall, param: usize) {
                call.set_word(param, self.to_word());
            }
        }
    )*};
}

words!(i32 i64 bool Comm GroupHandle Win File Session Message Info Errhandler Request OpHandle Datatype);

impl OutputValue for f64 {
    fn put(self, call: &ShimCall, param: usize) {
        call.set_word(param, self.to_bits() as i64);
    }
}

impl OutputValue for usize {
    fn put(self, call: &ShimCall, param: usize) {
        // Before `mpi_f08`, the argument is the detached buffer itself.
        if call.kind(param) != ParamKind::DetachedBuffer {
            call.set_word(param, self as i64);
        } else if call.export.binding != LanguageBinding::Fortran {
            let is_automatic = self == UserBuffer::AUTOMATIC.address() as usize;
            let constant =
                call.dialect.their_constant(ParamKind::Buffer, self as i64).filter(|_| is_automatic);
            call.set_word(param, constant.unwrap_or(self as i64));
        }
    }
}

impl OutputValue for String {
    fn put(self, call: &ShimCall, param: usize) {
        call.set_text(param, &self);
    }
}

impl InputValue for Status {
    fn get(call: &ShimCall, param: usize) -> Self {
        call.load_status(param, 0).unwrap_or(Status::EMPTY)
    }
}

impl OutputValue for Status {
    fn put(self, call: &ShimCall, param: usize) {
        call.store_status(param, 0, self, true);
    }
}

impl InputValue for Attribute {
    fn get(call: &ShimCall, param: usize) -> Self {
        call.dialect.attribute(call.word(param), call.kind(param) == ParamKind::OldAttribute)
    }
}

impl OutputValue for Attribute {
    fn put(self, call: &ShimCall, param: usize) {
        let kind = match call.get::<i32>(param - 1) {
            types::HOST | types::IO => ParamKind::Rank,
            types::LASTUSEDCODE => ParamKind::ErrorCode,
            types::WIN_CREATE_FLAVOR => ParamKind::WinFlavor,
            types::WIN_MODEL => ParamKind::WinModel,
            _ => ParamKind::Int,
        };
        let translated = match self {
            Self::Int(value) => Self::Int(call.dialect.to_theirs(kind, value.into()) as i32),
            other => other,
        };
        let word = call.dialect.attribute_word(translated);
        // `MPI_ATTR_GET` gives the low bits of what does not fit.
        let is_cut = call.dialect.is_fortran && call.kind(param) == ParamKind::OldAttribute;
        call.set_word(param, if is_cut { (word as i32).into() } else { word });
    }
}

impl AbiBinding {
    /// An attribute that this language sets. Old functions are those of MPI 1.
    pub fn attribute(self, word: i64, is_old: bool) -> Attribute {
        match (self.is_fortran, is_old) {
            (false, _) => Attribute::Pointer(word as usize),
            (true, false) => Attribute::Aint(word),
            (true, true) => Attribute::Int(word as i32),
        }
    }

    /// An attribute as this language reads it.
    pub fn attribute_word(self, attribute: Attribute) -> i64 {
        let value = match attribute {
            Attribute::Pointer(address) => return address as i64,
            Attribute::Aint(value) => value,
            Attribute::Int(value) => value.into(),
        };
        if self.is_fortran { value } else { lasting_address(value) as i64 }
    }
}

/// The address of a cell that holds `value` for good. Its low half comes first, so it serves as an `int` too.
fn lasting_address(value: i64) -> *const i64 {
    static CELLS: Mutex<BTreeMap<i64, Box<i64>>> = Mutex::new(BTreeMap::new());
    let mut cells = CELLS.lock().unwrap_or_else(PoisonError::into_inner);
    &raw const **cells.entry(value).or_insert_with(|| Box::new(value))
}
