//! The recorder's short way for repeated calls gives what the ordinary one would.

use rankscope_format::Op;
use rankscope_testkit::{Job, Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: repeated_calls_follow_their_handles, repeated_waits_end_the_requests_that_they_name);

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

fn repeated_waits_end_the_requests_that_they_name(mpi: Mpi) {
    let recorded = Recorded::job(&Job::new(mpi, "repeated_waits").untimed());
    let tag = |ops: Vec<Op>| match ops[..] {
        [Op::Received { tag, .. }] => tag,
        _ => panic!("{ops:?}"),
    };
    let one_by_one = (0..3000).flat_map(|step| [step / 5 % 2, 1 - step / 5 % 2]);
    let tags: Vec<_> = one_by_one.chain((0..300).map(|step| 100 + step % 3)).collect();
    let lengths = [[4; 3000].as_slice(), &[52, 80].repeat(15), &[2; 3000], &[3; 300]].concat();
    for rank in 0..2 {
        assert_eq!(Vec::from_iter(recorded.calls(rank, "MPI_Wait").into_iter().map(tag)), tags);
        assert_eq!(Vec::from_iter(recorded.calls(rank, "MPI_Waitall").iter().map(Vec::len)), lengths);
    }
}
