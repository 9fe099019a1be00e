//! Slurm kills whatever is left in a step's control group, the flush daemons too: when a host's last rank has exited, at
//! `MPI_Abort` and at the time limit. Here each flush daemon is killed at the worst such moment.

use std::fs;
use std::path::Path;
use std::process::Command;

use rankscope_testkit::{
    Build, FinishedJob, Job, Mpi, Report, RunningJob, Signal, output, rankscope, root, wait_until,
};
use serde_json::json;

use super::{assert_laps, assert_ring_recorded, script};

const MPI: Mpi = Mpi::OpenMpi4;

fn both_ways(job: Job) -> [Job; 2] {
    [job.clone(), job.inside_launcher()]
}

/// Starts `bad_end.c`, and kills its flush daemons once their snapshots show this many calls that have long been open.
fn without_flush_daemons(job: &Job, open_calls: usize) -> RunningJob {
    let job = job.start();
    wait_until("the ranks wait", || {
        let printed = output(rankscope().arg("report").arg(job.path()).arg("--json"));
        let report = printed.status.success().then(|| Report::parse(&printed.stdout))?;
        let settled = report.rows("open_calls").iter().filter(|call| call["open_s"].as_f64() > Some(0.8));
        (settled.count() == open_calls).then_some(())
    });
    for rank in 0..2 {
        let pid = job.wait_for_line(&format!("rank {rank} pid "));
        output(Command::new(root().join("tests/cluster/kill-flush-daemon")).arg(pid)).expect_success();
    }
    job
}

fn bad_end(end: &str) -> Job {
    Job::of(MPI, 2, Build::new(MPI, ["bad_end.c"]).executable()).args([end])
}

/// Checks the verdict at once, ten minutes later, and on a copy packed then.
#[track_caller]
fn assert_verdict(run: &FinishedJob, kind: &str, ranks: &[u64]) {
    let later = |arguments: &[&str]| {
        let mut command = Command::new("faketime");
        command.args(["-f", "+10m", env!("CARGO_BIN_EXE_rankscope")]).args(arguments);
        output(command.current_dir(run.folder())).expect_success().stdout
    };
    let now = run.report();
    later(&["pack", "run", "-o", "packed"]);
    for report in
        [now, Report::parse(&later(&["report", "run", "--json"])), Report::of(run.folder().join("packed"))]
    {
        let verdicts: Vec<_> =
            report.rows("verdicts").iter().map(|it| json!([it["kind"], it["ranks"]])).collect();
        assert_eq!(verdicts, [json!([kind, ranks])], "{report:?}");
        assert!(report.rows("per_rank").iter().all(|rank| rank["state"] != "running"), "{report:?}");
    }
    assert!(later(&["report", "run"]).contains("The job died"));
    assert!(!run.output.stderr.contains("still running"), "{}", run.output);
}

#[test]
fn a_clean_job_is_whole_and_has_its_symbols() {
    for (around, inside) in [("$RANKSCOPE run -o run --", ""), ("", "$RANKSCOPE run -o run --")] {
        let task = r#"sh -c '"$@" & rank=$!; wait $rank; $CLUSTER/kill-flush-daemon $rank || true' task"#;
        let run =
            script(MPI, &format!("cp $RING ring; {around} $MPIRUN -n 2 {task} {inside} ./ring; rm ring"));
        assert_ring_recorded(&run, 10);
        assert!(run.report().rows("sites").iter().all(|site| site["line"].is_u64()));
        assert!(!run.output.stderr.contains("still running"), "{}", run.output);
        assert!(!has_live_file(&run.path()));
    }
}

fn has_live_file(run: &Path) -> bool {
    fs::read_dir(run).unwrap().any(|entry| entry.unwrap().path().extension().is_some_and(|it| it == "live"))
}

#[test]
fn an_aborted_job_is_called_aborted() {
    for job in both_ways(bad_end("abort")) {
        let job = without_flush_daemons(&job, 1);
        fs::write(job.path().with_file_name("go"), "").unwrap();
        assert_verdict(&job.finish(), "aborted", &[0]);
    }
}

#[test]
fn a_job_that_hung_until_its_time_limit_is_called_deadlocked() {
    for job in both_ways(bad_end("deadlock")) {
        let job = without_flush_daemons(&job, 2);
        job.signal_rank(0, Signal::KILL);
        assert_verdict(&job.finish(), "deadlock", &[0, 1]);
    }
}

#[test]
fn a_job_that_is_packed_as_it_runs_is_not_called_dead() {
    let job = bad_end("deadlock").start();
    let packed = job.path().with_file_name("packed");
    wait_until("the packed run shows the deadlock", || {
        let packing = output(rankscope().arg("pack").arg(job.path()).arg("--force").arg("-o").arg(&packed));
        (packing.status.success() && Report::of(&packed)["deadlock"] == json!([0, 1])).then_some(())
    });
    assert!(Report::of(&packed).rows("per_rank").iter().all(|rank| rank["state"] == "running"));
}

/// On NFS, a question about a file's times waits for the server.
#[test]
fn a_rank_asks_its_file_for_nothing_but_the_inode() {
    let trace = "strace -y -o calls -e trace=%%stat";
    let run =
        script(MPI, &format!("$RANKSCOPE run -o run -- $MPIRUN -n 1 {trace} $RING 20000 : -n 1 $RING 20000"));
    assert_laps(&run.report(), 20000);
    let calls = fs::read_to_string(run.folder().join("calls")).unwrap();
    let calls: Vec<_> = calls.lines().filter(|call| call.contains("/host-")).collect();
    assert!(
        !calls.is_empty() && calls.iter().all(|call| call.contains("DONT_SYNC|AT_EMPTY_PATH, STATX_INO,")),
        "{calls:?}"
    );
}
