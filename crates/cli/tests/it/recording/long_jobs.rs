//! Scripts with several jobs, jobs that connect, and jobs that pass their budget many times over.

use rankscope_testkit::{Build, Job, Mpi, Report, Signal, output, test_on};
use serde_json::json;

test_on!([openmpi4, mpich4]: every_job_of_a_script_is_recorded, a_long_job_keeps_its_slow_and_hung_end);

fn phases(mpi: Mpi, ranks: usize) -> Job {
    Job::of(mpi, ranks, Build::new(mpi, ["phases.c"]).flags(["-O2"]).executable())
}

fn shell_words(words: &[std::ffi::OsString]) -> String {
    words.iter().map(|word| format!("'{}' ", word.display())).collect()
}

fn every_job_of_a_script_is_recorded(mpi: Mpi) {
    let (short, long) = (phases(mpi, 1).args(["brief"]), phases(mpi, 2).args(["brief", "uneven"]));
    let recorder =
        [env!("CARGO_BIN_EXE_rankscope").into(), "run".into(), "-o".into(), "run".into(), "--".into()];
    for is_inside in [false, true] {
        let [short, solver] = [(&short, 2), (&long, 3)].map(|(job, program_words)| {
            let mut words = job.command_line();
            let program = words.len() - program_words;
            words.splice(program..program, recorder.iter().filter(|_| is_inside).cloned());
            shell_words(&words)
        });
        let script = ["sh".into(), "-c".into(), format!("{short}; {solver}; {short} & {short}; wait").into()];
        let words = recorder.iter().filter(|_| !is_inside).chain(&script);
        let run = long.clone().alone().start_command(words).finish();
        let report = run.report();
        let jobs = Vec::from_iter(
            report.rows("jobs").iter().map(|job| json!([job["job"], job["ranks"], job["complete"]])),
        );
        assert_eq!(
            json!(jobs),
            json!([[1, 1, true], [2, 2, true], [3, 1, true], [4, 1, true]]),
            "{}",
            run.output
        );
        assert_eq!((&report["job"], report.count(1, "MPI_Allreduce")), (&json!(2), 200));

        output(run.command("pack").args(["-o", "packed"])).expect_success();
        assert_eq!(Report::of(run.folder().join("packed"))["jobs"], report["jobs"]);
        let last = Report::parse(&output(run.command("report").args(["--json", "--job", "4"])).stdout);
        assert_eq!((&last["ranks"], &last["sites"][0]["caller"]), (&json!(1), &json!("main")));
    }
}

fn a_long_job_keeps_its_slow_and_hung_end(mpi: Mpi) {
    const BUDGET: u64 = 64 << 10;
    const STEPS: u64 = 700_000;
    let job = phases(mpi, 2)
        .args(["slowing", &STEPS.to_string(), "hangs"])
        .run_options(["--budget", "64KiB"])
        .alone();
    let running = job.start();
    running.wait_for_line("hanging");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    let live = Report::of(running.path());
    running.signal(Signal::TERM);
    let run = running.finish();
    for command in [
        "report --html page.html",
        "export --to otf2 -o otf2",
        "export --to perfetto -o trace",
        "pack -o packed",
    ] {
        let (name, options) = command.split_once(' ').unwrap();
        output(run.command(name).args(options.split(' '))).expect_success();
    }
    for report in [live, run.report(), Report::of(run.folder().join("packed"))] {
        assert_eq!(report["deadlock"], json!([0, 1]));
        assert_eq!([&report["unmatched"], &report["clock_violations"]], [0, 0]);
        assert_eq!([&report["damage"], &report["coverage"]["estimated"]], [&json!([]), &json!(true)]);
        for rank in report.rows("per_rank") {
            assert!(
                rank["timeline"] == "stretches" && rank["timeline_bytes"].as_u64() <= Some(BUDGET),
                "{rank}"
            );
        }
        let time_loop = report.rows("phases").iter().find(|phase| phase["kind"] == "loop").unwrap();
        assert_eq!(time_loop["iterations"], STEPS + 200);
        let late: f64 = (report.rows("waits").iter())
            .filter(|wait| wait["rank"] == 0 && wait["function"] == "MPI_Wait")
            .map(|wait| wait["time_s"].as_f64().unwrap())
            .sum();
        assert!(late > 0.8, "rank 0 waited for {late} s");
    }
}

#[test]
fn jobs_that_meet_at_a_port_are_one() {
    let job = Job::of(Mpi::Mpich5, 1, Build::new(Mpi::Mpich5, ["ports.c"]).executable())
        .env("MPIR_CVAR_CH4_NETMOD", "ofi")
        .env("FI_PROVIDER", "tcp")
        .env("FI_TCP_IFACE", "lo");
    let launch = shell_words(&job.command_line());
    let script = format!("{launch} serve & {launch}; wait");
    let run = job
        .alone()
        .start_command([env!("CARGO_BIN_EXE_rankscope"), "run", "-o", "run", "--", "sh", "-c", &script])
        .finish();
    let report = run.report();
    assert_eq!([&report["ranks"], &report["matched"], &report["unmatched"]], [2, 5, 0], "{}", run.output);
    assert!(report.rows("waits").iter().any(|wait| wait["pattern"] == "late_sender" && wait["count"] == 5));
}
