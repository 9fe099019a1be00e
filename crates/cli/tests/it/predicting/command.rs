//! The command on real runs, and on small traces whose times can be worked out by hand.

use std::fs;
use std::path::Path;

use rankscope_testkit::{Build, Job, Mpi, Output, Report, output, rankscope};
use tempfile::TempDir;

/// A message takes 1 ms, and 1 ms more for each MB.
const MACHINE: [&str; 4] = ["--latency", "1ms", "--bandwidth", "1GBps"];

struct Trace(TempDir);

impl Trace {
    fn new(actions: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("trace"), actions.replace("; ", "\n") + "\n").unwrap();
        Self(folder)
    }

    fn replay(&self, options: &[&str]) -> Output {
        output(rankscope().current_dir(self.0.path()).args(["replay", "trace"]).args(options))
    }

    fn milliseconds(&self, options: &[&str]) -> f64 {
        let printed = self.replay(&[&MACHINE, options, &["--json"]].concat()).expect_success();
        (Report::parse(&printed.stdout)["duration_s"].as_f64().unwrap() * 1e6).round() / 1e3
    }

    fn path(&self) -> &Path {
        self.0.path()
    }
}

/// The ranks take turns to have three times the work.
const TURNS: &str =
    "0 compute 3e7; 1 compute 1e7; 0 barrier; 1 barrier; 0 compute 1e7; 1 compute 3e7; 0 barrier; 1 barrier";

#[test]
fn computation_is_scaled_evened_out_and_placed() {
    let trace = Trace::new(TURNS);
    assert_eq!(trace.milliseconds(&[]), 62.0);
    assert_eq!(trace.milliseconds(&["--compute-scale", "0.5"]), 32.0);
    assert_eq!(trace.milliseconds(&["--balance"]), 42.0);
    assert_eq!(trace.milliseconds(&["--ranks-per-host", "2"]), 60.0);
}

#[test]
fn a_sweep_plots_each_value_and_writes_no_run() {
    let trace = Trace::new("0 send 1 0 1000000; 1 recv 0 0 1000000");
    let sweep = ["--latency", "1ms", "--sweep", "bandwidth=1GBps,250MBps"];
    let table = trace.replay(&sweep).expect_success().stdout;
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        [&rows[0][..4], &rows[1][..4]],
        [["1GBps", "2.00", "ms", "1.00"], ["250MBps", "5.00", "ms", "0.40"]]
    );
    assert_eq!([0, 1].map(|row| rows[row][4].chars().count() * 5 / rows[1][4].chars().count()), [2, 5]);
    let json = Report::parse(&trace.replay(&[&sweep[..], &["--json"]].concat()).expect_success().stdout);
    assert_eq!(json["sweep"][1]["duration_s"], 0.005);
    assert_eq!(fs::read_dir(trace.path()).unwrap().count(), 1);

    for (sweep, why) in
        [("latency=soon", "--sweep latency=soon: "), ("colour=red", "none of latency"), ("x", "KEY=V")]
    {
        let refused = trace.replay(&[&MACHINE[..], &["--sweep", sweep]].concat());
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(why), "{refused}");
    }
}

#[test]
fn the_replayed_run_tells_what_the_network_carried() {
    let trace = Trace::new("0 send 1 0 3000000; 1 recv 0 0 3000000; 0 allreduce 8 0; 1 allreduce 8 0");
    let summary = trace.replay(&[&MACHINE[..], &["-o", "run"]].concat()).expect_success().stdout;
    assert!(
        summary.contains("Busiest link") && summary.contains("allreduce (recursive doubling)"),
        "{summary}"
    );
    let report = Report::of(trace.path().join("run"));
    assert_eq!((&report["made_by"], &report["unmatched"]), (&"replay".into(), &0.into()));
    let network = &report["network"];
    assert_eq!(
        (&network["links"][0]["bytes"], &network["links"][0]["busy_s"]),
        (&3_000_008.into(), &0.003000008.into())
    );
    assert_eq!(
        (&network["matches"][0]["protocol"], &network["messages"][1]["messages"]),
        (&"rendezvous".into(), &2.into())
    );
    assert_eq!(network["moved"].as_array().unwrap().last().unwrap()["delivered"], 3_000_016);

    let again = |options: &[&str]| {
        output(rankscope().current_dir(trace.path()).args(["replay", "run"]).args(MACHINE).args(options))
    };
    assert!(again(&[]).expect_success().stdout.contains("in the original: the same"));
    assert!(again(&["-o", "run", "--force"]).stderr.contains("is the run to replay"));
    assert!(trace.replay(&[&MACHINE[..], &["-o", "run"]].concat()).stderr.contains("already exists"));
}

#[test]
fn a_deadlock_is_explained() {
    let trace = Trace::new("0 send 1 0 70000; 1 send 0 0 70000; 0 recv 1 0 70000; 1 recv 0 0 70000");
    let stuck = trace.replay(&MACHINE);
    assert_eq!(stuck.status.code(), Some(2), "{stuck}");
    assert!(stuck.stdout.contains("trace:1") && stuck.stdout.contains("MPI_Send"), "{stuck}");
    assert_eq!(Report::of(trace.path().join("rankscope-1"))["deadlock"], serde_json::json!([0, 1]));
    assert_eq!(trace.milliseconds(&["--cfg", "smpi/send-is-detached-thresh:70001"]), 1.07);
}

#[test]
fn a_fault_in_a_trace_names_its_line_and_leaves_no_run() {
    let trace = Trace::new("0 barrier; 0 wait 0 0 7");
    let refused = trace.replay(&MACHINE);
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("trace:2: no isend"), "{refused}");
    assert!(trace.replay(&[]).stderr.contains("name a machine"));
    assert_eq!(fs::read_dir(trace.path()).unwrap().count(), 1);
}

#[test]
fn a_run_that_ends_early_is_explained() {
    let run = Job::new(Mpi::OpenMpi4, "over_budget").run_options(["--budget", "200KiB"]).record();
    let partial = output(run.command("replay").args(MACHINE)).expect_success().stdout;
    assert!(
        partial.contains("Estimated")
            && partial.contains("The job finished")
            && !partial.contains("Predicted"),
        "{partial}"
    );

    let run = Job::new(Mpi::OpenMpi4, "ring").run_options(["--totals-only"]).record();
    let refused = output(run.command("replay").args(MACHINE));
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("no timeline"), "{refused}");
}

#[test]
fn assumptions_are_stated_where_they_matter() {
    let stated = [("file_io", "I/O"), ("wildcard_completions", "wildcard"), ("paused", "pauses")];
    for (program, word) in stated {
        let run = Job::new(Mpi::OpenMpi4, program).record();
        let json = output(run.command("replay").args(MACHINE).arg("--json")).expect_success().stdout;
        let assumptions = Report::parse(&json)["assumptions"].to_string();
        assert!(
            assumptions.contains(word) && assumptions.contains("I/O") == (word == "I/O"),
            "{assumptions}"
        );
    }
}

#[test]
fn sends_that_a_linked_tool_hid_give_a_prediction_and_no_deadlock() {
    let program = Build::new(Mpi::OpenMpi4, ["unrecorded_sends.c"]).executable();
    let run = Job::of(Mpi::OpenMpi4, 2, program).record();
    let summary = output(run.command("replay").args(MACHINE)).expect_success().stdout;
    let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("Predicted") && words.contains("were not recorded"), "{summary}");
}
