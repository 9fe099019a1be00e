//! Simulations that end badly.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use rankscope_testkit::{Build, FinishedJob, Mpi, RunningJob, Signal, line_of, wait_until};
use serde_json::json;

use super::{UNMEASURED, command_line, start, start_command};

fn build(source: &str) -> PathBuf {
    Build::new(Mpi::OpenMpi4, [source]).executable()
}

#[track_caller]
fn assert_fails(run: &FinishedJob, status: i32, said: &[&str]) {
    let text = run.output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        run.output.status.code() == Some(status) && said.iter().all(|it| text.contains(it)),
        "{}",
        run.output
    );
}

#[test]
fn a_deadlock_is_reported_with_its_cycle_and_lines() {
    let run = start(2, UNMEASURED, build("hangs.c"), "sends").finish();
    assert_fails(&run, 1, &["in a cycle, 0 -> 1 -> 0", &format!("hangs.c:{}", line_of("hangs.c", "send"))]);
    assert_eq!(run.report()["deadlock"], json!([0, 1]));

    let run = start(3, &format!("{UNMEASURED} --totals-only"), build("hangs.c"), "waitall").finish();
    assert_eq!(run.report()["deadlock"], json!([0, 1]), "{}", run.output);
    assert_fails(&start(2, UNMEASURED, build("hangs.c"), "finalized").finish(), 1, &["will not answer"]);
}

#[test]
fn mismatched_collectives_end_the_simulation() {
    let run = start(2, UNMEASURED, build("hangs.c"), "mismatch").finish();
    assert_fails(
        &run,
        1,
        &["Gather where rank 0 began a Barrier", &format!("hangs.c:{}", line_of("hangs.c", "gather"))],
    );
}

/// Rank 1 waits for a message, and rank 0 for the file `go`.
fn bad_end(how: &str) -> RunningJob {
    start(2, UNMEASURED, build("bad_end.c"), how)
}

#[test]
fn a_rank_that_fails_ends_the_simulation_and_the_run_is_kept() {
    let ends = [
        ("abort", 3, "rank 0 aborted with status 3"),
        ("segfault", 139, "rank 0 was killed by SIGSEGV"),
        ("exit", 4, "rank 0 exited with status 4"),
    ];
    for (how, status, said) in ends {
        let job = bad_end(how);
        job.wait_for_line("rank 1 pid ");
        fs::write(job.path().with_file_name("go"), "").unwrap();
        let run = job.finish();
        assert_fails(&run, status, &[said]);
        let report = run.report();
        assert_eq!((&report["complete"], report.count(0, "MPI_Sendrecv_replace")), (&json!(false), 10));
        let open = report.rows("open_calls").last().unwrap();
        assert_eq!(
            [&open["rank"], &open["tag"], &open["line"]],
            [1, 77, line_of("bad_end.c", "rank 1 waits")]
        );
    }
}

#[test]
fn no_rank_outlives_an_interrupted_or_killed_simulator() {
    for signal in [Signal::INT, Signal::KILL] {
        let job = bad_end("resume");
        let pids = [0, 1].map(|rank| job.wait_for_line(&format!("rank {rank} pid ")));
        job.signal(signal);
        let run = job.finish();
        assert_eq!(run.output.status.signal(), Some(signal.as_raw()), "{}", run.output);
        let is_gone = |pid: &String| fs::read_link(format!("/proc/{pid}/exe")).is_err();
        wait_until("the ranks are gone", || pids.iter().all(is_gone).then_some(()));
        if signal == Signal::INT {
            assert_eq!(run.report().count(1, "MPI_Sendrecv_replace"), 10);
        }
    }
}

#[test]
fn what_cannot_be_simulated_is_named_and_leaves_no_run() {
    let mut limited = ["sh", "-c", "ulimit -v 900000; exec \"$@\"", "sh"].map(Into::into).to_vec();
    limited.extend(command_line(2, UNMEASURED, "true", ""));
    let cases = [
        (start(2, UNMEASURED, "true", "").finish(), 0, "no rank called MPI_Init"),
        (start(2, UNMEASURED, "false", "").finish(), 1, "exited with status 1 before MPI_Init"),
        (start(2, UNMEASURED, "./absent", "").finish(), 127, "no such file"),
        (start(2, UNMEASURED, "mpirun", "-n 2 true").finish(), 2, "leave mpirun out"),
        (start(2, "", "true", "").finish(), 2, "name a machine"),
        // More than Linux has process ids.
        (
            start(5_000_000, UNMEASURED, "true", "").finish(),
            2,
            "each rank is a process, and there is room for",
        ),
        (start_command(limited).finish(), 2, "`ulimit -v`"),
    ];
    for (run, status, said) in cases {
        assert_fails(&run, status, &[said]);
        assert!(!run.path().exists());
    }
}
