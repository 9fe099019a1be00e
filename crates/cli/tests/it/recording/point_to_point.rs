//! Sends and receives: modes, sizes, probes.

use rankscope_format::{Bytes, Op, SendMode, TrafficKind, WorldRank};
use rankscope_testkit::{Job, Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: every_send_mode, matched_probes);
test_on!(LargeCount: every_send_mode_with_large_counts);
test_on!(Mpi4: isendrecv);
test_on!(EachAbi: sizes_fall_into_bins);
test_on!([openmpi4, openmpi5, mpich4]: one_element_above_two_gibibytes);
test_on!([mpich5, abi, intel]: a_count_above_two_gibibytes);

fn every_send_mode(mpi: Mpi) {
    check_send_modes(&Recorded::program(mpi, "send_modes"));
}

fn every_send_mode_with_large_counts(mpi: Mpi) {
    check_send_modes(&Recorded::program(mpi, "send_modes_c"));
}

fn check_send_modes(recorded: &Recorded) {
    let both = "Init Comm_rank Comm_split Barrier Sendrecv=2 Sendrecv_replace Finalize";
    recorded.assert_counts(
        0,
        &format!(
            "{both} Buffer_attach Buffer_detach Send Bsend Ssend Rsend Isend Ibsend Issend Irsend Waitall=2
             Send_init Bsend_init Ssend_init Rsend_init Startall Request_free=4"
        ),
    );
    recorded.assert_counts(1, &format!("{both} Irecv=12 Waitall"));
    recorded.assert_bytes(
        0,
        "Send=4 Bsend=8 Ssend=12 Rsend=16 Isend=20 Ibsend=24 Issend=28 Irsend=32 Startall=168
         Sendrecv=112 Sendrecv_replace=56",
    );
    recorded.assert_bytes(1, "Sendrecv=112 Sendrecv_replace=56");
    assert_eq!(
        recorded.report.traffic("p2p"),
        [(0, 0, 1, 60, 0), (0, 1, 14, 420, 0), (1, 0, 2, 108, 0), (1, 1, 1, 60, 0)]
    );

    let modes: Vec<_> = (recorded.ops(0).into_iter())
        .filter_map(|op| if let Op::Send { mode, .. } = op { Some(mode) } else { None })
        .collect();
    let four = [SendMode::Standard, SendMode::Buffered, SendMode::Synchronous, SendMode::Ready];
    assert_eq!(modes, [four.repeat(3), vec![SendMode::Standard; 3]].concat());
}

fn isendrecv(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "isendrecv");
    for rank in 0..2 {
        recorded.assert_counts(rank, "Init Comm_rank Isendrecv Isendrecv_replace Wait=2 Finalize");
        recorded.assert_bytes(rank, "Isendrecv=12 Isendrecv_replace=20");
        assert_eq!(recorded.received(rank), [(1 - rank, 1, 12), (1 - rank, 2, 20)]);
    }
}

fn matched_probes(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "matched_probe");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 2, 12, 0)]);
    assert_eq!(recorded.received(1), [(0, 5, 4), (0, 5, 8)]);
    assert!(matches!(
        recorded.calls(1, "MPI_Probe")[0][..],
        [Op::Probe { peer: WorldRank(0), tag: 5, bytes: Bytes(4), .. }]
    ));

    let (probes, receives) = (recorded.calls(1, "MPI_Mprobe"), recorded.calls(1, "MPI_Mrecv"));
    assert_eq!(receives[0], [Op::Completed { request: probes[0][0].begins().unwrap() }]);
    assert_eq!((&probes[1], &receives[1]), (&vec![], &vec![]), "the message from MPI_PROC_NULL");
    let request = recorded.calls(1, "MPI_Improbe")[0][0].begins().unwrap();
    assert_eq!(recorded.calls(1, "MPI_Wait"), [[Op::Completed { request }]]);
}

fn sizes_fall_into_bins(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "message_sizes");
    let bins: Vec<_> = (recorded.rank(0).totals.sizes.iter())
        .inspect(|((kind, _), _)| assert_eq!(*kind, TrafficKind::P2p))
        .map(|((_, bin), totals)| (bin.smallest().0, totals.count, totals.bytes.0))
        .collect();
    assert_eq!(
        bins,
        [(0, 1, 0), (1, 1, 1), (2, 2, 5), (4, 1, 4), (512, 1, 1023), (1024, 3, 3073), (65536, 1, 65536)]
    );
    assert!(recorded.rank(1).totals.sizes.is_empty());
}

fn one_element_above_two_gibibytes(mpi: Mpi) {
    check_large_message(Job::new(mpi, "large_message"));
}

fn a_count_above_two_gibibytes(mpi: Mpi) {
    check_large_message(Job::new(mpi, "large_message_c"));
}

fn check_large_message(job: Job) {
    let (recorded, size) = (Recorded::job(&job.alone()), 2049 << 20);
    assert_eq!(recorded.report.bytes(0, "MPI_Send"), size);
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, size, 0)]);
    assert_eq!(recorded.received(1), [(0, 0, size)]);
}
