//! Simulated programs compute what they do under a real MPI.

mod applications;
mod python;
mod semantics;
