//! Parts of a run that the timeline leaves out: pauses, the budget, and `--totals-only`.

use rankscope_format::{Channel, EventKind, Op, TimelineEnd};
use rankscope_testkit::{Build, Job, Mpi, test_on};

use super::recorded::Recorded;
use crate::shim::parity::assert_same_simulated;

test_on!(All: a_pause_on_one_rank);
test_on!(EachAbi: requests_across_a_pause, one_rank_past_its_budget, totals_only, pcontrol_2_flushes);

fn a_pause_on_one_rank(mpi: Mpi) {
    let job = Job::new(mpi, "paused");
    let recorded = Recorded::unchecked(job.record());
    assert_same_simulated(&job, &recorded);
    recorded.assert_whole();
    recorded.assert_counts(0, "Init Comm_rank Pcontrol=2 Send=20 Recv=20 Bcast=20 Finalize");
    recorded.assert_counts(1, "Init Comm_rank Send=30 Recv=30 Bcast=30 Finalize");
    let rounds = || (1..=10).chain(21..=30).map(|ints| (1, 0, 4 * ints)).collect::<Vec<_>>();
    assert_eq!((recorded.sent(0), recorded.received(0)), (rounds(), rounds()));
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 20, 1240, 0), (1, 0, 30, 1860, 0)]);

    // With these, round 21 of rank 0 is again the 21st of each channel.
    let gaps = recorded.events(0).into_iter().filter(|(_, event)| event.kind == EventKind::Gap);
    let mut skipped: Vec<_> = (gaps.flat_map(|(_, event)| event.ops))
        .map(|op| match op {
            Op::Skipped { channel, peer, count, .. } => (channel, peer.0, count),
            op => panic!("{op:?} in a gap"),
        })
        .collect();
    skipped.sort_unstable();
    assert_eq!(skipped, [(Channel::Send, 1, 10), (Channel::Recv, 1, 10), (Channel::Collective, 0, 10)]);
    assert!(recorded.rank(0).paused.0 > 0 && recorded.rank(1).paused.0 == 0);
}

fn requests_across_a_pause(mpi: Mpi) {
    let job = Job::new(mpi, "paused_requests");
    let recorded = Recorded::unchecked(job.record());
    assert_same_simulated(&job, &recorded);
    recorded.assert_whole();
    recorded.assert_counts(1, "Init Comm_rank Irecv Pcontrol=2 Recv Wait Finalize");
    assert_eq!(recorded.received(1), [(0, 0, 4), (0, 0, 12), (0, 0, 16)]);
    let skipped: Vec<_> = recorded.ops(1).into_iter().filter(|op| matches!(op, Op::Skipped { .. })).collect();
    assert!(matches!(skipped[..], [Op::Skipped { channel: Channel::Recv, count: 1, .. }]), "{skipped:?}");
}

fn one_rank_past_its_budget(mpi: Mpi) {
    let recorded =
        Recorded::unchecked(Job::new(mpi, "over_budget").run_options(["--budget", "200KiB"]).record());
    check_totals(&recorded);
    assert!(matches!(recorded.rank(0).timeline_end, Some((TimelineEnd::Budget, _))));
    assert!(recorded.job.output.stderr.contains("budget"), "{}", recorded.job.output);
    let size = recorded.rank(0).timeline_bytes();
    assert!((100 << 10..=200 << 10).contains(&size), "the timeline has {size} bytes");

    assert_eq!(recorded.sent(0)[0], (1, 0, 4));
    assert!(recorded.rank(1).has_whole_timeline());
    assert_eq!(recorded.received(1), [(0, 0, 4), (0, 0, 8)]);
}

fn totals_only(mpi: Mpi) {
    let recorded = Recorded::unchecked(Job::new(mpi, "over_budget").run_options(["--totals-only"]).record());
    check_totals(&recorded);
    assert!(recorded.events(0).is_empty() && recorded.events(1).is_empty());
}

fn check_totals(recorded: &Recorded) {
    assert_eq!(recorded.report["complete"], true);
    recorded.assert_counts(0, "Init Comm_rank Send=2 Sendrecv=100000 Finalize");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 0, 100_000, 400_000, 0), (0, 1, 2, 12, 0)]);
}

fn pcontrol_2_flushes(mpi: Mpi) {
    let program = Build::new(mpi, ["flush.c"]).executable();
    Recorded::job(&Job::of(mpi, 1, program)).assert_counts(0, "Init Comm_rank Barrier=5 Pcontrol=5 Finalize");
}
