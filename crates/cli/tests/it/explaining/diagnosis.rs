//! The findings of simulated runs, which have no noise: each names the planted cause, and its saving is the real one.

use rankscope_testkit::{Build, Job, Mpi, Report, line_of, output};
use serde_json::{Value, json};

fn job(case: &str, ranks: usize) -> Job {
    let program = Build::new(Mpi::OpenMpi4, ["planted_causes.c"])
        .flags(["-O2", "-fopenmp", "-DWORK_SLEEPS"])
        .executable();
    Job::of(Mpi::OpenMpi4, ranks, program).args([case])
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn waiting(report: &Report, pattern: &str) -> f64 {
    report
        .rows("waits")
        .iter()
        .filter(|wait| wait["pattern"] == pattern)
        .map(|wait| number(&wait["time_s"]))
        .sum()
}

/// The slow run's report. Its first finding must be of this kind, on these ranks.
#[track_caller]
fn diagnosed(case: &str, size: usize, kind: &str, ranks: &[u32]) -> Report {
    let [slow, fixed] = [job(case, size), job(case, size).args(["fixed"])].map(|job| job.simulate().report());
    let (finding, saved) = (&slow["findings"][0], number(&slow["duration_s"]) - number(&fixed["duration_s"]));
    assert_eq!(
        [&finding["kind"], &finding["ranks"]],
        [&json!(kind), &json!(ranks)],
        "{case}: {}",
        slow["findings"]
    );
    assert!((number(&finding["saving_s"]) / saved - 1.0).abs() < 0.1, "{case} saves {saved}: {finding}");
    if case != "two_callers" {
        assert_eq!(
            [slow.rows("findings").len(), fixed.rows("findings").len()],
            [1, 0],
            "{case}: {}{}",
            slow["findings"],
            fixed["findings"]
        );
    }
    slow
}

#[test]
fn one_imbalance_is_one_finding_whichever_calls_follow_it() {
    assert_eq!(
        diagnosed("steady", 8, "imbalance", &[7])["findings"][0]["line"],
        line_of("planted_causes.c", "sum")
    );
    assert_eq!(diagnosed("local_call", 4, "imbalance", &[3])["findings"][0]["function"], "MPI_Allreduce");
    diagnosed("two_sites", 2, "imbalance", &[0]);
}

#[test]
fn a_moving_imbalance_a_stall_and_a_chain_are_told_from_a_steady_one() {
    assert!(
        diagnosed("turns", 2, "imbalance", &[0, 1])["findings"][0]["text"].to_string().contains("take turns")
    );
    assert!(diagnosed("stall", 4, "stall", &[3])["findings"][0]["text"].to_string().contains("stalls once"));
    diagnosed("chain", 4, "waiting_chain", &[0, 1, 2, 3]);
}

#[test]
fn callers_of_one_wrapper_are_told_apart_and_ranked_by_their_saving() {
    let report = diagnosed("two_callers", 2, "imbalance", &[0]);
    let callers: Vec<_> =
        report.rows("findings").iter().map(|finding| finding["called_from"][0]["line"].clone()).collect();
    assert_eq!(callers, ["first", "second"].map(|site| json!(line_of("planted_causes.c", site))));
}

#[test]
fn a_loop_of_polls_waits_as_a_blocking_call_does_and_so_does_its_replay() {
    for case in ["tests", "naps"] {
        let report = diagnosed(case, 2, "imbalance", &[0]);
        assert!((waiting(&report, "late_sender") - 0.48).abs() < 0.02, "{case}: {}", report["waits"]);
        assert!(
            (number(&report["efficiency"]["parallel"]) - 42.0 / 54.0).abs() < 0.02,
            "{case}: {}",
            report["efficiency"]
        );

        let run = job(case, 2).simulate();
        output(run.command("replay").args(["--latency", "2us", "--bandwidth", "25GBps", "-o", "replayed"]))
            .expect_success();
        let replayed = Report::of(run.folder().join("replayed"));
        assert_eq!(
            replayed.rows("findings").iter().map(|it| it["kind"].clone()).collect::<Value>(),
            json!(["imbalance"]),
            "{case}"
        );
    }
}

#[test]
fn a_sender_waits_for_a_late_receiver_in_a_collective_too() {
    for (case, late) in [("late_root", 0), ("late_leaf", 1), ("late_receiver", 1)] {
        assert!(
            (waiting(&diagnosed(case, 2, "imbalance", &[late]), "late_receiver") - 0.48).abs() < 0.02,
            "{case}"
        );
    }
}

#[test]
fn locks_files_and_final_callbacks() {
    diagnosed("held_lock", 2, "lock_contention", &[0, 1]);
    assert!(waiting(&diagnosed("late_writer", 2, "imbalance", &[1]), "wait_at_file") > 0.45);
    assert!(
        (waiting(&diagnosed("final_callback", 2, "imbalance", &[0]), "wait_at_barrier") - 0.4).abs() < 0.01
    );
}

#[test]
fn a_rank_whose_relief_alone_saves_nothing_is_not_named_alone() {
    let report = job("hidden", 4).simulate().report();
    let [finding] = report.rows("findings") else { panic!("{}", report["findings"]) };
    assert_eq!(finding["ranks"], json!([0, 2, 3]));
    assert!((number(&finding["saving_s"]) - 20.0 * (0.031 - 0.092 / 4.0)).abs() < 0.005, "{finding}");
}
