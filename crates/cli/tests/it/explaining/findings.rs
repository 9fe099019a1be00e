use rankscope_testkit::{Job, Mpi, line_of, test_on};
use serde_json::{Value, json};

use super::{slow, undisturbed, unwrapped};

test_on!([openmpi4, mpich4]: imbalance, a_healthy_run, tiny_messages, polling, empty_fences);
test_on!([openmpi4]: imbalance_from_totals, a_waiting_chain, a_flush_for_each_put, a_held_lock, large_transfers);
test_on!([openmpi4]: callers_behind_a_wrapper);

/// The finding of this kind, which must name the marked line and be in the summary.
#[track_caller]
fn finding(job: Job, kind: &str, site: &str) -> Value {
    let run = undisturbed(&job);
    let report = run.report();
    let wanted = |finding: &&Value| finding["kind"] == kind && finding["line"] == line_of("slow.c", site);
    let Some(finding) = report.rows("findings").iter().find(wanted) else {
        panic!("no {kind}: {}", run.output)
    };
    assert!(unwrapped(&run.output.stderr).contains(finding["text"].as_str().unwrap()), "{}", run.output);
    finding.clone()
}

#[track_caller]
fn assert_costs(finding: &Value, seconds: f64) {
    assert!((finding["time_s"].as_f64().unwrap() / seconds - 1.0).abs() < 0.25, "{finding}");
}

fn imbalance(mpi: Mpi) {
    let found = finding(slow(mpi, &["steps", "100"]), "imbalance", "reduce");
    assert_costs(&found, 0.3);
    assert_eq!([&found["ranks"], &found["worst"]["rank"]], [&json!([1]), &json!(0)]);
}

fn imbalance_from_totals(mpi: Mpi) {
    let found = finding(slow(mpi, &["steps", "100"]).run_options(["--totals-only"]), "imbalance", "reduce");
    assert_costs(&found, 0.3);
    assert_eq!(found["ranks"], json!([1]));
}

fn a_healthy_run(mpi: Mpi) {
    let run = undisturbed(&slow(mpi, &["steps"]));
    assert!(run.output.stderr.contains("This run is healthy"), "{}", run.output);
    assert!(run.report()["efficiency"]["parallel"].as_f64() > Some(0.8));
}

fn a_waiting_chain(mpi: Mpi) {
    let found = finding(
        slow(mpi, &["chain"]).ranks(4).env("OMPI_MCA_mpi_yield_when_idle", "1"),
        "waiting_chain",
        "chain",
    );
    assert_costs(&found, 1.2);
    assert_eq!(found["ranks"], json!([0]));
}

fn tiny_messages(mpi: Mpi) {
    let found = finding(slow(mpi, &["tiny"]), "tiny_messages", "tiny");
    assert!(found["text"].as_str().unwrap().starts_with("300,000 tiny messages, of 8 B"), "{found}");
}

fn polling(mpi: Mpi) {
    assert_eq!(finding(slow(mpi, &["polling"]), "polling", "polling")["ranks"], json!([0, 1]));
}

fn empty_fences(mpi: Mpi) {
    let found = finding(slow(mpi, &["fences"]), "needless_sync", "fences");
    assert!(found["text"].as_str().unwrap().contains("with no access"), "{found}");
}

fn a_flush_for_each_put(mpi: Mpi) {
    let found = finding(slow(mpi, &["flushes"]), "needless_sync", "flushes");
    assert!(found["text"].as_str().unwrap().contains("400,000 times"), "{found}");
}

fn a_held_lock(mpi: Mpi) {
    assert_costs(&finding(slow(mpi, &["locks"]), "lock_contention", "locks"), 0.3);
}

fn large_transfers(mpi: Mpi) {
    let found = finding(slow(mpi, &["large"]), "costly_calls", "large");
    assert!(found["text"].as_str().unwrap().contains("100 calls of 16.0 MiB"), "{found}");
}

fn callers_behind_a_wrapper(mpi: Mpi) {
    let found = finding(slow(mpi, &["steps", "100"]), "imbalance", "reduce");
    let caller = &found["called_from"][0];
    assert_eq!([&caller["caller"], &caller["line"]], [&json!("steps"), &json!(line_of("slow.c", "step"))]);
}
