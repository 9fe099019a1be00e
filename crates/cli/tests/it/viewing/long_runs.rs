//! Runs whose index has sums in place of single calls.

use rankscope_format::layout;
use rankscope_testkit::{Cores, output, rankscope};
use serde_json::{Value, json};

use super::server::Viewer;
use super::{browse, runs};

const RANKS: u32 = 70;
const STEPS: i64 = 10_000;

/// The count and the time of each track and kind.
fn sums(viewer: &Viewer, from: i64, to: i64) -> (Vec<Value>, bool) {
    let answer = viewer.get(&format!("sums?0,{RANKS},{from},{to}"));
    let answer: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    let rows = answer["sums"].as_array().unwrap().iter().filter(|sum| sum["track"] != 6);
    let mut rows: Vec<_> =
        rows.map(|sum| json!([sum["track"], sum["kind"], sum["count"], sum["time"]])).collect();
    rows.sort_by_key(Value::to_string);
    (rows, answer["exact"] == true)
}

#[test]
fn the_index_is_smaller_than_the_run_and_any_short_range_is_exact() {
    let (run, _core) = (runs::ring(RANKS, STEPS), Cores::one());
    output(rankscope().arg("view").arg(run.path()).arg("--index-only")).expect_success();
    let [index, stored] =
        [layout::VIEW_INDEX, layout::ALL_RANKS].map(|name| run.path().join(name).metadata().unwrap().len());
    assert!(index < stored, "{index} bytes for a run of {stored}");

    // A part of the run that is short enough gets an index with every call.
    let viewer = Viewer::of(run.path());
    let ms = |count: i64| count * 1_000_000;
    for (part, from, to) in [
        (["0", "0.1"], ms(0), ms(20)),
        (["0.45", "1.6"], ms(490), ms(1510)),
        (["1.9", "3"], ms(1950), ms(2100)),
    ] {
        let mut whole = rankscope();
        whole.arg("view").arg(run.path()).args(["--no-open", "--from", part[0], "--to", part[1]]);
        assert_eq!(
            sums(&viewer, from + 777, to),
            sums(&Viewer::start(&mut whole), from + 777, to),
            "from {from}"
        );
    }
    assert!(!sums(&viewer, ms(1), ms(1990)).1, "a long range is estimated at its edges");
}

#[test]
fn a_preview_gives_way_to_the_analysed_run() {
    let (run, _core) = (runs::ring(RANKS, STEPS), Cores::one());
    browse("long", run.path(), &[]);
}

#[test]
fn many_ranks_with_few_calls_each_have_a_sharp_timeline_and_no_index() {
    let (run, _core) = (runs::ring(10_240, 100), Cores::one());
    let indexed = output(rankscope().arg("view").arg(run.path()).arg("--index-only")).expect_success();
    assert!(indexed.stderr.contains("no index is kept"), "{}", indexed.stderr);

    let page = run.path().join("page.html");
    output(rankscope().arg("report").arg(run.path()).arg("--html").arg(&page)).expect_success();
    let page = std::fs::read_to_string(page).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    let excerpt = &serde_json::from_str::<Value>(data).unwrap()["excerpt"];
    let level = |key: &String| key.split('.').next().unwrap().parse::<u32>().unwrap();
    let finest = excerpt["tiles"].as_object().unwrap().keys().map(level).min().unwrap();
    assert!(1 << finest <= 1_010_000_000 / 256, "the finest bins are 2^{finest} ns long");
}
