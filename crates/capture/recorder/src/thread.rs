//! What each thread knows about itself.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr;

use rankscope_rank_buffer::ThreadSlot;
use rankscope_stacks::{CallPathNode, ThreadStack};

use crate::call_cache::CallCache;
use crate::library::RawHandle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadMode {
    /// In the program's own code, which includes its callbacks.
    Outside,
    /// In a Fortran binding, on the way to or from its C function.
    Binding,
    /// In the MPI library, in a tool beneath us, or in this library.
    Inside,
}

/// The thread's latest Fortran call.
pub struct FortranCall {
    /// Present until the call has reached its C function.
    pub function: Cell<Option<u16>>,
    pub caller: Cell<&'static CallPathNode>,
    pub entered: Cell<u64>,
}

pub struct RecorderThread {
    pub mode: Cell<ThreadMode>,
    pub binding: FortranCall,
    pub stack: ThreadStack,
    /// Its number in the rank and its part of the rank buffer, from its first counted call.
    pub slot: Cell<Option<(u32, &'static ThreadSlot)>>,
    /// The stack pointer at the start of the callback that it is in, or 0.
    pub callback_stack: Cell<usize>,
    /// The code that an error handler of the program's was given during the current call. MPICH 5 reports
    /// success once such a handler has returned.
    pub handled_error: Cell<c_int>,
    /// While it is in the call that ends MPI, and in no callback: since when.
    pub finalizing_since: Cell<Option<u64>>,
    errno: Cell<*mut c_int>,
    /// Without a destructor, thread-local storage needs no check on use. The tool frees this instead.
    scratch: ManuallyDrop<Cell<Vec<RawHandle>>>,
    /// Null, or a box that the tool frees likewise.
    call_cache: Cell<*mut CallCache>,
}

thread_local! {
    static THREAD: RecorderThread = const {
        RecorderThread {
            mode: Cell::new(ThreadMode::Outside),
            binding: FortranCall { function: Cell::new(None), caller: Cell::new(CallPathNode::none()), entered: Cell::new(0) },
            stack: ThreadStack::unknown(),
            slot: Cell::new(None),
            callback_stack: Cell::new(0),
            handled_error: Cell::new(0),
            finalizing_since: Cell::new(None),
            errno: Cell::new(ptr::null_mut()),
            call_cache: Cell::new(ptr::null_mut()),
            scratch: ManuallyDrop::new(Cell::new(Vec::new())),
        }
    };
}

/// Puts a cell's earlier value back, also when an exception passes.
pub struct RestoreGuard<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> RestoreGuard<'a, T> {
    #[inline(always)]
    pub fn set(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for RestoreGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl RecorderThread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: the value has no destructor, and a reference to cells cannot leave its thread.
        unsafe { &*THREAD.with(ptr::from_ref) }
    }

    /// Unique among the threads that are alive, and never 0.
    #[inline(always)]
    pub fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline(always)]
    pub fn enter(&self, mode: ThreadMode) -> RestoreGuard<'_, ThreadMode> {
        RestoreGuard::set(&self.mode, mode)
    }

    /// As [`Self::enter`], for a thread that is known to be outside MPI and goes inside.
    #[inline(always)]
    pub fn enter_from_outside(&self) -> RestoreGuard<'_, ThreadMode> {
        self.mode.set(ThreadMode::Inside);
        RestoreGuard(&self.mode, ThreadMode::Outside)
    }

    /// Whether a call made now comes from a callback. One that left by `longjmp` is above the stack's top.
    #[inline(always)]
    pub fn is_in_callback(&self) -> bool {
        let marker = 0u8;
        ptr::from_ref(&marker).addr() < self.callback_stack.get()
    }

    /// Hides from the program what happens to `errno` until the result is dropped.
    #[inline(always)]
    pub fn keep_errno(&self) -> RestoreGuard<'_, c_int> {
        // SAFETY: the C library gives each thread one `errno`, at a fixed address, and a cell has the layout
        // of its content.
        let errno = unsafe {
            if self.errno.get().is_null() {
                self.errno.set(libc::__errno_location());
            }
            &*self.errno.get().cast::<Cell<c_int>>()
        };
        RestoreGuard(errno, errno.get())
    }

    pub fn keeping_errno<T>(&self, work: impl FnOnce() -> T) -> T {
        let _errno = self.keep_errno();
        work()
    }

    /// The error code of the call that has just returned `result`.
    #[inline(always)]
    pub fn error_code(&self, result: usize) -> c_int {
        if result as c_int == 0 { self.handled_error.get() } else { result as c_int }
    }

    #[inline(always)]
    pub fn call_cache(&self) -> &CallCache {
        if self.call_cache.get().is_null() {
            self.make_call_cache();
        }
        // SAFETY: the pointer is a box that lives until `release`.
        unsafe { &*self.call_cache.get() }
    }

    #[cold]
    fn make_call_cache(&self) {
        self.call_cache.set(self.keeping_errno(|| Box::into_raw(CallCache::boxed())));
    }

    /// Frees what the thread holds.
    ///
    /// # Safety
    /// The thread must not return into a call that is under way, and no recent request may be its own.
    pub unsafe fn release(&self) {
        drop(self.take_scratch());
        crate::next_call::release();
        if !self.call_cache.get().is_null() {
            // SAFETY: it came from a box, and by the caller's promise nothing refers to it.
            drop(unsafe { Box::from_raw(self.call_cache.replace(ptr::null_mut())) });
        }
        self.slot.set(None);
    }

    /// Memory for one call. Nested calls get their own.
    #[inline(always)]
    pub fn take_scratch(&self) -> Vec<RawHandle> {
        self.scratch.take()
    }

    #[inline(always)]
    pub fn return_scratch(&self, scratch: Vec<RawHandle>) {
        self.scratch.set(scratch);
    }
}
