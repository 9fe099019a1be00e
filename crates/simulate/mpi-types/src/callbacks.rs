//! The program's callbacks. Each holds its extra state, and translates to its own ABI and language.

use std::sync::Arc;

use crate::{Datatype, ObjectHandle, Result, Status};

/// An attribute's value. How it was set decides how each language reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// Set from C.
    Pointer(usize),
    /// Set from Fortran; C reads a pointer to an `MPI_Aint`.
    Aint(i64),
    /// Predefined, or set by Fortran's `MPI_ATTR_PUT`; C reads a pointer to an `int`.
    Int(i32),
}

/// Takes the input vector, the vector to update, and their count and datatype.
pub type Reduction = Arc<dyn Fn(*const u8, *mut u8, i64, Datatype) + Send + Sync>;
/// Takes the old object, the key and the value, and returns the copy's value if it is to have one.
pub type CopyAttribute = Arc<dyn Fn(ObjectHandle, i32, Attribute) -> Result<Option<Attribute>> + Send + Sync>;
pub type DeleteAttribute = Arc<dyn Fn(ObjectHandle, i32, Attribute) -> Result<()> + Send + Sync>;
/// Takes the error code, and returns it as the handler has left it.
pub type HandleError = Arc<dyn Fn(ObjectHandle, i32) -> i32 + Send + Sync>;
pub type QueryRequest = Arc<dyn Fn(&mut Status) -> Result<()> + Send + Sync>;
pub type FreeRequest = Arc<dyn Fn() -> Result<()> + Send + Sync>;
/// Takes whether the request is complete.
pub type CancelRequest = Arc<dyn Fn(bool) -> Result<()> + Send + Sync>;
