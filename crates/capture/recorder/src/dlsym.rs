//! `dlsym` on the MPI library's own handle, as Julia's MPI.jl and Python's ctypes call it. The loader would answer
//! with the library's function, and the calls would go round the recorder.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::exports::{EXPORTS, THUNKS};
use crate::{arch, link};

type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

arch::forwarder!(dlsym, choose);

/// The C library's `dlsym`, or that of the next tool.
pub fn next() -> Lookup {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if NEXT.load(Relaxed).is_null() {
        // SAFETY: both names are C strings.
        let find = |scope| unsafe { libc::dlvsym(scope, c"dlsym".as_ptr(), arch::FIRST_GLIBC.as_ptr()) };
        // There is no next one if the C library itself was preloaded before us.
        let next = Some(find(libc::RTLD_NEXT)).filter(|next| !next.is_null());
        NEXT.store(next.unwrap_or_else(|| find(libc::RTLD_DEFAULT)), Relaxed);
    }
    // SAFETY: every glibc has `dlsym` in this version, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Lookup>(NEXT.load(Relaxed)) }
}

/// Says who answers. The pseudo-handles depend on the caller's address, so their lookups must not pass through a frame
/// of ours. They find our functions anyway.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Lookup {
    let is_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT && !name.is_null();
    // SAFETY: the caller of `dlsym` passes a C string.
    let is_mpi = || unsafe { CStr::from_ptr(name) }.to_bytes().starts_with(b"MPI_");
    if is_library && is_mpi() { look_up_mpi } else { next() }
}

unsafe extern "C" fn look_up_mpi(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments of `dlsym`.
    let (found, name) = unsafe { (next()(handle, name), CStr::from_ptr(name)) };
    let number = EXPORTS.iter().position(|export| export.name.as_bytes() == name.to_bytes_with_nul());
    // A layer such as MPItrampoline looks up the functions of the MPI behind it. Ours would lead back to that layer.
    match number.filter(|&number| !found.is_null() && link::next(number) == Some(found.addr())) {
        Some(number) => THUNKS[number] as *mut c_void,
        None => found,
    }
}
