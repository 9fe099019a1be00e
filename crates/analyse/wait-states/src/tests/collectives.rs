use rankscope_format::CollectiveKind::*;
use rankscope_format::*;

use super::script::*;
use crate::WaitPattern::{self, *};

/// Ranks 3, 1, 0 and 2 form a communicator in that order, enter at 20, 40, 10 and 30, and leave at 50.
fn waits_in(kind: CollectiveKind, root: Option<u32>, blocking: bool) -> Vec<(WaitPattern, u32, u32, i64)> {
    let mut script = RunScript::new(5);
    let comm = script.comm(&[3, 1, 0, 2], &[]);
    for (rank, enter) in [(3, 20), (1, 40), (0, 10), (2, 30)] {
        let op = collective(comm, kind, rank, root, (!blocking).then_some(1));
        script.call(rank, "Any", (enter, if blocking { 50 } else { enter }), &[op]);
        if !blocking {
            script.call(rank, "Wait", (enter, 50), &[completed(1)]);
        }
    }
    script.analyse().waits()
}

#[test]
fn each_kind_waits_for_those_it_needs_in_both_forms() {
    for blocking in [true, false] {
        let for_all = |pattern| [(pattern, 0, 1, 30), (pattern, 2, 1, 10), (pattern, 3, 1, 20)];
        assert_eq!(waits_in(Barrier, None, blocking), for_all(WaitAtBarrier));
        assert_eq!(waits_in(Allreduce, None, blocking), for_all(WaitAtNxn));
        assert_eq!(waits_in(CommCreate, None, blocking), for_all(WaitAtNxn));
        assert_eq!(waits_in(WinCreate, None, blocking), for_all(WaitAtCreate));
        assert_eq!(waits_in(WinFence, None, blocking), for_all(WaitAtFence));
        assert_eq!(waits_in(WinFree, None, blocking), for_all(WaitAtFree));
        assert_eq!(
            waits_in(Bcast, Some(2), blocking),
            [(LateBroadcast, 0, 2, 20), (LateBroadcast, 3, 2, 10)]
        );
        assert_eq!(waits_in(Reduce, Some(3), blocking), [(EarlyReduce, 3, 1, 20)]);
        assert_eq!(waits_in(Scan, None, blocking), [(EarlyScan, 0, 1, 30), (EarlyScan, 2, 1, 10)]);
    }
}

#[test]
fn vector_and_neighbourhood_collectives_wait_for_their_sources_only() {
    for kind in [Alltoallv, NeighborAlltoall] {
        let mut script = RunScript::new(3);
        for (rank, enter, source) in [(0, 10, 1), (1, 20, 2), (2, 90, 0)] {
            let share = |peer, received| Op::Share { peer: WorldRank(peer), sent: EIGHT, received };
            let shares = [share(source, EIGHT), share((source + 1) % 3, Bytes::ZERO)];
            script.call(
                rank,
                "Any",
                (enter, 100),
                &[collective(WORLD, kind, rank, None, None), shares[0], shares[1]],
            );
        }
        assert_eq!(script.analyse().waits(), [(WaitAtNxn, 0, 1, 10), (WaitAtNxn, 1, 2, 70)]);
    }
}

#[test]
fn members_of_an_intercommunicator_wait_for_the_other_group() {
    let mut script = RunScript::new(4);
    let comm = script.comm(&[0, 1], &[2, 3]);
    for (rank, enter) in [(0, 10), (1, 80), (2, 30), (3, 40)] {
        script.call(rank, "Allreduce", (enter, 100), &[collective(comm, Allreduce, rank, None, None)]);
    }
    assert_eq!(
        script.analyse().waits(),
        [(WaitAtNxn, 0, 3, 30), (WaitAtNxn, 2, 1, 50), (WaitAtNxn, 3, 1, 40)]
    );
}

#[test]
fn a_root_may_run_far_ahead() {
    let mut script = RunScript::new(3);
    for index in 0..200 {
        for (rank, enter, exit) in [(0, 5, 6), (1, 2, 7), (2, 10_000, 10_001)] {
            let times = (10 * index + enter, 10 * index + exit);
            script.call(rank, "Bcast", times, &[collective(WORLD, Bcast, rank, Some(0), None)]);
        }
    }
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(LateBroadcast, 1, 0, 3); 200]);
    assert_eq!(observed.trace.matching.collectives, 200);
}

#[test]
fn finalize_waits_for_the_last_rank() {
    let mut script = RunScript::new(2);
    script.call(0, "Finalize", (10, 60), &[]);
    script.call(1, "Finalize", (50, 60), &[]);
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(WaitAtFinalize, 0, 1, 40)]);
    assert_eq!(observed.trace.critical_path.by_rank, [(WorldRank(1), Nanos(50))]);
}

#[test]
fn disagreeing_and_missing_members_are_reported_and_score_nothing() {
    let mut script = RunScript::new(2);
    script.call(0, "Barrier", (10, 60), &[barrier()]);
    script.call(1, "Allreduce", (50, 60), &[collective(WORLD, Allreduce, 1, None, None)]);
    script.call(0, "Bcast", (70, 71), &[collective(WORLD, Bcast, 0, Some(0), None)]);
    let observed = script.analyse();
    let matching = &observed.trace.matching;
    assert_eq!(matching.mismatches.iter().map(|each| each.number).collect::<Vec<_>>(), [0]);
    assert_eq!(matching.unmatched_other_operations[0].call.enter, Nanos(70));
    assert_eq!((matching.unmatched_others, matching.collectives, observed.waits.len()), (1, 0, 0));
}
