//! `rankscope run`: reaching the ranks, staying out of the job's way, and saying what went wrong.

mod applications;
mod doctor;
mod faults;
mod host_files;
mod hosts;
mod launchers;
mod old_glibc;
mod output_folder;
mod step_end;
mod transparency;

use rankscope_testkit::{FinishedJob, Job, Mpi, Output, Report, RunningJob};

/// What `ring` prints on two ranks.
const RING_OUTPUT: [&str; 2] = ["rank 0 of 2: sum 1", "rank 1 of 2: sum 1"];

/// Starts a shell script in a new folder. In it, `$RANKSCOPE` is the program under test, `$MPIRUN` the
/// launcher, `$RING` the test program `ring` and `$CLUSTER` the folder `tests/cluster`.
fn start_script(mpi: Mpi, script: &str) -> RunningJob {
    let job = Job::new(mpi, "ring");
    let ring = job.command_line().pop().unwrap();
    let job =
        job.env("RANKSCOPE", env!("CARGO_BIN_EXE_rankscope")).env("MPIRUN", mpi.mpirun()).env("RING", ring);
    job.env("CLUSTER", rankscope_testkit::root().join("tests/cluster")).start_command(["sh", "-ec", script])
}

fn script(mpi: Mpi, script: &str) -> FinishedJob {
    start_script(mpi, script).finish()
}

/// The job ran as it does bare, and both ranks' `laps` are in the run.
#[track_caller]
fn assert_ring_recorded(run: &FinishedJob, laps: u64) {
    assert!(run.output.status.success(), "{}", run.output);
    assert_laps(&run.report(), laps);
}

#[track_caller]
fn assert_laps(report: &Report, laps: u64) {
    assert_eq!(report["complete"], true);
    assert_eq!(report.traffic("p2p"), [(0, 1, laps, 32 * laps, 0), (1, 0, laps, 32 * laps, 0)]);
}

#[track_caller]
fn assert_says(output: &Output, status: i32, text: &str) {
    assert!(output.status.code() == Some(status) && output.stderr.contains(text), "no '{text}' in: {output}");
}
