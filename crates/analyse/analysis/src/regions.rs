//! What happened inside each of the program's own regions.
//!
//! A call belongs to every region that its thread is in, once, however deep the recursion.

use std::collections::BTreeMap;

use rankscope_format::{
    Action, CallTotals, Event, EventKind, Nanos, Nesting, Op, OpenError, OpenRequests, Rank, RankState,
    RegionId, RegionStep, Run, Selection, Totals, Unbalanced, WorldRank,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::RankTime;

/// One region, over all ranks.
pub struct RegionTotals {
    pub region: RegionId,
    /// The ranks that logged it, in order.
    pub ranks: Vec<RankInRegion>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankInRegion {
    pub rank: WorldRank,
    /// How often it was entered or, for an instant, logged.
    pub count: u64,
    /// The time in it of the thread that stayed longest, and the part of that in MPI.
    pub time: Nanos,
    pub mpi: Nanos,
    /// The calls of all threads.
    pub calls: CallTotals,
    pub unbalanced: Unbalanced,
}

impl RegionTotals {
    pub fn sum<T: std::iter::Sum>(&self, value: impl Fn(&RankInRegion) -> T) -> T {
        self.ranks.iter().map(value).sum()
    }

    pub fn longest(&self) -> Option<&RankInRegion> {
        self.ranks.iter().rev().max_by_key(|rank| rank.time)
    }
}

/// The regions that some rank logged, in the order of their descriptions.
pub fn of(run: &Run) -> Result<Vec<RegionTotals>, OpenError> {
    scan(run).map(from_scans)
}

/// Reads the timelines, if there are regions.
pub(crate) fn scan(run: &Run) -> Result<Vec<(RegionId, RankInRegion)>, OpenError> {
    let ranks = if run.regions.is_empty() { &[] } else { run.ranks.as_slice() };
    let summarise = |rank| Ok(follow(run, rank)?.into_iter().map(|(id, (found, _))| (id, found)).collect());
    Ok(ranks.par_iter().map(summarise).collect::<Result<Vec<Vec<_>>, OpenError>>()?.concat())
}

pub(crate) fn from_scans(found: Vec<(RegionId, RankInRegion)>) -> Vec<RegionTotals> {
    let mut regions = BTreeMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(id, rank)| regions.entry(id).or_default().push(rank));
    regions.into_iter().map(|(region, ranks)| RegionTotals { region, ranks }).collect()
}

/// Replaces each rank's totals with those of its calls inside `region`.
pub fn narrow(run: &mut Run, region: RegionId) -> Result<RegionTotals, OpenError> {
    let inside = |rank| Ok(follow(run, rank)?.remove(&region));
    let found: Vec<_> = run.ranks.par_iter().map(inside).collect::<Result<_, OpenError>>()?;
    let mut ranks = Vec::new();
    for (rank, found) in run.ranks.iter_mut().zip(found) {
        let (summary, totals) = found.unzip();
        ranks.extend(summary);
        rank.totals = totals.unwrap_or_default();
    }
    Ok(RegionTotals { region, ranks })
}

/// Whether a rank made calls that its timeline lacks, so that its regions' totals may be too low.
pub fn is_partial(rank: &Rank) -> bool {
    !rank.has_whole_timeline()
        || rank.paused > Nanos::ZERO
        || matches!(rank.state, RankState::Lost | RankState::Unknown)
}

impl From<&RankInRegion> for RankTime {
    fn from(&RankInRegion { rank, time, mpi, .. }: &RankInRegion) -> Self {
        Self { rank, mpi, computation: time - mpi, paused: Nanos::ZERO }
    }
}

#[derive(Default)]
struct RegionAccount {
    count: u64,
    threads: BTreeMap<u32, RegionPresence>,
    calls: Selection,
}

#[derive(Default)]
struct RegionPresence {
    depth: u32,
    time: Nanos,
}

#[derive(Default)]
struct RegionAccounts {
    regions: BTreeMap<RegionId, RegionAccount>,
    /// The regions in which each pending send began, on a rank that cancels.
    sends: OpenRequests<Vec<RegionId>>,
}

impl RegionAccounts {
    fn step(&mut self, step: RegionStep, until: Nanos) {
        match step {
            RegionStep::Instant { region, .. } => self.regions.entry(region).or_default().count += 1,
            RegionStep::Enter(stay) => {
                let account = self.regions.entry(stay.region).or_default();
                account.count += u64::from(!stay.resumed);
                account.threads.entry(stay.thread).or_default().depth += 1;
            }
            RegionStep::Leave(stay, to) => {
                let presence =
                    self.regions.entry(stay.region).or_default().threads.entry(stay.thread).or_default();
                presence.depth -= 1;
                if presence.depth == 0 {
                    presence.time += (to.min(until) - stay.from).max(Nanos::ZERO);
                }
            }
        }
    }

    fn count(&mut self, run: &Run, rank: &Rank, event: &Event, regions: &[RegionId]) {
        regions.iter().for_each(|&id| self.regions.entry(id).or_default().calls.add(run, rank, event));
    }

    /// A cancelled send leaves the regions that it began in, wherever it ends.
    fn count_cancelling(&mut self, run: &Run, rank: &Rank, event: &Event, regions: &[RegionId]) {
        let mut began_in = Vec::new();
        for &op in &event.ops {
            match (op, op.ends()) {
                (Op::Send { request: Some(id), .. }, _) => drop(self.sends.begin(id, regions.to_vec())),
                (_, Some(_)) => began_in = self.sends.end(&op).unwrap_or_default(),
                (Op::Withdrawn { .. }, _) => {
                    let undo = Event { kind: EventKind::Gap, ops: vec![op], ..event.clone() };
                    self.count(run, rank, &undo, &std::mem::take(&mut began_in));
                }
                _ => {}
            }
        }
        let mut rest = event.clone();
        rest.ops.retain(|op| !matches!(op, Op::Withdrawn { .. }));
        self.count(run, rank, &rest, regions);
    }
}

fn follow(run: &Run, rank: &Rank) -> Result<BTreeMap<RegionId, (RankInRegion, Totals)>, OpenError> {
    let is_cancel = |site: &rankscope_format::SiteId| run.sites[site.index()].spec().action == Action::Cancel;
    let cancels = rank.paused > Nanos::ZERO || rank.totals.sites.keys().any(is_cancel);
    let finalized = rank.state == RankState::Finalized;
    let until = if finalized { rank.ended } else { rank.last_seen };
    let (mut nesting, mut accounts) = (Nesting::new(&run.regions, rank.rank), RegionAccounts::default());
    let (mut timeline, mut regions) = (run.timeline(rank).with_marks(), Vec::new());
    while let Some(event) = timeline.next_event()? {
        nesting.take(event, |step| accounts.step(step, until));
        regions.clear();
        regions.extend(nesting.open(event.thread).iter().map(|stay| stay.region));
        regions.sort_unstable();
        regions.dedup();
        match event.kind {
            EventKind::Mark | EventKind::Lost => {}
            _ if cancels => accounts.count_cancelling(run, rank, event, &regions),
            _ => accounts.count(run, rank, event, &regions),
        }
    }
    nesting.finish(rank.timeline_end.map_or(rank.ended, |(_, at)| at), |step| accounts.step(step, until));

    nesting.unbalanced.keys().for_each(|&id| _ = accounts.regions.entry(id).or_default());
    let close = |(id, account): (RegionId, RegionAccount)| {
        let totals = account.calls.totals();
        let longest = account.threads.iter().max_by_key(|(_, presence)| presence.time);
        let (thread, time) = longest.map_or((0, Nanos::ZERO), |(&thread, presence)| (thread, presence.time));
        let mpi =
            totals.threads.get(&thread).map_or(Nanos::ZERO, |calls| calls.time.clamp(Nanos::ZERO, time));
        let mut calls = CallTotals::default();
        totals.sites.values().for_each(|&site| calls += site);
        let mut unbalanced = nesting.unbalanced.get(&id).copied().unwrap_or_default();
        // Where the record breaks off, an open region is no mistake of the program's.
        if !finalized || !rank.has_whole_timeline() {
            unbalanced.never_ended = 0;
        }
        (id, (RankInRegion { rank: rank.rank, count: account.count, time, mpi, calls, unbalanced }, totals))
    };
    Ok(accounts.regions.into_iter().map(close).collect())
}
