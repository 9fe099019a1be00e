//! A dragonfly: groups of chassis of routers, with minimal routing.
//!
//! Cables are numbered in four runs: hosts to routers, within a chassis, between chassis, between groups. The
//! last three are sets of *meshes*, in which every two members have a cable.

use super::{CableDirection, RouteBuilder, counts, product};

/// Equal sets of routers, each wired all to all.
#[derive(Clone, Copy, Debug)]
struct RouterMeshes {
    first_cable: u64,
    members: u32,
    /// What the cables' bandwidth is multiplied by.
    width: u32,
}

impl RouterMeshes {
    fn cables_each(self) -> u64 {
        pairs(self.members)
    }

    fn cross(self, mesh: u32, from: u32, to: u32, route: &mut RouteBuilder) {
        let cable = self.first_cable + u64::from(mesh) * self.cables_each() + pairs(from.max(to));
        route.cross(
            cable as u32 + from.min(to),
            if from < to { CableDirection::Up } else { CableDirection::Down },
        );
    }

    /// The mesh that a cable is in and the members that it joins, if it is not of an earlier run.
    fn ends(self, cable: u32) -> Option<(u32, [u32; 2])> {
        let cable = u64::from(cable).checked_sub(self.first_cable)?;
        let (mesh, pair) = (cable / self.cables_each(), cable % self.cables_each());
        let higher = (8 * pair + 1).isqrt().div_ceil(2) as u32;
        Some((mesh as u32, [(pair - pairs(higher)) as u32, higher]))
    }
}

fn pairs(members: u32) -> u64 {
    u64::from(members) * u64::from(members.saturating_sub(1)) / 2
}

#[derive(Clone, Copy, PartialEq)]
struct Router {
    group: u32,
    chassis: u32,
    slot: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Dragonfly {
    hosts_per_router: u32,
    /// One mesh for each chassis.
    slots: RouterMeshes,
    /// One mesh for each slot of each group.
    chassis: RouterMeshes,
    /// One mesh. In each group, the router in slot `g` of chassis 0 has the cable to group `g`.
    groups: RouterMeshes,
}

impl Dragonfly {
    /// Reads `groups,width;chassis,width;routers,width;hosts`.
    pub fn parse(parameters: &str) -> Result<Self, String> {
        let lists = parameters.split(';').map(counts).collect::<Result<Vec<_>, _>>()?;
        let lists: Vec<&[u32]> = lists.iter().map(Vec::as_slice).collect();
        let [&[groups, group_width], &[chassis, chassis_width], &[slots, slot_width], &[hosts_per_router]] =
            lists[..]
        else {
            return Err(
                "a dragonfly is GROUPS,LINKS;CHASSIS,LINKS;ROUTERS,LINKS;HOSTS, as in 2,1;3,1;4,1;2".into()
            );
        };
        if groups > slots {
            return Err(format!(
                "{groups} groups need as many routers in a chassis, one for each group's cable, and there \
                 are {slots}"
            ));
        }
        let hosts = u64::from(product(&[groups, chassis, slots, hosts_per_router])?);
        let after_slots = hosts + u64::from(groups * chassis) * pairs(slots);
        let after_chassis = after_slots + u64::from(groups * slots) * pairs(chassis);
        Ok(Self {
            hosts_per_router,
            slots: RouterMeshes { first_cable: hosts, members: slots, width: slot_width },
            chassis: RouterMeshes { first_cable: after_slots, members: chassis, width: chassis_width },
            groups: RouterMeshes { first_cable: after_chassis, members: groups, width: group_width },
        })
    }

    pub fn hosts(&self) -> u32 {
        self.slots.first_cable as u32
    }

    pub(super) fn routers(&self) -> u32 {
        self.hosts() / self.hosts_per_router
    }

    pub(super) fn cables(&self) -> u64 {
        self.groups.first_cable + self.groups.cables_each()
    }

    pub(super) fn width(&self, cable: u32) -> u32 {
        let runs = [self.groups, self.chassis, self.slots];
        runs.iter().find(|run| run.first_cable <= cable.into()).map_or(1, |run| run.width)
    }

    fn router(&self, number: u32) -> Router {
        let (chassis, slot) = (number / self.slots.members, number % self.slots.members);
        Router { group: chassis / self.chassis.members, chassis: chassis % self.chassis.members, slot }
    }

    fn node(&self, Router { group, chassis, slot }: Router) -> u32 {
        self.hosts() + (group * self.chassis.members + chassis) * self.slots.members + slot
    }

    pub(super) fn router_name(&self, number: u32) -> String {
        let Router { group, chassis, slot } = self.router(number);
        format!("router{group}.{chassis}.{slot}")
    }

    pub(super) fn ends(&self, cable: u32) -> [u32; 2] {
        let slots = self.slots.members;
        if let Some((_, [a, b])) = self.groups.ends(cable) {
            [(a, b), (b, a)].map(|(group, slot)| self.node(Router { group, chassis: 0, slot }))
        } else if let Some((mesh, ends)) = self.chassis.ends(cable) {
            ends.map(|chassis| self.node(Router { group: mesh / slots, chassis, slot: mesh % slots }))
        } else if let Some((mesh, ends)) = self.slots.ends(cable) {
            ends.map(|slot| self.hosts() + mesh * slots + slot)
        } else {
            [cable, self.hosts() + cable / self.hosts_per_router]
        }
    }

    pub(super) fn route(&self, from: u32, to: u32, route: &mut RouteBuilder) {
        let [mut at, goal] = [from, to].map(|host| self.router(host / self.hosts_per_router));
        route.pass(from);
        route.cross(from, CableDirection::Up);
        if at.group != goal.group {
            self.change_slot(&mut at, goal.group, route);
            self.change_chassis(&mut at, 0, route);
            self.groups.cross(0, at.group, goal.group, route);
            route.pass(self.node(at));
            at = Router { group: goal.group, chassis: 0, slot: at.group };
        }
        if at.slot != goal.slot {
            self.change_slot(&mut at, goal.slot, route);
            // SimGrid goes on from chassis 0 after this hop, whichever chassis it was in.
            at.chassis = 0;
        }
        self.change_chassis(&mut at, goal.chassis, route);
        route.pass(self.node(goal));
        route.cross(to, CableDirection::Down);
        route.pass(to);
    }

    fn change_slot(&self, at: &mut Router, slot: u32, route: &mut RouteBuilder) {
        if at.slot != slot {
            route.pass(self.node(*at));
            self.slots.cross(at.group * self.chassis.members + at.chassis, at.slot, slot, route);
            at.slot = slot;
        }
    }

    fn change_chassis(&self, at: &mut Router, chassis: u32, route: &mut RouteBuilder) {
        if at.chassis != chassis {
            route.pass(self.node(*at));
            self.chassis.cross(at.group * self.slots.members + at.slot, at.chassis, chassis, route);
            at.chassis = chassis;
        }
    }
}
