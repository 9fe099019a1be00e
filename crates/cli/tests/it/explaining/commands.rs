use std::fs;
use std::process::Stdio;

use rankscope_testkit::{Job, Mpi, Report, output};

use super::slow;

#[test]
fn diff_names_the_change_and_trips_above_its_limit() {
    let [before, after] = ["0", "150"].map(|extra| slow(Mpi::OpenMpi4, &["steps", extra]).record());
    let diff = |options: &[&str]| output(before.command("diff").arg(after.path()).args(options));
    let tripped = diff(&["--fail-above", "30", "--json"]);
    assert_eq!(tripped.status.code(), Some(1), "{tripped}");
    assert!(tripped.stderr.contains("longer than"), "{tripped}");
    let changes = Report::parse(&tripped.stdout);
    assert!((changes["runs"][1]["slowdown"].as_f64().unwrap() - 1.0).abs() < 0.3, "{tripped}");
    assert!(changes.rows("sites").iter().take(3).any(|site| site["caller"] == "reduce"), "{tripped}");

    assert!(diff(&["--fail-above", "300%"]).expect_success().stdout.contains("load balance"));
    output(after.command("diff").arg(before.path()).args(["--fail-above", "0"])).expect_success();
    for bad in [["--fail-above", "nan"], ["--fail-above", "-1"], ["--json", "no-such-run"]] {
        assert_eq!(diff(&bad).status.code(), Some(2), "{bad:?}");
    }
}

#[test]
fn the_gate_takes_repeated_runs_limits_on_calls_and_only_the_same_program() {
    let ring = |laps| Job::new(Mpi::OpenMpi4, "ring").args([laps]).simulate();
    let (short, long, other) = (ring("10"), ring("20"), Job::new(Mpi::OpenMpi4, "persistent").simulate());
    let gate = |after: &rankscope_testkit::FinishedJob, options: &str| {
        output(
            short
                .command("diff")
                .arg(short.path())
                .arg("--vs")
                .args([after.path(), after.path()])
                .args(options.split(' ')),
        )
    };
    let tripped = gate(&long, "--fail-calls 10 --fail-bytes 200 --markdown");
    assert_eq!(tripped.status.code(), Some(1), "{tripped}");
    let calls = "| Calls | 30 | 50 | +66.7% | 0.0% | 10.0% | fails |";
    for text in ["### rankscope: failed", "The commands differ", "(simulated)", calls, "| 200.0% | passes |"]
    {
        assert!(tripped.stdout.contains(text), "no '{text}' in {tripped}");
    }
    assert!(gate(&other, "--fail-above 1e9").stderr.contains("is of another program"));
    gate(&other, "--fail-above 1e9 --any-program").expect_success();
}

#[test]
fn a_closed_pipe_is_no_error_and_colour_follows_the_environment() {
    let run = Job::new(Mpi::OpenMpi4, "ring").record();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = run.command("report").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");

    let is_coloured = |force, forbid| {
        output(run.command("report").env("CLICOLOR_FORCE", force).env("NO_COLOR", forbid))
            .stdout
            .contains('\x1b')
    };
    assert_eq!([is_coloured("", ""), is_coloured("1", ""), is_coloured("1", "1")], [false, true, false]);
}

#[test]
fn pack_overwrites_nothing_unasked() {
    let run = Job::new(Mpi::OpenMpi4, "ring").record();
    let pack = |options: &[&str]| output(run.command("pack").args(options));
    fs::write(run.folder().join("taken"), "mine").unwrap();
    for (file, why) in [("taken", "--force"), ("run/all.rsc", "part of the run"), ("no/such", "cannot write")]
    {
        let refused = pack(&["-o", file]);
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(why), "{refused}");
    }
    assert_eq!(fs::read_to_string(run.folder().join("taken")).unwrap(), "mine");
    pack(&["-o", "taken", "--force"]).expect_success();
    assert_eq!(Report::of(run.folder().join("taken")), run.report());
}
