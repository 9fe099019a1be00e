//! The JSON of `diff`.

use std::io::{self, Write};

use rankscope_analysis::compare::{Comparison, per_rank};
use rankscope_format::CallTotals;
use serde_json::{Value, json};

use super::SCHEMA;
use super::fields::{self, joined};
use super::object::Object;

/// `limit` is that of `--fail-above`, as a share.
pub fn diff(comparison: &Comparison, limit: Option<f64>, out: impl Write) -> io::Result<()> {
    let failures = limit.map(|limit| comparison.failures(limit));
    let mut object = Object::begin(out)?;
    object.value("schema", SCHEMA)?;
    object.value("failed", failures.as_ref().map(|failures| !failures.is_empty()))?;
    let runs = comparison.runs.iter().enumerate().map(|(index, analysis)| {
        let scaling = comparison.scaling(index);
        json!({
            "path": analysis.run.path.to_string_lossy(),
            "ranks": analysis.run.world_size,
            "complete": analysis.run.is_complete(),
            "duration_s": analysis.profile.duration.seconds(),
            "mpi_s": per_rank(analysis, analysis.profile.mpi()).seconds(),
            "computation_s": per_rank(analysis, analysis.profile.computation()).seconds(),
            "efficiency": fields::efficiency(analysis.efficiency),
            "slowdown": scaling.slowdown,
            "speedup": scaling.speedup,
            "scaling_efficiency": scaling.efficiency,
            "computation_scaling": scaling.computation,
            "failed": failures.as_ref().map(|failures| failures.iter().any(|&(run, _)| run == index)),
        })
    });
    object.list("runs", runs)?;
    let by_run = |totals: &[CallTotals]| json!({ "runs": totals.iter().copied().map(fields::totals).collect::<Value>() });
    let functions =
        comparison.functions.iter().map(|row| joined([json!({ "function": row.key }), by_run(&row.totals)]));
    object.list("functions", functions)?;
    let sites =
        comparison.sites.iter().map(|row| joined([fields::site(row.key.0, row.key.1), by_run(&row.totals)]));
    object.list("sites", sites)?;
    object.end()
}
