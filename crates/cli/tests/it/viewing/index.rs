//! Where the index and the page are written, and when the index is used again.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rankscope_format::layout;
use rankscope_testkit::{output, rankscope};

use super::runs;
use super::server::Viewer;

/// On each of two ranks: enough for an index to be kept.
const CALLS: i64 = 260_000;

#[track_caller]
fn assert_calls(viewer: &Viewer, calls: i64) {
    let answer = viewer.get("sums?0,2,0,999999999999");
    assert!(answer.contains(&format!("\"count\":{},", 2 * calls)), "{answer}");
}

#[test]
fn the_index_is_used_again_until_it_or_the_run_changes() {
    let run = runs::wide(2, CALLS);
    let index = run.path().join(layout::VIEW_INDEX);
    let stamp = || fs::metadata(&index).map(|it| (it.ino(), it.modified().unwrap())).unwrap();
    assert_calls(&Viewer::of(run.path()).analysed(), CALLS);
    let first = stamp();
    assert_calls(&Viewer::of(run.path()), CALLS);
    assert_eq!(stamp(), first);

    let mut bytes = fs::read(&index).unwrap();
    let in_contents = bytes.len() - 100;
    bytes[in_contents] ^= 1;
    fs::write(&index, &bytes).unwrap();
    assert_calls(&Viewer::of(run.path()).analysed(), CALLS);
    assert_ne!(fs::read(&index).unwrap(), bytes);

    fs::copy(runs::wide(2, 15).path().join(layout::ALL_RANKS), run.path().join(layout::ALL_RANKS)).unwrap();
    assert_calls(&Viewer::of(run.path()), 15);
}

#[test]
fn a_packed_run_is_indexed_in_the_cache_or_else_for_the_moment() {
    let (run, folder) = (runs::wide(2, CALLS), tempfile::tempdir().unwrap());
    let (packed, cache) = (folder.path().join("packed"), folder.path().join("cache"));
    output(rankscope().arg("pack").arg(run.path()).arg("-o").arg(&packed)).expect_success();
    let view = |cache: &Path| {
        Viewer::start(rankscope().arg("view").arg(&packed).arg("--no-open").env("RANKSCOPE_CACHE", cache))
    };
    assert_calls(&view(&cache).analysed(), CALLS);
    assert_eq!(fs::read_dir(cache.join("views")).unwrap().count(), 1);
    // Not even root can make a folder inside a file.
    assert_calls(&view(&packed.join("cache")).analysed(), CALLS);
}

#[test]
fn the_page_is_the_same_each_time_and_harms_no_run() {
    let run = runs::hostile();
    let write = |name: &str| {
        output(rankscope().arg("report").arg(run.path()).arg("--html").arg(run.path().join(name)))
    };
    let [first, second] = ["a.html", "b.html"].map(|name| {
        write(name).expect_success();
        fs::read_to_string(run.path().join(name)).unwrap()
    });
    assert!(first == second && !first.contains("onerror"));
    assert!(!run.path().join(layout::VIEW_INDEX).exists());

    for (name, cause) in [
        (layout::ALL_RANKS, "is part of the run"),
        ("none/a.html", "does not exist"),
        ("", "is part of the run"),
    ] {
        let refused = write(name);
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(cause), "{refused}");
    }
}
