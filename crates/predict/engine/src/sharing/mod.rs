//! Weighted max-min sharing of resources between flows, kept up to date as flows come and go.
//!
//! Every flow has a *level*, and loads each resource that it uses by its level times a weight. Levels are
//! max-min fair when no resource is over its capacity, and each flow has a bottleneck: a full resource on
//! which no flow has a higher level.
//!
//! Take resources A of capacity 10 and B of 3, weights of 1, flow x on A, and flows y and z on both. B is
//! the bottleneck of y and z, which get 1.5 each. That leaves 7 of A for x. We say that B *owns* y and z,
//! and that they *pass* A. A resource's level follows from its own numbers alone: what the passing flows
//! leave, over the weight of its own. If a passing flow is above that level, the resource takes it over.
//! When z ends, B's level becomes 3; A is told, and gives x the 7 that are left. Such messages go round until
//! nothing changes, which they do since the lowest level is final as soon as its resource has settled.
//!
//! Three things keep a change cheap where one resource owns thousands of flows:
//!
//! - Its flows share a *clock*, the integral of its level, and each is due at a fixed reading. A new level
//!   changes only the moment at which the first is due.
//! - It promises a *ceiling* above its level. Resources that could carry their passing flows at
//!   their ceilings need not hear of changes beneath it. The others *watch* it.
//! - A resource that many flows pass keeps the sum of their weights by owner.

mod heap;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::Picos;
use heap::{IndexedHeap, NOWHERE};

/// Levels this close count as equal.
const TOLERANCE: f64 = 1e-9;
/// The most flows whose resources are simply all told of each change.
const FEW: usize = 16;
/// The most passing flows that are gone through one by one. The tests' cases are small.
const CROWD: usize = if cfg!(test) { 4 } else { 24 };
/// A new ceiling over the level, where the last one had many watchers and where it had few.
const LOW_HEADROOM: f64 = 1.1;
const HIGH_HEADROOM: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowId(u32);

#[derive(Clone, Copy)]
struct ResourceUse {
    resource: u32,
    /// Its place in the resource's `passing`, unless that owns the flow.
    place: u32,
    weight: f64,
}

#[derive(Default)]
struct SolverFlow {
    uses: Vec<ResourceUse>,
    /// The integral of its level at which it ends.
    work: f64,
    /// Whether its last use is of a resource made for it alone.
    is_capped: bool,
    label: u32,
}

#[derive(Clone, Copy)]
struct PassingFlows {
    flow: u32,
    /// An index into the flow's `uses`.
    index: u32,
    weight: f64,
}

#[derive(Default)]
struct ResourceTallies(FxHashMap<u32, (u32, f64)>);

impl ResourceTallies {
    #[inline(never)]
    fn add(&mut self, owner: u32, weight: f64) {
        let tally = self.0.entry(owner).or_default();
        *tally = (tally.0 + 1, tally.1 + weight);
    }

    #[inline(never)]
    fn remove(&mut self, owner: u32, weight: f64) {
        match self.0.get_mut(&owner) {
            Some(tally) if tally.0 > 1 => *tally = (tally.0 - 1, tally.1 - weight),
            _ => drop(self.0.remove(&owner)),
        }
    }
}

#[derive(Default)]
struct SharedResource {
    capacity: f64,
    /// Of its own flows; 0 without any.
    level: f64,
    /// The level that other resources' `promised` count on.
    ceiling: f64,
    /// The load of the passing flows at their ceilings.
    promised: f64,
    own_weight: f64,
    /// By the reading of the clock at which each is due.
    own: IndexedHeap<f64>,
    passing: Vec<PassingFlows>,
    /// The number and the weight of the passing flows, by owner. Kept from when it is tight with a crowd of
    /// them until none is left.
    by_owner: Option<Box<ResourceTallies>>,
    /// The reading at the moment `since`.
    clock: f64,
    since: Picos,
    /// Whether the ceiling may differ from the level, so that others must watch.
    has_headroom: bool,
    watchers: Vec<u32>,
    /// How often it was asked to tell a watcher since the ceiling was set, which is what that has cost.
    watches: usize,
    is_unsettled: bool,
    is_touched: bool,
}

impl SharedResource {
    #[inline]
    fn reading(&self, now: Picos) -> f64 {
        self.clock + self.level * (now - self.since).seconds()
    }

    /// Whether it is full, or might be.
    #[inline]
    fn is_tight(&self) -> bool {
        !self.own.is_empty() | (self.promised > self.capacity * (1.0 + TOLERANCE))
    }
}

#[derive(Default)]
pub struct SharingSolver {
    resources: Vec<SharedResource>,
    flows: Vec<SolverFlow>,
    /// By flow: the resource that owns it, and its place in that one's `own`.
    owners: Vec<u32>,
    flow_places: Vec<u32>,
    spare_flows: Vec<u32>,
    spare_caps: Vec<u32>,
    /// The resources that own flows, by the moment at which their first is due.
    ends: IndexedHeap<Picos>,
    end_places: Vec<u32>,
    unsettled: VecDeque<u32>,
    /// Those whose entry in `ends` is out of date.
    touched: Vec<u32>,
    /// The moment of the last change.
    now: Picos,
    rivals: Vec<(f64, PassingFlows)>,
    watched: Vec<u32>,
}

impl SharingSolver {
    pub fn new(capacities: impl Iterator<Item = f64>) -> Self {
        let resources: Vec<_> =
            capacities.map(|capacity| SharedResource { capacity, ..SharedResource::default() }).collect();
        Self { end_places: vec![NOWHERE; resources.len()], resources, ..Self::default() }
    }

    /// A flow that is not yet running. It `uses` distinct resources, each with a weight, and its level
    /// stays at or under `cap`. It needs one or the other.
    pub fn prepare(&mut self, uses: &[(u32, f64)], cap: Option<f64>, work: f64, label: u32) -> FlowId {
        let id = self.spare_flows.pop().unwrap_or_else(|| {
            self.flows.push(SolverFlow::default());
            self.owners.push(NOWHERE);
            self.flow_places.push(NOWHERE);
            self.flows.len() as u32 - 1
        });
        let private = cap.map(|capacity| (self.private_resource(capacity), 1.0));
        let flow = &mut self.flows[id as usize];
        (flow.work, flow.is_capped, flow.label) = (work, cap.is_some(), label);
        flow.uses.clear();
        let uses = uses.iter().copied().chain(private);
        flow.uses.extend(uses.map(|(resource, weight)| ResourceUse { resource, place: NOWHERE, weight }));
        FlowId(id)
    }

    fn private_resource(&mut self, capacity: f64) -> u32 {
        let id = self.spare_caps.pop().unwrap_or_else(|| {
            self.resources.push(SharedResource::default());
            self.end_places.push(NOWHERE);
            self.resources.len() as u32 - 1
        });
        self.resources[id as usize].capacity = capacity;
        id
    }

    /// Starts a flow. [`Self::next_end`] must have been asked since the last change at an earlier moment.
    pub fn start(&mut self, now: Picos, FlowId(id): FlowId) {
        self.now = now;
        let flow = &self.flows[id as usize];
        // Any owner would do, but the one that offers least will most likely keep it.
        let offer = |used: &ResourceUse| {
            let resource = &self.resources[used.resource as usize];
            (resource.capacity - resource.promised) / (resource.own_weight + used.weight)
        };
        let offers = flow.uses.iter().map(offer).enumerate();
        let (chosen, _) = offers.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a flow uses a resource");
        let (work, uses) = (flow.work, flow.uses.len());
        let ceiling = self.own(id, chosen, work);
        for index in (0..uses).filter(|&index| index != chosen) {
            self.pass(id, index, ceiling);
        }
        self.unsettle(self.owners[id as usize]);
    }

    /// Takes a running flow out before its end, and returns the work that it has left.
    pub fn withdraw(&mut self, now: Picos, FlowId(id): FlowId) -> f64 {
        self.now = now;
        let owner = &self.resources[self.owners[id as usize] as usize];
        let left = owner.own.key(self.flow_places[id as usize]) - owner.reading(now);
        self.remove(id);
        left.max(0.0)
    }

    /// Changes the capacity of a resource that no running flow uses.
    pub fn set_capacity(&mut self, resource: u32, capacity: f64) {
        self.resources[resource as usize].capacity = capacity;
    }

    /// When the next flow ends, if none starts before.
    #[inline]
    pub fn next_end(&mut self) -> Option<Picos> {
        if !self.unsettled.is_empty() || !self.touched.is_empty() {
            self.update();
        }
        self.ends.top().map(|(moment, _)| moment)
    }

    #[inline(never)]
    fn update(&mut self) {
        while let Some(id) = self.unsettled.pop_front() {
            self.settle(id);
            self.resources[id as usize].is_unsettled = false;
        }
        while let Some(id) = self.touched.pop() {
            let resource = &mut self.resources[id as usize];
            resource.is_touched = false;
            match resource.own.top() {
                Some((due, _)) => {
                    let left = Picos::from_seconds((due - resource.clock) / resource.level);
                    self.ends.set(id, resource.since + left, &mut self.end_places);
                }
                None => drop(self.ends.remove(id, &mut self.end_places)),
            }
        }
    }

    /// Ends the flows that are due, and gives their labels. `now` is at most [`Self::next_end`].
    #[inline]
    pub fn end_due(&mut self, now: Picos, mut ended: impl FnMut(u32)) {
        self.now = now;
        while let Some((_, id)) = self.ends.top().filter(|&(moment, _)| moment <= now) {
            self.ends.remove(id, &mut self.end_places);
            let resource = &self.resources[id as usize];
            // The first ends whatever rounding says, or time would stand still.
            let first = resource.own.top().map_or(0.0, |(due, _)| due);
            let reading = first.max(resource.reading(now + Picos(1)));
            while let Some((_, flow)) = self.resources[id as usize].own.top().filter(|top| top.0 <= reading) {
                ended(self.flows[flow as usize].label);
                self.remove(flow);
            }
        }
    }

    #[inline(never)]
    fn remove(&mut self, id: u32) {
        let owner = self.owners[id as usize];
        let ceiling = self.resources[owner as usize].ceiling;
        for index in 0..self.flows[id as usize].uses.len() {
            let used = self.flows[id as usize].uses[index];
            if used.resource == owner {
                self.disown(id, used.weight);
            } else {
                self.stop_passing(used, owner, ceiling);
                if !self.resources[used.resource as usize].own.is_empty() {
                    self.unsettle(used.resource);
                }
            }
        }
        let flow = &self.flows[id as usize];
        self.spare_caps.extend(flow.uses.last().filter(|_| flow.is_capped).map(|used| used.resource));
        self.spare_flows.push(id);
    }

    /// Makes the resource of one of the flow's uses its owner, and returns that one's ceiling.
    #[inline(always)]
    fn own(&mut self, flow: u32, index: usize, work: f64) -> f64 {
        let used = self.flows[flow as usize].uses[index];
        let owner = &mut self.resources[used.resource as usize];
        owner.own.set(flow, owner.reading(self.now) + work, &mut self.flow_places);
        owner.own_weight += used.weight;
        self.owners[flow as usize] = used.resource;
        owner.ceiling
    }

    /// Takes a flow from its owner, and returns the work that it has left.
    #[inline(always)]
    fn disown(&mut self, flow: u32, weight: f64) -> f64 {
        let id = self.owners[flow as usize];
        let owner = &mut self.resources[id as usize];
        let due = owner.own.remove(flow, &mut self.flow_places).expect("its owner holds it");
        let work = due - owner.reading(self.now);
        owner.own_weight -= weight;
        if owner.own.is_empty() {
            (owner.level, owner.ceiling, owner.own_weight, owner.clock) = (0.0, 0.0, 0.0, 0.0);
            owner.has_headroom = false;
            owner.watchers.clear();
        }
        self.touch(id);
        self.check(id);
        work
    }

    #[inline(always)]
    fn pass(&mut self, flow: u32, index: usize, ceiling: f64) {
        let used = &mut self.flows[flow as usize].uses[index];
        let (id, resource) = (used.resource, &mut self.resources[used.resource as usize]);
        used.place = resource.passing.len() as u32;
        resource.passing.push(PassingFlows { flow, index: index as u32, weight: used.weight });
        resource.promised += used.weight * ceiling;
        if let Some(tallies) = &mut resource.by_owner {
            tallies.add(self.owners[flow as usize], used.weight);
        }
        self.check(id);
    }

    #[inline(always)]
    fn stop_passing(&mut self, used: ResourceUse, owner: u32, ceiling: f64) {
        let resource = &mut self.resources[used.resource as usize];
        resource.passing.swap_remove(used.place as usize);
        if let Some(moved) = resource.passing.get(used.place as usize) {
            self.flows[moved.flow as usize].uses[moved.index as usize].place = used.place;
        }
        // Starting afresh keeps rounding errors from adding up.
        let promised = resource.promised - used.weight * ceiling;
        resource.promised = if resource.passing.is_empty() { 0.0 } else { promised };
        if let Some(tallies) = &mut resource.by_owner {
            tallies.remove(owner, used.weight);
            resource.by_owner.take_if(|_| resource.passing.is_empty());
        }
    }

    /// Tells the resources that a flow passes that its ceiling has risen by `rise`.
    #[inline]
    fn promise(&mut self, flow: u32, owner: u32, rise: f64) {
        for used in self.flows[flow as usize].uses.iter().filter(|used| used.resource != owner) {
            let resource = &mut self.resources[used.resource as usize];
            resource.promised += used.weight * rise;
            if !resource.is_unsettled & resource.is_tight() {
                resource.is_unsettled = true;
                self.unsettled.push_back(used.resource);
            }
        }
    }

    #[inline]
    fn check(&mut self, id: u32) {
        if self.resources[id as usize].is_tight() {
            self.unsettle(id);
        }
    }

    #[inline]
    fn unsettle(&mut self, id: u32) {
        if !std::mem::replace(&mut self.resources[id as usize].is_unsettled, true) {
            self.unsettled.push_back(id);
        }
    }

    #[inline]
    fn touch(&mut self, id: u32) {
        if !std::mem::replace(&mut self.resources[id as usize].is_touched, true) {
            self.touched.push(id);
        }
    }

    #[inline]
    fn owner(&self, passing: &PassingFlows) -> &SharedResource {
        &self.resources[self.owners[passing.flow as usize] as usize]
    }

    /// Works out a resource's level from those of the flows that pass it.
    fn settle(&mut self, id: u32) {
        let resource = &mut self.resources[id as usize];
        if !resource.is_tight() {
            return;
        }
        if resource.by_owner.is_none() && resource.passing.len() > CROWD {
            let tallies = resource.by_owner.insert(Box::default());
            resource
                .passing
                .iter()
                .for_each(|each| tallies.add(self.owners[each.flow as usize], each.weight));
        }
        let (mut load, mut highest) = (0.0, 0.0);
        let mut watched = std::mem::take(&mut self.watched);
        self.each_passing(id, |owner, weight| {
            let SharedResource { level, has_headroom, .. } = self.resources[owner as usize];
            load += weight * level;
            highest = if level > highest { level } else { highest };
            if has_headroom && watched.last() != Some(&owner) {
                watched.push(owner);
            }
        });
        let resource = &self.resources[id as usize];
        if !resource.own.is_empty() || load > resource.capacity * (1.0 + TOLERANCE) {
            let level = (resource.capacity - load) / resource.own_weight;
            let level =
                if highest > level * (1.0 + TOLERANCE) { self.take_over(id, level, load) } else { level };
            self.publish(id, level);
        }
        watched.drain(..).for_each(|owner| self.watch(id, owner));
        self.watched = watched;
    }

    /// Gives an owner and a weight for each flow that passes a resource, or for all of that owner's together.
    #[inline]
    fn each_passing(&self, id: u32, mut visit: impl FnMut(u32, f64)) {
        let SharedResource { passing, by_owner, .. } = &self.resources[id as usize];
        match by_owner {
            Some(tallies) => tallies.0.iter().for_each(|(&owner, &(_, weight))| visit(owner, weight)),
            None => passing.iter().for_each(|each| visit(self.owners[each.flow as usize], each.weight)),
        }
    }

    /// Takes over the passing flows that are above the level, highest first, and returns the new level.
    fn take_over(&mut self, id: u32, mut level: f64, mut load: f64) -> f64 {
        let mut rivals = std::mem::take(&mut self.rivals);
        let passing = self.resources[id as usize].passing.iter();
        rivals.extend(passing.map(|each| (self.owner(each).level, *each)).filter(|rival| rival.0 > level));
        rivals.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        for (theirs, PassingFlows { flow, index, weight }) in rivals.drain(..) {
            if theirs <= level * (1.0 + TOLERANCE) {
                break;
            }
            let (uses, loser) = (&self.flows[flow as usize].uses, self.owners[flow as usize]);
            let lost = uses.iter().position(|used| used.resource == loser).expect("it uses its owner");
            let (here, there) = (uses[index as usize], uses[lost]);
            let old_ceiling = self.resources[loser as usize].ceiling;
            self.stop_passing(here, loser, old_ceiling);
            let work = self.disown(flow, there.weight);
            self.pass(flow, lost, old_ceiling);
            let ceiling = self.own(flow, index as usize, work);
            self.promise(flow, id, ceiling - old_ceiling);
            for used in self.flows[flow as usize].uses.iter().filter(|used| used.resource != id) {
                if let Some(tallies) = &mut self.resources[used.resource as usize].by_owner {
                    tallies.remove(loser, used.weight);
                    tallies.add(id, used.weight);
                }
            }

            let resource = &self.resources[id as usize];
            load = if resource.passing.is_empty() { 0.0 } else { load - weight * theirs };
            level = (resource.capacity - load) / resource.own_weight;
        }
        self.rivals = rivals;
        level
    }

    /// Gives a resource's own flows a level, and tells those who must know.
    fn publish(&mut self, id: u32, level: f64) {
        self.touch(id);
        let resource = &mut self.resources[id as usize];
        if (level - resource.level).abs() <= TOLERANCE / 4.0 * level {
            return;
        }
        (resource.clock, resource.since, resource.level) = (resource.reading(self.now), self.now, level);
        // A new ceiling costs a visit to each flow, so a loose one stays until its watchers have cost as much.
        let is_costly = resource.watches > resource.own.len();
        let is_loose = resource.ceiling >= level * LOW_HEADROOM * LOW_HEADROOM;
        if resource.has_headroom && level <= resource.ceiling && !(is_costly && is_loose) {
            while let Some(watcher) = self.resources[id as usize].watchers.pop() {
                self.check(watcher);
            }
            return;
        }
        resource.has_headroom = resource.own.len() > FEW;
        resource.watchers.clear();
        resource.watches = 0;
        let headroom = if is_costly { LOW_HEADROOM } else { HIGH_HEADROOM };
        let ceiling = if resource.has_headroom { level * headroom } else { level };
        let rise = ceiling - std::mem::replace(&mut resource.ceiling, ceiling);
        for place in 0..resource.own.len() {
            self.promise(self.resources[id as usize].own.item(place), id, rise);
        }
    }

    /// Asks to be told once of the next change of an owner that has headroom.
    fn watch(&mut self, id: u32, owner: u32) {
        let SharedResource { has_headroom, watchers, watches, .. } = &mut self.resources[owner as usize];
        *watches += 1;
        if *has_headroom && watchers.last() != Some(&id) {
            if watchers.len() == watchers.capacity() {
                watchers.sort_unstable();
                watchers.dedup();
                watchers.reserve(watchers.len());
            }
            watchers.push(id);
        }
    }
}
