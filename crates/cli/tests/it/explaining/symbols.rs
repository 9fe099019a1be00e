use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankscope_format::layout;
use rankscope_testkit::{Build, Job, Mpi, Report, line_of, output};
use serde_json::{Value, json};
use tempfile::TempDir;

const MPI: Mpi = Mpi::OpenMpi4;

/// A copy of `slow.c`'s executable that a test may change.
fn copy(flags: &[&str]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("app");
    // A copy made by this process would be open for writing in other tests' forks, and could not run.
    output(
        Command::new("cp")
            .arg(Build::new(MPI, ["slow.c"]).flags(flags.iter().copied()).executable())
            .arg(&program),
    )
    .expect_success();
    (folder, program)
}

fn objcopy(program: &Path, arguments: &[&str]) {
    output(Command::new("objcopy").args(arguments).current_dir(program.parent().unwrap())).expect_success();
}

fn the_send(report: &Report) -> Value {
    let site = report.rows("sites").iter().find(|site| site["function"] == "MPI_Send").unwrap();
    json!([site["caller"], site["line"], site["module"]])
}

#[test]
fn a_separate_debug_file_is_found() {
    let (_folder, program) = copy(&[]);
    objcopy(&program, &["--only-keep-debug", "--compress-debug-sections", "app", "app.debug"]);
    objcopy(&program, &["--strip-all", "--add-gnu-debuglink=app.debug", "app"]);
    let run = Job::of(MPI, 2, &program).args(["chain"]).record();
    assert_eq!(the_send(&run.report()), json!(["chain", line_of("slow.c", "chain"), null]));
}

/// Only `main` and the start-up code are exported, and the static function lies between them.
#[test]
fn a_stripped_function_is_not_taken_for_its_neighbour() {
    let (_folder, program) = copy(&["-O0", "-rdynamic"]);
    objcopy(&program, &["--strip-all", "app"]);
    let report = Job::of(MPI, 2, &program).args(["chain"]).record().report();
    assert_eq!(the_send(&report), json!([null, null, "app"]));
    assert!(report.rows("sites").iter().any(|site| site["caller"] == "main"));
}

#[test]
fn a_rebuilt_program_gives_no_lines_until_the_old_one_is_back() {
    for link in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let (folder, program) = copy(&[link]);
        let run = Job::of(MPI, 2, &program).args(["chain"]).record();
        let (symbols, old) = (run.path().join(layout::SYMBOLS), folder.path().join("old"));
        fs::remove_file(&symbols).unwrap();
        fs::rename(&program, &old).unwrap();
        fs::copy(Build::new(MPI, ["hangs.c"]).flags([link]).executable(), &program).unwrap();
        let report = run.report();
        assert_eq!(the_send(&report), json!([null, null, "app"]));
        assert!(report["notes"].to_string().contains("has changed since the run"), "{report:?}");

        fs::rename(&old, &program).unwrap();
        assert_eq!(the_send(&run.report()), json!(["chain", line_of("slow.c", "chain"), null]));
        assert!(symbols.exists());
    }
}
