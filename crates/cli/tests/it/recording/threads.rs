//! All four thread levels.

use rankscope_testkit::{Job, Mpi, test_on};

use super::recorded::Recorded;
use crate::shim::parity::assert_same_simulated;

test_on!(All: eight_threads_at_once);
test_on!(EachAbi: lower_levels);

fn eight_threads_at_once(mpi: Mpi) {
    let job = Job::new(mpi, "threads").alone();
    let recorded = Recorded::job(&job);
    assert_same_simulated(&job, &recorded);
    for rank in 0..2 {
        recorded.assert_counts(rank, "Init_thread Comm_rank Isend=400 Irecv=400 Wait=800 Finalize");
        assert_eq!(recorded.received(rank).len(), 400);
    }
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 400, 7200, 0), (1, 0, 400, 7200, 0)]);
}

fn lower_levels(mpi: Mpi) {
    for (program, waiting_thread) in [("thread_single", 0), ("thread_funneled", 0), ("thread_serialized", 1)]
    {
        let recorded = Recorded::program(mpi, program);
        recorded.assert_counts(1, "Init_thread Query_thread Comm_rank Irecv Wait Finalize");
        let events = recorded.events(1);
        let (_, wait) = events.iter().find(|(function, _)| *function == "MPI_Wait").unwrap();
        assert_eq!(wait.thread, waiting_thread, "{program}");
    }
}
