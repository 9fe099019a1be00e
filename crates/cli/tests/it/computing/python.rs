//! mpi4py's own test suite.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use rankscope_testkit::{FinishedJob, Job, tools};

use crate::recording::python::{results, with_source_build};

/// Those that take a few seconds in all.
const QUICK: &str =
    "test_(attributes|cco_obj|comm|err|exceptions|file|grequest|group|info|request|status|win)";
/// These end the simulation, by limits that docs/limitations.md lists.
const FATAL: [&str; 2] = ["test_dynproc", "TestULFMWorld.testIAgree"];
/// This fails by another.
const FAILING: &str = "TestThreadPool.test_apply_async)";

fn suite(ranks: u32) -> Job {
    with_source_build()
        .ranks(ranks as usize)
        .behind(["sh", "-c", r#"exec "$@" 2>"results.$OMPI_COMM_WORLD_RANK""#, "sh"])
        .args([tools().join("mpi4py/source/test/main.py")])
        .args(["--verbose", "--no-builddir"])
}

/// The tests that pass on every rank that does not skip them, and each test's worst outcome.
fn outcomes(run: &FinishedJob, ranks: u32) -> (Vec<String>, BTreeMap<String, String>) {
    let mut worst = BTreeMap::new();
    for (test, outcome) in (0..ranks).flat_map(|rank| results(run, rank)) {
        let known: &mut String = worst.entry(test).or_insert_with(|| "skipped".into());
        if known == "skipped" || (known == "ok" && outcome != "skipped") {
            *known = outcome;
        }
    }
    (worst.iter().filter(|(_, outcome)| *outcome == "ok").map(|(test, _)| test.clone()).collect(), worst)
}

/// `scripts/mpi4py-suite simulated` runs all of it.
#[test]
fn what_passes_in_mpi4pys_suite_under_open_mpi_passes_simulated() {
    let whole = env::var("MPI4PY_SUITE_RANKS").ok().map(|ranks| ranks.parse().unwrap());
    let (ranks, selection) = whole.map_or((2, ["-i", QUICK]), |ranks| (ranks, ["-e", "spawn"]));
    let job =
        suite(ranks).args(selection).timeout(Duration::from_secs(if whole.is_some() { 1800 } else { 120 }));
    let (expected, _) = outcomes(&job.start_bare().finish(), ranks);
    let simulated = job.args(FATAL.into_iter().flat_map(|tests| ["-x", tests])).start_simulation().finish();
    let (passed, others) = outcomes(&simulated, ranks);

    let missed: Vec<_> = expected.iter().filter(|test| passed.binary_search(test).is_err()).collect();
    let kept = expected.len() - missed.len();
    println!("{ranks} ranks: {} tests pass under Open MPI, and {kept} of them simulated", expected.len());
    missed
        .iter()
        .for_each(|&test| println!("  {test}: {}", others.get(test).map_or("not run", String::as_str)));
    assert!(expected.len() > if whole.is_some() { 1500 } else { 400 });
    assert!(kept * 100 >= expected.len() * 95, "{}", simulated.output);
    let is_listed = |test: &&String| FATAL.iter().chain([&FAILING]).any(|name| test.contains(name));
    assert!(missed.iter().all(is_listed), "{}", simulated.output);
}
