use rankscope_format::*;

use super::script::*;
use crate::WaitPattern::*;
use crate::{FailedPolls, OperationKind, QueueStatistics};

#[test]
fn a_send_waits_only_if_the_receive_is_posted_during_it() {
    let mut script = RunScript::new(2);
    script.call(0, "Send", (10, 50), &[send(1, 0)]);
    script.call(1, "Recv", (40, 55), &[recv(0, 0)]);
    script.call(0, "Send", (60, 61), &[send(1, 0)]);
    script.call(1, "Recv", (90, 91), &[recv(0, 0)]);
    script.call(0, "Bsend", (100, 120), &[send_on(WORLD, 1, 0, SendMode::Buffered, None)]);
    script.call(1, "Recv", (110, 121), &[recv(0, 0)]);
    assert_eq!(script.analyse().waits(), [(LateReceiver, 0, 1, 30)]);
}

#[test]
fn a_wait_for_many_scores_its_latest_sender_and_no_late_receiver() {
    let mut script = RunScript::new(4);
    let posts = [irecv(Some(1), Some(0), 1), irecv(Some(2), Some(0), 2), isend(3, 0, 3)];
    script.call(0, "Startall", (0, 1), &posts);
    script.call(0, "Waitall", (10, 100), &[received(1, 1, 0), received(2, 2, 0), completed(3)]);
    script.call(1, "Send", (50, 51), &[send(0, 0)]);
    script.call(2, "Send", (30, 31), &[send(0, 0)]);
    script.call(3, "Recv", (90, 99), &[recv(0, 0)]);
    assert_eq!(script.analyse().waits(), [(LateSender, 0, 1, 40)]);
}

#[test]
fn receives_match_in_posting_order_whatever_their_wildcards_and_completions() {
    let mut script = RunScript::new(2);
    script.call(1, "Irecv", (1, 2), &[irecv(None, None, 1)]);
    script.call(1, "Irecv", (3, 4), &[irecv(Some(0), Some(5), 2)]);
    script.call(1, "Recv", (5, 40), &[recv(0, 5)]);
    script.call(1, "Wait", (41, 42), &[received(2, 0, 5)]);
    script.call(1, "Wait", (43, 44), &[received(1, 0, 5)]);
    [10, 20, 30].into_iter().for_each(|at| script.call(0, "Send", (at, at + 1), &[send(1, 5)]));
    let observed = script.analyse();
    assert_eq!(observed.pairs(), [(10, 1), (20, 3), (30, 5)]);
    assert_eq!(observed.waits(), [(LateSender, 1, 0, 25)]);
}

#[test]
fn a_wildcard_keeps_its_place_however_late_it_is_completed() {
    let mut script = RunScript::new(2);
    script.call(1, "Irecv", (1, 2), &[irecv(None, Some(9), 1)]);
    script.call(1, "Irecv", (3, 4), &[irecv(None, Some(0), 2)]);
    script.call(0, "Send", (5, 6), &[send(1, 0)]);
    for index in 1..10_000 {
        let (at, request) = (10 * index, index as u32 + 2);
        script.call(1, "Irecv", (at, at), &[irecv(None, None, request)]);
        script.call(1, "Wait", (at, at + 5), &[received(request, 0, 0)]);
        script.call(0, "Send", (at + 2, at + 3), &[send(1, 0)]);
    }
    script.call(1, "Wait", (200_000, 200_001), &[received(2, 0, 0)]);
    let observed = script.analyse();
    assert_eq!((observed.messages.len(), observed.trace.matching.unmatched), (10_000, 0));
    assert!(observed.pairs().iter().all(|(send, post)| send - post == 2));
}

#[test]
fn communicators_and_partitioned_messages_have_channels_of_their_own() {
    let mut script = RunScript::new(2);
    let duplicate = script.comm(&[0, 1], &[]);
    script.call(0, "Start", (1, 2), &[send_on(WORLD, 1, 0, SendMode::Partitioned, Some(1))]);
    script.call(0, "Send", (3, 4), &[send_on(duplicate, 1, 0, SendMode::Standard, None)]);
    script.call(0, "Send", (5, 6), &[send(1, 0)]);
    script.call(1, "Recv", (10, 11), &[recv(0, 0)]);
    script.call(1, "Recv", (12, 13), &[recv_on(duplicate, 0, 0)]);
    let (peer, request) = (Some(WorldRank(0)), RequestId(1));
    script.call(
        1,
        "Start",
        (14, 15),
        &[Op::PostRecv { comm: WORLD, peer, tag: Some(0), partitioned: true, request }],
    );
    script.call(1, "Wait", (16, 17), &[received(1, 0, 0)]);
    assert_eq!(script.analyse().pairs(), [(1, 14), (3, 12), (5, 10)]);
}

#[test]
fn cancelled_operations_take_no_place_and_freed_ones_do() {
    let mut script = RunScript::new(2);
    let request = RequestId(1);
    script.call(0, "Isend", (1, 2), &[isend(1, 0, 1)]);
    script.call(1, "Irecv", (1, 2), &[irecv(Some(0), Some(0), 1)]);
    (0..2).for_each(|rank| script.call(rank, "Cancel", (3, 4), &[]));
    script.call(0, "Wait", (5, 6), &[Op::Cancelled { request }]);
    script.call(0, "Isend", (7, 8), &[isend(1, 0, 2)]);
    script.call(0, "Request_free", (9, 10), &[Op::Freed { request: RequestId(2) }]);
    script.call(1, "Recv", (20, 21), &[recv(0, 0)]);
    script.call(1, "Wait", (22, 23), &[Op::Cancelled { request }]);
    script.call(1, "Irecv", (24, 25), &[irecv(None, None, 2)]);
    script.call(1, "Request_free", (26, 27), &[Op::Freed { request: RequestId(2) }]);
    script.call(0, "Send", (30, 31), &[send(1, 4)]);
    let observed = script.analyse();
    assert_eq!(observed.pairs(), [(7, 20)]);
    assert_eq!((observed.trace.matching.messages, observed.trace.matching.unmatched), (2, 0));
}

#[test]
fn blocking_probes_wait_and_so_does_a_loop_of_tests() {
    let mut script = RunScript::new(2);
    let (comm, peer, tag, bytes) = (WORLD, WorldRank(0), 0, EIGHT);
    script.call(1, "Probe", (10, 21), &[Op::Probe { comm, peer, tag, bytes }]);
    script.call(1, "Recv", (22, 23), &[recv(0, 0)]);
    script.call(1, "Mprobe", (30, 51), &[Op::Recv { comm, peer, tag, bytes, request: Some(RequestId(1)) }]);
    script.call(1, "Mrecv", (52, 53), &[completed(1)]);
    script.call(1, "Irecv", (54, 55), &[irecv(Some(0), Some(0), 2)]);
    let site = script.site("Test");
    script.call(1, "Test", (56, 78), &[Op::Polls { site, count: 9, time: Nanos(15) }]);
    script.call(1, "Test", (79, 82), &[received(2, 0, 0)]);
    [20, 50, 80].into_iter().for_each(|at| script.call(0, "Send", (at, at), &[send(1, 0)]));
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(LateSender, 1, 0, 10), (LateSender, 1, 0, 20), (LateSender, 1, 0, 24)]);
    assert_eq!(
        observed.trace.polling,
        [FailedPolls { idle: Nanos(7), rank: WorldRank(1), site, count: 9, time: Nanos(15) }]
    );
}

#[test]
fn a_call_that_other_threads_overtook_is_still_a_cause() {
    let mut script = RunScript::new(2);
    script.call(1, "Recv", (10, 30), &[recv(0, 0)]);
    for index in 0..500 {
        (0..2).for_each(|rank| script.call(rank, "Comm_rank", (100 + index, 100 + index), &[]));
    }
    script.event(0, "Sendrecv", (25, 1000), &[send(1, 0), recv(1, 1)], |event| event.thread = 1);
    script.call(1, "Send", (900, 901), &[send(0, 1)]);
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(LateSender, 0, 1, 875), (LateSender, 1, 0, 15)]);
    assert_eq!(observed.trace.unexplained, Nanos::ZERO);
}

#[test]
fn the_earliest_thousand_without_a_partner_are_listed() {
    let mut script = RunScript::new(2);
    script.call(1, "Recv", (0, 1), &[recv(0, 7)]);
    script.call(1, "Irecv", (2, 3), &[irecv(Some(0), Some(8), 1)]);
    (5..3005).for_each(|at| script.call(0, "Send", (at, at), &[send(1, at as i32 % 2)]));
    let matching = script.analyse().trace.matching;
    assert_eq!((matching.unmatched, matching.unmatched_messages.len()), (3001, 1000));
    assert_eq!(matching.unmatched_messages[0].kind, OperationKind::Recv);
    assert_eq!(matching.unmatched_messages[999].call.enter, Nanos(1003));
}

#[test]
fn queue_depths_follow_from_the_order_of_sends_and_posts() {
    let mut script = RunScript::new(2);
    [1, 2, 3, 30, 31].into_iter().for_each(|at| script.call(0, "Send", (at, at), &[send(1, 0)]));
    (1..=5).for_each(|id| script.call(1, "Irecv", (10 + id, 10 + id), &[irecv(Some(0), Some(0), id as u32)]));
    script.call(1, "Waitall", (40, 41), &[1, 2, 3, 4, 5].map(|id| received(id, 0, 0)));
    let (rank, early_bytes) = (WorldRank(1), Bytes(24));
    let expected = QueueStatistics {
        rank,
        messages: 5,
        early_messages: 3,
        early_bytes,
        most_unexpected: 3,
        most_posted: 2,
    };
    assert_eq!(script.analyse().trace.queues, [expected]);
}
