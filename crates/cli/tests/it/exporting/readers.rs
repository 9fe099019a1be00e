//! Runs of many kinds, in every format that has a reader.

use std::process::Command;

use rankscope_format::{Bytes, Event, MadeBy, Nanos, Op, RunWriter, SendMode, WorldRank};
use rankscope_testkit::{Job, Mpi, output};
use serde_json::json;

use super::{Exports, READ, assert_refused, export};
use crate::regions::{ODD_NAMES, marked};

fn checked(program: &str) -> Exports {
    Exports::checked(&Job::new(Mpi::OpenMpi4, program).record().path())
}

#[test]
fn lammps() {
    let input = ["-screen", "none", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"];
    let exports = Exports::checked(&Job::of(Mpi::OpenMpi4, 2, "lmp").args(input).record().path());
    assert_eq!(exports.said, "");
    assert_eq!(exports.records("otf2", "MPI_IRECV"), 2 * exports.report.count(0, "MPI_Irecv"));
    assert_eq!(exports.records("csv", "event bytes"), exports.records("csv", "total bytes"));
}

#[test]
fn samples_in_perfetto_and_pprof() {
    let runs = crate::stored::copy(2);
    let (run, file) = (runs.path().join("sampled"), runs.path().join("samples.pb.gz"));
    let exports = Exports::checked(&run);
    let total = |function| {
        exports.report.rows("profile").iter().find(|row| row["function"] == function).unwrap()["total_s"]
            .as_f64()
            .unwrap()
    };
    assert!(
        (exports.records("perfetto", "samples in advect") as f64 / 97.0 / total("advect") - 1.0).abs() < 0.2
    );

    output(&mut export(&run, "pprof", &file)).expect_success();
    let top = |filter: &str, function: &str| -> Option<f64> {
        let table = output(
            Command::new("go")
                .args(["tool", "pprof", "-top", "-unit=ns", "-symbolize=none", filter])
                .arg(&file),
        )
        .expect_success()
        .stdout;
        let row = table.lines().find(|row| row.ends_with(&format!(" {function}")))?;
        Some(row.split_whitespace().nth(3)?.trim_end_matches("ns").parse::<f64>().unwrap() / 1e9)
    };
    assert!((top("-tagfocus=rank=0|1", "advect").unwrap() - total("advect")).abs() < 1e-6);
    assert!((top("-tagfocus=state=blocked", "nap").unwrap() - 0.6).abs() < 0.1);
    assert_eq!(top("-tagfocus=state=blocked", "advect"), None);
    assert_refused(output(&mut export(&runs.path().join("simulated"), "pprof", &file)), "has no samples");
}

#[test]
fn polls_and_intercommunicators() {
    assert!(checked("polling").records("otf2", "failed polls") > 0);
    checked("intercomm");
}

#[test]
fn collectives_deliver_what_they_are_given() {
    let blocking = checked("collectives_blocking");
    let bytes = blocking.records("otf2", "collective bytes sent");
    assert!(bytes > 0 && bytes == blocking.records("otf2", "collective bytes received"));
    let calls = blocking.records("otf2", "MPI_COLLECTIVE_END");
    assert_eq!(blocking.records("otf2", "MPI_COLLECTIVE_BEGIN"), calls);

    let later = checked("collectives_nonblocking");
    let completed = later.records("otf2", "NON_BLOCKING_COLLECTIVE_COMPLETE");
    assert_eq!(later.records("otf2", "NON_BLOCKING_COLLECTIVE_REQUEST"), completed);
    assert!(completed > 0 && completed + later.records("otf2", "MPI_COLLECTIVE_END") == calls);
}

#[test]
fn every_one_sided_operation_has_a_record_and_completes() {
    let exports = checked("one_sided");
    let records = |kind| exports.records("otf2", kind);
    let operations: u64 = exports.report.traffic("rma").iter().map(|row| row.2).sum();
    assert_eq!(records("RMA_PUT") + records("RMA_GET") + records("RMA_ATOMIC"), operations);
    assert_eq!(records("RMA_OP_COMPLETE_NON_BLOCKING"), operations);
    assert!(records("RMA_REQUEST_LOCK") >= 4 && records("RMA_REQUEST_LOCK") == records("RMA_RELEASE_LOCK"));
    assert_eq!(records("RMA_GROUP_SYNC"), 8);
}

#[test]
fn regions_with_threads_a_pause_and_odd_names() {
    let exports = Exports::checked(&marked(&["threads", "pause", "misbehave"]).record().path());
    assert!(exports.said.contains("paused on ranks 0, 1"), "{}", exports.said);
    assert_eq!(exports.records("otf2", "MEASUREMENT_ON_OFF"), 4);
    for format in READ {
        let counts = ["step", "checkpoint", "worker"].map(|name| exports.named(format, 1, name));
        assert_eq!(counts, [5, 5, 41], "in {format}");
        let mut names = ODD_NAMES;
        if !matches!(format, "perfetto" | "parquet") {
            names[2] = if format == "paje" { r"say 'a,b'\nc\" } else { r#"say "a,b"\nc\"# };
            names[3] = r"\u{1b}[2J\u{1b}]0;x\u{7}";
        }
        if format == "csv" {
            names[1] = "'=1+1";
        }
        // They overlap, so each is cut at the end of every earlier one.
        assert_eq!(names.map(|name| exports.named(format, 1, name)), [1, 2, 3, 4, 5], "in {format}");
    }
}

#[test]
fn a_killed_run() {
    let exports = Exports::of(&marked(&["die"]).start().finish().path());
    exports.assert_calls();
    exports.assert_messages(json!({ "0>1": 5, "0>1 bytes": 2000, "1>0": 5, "1>0 bytes": 2000 }));
    assert!(exports.said.contains("incomplete"), "{}", exports.said);
    READ.iter().for_each(|format| assert_eq!(exports.named(format, 0, "halo"), 6, "in {format}"));
}

#[test]
fn a_stopped_timeline() {
    let exports = Exports::of(&marked(&["long"]).run_options(["--budget", "4KiB"]).record().path());
    assert!(exports.said.contains("lacks calls"), "{}", exports.said);
    let calls = READ.map(|format| exports.named(format, 0, "MPI_Allreduce"));
    assert!((5..205).contains(&calls[0]) && calls == [calls[0]; 5], "{calls:?}");
    assert_eq!(exports.named("otf2", 0, "Timeline stopped"), 1);
}

/// Rank 1's clock is a second ahead, and rank 0 has more threads than OTF2 writes at once.
#[test]
fn skewed_clocks_and_many_threads() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = RunWriter::create(folder.path(), MadeBy::Replay, 2).unwrap();
    writer.place(WorldRank(1), "other", 1);
    let [init, send, recv] = ["MPI_Init", "MPI_Send", "MPI_Recv"].map(|function| writer.site(function, &[]));
    let (comm, tag, bytes, request) = (writer.world(), 0, Bytes(8), None);
    for (me, peer, ahead) in [(WorldRank(0), WorldRank(1), 0), (WorldRank(1), WorldRank(0), 1_000_000_000)] {
        writer.push(me, &Event::call(init, Nanos(ahead), Nanos(ahead + 10), vec![])).unwrap();
        for turn in 0..150 {
            let at = ahead + 100 + 100 * i64::from(turn);
            let event = if turn % 2 == me.0 {
                let op = Op::Send { comm, peer, tag, bytes, mode: SendMode::Standard, request };
                Event::call(send, Nanos(at), Nanos(at + 10), vec![op])
            } else {
                Event::call(
                    recv,
                    Nanos(at),
                    Nanos(at + 50),
                    vec![Op::Recv { comm, peer, tag, bytes, request }],
                )
            };
            writer.push(me, &Event { thread: if me.0 == 0 { turn } else { 0 }, ..event }).unwrap();
        }
    }
    writer.finish().unwrap();
    Exports::checked(folder.path());
}

#[test]
fn vite_draws_the_paje_trace() {
    let job = Job::new(Mpi::OpenMpi4, "ring").record();
    output(job.command("export").args(["--to", "paje", "-o", "ring.paje"])).expect_success();
    let mut vite = std::process::Command::new("/usr/bin/vite");
    vite.args(["ring.paje", "-e", "ring.svg"]).env("QT_QPA_PLATFORM", "offscreen").env("HOME", job.folder());
    let printed = output(vite.current_dir(job.folder())).expect_success();
    assert!(printed.to_string().contains("0 errors and 0 warnings"), "{printed}");
    let picture = std::fs::read_to_string(job.folder().join("ring.svg")).unwrap();
    assert!(picture.matches("<rect").count() > 2 && picture.contains("<line"), "{picture}");
}
