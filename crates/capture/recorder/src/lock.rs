//! A lock that is free of atomic instructions until a second thread uses it.
//!
//! The thread level is no guide: `MPI_Initialized` may come from any thread at any level, and programs
//! that call more than they asked for must not crash either.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::time::Duration;

pub struct BiasedLock<T> {
    /// The thread that may pass without taking the lock, or 0 once there is none.
    owner: AtomicUsize,
    owner_is_in: AtomicBool,
    /// Held for tens of nanoseconds, but for the writing of a block, so waiting for it mostly spins.
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which one exists at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    thread: usize,
    /// The flag that this thread set to get in.
    flag: &'a AtomicBool,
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
            taken: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self, thread: usize) -> BiasedGuard<'_, T> {
        BiasedGuard { lock: self, thread, flag: self.acquire(thread) }
    }

    /// Gets in only if that takes no waiting and no atomic instruction.
    #[inline(always)]
    pub fn lock_as_owner(&self, thread: usize) -> Option<BiasedGuard<'_, T>> {
        self.enter_as_owner(thread).then(|| BiasedGuard { lock: self, thread, flag: &self.owner_is_in })
    }

    #[inline(always)]
    fn acquire(&self, thread: usize) -> &AtomicBool {
        if self.enter_as_owner(thread) { &self.owner_is_in } else { self.acquire_shared() }
    }

    #[inline(always)]
    fn enter_as_owner(&self, thread: usize) -> bool {
        if self.owner.load(Relaxed) == thread {
            // The barrier in `acquire_shared` orders these two accesses on the processor: either the other
            // thread sees that we are in, or we see that we are no longer the owner.
            self.owner_is_in.store(true, Relaxed);
            compiler_fence(SeqCst);
            if self.owner.load(Acquire) == thread {
                return true;
            }
            self.owner_is_in.store(false, Release);
        }
        false
    }

    #[inline(never)]
    fn acquire_shared(&self) -> &AtomicBool {
        wait_until(|| !self.taken.load(Relaxed) && !self.taken.swap(true, Acquire));
        if self.owner.load(Relaxed) != 0 {
            self.owner.store(0, SeqCst);
            membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
            wait_until(|| !self.owner_is_in.load(Acquire));
        }
        &self.taken
    }
}

#[inline(always)]
fn wait_until(done: impl Fn() -> bool) {
    let mut attempts = 0u64;
    while !done() {
        attempts += 1;
        match attempts {
            ..200 => std::hint::spin_loop(),
            200..300 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

impl<T> BiasedGuard<'_, T> {
    /// Lets other threads in while `work` runs.
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        /// Takes the lock again even if `work` panics, so that the guard is never dropped without it.
        struct RelockGuard<'a, 'b, T>(&'a mut BiasedGuard<'b, T>);
        impl<T> Drop for RelockGuard<'_, '_, T> {
            fn drop(&mut self) {
                self.0.flag = self.0.lock.acquire(self.0.thread);
            }
        }
        self.release();
        let _again = RelockGuard(self);
        work()
    }

    #[inline(always)]
    fn release(&mut self) {
        self.flag.store(false, Release);
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}
