//! The tables of waits, their causes and the critical path.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use rankscope_analysis::findings::WorstInstance;
use rankscope_analysis::{Analysis, CallPaths, causes, words};
use rankscope_format::{Nanos, WorldRank};
use rankscope_wait_states::{Activity, WaitAnalysis, WaitTotal};

use super::types::{
    PageActivity, PageCriticalRow, PageDelayRow, PageRankTime, PageRows, PageWaitRow, PageWaiting,
};
use super::{ROWS, WorstInstances, heat_maps, table};

pub fn tables(
    analysis: &Analysis,
    trace: &WaitAnalysis,
    instances: &WorstInstances,
) -> io::Result<PageWaiting> {
    let places = &analysis.places;
    let activity =
        |it: Activity| PageActivity { inside: matches!(it, Activity::Inside(_)), path: it.site().0 };
    let delays = causes::delays(places, trace).into_iter().map(|delay| PageDelayRow {
        rank: delay.rank.0,
        activity: activity(delay.activity),
        cost: delay.cost().0,
        direct: delay.short_term.0,
        time: delay.time.0,
        others_time: delay.others_time.map(|time| time.0),
    });
    let critical = causes::critical_path(places, trace).into_iter().map(|share| PageCriticalRow {
        activity: activity(share.activity),
        time: share.time.0,
        imbalance: share.imbalance.0,
    });
    let mut patterns = BTreeMap::<_, i64>::new();
    trace.waits.iter().for_each(|wait| *patterns.entry(wait.pattern.name()).or_default() += wait.time.0);
    Ok(PageWaiting {
        time: trace.waiting().0,
        partial: !analysis.knows_all_waiting(),
        maps: heat_maps::waiting(analysis.run, trace),
        patterns,
        waits: waits(places, trace, instances)?,
        delays: table(delays),
        critical_length: trace.critical_path.length.0,
        critical: table(critical),
    })
}

/// Merged over the ranks.
fn waits(
    places: &CallPaths,
    trace: &WaitAnalysis,
    instances: &WorstInstances,
) -> io::Result<PageRows<PageWaitRow>> {
    let mut groups = BTreeMap::<_, Vec<&WaitTotal>>::new();
    for wait in &trace.waits {
        let cause = wait.cause.map(|(_, site)| places.merged(site));
        groups.entry((wait.pattern, places.merged(wait.site), cause)).or_default().push(wait);
    }
    let time = |waits: &[&WaitTotal]| waits.iter().map(|wait| wait.time).sum::<Nanos>();
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|(_, waits)| Reverse(time(waits)));
    let rows = groups.iter().take(ROWS).map(|((pattern, site, cause), waits)| {
        let worst = waits.iter().max_by_key(|wait| wait.worst);
        let worst = worst.map(|it| WorstInstance { rank: it.rank, at: it.worst_at, length: it.worst });
        Ok(PageWaitRow {
            pattern: pattern.name(),
            path: site.0,
            ranks: words::ranks(waits.iter().map(|wait| wait.rank)),
            cause_path: cause.map(|site| site.0),
            culprit: culprit(waits).map(|(rank, time)| PageRankTime { rank: rank.0, time: time.0 }),
            count: waits.iter().map(|wait| wait.count).sum::<u64>(),
            time: time(waits).0,
            longest: worst.map(|it| instances.longest_wait(it)).transpose()?.flatten(),
        })
    });
    Ok(PageRows { count: groups.len(), rows: rows.collect::<io::Result<_>>()? })
}

/// The rank that was waited for the longest.
fn culprit(waits: &[&WaitTotal]) -> Option<(WorldRank, Nanos)> {
    let mut by_cause = BTreeMap::<_, Nanos>::new();
    for (rank, time) in waits.iter().filter_map(|wait| Some((wait.cause?.0, wait.time))) {
        *by_cause.entry(rank).or_default() += time;
    }
    by_cause.into_iter().max_by_key(|&(_, time)| time)
}
