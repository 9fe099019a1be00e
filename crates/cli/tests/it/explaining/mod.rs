//! What `report` and `diff` make of real jobs.

mod commands;
mod findings;
mod hangs;
mod symbols;

use rankscope_testkit::{Build, Job, Mpi};

/// A mode of `slow.c`, with the machine to itself.
fn slow(mpi: Mpi, arguments: &[&str]) -> Job {
    Job::of(mpi, 2, Build::new(mpi, ["slow.c"]).executable()).args(arguments).alone()
}

/// Text with its wrapping undone.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
