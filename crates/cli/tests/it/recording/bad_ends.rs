//! Jobs that die or hang: everything up to then is kept, with the call that each rank was in.

use std::fs;

use rankscope_format::RankState;
use rankscope_testkit::{
    Build, Job, Mpi, Report, RunningJob, Signal, line_of, output, rankscope, test_on, wait_until,
};
use serde_json::{Value, json};

use super::recorded::Recorded;

test_on!(All: a_deadlock_ended_by_sigterm, an_abort);
test_on!(EachAbi: a_deadlock_ended_by_sigkill, a_segfault, an_exit_without_finalize, a_kill_inside_finalize);
test_on!([openmpi4]: a_report_while_the_job_runs);

fn start(mpi: Mpi, end: &str) -> RunningJob {
    Job::of(mpi, 2, Build::new(mpi, ["bad_end.c"]).executable()).args([end]).start()
}

/// Waits until a report on the running job shows this many ranks in their last receive.
fn wait_for_receives(job: &RunningJob, ranks: usize) -> Report {
    for rank in 0..2 {
        job.wait_for_line(&format!("rank {rank} pid "));
    }
    wait_until("a report shows the open receives", || {
        let printed = output(rankscope().arg("report").arg(job.path()).arg("--json"));
        let report = printed.status.success().then(|| Report::parse(&printed.stdout))?;
        let open = report.rows("open_calls").iter().filter(|call| call["function"] == "MPI_Recv");
        (open.count() == ranks && report.count(0, "MPI_Sendrecv_replace") == 10).then_some(report)
    })
}

/// Lets rank 0 go on to its end, once rank 1 is in its receive.
fn run_to(mpi: Mpi, end: &str) -> Recorded {
    let job = start(mpi, end);
    wait_for_receives(&job, 1);
    go(&job);
    finish(job)
}

fn go(job: &RunningJob) {
    fs::write(job.path().with_file_name("go"), "").unwrap();
}

fn open_calls(report: &Report) -> Vec<Value> {
    let fields =
        |call: &Value| json!([call["rank"], call["function"], call["peer"], call["tag"], call["line"]]);
    report.rows("open_calls").iter().map(fields).collect()
}

fn rank_1_waits() -> Value {
    json!([1, "MPI_Recv", 0, 77, line_of("bad_end.c", "rank 1 waits")])
}

fn rank_0_waits() -> Option<Value> {
    Some(json!([0, "MPI_Recv", 1, null, line_of("bad_end.c", "rank 0 waits")]))
}

fn finish(job: RunningJob) -> Recorded {
    Recorded::unchecked(job.finish())
}

fn check(recorded: Recorded, call_of_rank_0: Option<Value>) -> Recorded {
    assert_eq!(recorded.report["complete"], false);
    assert_eq!(
        open_calls(&recorded.report),
        Vec::from_iter(call_of_rank_0.into_iter().chain([rank_1_waits()]))
    );
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 10, 80, 0), (1, 0, 10, 80, 0)]);
    recorded.assert_counts(1, "Init Comm_rank Sendrecv_replace=10");
    recorded.assert_messages_pair_up();
    for rank in 0..2 {
        assert_eq!(recorded.rank(rank).state, RankState::Died, "rank {rank}");
        assert_eq!(recorded.sent(rank).len(), 10);
        recorded.assert_totals_are_the_timelines(rank);
    }
    let place = format!("bad_end.c:{}", line_of("bad_end.c", "rank 1 waits"));
    assert!(
        recorded.job.output.stderr.contains(&place),
        "the summary lacks {place}: {}",
        recorded.job.output
    );
    recorded
}

fn a_deadlock_ended_by_sigterm(mpi: Mpi) {
    let job = start(mpi, "deadlock");
    wait_for_receives(&job, 2);
    job.signal(Signal::TERM);
    check(finish(job), rank_0_waits());
}

fn a_deadlock_ended_by_sigkill(mpi: Mpi) {
    let job = start(mpi, "deadlock");
    wait_for_receives(&job, 2);
    job.signal_rank(0, Signal::KILL);
    assert!(!check(finish(job), rank_0_waits()).job.output.status.success());
}

fn an_abort(mpi: Mpi) {
    let abort = json!([0, "MPI_Abort", null, null, line_of("bad_end.c", "abort")]);
    let recorded = run_to(mpi, "abort");
    // In MPICH 5 the call may return before the launcher kills the rank, with or without us.
    let returned = matches!(mpi, Mpi::Mpich5 | Mpi::Abi) && recorded.report.count(0, "MPI_Abort") == 1;
    assert_eq!(check(recorded, (!returned).then_some(abort)).job.output.status.code(), Some(3));
}

fn a_segfault(mpi: Mpi) {
    assert!(!check(run_to(mpi, "segfault"), None).job.output.status.success());
}

fn an_exit_without_finalize(mpi: Mpi) {
    assert!(!check(run_to(mpi, "exit"), None).job.output.status.success());
}

fn a_kill_inside_finalize(mpi: Mpi) {
    let finalize = json!([0, "MPI_Finalize", null, null, line_of("bad_end.c", "finalize")]);
    check(run_to(mpi, "finalize"), Some(finalize));
}

fn a_report_while_the_job_runs(mpi: Mpi) {
    let job = start(mpi, "resume");
    let live = wait_for_receives(&job, 1);
    assert_eq!((&live["complete"], open_calls(&live)), (&json!(false), vec![rank_1_waits()]));
    assert_eq!(live.traffic("p2p"), [(0, 1, 10, 80, 0), (1, 0, 10, 80, 0)]);

    go(&job);
    let recorded = finish(job);
    recorded.assert_whole();
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 11, 88, 0), (1, 0, 10, 80, 0)]);
}
