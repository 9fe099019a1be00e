//! The simulated MPI library in the place of each real one.

mod compiling;
mod constants;
mod loading;
pub mod parity;
