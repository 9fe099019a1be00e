//! mpi4py, whose wheel opens libmpi late, and whose build from source links it.

use rankscope_testkit::{Job, Mpi, programs, python, test_on, tools};

use super::recorded::Recorded;

test_on!([openmpi4, mpich4, openmpi5, mpich5, intel]: from_the_wheel);

fn from_the_wheel(mpi: Mpi) {
    let job = job(mpi).env("MPI4PY_LIBMPI", mpi.library()).env("LD_LIBRARY_PATH", mpi.library_folder());
    check(mpi, &job);
}

#[test]
fn built_from_source() {
    check(Mpi::OpenMpi4, &job(Mpi::OpenMpi4).env("PYTHONPATH", tools().join("mpi4py/openmpi4")));
}

fn job(mpi: Mpi) -> Job {
    Job::of(mpi, 2, python()).args([programs().join("matched_probe.py")])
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
