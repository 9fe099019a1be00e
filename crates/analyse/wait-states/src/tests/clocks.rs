use proptest::prelude::*;
use rankscope_format::*;

use super::generated::{Execution, RANKS, config, steps};
use super::script::*;
use crate::forward_pass::PassTuning;

const MILLISECOND: i64 = 1_000_000;
const LATENCY: i64 = 2000;

/// Three hosts: the second is 50 ms ahead and 100 ppm fast, the third 3 s ahead and 60 ppm slow.
fn skewed(rank: u32, moment: i64) -> i64 {
    match rank / 2 {
        0 => moment,
        1 => 50 * MILLISECOND + moment + moment / 10_000,
        _ => 3000 * MILLISECOND + moment - moment * 6 / 100_000,
    }
}

fn analyse_on_hosts(mut script: RunScript, ranks: u32) -> Observed {
    (0..ranks).for_each(|rank| {
        script.writer.place(WorldRank(rank), &format!("host{}", rank / 2), (rank / 2).into())
    });
    let (run, _folder) = script.finish();
    Observed::of(&run, PassTuning::DEFAULT)
}

proptest! {
    #![proptest_config(config(20))]

    #[test]
    fn offsets_and_drifts_are_undone_within_the_stated_uncertainty(steps in steps(20 * MILLISECOND)) {
        let Execution { script, waits, .. } = Execution::of(&steps, LATENCY, skewed);
        let observed = analyse_on_hosts(script, RANKS);
        prop_assert_eq!(observed.trace.matching.clock_violations, 0);
        prop_assert!(observed.messages.iter().all(|message| message.send.enter <= message.received));
        let middle = waits[waits.len() / 2].1;
        for (host, correction) in (0..).zip(&observed.trace.clocks.corrections) {
            let error = (correction.apply(Nanos(skewed(2 * host, middle))).0 - middle).abs();
            let uncertainty = correction.uncertainty.unwrap().0;
            prop_assert!(error <= uncertainty.min(5 * LATENCY) && uncertainty < MILLISECOND, "{} {:?}", error, correction);
        }
    }
}

/// Each rank repeats `call`, and `late` begins it 10 ms after the others. Returns their mean wait.
fn mean_wait(late: u32, waiters: i64, call: impl Fn(&mut RunScript, u32, (i64, i64))) -> i64 {
    let mut script = RunScript::new(RANKS);
    for rank in 0..RANKS {
        script.call(rank, "Init", (skewed(rank, 0), skewed(rank, 0)), &[]);
        for start in (1..=100).map(|round| round * 11 * MILLISECOND) {
            let arrival = start + 10 * MILLISECOND;
            let enter = if rank == late { arrival } else { start };
            call(&mut script, rank, (skewed(rank, enter), skewed(rank, arrival + LATENCY)));
        }
    }
    let trace = analyse_on_hosts(script, RANKS).trace;
    assert_eq!(trace.matching.clock_violations, 0);
    trace.waiting().0 / 100 / waiters
}

#[test]
fn a_wait_survives_where_the_same_host_is_always_late() {
    for late in [0, 3, 4] {
        let blocking =
            mean_wait(late, 5, |script, rank, times| script.call(rank, "Barrier", times, &[barrier()]));
        let non_blocking = mean_wait(late, 5, |script, rank, (enter, exit)| {
            let op = collective(WORLD, CollectiveKind::Allreduce, rank, None, Some(1));
            script.call(rank, "Iallreduce", (enter, enter), &[op]);
            script.call(rank, "Wait", (enter, exit), &[completed(1)]);
        });
        let one_way = mean_wait(late, 5, |script, rank, times| {
            script.call(
                rank,
                "Bcast",
                times,
                &[collective(WORLD, CollectiveKind::Bcast, rank, Some(late), None)],
            );
        });
        for (name, wait) in [("blocking", blocking), ("non-blocking", non_blocking), ("one way", one_way)] {
            assert!((wait - 10 * MILLISECOND).abs() < 50_000, "{name}, rank {late}: {wait}");
        }
    }
}

#[test]
fn clocks_that_nothing_links_stay_as_they_are() {
    let mut script = RunScript::new(4);
    (0..4).for_each(|rank| script.call(rank, "Comm_rank", (5, 6), &[]));
    let clocks = analyse_on_hosts(script, 4).trace.clocks;
    assert_eq!((clocks.corrections[1].apply(Nanos(5)), clocks.uncertainty()), (Nanos(5), None));
}
