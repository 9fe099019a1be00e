//! The runs in `tests/runs`, which each version of the format has left. They must open whole, for good.

use std::fmt::{Display, Write};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankscope_format::block::{VERSION, preamble};
use rankscope_format::{Run, layout};
use rankscope_testkit::{Report, output, root};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Each run, and the name of what is expected of it.
const RUNS: [(&str, &str); 8] = [
    ("recorded", "recorded"),
    ("recorded.packed", "recorded"),
    ("simulated", "simulated"),
    ("simulated.packed", "simulated"),
    ("replayed", "replayed"),
    ("killed", "killed"),
    ("lost", "lost"),
    ("damaged.packed", "damaged"),
];

/// The keys of the report that tell what is stored, rather than what the analysis makes of it.
const STORED: &str = "made_by command mpi hosts ranks complete duration_s notes damage per_rank calls sites \
                      call_paths sizes variables traffic regions open_calls network";

/// The folders of `tests/runs`. Version 2 has one with files for each rank, and one with files for each host.
const VERSIONS: [&str; 3] = ["1", "2", "2-hosts"];

fn folder(version: impl Display) -> PathBuf {
    root().join(format!("tests/runs/v{version}"))
}

/// A copy of one version's runs, since commands may write into a run.
pub fn copy(version: impl Display) -> TempDir {
    let copy = TempDir::new().unwrap();
    output(Command::new("cp").arg("-rT").arg(folder(version)).arg(copy.path())).expect_success();
    copy
}

#[test]
fn the_present_version_has_its_runs() {
    let stored = fs::read(folder(VERSION).join("simulated").join(layout::ALL_RANKS)).unwrap();
    assert!(stored.starts_with(&preamble()) && VERSIONS.contains(&VERSION.to_string().as_str()));
}

#[test]
fn every_event_and_total_reads_as_when_it_was_stored() {
    for version in VERSIONS {
        let runs = copy(version);
        for (run, name) in RUNS {
            let (path, expected) = (runs.path().join(run), folder(version).join("expected").join(name));
            let found = events(&path);
            let stored = expectation(&expected.with_extension("txt"), &found);
            let difference = found.lines().zip(stored.lines()).find(|(found, stored)| found != stored);
            assert!(found == stored, "{run} of version {version}: {difference:#?}");

            let report = Report::of(&path);
            let lines: Vec<_> = STORED.split(' ').map(|key| format!("\"{key}\": {}", report[key])).collect();
            let stored =
                expectation(&expected.with_extension("json"), &format!("{{\n{}\n}}\n", lines.join(",\n")));
            assert_includes(&report, &Report::parse(&stored), &format!("{run} of version {version}"));
        }
    }
}

#[test]
fn samples_read_as_when_they_were_stored() {
    for version in &VERSIONS[1..] {
        let runs = copy(version);
        for run in ["sampled", "sampled.packed"] {
            let report = Report::of(runs.path().join(run));
            let found = json!({ "profile": report["profile"], "sampling": report["sampling"], "per_rank": report["per_rank"] });
            let stored = expectation(&folder(version).join("expected/sampled.json"), &format!("{found}\n"));
            assert_includes(&report, &Report::parse(&stored), &format!("{run} of version {version}"));
            assert_eq!(report["findings"][0]["culprit"]["function"], "nap");
        }
    }
}

#[test]
fn jobs_connections_and_dropped_calls_read_as_when_they_were_stored() {
    for version in &VERSIONS[1..] {
        let runs = copy(version);
        for run in ["script", "script.packed"] {
            let [spawning, long] = &Run::open_all(runs.path().join(run)).unwrap()[..] else {
                panic!("{run}")
            };
            assert!(spawning.is_complete() && spawning.world_size == 3 && !long.ranks[0].dropped.is_empty());
            let child = &spawning.ranks[2];
            assert_eq!(Vec::from_iter(child.totals.p2p.keys().map(|peer| peer.0)), [0]);
            let report = Report::of(runs.path().join(run));
            assert_eq!(
                [&report["job"], &report["unmatched"], &report["phases"][0]["iterations"]],
                [2, 0, 20200]
            );
        }
    }
}

/// These figures follow from `example.c`, and so check the expectations themselves.
#[test]
fn the_runs_show_what_the_program_did() {
    let source = fs::read_to_string(root().join("tests/runs/example.c")).unwrap();
    let line = |text| 1 + source.lines().position(|line| line.contains(text)).unwrap();
    for version in VERSIONS {
        let runs = copy(version);
        let report = |run| Report::of(runs.path().join(run));
        for (run, ranks) in [("recorded", 2), ("replayed", 2), ("simulated", 3)] {
            let report = report(run);
            assert_eq!([&report["complete"], &report["unmatched"]], [&json!(true), &json!(0)], "{run}");
            let ring = |messages, out, back| -> Vec<_> {
                (0..ranks).map(|rank| (rank, (rank + 1) % ranks, messages, out, back)).collect()
            };
            assert_eq!(report.traffic("p2p"), ring(4, 3 * 800 + 12, 0), "{run}");
            assert_eq!(report.traffic("rma"), ring(2, 64, 32), "{run}");
            // From rank 0: the scan, the scatter's second share and the reduction.
            assert_eq!(report.traffic("collective")[0], (0, 1, 3, 8 + 8 + 16, 0), "{run}");
            assert_eq!(
                [report.bytes(ranks - 1, "MPI_Bcast"), report.bytes(0, "MPI_File_write_at")],
                [40, 48]
            );

            let regions =
                report.rows("regions").iter().map(|it| json!([it["name"], it["count"], it["calls"]]));
            let expected = json!([
                ["checkpoint", ranks, 0],
                ["halo", 3 * ranks, 9 * ranks],
                ["solve", ranks, 5 * ranks]
            ]);
            assert_eq!(regions.collect::<Value>(), expected, "{run}");
            let put = report.rows("sites").iter().find(|site| site["function"] == "MPI_Put").unwrap();
            let place =
                json!({ "caller": "one_sided", "file": "/srv/example/example.c", "line": line("MPI_Put") });
            assert_includes(put, &place, run);
            assert_eq!(report["network"].is_null(), run == "recorded");
        }
        for (run, state) in [("killed", "died"), ("lost", "unknown"), ("damaged.packed", "died")] {
            let report = report(run);
            let call = |peer| json!({ "function": "MPI_Recv", "peer": peer, "tag": 11, "line": line("previous, 11") });
            assert_includes(&report["open_calls"], &json!([call(1), call(0)]), run);
            let rank = &report["per_rank"][0];
            assert!(rank["state"] == state && rank["paused_s"].as_f64() > Some(0.0), "{run}: {rank}");
            assert_eq!(report.traffic("p2p"), [(0, 1, 3, 2400, 0), (1, 0, 3, 2400, 0)], "{run}");
            assert_eq!(report.rows("damage").len(), usize::from(run == "damaged.packed"), "{run}");
        }
    }
}

fn events(path: &Path) -> String {
    let (run, mut text) = (Run::open(path).unwrap(), String::new());
    for rank in &run.ranks {
        let mut timeline = run.timeline(rank).with_marks();
        while let Some(event) = timeline.next_event().unwrap() {
            let function = run.sites.get(event.site.index()).map_or("", |site| &site.function);
            let (rank, thread, enter, exit) = (rank.rank, event.thread, event.enter.0, event.exit.0);
            writeln!(text, "{rank}.{thread} {enter} {exit} {:?} {function} {:?}", event.kind, event.ops)
                .unwrap();
        }
    }
    text
}

/// What `file` holds. With `RANKSCOPE_EXPECT` set, one that does not exist yet is made of what was `found`.
fn expectation(file: &Path, found: &str) -> String {
    if std::env::var_os("RANKSCOPE_EXPECT").is_some() && !file.exists() {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, found)).unwrap();
    }
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Equality, but that `found` may have gained keys.
#[track_caller]
fn assert_includes(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Object(_), Value::Object(expected)) => {
            expected
                .iter()
                .for_each(|(key, value)| assert_includes(&found[key], value, &format!("{place}, {key}")));
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_includes(found, expected, place));
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}
