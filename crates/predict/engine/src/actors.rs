//! Actors, their clocks, and the requests that they wait for.

use std::collections::VecDeque;

use rankscope_format::WorldRank;

use crate::{Engine, Error, MessageStatus, Picos, ReceivePattern};

/// The most operations that an actor may hold back before it has to stop for the engine.
const MOST_HELD: usize = 256;

/// A thread of control of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Actor(pub(crate) u32);

impl Actor {
    /// Small, and different for each actor. Those made before any operation are numbered from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation that has begun. It lasts until [`Engine::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EngineRequest(pub(crate) u32);

impl EngineRequest {
    /// Small, and different for each request that has not been released.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestOutcome {
    Done,
    Cancelled,
    /// Of a receive or a probe.
    Message(MessageStatus),
}

pub(crate) struct ActorState {
    pub rank: WorldRank,
    pub clock: Picos,
    held: VecDeque<(Picos, DeferredAction)>,
    /// How many more requests must end before it goes on.
    awaited: u32,
    /// Numbers its waits, so that a request cannot end a later one.
    wait: u32,
    wants_any: bool,
}

/// What an actor did ahead of the engine's time.
#[derive(Clone, Copy)]
pub(crate) enum DeferredAction {
    Send(u32),
    Move(u32),
    Receive(EngineRequest),
    Probe(EngineRequest),
    Compute(Picos),
    Wake,
}

#[derive(Clone, Copy)]
pub(crate) enum RequestSubject {
    None,
    Message(u32),
    Receive(WorldRank, ReceivePattern),
}

/// All that the engine knows of a request, from its beginning to its release.
pub(crate) struct RequestRecord {
    pub subject: RequestSubject,
    pub outcome: Option<RequestOutcome>,
    /// The receive overhead that whoever waits for it has yet to pay.
    pub toll: Picos,
    waiter: Option<(Actor, u32)>,
    is_released: bool,
}

impl Engine {
    /// A new actor, whose clock starts now.
    pub fn actor(&mut self, rank: WorldRank) -> Actor {
        let held = VecDeque::new();
        self.actors.push(ActorState { rank, clock: self.now, held, awaited: 0, wait: 0, wants_any: false });
        self.tasks.push(Default::default());
        Actor(self.actors.len() as u32 - 1)
    }

    #[inline]
    pub fn clock(&self, actor: Actor) -> Picos {
        self.actors[actor.index()].clock.max(self.now)
    }

    /// Lets time pass for an actor without using a core.
    #[inline]
    pub fn delay(&mut self, actor: Actor, time: Picos) {
        let clock = self.clock(actor) + time;
        self.actors[actor.index()].clock = clock;
        if clock == Picos::END {
            self.failure.get_or_insert(Error::OutOfTime);
        }
    }

    /// Computes for what would be `time` on a core of its own. Returns whether the actor goes on at once.
    #[inline]
    pub fn compute(&mut self, actor: Actor, time: Picos) -> bool {
        let pace_varies = self.ranks[self.actors[actor.index()].rank.index()].pace_varies;
        if pace_varies && time > Picos::ZERO {
            self.perform(actor, DeferredAction::Compute(time));
            return false;
        }
        self.delay(actor, time);
        true
    }

    /// Brings the engine's time up to the actor's clock. Returns whether it is there already.
    pub fn catch_up(&mut self, actor: Actor) -> bool {
        let state = &self.actors[actor.index()];
        let is_there = state.clock <= self.now && state.held.is_empty();
        if !is_there {
            self.perform(actor, DeferredAction::Wake);
        }
        is_there
    }

    /// Waits until all have ended, and pays their receive overheads. Returns whether the actor goes on at once.
    pub fn wait_all(&mut self, actor: Actor, requests: &[EngineRequest]) -> bool {
        let state = &mut self.actors[actor.index()];
        (state.wait, state.wants_any, state.clock) =
            (state.wait.wrapping_add(1), false, state.clock.max(self.now));
        for request in requests {
            let request = &mut self.requests[request.index()];
            if request.outcome.is_some() {
                state.clock += std::mem::take(&mut request.toll);
            } else if request.waiter.replace((actor, state.wait)) != Some((actor, state.wait)) {
                state.awaited += 1;
            }
        }
        state.awaited == 0 && (state.held.len() < MOST_HELD || self.catch_up(actor))
    }

    /// Waits until one has ended and the engine has caught up. Returns whether the actor goes on at once.
    /// [`Self::outcome`] then tells which have ended, and [`Self::wait_all`] pays for those that are taken.
    pub fn wait_any(&mut self, actor: Actor, requests: &[EngineRequest]) -> bool {
        if requests.is_empty() || requests.iter().any(|&request| self.outcome(request).is_some()) {
            return self.catch_up(actor);
        }
        let state = &mut self.actors[actor.index()];
        (state.wait, state.wants_any, state.awaited) = (state.wait.wrapping_add(1), true, 1);
        for request in requests {
            self.requests[request.index()].waiter = Some((actor, state.wait));
        }
        false
    }

    /// `None` if it has not ended by [`Self::now`]. To test a request, [`Self::catch_up`] first.
    #[inline]
    pub fn outcome(&self, request: EngineRequest) -> Option<RequestOutcome> {
        self.requests[request.index()].outcome
    }

    /// Gives a request up. Its operation goes on if it has not ended.
    #[inline]
    pub fn release(&mut self, request: EngineRequest) {
        let state = &mut self.requests[request.index()];
        state.is_released = true;
        if state.outcome.is_some() {
            self.requests.remove(request.index());
        }
    }

    /// A request that ends when the driver says so, by [`Self::signal`]: for one actor to wait for another.
    pub fn expect_signal(&mut self) -> EngineRequest {
        self.request(RequestSubject::None)
    }

    /// Ends a request of [`Self::expect_signal`] now.
    pub fn signal(&mut self, request: EngineRequest) {
        self.complete(request, RequestOutcome::Done);
    }

    #[inline]
    pub(crate) fn request(&mut self, subject: RequestSubject) -> EngineRequest {
        let state =
            RequestRecord { subject, outcome: None, toll: Picos::ZERO, waiter: None, is_released: false };
        EngineRequest(self.requests.insert(state) as u32)
    }

    pub(crate) fn complete(&mut self, request: EngineRequest, outcome: RequestOutcome) {
        self.report_if_watched(request);
        let ended = &mut self.requests[request.index()];
        ended.outcome = Some(outcome);
        if ended.is_released {
            self.requests.remove(request.index());
            return;
        }
        let Some((actor, wait)) = ended.waiter.take() else { return };
        let state = &mut self.actors[actor.index()];
        if state.wait != wait || state.awaited == 0 {
            return;
        }
        state.awaited -= 1;
        state.clock = state.clock.max(self.now);
        if !state.wants_any {
            state.clock += std::mem::take(&mut ended.toll);
        }
        if state.awaited == 0 && ((!state.wants_any && state.held.len() < MOST_HELD) || self.catch_up(actor))
        {
            self.wake(actor);
        }
    }

    #[inline]
    pub(crate) fn wake(&mut self, actor: Actor) {
        self.ready.push_back(actor);
    }

    /// Does something at the actor's clock: now, or when the engine gets there.
    #[inline]
    pub(crate) fn perform(&mut self, actor: Actor, what: DeferredAction) {
        let state = &mut self.actors[actor.index()];
        if state.held.is_empty() {
            if state.clock <= self.now {
                return self.carry_out(actor, what);
            }
            self.event_queue.add(state.clock, actor);
        }
        state.held.push_back((state.clock, what));
    }

    pub(crate) fn carry_out_held(&mut self, actor: Actor) {
        while let Some(&(due, what)) = self.actors[actor.index()].held.front() {
            if due > self.now {
                return self.event_queue.add(due, actor);
            }
            // It leaves the queue last, so that what it sets off is queued behind it.
            self.carry_out(actor, what);
            self.actors[actor.index()].held.pop_front();
        }
    }

    #[inline]
    fn carry_out(&mut self, actor: Actor, what: DeferredAction) {
        match what {
            DeferredAction::Send(message) => self.post_send(message),
            DeferredAction::Move(message) => self.transmit(message),
            DeferredAction::Receive(request) => self.post_receive(request),
            DeferredAction::Probe(request) => self.post_probe(request),
            DeferredAction::Compute(time) => {
                let host = self.ranks[self.actors[actor.index()].rank.index()].host;
                self.cores.start(self.now, host, actor, time);
            }
            DeferredAction::Wake => self.wake(actor),
        }
    }
}
