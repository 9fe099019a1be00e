//! What is made to be sent on holds no secret and no home folder, and says when it is a prediction.

use std::fs;
use std::path::Path;

use rankscope_format::{Run, layout};
use rankscope_testkit::{Job, Mpi, Report, output, programs, rankscope};
use serde_json::json;

#[test]
fn secrets_are_not_stored() {
    let job = Job::new(Mpi::OpenMpi4, "ring").args(["3", "--password=hunter2", "--api-key", "hunter2", "-v"]);
    for (run, file) in [
        (job.record(), layout::host_file(&rankscope_format::host_name())),
        (job.simulate(), layout::ALL_RANKS.into()),
    ] {
        let command = run.report()["command"].as_str().unwrap().to_owned();
        assert!(command.ends_with("ring 3 --password=*** --api-key *** -v"), "{command}");
        assert!(!stored_text(&run.path().join(file)).contains("hunter2"));
    }
}

#[test]
fn what_an_earlier_release_stored_is_masked_too() {
    let folder = tempfile::tempdir().unwrap();
    let (run, packed) = (folder.path().join("run"), folder.path().join("packed"));
    let mut writer = rankscope_format::RunWriter::create(&run, rankscope_format::MadeBy::Run, 1).unwrap();
    writer.describe("/home/somebody/app --token=hunter2", "");
    writer.finish().unwrap();
    assert!(stored_text(&run.join(layout::ALL_RANKS)).contains("hunter2"));
    assert_eq!(Report::of(&run)["command"], "~/app --token=***");
    output(rankscope().arg("pack").arg(&run).arg("-o").arg(&packed)).expect_success();
    assert!(!stored_text(&packed).contains("hunter2") && !stored_text(&packed).contains("somebody"));
}

#[test]
fn the_home_folder_stays_out_of_json_packed_runs_and_exports() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("somebody");
    fs::create_dir(&home).unwrap();
    for name in ["ring.c", "common.h"] {
        fs::copy(programs().join(name), home.join(name)).unwrap();
    }
    let mut compiler = std::process::Command::new("mpicc.openmpi");
    output(compiler.args(["-g", "ring.c", "-o", "ring"]).current_dir(&home)).expect_success();
    let run = Job::of(Mpi::OpenMpi4, 2, home.join("ring")).record();
    let shared = |command, options: &[&str]| {
        output(run.command(command).args(options).env("HOME", &home)).expect_success()
    };

    let json = shared("report", &["--json"]).stdout;
    assert!(json.contains(r#""file":"~/ring.c""#) && !json.contains("somebody"), "{json}");
    shared("pack", &["-o", "packed"]);
    assert!(!stored_text(&run.folder().join("packed")).contains("somebody"));
    assert_eq!(Report::of(run.folder().join("packed")), Report::parse(&json));
    assert_eq!(Run::open(run.folder().join("packed")).unwrap().modules[0].path, "~/ring");
    shared("export", &["--to", "perfetto", "-o", "trace"]);
    let trace = String::from_utf8_lossy(&fs::read(run.folder().join("trace")).unwrap()).into_owned();
    assert!(trace.contains("ring.c") && !trace.contains("somebody"));
}

#[test]
fn a_prediction_names_its_machine_and_options() {
    let job = Job::new(Mpi::OpenMpi4, "ring");
    let (recorded, simulated) = (job.record(), job.simulate());
    assert_eq!(recorded.report()["prediction"], json!(null));
    let options = ["--latency 2us", "--bandwidth 25GBps", "--cfg smpi/simulate-computation:no"];
    let expected = json!({ "machine": "2 hosts of a plain cluster", "options": options });
    assert_eq!(simulated.report()["prediction"], expected);
    assert!(
        simulated.output.stderr.contains("A prediction by simulation, for 2 hosts"),
        "{}",
        simulated.output
    );

    let replay = "-o replayed --latency 1.3us --bandwidth 100Gbps --ranks-per-host 2 --balance";
    output(recorded.command("replay").args(replay.split(' '))).expect_success();
    output(rankscope().args(["pack", "replayed", "-o", "packed"]).current_dir(recorded.folder()))
        .expect_success();
    let options = ["--latency 1.3us", "--bandwidth 12.5GBps", "--ranks-per-host 2", "--balance"];
    let expected = json!({ "machine": "1 host of a plain cluster", "options": options });
    assert_eq!(Report::of(recorded.folder().join("packed"))["prediction"], expected);
}

/// The payloads of a file's blocks, expanded.
fn stored_text(file: &Path) -> String {
    use rankscope_format::block::{BlockHead, HEAD_LEN, PREAMBLE_LEN};
    let (bytes, mut text) = (fs::read(file).unwrap(), String::new());
    let mut rest = &bytes[PREAMBLE_LEN..];
    while !rest.is_empty() {
        let head = BlockHead::parse(rest).unwrap();
        text += &String::from_utf8_lossy(&head.expand(&rest[HEAD_LEN..head.block_len()]).unwrap());
        rest = &rest[head.block_len()..];
    }
    text
}
