//! Requests: their identity, their completion, and those that do nothing.

use std::collections::BTreeSet;

use rankscope_format::{Bytes, EventKind, Op, WorldRank};
use rankscope_testkit::{Job, Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: a_shared_handle_is_sixteen_requests, wildcards_get_their_true_values, idle_requests, persistent);
test_on!(Mpi4: partitioned);
test_on!(EachAbi: polling_is_exact_and_tiny, polls_count_for_their_whole_call_path, work_among_untimed_polls_is_no_time_in_mpi);

fn a_shared_handle_is_sixteen_requests(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "shared_request_handle");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 16, 136, 0)]);
    let waits = recorded.calls(0, "MPI_Wait");
    assert_eq!(waits.len(), 16);
    assert!(waits.iter().all(|ops| matches!(ops[..], [Op::Completed { .. }])), "{waits:?}");
}

fn wildcards_get_their_true_values(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "wildcard_completions");
    let posts = recorded.calls(0, "MPI_Irecv");
    let functions = ["Wait", "Waitany", "Waitall", "Waitsome", "Test", "Testany", "Testall", "Testsome"];
    for ((function, post), tag) in functions.into_iter().zip(posts).zip(1..) {
        let [Op::PostRecv { peer: None, tag: None, request, .. }] = post[..] else { panic!("{post:?}") };
        let function = format!("MPI_{function}");
        let received = Op::Received { request, peer: WorldRank(1), tag, bytes: Bytes(4 * tag as u64) };
        assert_eq!(recorded.calls(0, &function), [[received]], "{function}");

        let prefix = format!("polls for tag {tag}: ");
        let polls = recorded.job.output.stdout.lines().find_map(|line| line.strip_prefix(&prefix));
        assert_eq!(recorded.report.count(0, &function), polls.map_or(1, |polls| polls.parse().unwrap()));
    }
    assert_eq!(recorded.received(0).len(), 8);
}

fn idle_requests(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "idle_requests");
    let both =
        "Init Comm_rank Wait=3 Waitall=3 Waitany Testsome Send_init Recv_init Irecv=3 Cancel=2 Test_cancelled
                Send Isend Barrier Finalize";
    recorded.assert_counts(0, &format!("{both} Recv Issend Request_free=3"));
    recorded.assert_counts(1, &format!("{both} Recv=2 Request_free=2"));
    recorded.assert_bytes(0, "Issend=16");
    recorded.assert_bytes(1, "");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, 16, 0)]);
    assert_eq!((recorded.received(0), recorded.received(1)), (vec![], vec![(0, 4, 16)]));

    let ends: Vec<_> = recorded.ops(0).into_iter().filter(|op| op.ends().is_some()).collect();
    assert!(matches!(ends[..], [Op::Cancelled { .. }, Op::Cancelled { .. }, Op::Freed { .. }]), "{ends:?}");
}

fn persistent(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "persistent");
    recorded.assert_counts(0, "Init Comm_rank Send_init Start=100 Wait=101 Request_free Finalize");
    check_hundred_starts(&recorded, 12);
}

fn partitioned(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "partitioned");
    let both = "Init Comm_rank Start=100 Wait=101 Request_free Finalize";
    recorded.assert_counts(0, &format!("{both} Psend_init Pready=100 Pready_range=100 Pready_list=100"));
    recorded.assert_counts(1, &format!("{both} Precv_init"));
    check_hundred_starts(&recorded, 48);
}

fn check_hundred_starts(recorded: &Recorded, size: u64) {
    recorded.assert_bytes(0, &format!("Start={}", 100 * size));
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 100, 100 * size, 0)]);
    assert_eq!(recorded.received(1), [(0, 7, size); 100]);
    for rank in 0..2 {
        assert_eq!(recorded.calls(rank, "MPI_Wait")[100], [], "the wait while inactive");
    }
}

fn polling_is_exact_and_tiny(mpi: Mpi) {
    let recorded = Recorded::job(&Job::new(mpi, "polling").env("OMPI_MCA_mpi_yield_when_idle", "0"));
    recorded.assert_counts(0, "Init Comm_rank Irecv Testany=1000000 Barrier Wait Finalize");
    assert!(recorded.events(0).iter().any(|(_, event)| event.kind == EventKind::Polls));
    let size = recorded.rank(0).timeline_bytes();
    assert!(size < 10_000, "a million polls took {size} bytes");
}

fn work_among_untimed_polls_is_no_time_in_mpi(mpi: Mpi) {
    let job = Job::new(mpi, "polls_and_work").env("OMPI_MCA_mpi_yield_when_idle", "0");
    let recorded = Recorded::job(&job);
    recorded.assert_counts(0, "Init Comm_rank Irecv Test=9003 Iprobe=3002 Send Wait Finalize");
    let events = recorded.events(0);
    let loops = events.iter().filter(|(_, event)| event.kind == EventKind::Polls);
    let loops: Vec<_> = loops.map(|(_, event)| rankscope_format::polling::PollingLoop::of(event)).collect();
    assert_eq!(loops.iter().map(|each| each.polls).sum::<u64>(), 9003 + 3001);
    // The work after the last MPI_Test is outside every event.
    assert!(loops.iter().map(|each| each.work().seconds()).sum::<f64>() >= 0.119, "{loops:?}");
}

fn polls_count_for_their_whole_call_path(mpi: Mpi) {
    let run = Job::new(mpi, "polls_by_path").env("OMPI_MCA_mpi_yield_when_idle", "0").record();
    let report = run.report();
    let probes = report.rows("call_paths").iter().filter(|path| path["function"] == "MPI_Iprobe");
    let counts: BTreeSet<_> = probes.filter_map(|path| path["count"].as_u64()).collect();
    assert_eq!(counts, [2030, 3010].into());
}
