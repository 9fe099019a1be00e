//! Finding out what the sampler cannot, from outside.

use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs};

use rankscope_format::samples::Launcher;
use rankscope_rank_buffer::SamplerHints;
use rankscope_stacks::python::OwnInterpreter;

/// The kernel's ids for this process's threads.
pub fn threads() -> Vec<u32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// Notes the threads that have started since there were only those `before`.
pub fn add_library_threads(hints: &SamplerHints, before: &[u32]) {
    let free = hints.library_threads.iter().filter(|place| place.load(Relaxed) == 0);
    free.zip(threads().into_iter().filter(|id| !before.contains(id)))
        .for_each(|(place, id)| place.store(id, Relaxed));
}

/// It calls the loader.
pub fn describe_process(hints: &SamplerHints) {
    hints.recorder_code.store(describe_process as *const () as usize, Relaxed);
    hints.launcher.store(launcher() as u8, Relaxed);
    let python =
        OwnInterpreter::find().and_then(|python| Some((python, python.thread_list()?, thread_id_offset()?)));
    if let Some((python, threads, offset)) = python {
        let (minor, code_type) = python.reader.identity();
        hints.python_minor.store(minor, Relaxed);
        hints.python_code_type.store(code_type, Relaxed);
        hints.python_evaluator.store(python.evaluator, Relaxed);
        hints.python_threads.store(threads, Relaxed);
        hints.thread_id_offset.store(offset, Relaxed);
    }
}

/// An `mpirun` inside Slurm does its own binding, so it comes first.
fn launcher() -> Launcher {
    let marks = [
        ("I_MPI_HYDRA_UUID", Launcher::IntelMpi),
        ("MPI_LOCALNRANKS", Launcher::Hydra),
        ("OMPI_COMM_WORLD_RANK", Launcher::OpenMpi),
        ("SLURM_STEP_ID", Launcher::Slurm),
    ];
    marks
        .into_iter()
        .find(|(variable, _)| env::var_os(variable).is_some())
        .map_or(Launcher::Unknown, |mark| mark.1)
}

/// Where glibc keeps the kernel's id in the structure that a `pthread_t` points to.
fn thread_id_offset() -> Option<usize> {
    /// The structure is longer than this, and the id comes after a header of at least 700 bytes.
    const SEARCHED: std::ops::Range<usize> = 700..1024;
    // SAFETY: the calls take no arguments, and the structure lasts as long as the thread.
    unsafe {
        let (thread, id) = (libc::pthread_self() as usize, libc::syscall(libc::SYS_gettid) as u32);
        SEARCHED.step_by(4).find(|offset| *((thread + offset) as *const u32) == id)
    }
}
