//! Simulated time for replay and simulation: what messages, collectives, one-sided transfers and computation
//! take on a [`Machine`]. The engine knows sizes, never data.
//!
//! A driver has one [`Actor`] for each thread of control. An actor begins operations, each of which gives a
//! [`EngineRequest`], and waits for them. When it cannot go on, the driver asks [`Engine::advance`] for one that can.
//!
//! ```
//! use rankscope_engine::{Engine, Machine, ReceivePattern, Picos, SendOperation, ModelSettings, MatchSpace};
//! use rankscope_format::{Bytes, Group, SendMode, WorldRank};
//! use rankscope_platform::{Platform, place};
//!
//! let platform = Platform::plain(2, 1, 2e-6, 1e9);
//! let hosts = place(&platform, 2, None)?;
//! let mut engine = Engine::new(&Machine { platform: platform.into(), hosts, settings: ModelSettings::plain() });
//! let (context, space) = (engine.define(Group::world(2), None), MatchSpace::Program);
//! let (sender, receiver) = (engine.actor(WorldRank(0)), engine.actor(WorldRank(1)));
//!
//! let (peer, bytes, mode) = (WorldRank(1), Bytes(1000), SendMode::Standard);
//! engine.send(sender, SendOperation { context, space, peer, tag: 7, bytes, mode, is_blocking: true, token: 0 });
//! let receive = engine.receive(receiver, ReceivePattern { context, space, peer: None, tag: None });
//! assert!(!engine.wait_all(receiver, &[receive]));
//! assert_eq!(engine.advance()?, Some(receiver));
//! assert_eq!(engine.clock(receiver), Picos::from_seconds(3e-6));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An actor's clock may be ahead of the engine's. What it begins is then held back until that moment, so it
//! stops only for an answer that it needs.
#![forbid(unsafe_code)]

mod actors;
mod collective;
mod cores;
mod event_queue;
mod machine;
mod matching;
mod messages;
mod one_sided;
mod schedule;
mod settings;
mod sharing;
mod tasks;
mod time;
pub mod transport;
mod watching;

use std::collections::VecDeque;

use rankscope_format::{HostSlowdowns, NetworkProfile};
use slab::Slab;

pub use actors::{Actor, EngineRequest, RequestOutcome};
use actors::{ActorState, RequestRecord};
use collective::{AlgorithmSelection, ContextTable};
pub use collective::{CollectivePart, CollectiveSelector, ContextId, PeerShare};
use cores::HostCores;
use event_queue::{EventQueue, earlier};
pub use machine::Machine;
use machine::RankPlacement;
use matching::MessageMatcher;
pub use matching::{MatchSpace, ReceivePattern};
use messages::MessageInFlight;
pub use messages::{MessageStatus, SendOperation};
use one_sided::WindowTable;
pub use settings::{ModelSettings, NetworkHandicap, SharedMalloc};
use tasks::EngineTask;
pub use time::Picos;
use transport::{IdealTransport, NetworkTransport, ProfilingTransport, Transport};
use watching::RequestWatches;
pub use watching::WatchKey;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] rankscope_platform::Error),
    #[error("simulated time ran past its limit of 213 days; check the units of the platform")]
    OutOfTime,
}

pub struct Engine {
    now: Picos,
    /// By world rank.
    ranks: Vec<RankPlacement>,
    eager_below: u64,
    detached_below: u64,
    selection: AlgorithmSelection,
    transport: Box<dyn Transport>,
    cores: HostCores,
    slowdowns: HostSlowdowns,
    /// When the first host that has a rank is turned off, and the error for getting there.
    host_failure: Option<(Picos, rankscope_platform::Error)>,
    actors: Vec<ActorState>,
    /// When each actor that has held something back is to be looked at.
    event_queue: EventQueue<Actor>,
    ready: VecDeque<Actor>,
    requests: Slab<RequestRecord>,
    messages: Slab<MessageInFlight>,
    matching: MessageMatcher,
    /// By actor; empty for the driver's.
    tasks: Vec<EngineTask>,
    idle_tasks: Vec<Actor>,
    contexts: ContextTable,
    windows: WindowTable,
    watches: RequestWatches,
    /// Where [`Self::advance_until`] stops.
    limit: Option<Picos>,
    delivered: Vec<u32>,
    failure: Option<Error>,
}

impl Engine {
    pub fn new(machine: &Machine) -> Self {
        let settings = &machine.settings;
        let transport: Box<dyn Transport> = match &settings.network {
            Some(model) => Box::new(ProfilingTransport::new(NetworkTransport::new(
                machine.platform.clone(),
                model.clone(),
            ))),
            None => Box::new(IdealTransport::default()),
        };
        Self {
            now: Picos::ZERO,
            ranks: machine.placed(),
            eager_below: settings.eager_below,
            detached_below: settings.detached_below,
            selection: settings.selection.clone(),
            transport,
            cores: HostCores::new(machine),
            slowdowns: machine.slowdowns().into_iter().collect(),
            host_failure: machine.first_failure(),
            actors: Vec::new(),
            event_queue: EventQueue::default(),
            ready: VecDeque::new(),
            requests: Slab::new(),
            messages: Slab::new(),
            matching: MessageMatcher::default(),
            tasks: Vec::new(),
            idle_tasks: Vec::new(),
            contexts: ContextTable::default(),
            windows: WindowTable::default(),
            watches: RequestWatches::default(),
            limit: None,
            delivered: Vec::new(),
            failure: None,
        }
    }

    /// The moment up to which everything is settled. No actor that can go on is behind it.
    pub fn now(&self) -> Picos {
        self.now
    }

    /// Moves time on until an actor that had stopped can go on. `None` if none ever will.
    pub fn advance(&mut self) -> Result<Option<Actor>, Error> {
        loop {
            while let Some(actor) = self.event_queue.take_due(self.now) {
                self.carry_out_held(actor);
            }
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            match self.ready.pop_front() {
                Some(actor) if self.is_task(actor) => self.run_task(actor),
                Some(actor) => return Ok(Some(actor)),
                None if self.move_on()? => {}
                None => return Ok(None),
            }
        }
    }

    /// As [`Self::advance`], but it gives `None` when time has reached `limit`, if anything is to happen later.
    #[inline]
    pub fn advance_until(&mut self, limit: Option<Picos>) -> Result<Option<Actor>, Error> {
        self.limit = limit;
        let actor = self.advance();
        self.limit = None;
        actor
    }

    /// Moves time on to `moment`, when [`Self::advance`] has found that nothing will ever happen.
    pub fn skip_to(&mut self, moment: Picos) {
        self.now = self.now.max(moment);
    }

    /// Goes to the next moment at which anything happens, if there is one.
    fn move_on(&mut self) -> Result<bool, Error> {
        let (network, cores) = (self.transport.next_change(), self.cores.next_change());
        self.now = match earlier(earlier(network, cores), self.event_queue.next_due()) {
            Some(_) if self.limit.is_some_and(|limit| limit <= self.now) => return Ok(false),
            Some(next) if self.limit.is_some_and(|limit| limit < next) => self.limit.unwrap_or(next),
            Some(Picos::END) => return Err(Error::OutOfTime),
            Some(next) => next.max(self.now),
            None => {
                // Actors may have run past the failure on their own.
                let clocks = self.host_failure.iter().flat_map(|_| &self.actors).map(|actor| actor.clock);
                return self.survive_until(clocks.max().unwrap_or_default()).map(|()| false);
            }
        };
        self.survive_until(self.now)?;
        let mut ended = std::mem::take(&mut self.delivered);
        self.transport.advance(self.now, &mut ended)?;
        ended.drain(..).for_each(|message| self.deliver(message));
        self.cores.advance(self.now, &mut ended);
        ended.drain(..).for_each(|actor| self.wake(Actor(actor)));
        self.delivered = ended;
        Ok(true)
    }

    #[inline]
    fn survive_until(&self, moment: Picos) -> Result<(), Error> {
        match &self.host_failure {
            Some((failure, error)) if *failure < moment => Err(error.clone().into()),
            _ => Ok(()),
        }
    }

    /// What the transport has seen so far.
    pub fn profile(&self) -> NetworkProfile {
        let mut profile = NetworkProfile { slowdowns: self.slowdowns.clone(), ..NetworkProfile::default() };
        self.transport.describe(&mut profile);
        profile
    }
}
