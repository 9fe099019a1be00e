//! Small runs whose replays can be worked out by hand. Times are in microseconds.

use rankscope_engine::{Machine, ModelSettings};
use rankscope_format::{
    Bytes, Channel, CollectiveKind, CommId, Event, EventKind, MadeBy, Nanos, Op, RequestId, Run, RunWriter,
    SendMode, WorldRank,
};
use rankscope_platform::{Platform, place};
use rankscope_replay::{Assumption, Error, Prediction, Replay, ReplayInput};

const WORLD: CommId = CommId(0);

fn us(time: i64) -> Nanos {
    Nanos(time * 1000)
}

fn send(to: u32, tag: i32) -> Op {
    Op::Send {
        comm: WORLD,
        peer: WorldRank(to),
        tag,
        bytes: Bytes(0),
        mode: SendMode::Standard,
        request: None,
    }
}

fn receive(from: u32, tag: i32) -> Op {
    Op::Recv { comm: WORLD, peer: WorldRank(from), tag, bytes: Bytes(0), request: None }
}

fn post(request: u32) -> Op {
    Op::PostRecv { comm: WORLD, peer: None, tag: None, partitioned: false, request: RequestId(request) }
}

fn received(request: u32, from: u32) -> Op {
    Op::Received { request: RequestId(request), peer: WorldRank(from), tag: 0, bytes: Bytes(0) }
}

fn call(enter: i64, exit: i64, op: Op) -> Event {
    Event::call(Default::default(), us(enter), us(exit), vec![op])
}

/// Replays each rank's events where a message takes 10 us.
fn try_replay(ranks: &[&[Event]]) -> Result<Prediction, Error> {
    let (folder, size) = (tempfile::tempdir().unwrap(), ranks.len() as u32);
    let mut writer = RunWriter::create(folder.path(), MadeBy::Run, size).unwrap();
    writer.site("MPI_Cancel", &[]);
    for (rank, events) in (0..).map(WorldRank).zip(ranks) {
        events.iter().for_each(|event| writer.push(rank, event).unwrap());
    }
    writer.finish().unwrap();
    let platform = Platform::plain(size, 1, 1e-5, 1e9);
    let hosts = place(&platform, size, None).unwrap();
    let machine = Machine { platform: platform.into(), hosts, settings: ModelSettings::plain() };
    let output = folder.path().join("replayed");
    let replay = Replay { output: Some(&output), ..Replay::of(&machine) };
    replay.play(&ReplayInput::Run(&Run::open(folder.path()).unwrap()), &mut |_| {})
}

fn replay(ranks: &[&[Event]]) -> Prediction {
    let prediction = try_replay(ranks).unwrap();
    assert!(prediction.is_complete(), "{prediction:?}");
    prediction
}

#[test]
fn computation_keeps_its_time_and_communication_does_not() {
    let ping = [call(5, 50, send(1, 0)), call(57, 900, receive(1, 0))];
    let pong = [call(0, 400, receive(0, 0)), call(403, 500, send(0, 0))];
    let prediction = replay(&[&ping, &pong]);
    assert_eq!((prediction.duration, prediction.original), (us(5 + 10 + 3 + 10), Some(us(900))));
    assert_eq!(prediction.assumptions, []);
}

#[test]
fn a_wildcard_keeps_its_match_and_a_cancelled_receive_takes_none() {
    let cancelled = Op::Cancelled { request: RequestId(1) };
    let waits =
        [call(0, 0, post(1)), call(0, 0, post(2)), call(0, 0, cancelled), call(0, 60, received(2, 2))];
    let waits = [&waits[..], &[call(160, 160, receive(1, 0))]].concat();
    let prediction = replay(&[&waits, &[call(1, 70, send(0, 0))], &[call(40, 41, send(0, 0))]]);
    assert_eq!((prediction.duration, &prediction.assumptions[..]), (us(150), &[Assumption::Wildcards][..]));
}

#[test]
fn a_polling_loop_becomes_a_wait_but_keeps_its_work() {
    for (count, duration) in [(1000, 10), (5, 400)] {
        let polls = Op::Polls { site: Default::default(), count, time: us(100) };
        let polls = Event { kind: EventKind::Polls, ..call(0, 500, polls) };
        let receiver = [call(0, 0, post(1)), polls, call(500, 501, received(1, 1))];
        assert_eq!(replay(&[&receiver, &[call(0, 499, send(0, 0))]]).duration, us(duration));
    }
}

#[test]
fn a_thread_that_waits_holds_up_no_other() {
    let listener = Event { thread: 1, ..call(0, 300, receive(1, 0)) };
    let threads = [call(20, 100, send(1, 0)), listener];
    assert_eq!(
        replay(&[&threads, &[call(0, 150, receive(0, 0)), call(151, 152, send(0, 0))]]).duration,
        us(41)
    );
}

#[test]
fn a_call_whose_partner_was_paused_keeps_its_time() {
    let skipped = Op::Skipped { comm: WORLD, channel: Channel::Send, peer: WorldRank(1), tag: 0, count: 1 };
    let sender = [Event { kind: EventKind::Gap, ..call(0, 30, skipped) }, call(30, 31, send(1, 0))];
    let receiver = [call(0, 70, receive(0, 0)), call(70, 500, receive(0, 0))];
    assert_eq!(replay(&[&sender, &receiver]).duration, us(70));
}

fn barrier() -> Op {
    let (kind, sent, received) = (CollectiveKind::Barrier, Bytes(0), Bytes(0));
    Op::Collective { comm: WORLD, kind, root: None, sent, received, request: None }
}

#[test]
fn a_call_whose_partner_went_past_the_recorder_keeps_its_time() {
    let (comm, peer, bytes, mode) = (WORLD, WorldRank(1), Bytes(1 << 20), SendMode::Standard);
    let large = Op::Send { comm, peer, tag: 0, bytes, mode, request: None };
    for lonely in [receive(1, 0), large, barrier()] {
        let first = [call(0, 70, lonely), call(70, 300, send(1, 5))];
        let prediction = replay(&[&first, &[call(0, 500, receive(0, 5))]]);
        assert_eq!(
            (prediction.duration, &prediction.assumptions[..]),
            (us(80), &[Assumption::Unrecorded][..])
        );
    }
}

/// The first message's send and the second's receive are missing, so the counts agree.
#[test]
fn a_cycle_that_only_missing_calls_can_make_is_no_deadlock() {
    let sender = [call(10, 20, barrier()), call(20, 30, send(1, 0))];
    let error = try_replay(&[&sender, &[call(0, 10, receive(0, 0)), call(10, 20, barrier())]]).unwrap_err();
    assert!(error.to_string().contains("calls that were not recorded"), "{error}");
}
