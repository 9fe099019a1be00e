//! The first command of the README.

use std::fs;

use rankscope_testkit::{Report, output, rankscope};
use tempfile::TempDir;

#[test]
fn the_demo_needs_no_other_program_and_finds_the_heavy_ranks() {
    let folder = TempDir::new().unwrap();
    let printed = output(rankscope().arg("demo").env("PATH", "").current_dir(&folder)).expect_success();
    assert!(
        printed.stdout.contains("solver.c:") && printed.stdout.contains("rankscope-1/report.html"),
        "{printed}"
    );
    let run = folder.path().join("rankscope-1");
    assert!(
        fs::read_to_string(run.join("report.html")).unwrap().to_lowercase().starts_with("<!doctype html>")
    );

    let report = Report::of(run);
    assert_eq!((&report["made_by"], &report["complete"]), (&"simulate".into(), &true.into()));
    // 47 of the 512 rows cost 3.5 times as much, and rank 5 has 32 of them.
    let balance = report["efficiency"]["load_balance"].as_f64().unwrap();
    assert!((balance - (512.0 + 47.0 * 2.5) / 16.0 / (32.0 * 3.5)).abs() < 0.001, "{balance}");
    assert!(report["findings"][0]["text"].as_str().unwrap().to_lowercase().contains("rank 5"), "{printed}");
}
