//! Findings about the time that calls take of their own accord, rather than by waiting.

use std::collections::BTreeMap;

use rankscope_format::{Bytes, CallTotals, Category, Nanos, RmaSyncKind, SiteId, TrafficKind};
use rankscope_mpi_spec::{Action, Function};
use rankscope_wait_states::Activity;

use super::{CostScale, Finding, FindingKind};
use crate::words::{self, count, counted, percent};
use crate::{Analysis, CallPath, PathTotals, is_outside_span};

/// Up to this mean size, a message's cost is all latency.
const TINY: u64 = 512;
/// From this many calls on, their number is the problem.
const MANY: u64 = 1000;
/// A call that takes longer on average is doing more than paying latency.
const BRIEF: Nanos = Nanos(50_000);

/// One call path, over all ranks.
struct CallPathCost<'a> {
    site: SiteId,
    path: &'a CallPath,
    action: Action,
    category: Category,
    totals: CallTotals,
    failed_polls: CallTotals,
    /// Their time less their waits, as far as those are known.
    own: Nanos,
    /// The waiting that `own` causes on other ranks.
    caused: Nanos,
    /// The one-sided epochs that they closed, and how many of these had no access.
    epochs: (u64, u64),
}

impl CallPathCost<'_> {
    fn cost(&self) -> Nanos {
        self.own + self.caused
    }

    fn are_many_and_brief(&self) -> bool {
        self.totals.count >= MANY && self.own.0 / self.totals.count as i64 <= BRIEF.0
    }

    fn mean_size(&self) -> Bytes {
        Bytes(self.totals.bytes.0 / self.totals.count)
    }

    fn are_tiny_messages(&self) -> bool {
        let sends =
            matches!(self.action, Action::Send(_) | Action::Sendrecv) || self.totals.bytes > Bytes::ZERO;
        sends && self.category != Category::Io && self.are_many_and_brief() && self.mean_size().0 <= TINY
    }
}

pub(super) fn of(judge: &CostScale) -> Vec<Finding> {
    let mut rest = gather(judge);
    let mut findings = Vec::new();
    rest.retain(|calls| {
        let finding = polling(judge, calls).or_else(|| needless_sync(judge, calls));
        finding.map(|finding| findings.push(finding)).is_none()
    });
    for category in [Category::PointToPoint, Category::Collective, Category::OneSided] {
        findings.extend(tiny_messages(judge, &mut rest, category));
    }
    findings.extend(rest.iter().filter_map(|calls| costly(judge, calls)));
    findings
}

fn gather<'a>(judge: &'a CostScale) -> Vec<CallPathCost<'a>> {
    let places = &judge.analysis.places;
    let sites = judge.analysis.profile.sites.iter().filter(|site| !is_outside_span(&site.function));
    let mut all = BTreeMap::new();
    for totals in sites.flat_map(|site| &site.paths) {
        let path = places.path(totals.site);
        let &Function { action, category, .. } = Function::named(&path.function);
        let &PathTotals { site, totals, failed_polls } = totals;
        let (own, caused, epochs) = (totals.time, Nanos::ZERO, (0, 0));
        all.insert(
            site,
            CallPathCost { site, path, action, category, totals, failed_polls, own, caused, epochs },
        );
    }
    if let Some(trace) = &judge.analysis.trace {
        let mut update =
            |site, change: &dyn Fn(&mut CallPathCost)| _ = all.get_mut(&places.merged(site)).map(change);
        for wait in &trace.waits {
            update(wait.site, &|calls| calls.own -= wait.time);
        }
        for delay in trace.delays.iter().filter(|delay| matches!(delay.activity, Activity::Inside(_))) {
            update(delay.activity.site(), &|calls| calls.caused += delay.cost());
        }
        for used in &trace.epochs {
            update(used.site, &|calls| {
                calls.epochs = (calls.epochs.0 + used.epochs, calls.epochs.1 + used.empty)
            });
        }
    }
    all.into_values().collect()
}

fn finding(
    judge: &CostScale,
    kind: FindingKind,
    site: SiteId,
    cost: Nanos,
    text: String,
    advice: &'static str,
) -> Finding {
    let Analysis { run, places, .. } = judge.analysis;
    let callers =
        run.ranks.iter().filter(|rank| rank.totals.sites.keys().any(|&each| places.merged(each) == site));
    Finding {
        kind,
        observation: text,
        advice,
        cost,
        ranks: callers.map(|rank| rank.rank).collect(),
        site,
        worst: None,
        saving: None,
        charges: Vec::new(),
    }
}

fn polling(
    judge: &CostScale,
    &CallPathCost { site, path, failed_polls, totals, .. }: &CallPathCost,
) -> Option<Finding> {
    let CallTotals { count: polls, time, .. } = failed_polls;
    (polls >= MANY && judge.matters(time)).then(|| {
        let text = format!(
            "{path} found nothing in {} of {} polls, which took {}.",
            count(polls),
            count(totals.count),
            judge.cost(time)
        );
        finding(
            judge,
            FindingKind::Polling,
            site,
            time,
            text,
            "Do more work between polls, or block in MPI_Wait or MPI_Probe.",
        )
    })
}

fn needless_sync(judge: &CostScale, calls: &CallPathCost) -> Option<Finding> {
    let &CallPathCost { site, path, epochs: (epochs, empty), .. } = calls;
    let share = empty as f64 / epochs.max(1) as f64;
    let wasted = Nanos::from_seconds(calls.cost().seconds() * share);
    if judge.matters(wasted) {
        let text = format!(
            "{path} closed {} with no access in {}, {} of its epochs, which took {}.",
            counted(empty, "epoch"),
            words::agree(empty as usize, "it", "them"),
            percent(share),
            judge.cost(wasted),
        );
        let advice = "Drop that synchronisation, or limit it to the ranks that exchange data.";
        let charges = vec![(calls.site, share)];
        return Some(Finding {
            charges,
            ..finding(judge, FindingKind::NeedlessSync, site, wasted, text, advice)
        });
    }
    let completes = matches!(
        calls.action,
        Action::Fence | Action::Sync(RmaSyncKind::Flush | RmaSyncKind::FlushLocal | RmaSyncKind::Unlock)
    );
    let accesses = messages(judge, TrafficKind::Rma);
    let one_by_one = completes && calls.are_many_and_brief() && calls.totals.count >= accesses / 2;
    (one_by_one && judge.matters(calls.cost())).then(|| {
        let text = format!(
            "{path} synchronised {} times for the run's {}, which took {}.",
            count(calls.totals.count),
            counted(accesses, "one-sided operation"),
            judge.cost(calls.cost()),
        );
        let (charges, advice) = (vec![(calls.site, 1.0)], "Issue many operations, then synchronise once.");
        Finding { charges, ..finding(judge, FindingKind::NeedlessSync, site, calls.cost(), text, advice) }
    })
}

fn messages(judge: &CostScale, kind: TrafficKind) -> u64 {
    let bins = judge.analysis.profile.sizes.iter().filter(|((of, _), _)| *of == kind);
    bins.fold(0, |sum, (_, totals)| sum.saturating_add(totals.count))
}

/// One finding for a category's tiny messages, named after the site that sends the most. It takes the
/// sites that it accounts for out of `rest`.
fn tiny_messages(judge: &CostScale, rest: &mut Vec<CallPathCost>, category: Category) -> Option<Finding> {
    let is_sender = |calls: &CallPathCost| calls.category == category && calls.are_tiny_messages();
    let mut sent = CallTotals::default();
    rest.iter().filter(|calls| is_sender(calls)).for_each(|calls| sent += calls.totals);
    let top = rest.iter().filter(|calls| is_sender(calls)).max_by_key(|calls| calls.totals.count)?;
    // Where most messages are tiny, so are most of those that the receives and waits handle.
    let dominate = category == Category::PointToPoint && sent.count >= messages(judge, TrafficKind::P2p) / 2;
    let is_part = |calls: &CallPathCost| {
        let handles =
            calls.category == category && calls.totals.bytes == Bytes::ZERO && calls.are_many_and_brief();
        is_sender(calls) || dominate && handles
    };
    let cost: Nanos = rest.iter().filter(|calls| is_part(calls)).map(CallPathCost::cost).sum();
    if !judge.matters(cost) {
        return None;
    }
    let (noun, advice) = match category {
        Category::Collective => {
            ("collective calls", "Combine several values in one call, or make it less often.")
        }
        Category::OneSided => ("one-sided operations", "Move the data in fewer, larger operations."),
        _ => ("messages", "Pack them into fewer, larger messages."),
    };
    let which = if top.totals.count == sent.count { "all".into() } else { count(top.totals.count) };
    let text = format!(
        "{} tiny {noun}, of {} on average, took {}; {which} came from {}.",
        count(sent.count),
        words::size(Bytes(sent.bytes.0 / sent.count.max(1))),
        judge.cost(cost),
        top.path,
    );
    let charges = rest.iter().filter(|calls| is_part(calls)).map(|calls| (calls.site, 1.0)).collect();
    let found =
        Finding { charges, ..finding(judge, FindingKind::TinyMessages, top.site, cost, text, advice) };
    rest.retain(|calls| !is_part(calls));
    Some(found)
}

/// Communication has its price, so it must cost twice the usual threshold to be named. Without the
/// timelines only what imbalance cannot explain is known not to be waiting.
fn costly(judge: &CostScale, calls: &CallPathCost) -> Option<Finding> {
    let profile = &judge.analysis.profile;
    let least = profile.ranks.iter().map(|rank| rank.mpi).min()?;
    let is_traced = judge.trace().is_some();
    let cost = if is_traced {
        calls.cost()
    } else {
        calls.own.min(Nanos(least.0.saturating_mul(profile.ranks.len() as i64)))
    };
    if !judge.matters(Nanos(cost.0 / 2)) {
        return None;
    }
    let advice = match calls.category {
        _ if !is_traced => "A report on the timeline tells how much of that is waiting.",
        Category::Io => "Use collective calls on larger blocks, and check the file's striping.",
        Category::Management | Category::Query => "Do that once, and keep the result.",
        _ if calls.action == Action::NewWindow => "Make windows once, and keep them.",
        _ if calls.are_many_and_brief() => "Make fewer such calls.",
        _ => "Move less data, overlap it with computation, or check that each rank has a core of its own.",
    };
    let size = (calls.mean_size() > Bytes::ZERO).then(|| format!(" of {}", words::size(calls.mean_size())));
    let made = format!("{}{}", counted(calls.totals.count, "call"), size.unwrap_or_default());
    let (path, price) = (calls.path, judge.cost(cost));
    let text = if is_traced && words::ratio(calls.caused, cost) >= 0.01 {
        let [own, caused] = [calls.own, calls.caused].map(words::time);
        format!(
            "{path} costs {price}: {own} of its own in {made}, and {caused} that it keeps others waiting."
        )
    } else {
        format!("{path} costs {price} in {made}.")
    };
    Some(Finding {
        charges: vec![(calls.site, 1.0)],
        ..finding(judge, FindingKind::CostlyCalls, calls.site, cost, text, advice)
    })
}
