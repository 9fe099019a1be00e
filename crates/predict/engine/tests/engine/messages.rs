use rankscope_engine::{EngineRequest, MatchSpace, ReceivePattern, RequestOutcome, SendOperation};
use rankscope_format::{Bytes, Matches, Protocol, SendMode, WorldRank};

use crate::World;

impl World {
    fn send(&mut self, from: usize, to: u32, tag: i32, bytes: u64) -> EngineRequest {
        let (context, space, mode) = (self.context, MatchSpace::Program, SendMode::Standard);
        let (peer, bytes) = (WorldRank(to), Bytes(bytes));
        let send =
            SendOperation { context, space, peer, tag, bytes, mode, is_blocking: true, token: bytes.0 };
        self.engine.send(self.actors[from], send)
    }

    fn pattern(&self, from: Option<u32>, tag: Option<i32>) -> ReceivePattern {
        ReceivePattern { context: self.context, space: MatchSpace::Program, peer: from.map(WorldRank), tag }
    }

    fn receive(&mut self, at: usize, from: Option<u32>, tag: Option<i32>) -> EngineRequest {
        self.engine.receive(self.actors[at], self.pattern(from, tag))
    }

    fn token(&mut self, at: usize, request: EngineRequest) -> u64 {
        self.finish(&[(at, request)]);
        let Some(RequestOutcome::Message(envelope)) = self.engine.outcome(request) else {
            panic!("no message")
        };
        envelope.token
    }
}

#[test]
fn each_protocol_treats_a_late_receiver_in_its_own_way() {
    for (setting, protocol, clocks) in [
        ("smpi/async-small-thresh:1001", Protocol::Eager, [0, 9000]),
        ("smpi/async-small-thresh:1000", Protocol::Detached, [0, 11000]),
        ("smpi/send-is-detached-thresh:1000", Protocol::Rendezvous, [11000, 11000]),
    ] {
        let mut world = World::new(2, &[setting]);
        world.delay(1, 9000);
        let requests = [(0, world.send(0, 1, 0, 1000)), (1, world.receive(1, Some(0), Some(0)))];
        assert_eq!(world.finish(&requests), clocks, "{setting}");
        assert_eq!(world.engine.profile().matches, [Matches { protocol, expected: 0, unexpected: 1 }]);
    }
}

#[test]
fn overheads_come_before_the_send_and_after_the_receive() {
    let mut world = World::new(2, &["smpi/os:0:1e-7:1e-9;5000:1:1", "smpi/or:0:5e-8:0"]);
    let requests = [(0, world.send(0, 1, 0, 1000)), (1, world.receive(1, Some(0), Some(0)))];
    assert_eq!(world.finish(&requests), [1100, 3150]);
}

#[test]
fn a_message_to_oneself_costs_what_the_host_says() {
    let mut world = World::new(1, &["rankscope/self:0:7e-8:0", "smpi/or:0:1:0"]);
    world.send(0, 0, 0, 1 << 20);
    let receive = world.receive(0, Some(0), Some(0));
    assert_eq!(world.finish(&[(0, receive)]), [70]);
}

#[test]
fn a_receive_takes_the_earliest_message_that_fits() {
    let mut world = World::new(3, &[]);
    world.delay(1, 10);
    world.send(1, 0, 5, 1);
    world.send(2, 0, 6, 2);
    world.send(2, 0, 5, 3);
    world.send(2, 0, 5, 4);
    world.delay(0, 20);
    for (from, tag, token) in [(Some(2), Some(5), 3), (None, Some(5), 4), (None, None, 2), (Some(1), None, 1)]
    {
        let receive = world.receive(0, from, tag);
        assert_eq!(world.token(0, receive), token);
    }
}

#[test]
fn a_message_takes_the_earliest_receive_that_fits() {
    let mut world = World::new(2, &[]);
    let patterns = [(None, Some(9)), (Some(1), None), (None, None), (Some(1), Some(5))];
    let receives = patterns.map(|(from, tag)| world.receive(0, from, tag));
    for (tag, token) in [(5, 1), (5, 2), (5, 3), (9, 4)] {
        world.send(1, 0, tag, token);
    }
    assert_eq!(receives.map(|receive| world.token(0, receive)), [4, 1, 2, 3]);
}

#[test]
fn a_probe_waits_for_the_send_and_leaves_the_message() {
    let mut world = World::new(2, &[]);
    let pattern = world.pattern(None, None);
    let probe = world.engine.probe(world.actors[0], pattern);
    world.delay(1, 500);
    let send = world.send(1, 0, 5, 8);
    assert_eq!(world.engine.peek(WorldRank(0), pattern), None);
    assert_eq!(world.finish(&[(0, probe)]), [500]);
    assert_eq!(world.engine.peek(WorldRank(0), pattern).unwrap().bytes, Bytes(8));
    assert!(world.engine.cancel(send));
    assert_eq!(world.engine.peek(WorldRank(0), pattern), None);
    assert_eq!(world.engine.advance().unwrap(), None);
}

#[test]
fn only_what_is_unmatched_can_be_cancelled() {
    let mut world = World::new(2, &[]);
    let (first, second) = (world.receive(0, None, None), world.receive(0, Some(1), None));
    assert!(world.engine.cancel(first));
    let send = world.send(1, 0, 5, 8);
    assert!(!world.engine.cancel(second) && !world.engine.cancel(send));
    assert_eq!((world.engine.outcome(first), world.token(0, second)), (Some(RequestOutcome::Cancelled), 8));
}

#[test]
fn waiting_for_any_ends_with_the_first() {
    let mut world = World::new(3, &[]);
    let receives = [1, 2].map(|from| world.receive(0, Some(from), None));
    world.send(1, 0, 0, 50_000);
    world.send(2, 0, 0, 0);
    assert!(!world.engine.wait_any(world.actors[0], &receives));
    assert_eq!(world.engine.advance().unwrap(), Some(world.actors[0]));
    assert_eq!(receives.map(|receive| world.engine.outcome(receive).is_some()), [false, true]);
    assert_eq!(world.engine.advance().unwrap(), None);
}
