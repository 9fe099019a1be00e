//! What cannot be written in portable Rust.
//!
//! No MPI function takes a floating-point argument, so a thunk can put what it knows into the first
//! floating-point argument registers and jump on. The integer arguments stay where they are, in registers
//! and on the stack, and no frame is added that an unwinder would have to understand.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod x86_64;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub(crate) use x86_64::*;

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("rankscope records on x86-64 Linux only");
