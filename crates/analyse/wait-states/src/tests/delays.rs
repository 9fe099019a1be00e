use rankscope_format::*;

use super::script::*;
use crate::Activity::ComputingBefore;
use crate::WaitPattern::*;
use crate::{Delay, PathShare};

const SECOND: i64 = 1_000_000_000;

/// A computes for 3 s and sends to B, which forwards to C. B and C compute for 1 s and then receive.
fn chain([first, second, third]: [&str; 3]) -> (Observed, SiteId) {
    let mut script = RunScript::new(3);
    let (early, late) = ((SECOND, 3 * SECOND), (3 * SECOND, 3 * SECOND));
    script.call(0, first, late, &[send(1, 0)]);
    script.call(1, second, early, &[recv(0, 0)]);
    script.call(1, "Send", late, &[send(2, 0)]);
    script.call(2, third, early, &[recv(1, 0)]);
    let site = script.site(first);
    (script.analyse(), site)
}

#[test]
fn the_worked_example_comes_out_exactly() {
    let (observed, site) = chain(["f"; 3]);
    assert_eq!(observed.waits(), [(LateSender, 1, 0, 2 * SECOND), (LateSender, 2, 1, 2 * SECOND)]);
    let (activity, cost, time) = (ComputingBefore(site), Nanos(2 * SECOND), Nanos(3 * SECOND));
    let (rank, others_time) = (WorldRank(0), Some(Nanos(SECOND)));
    assert_eq!(
        observed.trace.delays,
        [Delay { rank, activity, short_term: cost, long_term: cost, time, others_time }]
    );
    let path = observed.trace.critical_path;
    assert_eq!(path.by_rank, [(rank, time)]);
    assert_eq!(path.by_activity, [PathShare { activity, time, imbalance: Nanos(4 * SECOND / 3 + 1) }]);
}

#[test]
fn the_costs_are_the_same_when_each_rank_ends_its_work_at_another_site() {
    let (observed, site) = chain(["Send", "Recv", "Sendrecv"]);
    let [delay] = observed.trace.delays[..] else { panic!("{:?}", observed.trace.delays) };
    let cost = Nanos(2 * SECOND);
    assert_eq!(
        (delay.rank.0, delay.activity, delay.short_term, delay.long_term),
        (0, ComputingBefore(site), cost, cost)
    );
}

#[test]
fn a_delay_is_found_however_many_calls_ago_it_was() {
    let mut script = RunScript::new(2);
    for rank in 0..2 {
        // Before the barrier it is rank 0 that is slow, which must not count afterwards.
        (0..300).for_each(|at| script.call(rank, "Startall", (at, at), &[]));
        script.call(rank, "Barrier", (if rank == 0 { 10_000 } else { 300 }, 10_000), &[barrier()]);
        let start = if rank == 1 { 17_000 } else { 10_000 };
        script.call(rank, "Startall", (start, start), &[]);
        (0..5000).for_each(|at| script.call(rank, "Waitall", (start + at, start + at + 1), &[]));
        script.call(rank, "Barrier", (start + 5000, 22_000), &[barrier()]);
    }
    let (before_barrier, before_start) = (script.site("Barrier"), script.site("Startall"));
    let (run, _folder) = script.finish();
    let delays = Observed::of(&run, TINY).trace.delays;
    let costs: Vec<_> = delays.iter().map(|delay| (delay.rank.0, delay.activity, delay.cost().0)).collect();
    assert_eq!(costs, [(0, ComputingBefore(before_barrier), 9700), (1, ComputingBefore(before_start), 7000)]);
}

#[test]
fn a_rank_with_very_many_causes_keeps_the_largest_and_the_total() {
    let (ranks, rounds) = (2048, 600);
    let mut script = RunScript::new(ranks);
    for late in 1..=rounds {
        let (start, length) = (10_000 * i64::from(late), i64::from(late));
        script.call(0, "Recv", (start, start + length), &[recv(late, 0)]);
        script.call(late, "Send", (start + length, start + length), &[send(0, 0)]);
    }
    let trace = script.analyse().trace;
    assert!(trace.waits.len() < 513 && trace.waits[0].cause.is_none());
    assert_eq!(trace.waits.iter().map(|row| row.count).sum::<u64>(), rounds.into());
    assert_eq!(trace.waits.last().unwrap().cause.unwrap().0, WorldRank(rounds));
}
