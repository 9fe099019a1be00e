use rankscope_testkit::{
    Build, Job, Mpi, Report, RunningJob, Signal, line_of, output, rankscope, test_on, wait_until,
};
use serde_json::json;

use super::unwrapped;

test_on!([openmpi4, mpich4]: sends_head_to_head, a_mismatched_collective, a_lock_in_the_cycle);
test_on!([openmpi4]: a_waitall_with_one_request_met, a_waitall_that_has_succeeded_many_times, a_deadlock_without_a_timeline, polling_loops);
test_on!([openmpi4]: a_wait_for_a_finalized_rank, a_wait_for_a_busy_rank, a_healthy_job_is_never_deadlocked);
test_on!([openmpi4]: a_loop_that_polls_in_turn_needs_only_one_answer);

fn hangs(mpi: Mpi, how: &str) -> Job {
    Job::of(mpi, 2, Build::new(mpi, ["hangs.c"]).executable()).args([how])
}

fn report_when(job: &RunningJob, what: &str, mut holds: impl FnMut(&Report) -> bool) -> Report {
    wait_until(what, || {
        let printed = output(rankscope().arg("report").arg(job.path()).arg("--json"));
        printed.status.success().then(|| Report::parse(&printed.stdout)).filter(&mut holds)
    })
}

fn verdict(job: &RunningJob, kind: &str) -> Report {
    report_when(job, kind, |report| report.rows("verdicts").iter().any(|verdict| verdict["kind"] == kind))
}

/// Kills the job, and returns the summary that `run` prints.
fn kill(job: RunningJob) -> (String, Report) {
    job.signal(Signal::TERM);
    let run = job.finish();
    (unwrapped(&run.output.stderr), run.report())
}

fn sends_head_to_head(mpi: Mpi) {
    let job = hangs(mpi, "sends").start();
    assert_eq!(verdict(&job, "deadlock")["deadlock"], json!([0, 1]));
    let (summary, report) = kill(job);
    assert_eq!(report["deadlock"], json!([0, 1]));
    assert!(summary.contains("The job died") && summary.contains("in a cycle, 0 -> 1 -> 0"), "{summary}");
    let row = format!("0 MPI_Send at hangs.c:{} rank 1, tag 5", line_of("hangs.c", "send"));
    assert!(summary.contains(&row), "{summary}");
}

fn a_lock_in_the_cycle(mpi: Mpi) {
    let job = hangs(mpi, "lock").start();
    assert_eq!(verdict(&job, "deadlock")["deadlock"], json!([0, 1]));
    let report = kill(job).1;
    let times = [&report["duration_s"], &report["per_rank"][0]["mpi_s"], &report["per_rank"][1]["mpi_s"]];
    assert!(times.iter().all(|time| time.as_f64() > Some(0.5)), "the hang is missing from {times:?}");
}

fn a_deadlock_without_a_timeline(mpi: Mpi) {
    let job = hangs(mpi, "sends").run_options(["--totals-only"]).start();
    assert_eq!(verdict(&job, "deadlock")["deadlock"], json!([0, 1]));
}

fn a_waitall_with_one_request_met(mpi: Mpi) {
    let job = hangs(mpi, "waitall").ranks(3).start();
    assert_eq!(verdict(&job, "deadlock")["deadlock"], json!([0, 1]));
}

fn a_waitall_that_has_succeeded_many_times(mpi: Mpi) {
    let job = hangs(mpi, "late_waitall").start();
    assert_eq!(verdict(&job, "deadlock")["deadlock"], json!([0, 1]));
    let report = kill(job).1;
    assert_eq!(report.count(0, "MPI_Waitall"), 100);
    let open = &report.rows("open_calls")[0];
    assert_eq!([&open["rank"], &open["peer"], &open["tag"]], [0, 1, 7], "{report:?}");
}

fn a_mismatched_collective(mpi: Mpi) {
    let job = hangs(mpi, "mismatch").start();
    assert_eq!(verdict(&job, "deadlock").rows("mismatched_collectives").len(), 1);
    let (summary, _) = kill(job);
    let [barrier, gather] = ["barrier", "gather"].map(|site| line_of("hangs.c", site));
    let sides = format!(
        "rank 0 called MPI_Barrier at hangs.c:{barrier}, but rank 1 called MPI_Gather at hangs.c:{gather}"
    );
    assert!(summary.contains(&sides), "{summary}");
}

fn polling_loops(mpi: Mpi) {
    let job = hangs(mpi, "polls").alone().start();
    let report = verdict(&job, "suspected_deadlock");
    assert_eq!([&report["suspected_deadlock"], &report["deadlock"]], [&json!([0, 1]), &json!([])]);
    assert_eq!(kill(job).1["deadlock"], json!([0, 1]));
}

fn a_loop_that_polls_in_turn_needs_only_one_answer(mpi: Mpi) {
    let job = hangs(mpi, "polls_in_turn").ranks(3).alone().start();
    report_when(&job, "a long loop of polls", |report| report.count(0, "MPI_Test") > 2000);
    let (summary, report) = kill(job);
    assert_eq!(report["deadlock"], json!([]), "{summary}");
}

fn a_wait_for_a_finalized_rank(mpi: Mpi) {
    let report = verdict(&hangs(mpi, "finalized").start(), "abandoned");
    let text = format!("Rank 0 waits in MPI_Recv at hangs.c:{} for rank 1", line_of("hangs.c", "receive"));
    assert!(report["verdicts"][0]["text"].as_str().unwrap().starts_with(&text), "{report:?}");
}

fn a_wait_for_a_busy_rank(mpi: Mpi) {
    let job = hangs(mpi, "computing").start();
    let report = verdict(&job, "held_up");
    assert_eq!([&report["verdicts"][0]["ranks"], &report["deadlock"]], [&json!([1]), &json!([])]);
    let text = output(rankscope().arg("report").arg(job.path())).expect_success().stdout;
    assert!(unwrapped(&text).contains("still running") && unwrapped(&text).contains("1 computing"), "{text}");
}

fn a_healthy_job_is_never_deadlocked(mpi: Mpi) {
    let job = hangs(mpi, "busy").run_options(["--budget", "1MiB"]).alone().start();
    report_when(&job, "the job has run for 3 s", |report| {
        assert_eq!([&report["deadlock"], &report["suspected_deadlock"]], [&json!([]); 2]);
        report["duration_s"].as_f64() > Some(3.0)
    });
    assert_eq!(kill(job).1["deadlock"], json!([]));
}
