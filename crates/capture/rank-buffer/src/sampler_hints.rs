//! What a rank tells its sampler, which only the rank can find out.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

/// The rank fills it before it starts its flush daemon. Addresses are the rank's.
#[repr(C)]
pub struct SamplerHints {
    /// An address in the recorder's code. A thread whose stack has a frame there is in MPI.
    pub recorder_code: AtomicUsize,
    /// A [`Launcher`](rankscope_format::samples::Launcher).
    pub launcher: AtomicU8,
    /// The threads that the MPI library started as it was initialised, and then zeros.
    pub library_threads: [AtomicU32; 32],
    /// Counts the calls of `dlclose`.
    pub unloads: AtomicU32,
    /// 0 unless the rank runs a known version of CPython 3.
    pub python_minor: AtomicU32,
    pub python_code_type: AtomicUsize,
    pub python_evaluator: AtomicUsize,
    pub python_threads: AtomicUsize,
    /// Where the kernel's id for a thread is, from its `pthread_t`.
    pub thread_id_offset: AtomicUsize,
    /// The rank is sampled, and the samples up to its `MPI_Finalize` are not all in their file yet.
    pub owes_samples: AtomicBool,
}
