use insta::assert_snapshot;
use rankscope_analysis::compare::Comparison;
use rankscope_analysis::gate::{Gate, GateLimits};
use rankscope_format::{Nanos, WorldRank};
use rankscope_report::json;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};

use crate::script::{Script, Written, ms, solver};

fn compare<T>(runs: &[Written], look: impl FnOnce(&Comparison) -> T) -> T {
    look(&Comparison::of(&runs.iter().map(Written::analysis).collect::<Vec<_>>()))
}

fn text(comparison: &Comparison) -> String {
    text::diff(comparison, &gate(comparison, None), None, TerminalStyle::plain(100), SummaryLength::Screen)
}

#[test]
fn sites_pair_up_although_an_edit_moved_them() {
    let runs =
        [(0, 88), (40, 95)].map(|(extra, line)| solver(Script::totals_only(4), ms(100), ms(extra), line));
    assert_snapshot!(compare(&runs, text));
    let mut out = Vec::new();
    compare(&runs, |comparison| json::diff(comparison, &gate(comparison, Some(0.05)), None, &mut out))
        .unwrap();
    assert_snapshot!("json", String::from_utf8(out).unwrap());
}

#[test]
fn runs_of_different_sizes_get_a_scaling_table() {
    let runs =
        [2, 4, 16].map(|ranks| solver(Script::totals_only(ranks), ms(320 / i64::from(ranks)), ms(5), 88));
    assert_snapshot!(compare(&runs, text));
}

#[test]
fn the_limit_is_on_the_duration_and_a_dead_job_never_passes() {
    let mut dead = Script::totals_only(2);
    dead.writer.died(WorldRank(1), ms(1), vec![]);
    let scripts = [(Script::totals_only(2), 98), (Script::totals_only(2), 108), (dead, 50)];
    let runs = scripts.map(|(script, work)| solver(script, ms(work), Nanos::ZERO, 88));
    let failures = |runs, limit| compare(runs, |all| gate(all, Some(limit)).failures);
    assert!(
        matches!(&failures(&runs, 0.1001)[..], [(which, why)] if which.start == 2 && why.contains("did not finish"))
    );
    assert!(
        matches!(&failures(&runs[..2], 0.09)[..], [(which, why)] if which.start == 1 && why.contains("10.0% longer"))
    );
}

fn gate(comparison: &Comparison, limit: Option<f64>) -> Gate {
    Gate::of(
        comparison.runs,
        None,
        GateLimits { shares: [limit, None, None, None], allows_other_program: false },
    )
}
