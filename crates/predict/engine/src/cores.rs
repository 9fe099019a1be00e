//! The hosts' cores, for computation whose length is not known when it begins: on a host that has more ranks
//! than cores, or whose speed follows a profile.

use rankscope_platform::{HostId, ProfileKind};
use rustc_hash::FxHashMap;

use crate::event_queue::{EventQueue, earlier};
use crate::schedule::StepSchedule;
use crate::sharing::{FlowId, SharingSolver};
use crate::{Actor, Machine, Picos};

pub(crate) struct HostCores {
    /// Its resources are the hosts, and its flows are labelled with their actors.
    sharing: SharingSolver,
    varying: FxHashMap<HostId, VaryingHost>,
    /// The host of each actor that computes on a varying one.
    host_of: FxHashMap<Actor, HostId>,
    /// The next step of each varying host. An idle host has at most one, so that its profile keeps no time going.
    changes: EventQueue<HostId>,
}

struct VaryingHost {
    schedule: StepSchedule,
    /// On the host's `speed`.
    factor: f64,
    is_on_event_queue: bool,
    bursts: Vec<ComputeBurst>,
}

struct ComputeBurst {
    actor: Actor,
    /// `None` while the factor is 0.
    flow: Option<FlowId>,
    /// The seconds that were left, at a factor of 1, when the factor last changed.
    work: f64,
}

impl HostCores {
    pub fn new(machine: &Machine) -> Self {
        let mut varying = FxHashMap::default();
        for &host in &machine.hosts {
            if let Some(profile) = machine.platform.host_profile(host, ProfileKind::Speed) {
                varying.entry(host).or_insert_with(|| VaryingHost {
                    schedule: StepSchedule::new(profile),
                    factor: 1.0,
                    is_on_event_queue: false,
                    bursts: Vec::new(),
                });
            }
        }
        let sharing = SharingSolver::new(machine.platform.hosts().iter().map(|host| f64::from(host.cores)));
        Self { sharing, varying, host_of: FxHashMap::default(), changes: EventQueue::default() }
    }

    /// Begins what would take `time` on a core of its own at the host's `speed`.
    pub fn start(&mut self, now: Picos, host: HostId, actor: Actor, time: Picos) {
        let Some(varying) = self.varying.get_mut(&host) else {
            let flow = self.sharing.prepare(&[(host.0, 1.0)], Some(1.0), time.seconds(), actor.0);
            return self.sharing.start(now, flow);
        };
        varying.bursts.push(ComputeBurst { actor, flow: None, work: time.seconds() });
        self.host_of.insert(actor, host);
        self.follow_profile(now, host);
    }

    /// Puts a host's bursts at the speed that it has `now`.
    fn follow_profile(&mut self, now: Picos, id: HostId) {
        let host = self.varying.get_mut(&id).expect("only varying hosts have a profile");
        let (factor, next) = host.schedule.at(now);
        let factor = factor.unwrap_or(1.0);
        let before = std::mem::replace(&mut host.factor, factor);
        for burst in &mut host.bursts {
            if let Some(flow) = burst.flow.take_if(|_| factor != before) {
                burst.work = self.sharing.withdraw(now, flow) * before;
            }
            if burst.flow.is_none() && factor > 0.0 {
                let flow =
                    self.sharing.prepare(&[(id.0, 1.0)], Some(1.0), burst.work / factor, burst.actor.0);
                self.sharing.start(now, flow);
                burst.flow = Some(flow);
            }
        }
        // A host that has stopped for good computes until time runs out.
        if let Some(next) = next.or((factor == 0.0).then_some(Picos::END))
            && !host.bursts.is_empty()
            && !std::mem::replace(&mut host.is_on_event_queue, true)
        {
            self.changes.add(next, id);
        }
    }

    #[inline]
    pub fn next_change(&mut self) -> Option<Picos> {
        earlier(self.sharing.next_end(), self.changes.next_due().filter(|_| !self.host_of.is_empty()))
    }

    /// Moves on to `now`, which is at most [`Self::next_change`], and appends the actors that are done.
    #[inline]
    pub fn advance(&mut self, now: Picos, ended: &mut Vec<u32>) {
        let first = ended.len();
        self.sharing.end_due(now, |actor| ended.push(actor));
        if self.varying.is_empty() {
            return;
        }
        for actor in ended[first..].iter().copied().map(Actor) {
            if let Some(host) = self.host_of.remove(&actor).and_then(|host| self.varying.get_mut(&host)) {
                host.bursts.retain(|burst| burst.actor != actor);
            }
        }
        while let Some(id) = self.changes.take_due(now) {
            self.varying.entry(id).and_modify(|host| host.is_on_event_queue = false);
            self.follow_profile(now, id);
        }
    }
}
