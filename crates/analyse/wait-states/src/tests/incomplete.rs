//! Gaps, budgets and jobs that were killed.

use rankscope_format::*;

use super::script::*;
use crate::WaitPattern::*;

#[test]
fn pairs_after_a_gap_are_right_and_those_in_it_are_not_covered() {
    let mut script = RunScript::new(2);
    let ops = [skipped(Channel::Recv, 0, 2), skipped(Channel::Collective, 0, 1), irecv(Some(0), Some(0), 1)];
    script.gap(1, (0, 50), &ops);
    script.call(1, "Wait", (51, 62), &[received(1, 0, 0)]);
    script.call(1, "Recv", (70, 81), &[recv(0, 0)]);
    script.call(1, "Barrier", (95, 96), &[barrier()]);
    [10, 20].into_iter().for_each(|at| script.call(0, "Send", (at, at + 1), &[send(1, 0)]));
    script.call(0, "Barrier", (30, 40), &[barrier()]);
    [60, 80].into_iter().for_each(|at| script.call(0, "Send", (at, at + 1), &[send(1, 0)]));
    script.call(0, "Barrier", (90, 96), &[barrier()]);
    let observed = script.analyse();
    assert_eq!(observed.pairs(), [(80, 70)]);
    assert_eq!(observed.waits(), [(LateSender, 1, 0, 10), (WaitAtBarrier, 0, 1, 5)]);
    let (matching, coverage) = (observed.trace.matching, observed.trace.coverage);
    assert_eq!((matching.unmatched, matching.unmatched_others, matching.not_covered), (0, 0, 5));
    assert_eq!(coverage.paused, Nanos(50));
}

#[test]
fn what_lies_past_a_budget_or_outside_the_world_is_not_unmatched() {
    let mut script = RunScript::new(2);
    script.writer.set_budget(2000);
    script.call(0, "Send", (0, 0), &[send(WorldRank::OUTSIDE.0, 0)]);
    for at in (1..100).map(|index| 100 * index) {
        script.call(0, "Send", (at + 5, at + 6), &[send(1, 0)]);
        script.call(0, "Barrier", (at + 50, at + 51), &[barrier()]);
        script.call(1, "Recv", (at, at + 7), &[recv(0, 0)]);
        (10..40).for_each(|offset| script.call(1, "Comm_rank", (at + offset, at + offset), &[]));
        script.call(1, "Barrier", (at + 50, at + 51), &[barrier()]);
    }
    let observed = script.analyse();
    let (matching, coverage) = (&observed.trace.matching, &observed.trace.coverage);
    assert_eq!((matching.unmatched, matching.unmatched_others), (0, 0));
    assert_eq!(matching.messages + matching.collectives + matching.not_covered, 199);
    assert_eq!(coverage.cut_short, [WorldRank(1)]);
    assert_eq!((coverage.to.0 / 100, coverage.run_end), (matching.messages as i64, Nanos(9951)));
    assert_eq!(observed.waits.len() as u64, matching.messages);
    assert_eq!((coverage.is_estimated(), observed.trace.waiting()), (true, Nanos(99 * 5)));
}

#[test]
fn a_killed_job_tells_which_operations_have_a_partner() {
    let mut script = RunScript::new(2);
    script.call(
        0,
        "Irecv",
        (1, 2),
        &[irecv(Some(1), Some(1), 1), irecv(None, Some(2), 2), irecv(None, Some(3), 3)],
    );
    script.call(1, "Send", (3, 4), &[send(0, 2)]);
    script.call(1, "Send", (5, 6), &[send(0, 9)]);
    let awaited = |kind, tag| Awaited {
        kind,
        comm_key: Communicator::WORLD_KEY,
        peers: GroupId(0),
        peer: Some(WorldRank(0)),
        tag: Some(tag),
        collective: None,
        request: None,
    };
    let exchange = vec![awaited(AwaitedKind::Send, 1), awaited(AwaitedKind::Recv, 1)];
    for (rank, function, awaited) in [(0, "Waitall", Vec::new()), (1, "Sendrecv", exchange)] {
        let site = script.site(function);
        let open = OpenCall { thread: 0, site, enter: Nanos(10), polling: false, awaited, unlisted: 0 };
        script.writer.died(WorldRank(rank), Nanos(1000), vec![open]);
    }
    let matching = script.analyse().trace.matching;
    let pending =
        matching.pending.iter().map(|each| (each.request.map(|id| id.0), each.partner_posted.unwrap()));
    let expected = [(Some(1), true), (Some(2), true), (Some(3), false), (None, true), (None, false)];
    assert_eq!(pending.collect::<Vec<_>>(), expected);
    assert_eq!((matching.unmatched, matching.unmatched_messages[0].tag), (1, Some(9)));
}

#[test]
fn a_run_without_timelines_covers_nothing() {
    let mut script = RunScript::new(2);
    script.writer.set_budget(0);
    script.call(0, "Send", (5, 6), &[send(1, 0)]);
    let trace = script.analyse().trace;
    assert_eq!((trace.coverage.to, trace.critical_path.length), (trace.coverage.from, Nanos::ZERO));
}
