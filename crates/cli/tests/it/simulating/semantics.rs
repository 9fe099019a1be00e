//! Programs whose results depend on how the simulator matches and grants. Each checks its own.

use rankscope_testkit::{Build, Job, Mpi, output};
use serde_json::json;

use super::{PLAIN, UNMEASURED, simulate};

#[test]
fn persistent_collectives_meet_in_the_order_of_their_making() {
    let program = Build::new(Mpi::Mpich5, ["persistent_order.c"]).executable();
    for run in [simulate(3, UNMEASURED, &program, ""), Job::of(Mpi::Mpich5, 3, &program).record()] {
        let report = run.report();
        assert_eq!(report.count(2, "MPI_Start"), 21);
        assert_eq!([&report["mismatched_collectives"], &report["unmatched_others"]], [&json!([]), &json!(0)]);
        output(run.command("replay").args(PLAIN.split(' '))).expect_success();
    }
}

#[test]
fn a_lock_with_nocheck_keeps_nobody_out() {
    let program = Build::new(Mpi::OpenMpi4, ["unchecked_lock.c"]).executable();
    assert_eq!(simulate(2, UNMEASURED, program, "").report().count(1, "MPI_Accumulate"), 2);
}

#[test]
fn long_arrays_of_requests_may_change_between_calls() {
    let program = |mpi| Build::new(mpi, ["many_requests.c"]).executable();
    Job::of(Mpi::OpenMpi4, 2, program(Mpi::OpenMpi4)).bare().expect_success();
    // Their handles differ in size.
    for mpi in [Mpi::OpenMpi4, Mpi::Mpich4] {
        assert_eq!(simulate(2, UNMEASURED, program(mpi), "").report().count(0, "MPI_Irecv"), 1601);
    }
}

#[test]
fn many_of_one_thing_at_once_give_right_results() {
    let program = Build::new(Mpi::OpenMpi4, [super::time::workload("growth")]).executable();
    for arguments in ["sends 5000", "accesses 5000", "testall 300", "threads 1000", "short-threads 100"] {
        assert_eq!(simulate(2, UNMEASURED, &program, arguments).output.stdout, "ok=1\n", "{arguments}");
    }
}
