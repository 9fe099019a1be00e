//! MPI's results and errors.

use rankscope_testkit::{Build, Job, Mpi, test_on};

test_on!([openmpi4, mpich4]: an_invalid_argument_gives_an_error_of_its_class);

fn job(mpi: Mpi, ranks: usize, source: &str) -> Job {
    Job::of(mpi, ranks, Build::new(mpi, [source]).executable())
}

#[test]
fn datatypes_reductions_graphs_and_files_give_open_mpis_results() {
    let job = job(Mpi::OpenMpi4, 5, "results.c");
    let (bare, simulated) = (job.bare(), job.simulate().output);
    assert_eq!(bare.sorted_lines().len(), 150);
    assert_eq!(simulated.sorted_lines(), bare.sorted_lines());
}

/// The program checks each class.
fn an_invalid_argument_gives_an_error_of_its_class(mpi: Mpi) {
    assert_eq!(job(mpi, 2, "invalid_arguments.c").simulate().report()["complete"], true);
}

#[test]
fn a_fatal_error_names_the_function_and_the_cause() {
    let output =
        job(Mpi::OpenMpi4, 2, "invalid_arguments.c").args(["fatal"]).start_simulation().finish().output;
    assert!(!output.status.success(), "{output}");
    assert!(
        output.stderr.contains("MPI_Send: MPI_ERR_RANK (invalid rank): there is no rank 9 among 2"),
        "{output}"
    );
}
