//! Whether each MPI works at all. When these fail, look at `scripts/setup` before rankscope.

use rankscope_testkit::{Job, Mpi, test_on};

test_on!(All: the_mpi_runs_a_program);
fn the_mpi_runs_a_program(mpi: Mpi) {
    assert_eq!(Job::new(mpi, "ring").bare().sorted_lines(), ["rank 0 of 2: sum 1", "rank 1 of 2: sum 1"]);
}
