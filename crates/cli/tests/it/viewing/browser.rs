//! Hands runs to the tests in `tests/browser`, which open both forms of their page in Chromium.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use rankscope_format::{WorldRank, layout};
use rankscope_testkit::{
    Build, Cores, Job, Mpi, Report, Signal, output, programs, rankscope, root, test_on, wait_until,
};
use serde_json::json;

use super::runs;
use crate::explaining::{planted, undisturbed};

test_on!([openmpi4]: a_recorded_run, a_hung_job_and_its_end, a_run_with_totals_only, a_run_past_its_budget);

/// `expected` is for tests that look for given words.
#[track_caller]
pub fn browse(tests: &str, run: &Path, expected: &[&str]) {
    browse_in(None, tests, run, expected);
}

#[track_caller]
fn browse_in(firefox: Option<&str>, tests: &str, run: &Path, expected: &[&str]) {
    let (program, mut node) = (rankscope(), Command::new("timeout"));
    node.args(["300", "node"])
        .arg(root().join(format!("tests/browser/{tests}.test.js")))
        .envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("RANKSCOPE", program.get_program())
        .envs(firefox.map(|program| ("FIREFOX", program)))
        .env("RUN", run)
        .env("EXPECTED", json!(expected).to_string());
    let Output { status, stdout, stderr } = node.output().expect("`timeout` is installed");
    assert!(status.success(), "{status}\n{}", String::from_utf8_lossy(&[stdout, stderr].concat()));
}

#[track_caller]
fn browse_with_a_core(tests: &str, run: &Path, expected: &[&str]) {
    let _core = Cores::one();
    browse(tests, run, expected);
}

fn a_recorded_run(mpi: Mpi) {
    browse_with_a_core("recorded", &Job::new(mpi, "epochs").record().path(), &[]);
}

/// `FIREFOX=/usr/bin/firefox-esr` puts all of these tests there.
#[test]
fn a_recorded_run_in_firefox() {
    let (job, _core) = (Job::new(Mpi::OpenMpi4, "epochs").record(), Cores::one());
    browse_in(Some("/usr/bin/firefox-esr"), "recorded", &job.path(), &[]);
}

#[test]
fn recorded_regions_with_odd_names() {
    browse_with_a_core("regions", &crate::regions::marked(&["misbehave"]).record().path(), &[]);
}

#[test]
fn samples_and_source() {
    browse_with_a_core("samples", &undisturbed(&planted(Mpi::OpenMpi4, "steady")).path(), &[]);
}

#[test]
fn hostile_names() {
    browse_with_a_core("names", runs::hostile().path(), &[]);
}

#[test]
fn more_ranks_than_pixels() {
    browse_with_a_core("large", runs::wide(1100, 400).path(), &[]);
}

/// The running job holds the claim on a core.
fn a_hung_job_and_its_end(mpi: Mpi) {
    let program = Build::new(mpi, ["bad_end.c"]).executable();
    let job = Job::of(mpi, 2, program).args(["deadlock"]).env("OMPI_MCA_mpi_yield_when_idle", "1").start();
    (0..2).for_each(|rank| drop(job.wait_for_line(&format!("rank {rank} pid "))));
    fs::write(job.path().with_file_name("go"), "").unwrap();
    wait_until("both ranks have waited for a while", || {
        let printed = output(rankscope().arg("report").arg(job.path()).arg("--json"));
        let report = printed.status.success().then(|| Report::parse(&printed.stdout))?;
        let long = report.rows("open_calls").iter().filter(|call| call["open_s"].as_f64() > Some(1.0));
        (long.count() == 2).then_some(())
    });
    browse(
        "incomplete",
        &job.path(),
        &["The job deadlocked", "The job is still running", "MPI_Recv at bad_end.c"],
    );
    assert!(!job.path().join(layout::VIEW_INDEX).exists());

    job.signal(Signal::TERM);
    browse_with_a_core(
        "incomplete",
        &job.finish().path(),
        &["The job deadlocked", "The job died", "MPI_Recv at bad_end.c"],
    );
}

fn a_run_with_totals_only(mpi: Mpi) {
    let run = Job::new(mpi, "ring").run_options(["--totals-only"]).record();
    browse_with_a_core("incomplete", &run.path(), &["totals only, so there is no timeline"]);
}

fn a_run_past_its_budget(mpi: Mpi) {
    let run = Job::new(mpi, "ring").args(["20000"]).run_options(["--budget", "16KiB"]).record();
    browse_with_a_core("incomplete", &run.path(), &["stopped at its budget", "Timeline stopped"]);
}

#[test]
fn a_damaged_run() {
    let run = runs::wide(2, 100_000);
    let file = run.path().join(layout::ALL_RANKS);
    let mut bytes = fs::read(&file).unwrap();
    let quarter = bytes.len() / 4;
    bytes[quarter] ^= 0xff;
    fs::write(file, bytes).unwrap();
    browse_with_a_core(
        "incomplete",
        run.path(),
        &["The record is incomplete", "Incomplete: ", "Lost to damage"],
    );
}

/// A copy of a run in `tests/runs/v1`, as `view` writes its index beside a run.
fn stored_run(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(root().join("tests/runs/v1").join(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

#[test]
fn killed_jobs() {
    browse_with_a_core("verdict", runs::killed_while_efficient().path(), &["The job was killed or crashed"]);
    browse_with_a_core("verdict", stored_run("lost").path(), &["The job deadlocked"]);
}

#[test]
fn an_aborted_job() {
    let program = Build::new(Mpi::OpenMpi4, ["bad_end.c"]).executable();
    let job = Job::of(Mpi::OpenMpi4, 2, program).args(["abort"]).start();
    fs::write(job.path().with_file_name("go"), "").unwrap();
    browse_with_a_core("verdict", &job.finish().path(), &["The job aborted"]);
}

#[test]
fn a_missing_rank() {
    let run = stored_run("recorded");
    fs::remove_file(run.path().join(layout::rank_file(WorldRank(1)))).unwrap();
    browse_with_a_core("verdict", run.path(), &["The record is incomplete"]);
}

#[test]
fn many_short_threads() {
    browse_with_a_core("threads", runs::short_threads().path(), &[]);
}

#[test]
fn a_finding_past_the_budget() {
    browse_with_a_core("budget", runs::late_trouble().path(), &[]);
}

#[test]
fn links_history_and_small_screens() {
    browse_with_a_core("navigation", runs::short_threads().path(), &[]);
}

/// The program, its source and the runs are in a home folder, which the page must not name.
#[test]
fn a_prediction_made_in_a_home_folder() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("somebody");
    fs::create_dir(&home).unwrap();
    for name in ["ring.c", "common.h"] {
        fs::copy(programs().join(name), home.join(name)).unwrap();
    }
    output(Command::new("mpicc.openmpi").args(["-g", "ring.c", "-o", "ring"]).current_dir(&home))
        .expect_success();
    let (recorded, replayed) = (Job::of(Mpi::OpenMpi4, 2, home.join("ring")).record(), home.join("what-if"));
    output(
        recorded.command("replay").args(["--latency", "7us", "--bandwidth", "1GBps", "-o"]).arg(&replayed),
    )
    .expect_success();
    browse_with_a_core("prediction", &replayed, &[home.to_str().unwrap()]);
}
