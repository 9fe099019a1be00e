//! mpi4py, whose wheel opens libmpi late, and whose build from source links it.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, fs};

use rankscope_testkit::{FinishedJob, Job, Mpi, programs, python, test_on, tools};

use super::recorded::Recorded;

test_on!([openmpi4, mpich4, openmpi5, mpich5, intel]: from_the_wheel);

fn from_the_wheel(mpi: Mpi) {
    check(mpi, &with_wheel(mpi).args([programs().join("matched_probe.py")]));
}

#[test]
fn built_from_source() {
    check(Mpi::OpenMpi4, &with_source_build().args([programs().join("matched_probe.py")]));
}

fn with_wheel(mpi: Mpi) -> Job {
    let folder = if mpi == Mpi::Mpich4 { tools().join("mpi4py/mpich4") } else { mpi.library_folder() };
    Job::of(mpi, 2, python()).env("MPI4PY_LIBMPI", mpi.library()).env("LD_LIBRARY_PATH", folder)
}

pub fn with_source_build() -> Job {
    Job::of(Mpi::OpenMpi4, 2, python()).env("PYTHONPATH", tools().join("mpi4py/openmpi4"))
}

fn check(mpi: Mpi, job: &Job) {
    let recorded = Recorded::job(job);
    let printed =
        |prefix| recorded.job.output.stdout.lines().find_map(|line| line.strip_prefix(prefix)).unwrap();
    let vendor = if mpi.is_open_mpi() {
        "Open"
    } else if mpi == Mpi::Intel {
        "Intel(R)"
    } else {
        "MPICH"
    };
    assert_eq!(printed("library: "), vendor);

    let size = printed("pickled bytes: ").parse().unwrap();
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, size, 0)]);
    assert_eq!(recorded.report.traffic("collective"), [(0, 1, 1, 24, 0), (1, 0, 1, 24, 0)]);

    // The sender is late, and it is the probe that waits for it.
    let event =
        |rank, name| recorded.events(rank).into_iter().find(|(function, _)| *function == name).unwrap().1;
    let (send, probe) = (event(0, "MPI_Send"), event(1, "MPI_Mprobe"));
    assert!(probe.exit >= send.enter, "{probe:?} ends before {send:?}");
    assert!(recorded.report.seconds(1, "MPI_Mprobe") > recorded.report.seconds(1, "MPI_Mrecv"));
    assert_eq!((recorded.report.count(1, "MPI_Mprobe"), recorded.report.count(1, "MPI_Mrecv")), (1, 1));
}

/// `scripts/mpi4py-suite` runs this on the other MPIs.
#[test]
fn mpi4pys_own_suite_has_the_same_results() {
    let mpi = env::var("MPI4PY_SUITE_MPI").map_or(Mpi::OpenMpi4, |name| Mpi::named(&name));
    // `test_util_sync` hangs on a bare MPICH 4.0.
    let excluded = if mpi == Mpi::Mpich4 { "spawn|util_sync" } else { "spawn" };
    let job = (if mpi == Mpi::OpenMpi4 { with_source_build() } else { with_wheel(mpi) })
        .behind(["sh", "-c", r#"exec "$@" 2>"results.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}""#, "sh"])
        .args([tools().join("mpi4py/source/test/main.py")])
        .args(["--verbose", "--no-builddir", "-e", excluded])
        // Its 30 million calls a rank come close to the default.
        .run_options(["--budget", "1GiB"])
        .timeout(Duration::from_secs(600))
        .alone();
    let bare = job.start_bare().finish();
    let recorded = Recorded::unchecked(job.start().finish());

    for rank in 0..2 {
        let (expected, found) = (results(&bare, rank), results(&recorded.job, rank));
        let passed = expected.values().filter(|result| *result == "ok").count();
        println!("{mpi}, rank {rank}: {} tests, of which {passed} pass bare", expected.len());
        assert!(passed > 1500, "{}", bare.output);
        let changed: Vec<_> =
            expected.iter().filter(|&(test, result)| found.get(test) != Some(result)).collect();
        assert!(
            changed.is_empty(),
            "on rank {rank}, these bare results changed: {changed:?}\n{}",
            recorded.job.output
        );
        recorded.assert_totals_are_the_timelines(rank);
        assert!(recorded.report.counts(rank.into()).len() > 300);
    }
    assert_eq!(recorded.job.output.status, bare.output.status);
    assert_eq!(recorded.report["complete"], true, "{}", recorded.job.output);
    recorded.assert_messages_pair_up();
}

/// Each test's outcome, from lines like `testSend (module.Class.testSend) ... ok`. What a test prints can push its
/// outcome on to a later line.
pub fn results(run: &FinishedJob, rank: u32) -> BTreeMap<String, String> {
    let log = fs::read(run.folder().join(format!("results.{rank}"))).unwrap();
    let (mut results, mut test) = (BTreeMap::new(), None);
    for line in String::from_utf8_lossy(&log).lines() {
        let (name, rest) = line.split_once(" ... ").map_or((None, line), |(name, rest)| (Some(name), rest));
        test = name.map(str::to_owned).or(test);
        if let Some(outcome) =
            ["ok", "skipped", "FAIL", "ERROR"].into_iter().find(|word| rest.starts_with(word))
        {
            results.extend(test.take().map(|test| (test, outcome.to_owned())));
        }
    }
    results
}
