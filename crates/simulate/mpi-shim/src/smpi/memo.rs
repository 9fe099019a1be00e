//! `SMPI_SHARED_CALL`: the first rank calls a function, and all get its result.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use rankscope_sim_client::{self as client, process};
use rankscope_sim_protocol::memory::PAGE;

use super::{bytes, shared};

/// The thread that is in such a call, or 0, and how many it is in. `malloc` cannot use a thread-local variable.
static CALLER: AtomicUsize = AtomicUsize::new(0);
static DEPTH: AtomicUsize = AtomicUsize::new(0);

/// Whether the result is known, and the result.
type SharedResult = [AtomicUsize; 2];

pub fn this_thread() -> usize {
    // SAFETY: it cannot fail.
    unsafe { libc::pthread_self() as usize }
}

#[inline]
pub fn is_calling() -> bool {
    let caller = CALLER.load(Relaxed);
    caller != 0 && caller == this_thread()
}

/// Zeroed memory that all ranks see, with its size in the word before it. It never begins a page, as the
/// regions of `smpi/shared-malloc:local` do, unless its alignment asks for that.
pub fn allocate(len: usize, alignment: usize) -> *mut c_void {
    let head = alignment.max(16);
    let carved = len.checked_add(head).and_then(|whole| client::carve_shared(whole, 2 * head));
    let Some(start) = carved else { return ptr::null_mut() };
    // SAFETY: the room has just been carved.
    unsafe {
        let memory = start.as_ptr().add(head);
        memory.cast::<usize>().sub(1).write(len);
        memory.cast()
    }
}

/// The size of what [`allocate`] gave. `None` at the start of a page.
///
/// # Safety
/// The address is from that function, or begins a page.
pub unsafe fn len(memory: *mut c_void) -> Option<usize> {
    // SAFETY: the caller's promise.
    (!memory.addr().is_multiple_of(PAGE as usize)).then(|| unsafe { memory.cast::<usize>().sub(1).read() })
}

/// # Safety
/// Both are C strings or null.
unsafe fn memo(function: *const c_char, key: *const c_char) -> &'static SharedResult {
    static KNOWN: Mutex<BTreeMap<Vec<u8>, &'static SharedResult>> = Mutex::new(BTreeMap::new());
    // SAFETY: the caller's promise.
    let name = unsafe { [b"call ", bytes(function), b"\0", bytes(key)] }.concat();
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(name).or_insert_with_key(|name| {
        if !process::is_rank() {
            return Box::leak(Box::default());
        }
        // SAFETY: it is aligned, starts as zeros and is never freed.
        unsafe { shared(name).as_ref() }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_known_call(function: *const c_char, key: *const c_char) -> c_int {
    // SAFETY: the texts are the caller's.
    let is_known = unsafe { memo(function, key) }[0].load(Relaxed) != 0;
    if !is_known && (is_calling() || CALLER.compare_exchange(0, this_thread(), Relaxed, Relaxed).is_ok()) {
        DEPTH.fetch_add(1, Relaxed);
    }
    is_known.into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_get_call(function: *const c_char, key: *const c_char) -> *mut c_void {
    // SAFETY: the texts are the caller's.
    let [_, result] = unsafe { memo(function, key) };
    result.load(Relaxed) as *mut c_void
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_set_call(
    function: *const c_char,
    key: *const c_char,
    value: *mut c_void,
) -> *mut c_void {
    if is_calling() && DEPTH.fetch_sub(1, Relaxed) == 1 {
        CALLER.store(0, Relaxed);
    }
    // SAFETY: the texts are the caller's.
    let [is_known, result] = unsafe { memo(function, key) };
    result.store(value as usize, Relaxed);
    is_known.store(1, Relaxed);
    value
}
