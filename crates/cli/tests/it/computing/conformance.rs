//! The chapters of the standard that ordinary programs seldom reach. Each program checks its own results.

use rankscope_testkit::{Build, Job, Mpi, test_on};

test_on!([openmpi4, mpich4]: attributes_and_added_errors, open_questions_get_the_real_mpis_answers);
test_on!([openmpi4, mpich4]: a_generalized_request_shares_its_state_with_fortran);
test_on!([mpich5]: hints_in_effect, partitioned_requests_pair_in_the_order_of_their_making);
test_on!([openmpi5, mpich4, mpich5]: communicators_split_by_hardware);

fn job(mpi: Mpi, ranks: usize, source: &str) -> Job {
    Job::of(mpi, ranks, Build::new(mpi, [source]).executable())
}

/// Returns how many lines both printed.
#[track_caller]
fn assert_same_as_real(job: &Job) -> usize {
    let (real, simulated) = (job.bare(), job.simulate().output);
    assert_eq!(simulated.sorted_lines(), real.sorted_lines());
    real.sorted_lines().len()
}

fn attributes_and_added_errors(mpi: Mpi) {
    assert_same_as_real(&job(mpi, 1, "attributes.c"));
}

fn open_questions_get_the_real_mpis_answers(mpi: Mpi) {
    assert_eq!(assert_same_as_real(&job(mpi, 2, "choices.c")), 30);
}

fn a_generalized_request_shares_its_state_with_fortran(mpi: Mpi) {
    assert_same_as_real(&job(mpi, 1, "generalized_request.F90"));
}

fn hints_in_effect(mpi: Mpi) {
    assert_same_as_real(&job(mpi, 1, "hints.c").args(["left", "right"]));
}

fn partitioned_requests_pair_in_the_order_of_their_making(mpi: Mpi) {
    assert_same_as_real(&job(mpi, 2, "partitioned_pairs.c"));
}

#[test]
fn a_file_access_takes_time_if_computation_does() {
    let job = Job::new(Mpi::OpenMpi4, "file_io");
    let seconds = |job: Job| job.simulate().report().seconds(0, "MPI_File_write_at");
    assert_eq!(seconds(job.clone()), 0.0);
    assert!(seconds(job.run_options(["--cfg", "smpi/simulate-computation:yes"])) > 0.0);
}

/// A real machine's answers depend on its hardware and on how ranks are bound.
fn communicators_split_by_hardware(mpi: Mpi) {
    for on_host in ["3", "6"] {
        let job = job(mpi, 6, "split_types.c").args([on_host]).run_options(["--ranks-per-host", on_host]);
        assert_eq!(job.simulate().report()["complete"], true);
    }
}
