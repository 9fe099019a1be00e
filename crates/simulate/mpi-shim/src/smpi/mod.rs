//! The functions of `include/smpi.h`, the source interface of SimGrid's SMPI.
//!
//! A program that uses them also runs under a real MPI, where they do as little as keeps it correct.
#![allow(clippy::missing_safety_doc, reason = "the header gives their contracts")]

mod folded;
mod malloc;
mod memo;
mod replay;
mod sampling;
mod time;

use std::ffi::{CStr, c_char, c_int};
use std::ptr::NonNull;

use rankscope_sim_client::{self as client, process};

/// # Safety
/// The pointer is a C string that outlives the result, or null.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// The value of this name that all ranks share. It starts as zeros, and is never freed.
fn shared<T>(name: &[u8]) -> NonNull<T> {
    let place = client::named(name, size_of::<T>());
    place.unwrap_or_else(|| client::abort(1, "the memory that the ranks share is used up")).cast()
}

#[unsafe(no_mangle)]
extern "C" fn smpi_is_simulated() -> c_int {
    process::is_rank().into()
}

/// The first of these variables that a launcher has set. The simulator sets them too.
fn from_launcher(variables: &[&str]) -> Option<c_int> {
    variables.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

#[unsafe(no_mangle)]
extern "C" fn smpi_process_index() -> c_int {
    match process::is_rank() {
        true => client::identity().0.0 as c_int,
        false => {
            from_launcher(&["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"]).unwrap_or(0)
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn smpi_global_size() -> c_int {
    match process::is_rank() {
        true => client::identity().1 as c_int,
        false => from_launcher(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"]).unwrap_or(1),
    }
}

/// Under SMPI a rank may leave by this without `MPI_Finalize`, and the others go on.
#[unsafe(no_mangle)]
extern "C" fn smpi_exit(status: c_int) -> ! {
    if status == 0 && process::is_rank() {
        replay::finalize();
    }
    std::process::exit(status)
}
