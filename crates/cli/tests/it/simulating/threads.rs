//! Simulated time for ranks whose work is done by other threads or by child processes.

use rankscope_testkit::{Build, Mpi};
use tempfile::TempDir;

use super::{PLAIN, UNMEASURED, figure, platform_with_cores, simulate};

/// Each case has the arguments of `threaded_time.c`, and how many of its pieces of work it should take.
#[track_caller]
fn assert_takes(options: &str, cases: &[(&str, f64)]) {
    let program = Build::new(Mpi::OpenMpi4, ["threaded_time.c"]).flags(["-fopenmp"]).executable();
    for &(arguments, expected) in cases {
        let pieces = figure(&simulate(2, options, &program, arguments).output.stdout, "pieces");
        assert!(
            pieces >= 0.85 * expected && pieces < 1.2 * expected + 0.2,
            "{arguments}: {pieces}, not {expected}"
        );
    }
}

#[test]
fn threads_share_their_ranks_one_core() {
    assert_takes(
        PLAIN,
        &[("one_worker", 1.0), ("openmp", 4.0), ("beside_steps", 2.0), ("beside_a_wait", 3.0)],
    );
}

#[test]
fn threads_run_side_by_side_on_their_ranks_part_of_the_host() {
    let folder = TempDir::new().unwrap();
    assert_takes(&platform_with_cores(&folder, 4), &[("four_workers", 2.0)]);
    let cases = [("openmp", 1.0), ("one_after_another", 3.0), ("beside_steps", 1.0), ("spinner", 1.0)];
    assert_takes(&platform_with_cores(&folder, 8), &cases);
}

#[test]
fn polling_for_a_thread_takes_as_long_as_that_thread() {
    let cases = ["polled_worker sleep", "polled_worker probe", "polled_worker reduce", "polled_clock sleep"];
    assert_takes("--latency 50us --bandwidth 1GBps", &cases.map(|case| (case, 1.0)));
}

#[test]
fn threads_that_sleep_or_call_mpi_keep_simulated_time() {
    let cases = [
        "polled_sleeper sleep",
        "polled_timeout sleep",
        "joined_sleeper",
        "watchdog",
        "stalled_heartbeat",
        "sender",
    ];
    assert_takes(PLAIN, &cases.map(|case| (case, 1.0)));
}

#[test]
fn child_processes_take_their_time() {
    let cases = ["child", "command", "polled_child sleep", "polled_sleeping_child sleep", "killed_child"];
    assert_takes(PLAIN, &cases.map(|case| (case, 1.0)));
}

#[test]
fn threads_compute_at_their_hosts_speed_or_in_no_time() {
    assert_takes(&format!("{PLAIN} --cfg smpi/host-speed:3Gf"), &[("one_worker", 3.0)]);
    assert_takes(UNMEASURED, &[("one_worker", 0.0), ("joined_sleeper", 1.0)]);
}

#[test]
fn a_thread_continues_the_timeline_of_one_that_has_ended() {
    let program = Build::new(Mpi::OpenMpi4, ["thread_per_step.c"]).flags(["-pthread"]).executable();
    let run = simulate(2, PLAIN, &program, "");
    assert_eq!(run.report().count(0, "MPI_Sendrecv"), 100);
    let stored = rankscope_format::Run::open(run.path()).unwrap();
    for rank in &stored.ranks {
        assert!(rank.totals.threads.len() <= 3, "{:?}", rank.totals.threads);
    }
}
