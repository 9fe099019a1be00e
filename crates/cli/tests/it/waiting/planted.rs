//! Delays planted by `planted.c` come back with their length, their two ranks and their lines.

use std::fs;

use rankscope_testkit::{FinishedJob, Job, Mpi, Program, Report, programs, test_on};

/// A case of the program and the pattern that it plants.
pub type Case = (&'static str, &'static str);

pub const COLLECTIVES: &[Case] = &[
    ("barrier", "wait_at_barrier"),
    ("allreduce", "wait_at_nxn"),
    ("bcast", "late_broadcast"),
    ("reduce", "early_reduce"),
    ("finalize", "wait_at_finalize"),
];

pub const OTHERS: &[Case] = &[
    ("recv", "late_sender"),
    ("wildcard", "late_sender"),
    ("probe", "late_sender"),
    ("thread", "late_sender"),
    ("ssend", "late_receiver"),
    ("scan", "early_scan"),
    ("alltoallv", "wait_at_nxn"),
    ("neighbours", "wait_at_nxn"),
    ("ibcast", "late_broadcast"),
    ("create", "wait_at_create"),
    ("fence", "wait_at_fence"),
    ("post", "late_post"),
    ("complete", "early_wait"),
    ("lock", "lock_contention"),
    ("free", "wait_at_free"),
];

pub fn record(mpi: Mpi, cases: &str) -> FinishedJob {
    Job::of(mpi, 3, Program::named("planted").build(mpi)).args([cases]).alone().record()
}

fn line(site: &str) -> Option<usize> {
    let source = fs::read_to_string(programs().join("planted.c")).unwrap();
    Some(1 + source.lines().position(|line| line.ends_with(&format!("site: {site}")))?)
}

/// By how much one rank made its call after another, on the program's own clock. A sleep may overrun.
fn lateness(run: &FinishedJob, case: &str, late: u32, early: u32) -> f64 {
    let moment = |rank| {
        let prefix = format!("{case} {rank} ");
        let printed = run.output.stdout.lines().find_map(|line| line.strip_prefix(&prefix));
        printed.unwrap_or_else(|| panic!("no '{prefix}' in {}", run.output)).parse::<f64>().unwrap()
    };
    moment(late) - moment(early)
}

fn is_near(found: &serde_json::Value, expected: f64) -> bool {
    found.as_f64().is_some_and(|found| (found - expected).abs() <= 0.1 * expected)
}

/// `report` may be of a copy of `run`.
pub fn assert_recovered(run: &FinishedJob, report: &Report, cases: &[Case]) {
    let is_missed = |&&(case, pattern): &&Case| {
        let (own, cause) = (line(case).unwrap(), line(&format!("{case} cause")));
        !report.rows("waits").iter().any(|row| {
            (row["pattern"] == pattern && row["rank"] == 2 && row["cause_rank"] == 1)
                && (row["line"] == own && row["cause"]["line"] == cause.unwrap_or(own))
                && row["file"].as_str().is_some_and(|file| file.ends_with("planted.c"))
                && is_near(&row["time_s"], lateness(run, case, 1, 2))
        })
    };
    let missed: Vec<_> = cases.iter().filter(is_missed).collect();
    let long: Vec<_> =
        report.rows("waits").iter().filter(|row| row["time_s"].as_f64() > Some(0.01)).collect();
    assert!(missed.is_empty(), "{missed:?} are not among {}\n{}", serde_json::json!(long), run.output);
    assert_eq!((&report["unmatched"], &report["clock_violations"]), (&0.into(), &0.into()));
}

test_on!([openmpi4, mpich4, openmpi5, mpich5]: every_pattern);

fn every_pattern(mpi: Mpi) {
    let run = record(mpi, "all");
    assert_recovered(&run, &run.report(), &[COLLECTIVES, OTHERS].concat());
}

test_on!([openmpi4, mpich4]: a_chain_of_waits_is_blamed_on_its_start);

fn a_chain_of_waits_is_blamed_on_its_start(mpi: Mpi) {
    let run = record(mpi, "chain");
    let report = run.report();
    let delay = &report["delays"][0];
    assert!(delay["rank"] == 0 && delay["line"] == line("chain").unwrap(), "{delay}");
    assert!(is_near(&delay["short_term_s"], lateness(&run, "chain", 0, 1)), "{delay}\n{}", run.output);
    assert!(is_near(&delay["long_term_s"], lateness(&run, "chain", 0, 2)), "{delay}\n{}", run.output);
    assert_eq!(report["critical_path"][0]["line"], delay["line"]);
    assert_eq!(report["critical_path_s"], report["duration_s"]);
}
