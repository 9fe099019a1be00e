//! The real MPI that a program was built for.

use std::sync::atomic::{AtomicU8, Ordering};

/// Where the standard leaves a choice and MPICH and Open MPI differ, a program gets the answer of its own MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RealMpi {
    /// The standard ABI does not tell.
    Unknown,
    Mpich,
    OpenMpi,
}

static CURRENT: AtomicU8 = AtomicU8::new(RealMpi::Unknown as u8);

impl RealMpi {
    /// That of the latest call.
    #[inline]
    pub fn current() -> Self {
        [Self::Unknown, Self::Mpich, Self::OpenMpi][usize::from(CURRENT.load(Ordering::Relaxed))]
    }

    #[inline]
    pub fn make_current(self) {
        CURRENT.store(self as u8, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_current(self) -> bool {
        CURRENT.load(Ordering::Relaxed) == self as u8
    }
}
