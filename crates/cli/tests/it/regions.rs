//! Programs that mark their own regions, built with `rankscope cc`, `c++` and `fc`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rankscope_testkit::{FinishedJob, Job, Mpi, Output, Report, output, programs, rankscope, test_on};
use serde_json::{Value, json};
use tempfile::TempDir;

test_on!([openmpi4, mpich4]: phases_are_told_apart_in_cpp, phases_are_told_apart_in_fortran);

/// As `regions.c` gives them, but for its byte that is no UTF-8.
pub const ODD_NAMES: [&str; 5] = [
    "</script><img src=x onerror=alert(1)>",
    "=1+1",
    "say \"a,b\"\nc\\",
    "\x1b[2J\x1b]0;x\x07",
    "# café \u{fffd}",
];

fn compile(mpi: Mpi, command: &str, arguments: &[&str], folder: &Path) {
    let compilers = [("MPICC", "mpicc"), ("MPICXX", "mpicxx"), ("MPIFC", "mpifort")];
    let compilers = compilers.map(|(variable, name)| (variable, mpi.tool(name)));
    let printed = output(rankscope().arg(command).args(arguments).envs(compilers).current_dir(folder));
    assert_eq!(printed.expect_success().stderr, "");
}

fn source(name: &str) -> String {
    programs().join(name).display().to_string()
}

/// `regions.c` on Open MPI, built in two steps as a makefile written for MPE would.
pub fn marked(hazards: &[&str]) -> Job {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let program = PROGRAM.get_or_init(|| {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        compile(Mpi::OpenMpi4, "cc", &["-c", "-g", "-Wall", "-Wextra", &source("regions.c")], folder.path());
        compile(Mpi::OpenMpi4, "cc", &["regions.o", "-pthread", "-llmpe", "-lmpe"], folder.path());
        let program = folder.path().with_file_name("regions");
        fs::rename(folder.path().join("a.out"), &program).unwrap();
        program
    });
    Job::of(Mpi::OpenMpi4, 2, program).args(hazards)
}

fn fields(report: &Report, name: &str, keys: &[&str]) -> Value {
    let region = report.rows("regions").iter().find(|region| region["name"] == name);
    keys.iter().map(|&key| region.unwrap_or_else(|| panic!("no region {name:?}"))[key].clone()).collect()
}

fn report(run: &FinishedJob, options: &[&str]) -> Output {
    output(run.command("report").args(options))
}

fn inside(run: &FinishedJob, region: &str) -> Report {
    Report::parse(&report(run, &["--json", "--region", region]).expect_success().stdout)
}

fn phases_are_told_apart_in_cpp(mpi: Mpi) {
    let folder = TempDir::new().unwrap();
    compile(
        mpi,
        "c++",
        &["-x", "c++", &source("regions.c"), "-pthread", "-no-pie", "-DOMPI_SKIP_MPICXX"],
        folder.path(),
    );
    let run = Job::of(mpi, 2, folder.path().join("a.out")).record();
    let whole = run.report();
    let summary = |name| fields(&whole, name, &["kind", "colour", "count", "calls", "bytes", "partial"]);
    assert_eq!(summary("whole"), json!(["state", null, 2, 22, 4080, false]));
    assert_eq!(summary("step"), json!(["state", "#228b22", 10, 20, 4080, false]));
    assert_eq!(summary("halo"), json!(["state", "#0a141e", 10, 10, 4000, false]));
    assert_eq!(summary("solve"), json!(["state", "#ff0000", 20, 10, 80, false]));
    assert_eq!(summary("checkpoint"), json!(["event", "#0000cc", 10, 0, 0, false]));
    assert_eq!(whole.rows("regions").len(), 5);
    let seconds = |name, key| fields(&whole, name, &[key])[0].as_f64().unwrap();
    assert!(seconds("halo", "time_s") + seconds("solve", "time_s") <= seconds("step", "time_s"));
    assert!(0.0 < seconds("halo", "mpi_s") && seconds("halo", "mpi_s") < seconds("halo", "time_s"));

    // Marks are no calls, and leave matching alone.
    let calls: Vec<_> = whole.counts(1).into_values().collect();
    assert_eq!((calls, &whole["unmatched"]), (vec![5, 1, 1, 1, 5], &json!(0)));

    let (halo, solve) = (inside(&run, "halo"), inside(&run, "solve"));
    assert_eq!(halo.counts(1), [("MPI_Sendrecv_replace", 5)].into());
    assert_eq!(halo.traffic("p2p"), [(0, 1, 5, 2000, 0), (1, 0, 5, 2000, 0)]);
    assert_eq!(solve.traffic("collective"), [(0, 1, 5, 40, 0), (1, 0, 5, 40, 0)]);
    assert!(halo.traffic("collective").is_empty() && solve.traffic("p2p").is_empty());
    let text = report(&run, &["--region", "halo"]).expect_success().stdout;
    assert!(text.contains("MPI_Sendrecv_replace") && !text.contains("MPI_Allreduce"), "{text}");
}

fn phases_are_told_apart_in_fortran(mpi: Mpi) {
    let folder = TempDir::new().unwrap();
    compile(mpi, "fc", &[&source("regions.f90"), "-o", "app"], folder.path());
    let report = Job::of(mpi, 2, folder.path().join("app")).record().report();
    assert_eq!(fields(&report, "time step", &["colour", "count", "calls"]), json!(["#ffa500", 6, 6]));
    assert_eq!(fields(&report, "tick", &["kind", "count"]), json!(["event", 6]));
}

#[test]
fn a_marked_program_needs_nothing_of_ours_to_run() {
    let job = marked(&["threads", "pause", "misbehave"]);
    assert_eq!(job.bare().stderr, "");
    let program = job.command_line().into_iter().rfind(|word| Path::new(word).is_file()).unwrap();
    assert!(!output(Command::new("ldd").arg(program)).expect_success().stdout.contains("librankscope"));
}

#[test]
fn each_thread_has_its_own_regions() {
    let report = marked(&["threads"]).record().report();
    assert_eq!(
        fields(&report, "worker", &["count", "calls", "never_begun", "never_ended"]),
        json!([80, 80, 0, 0])
    );
    assert_eq!(fields(&report, "whole", &["calls"]), json!([22]));
}

#[test]
fn a_pause_keeps_regions_balanced_and_makes_them_partial() {
    let run = marked(&["pause"]).record();
    let (report, keys) = (run.report(), ["count", "calls", "never_begun", "never_ended", "partial"]);
    assert_eq!(fields(&report, "halo", &keys), json!([12, 10, 0, 0, true]));
    assert_eq!(fields(&report, "solve", &keys), json!([22, 12, 0, 0, true]));
    assert_eq!((report.count(0, "MPI_Allreduce"), report.count(0, "MPI_Pcontrol")), (5, 0));
    assert!(run.output.stderr.contains("regions are partial"), "{}", run.output);
}

#[test]
fn a_simulation_has_the_regions_of_a_recording() {
    for hazard in ["threads", "pause", "misbehave"] {
        let job = marked(&[hazard]);
        let [recorded, simulated] = [job.record(), job.simulate()].map(|run| {
            let report = run.report();
            let keys = [
                "name",
                "kind",
                "colour",
                "count",
                "calls",
                "bytes",
                "never_begun",
                "never_ended",
                "partial",
            ];
            let regions = report.rows("regions").iter().map(|region| keys.map(|key| region[key].clone()));
            let notes: BTreeSet<_> = report.rows("notes").iter().map(Value::to_string).collect();
            (regions.collect::<Vec<_>>(), notes)
        });
        assert!(recorded.0.len() >= 5);
        assert_eq!(simulated, recorded, "{hazard}");
    }
}

#[test]
fn a_stopped_timeline_makes_regions_partial() {
    let run = marked(&["long"]).run_options(["--budget", "4KiB"]).record();
    let found = fields(&run.report(), "step", &["partial", "never_ended", "count"]);
    assert!(found[0] == true && found[1] == 0 && (10..410).contains(&found[2].as_u64().unwrap()), "{found}");
    assert_eq!(Report::parse(&report(&run, &["--json", "--totals-only"]).stdout)["regions"], Value::Null);
}

#[test]
fn mistakes_are_named_and_odd_names_stay_text() {
    let run = marked(&["misbehave"]).record();
    let whole = run.report();
    assert_eq!(fields(&whole, "halo", &["never_begun", "never_ended"]), json!([2, 0]));
    assert_eq!(fields(&whole, "solve", &["never_begun", "never_ended"]), json!([0, 2]));
    assert_eq!(fields(&whole, "event 2", &["count"]), json!([2]));
    for (barriers, name) in (1..).zip(ODD_NAMES) {
        assert_eq!(fields(&whole, name, &["count", "calls"]), json!([2, 2 * barriers]));
    }
    assert_eq!(inside(&run, "=1+1").count(0, "MPI_Barrier"), 2);

    let text = report(&run, &["--full"]).expect_success().stdout;
    for said in ["\"halo\" was ended 2 times", "\"solve\" was begun and not ended 2 times", "MPE_Log_pack"] {
        assert!(text.contains(said), "no '{said}' in:\n{text}");
    }
    let unknown = report(&run, &["--region", "Halo"]);
    assert!(unknown.status.code() == Some(2) && unknown.stderr.contains("\"halo\""), "{unknown}");
    assert!(!(text + &unknown.stderr).contains(['\x1b', '\x07']));
}
