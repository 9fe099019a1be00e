//! What `report` and `diff` make of real jobs.

mod commands;
mod diagnosis;
mod findings;
mod hangs;
mod phases;
mod sampling;
mod symbols;

use rankscope_testkit::{Build, FinishedJob, Job, Mpi};

/// A mode of `slow.c`, with the machine to itself.
fn slow(mpi: Mpi, arguments: &[&str]) -> Job {
    Job::of(mpi, 2, Build::new(mpi, ["slow.c"]).executable()).args(arguments).alone()
}

/// A case of `planted_causes.c`, with the machine to itself.
pub fn planted(mpi: Mpi, case: &str) -> Job {
    Job::of(mpi, 2, Build::new(mpi, ["planted_causes.c"]).flags(["-O2", "-fopenmp"]).executable())
        .args([case])
        .alone()
}

/// Records a job whose ranks need their cores. Tests that claim none may still take them, which the run then shows.
pub fn undisturbed(job: &Job) -> FinishedJob {
    let is_quiet = |run: &FinishedJob| {
        let report = run.report();
        report
            .rows("per_rank")
            .iter()
            .all(|rank| rank["preempted_s"].as_f64() < report["duration_s"].as_f64().map(|all| 0.06 * all))
    };
    (0..8).map(|_| job.record()).find(is_quiet).unwrap_or_else(|| job.record())
}

/// Text with its wrapping undone.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
