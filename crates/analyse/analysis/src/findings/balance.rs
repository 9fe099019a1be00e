//! Imbalance as the ranks' totals show it, and the slow hosts that may be behind it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Action, Function, Nanos, Run, SiteId, ThreadState, WorldRank};

use super::{CostScale, Finding, FindingKind};
use crate::code::{Culprit, StackContrast};
use crate::words::{self, agree, percent, ratio};
use crate::{Analysis, is_outside_span};

/// Hosts that take less than this much longer than the fastest are not slower.
const NOTICEABLY_LONGER: f64 = 0.1;
/// How many of the heavy ranks, and of the others, have their samples compared.
const COMPARED: usize = 8;

pub(super) const REBALANCE: &str = "Spread that work more evenly, or check for a slow core.";
const SPARE_HOSTS: &str = "Give the ranks on slower hosts less work, or leave those hosts out.";

/// Adds to the findings about delays what they have missed.
pub(super) fn complete(scale: &CostScale, mut findings: Vec<Finding>) -> Vec<Finding> {
    // Imbalance may also be spread thinly over many sites.
    if findings.is_empty() || scale.trace().is_none() {
        let traced: Nanos = findings.iter().map(|finding| finding.cost).sum();
        if let Some(overall) = from_totals(scale).filter(|overall| overall.cost > traced + traced) {
            findings = vec![overall];
        }
    }
    for finding in
        findings.iter_mut().filter(|it| matches!(it.kind, FindingKind::Imbalance | FindingKind::WaitingChain))
    {
        if let Some(sentence) = slow_hosts(scale.analysis.run, finding) {
            (finding.observation, finding.advice) =
                (format!("{} {sentence}", finding.observation), SPARE_HOSTS.into());
        }
    }
    findings
}

/// The sentence for a finding of a prediction whose ranks are on slower hosts than other ranks.
fn slow_hosts(run: &Run, finding: &Finding) -> Option<String> {
    let slowdowns = &run.network.as_ref()?.slowdowns;
    let fastest = run.ranks.iter().map(|rank| slowdowns.of(rank.rank)).reduce(f64::min)?;
    let factors = finding.ranks.iter().map(|&rank| slowdowns.of(rank) / fastest);
    let (least, most) = (factors.clone().reduce(f64::min)?, factors.reduce(f64::max)?);
    if least < 1.0 + NOTICEABLY_LONGER {
        return None;
    }
    let hosts: BTreeSet<_> = finding.ranks.iter().filter_map(|&rank| Some(run.rank(rank)?.host)).collect();
    let subject = match hosts.len() {
        1 => format!("The host {} has", run.hosts[*hosts.first()?]),
        count => format!("Their {count} hosts have"),
    };
    let bound = if most > least { "at most " } else { "" };
    Some(format!("{subject} {bound}{} of the speed of the fastest in use.", percent(1.0 / least)))
}

fn from_totals(scale: &CostScale) -> Option<Finding> {
    let Analysis { run, profile, places, efficiency, code, .. } = scale.analysis;
    efficiency.as_ref()?;
    // Sleep and the lack of a core have findings of their own.
    let running = |index: usize| {
        let times = code.as_ref().and_then(|code| Some(code.ranks[index].as_ref()?.times));
        let share = times
            .filter(|times| times.working() > Nanos::ZERO)
            .map_or(1.0, |times| ratio(times[ThreadState::Running], times.working()));
        profile.ranks[index].computation.times(share)
    };
    let (all, longest) = (0..profile.ranks.len(), (0..profile.ranks.len()).map(running).max()?);
    let longest_in_all = profile.ranks.iter().map(|rank| rank.computation).max()?;
    let lacking =
        |index: usize| (longest - running(index)).min(longest_in_all - profile.ranks[index].computation);
    let cost: Nanos = all.clone().map(lacking).sum();
    let (heavy, light): (Vec<_>, Vec<_>) =
        all.partition(|&index| ratio(longest - running(index), scale.mean(cost)) <= 0.25);
    // With timelines, this is imbalance that no one place has. Any machine makes some of that.
    (scale.matters(cost.divided(1 + usize::from(scale.trace().is_some()))) && !light.is_empty())
        .then_some(())?;

    let [own, usual] = [&heavy, &light]
        .map(|some| words::time(some.iter().map(|&index| running(index)).sum::<Nanos>().divided(some.len())));
    let ranks: Vec<WorldRank> = heavy.iter().map(|&index| run.ranks[index].rank).collect();
    let (site, culprit) =
        (making_up(scale.analysis, &heavy, &light)?, culprit(scale.analysis, &heavy, &light));
    let text = format!(
        "{} {} for {own}, against {usual} on the others, who lose {}, above all in {}.{}",
        words::ranks(ranks.iter().copied()),
        agree(heavy.len(), "computes", "compute"),
        scale.cost(cost),
        places.path(site),
        culprit.as_ref().map(|culprit| format!(" The extra work is in {culprit}.")).unwrap_or_default(),
    );
    Some(Finding {
        ranks,
        site: Some(site),
        culprit,
        ..Finding::new(FindingKind::Imbalance, &text, REBALANCE, cost, scale.mean(cost))
    })
}

/// The site at which the `light` ranks make up the difference. Ranks are given by their indices.
fn making_up(Analysis { run, places, .. }: &Analysis, heavy: &[usize], light: &[usize]) -> Option<SiteId> {
    let mut surplus = BTreeMap::<_, Nanos>::new();
    for (some, sign) in [(heavy, -1.0), (light, 1.0)] {
        for (&site, totals) in some.iter().flat_map(|&index| &run.ranks[index].totals.sites) {
            let function = &places.path(site).function;
            if Function::named(function).action == Action::Finalize || !is_outside_span(function) {
                *surplus.entry(places.merged(site)).or_default() +=
                    totals.time.times(sign / some.len() as f64);
            }
        }
    }
    surplus.into_iter().min_by_key(|&(_, time)| Reverse(time)).map(|(site, _)| site)
}

fn culprit(Analysis { run, code, .. }: &Analysis, heavy: &[usize], light: &[usize]) -> Option<Culprit> {
    let (code, mut stacks) = (code.as_ref()?, BTreeMap::<_, [Nanos; 2]>::new());
    for (side, some) in [heavy, light].into_iter().enumerate() {
        let compared: Vec<_> = some.iter().step_by(some.len().div_ceil(COMPARED)).collect();
        for sample in compared
            .iter()
            .filter_map(|&&index| run.samples(&run.ranks[index]).ok())
            .flat_map(|all| all.samples)
        {
            stacks.entry(sample.stack).or_default()[side] +=
                sample.times()[ThreadState::Running].divided(compared.len());
        }
    }
    code.culprit(stacks.into_iter().map(|(stack, [time, usual])| StackContrast { stack, time, usual }))
}
