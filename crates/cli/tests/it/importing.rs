//! `rankscope import`, on EZTrace's traces and on our own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_testkit::{FinishedJob, Job, Mpi, Output, Report, output, rankscope};

use crate::explaining::planted;

fn import(trace: &Path) -> (Output, PathBuf) {
    let run = trace.with_file_name("imported");
    (output(rankscope().arg("import").arg(trace).arg("-o").arg(&run)), run)
}

#[track_caller]
fn imported(trace: &Path) -> Report {
    let (printed, run) = import(trace);
    printed.expect_success();
    Report::of(run)
}

fn exported(job: &FinishedJob) -> PathBuf {
    output(job.command("export").args(["--to", "otf2", "-o", "trace"])).expect_success();
    job.folder().join("trace")
}

/// Microseconds by pattern, rank, late rank and function.
fn waits(report: &Report) -> BTreeMap<String, i64> {
    let mut sums = BTreeMap::<_, f64>::new();
    for row in report.rows("waits") {
        let key = ["pattern", "rank", "cause_rank", "function"].map(|field| row[field].to_string()).join(" ");
        *sums.entry(key.replace('"', "")).or_default() += row["time_s"].as_f64().unwrap();
    }
    sums.into_iter().map(|(key, seconds)| (key, (seconds * 1e6).round() as i64)).collect()
}

#[test]
fn our_own_export_gives_the_waits_of_its_run() {
    let job = Job::new(Mpi::OpenMpi4, "planted").command_line().into_iter().rev().nth(1).unwrap();
    let job = Job::of(Mpi::OpenMpi4, 3, job).args(["all"]).untimed().record();
    let (before, after) = (job.report(), imported(&exported(&job)));
    let mut expected = waits(&before);
    // OTF2 has no record for it, which the run says.
    expected.retain(|key, _| !key.ends_with("MPI_Neighbor_alltoall"));
    assert!(after["notes"].to_string().contains("MPI_Neighbor_alltoall") && expected.len() > 20);
    assert_eq!(waits(&after), expected);
    assert_eq!((&after["made_by"], &after["complete"]), (&"import".into(), &true.into()));
}

#[test]
fn our_own_export_keeps_its_calls_and_traffic() {
    for program in
        ["intercomm", "epochs", "one_sided", "polling", "send_modes", "threads", "wildcard_completions"]
    {
        let job = Job::new(Mpi::OpenMpi4, program).untimed().record();
        let (before, after) = (job.report(), imported(&exported(&job)));
        assert_eq!(
            (after.traffic("p2p"), after.traffic("rma")),
            (before.traffic("p2p"), before.traffic("rma")),
            "{program}"
        );
        let calls = |report: &Report| {
            report.rows("calls").iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>()
        };
        assert_eq!(calls(&after), calls(&before), "{program}");
        assert_eq!(
            [&after["matched"], &after["unmatched"]],
            [&before["matched"], &before["unmatched"]],
            "{program}"
        );
    }
}

#[test]
fn functions_become_regions_and_callers() {
    let job = crate::regions::marked(&[]).record();
    let (before, after) = (job.report(), imported(&exported(&job)));
    let names: Vec<_> = after.rows("regions").iter().map(|region| &region["name"]).collect();
    assert!(before.rows("regions").iter().any(|region| names.contains(&&region["name"])), "{names:?}");
    assert!(after.rows("sites").iter().any(|site| names.contains(&&site["caller"])), "{}", after["sites"]);
}

fn traced_by_eztrace(job: Job) -> (FinishedJob, PathBuf) {
    let job = job.behind(["eztrace", "-t", "openmpi"]).alone().start_bare().finish();
    assert!(job.output.status.success(), "{}", job.output);
    let trace = fs::read_dir(job.folder()).unwrap().next().unwrap().unwrap().path();
    (job, trace)
}

/// Rank 0 has 24 ms more work in each of 20 steps.
#[test]
fn eztrace_shows_a_planted_wait() {
    let (job, trace) = traced_by_eztrace(planted(Mpi::OpenMpi4, "two_sites"));
    let report = imported(&trace);
    let found = waits(&report)["late_sender 1 0 MPI_Recv"];
    assert!((380_000..900_000).contains(&found), "{found} us");
    assert_eq!((&report["findings"][0]["ranks"][0], &report["unmatched"]), (&0.into(), &0.into()));
    let replay = ["replay", "imported", "--latency", "1us", "--bandwidth", "1GBps"];
    output(rankscope().args(replay).current_dir(job.folder())).expect_success();
}

/// EZTrace does not say what an `MPI_Irecv` got. With one sender that follows from the sends.
#[test]
fn eztraces_receives_are_deduced_where_that_is_certain() {
    let melt = ["-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none", "-screen", "none"];
    let (_job, trace) = traced_by_eztrace(Job::of(Mpi::OpenMpi4, 2, "lmp").args(melt));
    let report = imported(&trace);
    assert_eq!(report["matched"], 2 * report.count(0, "MPI_Irecv"));
    assert!(
        report["unmatched"] == 0 && report["notes"].to_string().contains("MPI_Sendrecv"),
        "{}",
        report["notes"]
    );
}

#[test]
fn a_damaged_trace_is_refused_and_leaves_no_run() {
    let job = Job::new(Mpi::OpenMpi4, "ring").record();
    let trace = exported(&job);
    let refused = |path: &Path, text: &str| {
        let (printed, run) = import(path);
        assert!(
            printed.status.code() == Some(2) && printed.stderr.contains(text) && !run.exists(),
            "{printed}"
        );
    };
    refused(&job.path(), "has no file that ends in .otf2");
    fs::remove_file(trace.join("traces/1.evt")).unwrap();
    refused(&trace, "traces.otf2: rank 1: ");
    fs::write(trace.join("traces.otf2"), "not a trace").unwrap();
    refused(&trace, "cannot import");
}
