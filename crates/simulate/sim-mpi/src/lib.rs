//! MPI's behaviour inside a simulated rank. It knows no ABI and no language binding, only which
//! [`RealMpi`](rankscope_mpi_types::RealMpi) to follow where the standard leaves a choice.
//!
//! [`api`] has a function for each of MPI's, in the conventions of [`rankscope_mpi_types`]. They check their arguments,
//! keep the rank's objects, and pack data for [`rankscope_sim_client`], which carries and times it.
//!
//! ```
//! use rankscope_sim_mpi::api::datatypes::{type_get_extent, type_size, type_vector};
//! use rankscope_mpi_types::{Datatype, ERR_COUNT};
//!
//! let column = type_vector(3, 1, 10, Datatype::DOUBLE).unwrap();
//! assert_eq!((type_size(column), type_get_extent(column)), (Ok(24), Ok((0, 168))));
//! assert_eq!(type_vector(-3, 1, 10, Datatype::DOUBLE).unwrap_err().code, ERR_COUNT);
//! ```
//!
//! What a rank keeps does not grow with the number of ranks, unless the program's own arguments do.

#[macro_use]
mod check;

pub mod api;
mod attributes;
mod collective;
mod communicator;
mod datatype;
mod dimensions;
mod errors;
mod file;
mod group;
mod hints;
mod message;
mod object_common;
mod objects;
mod operation;
mod process;
mod request;
mod resources;
mod session;
mod table;
mod topology;
mod window;
mod words;

pub use errors::raise;
