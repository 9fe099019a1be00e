//! The three Fortran bindings.

use rankscope_format::{Bytes, Op, WorldRank};
use rankscope_testkit::{Mpi, line_of, test_on};

use super::recorded::Recorded;

test_on!(Fortran: sentinels, irregular_signatures, mixed_languages, callbacks);
test_on!(Fortran08: without_error_arguments);

/// Records a program in each binding that the MPI has.
fn in_each_binding(mpi: Mpi, program: &str) -> impl Iterator<Item = Recorded> {
    let bindings =
        ["mpif", "mpi", "f08"].into_iter().filter(move |name| *name != "f08" || mpi.has("Fortran08"));
    bindings.map(move |binding| {
        println!("binding: {binding}");
        Recorded::program(mpi, &format!("{program}_{binding}"))
    })
}

fn sentinels(mpi: Mpi) {
    for recorded in in_each_binding(mpi, "sentinels") {
        assert_eq!(
            recorded.job.output.sorted_lines(),
            ["rank 0: 3 3 3 0 0 1 1 10 10 10 10 11", "rank 1: 3 3 3 0 0 1 1 11 11 11 11 10"]
        );
        for rank in 0..2 {
            recorded.assert_counts(
                rank,
                "Init Comm_rank Allreduce Allgather Get_address Type_create_struct Type_commit Irecv Isend Waitall
                 Sendrecv_replace Type_free Finalize",
            );
            recorded.assert_bytes(rank, "Allreduce=12 Allgather=8 Isend=20 Sendrecv_replace=16");
            assert_eq!(recorded.received(rank), [(1 - rank, 1, 20), (1 - rank, 2, 16)]);
        }

        let site =
            recorded.report.rows("sites").iter().find(|site| site["function"] == "MPI_Allreduce").unwrap();
        assert!(site["file"].as_str().is_some_and(|file| file.ends_with("sentinels.F90")), "{site}");
        assert_eq!(site["line"], line_of("sentinels.F90", "allreduce"));
    }
}

fn irregular_signatures(mpi: Mpi) {
    for recorded in in_each_binding(mpi, "irregular_signatures") {
        assert_eq!(recorded.job.output.stdout, "tag 2\n");
        let both = "Init Comm_rank Pcontrol=2 Barrier Comm_set_name Comm_get_name Comm_get_attr Finalize";
        recorded.assert_counts(0, &format!("{both} Irecv=3 Waitany Waitall"));
        recorded.assert_counts(1, &format!("{both} Send=3"));
        let request = recorded.calls(0, "MPI_Irecv")[1][0].begins().unwrap();
        let second = Op::Received { request, peer: WorldRank(1), tag: 2, bytes: Bytes(8) };
        assert_eq!(recorded.calls(0, "MPI_Waitany"), [[second]]);
    }
}

fn mixed_languages(mpi: Mpi) {
    for recorded in in_each_binding(mpi, "mixed_languages") {
        for rank in 0..2 {
            recorded
                .assert_counts(rank, "Init Comm_rank=2 Sendrecv=107 Alltoallw Allgatherv Barrier Finalize");
            recorded.assert_bytes(rank, "Sendrecv=456 Alltoallw=8 Allgatherv=4");
        }
    }
}

fn callbacks(mpi: Mpi) {
    for recorded in in_each_binding(mpi, "fortran_callbacks") {
        recorded.assert_counts(
            0,
            "Init Comm_create_keyval Comm_dup=2 Comm_set_attr Comm_get_attr Comm_free=2 Comm_size=2
             Comm_create_errhandler Comm_set_errhandler Comm_call_errhandler Barrier Finalize",
        );
    }
}

fn without_error_arguments(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "modern_fortran");
    let both = "Init Comm_rank Comm_split Barrier Comm_free Finalize";
    recorded.assert_counts(0, &format!("{both} Send"));
    recorded.assert_counts(1, &format!("{both} Irecv Wait"));
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, 20, 0)]);
}
