//! An export appears whole or not at all, replaces nothing unasked, and needs few open files.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use rankscope_format::{Event, MadeBy, Nanos, RunWriter, WorldRank};
use rankscope_testkit::{Job, Mpi, Output, Signal, output, rankscope, wait_until};
use tempfile::TempDir;

use super::{assert_refused, export};

const FORMATS: [&str; 7] = ["otf2", "perfetto", "paje", "ompi-prof", "simgrid-ti", "csv", "parquet"];

/// A folder that holds `run`.
fn folder(ranks: u32, calls: i64) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut writer = RunWriter::create(&folder.path().join("run"), MadeBy::Simulate, ranks).unwrap();
    let site = writer.site("MPI_Comm_rank", &[]);
    for (rank, call) in (0..ranks).flat_map(|rank| (0..calls).map(move |call| (WorldRank(rank), call))) {
        writer.push(rank, &Event::call(site, Nanos(call * call), Nanos(call * call + 1), vec![])).unwrap();
    }
    writer.finish().unwrap();
    folder
}

fn into(folder: &TempDir, format: &str, name: &str) -> Command {
    let mut command = export(Path::new("run"), format, Path::new(name));
    command.current_dir(folder);
    command
}

fn limited(folder: &TempDir, format: &str, limit: &str) -> Output {
    let export = into(folder, format, format);
    let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$@\"");
    let mut shell = Command::new("sh");
    output(
        shell
            .args(["-c", &script, "sh"])
            .arg(export.get_program())
            .args(export.get_args())
            .current_dir(folder),
    )
}

fn listing(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn only_force_replaces_an_export_and_other_files_stay() {
    for format in FORMATS {
        let folder = folder(2, 1);
        output(&mut into(&folder, format, "out")).expect_success();
        let mine =
            folder.path().join(if folder.path().join("out").is_dir() { "out/mine" } else { "out.mine" });
        fs::write(&mine, "").unwrap();
        let before = listing(&folder);
        assert_refused(output(&mut into(&folder, format, "out")), "exists; --force replaces it");
        output(into(&folder, format, "out").arg("--force")).expect_success();
        assert!(mine.exists() && listing(&folder) == before, "{format}: {:?}", listing(&folder));
    }
}

#[test]
fn force_takes_the_files_of_a_larger_job_away() {
    let folder = folder(1, 1);
    fs::write(folder.path().join("p.7.prof"), "").unwrap();
    output(into(&folder, "ompi-prof", "p").arg("--force")).expect_success();
    assert_eq!(listing(&folder), ["p.0.prof", "run"]);
}

#[test]
fn bad_requests_are_refused_by_name() {
    let folder = folder(1, 1);
    fs::create_dir_all(folder.path().join("mine/traces")).unwrap();
    fs::create_dir_all(folder.path().join("kept_files/notes")).unwrap();
    for (format, name, text) in [
        ("simgrid-ti", "kept", "kept_files is in the way"),
        ("csv", "run", "part of the run"),
        ("paje", "run", "the run itself"),
        ("paje", "mine", "no plain file"),
        ("otf2", "mine", "traces is in the way"),
        ("perfetto", "absent/out", "cannot write absent/out"),
    ] {
        assert_refused(output(into(&folder, format, name).arg("--force")), text);
    }
    assert_refused(output(into(&folder, "otf2", "out").env("RANKSCOPE_OTF2", "absent.so")), "otf2-tools");
    assert_eq!(listing(&folder), ["kept_files", "mine", "run"]);
}

#[test]
fn a_failed_write_leaves_nothing() {
    let folder = folder(1, 2000);
    for format in FORMATS {
        let limit = if matches!(format, "ompi-prof" | "simgrid-ti") { "-f 0" } else { "-f 4" };
        assert_eq!(limited(&folder, format, limit).status.code(), Some(2), "{format}");
        assert_eq!(listing(&folder), ["run"]);
    }
}

#[test]
fn an_interrupted_export_leaves_nothing_unless_the_signal_is_ignored() {
    let folder = folder(2, 100_000);
    for (trap, signal, left) in
        [("", Signal::INT, &["run"][..]), ("trap '' HUP", Signal::HUP, &["out", "run"])]
    {
        let script = format!("{trap}\ncd \"$1\"; exec \"$0\" export run --to csv -o out");
        let words = [
            "sh".as_ref(),
            "-c".as_ref(),
            script.as_ref(),
            rankscope().get_program(),
            folder.path().as_os_str(),
        ]
        .map(OsStr::to_owned);
        let export = Job::of(Mpi::OpenMpi4, 1, "unused").start_command(words);
        wait_until("the export has begun", || (listing(&folder).len() > 1).then_some(()));
        export.signal(signal);
        let ended = export.finish().output;
        assert_eq!(ended.status.signal(), trap.is_empty().then_some(signal.as_raw()), "{ended}");
        assert_eq!(listing(&folder), left);
    }
}

#[test]
fn ranks_may_outnumber_open_files() {
    let folder = folder(300, 1);
    FORMATS.iter().for_each(|format| drop(limited(&folder, format, "-n 32").expect_success()));
    assert_eq!(listing(folder.path().join("otf2/traces")).len(), 600);
}
