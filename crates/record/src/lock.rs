//! A lock that is free of atomic instructions until a second thread uses it.
//!
//! The thread level is no guide: `MPI_Initialized` may come from any thread at any level, and programs
//! that call more than they asked for must not crash either.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct BiasedLock<T> {
    /// The thread that may pass without the mutex, or 0 once there is none.
    owner: AtomicUsize,
    owner_is_in: AtomicBool,
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which one exists at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    thread: usize,
    /// `None` for the owner.
    mutex: Option<MutexGuard<'a, ()>>,
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

impl<T> BiasedLock<T> {
    pub fn new(value: T, owner: usize) -> Self {
        let can_revoke = membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
        let owner = AtomicUsize::new(if can_revoke { owner } else { 0 });
        Self {
            owner,
            owner_is_in: AtomicBool::new(false),
            mutex: Mutex::new(()),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self, thread: usize) -> Guard<'_, T> {
        Guard { lock: self, thread, mutex: self.acquire(thread) }
    }

    #[inline(always)]
    fn acquire(&self, thread: usize) -> Option<MutexGuard<'_, ()>> {
        if self.owner.load(Relaxed) == thread {
            // The barrier in `acquire_mutex` orders these two accesses on the processor: either the other
            // thread sees that we are in, or we see that we are no longer the owner.
            self.owner_is_in.store(true, Relaxed);
            compiler_fence(SeqCst);
            if self.owner.load(Acquire) == thread {
                return None;
            }
            self.owner_is_in.store(false, Release);
        }
        Some(self.acquire_mutex())
    }

    #[inline(never)]
    fn acquire_mutex(&self) -> MutexGuard<'_, ()> {
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if self.owner.load(Relaxed) != 0 {
            self.owner.store(0, SeqCst);
            membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
            while self.owner_is_in.load(Acquire) {
                std::thread::yield_now();
            }
        }
        guard
    }
}

impl<T> Guard<'_, T> {
    /// Lets other threads in while `work` runs.
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        /// Takes the lock again even if `work` panics, so that the guard is never dropped without it.
        struct Again<'a, 'b, T>(&'a mut Guard<'b, T>);
        impl<T> Drop for Again<'_, '_, T> {
            fn drop(&mut self) {
                self.0.mutex = self.0.lock.acquire(self.0.thread);
            }
        }
        self.release();
        let _again = Again(self);
        work()
    }

    #[inline(always)]
    fn release(&mut self) {
        if self.mutex.take().is_none() {
            self.lock.owner_is_in.store(false, Release);
        }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}
