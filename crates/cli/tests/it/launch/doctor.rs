//! `rankscope doctor` on a sound site, and on one with each problem.

use std::fs;

use rankscope_testkit::{Build, FinishedJob, Mpi, test_on};

use super::hosts::on_cluster;
use super::script;

/// The topics with a problem. Each must have its fix, and the job must leave nothing behind.
#[track_caller]
fn problems(job: &FinishedJob) -> Vec<&str> {
    let lines = job.output.stdout.lines();
    let topics: Vec<_> =
        lines.filter_map(|line| line.strip_prefix("PROBLEM")?.split_whitespace().next()).collect();
    assert_eq!(job.output.stdout.matches("Fix: ").count(), topics.len(), "{}", job.output);
    assert_eq!(job.output.status.code(), Some(i32::from(!topics.is_empty())), "{}", job.output);
    assert!(
        fs::read_dir(job.folder()).unwrap().all(|entry| !entry
            .unwrap()
            .path()
            .to_string_lossy()
            .contains("doctor"))
    );
    // A virtual machine may lack a steady counter.
    topics
        .into_iter()
        .filter(|&topic| topic != "clocks" || !job.output.stdout.contains("time-stamp"))
        .collect()
}

test_on!([openmpi4, mpich4, openmpi5, intel]: a_sound_site);
fn a_sound_site(mpi: Mpi) {
    let job = script(mpi, "$RANKSCOPE doctor -- $MPIRUN -n 2");
    assert!(problems(&job).is_empty() && job.output.stdout.lines().count() >= 7, "{}", job.output);
}

#[test]
fn each_problem_of_one_host() {
    let without_perf = Build::new(Mpi::OpenMpi4, ["without_perf.c"]).executable();
    for (arguments, topic) in [
        ("-- true".into(), "launcher"),
        ("--library libmpich.so.12 -- $MPIRUN -n 2".into(), "MPI"),
        ("-- $MPIRUN -n 2 env -u LD_PRELOAD".into(), "recorder"),
        (format!("-- $MPIRUN -n 2 {}", without_perf.display()), "sampling"),
        ("-- $MPIRUN -n 2 taskset -c 0".into(), "binding"),
    ] {
        let job = script(Mpi::OpenMpi4, &format!("$RANKSCOPE doctor {arguments}"));
        assert_eq!(problems(&job), [topic], "{}", job.output);
    }
}

#[test]
fn a_host_without_the_cache_or_the_folder_is_named() {
    let job = on_cluster(
        Mpi::OpenMpi4,
        "",
        "mkdir cache runs; for it in cache runs; do ssh beta mount -t tmpfs -o ro tmpfs $PWD/$it; done
         RANKSCOPE_CACHE=cache $RANKSCOPE doctor --folder runs -- $MPIRUN -H alpha,beta -N 1",
    );
    assert_eq!(problems(&job), ["cache", "folder"], "{}", job.output);
    assert_eq!(job.output.stdout.matches(" beta cannot ").count(), 2, "{}", job.output);
}
