//! Findings about computation that keeps other ranks waiting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Action, MadeBy, Nanos, Rank, RmaKind, SiteId, WorldRank};
use rankscope_wait_states::{Activity, Delay, TimedCall, WaitPattern, WaitTotal};

use super::balance::REBALANCE;
use super::work_groups::{SERIAL, WorkGroup, worst};
use super::{CostScale, Finding, FindingKind};
use crate::code::Culprit;
use crate::words::{self, agree, percent, ratio};

/// From this share of indirect waiting on, the chain is worth naming.
const CHAINED: f64 = 0.25;
/// An imbalance is steady if the ranks' whole times explain this share of its cost, and stalls if a few steps do.
const EXPLAINED: f64 = 0.6;
/// A stall is this many times as long as the next delay, at a site with at least so many calls for each stall.
const OUTSTANDING: i64 = 4;
/// From this share of the waits on, a pattern is what the finding is about.
const TYPICAL: f64 = 0.3;
/// A simulation times each burst of computation on the real machine, whose caches make that vary by up to this much.
const MEASURING_SCATTER: Nanos = Nanos(50_000);

const UNCHAIN: &str =
    "Send as soon as the data is ready, and post non-blocking calls to all neighbours at once.";

/// The part of a group that a finding names.
struct NamedDelays<'a> {
    scale: &'a CostScale<'a>,
    group: &'a WorkGroup<'a>,
    ranks: Vec<WorldRank>,
    site: SiteId,
    /// The sum of those ranks' rows in the table of delays, and the indirect part of it.
    cost: Nanos,
    indirect: Nanos,
    waits: Vec<&'a WaitTotal>,
    culprit: Option<Culprit>,
}

pub(super) fn of(scale: &CostScale, group: &WorkGroup) -> Option<Finding> {
    scale.matters(group.cost()).then_some(())?;
    let mut times = group.times.clone();
    group.waits.iter().for_each(|wait| _ = times.entry(wait.rank).or_default());
    let longest = times.values().copied().max().unwrap_or_default();
    let is_steady = ratio(times.values().map(|&time| longest - time).sum(), group.cost()) >= EXPLAINED;
    let stalls = stalls(scale, group);
    let named = match &stalls[..] {
        [] if is_steady => NamedDelays::heaviest(scale, group),
        [] => NamedDelays::of(scale, group, 0.05, |_| true),
        _ => NamedDelays::of(scale, group, 0.0, |rank| stalls.iter().any(|(_, call)| call.rank == rank)),
    }?;
    let time_of =
        |index: usize| group.times.get(&scale.analysis.run.ranks[index].rank).copied().unwrap_or_default();
    let on_path = scale.on_path(
        |activity| matches!(activity, Activity::ComputingBefore(site) if group.sites.contains(&site)),
    );
    let saving = scale.mean(group.cost()).min(on_path).min(scale.spare(time_of));

    let finding = named.late_progress(saving).or_else(|| named.lock_contention(saving)).or_else(|| {
        match &stalls[..] {
            [] if is_steady => Some(named.steady(&times, saving)),
            [] => named.moving(saving),
            // Unlike work that is shared out, a stall can go altogether.
            _ => Some(named.stall(&stalls, stalls.iter().map(|&(time, _)| time).sum::<Nanos>().min(on_path))),
        }
    })?;
    let is_sampled = scale.analysis.code.as_ref().is_some_and(|code| code.missing.is_none());
    let doubt = if is_sampled && named.culprit.is_none() {
        " There are too few samples to name the function."
    } else {
        ""
    };
    Some(Finding {
        observation: finding.observation + doubt,
        worst: worst(&named.waits),
        site: Some(named.site),
        ranks: named.ranks,
        culprit: named.culprit,
        ..finding
    })
}

/// The few late calls that have caused most of the cost, if there are such, each with its extra computing.
fn stalls(scale: &CostScale, group: &WorkGroup) -> Vec<(Nanos, TimedCall)> {
    let mut largest: Vec<_> = group.late.iter().flat_map(|work| &work.largest).copied().collect();
    largest.sort_unstable_by_key(|&instance| Reverse(instance));
    let time = |index: usize| largest.get(index).map_or(0, |(time, _)| time.0);
    let count =
        (1..=largest.len().min(3)).rfind(|&count| time(count - 1) / OUTSTANDING > time(count)).unwrap_or(0);
    largest.truncate(count);
    let calls = |rank: &Rank| {
        let here = rank
            .totals
            .sites
            .iter()
            .filter(|&(&site, _)| scale.analysis.places.merged(site) == group.delays[0].activity.site());
        here.fold(0, |sum: u64, (_, calls)| sum.saturating_add(calls.count))
    };
    let is_rare = scale
        .analysis
        .run
        .rank(group.delays[0].rank)
        .is_some_and(|rank| calls(rank) > (OUTSTANDING as usize * count) as u64);
    let others = scale.analysis.run.ranks.len() as f64 - 1.0;
    if is_rare && others * ratio(largest.iter().map(|&(time, _)| time).sum(), group.cost()) >= EXPLAINED {
        largest
    } else {
        Vec::new()
    }
}

impl<'a> NamedDelays<'a> {
    /// Names the ranks that are `wanted` and have this share of the costliest one's cost.
    fn of(
        scale: &'a CostScale<'a>,
        group: &'a WorkGroup<'a>,
        share: f64,
        wanted: impl Fn(WorldRank) -> bool,
    ) -> Option<Self> {
        const SLIGHT_SITE: f64 = 0.1;
        let (mut by_rank, mut by_site) = (BTreeMap::<_, Nanos>::new(), BTreeMap::<_, Nanos>::new());
        group
            .delays
            .iter()
            .filter(|delay| wanted(delay.rank))
            .for_each(|delay| *by_rank.entry(delay.rank).or_default() += delay.cost());
        let costliest = *by_rank.values().max()?;
        by_rank.retain(|_, cost| ratio(*cost, costliest) >= share);
        let rows = || group.delays.iter().filter(|delay| by_rank.contains_key(&delay.rank));
        rows().for_each(|delay| *by_site.entry(delay.activity.site()).or_default() += delay.cost());
        let (&site, &most) = by_site.iter().max_by_key(|&(&site, &cost)| (cost, Reverse(site)))?;
        let rows = || rows().filter(|delay| ratio(by_site[&delay.activity.site()], most) >= SLIGHT_SITE);
        let (cost, indirect) = (rows().map(Delay::cost).sum(), rows().map(|delay| delay.long_term).sum());
        let ranks: Vec<_> = by_rank.keys().copied().collect();
        Some(Self {
            scale,
            group,
            site,
            cost,
            indirect,
            waits: group.waits_for(scale, &ranks),
            ranks,
            culprit: group.culprit(scale),
        })
    }

    /// Names the costliest ranks, and with them all that have as much of the work. Relieving only some would save nothing.
    fn heaviest(scale: &'a CostScale<'a>, group: &'a WorkGroup<'a>) -> Option<Self> {
        const AS_MUCH: f64 = 0.98;
        let mut ranks = BTreeSet::from_iter(Self::of(scale, group, 1.0 / 3.0, |_| true)?.ranks);
        let most = ranks.iter().filter_map(|rank| group.times.get(rank)).max().copied().unwrap_or_default();
        ranks.extend(
            group.times.iter().filter(|&(_, &time)| ratio(time, most) >= AS_MUCH).map(|(&rank, _)| rank),
        );
        Self::of(scale, group, 0.0, |rank| ranks.contains(&rank))
            .map(|named| Self { ranks: ranks.into_iter().collect(), ..named })
    }

    fn who(&self) -> String {
        words::ranks(self.ranks.iter().copied())
    }

    fn agree<T>(&self, one: T, many: T) -> T {
        agree(self.ranks.len(), one, many)
    }

    fn path(&self, site: SiteId) -> String {
        self.scale.analysis.places.path(site).to_string()
    }

    /// ` in `radiate` (physics.c:88)`, or nothing.
    fn within(&self) -> String {
        self.culprit.as_ref().map(|culprit| format!(" in {culprit}")).unwrap_or_default()
    }

    /// The waits of one pattern, if they are many of all.
    fn typical(&self, pattern: WaitPattern) -> Option<Vec<&'a WaitTotal>> {
        let some: Vec<_> = self.waits.iter().copied().filter(|wait| wait.pattern == pattern).collect();
        (ratio(time(&some), time(&self.waits)) >= TYPICAL).then_some(some)
    }

    /// The site that has more than half of these waits, if one has.
    fn main_site(&self, waits: &[&WaitTotal]) -> Option<SiteId> {
        let mut by_site = BTreeMap::<_, Nanos>::new();
        waits.iter().for_each(|wait| {
            *by_site.entry(self.scale.analysis.places.merged(wait.site)).or_default() += wait.time
        });
        by_site.into_iter().find(|&(_, part)| ratio(part, time(waits)) > 0.5).map(|(site, _)| site)
    }

    /// The end of a sentence.
    fn consequence(&self) -> String {
        let (price, share) = (self.scale.cost(self.cost), ratio(self.indirect, self.cost));
        match self.main_site(&self.waits).filter(|&other| other != self.site) {
            _ if share >= CHAINED => format!(
                "which starts a chain of {price} of waiting: {} of it is for ranks that were themselves kept waiting",
                percent(share)
            ),
            Some(other) => format!("which costs {price} of waiting, most of it in {}", self.path(other)),
            None => format!("which costs {price} of waiting"),
        }
    }

    fn is_chain(&self) -> bool {
        ratio(self.indirect, self.cost) >= CHAINED
    }

    fn steady(&self, times: &BTreeMap<WorldRank, Nanos>, saving: Nanos) -> Finding {
        let mean = |is_named: bool| {
            let some: Vec<_> =
                times.iter().filter(|(rank, _)| self.ranks.binary_search(rank).is_ok() == is_named).collect();
            some.iter().map(|&(_, &time)| time).sum::<Nanos>().divided(some.len())
        };
        let (own, usual, who, path, consequence) =
            (mean(true), mean(false), self.who(), self.path(self.site), self.consequence());
        let text = if let Some(culprit) = &self.culprit {
            let (more, spend, late) = (
                words::time((own - usual).times(culprit.share)),
                self.agree("spends", "each spend"),
                self.agree("it", "them"),
            );
            let place = if self.group.overlap() < SERIAL {
                format!("in {culprit} while the others wait")
            } else {
                format!("more in {culprit}")
            };
            format!("{who} {spend} {more} {place}, {consequence}. That work makes {late} late for {path}.")
        } else {
            let how_long = match ratio(own - usual, usual) {
                _ if usual <= Nanos::ZERO => format!("for {}{}", words::time(own), self.agree("", " each")),
                excess @ ..1.0 => format!("{} longer than the others", percent(excess)),
                _ => format!("for {}, against {} on the others,", words::time(own), words::time(usual)),
            };
            format!("{who} {} {how_long} before {path}, {consequence}.", self.agree("computes", "compute"))
        };
        let (kind, advice) = match self.is_chain() {
            true => (
                FindingKind::WaitingChain,
                "Spread that work more evenly, or break the chain: send earlier, in pieces, or with non-blocking calls.",
            ),
            false if self.group.overlap() < SERIAL => {
                (FindingKind::Imbalance, "Spread that work more evenly, or give the others work meanwhile.")
            }
            false => (FindingKind::Imbalance, REBALANCE),
        };
        Finding::new(kind, &text, advice, self.cost, saving)
    }

    /// No rank has more work overall.
    fn moving(&self, saving: Nanos) -> Option<Finding> {
        let overlap = self.group.overlap();
        let (who, within, path, consequence) =
            (self.who(), self.within(), self.path(self.site), self.consequence());
        if self.is_chain() && overlap < 0.5
            || overlap < SERIAL && self.typical(WaitPattern::LateSender).is_some()
        {
            let text = format!(
                "{who} {}{within} before {path}, {consequence}.",
                self.agree("computes alone", "compute one after the other")
            );
            return Some(Finding::new(FindingKind::WaitingChain, &text, UNCHAIN, self.cost, saving));
        }
        // No two steps take quite the same time on any machine, so this must cost twice the usual.
        self.scale.matters(self.group.cost().divided(2)).then_some(())?;
        let waits = self.waits.iter().map(|wait| wait.count as usize).sum();
        if self.scale.analysis.run.made_by == MadeBy::Simulate
            && overlap > 0.5
            && time(&self.waits).divided(waits) < MEASURING_SCATTER
        {
            return None;
        }
        let late = self.agree("is often late", "take turns to be late");
        let cause = self
            .culprit
            .as_ref()
            .map(|culprit| format!(" The work that varies is in {culprit}."))
            .unwrap_or_default();
        let text = format!("{who} {late} for {path} with no more work overall, {consequence}.{cause}");
        let advice = match self.scale.analysis.run.made_by {
            MadeBy::Run if self.scale.analysis.code.is_none() => {
                "Even out each step, synchronise less often, or give each rank a core of its own."
            }
            _ => "Even out each step, or synchronise less often.",
        };
        Some(Finding::new(FindingKind::Imbalance, &text, advice, self.cost, saving))
    }

    fn stall(&self, stalls: &[(Nanos, TimedCall)], saving: Nanos) -> Finding {
        let ((longest, call), began) = (stalls[0], self.scale.analysis.run.span().0);
        let text = format!(
            "{} {} {}{} before {}, for {}{} from {} into the run, {}. The other steps are even.",
            self.who(),
            self.agree("stalls", "stall"),
            ["once", "twice", "three times"][stalls.len() - 1],
            self.within(),
            self.path(self.site),
            if stalls.len() > 1 { "up to " } else { "" },
            words::time(longest),
            words::time((call.enter - longest - began).max(Nanos::ZERO)),
            self.consequence(),
        );
        let advice = "If it recurs at the same step in another run, shorten what happens there. If not, it was the machine.";
        Finding::new(FindingKind::Stall, &text, advice, self.cost, saving)
    }

    fn lock_contention(&self, saving: Nanos) -> Option<Finding> {
        self.typical(WaitPattern::LockContention)?;
        let (who, compute, within) = (self.who(), self.agree("computes", "compute"), self.within());
        let text = format!(
            "{who} {compute}{within} with a window locked before {}, {}.",
            self.path(self.site),
            self.consequence()
        );
        let advice = "Move that work out of the epoch, or use a shared lock with atomic operations.";
        Some(Finding::new(FindingKind::LockContention, &text, advice, self.cost, saving))
    }

    /// `None` too if evening the work out saves far more, as when the target is the slowest rank anyway.
    fn late_progress(&self, evened: Nanos) -> Option<Finding> {
        let waits = self.typical(WaitPattern::LateProgress)?;
        let mut lost = BTreeMap::<_, Nanos>::new();
        waits.iter().for_each(|wait| *lost.entry(wait.rank).or_default() += wait.time);
        let of_fixed_work = self.scale.spare(|_| Nanos::ZERO).min(*lost.values().max()?);
        let saving = self.saving_with_counter(&lost, &waits).unwrap_or_default().max(of_fixed_work);
        (saving >= evened.divided(2)).then_some(())?;
        let origins: BTreeSet<_> = lost.keys().copied().collect();
        let text = format!(
            "{} {} for {}{} until {} {} MPI again: this MPI serves a window only from within its calls, and {} computing{}.",
            words::ranks(origins.iter().copied()),
            agree(origins.len(), "waits", "wait"),
            self.scale.cost(time(&waits)),
            self.main_site(&waits).map(|site| format!(" in {}", self.path(site))).unwrap_or_default(),
            self.who(),
            self.agree("enters", "enter"),
            self.agree("that target is", "those targets are"),
            self.within(),
        );
        let advice = "Make the window with MPI_Win_allocate, turn on the library's asynchronous progress, or let the target call MPI_Iprobe as it works.";
        Some(Finding::new(FindingKind::LateProgress, &text, advice, time(&waits), saving))
    }

    /// If the ranks wait to draw their next task from a shared counter, those that wait less will take more tasks.
    fn saving_with_counter(&self, lost: &BTreeMap<WorldRank, Nanos>, waits: &[&WaitTotal]) -> Option<Nanos> {
        let (run, profile) = (self.scale.analysis.run, &self.scale.analysis.profile);
        let draws = |rank: &Rank| {
            let fetches = rank.totals.sites.iter().filter(|(site, _)| {
                run.sites[site.index()].spec().action == Action::Rma(RmaKind::FetchAndOp)
            });
            fetches.map(|(_, calls)| calls.count as f64).sum::<f64>()
        };
        let (tasks, waited): (f64, f64) =
            (run.ranks.iter().map(draws).sum(), waits.iter().map(|wait| wait.count as f64).sum());
        (tasks >= waited / 2.0).then_some(())?;
        let rate = |rank: &Rank| {
            draws(rank)
                / (profile.duration - lost.get(&rank.rank).copied().unwrap_or_default()).seconds().max(1e-9)
        };
        Some(profile.duration - Nanos::from_seconds(tasks / run.ranks.iter().map(rate).sum::<f64>()))
    }
}

fn time(waits: &[&WaitTotal]) -> Nanos {
    waits.iter().map(|wait| wait.time).sum()
}
