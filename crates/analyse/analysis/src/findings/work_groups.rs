//! Gathering the delays that have one cause.
//!
//! Ranks may do the same work before different calls: one then sends, and the other receives. The waits show which sites
//! belong together, as the waiting rank did at the one what the late rank did at the other.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use rankscope_format::samples::StateTimes;
use rankscope_format::{Nanos, SiteId, ThreadState, WorldRank};
use rankscope_wait_states::{Activity, Delay, LateWork, WaitAnalysis, WaitPattern, WaitTotal};

use super::{CostScale, WorstInstance};
use crate::causes;
use crate::code::{Culprit, StackContrast};
use crate::words::ratio;

/// Sites belong together if the waiting ranks computed at the one for this share of the late ranks' time.
const COUNTERPART: f64 = 0.05;
/// A rank with more work is also without a core for longer. That is the cause only from this share on.
const MOSTLY_PREEMPTED: f64 = 0.75;
/// A rank works alone if those that wait for it have computed for under this share of its time.
pub(super) const SERIAL: f64 = 0.02;

/// The computing before some sites. All sites are merged ones.
pub(super) struct WorkGroup<'a> {
    pub sites: BTreeSet<SiteId>,
    /// Never empty, and the costliest first.
    pub delays: Vec<Delay>,
    pub late: Vec<&'a LateWork>,
    /// The waits for calls at these sites.
    pub waits: Vec<&'a WaitTotal>,
    /// Each rank's time in it.
    pub times: BTreeMap<WorldRank, Nanos>,
    /// What the late ranks' extra time mostly was. Idle counts as running.
    pub state: ThreadState,
}

pub(super) fn of<'a>(scale: &CostScale<'a>) -> Vec<WorkGroup<'a>> {
    let (places, Some(trace)) = (&scale.analysis.places, &scale.analysis.trace) else { return Vec::new() };
    let count = scale.analysis.run.sites.len();
    let mut delays = causes::delays(places, trace);
    delays.retain(|delay| matches!(delay.activity, Activity::ComputingBefore(_)));
    let mut sets = UnionFind::<u32>::new(count);
    let known = |site: SiteId| (site.index() < count).then(|| places.merged(site).0);
    for work in &trace.late_work {
        // Slight waits link sites by chance.
        let links = work.counterparts.iter().filter(|&&(_, time)| {
            ratio(time, work.late) >= COUNTERPART && ratio(work.late - work.waiting, scale.whole) >= 0.005
        });
        links
            .filter_map(|&(other, _)| known(work.site).zip(known(other)))
            .for_each(|(site, other)| _ = sets.union(site, other));
    }
    // One line may matter although none of the paths to it does.
    let mut costs = vec![Nanos::ZERO; count];
    delays.iter().for_each(|delay| costs[sets.find(delay.activity.site().0) as usize] += delay.cost());
    let slight: Vec<_> = delays
        .iter()
        .map(|delay| delay.activity.site())
        .filter(|site| !scale.matters(costs[sets.find(site.0) as usize]))
        .collect();
    let mut by_place = BTreeMap::new();
    for site in slight {
        let path = places.path(site);
        sets.union(site.0, *by_place.entry((&path.function, &path.place)).or_insert(site.0));
    }
    let groups = gather(scale, trace, &delays, |site| known(site).map(|site| sets.find(site)));
    let alone: Vec<_> = groups
        .iter()
        .filter(|group| group.overlap() < SERIAL && scale.matters(group.cost().times(4.0)))
        .collect();
    for (earlier, later) in alone.iter().flat_map(|earlier| alone.iter().map(move |later| (earlier, later))) {
        if earlier.hands_on_to(later) {
            sets.union(earlier.delays[0].activity.site().0, later.delays[0].activity.site().0);
        }
    }
    gather(scale, trace, &delays, |site| known(site).map(|site| sets.find(site)))
}

fn gather<'a>(
    scale: &CostScale,
    trace: &'a WaitAnalysis,
    delays: &[Delay],
    set_of: impl Fn(SiteId) -> Option<u32>,
) -> Vec<WorkGroup<'a>> {
    let mut groups = BTreeMap::new();
    for &delay in delays {
        let (sites, delays, late, waits, times) = Default::default();
        let group = groups.entry(set_of(delay.activity.site())).or_insert(WorkGroup {
            sites,
            delays,
            late,
            waits,
            times,
            state: ThreadState::Running,
        });
        group.sites.insert(delay.activity.site());
        group.delays.push(delay);
    }
    for &(rank, site, time) in &trace.computing {
        if let Some(group) = groups.get_mut(&set_of(site)) {
            group.sites.insert(scale.analysis.places.merged(site));
            *group.times.entry(rank).or_default() += time;
        }
    }
    for work in &trace.late_work {
        groups.get_mut(&set_of(work.site)).into_iter().for_each(|group| group.late.push(work));
    }
    for wait in &trace.waits {
        wait.cause
            .and_then(|(_, site)| groups.get_mut(&set_of(site)))
            .into_iter()
            .for_each(|group| group.waits.push(wait));
    }
    groups.into_values().map(|group| WorkGroup { state: group.extra_state(scale), ..group }).collect()
}

impl WorkGroup<'_> {
    pub fn cost(&self) -> Nanos {
        self.delays.iter().map(Delay::cost).sum()
    }

    /// The share of the late ranks' computing during which those that waited computed too.
    pub fn overlap(&self) -> f64 {
        ratio(self.late.iter().map(|work| work.waiting).sum(), self.late.iter().map(|work| work.late).sum())
    }

    /// Whether the costliest rank of `later` waits for a message from this group, and then does about as much itself. The
    /// two are then links of one chain.
    fn hands_on_to(&self, later: &Self) -> bool {
        let (ours, theirs) = (self.delays[0], later.delays[0]);
        let received = self
            .waits
            .iter()
            .filter(|wait| wait.rank == theirs.rank && wait.pattern == WaitPattern::LateSender);
        let is_comparable = (0.5..=2.0).contains(&ratio(ours.time, theirs.time));
        self.state == later.state
            && is_comparable
            && ratio(received.map(|wait| wait.time).sum(), ours.time) >= 0.5
    }

    fn extra_state(&self, scale: &CostScale) -> ThreadState {
        use ThreadState::*;
        let [late, waiting]: [StateTimes; 2] = [0, 1]
            .map(|side| self.late.iter().flat_map(|work| &work.stacks).map(|(_, sides)| sides[side]).sum());
        let extra = |state| (late[state] - waiting[state]).max(Nanos::ZERO);
        let states = [
            (extra(Running) + extra(Idle), Running),
            (extra(FileAccess), FileAccess),
            (extra(Blocked), Blocked),
        ];
        let all = states.iter().map(|&(time, _)| time).sum::<Nanos>() + extra(Preempted);
        match states.into_iter().max() {
            _ if scale.analysis.code.as_ref().is_none_or(|code| all < code.time_of(2)) => Running,
            Some((_, state)) if ratio(extra(Preempted), all) < MOSTLY_PREEMPTED => state,
            _ => Preempted,
        }
    }

    /// Where the late ranks spent more than those that waited.
    pub fn culprit(&self, scale: &CostScale) -> Option<Culprit> {
        let stacks = self.late.iter().flat_map(|work| &work.stacks);
        let contrast = |&(stack, [late, waiting]): &(_, [StateTimes; 2])| StackContrast {
            stack,
            time: late.working(),
            usual: waiting.working(),
        };
        scale.analysis.code.as_ref()?.culprit(stacks.map(contrast))
    }

    /// The waits for these ranks, which are in order. The call that is late may be one after this work, and then all
    /// waits for these ranks must do.
    pub fn waits_for<'a>(&'a self, scale: &CostScale<'a>, ranks: &[WorldRank]) -> Vec<&'a WaitTotal> {
        let is_for =
            |wait: &&WaitTotal| wait.cause.is_some_and(|(rank, _)| ranks.binary_search(&rank).is_ok());
        let here: Vec<_> = self.waits.iter().copied().filter(is_for).collect();
        let direct: Nanos = self
            .delays
            .iter()
            .filter(|delay| ranks.binary_search(&delay.rank).is_ok())
            .map(|delay| delay.short_term)
            .sum();
        match ratio(here.iter().map(|wait| wait.time).sum(), direct) {
            0.5.. => here,
            _ => scale.analysis.trace.iter().flat_map(|trace| &trace.waits).filter(is_for).collect(),
        }
    }
}

pub(super) fn worst(waits: &[&WaitTotal]) -> Option<WorstInstance> {
    waits.iter().max_by_key(|wait| wait.worst).map(|wait| WorstInstance {
        rank: wait.rank,
        at: wait.worst_at,
        length: wait.worst,
    })
}
