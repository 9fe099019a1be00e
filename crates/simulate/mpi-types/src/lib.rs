//! What passes between the simulated MPI library's entry points (`mpi-shim`) and its behaviour (`sim-mpi`).
//!
//! Handles and constants are those of the MPI 5 standard ABI, whichever ABI and language the program uses.
//! A function of `sim-mpi` takes its input by value, returns its output, and reaches arrays and statuses through
//! [`Array`] and [`Out`], which translate only the elements that it asks for.
//!
//! ```
//! use rankscope_mpi_types::{Comm, ERR_COMM, Error, Result};
//!
//! fn comm_size(comm: Comm) -> Result<i32> {
//!     if comm == Comm::SELF { Ok(1) } else { Err(Error::new(ERR_COMM, "no such communicator")) }
//! }
//!
//! assert_eq!(comm_size(Comm::NULL).unwrap_err().code, ERR_COMM);
//! ```

mod arguments;
mod callbacks;
mod constants;
mod error;
mod handles;
mod real_mpi;

pub use arguments::{
    Array, ArrayElement, CallArguments, Out, Status, UserBuffer, Word, is_large_form, set_large_form,
};
pub use callbacks::*;
pub use constants::*;
pub use error::{Error, ObjectHandle, Result};
pub use handles::*;
pub use real_mpi::RealMpi;
