//! Phases, parts of a run, and the programs of an MPMD launch, in simulated runs, which have no noise.

use rankscope_testkit::{Build, FinishedJob, Job, Mpi, Report, output};
use serde_json::{Value, json};

fn job(arguments: &[&str]) -> Job {
    let program = Build::new(Mpi::OpenMpi4, ["phases.c"]).flags(["-O2", "-DWORK_SLEEPS"]).executable();
    Job::of(Mpi::OpenMpi4, 2, program).args(arguments)
}

fn part(run: &FinishedJob, options: &str) -> Report {
    Report::parse(
        &output(run.command("report").arg("--json").args(options.split(' '))).expect_success().stdout,
    )
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.01, "{value} is not {expected}");
}

#[test]
fn a_long_start_up_does_not_hide_a_bad_loop() {
    let run = job(&["uneven"]).simulate();
    let report = run.report();
    let [start_up, time_loop] = report.rows("phases") else { panic!("{}", report["phases"]) };
    assert_eq!([&start_up["iterations"], &time_loop["iterations"]], [&Value::Null, &json!(200)]);
    assert_near(&time_loop["from_s"], 16.0);
    assert_near(&time_loop["to_s"], 17.6);
    assert_near(&time_loop["efficiency"]["parallel"], 0.5625);
    assert_near(&time_loop["iteration_s"][9], 0.008);
    assert_near(&report["findings"][0]["saving_s"], 0.7);
    assert!(run.output.stderr.contains("(phase 2) is 56% efficient"), "{}", run.output);
    assert_eq!(job(&[]).simulate().report()["findings"], json!([]));
}

#[test]
fn checkpoints_belong_to_their_loop() {
    let report = job(&["checkpoints"]).simulate().report();
    let [_, time_loop] = report.rows("phases") else { panic!("{}", report["phases"]) };
    let checkpoint = &time_loop["periodic"][0];
    assert_eq!([&time_loop["iterations"], &checkpoint["count"]], [200, 4]);
    assert_eq!(checkpoint["function"], "MPI_Barrier");
    assert_near(&checkpoint["time_s"], 0.4);
}

#[test]
fn a_part_has_its_own_calls_waits_and_findings() {
    let run = job(&["uneven"]).simulate();
    let time_loop = part(&run, "--phase loop");
    assert_near(&time_loop["duration_s"], 1.6);
    assert_near(&time_loop["findings"][0]["time_s"], 1.4);

    let range = part(&run, "--from 16.4 --to 16800ms");
    assert_near(&range["duration_s"], 0.4);
    assert_near(&range["efficiency"]["parallel"], 0.5625);
    assert_eq!((range.count(1, "MPI_Allreduce"), &range["unmatched"]), (50, &json!(0)));
    assert_eq!(part(&run, "--to 10")["waits"], json!([]));

    let replay = "--phase 2 --balance --latency 1us --bandwidth 1GBps --json -o balanced".split(' ');
    let predicted = Report::parse(&output(run.command("replay").args(replay)).expect_success().stdout);
    assert_near(&predicted["duration_s"], 0.9);

    for (options, complaint) in [
        ("--from 20", "past the end"),
        ("--from 2 --to 1", "not after"),
        ("--phase 3", "1 (start-up), 2 (loop)"),
        ("--job 2", "job 1 only"),
        ("--from soon", "expected a time"),
    ] {
        let refused = output(run.command("report").args(options.split(' ')));
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(complaint), "{refused}");
    }
}

#[test]
fn messages_match_wherever_a_part_is_cut() {
    let run = job(&["slowing", "0"]).simulate();
    for from in 0..10 {
        let report = part(&run, &format!("--from {}us --to 0.5", 4999 + from));
        assert_eq!([&report["unmatched"], &report["clock_violations"]], [0, 0]);
        assert!(report["matched"].as_u64() >= Some(190), "{}", report["matched"]);
    }
}

#[test]
fn the_slow_program_of_several_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let [ocean, atmos] = ["ocean", "atmos"].map(|name| folder.path().join(name));
    let program = Build::new(Mpi::OpenMpi4, ["phases.c"]).flags(["-O2", "-DWORK_SLEEPS"]).executable();
    [&ocean, &atmos].iter().for_each(|copy| std::os::unix::fs::symlink(&program, copy).unwrap());
    let job = Job::of(Mpi::OpenMpi4, 1, ocean)
        .args(["brief", ":", "-n", "1"])
        .args([atmos])
        .args(["brief", "uneven"]);
    for report in [job.simulate().report(), job.clone().alone().record().report()] {
        assert_eq!([0, 1].map(|rank| &report["per_rank"][rank]["program"]), ["ocean", "atmos"]);
        assert!(
            report["findings"][0]["text"].as_str().unwrap().starts_with("In atmos: "),
            "{}",
            report["findings"]
        );
        assert!(report["programs"][0]["efficiency"]["parallel"].as_f64() < Some(0.3));
    }
}
