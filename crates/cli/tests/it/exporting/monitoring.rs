//! Our `.prof` files against those that Open MPI writes in the same run.

use std::fs;

use rankscope_testkit::{FinishedJob, Job, Mpi, output};

use super::export;

/// One rank's lines of some kinds, without the bins, which in Open MPI include its own traffic.
fn lines(run: &FinishedJob, file: &str, kinds: &[&str]) -> Vec<String> {
    let text = fs::read_to_string(run.folder().join(file)).unwrap();
    let lines = text.lines().map(|line| line.split('\t').take(5).collect::<Vec<_>>());
    lines.filter(|fields| kinds.contains(&fields[0])).map(|fields| fields.join(" ")).collect()
}

fn exported(job: &Job) -> (FinishedJob, String) {
    let job = job
        .clone()
        .env("OMPI_MCA_pml_monitoring_enable", "2")
        .env("OMPI_MCA_pml_monitoring_enable_output", "3")
        .env("OMPI_MCA_pml_monitoring_filename", "theirs");
    let run = job.record();
    let said =
        output(&mut export(&run.path(), "ompi-prof", &run.folder().join("ours"))).expect_success().stderr;
    (run, said)
}

#[test]
fn sends_and_one_sided_lines_equal_open_mpis() {
    let (run, _) = exported(&Job::new(Mpi::OpenMpi4, "monitored"));
    let kinds = ["# POINT TO POINT", "E", "# OSC", "S", "R", "# COLLECTIVES"];
    for rank in 0..3 {
        let [ours, theirs] = ["ours", "theirs"].map(|who| lines(&run, &format!("{who}.{rank}.prof"), &kinds));
        assert_eq!((ours.len(), ours), (8, theirs));
    }
    // Two messages, of 44 and 48 bytes.
    let bins = format!("2 msgs sent\t0,0,0,0,0,0,2{}\n", ",0".repeat(59));
    assert!(fs::read_to_string(run.folder().join("ours.1.prof")).unwrap().contains(&bins));
}

#[test]
fn collectives_are_counted_by_communicator() {
    let (run, _) = exported(&crate::regions::marked(&[]));
    let expected = [
        "C 1 0 40 bytes 5 msgs sent",
        "D MPI_COMM_WORLD procs: 0,1",
        "O2A 1 0 bytes 0 msgs sent",
        "A2A 1 40 bytes 5 msgs sent",
    ];
    assert_eq!(lines(&run, "ours.1.prof", &["C", "D", "O2A", "A2A"]), expected);
    assert!(lines(&run, "theirs.1.prof", &["A2A"]).contains(&expected[3].into()));
}

#[test]
fn what_needs_a_timeline_is_left_out_without_one() {
    let (run, said) = exported(&Job::new(Mpi::OpenMpi4, "monitored").run_options(["--totals-only"]));
    assert_eq!(lines(&run, "ours.1.prof", &["R", "D"]), ["R 1 0 28 bytes", "R 1 2 168 bytes"]);
    assert!(said.contains("no size bins"), "{said}");
    super::assert_refused(
        output(&mut export(&run.path(), "otf2", &run.folder().join("x"))),
        "has no timeline",
    );
}
