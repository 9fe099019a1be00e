//! What is wrong with an unfinished job, in sentences.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{RankState, Run, SiteId, WorldRank};
use rankscope_mpi_spec::Action;

use super::collectives::OpenCollectives;
use super::graph::{GraphSolution, WaitCycle};
use super::groups::needed;
use super::has_retired;
use super::needs::BlockedCall;
use crate::CallPaths;
use crate::words::{self, agree, capitalised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerdictKind {
    Aborted,
    Deadlock,
    SuspectedDeadlock,
    /// Ranks wait for one that has reached `MPI_Finalize`.
    Abandoned,
    /// Ranks wait for one that is outside MPI: dead, or still computing.
    HeldUp,
}

impl VerdictKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aborted => "aborted",
            Self::Deadlock => "deadlock",
            Self::SuspectedDeadlock => "suspected_deadlock",
            Self::Abandoned => "abandoned",
            Self::HeldUp => "held_up",
        }
    }
}

pub struct HangVerdict {
    pub kind: VerdictKind,
    /// The ranks to look at.
    pub ranks: Vec<WorldRank>,
    pub text: String,
}

pub(super) fn of(
    run: &Run,
    places: &CallPaths,
    blocked: &[BlockedCall],
    instances: &OpenCollectives,
    outcome: &GraphSolution,
) -> Vec<HangVerdict> {
    let mut verdicts = aborts(run, places);
    let is_aborted = !verdicts.is_empty();
    for certain in [true, false] {
        let cycles: Vec<_> = outcome.cycles.iter().filter(|cycle| cycle.is_certain == certain).collect();
        verdicts.extend((!cycles.is_empty()).then(|| deadlock(&cycles)));
    }
    let abandoned_calls = by_site(places, outcome.abandoned.iter().map(|&index| &blocked[index]));
    verdicts.extend(abandoned_calls.map(|calls| abandoned(run, places, &calls, instances)));
    for state in [RankState::Died, RankState::Lost, RankState::Running].into_iter().filter(|_| !is_aborted) {
        verdicts.extend(held_up(run, blocked, instances, state));
    }
    verdicts
}

fn by_site<'a>(
    places: &CallPaths,
    calls: impl Iterator<Item = &'a BlockedCall<'a>>,
) -> impl Iterator<Item = Vec<&'a BlockedCall<'a>>> {
    let mut sites = BTreeMap::<_, Vec<_>>::new();
    calls.for_each(|each| sites.entry(places.merged(each.call.site)).or_default().push(each));
    let mut sites: Vec<_> = sites.into_values().collect();
    sites.sort_by_key(|calls| calls[0].rank.rank);
    sites.into_iter()
}

fn callers(calls: &[&BlockedCall]) -> Vec<WorldRank> {
    calls.iter().map(|call| call.rank.rank).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A verdict for each place that called `MPI_Abort`. In MPICH 5 the call may return before the rank is killed.
fn aborts(run: &Run, places: &CallPaths) -> Vec<HangVerdict> {
    let is_abort = |site: &SiteId| run.sites[site.index()].spec().action == Action::Abort;
    let abort_sites: Vec<_> = (0..run.sites.len() as u32).map(SiteId).filter(is_abort).collect();
    let mut callers = BTreeMap::<_, BTreeSet<_>>::new();
    for rank in run.ranks.iter().filter(|rank| rank.state != RankState::Finalized) {
        let has_called = |site: &&SiteId| {
            rank.totals.sites.contains_key(site) || rank.open_calls.iter().any(|call| call.site == **site)
        };
        for &site in abort_sites.iter().filter(has_called) {
            callers.entry(places.merged(site)).or_default().insert(rank.rank);
        }
    }
    let verdict = |(site, ranks): (SiteId, BTreeSet<WorldRank>)| {
        let text = format!("{} called {}.", words::ranks(ranks.iter().copied()), places.path(site));
        HangVerdict { kind: VerdictKind::Aborted, ranks: Vec::from_iter(ranks), text: capitalised(&text) }
    };
    let mut verdicts: Vec<_> = callers.into_iter().map(verdict).collect();
    verdicts.sort_by_key(|verdict| verdict.ranks[0]);
    verdicts
}

fn deadlock(cycles: &[&WaitCycle]) -> HangVerdict {
    const STEPS_NAMED: usize = 6;
    let mut ranks: Vec<_> = cycles.iter().flat_map(|cycle| cycle.members.iter().copied()).collect();
    ranks.sort_unstable();
    let WaitCycle { round, members, is_certain } = cycles[0];
    let mut steps: Vec<_> = round.iter().chain(&round[..1]).map(WorldRank::to_string).collect();
    if steps.len() > STEPS_NAMED + 1 {
        steps.splice(STEPS_NAMED - 2..steps.len() - 2, ["...".into()]);
    }
    let how = match (cycles.len(), round.len(), members.len()) {
        (1, _, 1) => "waits for a message that no other rank can send".into(),
        (1, 1, _) => "wait for each other".into(),
        (1, ..) => format!("wait for each other in a cycle, {}", steps.join(" -> ")),
        (many, ..) => format!("wait for each other in {many} cycles, such as {}", steps.join(" -> ")),
    };
    let who = words::ranks(ranks.iter().copied());
    let (kind, text) = if *is_certain {
        (VerdictKind::Deadlock, format!("Deadlock: {who} {how}."))
    } else {
        let escape =
            "Only a rank that stops polling, or a thread that has made no MPI call yet, can end that";
        (VerdictKind::SuspectedDeadlock, format!("Possibly stuck: {who} {how}. {escape}."))
    };
    HangVerdict { kind, ranks, text }
}

fn abandoned(
    run: &Run,
    places: &CallPaths,
    calls: &[&BlockedCall],
    instances: &OpenCollectives,
) -> HangVerdict {
    let mut gone = needed(run, calls, instances);
    gone.retain(|&rank| run.rank(rank).is_some_and(|rank| has_retired(run, rank)));
    let ranks = callers(calls);
    let text = format!(
        "{} {} in {} for {}, which {} reached MPI_Finalize and will not answer.",
        words::ranks(ranks.iter().copied()),
        agree(ranks.len(), "waits", "wait"),
        places.path(calls[0].call.site),
        words::ranks(gone.iter().copied()),
        agree(gone.len(), "has", "have"),
    );
    HangVerdict { kind: VerdictKind::Abandoned, ranks, text: capitalised(&text) }
}

/// The ranks in `state` that are outside MPI while others wait for them.
fn held_up(
    run: &Run,
    blocked: &[BlockedCall],
    instances: &OpenCollectives,
    state: RankState,
) -> Option<HangVerdict> {
    let calls: Vec<_> = blocked.iter().filter(|call| call.is_settled || state == RankState::Died).collect();
    let absent = needed(run, &calls, instances).into_iter().filter_map(|rank| run.rank(rank));
    let absent: Vec<_> = absent.filter(|rank| rank.state == state && rank.open_calls.is_empty()).collect();
    let away = words::time(absent.iter().map(|rank| rank.last_seen - rank.ended).max()?);
    let ranks: Vec<_> = absent.iter().map(|rank| rank.rank).collect();
    let (who, them) = (words::ranks(ranks.iter().copied()), agree(ranks.len(), "it", "them"));
    let text = match state {
        RankState::Died => format!("{who} ended outside MPI while others waited for {them}."),
        RankState::Lost => format!("{who} had made no MPI call for {away}, while others waited for {them}."),
        _ => format!(
            "{who} {} made no MPI call for {away}, while others wait for {them}.",
            agree(ranks.len(), "has", "have")
        ),
    };
    Some(HangVerdict { kind: VerdictKind::HeldUp, ranks, text: capitalised(&text) })
}
