//! What cannot be written in portable Rust.
//!
//! No MPI function takes a floating-point argument, so a thunk can put what it knows into the first
//! floating-point argument registers and jump on. The integer arguments stay where they are, in registers
//! and on the stack, and no frame is added that an unwinder would have to understand.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod native;
pub(crate) use native::*;
