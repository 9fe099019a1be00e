//! A function for each of MPI's, under its name in lower case without `MPI_`.
//!
//! The build script of `mpi-shim` finds them by the lines that begin with `pub fn`, also inside a macro's call.
#![allow(clippy::too_many_arguments, reason = "they are MPI's")]

pub mod attributes;
pub mod buffers;
pub mod collectives;
pub mod communicators;
pub mod datatypes;
pub mod environment;
pub mod errors;
pub mod file_access;
pub mod files;
pub mod groups;
pub mod info;
pub mod operations;
pub mod packing;
pub mod partitioned;
pub mod point_to_point;
pub mod requests;
pub mod sessions;
pub mod synchronisation;
pub mod topologies;
pub mod transfers;
pub mod windows;
