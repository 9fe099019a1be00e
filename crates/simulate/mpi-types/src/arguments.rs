//! Arguments that stay in the caller's memory.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::{ANY_SOURCE, ANY_TAG, Result, SUCCESS};

/// A message buffer. The program vouches that it holds what the count and datatype describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserBuffer(usize);

impl UserBuffer {
    pub const BOTTOM: Self = Self(0);
    pub const IN_PLACE: Self = Self(1);
    pub const AUTOMATIC: Self = Self(2);

    /// # Safety
    /// The memory must be valid for whatever the MPI call that gets this buffer does with it.
    pub unsafe fn new(address: *mut u8) -> Self {
        Self(address as usize)
    }

    pub fn address(self) -> *mut u8 {
        self.0 as *mut u8
    }

    pub fn is_in_place(self) -> bool {
        self == Self::IN_PLACE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub bytes: i64,
    pub is_cancelled: bool,
}

impl Status {
    pub const EMPTY: Self =
        Self { source: ANY_SOURCE, tag: ANY_TAG, error: SUCCESS, bytes: 0, is_cancelled: false };
}

/// The arguments of a call in progress. Each method translates one element of the parameter at a position.
pub trait CallArguments {
    /// Whether it is null, or a constant such as `MPI_UNWEIGHTED` or `MPI_STATUS_IGNORE`.
    fn is_absent(&self, param: usize) -> bool;
    fn load(&self, param: usize, index: usize) -> Result<i64>;
    fn store(&self, param: usize, index: usize, word: i64) -> Result<()>;
    /// The first `count` elements as they lie in the caller's memory, untranslated.
    fn bytes(&self, param: usize, count: usize) -> Result<&[u8]>;
    fn load_status(&self, param: usize, index: usize) -> Result<Status>;
    /// Does nothing if the status is ignored.
    fn store_status(&self, param: usize, index: usize, status: Status, with_error: bool);
}

/// An integer, a logical or a handle.
pub trait Word: Copy {
    fn from_word(word: i64) -> Self;
    fn to_word(self) -> i64;
}

macro_rules! integer_words {
    ($($integer:ty)*) => {$(
        impl Word for $integer {
            fn from_word(word: i64) -> Self {
                word as Self
            }

            fn to_word(self) -> i64 {
                self as i64
            }
        }
    )*};
}

integer_words!(i32 i64 usize);

impl Word for bool {
    fn from_word(word: i64) -> Self {
        word != 0
    }

    fn to_word(self) -> i64 {
        self.into()
    }
}

/// What an [`Array`] can hold.
pub trait ArrayElement: Copy {
    fn load(arguments: &dyn CallArguments, param: usize, index: usize) -> Result<Self>;
    fn store(self, arguments: &dyn CallArguments, param: usize, index: usize) -> Result<()>;
}

impl<T: Word> ArrayElement for T {
    fn load(arguments: &dyn CallArguments, param: usize, index: usize) -> Result<Self> {
        arguments.load(param, index).map(T::from_word)
    }

    fn store(self, arguments: &dyn CallArguments, param: usize, index: usize) -> Result<()> {
        arguments.store(param, index, self.to_word())
    }
}

impl ArrayElement for Status {
    fn load(arguments: &dyn CallArguments, param: usize, index: usize) -> Result<Self> {
        arguments.load_status(param, index)
    }

    fn store(self, arguments: &dyn CallArguments, param: usize, index: usize) -> Result<()> {
        arguments.store_status(param, index, self, true);
        Ok(())
    }
}

/// An array of the caller's. The program vouches for the length that the standard gives it.
#[derive(Clone, Copy)]
pub struct Array<'call, T> {
    arguments: &'call dyn CallArguments,
    param: usize,
    element: PhantomData<T>,
}

impl<'call, T: ArrayElement> Array<'call, T> {
    pub fn new(arguments: &'call dyn CallArguments, param: usize) -> Self {
        Self { arguments, param, element: PhantomData }
    }

    /// Whether it is null, or a constant such as `MPI_UNWEIGHTED` or `MPI_STATUSES_IGNORE`.
    pub fn is_absent(self) -> bool {
        self.arguments.is_absent(self.param)
    }

    pub fn get(self, index: usize) -> Result<T> {
        T::load(self.arguments, self.param, index)
    }

    pub fn set(self, index: usize, value: T) -> Result<()> {
        value.store(self.arguments, self.param, index)
    }

    pub fn read(self, length: usize) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(length.min(1 << 20));
        for index in 0..length {
            values.push(self.get(index)?);
        }
        Ok(values)
    }

    /// For telling quickly whether it has changed. The slice must not be kept across a write.
    pub fn bytes(self, length: usize) -> Result<&'call [u8]> {
        self.arguments.bytes(self.param, length)
    }

    pub fn write(self, values: &[T]) -> Result<()> {
        values.iter().enumerate().try_for_each(|(index, &value)| self.set(index, value))
    }
}

/// An output that is set even when the call fails.
#[derive(Clone, Copy)]
pub struct Out<'call, T>(Array<'call, T>);

impl<'call, T: ArrayElement> Out<'call, T> {
    pub fn new(arguments: &'call dyn CallArguments, param: usize) -> Self {
        Self(Array::new(arguments, param))
    }
}

impl<T: Word> Out<'_, T> {
    pub fn set(self, value: T) -> Result<()> {
        self.0.set(0, value)
    }
}

impl Out<'_, Status> {
    /// Leaves `MPI_ERROR` as it is, as the standard asks of calls that return one status.
    pub fn set(self, status: Status) {
        self.0.arguments.store_status(self.0.param, 0, status, false);
    }

    /// For a request that is null or inactive. The standard's empty status includes `MPI_ERROR`.
    pub fn set_empty(self) {
        self.0.arguments.store_status(self.0.param, 0, Status::EMPTY, true);
    }
}

thread_local! {
    static IS_LARGE_FORM: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's latest call is the `_c` form of its function.
pub fn is_large_form() -> bool {
    IS_LARGE_FORM.get()
}

pub fn set_large_form(is_large: bool) {
    IS_LARGE_FORM.set(is_large);
}
