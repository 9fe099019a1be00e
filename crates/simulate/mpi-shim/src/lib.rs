//! The library that a simulated rank loads in place of its MPI: the entry points of every ABI and language.
//!
//! The build script makes a small library of thunks for each ABI, and the auditor (`loader/audit.c`) has the
//! loader take that for the MPI's own. Every thunk comes to [`entry`] with a number, which names the function and
//! the binding, and its ABI's constants, a [`abi_table::AbiTable`]. A generated function then reads the arguments through
//! [`call::ShimCall`], which translates them to the standard ABI's, and passes them to `sim-mpi` or to [`own`].
//!
//! This library itself is preloaded, so that its clocks come before libc's. It has no Rust interface:
//! `rankscope simulate` names it in `LD_PRELOAD`, and the auditor in `LD_AUDIT`.
#![cfg(feature = "library")]

mod abi_table;
mod call;
mod callbacks;
mod clocks;
mod dispatch;
mod entry;
mod marks;
mod own;
mod sections;
mod signature;
mod smpi;
mod status;
mod table;
mod text;
mod values;
