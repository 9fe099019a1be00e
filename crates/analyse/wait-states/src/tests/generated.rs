//! Random correct programs, executed here with their waits noted down, against what the analysis finds.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_format::*;

use super::script::*;
use crate::WaitPattern::*;
use crate::forward_pass::PassTuning;
use crate::{Activity, WaitPattern};

pub const RANKS: u32 = 6;

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Compute {
        rank: u32,
        time: i64,
    },
    Message {
        from: u32,
        distance: u32,
        tag: i32,
        wildcard: bool,
    },
    SynchronousMessage {
        from: u32,
        distance: u32,
    },
    /// Every rank sends to the one at this distance, without blocking.
    Shift {
        distance: u32,
    },
    /// On the world, the even ranks or the odd ones.
    Collective {
        comm: usize,
        kind: CollectiveKind,
        root: usize,
    },
}

pub fn steps(longest: i64) -> impl Strategy<Value = Vec<Step>> {
    use CollectiveKind::*;
    let kinds = prop::sample::select(&[Barrier, Allreduce, Bcast, Reduce, Scan][..]);
    let step = prop_oneof![
        4 => (0..RANKS, 0..longest).prop_map(|(rank, time)| Step::Compute { rank, time }),
        4 => (0..RANKS, 1..RANKS, 0..2, any::<bool>())
            .prop_map(|(from, distance, tag, wildcard)| Step::Message { from, distance, tag, wildcard }),
        1 => (0..RANKS, 1..RANKS).prop_map(|(from, distance)| Step::SynchronousMessage { from, distance }),
        1 => (1..RANKS).prop_map(|distance| Step::Shift { distance }),
        1 => (0..3usize, kinds, 0..3usize).prop_map(|(comm, kind, root)| Step::Collective { comm, kind, root }),
    ];
    prop::collection::vec(step, 100..800)
}

pub struct Execution {
    pub script: RunScript,
    now: [i64; RANKS as usize],
    latency: i64,
    /// From a rank and a true moment to its clock's reading.
    clock: fn(u32, i64) -> i64,
    /// The rank, start, end and pattern of each wait.
    pub waits: Vec<(u32, i64, i64, WaitPattern)>,
    pub messages: u64,
}

impl Execution {
    pub fn of(steps: &[Step], latency: i64, clock: fn(u32, i64) -> i64) -> Self {
        let mut script = RunScript::new(RANKS);
        let groups: [&[u32]; 3] = [&[0, 1, 2, 3, 4, 5], &[4, 2, 0], &[1, 3, 5]];
        let comms = groups.map(|members| script.comm(members, &[]));
        let mut this = Self { script, now: [0; _], latency, clock, waits: Vec::new(), messages: 0 };
        (0..RANKS).for_each(|rank| this.call(rank, "Init", 0, &[], None));
        for (number, step) in (1..).zip(steps) {
            match *step {
                Step::Compute { rank, time } => this.now[rank as usize] += time,
                Step::Message { from, distance, tag, wildcard } => {
                    let (to, sent) = ((from + distance) % RANKS, this.now[from as usize]);
                    this.call(from, "Send", 0, &[send(to, tag)], None);
                    if wildcard {
                        this.call(to, "Irecv", 0, &[irecv(None, None, 2 * number)], None);
                    }
                    let op = if wildcard { received(2 * number, from, tag) } else { recv(from, tag) };
                    this.call(to, if wildcard { "Wait" } else { "Recv" }, 0, &[op], Some((LateSender, sent)));
                    this.messages += 1;
                }
                Step::SynchronousMessage { from, distance } => {
                    let (to, before) = ((from + distance) % RANKS, this.now);
                    let op = send_on(WORLD, to, 0, SendMode::Synchronous, None);
                    this.call(from, "Ssend", 0, &[op], Some((LateReceiver, before[to as usize])));
                    this.call(to, "Recv", 0, &[recv(from, 0)], Some((LateSender, before[from as usize])));
                    this.messages += 1;
                }
                Step::Shift { distance } => this.shift(distance, 2 * number),
                Step::Collective { comm, kind, root } => {
                    this.collective(comms[comm], groups[comm], kind, root)
                }
            }
        }
        this.waits.sort();
        this
    }

    /// A call that lasts until the message from a partner that began at the given moment is there.
    fn call(
        &mut self,
        rank: u32,
        function: &str,
        length: i64,
        ops: &[Op],
        needs: Option<(WaitPattern, i64)>,
    ) {
        let enter = self.now[rank as usize];
        let exit = needs.map_or(enter, |(_, partner)| enter.max(partner + self.latency)) + length;
        if let Some((pattern, partner)) = needs.filter(|&(_, partner)| partner > enter) {
            self.waits.push((rank, enter, partner, pattern));
        }
        self.script.call(rank, function, ((self.clock)(rank, enter), (self.clock)(rank, exit)), ops);
        self.now[rank as usize] = exit;
    }

    fn shift(&mut self, distance: u32, request: u32) {
        let before = self.now;
        for rank in 0..RANKS {
            let (from, to) = ((rank + RANKS - distance) % RANKS, (rank + distance) % RANKS);
            self.call(rank, "Irecv", 0, &[irecv(Some(from), Some(0), request)], None);
            let op = send_on(WORLD, to, 0, SendMode::Buffered, Some(request + 1));
            self.call(rank, "Ibsend", self.latency, &[op], None);
            let ops = [completed(request + 1), received(request, from, 0)];
            self.call(rank, "Waitall", 0, &ops, Some((LateSender, before[from as usize])));
            self.messages += 1;
        }
    }

    fn collective(&mut self, comm: CommId, members: &[u32], kind: CollectiveKind, root: usize) {
        let before: Vec<_> = members.iter().map(|&rank| self.now[rank as usize]).collect();
        let latest = |entries: &[i64]| entries.iter().copied().max().unwrap();
        for (position, &rank) in members.iter().enumerate() {
            let (needs, root) = match kind {
                CollectiveKind::Barrier => (Some((WaitAtBarrier, latest(&before))), None),
                CollectiveKind::Allreduce => (Some((WaitAtNxn, latest(&before))), None),
                CollectiveKind::Scan => (Some((EarlyScan, latest(&before[..=position]))), None),
                CollectiveKind::Bcast => (Some((LateBroadcast, before[root])), Some(members[root])),
                _ => ((position == root).then(|| (EarlyReduce, latest(&before))), Some(members[root])),
            };
            self.call(rank, &format!("{kind:?}"), 0, &[collective(comm, kind, rank, root, None)], needs);
        }
    }
}

/// The critical path by activity, from its segments and the events alone.
fn path_from_segments(observed: &Observed) -> BTreeMap<Activity, Nanos> {
    let (mut path, mut previous_exit) = (BTreeMap::new(), [Nanos::ZERO; RANKS as usize]);
    for (rank, event) in &observed.events {
        let start = std::mem::replace(&mut previous_exit[rank.index()], event.exit);
        for segment in observed.segments.iter().filter(|segment| segment.rank == *rank) {
            let computing = (Activity::ComputingBefore(event.site), start, event.enter);
            for (activity, from, to) in [computing, (Activity::Inside(event.site), event.enter, event.exit)] {
                let time = to.min(segment.to) - from.max(segment.from);
                if time > Nanos::ZERO {
                    *path.entry(activity).or_default() += time;
                }
            }
        }
    }
    path
}

proptest! {
    #![proptest_config(config(60))]

    /// Short computing and no latency make many waits end at the same moment.
    #[test]
    fn waits_path_and_costs_are_exact(steps in prop_oneof![steps(4), steps(1000)], latency in 0..3i64) {
        let Execution { script, waits, messages, .. } = Execution::of(&steps, latency, |_, moment| moment);
        let (run, _folder) = script.finish();
        let [whole, in_rounds, in_round_batches] = [PassTuning::DEFAULT, TINY, PassTuning { round_batch: 200, ..TINY }].map(|tuning| Observed::of(&run, tuning));
        for observed in [&whole, &in_rounds, &in_round_batches] {
            let found = observed.waits.iter().map(|wait| (wait.call.rank.0, wait.call.enter.0, wait.end.0, wait.pattern));
            let mut found: Vec<_> = found.collect();
            found.sort();
            prop_assert_eq!(&found, &waits);
            let trace = &observed.trace;
            let matching = &trace.matching;
            prop_assert_eq!((matching.messages, matching.unmatched, matching.not_covered), (messages, 0, 0));

            prop_assert_eq!(trace.critical_path.length, run.span().1 - run.span().0);
            for (segment, wait) in observed.segments.iter().flat_map(|each| waits.iter().map(move |wait| (each, wait))) {
                prop_assert!(segment.rank.0 != wait.0 || segment.to.0 <= wait.1 || wait.2 <= segment.from.0);
            }
            let path = trace.critical_path.by_activity.iter().map(|share| (share.activity, share.time));
            prop_assert_eq!(path.collect::<BTreeMap<_, _>>(), path_from_segments(observed));


            prop_assert_eq!(trace.unexplained, Nanos::ZERO);
        }
        let costs = |observed: &Observed| -> BTreeMap<_, _> {
            observed.trace.delays.iter().map(|delay| ((delay.rank, delay.activity), delay.cost().0)).collect()
        };
        let (expected, rounding) = (costs(&whole), whole.trace.delays.len() as i64);
        for (key, cost) in costs(&in_rounds).into_iter().chain(costs(&in_round_batches)) {
            prop_assert!((cost - expected.get(&key).unwrap_or(&0)).abs() <= rounding, "{:?}", key);
        }
    }
}
