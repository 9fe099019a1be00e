use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

#[derive(Clone, Debug)]
struct Wanted {
    start: Picos,
    uses: Vec<(u32, f64)>,
    cap: Option<f64>,
    work: f64,
}

/// Raises all levels together, and freezes each flow when it meets its cap or a full resource.
fn naive_levels(capacities: &[f64], flows: &[&Wanted]) -> Vec<f64> {
    let mut levels: Vec<Option<f64>> = vec![None; flows.len()];
    while levels.contains(&None) {
        let (mut left, mut weights) = (capacities.to_vec(), vec![0.0; capacities.len()]);
        for (flow, level) in flows.iter().zip(&levels) {
            for &(resource, weight) in &flow.uses {
                match level {
                    Some(level) => left[resource as usize] -= weight * level,
                    None => weights[resource as usize] += weight,
                }
            }
        }
        let limit = |flow: &Wanted| {
            let limits = flow.uses.iter().map(|&(at, _)| left[at as usize] / weights[at as usize]);
            limits.chain(flow.cap).fold(f64::INFINITY, f64::min)
        };
        let growing: Vec<_> = (0..flows.len()).filter(|&index| levels[index].is_none()).collect();
        let lowest = growing.iter().map(|&index| limit(flows[index])).fold(f64::INFINITY, f64::min);
        for index in growing.into_iter().filter(|&index| limit(flows[index]) <= lowest * (1.0 + 1e-12)) {
            levels[index] = Some(lowest);
        }
    }
    levels.into_iter().flatten().collect()
}

fn assert_fair(capacities: &[f64], flows: &[&Wanted], levels: &[f64]) {
    let (mut loads, mut highest) = (vec![0.0; capacities.len()], vec![0.0_f64; capacities.len()]);
    for (flow, &level) in flows.iter().zip(levels) {
        for &(resource, weight) in &flow.uses {
            loads[resource as usize] += weight * level;
            highest[resource as usize] = highest[resource as usize].max(level);
        }
    }
    let close = 1.0 - 1e-6;
    assert!(loads.iter().zip(capacities).all(|(load, capacity)| load * close <= *capacity), "over capacity");
    for (flow, &level) in flows.iter().zip(levels) {
        let holds = |at: usize| loads[at] >= capacities[at] * close && level >= highest[at] * close;
        let is_held = flow.uses.iter().any(|&(at, _)| holds(at as usize));
        assert!(is_held || flow.cap.is_some_and(|cap| level >= cap * close), "a flow could grow");
    }
    for (ours, naive) in levels.iter().zip(naive_levels(capacities, flows)) {
        assert!((ours - naive).abs() <= 1e-6 * naive, "level {ours}, where the naive solver has {naive}");
    }
}

/// Runs the flows to their ends, and checks the levels after each change and the work at each end.
fn run(capacities: &[f64], mut flows: Vec<Wanted>) {
    flows.sort_by_key(|flow| flow.start);
    let mut sharing = SharingSolver::new(capacities.iter().copied());
    let (mut running, mut done) = (Vec::<(usize, FlowId)>::new(), vec![0.0; flows.len()]);
    let (mut now, mut started) = (Picos::ZERO, 0);
    while let Some(next) =
        crate::event_queue::earlier(sharing.next_end(), flows.get(started).map(|it| it.start))
    {
        let level = |id: FlowId| sharing.resources[sharing.owners[id.0 as usize] as usize].level;
        let (wanted, levels): (Vec<_>, Vec<_>) =
            running.iter().map(|&(index, id)| (&flows[index], level(id))).unzip();
        assert_fair(capacities, &wanted, &levels);
        for (&(index, _), level) in running.iter().zip(levels) {
            done[index] += level * (next - now).seconds();
        }
        now = next;
        sharing.end_due(now, |label| {
            let (done, work) = (done[label as usize], flows[label as usize].work);
            assert!((done - work).abs() <= 1e-6 * work, "it ended after {done} of {work}");
            running.retain(|&(index, _)| index != label as usize);
        });
        while let Some(flow) = flows.get(started).filter(|flow| flow.start <= now) {
            let id = sharing.prepare(&flow.uses, flow.cap, flow.work, started as u32);
            sharing.start(now, id);
            running.push((started, id));
            started += 1;
        }
    }
    assert!(running.is_empty());
}

/// Round numbers make ties, which are the hard case.
fn amount() -> impl Strategy<Value = f64> {
    prop_oneof![Just(1.0), Just(2.0), Just(0.05), 0.05..20.0]
}

fn flow(resources: u32, shared: Option<u32>) -> impl Strategy<Value = Wanted> {
    let uses = btree_map(0..resources, amount(), 1..4);
    (0..4u64, uses, prop::option::weighted(0.1, amount()), amount()).prop_map(
        move |(start, uses, cap, work)| {
            let uses = uses.into_iter().chain(shared.map(|shared| (shared, 1.0))).collect();
            Wanted { start: Picos(start * 3_000_000_000_000), uses, cap, work }
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn levels_are_those_of_the_naive_solver(capacities in vec(amount(), 8), flows in vec(flow(8, None), 1..60)) {
        run(&capacities, flows);
    }

    #[test]
    fn so_they_are_around_a_backbone(
        mut capacities in vec(amount(), 40),
        backbone in 1.0..12.0,
        flows in vec(flow(40, Some(40)), 40..100),
    ) {
        capacities.push(backbone);
        run(&capacities, flows);
    }
}
