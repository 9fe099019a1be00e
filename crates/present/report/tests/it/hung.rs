use insta::assert_snapshot;
use rankscope_format::AwaitedKind::{Collective, Recv, Send};
use rankscope_format::CollectiveKind::{Allreduce, Barrier, Bcast};
use rankscope_format::{
    Awaited, Bytes, CollectiveKind, Event, EventKind, Op, OpenCall, RankState, RequestId, SendMode, WorldRank,
};
use serde_json::json;

use crate::script::{Script, WORLD, Written, awaited, ms};

fn from(peer: u32) -> Awaited {
    awaited(Recv, Some(peer), Some(7))
}

fn collective(kind: CollectiveKind, root: Option<u32>) -> Awaited {
    Awaited { collective: Some((kind, 0)), ..awaited(Collective, root, None) }
}

/// A killed job without timelines. A rank with no function was computing.
fn killed(calls: &[(&str, &[Awaited])]) -> Written {
    let mut script = Script::totals_only(calls.len() as u32);
    for (rank, &(function, awaited)) in (0..).zip(calls) {
        match function {
            "" => script.writer.died(WorldRank(rank), ms(10_000), vec![]),
            _ => {
                let site = script.site(function, &[("step", 10 + function.len() as u32)]);
                script.hang(rank, site, awaited.to_vec());
            }
        }
    }
    script.finish()
}

fn deadlock(run: &Written) -> Vec<u32> {
    run.analysis().hang_report.unwrap().deadlock.iter().map(|rank| rank.0).collect()
}

fn head(run: &Written) -> String {
    run.text().split("\nTime in MPI").next().unwrap().into()
}

#[test]
fn a_cycle_is_told_from_those_who_wait_for_it() {
    let barrier: (&str, &[_]) = ("MPI_Barrier", &[collective(Barrier, None)]);
    let run = killed(&[
        ("MPI_Recv", &[from(1)]),
        ("MPI_Recv", &[from(0)]),
        barrier,
        barrier,
        ("MPI_Finalize", &[]),
    ]);
    assert_eq!(deadlock(&run), [0, 1]);
    assert_snapshot!(head(&run));
}

#[test]
fn twenty_thousand_ranks_take_a_few_lines() {
    let awaited: Vec<_> = (0..20_000)
        .map(|rank| {
            if rank < 1000 {
                ("MPI_Recv", [from((rank + 1) % 1000)])
            } else {
                ("MPI_Barrier", [collective(Barrier, None)])
            }
        })
        .collect();
    let run =
        killed(&awaited.iter().map(|(function, awaited)| (*function, &awaited[..])).collect::<Vec<_>>());
    assert!(deadlock(&run).into_iter().eq(0..1000));
    assert_snapshot!(head(&run));
}

#[test]
fn mismatched_collectives_are_named() {
    let reduce: (&str, &[_]) = ("MPI_Allreduce", &[collective(Allreduce, None)]);
    let run = killed(&[("MPI_Barrier", &[collective(Barrier, None)]), reduce, reduce]);
    assert_eq!(deadlock(&run), [0, 1, 2]);
    assert_snapshot!(head(&run));

    let run =
        killed(&[("MPI_Bcast", &[collective(Bcast, Some(1))]), ("MPI_Bcast", &[collective(Bcast, Some(0))])]);
    let calls = &run.json()["mismatched_collectives"][0]["calls"];
    assert_eq!([&calls[0]["root"], &calls[1]["root"]], [1, 0]);
}

#[test]
fn ranks_wait_for_one_that_finalized_and_one_that_died() {
    let run = killed(&[("MPI_Recv", &[from(1)]), ("MPI_Finalize", &[]), ("MPI_Recv", &[from(3)]), ("", &[])]);
    assert_eq!(deadlock(&run), [0; 0]);
    assert_snapshot!(head(&run));
}

#[test]
fn one_free_peer_is_enough_for_a_wildcard_or_a_waitany() {
    let any: (&str, &[_]) = ("MPI_Recv", &[awaited(Recv, None, None)]);
    let waitany: (&str, &[_]) = ("MPI_Waitany", &[from(1), from(2)]);
    let back: (&str, &[_]) = ("MPI_Recv", &[from(0)]);
    for first in [any, waitany] {
        assert_eq!(deadlock(&killed(&[first, back, ("", &[])])), [0; 0]);
        assert_eq!(deadlock(&killed(&[first, back, ("MPI_Finalize", &[])])), [0, 1]);
    }
}

#[test]
fn a_transfer_is_no_deadlock_but_a_wrong_tag_is() {
    let send = |tag| killed(&[("MPI_Ssend", &[awaited(Send, Some(1), Some(tag))]), ("MPI_Recv", &[from(0)])]);
    assert_eq!((deadlock(&send(7)), deadlock(&send(8))), (vec![], vec![0, 1]));
}

#[test]
fn calls_that_have_only_just_begun_prove_nothing() {
    let mut script = Script::totals_only(2);
    let site = script.site("MPI_Recv", &[]);
    script.compute(1, ms(9_900));
    (0..2).for_each(|rank| script.hang(rank, site, vec![from(1 - rank)]));
    assert_eq!(deadlock(&script.finish()), [0; 0]);
}

#[test]
fn a_huge_message_may_still_be_under_way() {
    let mut script = Script::totals_only(2);
    let (send, wait) = (script.site("MPI_Isend", &[]), script.site("MPI_Recv", &[]));
    for rank in 0..2 {
        let (peer, bytes, request) = (WorldRank(1 - rank), Bytes(1 << 32), Some(RequestId(0)));
        script.call(
            rank,
            send,
            ms(1),
            vec![Op::Send { comm: WORLD, peer, tag: 7, bytes, mode: SendMode::Standard, request }],
        );
        script.hang(rank, wait, vec![from(1 - rank)]);
    }
    assert_eq!(deadlock(&script.finish()), [0; 0]);
}

#[test]
fn a_thread_outside_mpi_may_yet_send() {
    let mut script = Script::totals_only(2);
    let site = script.site("MPI_Recv", &[]);
    script
        .writer
        .push(WorldRank(0), &Event { thread: 1, ..Event::call(site, ms(0), ms(1), vec![]) })
        .unwrap();
    (0..2).for_each(|rank| script.hang(rank, site, vec![from(1 - rank)]));
    assert_eq!(deadlock(&script.finish()), [0; 0]);
}

#[test]
fn a_running_job_that_polls_is_only_suspected() {
    let mut script = Script::totals_only(2);
    let site = script.site("MPI_Test", &[("step", 5)]);
    for rank in 0..2 {
        let polls = Op::Polls { site, count: 1_000_000, time: ms(6_000) };
        let event = Event { kind: EventKind::Polls, ..Event::call(site, ms(0), ms(10_000), vec![polls]) };
        script.writer.push(WorldRank(rank), &event).unwrap();
        let call = OpenCall {
            thread: 0,
            site,
            enter: ms(0),
            polling: true,
            awaited: vec![from(1 - rank)],
            unlisted: 0,
        };
        script.writer.died(WorldRank(rank), ms(10_000), vec![call]);
    }
    let mut run = script.finish();
    assert_eq!(deadlock(&run), [0, 1]);
    run.run.ranks.iter_mut().for_each(|rank| rank.state = RankState::Running);
    assert_eq!((deadlock(&run), &run.json()["suspected_deadlock"]), (vec![], &json!([0, 1])));
    assert_snapshot!(head(&run));
}

/// Rank 0 waits for ranks 1 and 2, and both wait for it. But rank 1 has sent its message.
#[test]
fn the_timeline_tells_which_requests_of_a_waitall_are_met() {
    let mut script = Script::new(3);
    let [post, wait, send, receive] =
        ["MPI_Irecv", "MPI_Waitall", "MPI_Send", "MPI_Recv"].map(|name| script.site(name, &[]));
    let requests = [1, 2].map(|peer| {
        let request = RequestId(peer - 1);
        let op = Op::PostRecv {
            comm: WORLD,
            peer: Some(WorldRank(peer)),
            tag: Some(7),
            partitioned: false,
            request,
        };
        script.call(0, post, ms(1), vec![op]);
        Awaited { request: Some(request), ..from(peer) }
    });
    script.hang(0, wait, requests.into());
    let mode = SendMode::Standard;
    script.call(
        1,
        send,
        ms(1),
        vec![Op::Send { comm: WORLD, peer: WorldRank(0), tag: 7, bytes: Bytes(8), mode, request: None }],
    );
    (1..3).for_each(|rank| script.hang(rank, receive, vec![from(0)]));
    assert_eq!(deadlock(&script.finish()), [0, 2]);
}
