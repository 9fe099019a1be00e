//! The C library's allocator, with two diversions: large allocations are folded under
//! `smpi/auto-shared-malloc-thresh`, and those of an `SMPI_SHARED_CALL` go where all ranks see them.
//!
//! All else passes to the next definition, which may be an allocator that the program has brought.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr};

use rankscope_sim_client::folding::ZONE;
use rankscope_sim_client::{self as client, process};
use rankscope_sim_protocol::memory::PAGE;

use super::{folded, memo};

/// What `malloc` aligns to.
const ALIGNMENT: usize = 16;

/// Calls the definition that ours hides, or gives `$early` while that is being looked up, which may allocate.
macro_rules! next {
    ($name:literal($($argument:expr => $type:ty),*) -> $result:ty, $early:expr) => {{
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        let found = match FOUND.load(Relaxed) {
            0 => look_up($name, &FOUND),
            found => found,
        };
        let function = mem::transmute::<usize, Option<unsafe extern "C" fn($($type),*) -> $result>>(found);
        function.map_or($early, |function| function($($argument),*))
    }};
}

#[cold]
fn look_up(name: &CStr, found: &AtomicUsize) -> usize {
    static LOOKER: AtomicUsize = AtomicUsize::new(0);
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    let me = memo::this_thread();
    if IS_LOOKING.load(Relaxed) && LOOKER.load(Relaxed) == me {
        return 0;
    }
    LOOKER.store(me, Relaxed);
    IS_LOOKING.store(true, Relaxed);
    found.store(process::hidden_symbol(name), Relaxed);
    IS_LOOKING.store(false, Relaxed);
    found.load(Relaxed)
}

/// An allocation that is never diverted.
pub fn private(len: usize) -> *mut c_void {
    // SAFETY: this is its signature.
    unsafe { next!(c"malloc"(len => usize) -> *mut c_void, ptr::null_mut()) }
}

/// This library's own memory must keep its contents, and its allocations may come from within `malloc`.
struct PrivateAllocator;

#[global_allocator]
static PRIVATE: PrivateAllocator = PrivateAllocator;

// SAFETY: it passes each request to a C allocator, with the alignment where `malloc`'s may not do.
unsafe impl GlobalAlloc for PrivateAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGNMENT.min(layout.size()) {
            return private(layout.size()).cast();
        }
        let mut memory = ptr::null_mut();
        // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
        unsafe { private_aligned(&mut memory, layout.align().max(size_of::<usize>()), layout.size()) };
        memory.cast()
    }

    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: it came from that allocator.
        unsafe { next!(c"free"(memory.cast() => *mut c_void) -> (), ()) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the memory came from `alloc` with this layout.
        unsafe {
            if layout.align() <= ALIGNMENT.min(len) {
                return private_resized(memory.cast(), len).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(len, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(memory, len.min(layout.size()));
                self.dealloc(memory, layout);
            }
            moved
        }
    }
}

unsafe fn private_aligned(place: *mut *mut c_void, alignment: usize, len: usize) -> c_int {
    // SAFETY: this is its signature.
    unsafe {
        next!(c"posix_memalign"(place => *mut *mut c_void, alignment => usize, len => usize) -> c_int, libc::ENOMEM)
    }
}

unsafe fn private_resized(memory: *mut c_void, len: usize) -> *mut c_void {
    // SAFETY: this is its signature.
    unsafe { next!(c"realloc"(memory => *mut c_void, len => usize) -> *mut c_void, ptr::null_mut()) }
}

/// `None` for an ordinary allocation.
#[inline]
fn diverted(len: usize, alignment: usize, caller: usize) -> Option<*mut c_void> {
    let is_large = process::settings().is_some_and(|it| it.share_from != 0 && len as u64 >= it.share_from);
    if is_large || memo::is_calling() { divert(len, alignment, caller) } else { None }
}

#[cold]
fn divert(len: usize, alignment: usize, caller: usize) -> Option<*mut c_void> {
    if !process::is_rank() || client::is_in_call() || !alignment.is_power_of_two() {
        return None;
    }
    if memo::is_calling() {
        return Some(memo::allocate(len, alignment));
    }
    // The C library and the loader keep their buffers and tables in what they allocate.
    let (module, offset) = locate(caller)?;
    let is_system = [c"libc.so.6", c"ld-linux-x86-64.so.2", c"ld-linux-aarch64.so.1"]
        .iter()
        .any(|it| module.to_bytes().ends_with(it.to_bytes()));
    (!is_system && alignment <= PAGE as usize)
        .then(|| folded::allocate(len, || [module.to_bytes(), &offset.to_le_bytes()].concat()))
}

/// The name of the module that holds an address, and the offset in it.
fn locate(address: usize) -> Option<(&'static CStr, usize)> {
    // SAFETY: `dladdr` fills the record, whose name lasts as long as the caller's module is loaded.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        let is_known = libc::dladdr(address as *const _, &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| (CStr::from_ptr(found.dli_fname), address - found.dli_fbase.addr()))
    }
}

/// The size of a diverted allocation, and whether its contents matter.
#[inline]
fn diversion(memory: *mut c_void) -> Option<(usize, bool)> {
    if ZONE.contains(&memory.addr()) {
        folded::find(memory.addr()).map(|allocation| (allocation.len, allocation.has_private_bytes))
    } else if client::is_shared(memory.addr()) && process::settings().is_some() {
        // SAFETY: only the two diversions give out such addresses for the C library's functions.
        Some(unsafe { memo::len(memory) }.map_or((0, false), |len| (len, true)))
    } else {
        None
    }
}

/// Exports a function that is given its caller's address as one more argument.
macro_rules! with_caller {
    ($($name:ident $register:literal $arm_register:literal $body:ident;)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(concat!("mov ", $register, ", [rsp]"), "jmp {}", sym $body);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(concat!("mov ", $arm_register, ", x30"), "b {}", sym $body);
        }
    )*};
}

with_caller! {
    malloc "rsi" "x1" allocate;
    calloc "rdx" "x2" allocate_zeroed;
    realloc "rdx" "x2" resize;
    aligned_alloc "rdx" "x2" allocate_aligned;
    posix_memalign "rcx" "x3" allocate_into;
}

extern "C" fn allocate(len: usize, caller: usize) -> *mut c_void {
    diverted(len, ALIGNMENT, caller).unwrap_or_else(|| private(len))
}

extern "C" fn allocate_zeroed(count: usize, each: usize, caller: usize) -> *mut c_void {
    count.checked_mul(each).and_then(|len| diverted(len, ALIGNMENT, caller)).unwrap_or_else(|| {
        // SAFETY: this is its signature.
        unsafe { next!(c"calloc"(count => usize, each => usize) -> *mut c_void, ptr::null_mut()) }
    })
}

extern "C" fn allocate_aligned(alignment: usize, len: usize, caller: usize) -> *mut c_void {
    diverted(len, alignment, caller).unwrap_or_else(|| {
        // SAFETY: this is its signature.
        unsafe { next!(c"aligned_alloc"(alignment => usize, len => usize) -> *mut c_void, ptr::null_mut()) }
    })
}

unsafe extern "C" fn allocate_into(
    place: *mut *mut c_void,
    alignment: usize,
    len: usize,
    caller: usize,
) -> c_int {
    // SAFETY: the caller has room for the address.
    unsafe {
        match diverted(len, alignment, caller) {
            None => return private_aligned(place, alignment, len),
            Some(memory) if memory.is_null() => return libc::ENOMEM,
            Some(memory) => place.write(memory),
        }
    }
    0
}

/// An ordinary allocation stays one, whatever it grows to.
unsafe extern "C" fn resize(memory: *mut c_void, len: usize, caller: usize) -> *mut c_void {
    if memory.is_null() {
        return allocate(len, caller);
    }
    // SAFETY: the memory is the caller's, and each side of the copy has that many bytes.
    unsafe {
        let Some((old_len, matters)) = diversion(memory) else { return private_resized(memory, len) };
        let moved = if matters {
            allocate(len, caller)
        } else {
            folded::allocate(len, || caller.to_le_bytes().into())
        };
        if !moved.is_null() {
            moved.copy_from(memory, if matters { old_len.min(len) } else { 0 });
            free(memory);
        }
        moved
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn free(memory: *mut c_void) {
    match diversion(memory) {
        // What all ranks see lasts as long as the simulation.
        Some(_) => _ = folded::release(memory.addr()),
        // SAFETY: it came from that allocator.
        None => unsafe { next!(c"free"(memory => *mut c_void) -> (), ()) },
    }
}
