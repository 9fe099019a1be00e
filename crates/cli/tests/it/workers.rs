//! The analysis as an MPI job.

use std::fs;
use std::path::Path;

use rankscope_format::layout;
use rankscope_testkit::{Cores, Job, Mpi, Output, output, rankscope, root, test_on};

use crate::viewing::runs;

test_on!(All: workers_give_the_bytes_of_one_host);

fn run_with(mpi: Mpi, workers: usize, run: &Path, words: &[&str], wrapper: &[&str]) -> Output {
    let mut launcher = Job::of(mpi, workers, "unused").command_line();
    launcher.pop();
    let (mut command, _cores) = (rankscope(), Cores::one());
    command.envs(mpi.environment()).arg(words[0]).arg(run).args(&words[1..]);
    if mpi == Mpi::Abi {
        command.arg("--library").arg(mpi.library());
    }
    command.arg("--").args(launcher).args(wrapper);
    output(&mut command)
}

#[track_caller]
fn assert_same_report(mpi: Mpi, workers: usize, run: &Path, options: &[&str]) {
    let words = [&["report", "--json"], options].concat();
    let alone = output(rankscope().args(&words).arg(run)).expect_success();
    assert!(run_with(mpi, workers, run, &words, &[]).expect_success().stdout == alone.stdout, "{run:?}");
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn workers_give_the_bytes_of_one_host(mpi: Mpi) {
    let run = runs::ring(70, 300);
    assert_same_report(mpi, 3, run.path(), &[]);
    assert_eq!(names(run.path()), [layout::ALL_RANKS]);
}

#[test]
fn any_run_and_any_part_of_it_can_be_shared() {
    let copies = tempfile::tempdir().unwrap();
    for name in ["sampled", "script", "damaged"] {
        let packed = copies.path().join(name);
        fs::copy(root().join(format!("tests/runs/v2/{name}.packed")), &packed).unwrap();
        assert_same_report(Mpi::OpenMpi4, 3, &packed, &[]);
    }
    assert_same_report(Mpi::OpenMpi4, 2, runs::hostile().path(), &[]);
    assert_same_report(Mpi::OpenMpi4, 4, runs::ring(9, 300).path(), &["--from", "5ms", "--to", "1.02"]);
    assert_same_report(Mpi::OpenMpi4, 2, &Job::new(Mpi::OpenMpi4, "epochs").record().path(), &[]);
}

#[test]
fn workers_make_the_page_and_the_index_of_one_host() {
    let (run, pages) = (runs::ring(70, 15_000), tempfile::tempdir().unwrap());
    let [alone, shared] =
        ["alone", "shared"].map(|name| pages.path().join(name).to_str().unwrap().to_owned());
    run_with(Mpi::OpenMpi4, 2, run.path(), &["view", "--index-only"], &[]).expect_success();
    let index = run.path().join(layout::VIEW_INDEX);
    output(rankscope().arg("report").arg(run.path()).args(["--html", &shared])).expect_success();
    fs::remove_file(index).unwrap();
    output(rankscope().arg("report").arg(run.path()).args(["--html", &alone])).expect_success();
    assert!(fs::read(alone).unwrap() == fs::read(shared).unwrap());
}

#[test]
fn a_worker_that_dies_or_fails_is_an_error() {
    let run = runs::ring(8, 3000);
    let second = |script: &str| format!(r#"[ $OMPI_COMM_WORLD_RANK != 1 ] || {script}; exec "$@""#);
    for (script, cause) in [
        (
            second(r#"exec strace -o /dev/null -P "$3/shares" -e inject=pread64:signal=KILL "$@""#),
            "a worker has died",
        ),
        (second(r#"mkdir "$3/records-1""#), "worker 1 on "),
        ("true".into(), "no worker has started"),
    ] {
        let failed =
            run_with(Mpi::OpenMpi4, 2, run.path(), &["report", "--json"], &["sh", "-c", &script, "sh"]);
        assert!(
            failed.status.code() == Some(2) && failed.stderr.contains(cause) && failed.stdout.is_empty(),
            "{failed}"
        );
        assert_eq!(names(run.path()), [layout::ALL_RANKS]);
    }
}
