//! Simulated programs compute what they do under a real MPI.

mod applications;
mod conformance;
mod python;
mod semantics;
