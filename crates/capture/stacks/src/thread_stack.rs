//! The bounds of a thread's stack, outside which an unwinder in the same process must not read.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Far more than any stack, and far less than the distance from the first thread's to the other mappings.
const LARGEST: u64 = 1 << 36;

/// Each thread has its own.
pub struct ThreadStack {
    bottom: Cell<u64>,
    /// 0 until it has been looked up.
    top: Cell<u64>,
}

impl ThreadStack {
    pub const fn unknown() -> Self {
        Self { bottom: Cell::new(0), top: Cell::new(0) }
    }

    /// The addresses of the words that can be read from `sp` upwards. There are none on a coroutine's own stack.
    #[inline(always)]
    pub(crate) fn above(&self, sp: u64) -> Range<u64> {
        if self.top.get() == 0 {
            self.look_up();
        }
        if sp >= self.bottom.get() { sp..self.top.get() } else { 0..0 }
    }

    #[cold]
    fn look_up(&self) {
        // SAFETY: each call is given room for what it writes, and the attributes are read only once they are filled.
        let (bottom, top) = unsafe {
            let errno = *libc::__errno_location();
            let (mut attributes, mut start, mut len) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            let bounds = if libc::syscall(libc::SYS_gettid) == libc::getpid().into() {
                // For the first thread, the C library would read the list of all mappings. These bytes lie above its frames.
                let top = libc::getauxval(libc::AT_RANDOM);
                libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
                (top.saturating_sub(limit.rlim_cur.min(LARGEST)), top)
            } else if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
                (start.addr() as u64, (start.addr() + len) as u64)
            } else {
                (0, 0)
            };
            *libc::__errno_location() = errno;
            bounds
        };
        self.bottom.set(bottom);
        self.top.set(top.saturating_sub(7).max(1));
    }
}
