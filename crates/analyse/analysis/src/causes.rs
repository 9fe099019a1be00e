//! The trace's causes of waiting, with the sites of one call path merged.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_wait_states::{Activity, Delay, PathShare, WaitAnalysis};

use crate::CallPaths;

pub(crate) fn merged(places: &CallPaths, activity: Activity) -> Activity {
    match activity {
        Activity::ComputingBefore(site) => Activity::ComputingBefore(places.merged(site)),
        Activity::Inside(site) => Activity::Inside(places.merged(site)),
    }
}

/// The costliest first.
pub fn delays(places: &CallPaths, trace: &WaitAnalysis) -> Vec<Delay> {
    let mut delays = BTreeMap::<_, Delay>::new();
    for delay in &trace.delays {
        let activity = merged(places, delay.activity);
        let add = |sum: &mut Delay| {
            sum.short_term += delay.short_term;
            sum.long_term += delay.long_term;
            sum.time += delay.time;
            sum.others_time = [sum.others_time, delay.others_time].into_iter().flatten().reduce(|a, b| a + b);
        };
        delays.entry((delay.rank, activity)).and_modify(add).or_insert(Delay { activity, ..*delay });
    }
    let mut delays: Vec<_> = delays.into_values().collect();
    delays.sort_by_key(|delay| Reverse(delay.cost()));
    delays
}

/// The longest first.
pub fn critical_path(places: &CallPaths, trace: &WaitAnalysis) -> Vec<PathShare> {
    let mut shares = BTreeMap::<_, PathShare>::new();
    for share in &trace.critical_path.by_activity {
        let activity = merged(places, share.activity);
        let add = |sum: &mut PathShare| {
            sum.time += share.time;
            sum.imbalance += share.imbalance;
        };
        shares.entry(activity).and_modify(add).or_insert(PathShare { activity, ..*share });
    }
    let mut shares: Vec<_> = shares.into_values().collect();
    shares.sort_by_key(|share| Reverse(share.time));
    shares
}
