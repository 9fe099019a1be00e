//! The recorder's short way for repeated calls gives what the ordinary one would.

use rankscope_testkit::{Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: repeated_calls_follow_their_handles);

fn repeated_calls_follow_their_handles(mpi: Mpi) {
    let Recorded { report, run, .. } = &Recorded::program(mpi, "repetitions");
    // Rank 0 is the target of 4 and then 12 bytes, and rank 1 of 8 and then 16. Each round pauses for 100 steps.
    let steps = 3900;
    let to = |origin, target, bytes| (origin, target, 2 * steps, bytes * steps, 0);
    assert_eq!(report.traffic("p2p"), [to(0, 0, 16), to(0, 1, 24), to(1, 0, 16), to(1, 1, 24)]);
    for rank in 0..2 {
        let counts = ["MPI_Irecv", "MPI_Isend", "MPI_Send"].map(|function| report.count(rank, function));
        assert_eq!((counts, report.bytes(rank, "MPI_Isend")), ([4 * steps; 3], 40 * steps));
        assert!(run.ranks[rank as usize].timeline_bytes() > 100_000, "the calls span several blocks");
    }
    assert_eq!(report["unmatched"], 0);
}
