//! Findings about the time that calls take of their own accord, rather than by waiting.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{
    Bytes, CallTotals, Category, Nanos, Property, RmaSyncKind, SiteId, TrafficKind, WorldRank,
};
use rankscope_mpi_spec::{Action, Function};
use rankscope_wait_states::Activity;

use super::{CostScale, Finding, FindingKind};
use crate::words::{self, count, counted, percent, ratio};
use crate::{Analysis, CallPath, PathTotals, is_outside_span};

/// Up to this mean size, a message's cost is all latency.
const TINY: u64 = 512;
/// Up to this one, less data would not help either.
const SMALL: u64 = 4096;
/// From this many calls on, their number is the problem.
const MANY: u64 = 1000;
/// A call that takes longer on average is doing more than paying latency.
const BRIEF: Nanos = Nanos(50_000);

/// One call path over all ranks, or those paths to one place that do not matter alone.
struct CallPathCost<'a> {
    /// Merged ones. The first has the `path`.
    sites: Vec<SiteId>,
    path: &'a CallPath,
    function: &'static Function,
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
        let sends = matches!(self.function.action, Action::Send(_) | Action::Sendrecv)
            || self.totals.bytes > Bytes::ZERO;
        sends
            && self.function.category != Category::Io
            && self.are_many_and_brief()
            && self.mean_size().0 <= TINY
    }

    fn absorb(&mut self, other: Self) {
        self.sites.extend(other.sites);
        self.totals += other.totals;
        self.failed_polls += other.failed_polls;
        (self.own, self.caused) = (self.own + other.own, self.caused + other.caused);
        self.epochs = (self.epochs.0 + other.epochs.0, self.epochs.1 + other.epochs.1);
    }
}

/// Where ranks `share_cores`, a call takes long because its partner has none, whatever it moves.
pub(super) fn of(scale: &CostScale, share_cores: bool) -> Vec<Finding> {
    let mut rest = gather(scale);
    let mut findings = Vec::new();
    rest.retain(|calls| {
        let finding = polling(scale, calls).or_else(|| needless_sync(scale, calls));
        finding.map(|finding| findings.push(finding)).is_none()
    });
    for category in [Category::PointToPoint, Category::Collective, Category::OneSided] {
        findings.extend(tiny_messages(scale, &mut rest, category));
    }
    findings.extend(
        rest.iter()
            .filter(|calls| !share_cores || !moves_little(scale, calls))
            .filter_map(|calls| costly(scale, calls)),
    );
    findings
}

fn gather<'a>(scale: &'a CostScale) -> Vec<CallPathCost<'a>> {
    let Analysis { places, profile, trace, .. } = scale.analysis;
    let sites = || profile.sites.iter().filter(|site| !is_outside_span(&site.function));
    let mut all = BTreeMap::new();
    for &PathTotals { site, totals, failed_polls } in sites().flat_map(|site| &site.paths) {
        let (path, own, caused, epochs) = (places.path(site), totals.time, Nanos::ZERO, (0, 0));
        let function = Function::named(&path.function);
        all.insert(
            site,
            CallPathCost { sites: vec![site], path, function, totals, failed_polls, own, caused, epochs },
        );
    }
    if let Some(trace) = trace {
        let mut update =
            |site, change: &dyn Fn(&mut CallPathCost)| _ = all.get_mut(&places.merged(site)).map(change);
        trace.polling.iter().for_each(|polls| update(polls.site, &|calls| calls.own += polls.idle));
        trace.waits.iter().for_each(|wait| update(wait.site, &|calls| calls.own -= wait.time));
        for delay in trace.delays.iter().filter(|delay| matches!(delay.activity, Activity::Inside(_))) {
            update(delay.activity.site(), &|calls| calls.caused += delay.cost());
        }
        for used in &trace.epochs {
            update(used.site, &|calls| {
                calls.epochs = (calls.epochs.0 + used.epochs, calls.epochs.1 + used.empty)
            });
        }
    }
    let mut rows = Vec::new();
    for site in sites() {
        let paths = site.paths.iter().filter_map(|path| all.remove(&path.site));
        // Calls that callbacks make lie within other calls, and in format 1 even after the end of the run.
        let paths =
            paths.map(|calls| CallPathCost { own: calls.own.clamp(Nanos::ZERO, profile.mpi()), ..calls });
        let (alone, slight): (Vec<_>, Vec<_>) =
            paths.partition(|calls| scale.matters(calls.cost().divided(2)));
        rows.extend(alone);
        rows.extend(slight.into_iter().reduce(|mut sum, calls| {
            sum.absorb(calls);
            sum
        }));
    }
    rows
}

/// A finding about a `share` of what these calls cost. It is named after the first.
fn finding(
    scale: &CostScale,
    kind: FindingKind,
    calls: &[&CallPathCost],
    share: f64,
    text: &str,
    advice: &str,
) -> Finding {
    let Analysis { run, places, .. } = scale.analysis;
    let (sites, cost): (BTreeSet<_>, Nanos) =
        (calls.iter().flat_map(|calls| &calls.sites).collect(), calls.iter().map(|calls| calls.cost()).sum());
    let callers = run
        .ranks
        .iter()
        .filter(|rank| rank.totals.sites.keys().any(|&each| calls[0].sites.contains(&places.merged(each))));
    // Local calls are part of the computing around them, so the critical path does not list them.
    let is_local = calls[0].function.is_local();
    let on_path = scale
        .on_path(|activity| is_local || matches!(activity, Activity::Inside(site) if sites.contains(&site)));
    let remaining = own_time_elsewhere(scale, |site| sites.contains(&places.merged(site)));
    let saving =
        scale.mean(cost).min(on_path).min(scale.spare(|index| Nanos::ZERO - remaining[index])).times(share);
    let cost = cost.times(share).min(scale.whole);
    Finding {
        ranks: callers.map(|rank| rank.rank).collect(),
        site: Some(calls[0].sites[0]),
        ..Finding::new(kind, text, advice, cost, saving)
    }
}

/// For each rank, its time in other calls that is known not to be waiting. No fix to these calls removes it.
fn own_time_elsewhere(scale: &CostScale, is_meant: impl Fn(SiteId) -> bool) -> Vec<Nanos> {
    let Analysis { run, profile, .. } = scale.analysis;
    let mut times = vec![Nanos::ZERO; run.ranks.len()];
    let Some(trace) = scale.trace().filter(|_| scale.analysis.knows_all_waiting()) else { return times };
    for ((time, rank), whole) in times.iter_mut().zip(&run.ranks).zip(&profile.ranks) {
        let meant =
            rank.totals.sites.iter().filter(|&(&site, _)| is_meant(site)).map(|(_, calls)| calls.time);
        let waits = trace.waits[trace.waits.partition_point(|wait| wait.rank < rank.rank)..].iter();
        let waits = waits.take_while(|wait| wait.rank == rank.rank).filter(|wait| !is_meant(wait.site));
        let polls = trace.polling[trace.polling.partition_point(|polls| polls.rank < rank.rank)..].iter();
        let idle =
            polls.take_while(|it| it.rank == rank.rank).filter(|it| is_meant(it.site)).map(|it| it.idle);
        *time = (whole.mpi - meant.chain(idle).chain(waits.map(|wait| wait.time)).sum()).max(Nanos::ZERO);
    }
    times
}

/// A loop that only waits has its time in the waits, so this is about polls between pieces of work.
fn polling(scale: &CostScale, calls: &CallPathCost) -> Option<Finding> {
    let CallTotals { count: polls, time, .. } = calls.failed_polls;
    let share = ratio(time.min(calls.own), calls.own);
    (polls >= MANY && scale.matters(time.min(calls.own))).then(|| {
        let (all, price) = (count(calls.totals.count), scale.cost(calls.cost().times(share)));
        let text =
            format!("{} found nothing in {} of {all} polls, which took {price}.", calls.path, count(polls));
        finding(
            scale,
            FindingKind::Polling,
            &[calls],
            share,
            &text,
            "Do more work between polls, or block in MPI_Wait or MPI_Probe.",
        )
    })
}

fn needless_sync(scale: &CostScale, calls: &CallPathCost) -> Option<Finding> {
    let &CallPathCost { path, epochs: (epochs, empty), .. } = calls;
    let share = empty as f64 / epochs.max(1) as f64;
    if scale.matters(calls.cost().times(share)) {
        let text = format!(
            "{path} closed {} with no access in {}, {} of its epochs, which took {}.",
            counted(empty, "epoch"),
            words::agree(empty as usize, "it", "them"),
            percent(share),
            scale.cost(calls.cost().times(share)),
        );
        let advice = "Drop that synchronisation, or limit it to the ranks that exchange data.";
        return Some(finding(scale, FindingKind::NeedlessSync, &[calls], share, &text, advice));
    }
    let completes = matches!(
        calls.function.action,
        Action::Fence | Action::Sync(RmaSyncKind::Flush | RmaSyncKind::FlushLocal | RmaSyncKind::Unlock)
    );
    let accesses = traffic(scale, TrafficKind::Rma).count;
    let one_by_one = completes && calls.are_many_and_brief() && calls.totals.count >= accesses / 2;
    (one_by_one && scale.matters(calls.cost())).then(|| {
        let text = format!(
            "{path} synchronised {} times for the run's {}, which took {}.",
            count(calls.totals.count),
            counted(accesses, "one-sided operation"),
            scale.cost(calls.cost()),
        );
        finding(
            scale,
            FindingKind::NeedlessSync,
            &[calls],
            1.0,
            &text,
            "Issue many operations, then synchronise once.",
        )
    })
}

fn traffic(scale: &CostScale, kind: TrafficKind) -> CallTotals {
    let mut sum = CallTotals::default();
    scale
        .analysis
        .profile
        .sizes
        .iter()
        .filter(|((of, _), _)| *of == kind)
        .for_each(|(_, &totals)| sum += totals);
    sum
}

/// One finding for a category's tiny messages, named after the site that sends the most. It takes the
/// sites that it accounts for out of `rest`.
fn tiny_messages(scale: &CostScale, rest: &mut Vec<CallPathCost>, category: Category) -> Option<Finding> {
    let is_sender = |calls: &CallPathCost| calls.function.category == category && calls.are_tiny_messages();
    let mut sent = CallTotals::default();
    rest.iter().filter(|calls| is_sender(calls)).for_each(|calls| sent += calls.totals);
    // Where most messages are tiny, so are most of those that the receives and waits handle.
    let kind = if category == Category::OneSided { TrafficKind::Rma } else { TrafficKind::P2p };
    let dominate = category != Category::Collective && sent.count >= traffic(scale, kind).count / 2;
    let is_part = |calls: &CallPathCost| {
        let handles = calls.function.category == category
            && calls.totals.bytes == Bytes::ZERO
            && calls.are_many_and_brief();
        is_sender(calls) || dominate && handles
    };
    let mut parts: Vec<_> = rest.iter().filter(|calls| is_part(calls)).collect();
    parts.sort_by_key(|calls| std::cmp::Reverse((is_sender(calls), calls.totals.count)));
    let (top, cost) =
        (parts.first().filter(|top| is_sender(top))?, parts.iter().map(|calls| calls.cost()).sum());
    scale.matters(cost).then_some(())?;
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
        scale.cost(cost),
        top.path,
    );
    let found = finding(scale, FindingKind::TinyMessages, &parts, 1.0, &text, advice);
    rest.retain(|calls| !is_part(calls));
    Some(found)
}

/// Calls that only receive or complete have no size of their own, so the run's operations of their kind stand in.
fn moves_little(scale: &CostScale, calls: &CallPathCost) -> bool {
    let kinds: &[TrafficKind] = match (calls.function.category, calls.function.action) {
        _ if calls.totals.bytes > Bytes::ZERO => return calls.mean_size().0 <= SMALL,
        (_, Action::Complete) => &[TrafficKind::P2p, TrafficKind::Collective, TrafficKind::Rma],
        (Category::PointToPoint, _) => &[TrafficKind::P2p],
        (Category::OneSided, _) => &[TrafficKind::Rma],
        (Category::Io, _) => return false,
        _ => &[],
    };
    kinds.iter().map(|&kind| traffic(scale, kind)).all(|all| all.bytes.0 / all.count.max(1) <= SMALL)
}

/// Communication has its price, so it must cost twice the usual threshold to be named. Without the
/// timelines only what imbalance cannot explain is known not to be waiting.
/// Whether the first of the calls that has a partner has it in another job.
fn is_with_another_job(scale: &CostScale, calls: &CallPathCost) -> bool {
    let Analysis { run, places, .. } = scale.analysis;
    let is_ours = |site: &SiteId| calls.sites.contains(&places.merged(*site));
    let has_outsiders = run.has_outsiders();
    let caller = run.ranks.iter().find(|rank| has_outsiders && rank.totals.sites.keys().any(is_ours));
    let Some(mut timeline) = caller.map(|rank| run.timeline(rank)) else { return false };
    while let Ok(Some(event)) = timeline.next_event() {
        if let Some(peer) = event.ops.iter().find_map(|op| op.partner()?.0).filter(|_| is_ours(&event.site)) {
            return peer == WorldRank::OUTSIDE;
        }
    }
    false
}

fn costly(scale: &CostScale, calls: &CallPathCost) -> Option<Finding> {
    let (profile, function) = (&scale.analysis.profile, calls.function);
    let least = profile.ranks.iter().map(|rank| rank.mpi).min()?;
    let is_traced = scale.trace().is_some();
    let cost = if is_traced { calls.cost() } else { calls.own.min(least.times(profile.ranks.len() as f64)) };
    scale.matters(cost.divided(2)).then_some(())?;
    let advice = match function.category {
        _ if !is_traced => "A report on the timeline tells how much of that is waiting.",
        Category::Io if !matches!(function.action, Action::Read | Action::Write) => {
            "Open, close and sync files less often."
        }
        Category::Io if function.is(Property::CollectiveOnFile) => {
            "Use larger blocks, and check the file's striping."
        }
        Category::Io => "Use collective calls on larger blocks, and check the file's striping.",
        Category::Management | Category::Query => "Do that once, and keep the result.",
        _ if function.action == Action::NewWindow => "Make windows once, and keep them.",
        _ if is_with_another_job(scale, calls) => {
            "Its partners are not in this job, and it is probably waiting for them. \
             If they were recorded, look at theirs with --job."
        }
        _ if !moves_little(scale, calls) => {
            "Move less data, or overlap it with computation through non-blocking calls."
        }
        _ if calls.are_many_and_brief() => "Make fewer such calls.",
        _ => {
            "They move little data, so that is latency: make fewer, overlap them with computation, or check which network the MPI uses."
        }
    };
    let size =
        (calls.totals.bytes > Bytes::ZERO).then(|| format!(" of {} each", words::size(calls.mean_size())));
    let made = format!("{}{}", counted(calls.totals.count, "call"), size.unwrap_or_default());
    let (path, price) = (calls.path, scale.cost(cost));
    let text = if is_traced && ratio(calls.caused, cost) >= 0.01 {
        let [own, caused] = [calls.own, calls.caused].map(words::time);
        format!(
            "{path} costs {price}: {own} of its own in {made}, and {caused} that it keeps others waiting."
        )
    } else {
        format!("{path} costs {price} in {made}.")
    };
    Some(finding(scale, FindingKind::CostlyCalls, &[calls], ratio(cost, calls.cost()), &text, advice))
}
