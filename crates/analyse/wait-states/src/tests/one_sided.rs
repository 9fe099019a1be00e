use rankscope_format::RmaSyncKind::*;
use rankscope_format::*;

use super::script::*;
use crate::EpochKind;
use crate::WaitPattern::*;

fn sync(kind: RmaSyncKind, peer: Option<u32>) -> [Op; 1] {
    [Op::Sync { window: WORLD, kind, peer: peer.map(WorldRank) }]
}

fn put(target: u32) -> [Op; 1] {
    let (target, read) = (WorldRank(target), Bytes::ZERO);
    [Op::Rma { window: WORLD, kind: RmaKind::Put, target, written: EIGHT, read, request: None }]
}

#[test]
fn a_late_post_is_charged_to_the_call_that_it_interrupts() {
    for (post, expected) in [(15, Some(5)), (25, None), (38, Some(8)), (57, Some(7))] {
        let mut script = RunScript::new(2);
        script.call(0, "Win_start", (10, 20), &sync(Start, Some(1)));
        script.call(0, "Put", (30, 40), &put(1));
        script.call(0, "Win_complete", (50, 60), &sync(Complete, None));
        script.call(1, "Win_post", (post, post + 1), &sync(Post, Some(0)));
        script.call(1, "Win_wait", (70, 71), &sync(Wait, None));
        assert_eq!(script.analyse().waits(), Vec::from_iter(expected.map(|length| (LatePost, 0, 1, length))));
    }
}

#[test]
fn a_target_waits_for_its_last_origin_and_empty_epochs_are_counted() {
    let mut script = RunScript::new(3);
    script.call(0, "Win_post", (0, 1), &[sync(Post, Some(1)), sync(Post, Some(2))].concat());
    script.call(0, "Win_wait", (10, 100), &sync(Wait, None));
    for (origin, complete) in [(1, 90), (2, 50)] {
        script.call(origin, "Win_start", (5, 6), &sync(Start, Some(0)));
        if origin == 2 {
            script.call(origin, "Put", (7, 8), &put(0));
        }
        script.call(origin, "Win_complete", (complete, complete + 3), &sync(Complete, None));
    }
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(EarlyWait, 0, 1, 80)]);
    let used = observed.trace.epochs[0];
    assert_eq!((used.epochs, used.empty, used.empty_time), (2, 1, Nanos(3)));
    let epochs: Vec<_> =
        observed.epochs.iter().map(|each| (each.kind, each.closed.0, each.accesses)).collect();
    let exposure = (EpochKind::Exposure, 100, 0);
    assert_eq!(epochs, [exposure, exposure, (EpochKind::Access, 93, 0), (EpochKind::Access, 53, 1)]);
}

#[test]
fn fences_count_only_if_they_overlap_and_are_empty_only_if_nobody_accessed() {
    let mut script = RunScript::new(2);
    let fence = [collective(WORLD, CollectiveKind::WinFence, 0, None, None)];
    script.call(0, "Win_fence", (0, 5), &fence);
    script.call(1, "Win_fence", (10, 11), &fence);
    script.call(0, "Put", (12, 13), &put(1));
    for (rank, times) in [(0, (20, 31)), (1, (30, 31)), (0, (40, 42)), (1, (40, 42))] {
        script.call(rank, "Win_fence", times, &fence);
    }
    let observed = script.analyse();
    assert_eq!(observed.waits(), [(WaitAtFence, 0, 1, 10)]);
    let used = observed.trace.epochs[0];
    assert_eq!((used.epochs, used.empty, used.empty_time), (4, 2, Nanos(4)));
}

/// Rank 0 holds a lock on rank 2 until an unlock at `release`; rank 1 makes its two calls at `calls`.
fn contention(
    kinds: [RmaSyncKind; 2],
    target: Option<u32>,
    release: (i64, i64),
    calls: [(i64, i64); 2],
) -> i64 {
    let mut script = RunScript::new(3);
    script.call(0, "Win_lock", (0, 1), &sync(kinds[0], Some(2)));
    script.call(0, "Win_unlock", release, &sync(Unlock, Some(2)));
    script.call(1, "Win_lock", calls[0], &sync(kinds[1], target));
    script.call(1, "Win_unlock", calls[1], &sync(Unlock, target));
    match script.analyse().waits()[..] {
        [] => 0,
        [(LockContention, 1, 0, length)] => length,
        ref other => panic!("{other:?}"),
    }
}

#[test]
fn a_lock_waits_for_a_conflicting_holder_in_whichever_call_takes_it() {
    let (both, eager) = ([LockExclusive; 2], [(10, 103), (104, 105)]);
    assert_eq!(contention(both, Some(2), (100, 102), eager), 90);
    assert_eq!(contention(both, Some(2), (100, 200), eager), 90, "the holder returns last");
    assert_eq!(contention(both, Some(2), (100, 102), [(10, 11), (20, 105)]), 80, "taken in the unlock");
    assert_eq!(contention(both, Some(2), (15, 102), [(10, 11), (20, 105)]), 82, "held in the unlock");
    assert_eq!(contention([LockShared, LockExclusive], Some(2), (100, 102), eager), 90);
    assert_eq!(contention([LockExclusive, LockShared], None, (100, 102), eager), 90);
    assert_eq!(contention([LockShared; 2], Some(2), (100, 102), eager), 0);
    assert_eq!(contention(both, Some(0), (100, 102), eager), 0);
}

#[test]
fn epochs_stay_in_step_across_a_gap() {
    let mut script = RunScript::new(2);
    script.call(0, "Win_start", (1, 2), &sync(Start, Some(1)));
    script.gap(0, (3, 90), &[skipped(Channel::Start, 1, 1)]);
    script.call(0, "Win_start", (100, 101), &sync(Start, Some(1)));
    script.call(0, "Win_complete", (150, 151), &sync(Complete, None));
    for (post, wait) in [(0, (5, 20)), (30, (35, 50)), (95, (110, 152))] {
        script.call(1, "Win_post", (post, post), &sync(Post, Some(0)));
        script.call(1, "Win_wait", wait, &sync(Wait, None));
    }
    let observed = script.analyse();
    assert_eq!(
        (observed.waits(), observed.trace.matching.unmatched_others),
        (vec![(EarlyWait, 1, 0, 40)], 0)
    );
}
