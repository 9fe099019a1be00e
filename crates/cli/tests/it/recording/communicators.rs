//! Communicators: their members in world ranks, and an identity on which the members agree without talking.

use std::collections::BTreeSet;

use rankscope_format::{CollectiveKind, Op};
use rankscope_testkit::{Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: duplicates_are_told_apart, rows_and_columns, freed_and_reused_handles, intercommunicators);
test_on!(Mpi4: sessions);

fn duplicates_are_told_apart(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "duplicate_comms");
    let comms: BTreeSet<_> = recorded.sends(0).into_iter().map(|(comm, _)| comm).collect();
    assert_eq!(comms.len(), 12);
    assert_eq!(recorded.received(1), Vec::from_iter((1..=12).rev().map(|ints| (0, 0, 4 * ints))));
}

fn rows_and_columns(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "rows_and_columns");
    let mut expected: Vec<_> =
        (0..4).flat_map(|rank| [(rank, rank ^ 1, 1, 4, 0), (rank, rank ^ 2, 1, 8, 0)]).collect();
    expected.sort_unstable();
    assert_eq!(recorded.report.traffic("collective"), expected);

    let comm_of = |op| match op {
        Op::Collective { comm, kind: CollectiveKind::Allreduce, .. } => Some(comm),
        _ => None,
    };
    let comms: BTreeSet<_> = (0..4).flat_map(|rank| recorded.ops(rank)).filter_map(comm_of).collect();
    assert_eq!(comms.len(), 4);
}

fn freed_and_reused_handles(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "freed_handles");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 6, 84, 0)]);
    assert_eq!(recorded.received(1), Vec::from_iter((1..=6).map(|tag| (0, tag, 4 * tag as u64))));
}

fn intercommunicators(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "intercomm");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 4, 1, 4, 0), (2, 0, 1, 24, 0), (3, 1, 1, 8, 0)]);
    recorded.assert_bytes(0, "Send=4 Alltoall=60");
    recorded.assert_bytes(1, "Bcast=12 Scatterv=24 Alltoall=60");
    recorded.assert_bytes(4, "Gather=16 Alltoall=40");

    let across = |right: u64| {
        let (alltoall, bcast, gather, scatterv) = (20, 12, 16, 4 * (right - 1));
        [
            (0, right, 1, alltoall, 0),
            (1, right, 3, alltoall + bcast + scatterv, 0),
            (right, 0, 1, alltoall, 0),
            (right, 1, 2, alltoall + gather, 0),
        ]
    };
    let mut expected: Vec<_> = (2..5).flat_map(across).collect();
    expected.sort_unstable();
    assert_eq!(recorded.report.traffic("collective"), expected);
}

fn sessions(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "sessions");
    assert_eq!(recorded.report["ranks"], 2);
    let both =
        "Session_init Group_from_session_pset Group_rank Group_incl Comm_create_from_group Bcast Comm_free
                Group_free=2 Session_finalize";
    recorded.assert_counts(0, &format!("{both} Send"));
    recorded.assert_counts(1, &format!("{both} Recv"));
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, 12, 0)]);
    assert_eq!(recorded.report.traffic("collective"), [(1, 0, 1, 8, 0)]);
}
