//! Findings about computation that keeps other ranks waiting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Action, Function, Nanos, Run, SiteId, WorldRank};
use rankscope_wait_states::{Activity, Delay, WaitAnalysis, WaitPattern, WaitTotal};

use super::{CostScale, Finding, FindingKind, WorstInstance};
use crate::words::{self, agree, capitalised, percent, ratio};
use crate::{Analysis, RankTime, causes, is_outside_span};

/// Ranks that take less than this much longer than the rest do not have more work.
const NOTICEABLY_LONGER: f64 = 0.1;
/// From this share of indirect waiting on, the chain is worth naming.
const CHAINED: f64 = 0.25;

const REBALANCE: &str = "Spread that work more evenly, or check for a slow or shared core.";
const SPARE_HOSTS: &str = "Give the ranks on slower hosts less work, or leave those hosts out.";
const UNCHAIN: &str =
    "Send as soon as the data is ready, and post non-blocking calls to all neighbours at once.";

pub(super) fn of(judge: &CostScale) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(trace) = &judge.analysis.trace {
        let mut by_site = BTreeMap::<SiteId, BTreeMap<WorldRank, Delay>>::new();
        for delay in causes::delays(&judge.analysis.places, trace) {
            if let Activity::ComputingBefore(site) = delay.activity {
                by_site.entry(site).or_default().insert(delay.rank, delay);
            }
        }
        findings.extend(by_site.iter().filter_map(|(&site, delays)| at_site(judge, trace, site, delays)));
    }
    // Imbalance may also be spread thinly over many sites.
    if findings.is_empty() || judge.trace().is_none() {
        let overall = from_totals(judge);
        let traced: Nanos = findings.iter().map(|finding| finding.cost).sum();
        if let Some(overall) = overall.filter(|overall| overall.cost > traced + traced) {
            findings = vec![overall];
        }
    }
    for finding in &mut findings {
        if let Some(sentence) = slow_hosts(judge.analysis.run, finding) {
            (finding.observation, finding.advice) =
                (format!("{} {sentence}", finding.observation), SPARE_HOSTS);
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
    if least < 1.0 + NOTICEABLY_LONGER || finding.kind == FindingKind::LockContention {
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

fn at_site(
    judge: &CostScale,
    trace: &WaitAnalysis,
    site: SiteId,
    delays: &BTreeMap<WorldRank, Delay>,
) -> Option<Finding> {
    let cost: Nanos = delays.values().map(Delay::cost).sum();
    if !judge.matters(cost) {
        return None;
    }
    let places = &judge.analysis.places;
    let costliest = delays.values().map(Delay::cost).max()?;
    let culprits: Vec<_> =
        delays.values().filter(|delay| ratio(delay.cost(), costliest) >= 1.0 / 3.0).collect();
    let ranks: Vec<_> = culprits.iter().map(|delay| delay.rank).collect();
    let caused = caused_waits(judge, trace, site, &ranks);
    let (who, path, price) = (words::ranks(ranks.iter().copied()), places.path(site), judge.cost(cost));
    let (compute, each) = agree(ranks.len(), ("computes", ""), ("compute", " each"));

    let time: Nanos = culprits.iter().map(|delay| delay.time).sum();
    let usual: Nanos = culprits.iter().filter_map(|delay| delay.others_time).sum();
    let excess = ratio(time - usual, usual);
    let is_heavier = usual <= Nanos::ZERO || excess >= NOTICEABLY_LONGER;
    let mean = |sum: Nanos| words::time(Nanos(sum.0 / culprits.len() as i64));
    let how_long = match excess {
        _ if usual <= Nanos::ZERO || !is_heavier => format!("for {}{each}", mean(time)),
        ..1.0 => format!("{} longer than the others", percent(excess)),
        _ => format!("for {}, against {} on the others,", mean(time), mean(usual)),
    };
    let waiting = match most_costly_site(judge, &caused).filter(|&other| other != site) {
        Some(other) => format!("{price} of waiting, most of it in {}", places.path(other)),
        None => format!("{price} of waiting"),
    };
    let indirect: Nanos = delays.values().map(|delay| delay.long_term).sum();
    let locked: Nanos =
        caused.iter().filter(|wait| wait.pattern == WaitPattern::LockContention).map(|wait| wait.time).sum();

    let (kind, observation, advice) = if ratio(locked, caused.iter().map(|wait| wait.time).sum()) > 0.5 {
        let text = format!("{who} {compute} with a window locked before {path}, which costs {waiting}.");
        (
            FindingKind::LockContention,
            text,
            "Move that work out of the epoch, or use a shared lock with atomic operations.",
        )
    } else if ratio(indirect, cost) >= CHAINED {
        let passed_on = percent(ratio(indirect, cost));
        let text = format!(
            "{who} {compute} {how_long} before {path}, which starts a chain of {price} of waiting: \
             {passed_on} of it is for ranks that were themselves kept waiting."
        );
        let advice =
            "Shorten that work, or break the chain: send earlier, in pieces, or with non-blocking calls.";
        (FindingKind::WaitingChain, text, if is_heavier { advice } else { UNCHAIN })
    } else if is_heavier {
        (
            FindingKind::Imbalance,
            format!("{who} {compute} {how_long} before {path}, which costs {waiting}."),
            REBALANCE,
        )
    } else {
        let late = agree(ranks.len(), "is often late", "take turns to be late");
        let text = format!("{who} {late} for {path} with no more work overall, which costs {waiting}.");
        (
            FindingKind::Imbalance,
            text,
            "Even out each step, synchronise less often, or give each rank a core of its own.",
        )
    };
    let worst = caused.iter().max_by_key(|wait| wait.worst);
    let worst = worst.map(|wait| WorstInstance { rank: wait.rank, at: wait.worst_at, length: wait.worst });
    Some(Finding {
        kind,
        observation: capitalised(&observation),
        advice,
        cost,
        ranks,
        site,
        worst,
        saving: None,
        charges: Vec::new(),
    })
}

/// The waits for these ranks' calls at `site`. The late call may also be a later one, and then all
/// waits for these ranks must do.
fn caused_waits<'a>(
    judge: &CostScale,
    trace: &'a WaitAnalysis,
    site: SiteId,
    ranks: &[WorldRank],
) -> Vec<&'a WaitTotal> {
    let for_ranks = trace
        .waits
        .iter()
        .filter(|wait| wait.cause.is_some_and(|(rank, _)| ranks.binary_search(&rank).is_ok()));
    let (here, elsewhere): (Vec<_>, Vec<_>) = for_ranks
        .partition(|wait| wait.cause.is_some_and(|(_, cause)| judge.analysis.places.merged(cause) == site));
    if here.is_empty() { elsewhere } else { here }
}

/// The site that has more than half of the waiting, if one has.
fn most_costly_site(judge: &CostScale, waits: &[&WaitTotal]) -> Option<SiteId> {
    let mut by_site = BTreeMap::<_, Nanos>::new();
    waits
        .iter()
        .for_each(|wait| *by_site.entry(judge.analysis.places.merged(wait.site)).or_default() += wait.time);
    let all = by_site.values().copied().sum();
    by_site.into_iter().find(|&(_, time)| ratio(time, all) > 0.5).map(|(site, _)| site)
}

/// What perfect balance would save, and the site at which the other ranks make up the difference.
fn from_totals(judge: &CostScale) -> Option<Finding> {
    let Analysis { run, profile, places, efficiency, .. } = judge.analysis;
    efficiency.as_ref()?;
    let longest = profile.ranks.iter().map(|rank| rank.computation).max()?;
    let cost: Nanos = profile.ranks.iter().map(|rank| longest - rank.computation).sum();
    let mean_gap = Nanos(cost.0 / profile.ranks.len() as i64);
    let (heavy, light): (Vec<&RankTime>, Vec<_>) =
        profile.ranks.iter().partition(|rank| ratio(longest - rank.computation, mean_gap) <= 0.25);
    if !judge.matters(cost) || light.is_empty() {
        return None;
    }
    let mean = |ranks: &[&RankTime]| {
        Nanos(ranks.iter().map(|rank| rank.computation).sum::<Nanos>().0 / ranks.len() as i64)
    };
    let heavy_ranks: BTreeSet<_> = heavy.iter().map(|rank| rank.rank).collect();
    let mut surplus = BTreeMap::<_, f64>::new();
    for rank in &run.ranks {
        let weight = if heavy_ranks.contains(&rank.rank) {
            -1.0 / heavy.len() as f64
        } else {
            1.0 / light.len() as f64
        };
        for (&site, totals) in &rank.totals.sites {
            let function = &places.path(site).function;
            if Function::named(function).action == Action::Finalize || !is_outside_span(function) {
                *surplus.entry(places.merged(site)).or_default() += weight * totals.time.seconds();
            }
        }
    }
    let (site, _) = surplus.into_iter().min_by_key(|&(_, seconds)| Reverse(Nanos::from_seconds(seconds)))?;
    let observation = format!(
        "{} {} for {}, against {} on the others, who lose {}, above all in {}.",
        words::ranks(heavy_ranks.iter().copied()),
        agree(heavy.len(), "computes", "compute"),
        words::time(mean(&heavy)),
        words::time(mean(&light)),
        judge.cost(cost),
        places.path(site),
    );
    let (observation, ranks) = (capitalised(&observation), heavy_ranks.into_iter().collect());
    Some(Finding {
        kind: FindingKind::Imbalance,
        observation,
        advice: REBALANCE,
        cost,
        ranks,
        site,
        worst: None,
        saving: None,
        charges: Vec::new(),
    })
}
