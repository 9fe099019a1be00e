//! The tables of `diff`.

use std::borrow::Cow;

use rankscope_analysis::compare::{Comparison, per_rank};
use rankscope_analysis::gate::Gate;
use rankscope_format::CallTotals;
use serde::Serialize;

use crate::fields::{EfficiencyFields, PlaceFields, TotalFields};

#[derive(Serialize)]
pub struct ComparedRunRow<'a> {
    pub path: Cow<'a, str>,
    pub made_by: &'static str,
    pub command: &'a str,
    pub is_baseline: bool,
    pub ranks: u32,
    pub complete: bool,
    pub duration_s: f64,
    pub mpi_s: f64,
    pub computation_s: f64,
    pub efficiency: EfficiencyFields,
    pub slowdown: Option<f64>,
    pub speedup: Option<f64>,
    pub scaling_efficiency: Option<f64>,
    pub computation_scaling: Option<f64>,
    pub failed: Option<bool>,
}

pub fn runs<'a>(comparison: &'a Comparison, gate: &'a Gate) -> impl Iterator<Item = ComparedRunRow<'a>> {
    comparison.runs.iter().enumerate().map(move |(index, analysis)| {
        let scaling = comparison.scaling(index);
        ComparedRunRow {
            path: analysis.run.path.to_string_lossy(),
            made_by: analysis.run.made_by.command(),
            command: &analysis.run.command,
            is_baseline: gate.baseline.contains(&index),
            ranks: analysis.run.world_size,
            complete: analysis.run.is_complete(),
            duration_s: analysis.profile.duration.seconds(),
            mpi_s: per_rank(analysis, analysis.profile.mpi()).seconds(),
            computation_s: per_rank(analysis, analysis.profile.computation()).seconds(),
            efficiency: analysis.efficiency.into(),
            slowdown: scaling.slowdown,
            speedup: scaling.speedup,
            scaling_efficiency: scaling.efficiency,
            computation_scaling: scaling.computation,
            failed: gate.has_failed(index),
        }
    })
}

#[derive(Serialize)]
pub struct GateCheckRow {
    pub measure: &'static str,
    pub runs: Vec<usize>,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub worse_by: Option<f64>,
    pub noise: Option<f64>,
    pub limit: Option<f64>,
    pub failed: bool,
}

pub fn checks(gate: &Gate) -> impl Iterator<Item = GateCheckRow> {
    gate.checks.iter().map(|check| GateCheckRow {
        measure: check.measure.name(),
        runs: check.runs.clone().collect(),
        before: check.change.map(|it| it.before),
        after: check.change.map(|it| it.after),
        worse_by: check.change.map(|it| it.worse_by),
        noise: check.change.and_then(|it| it.noise),
        limit: check.limit,
        failed: check.fails(),
    })
}

/// A function's totals in each run, or those of one of its sites.
#[derive(Serialize)]
pub struct ComparedCallsRow<'a> {
    pub function: &'a str,
    #[serde(flatten)]
    pub place: Option<PlaceFields<'a>>,
    pub runs: Vec<TotalFields>,
}

pub fn functions<'a>(comparison: &'a Comparison) -> impl Iterator<Item = ComparedCallsRow<'a>> {
    comparison.functions.iter().map(|row| compared(row.key, None, &row.totals))
}

pub fn sites<'a>(comparison: &'a Comparison) -> impl Iterator<Item = ComparedCallsRow<'a>> {
    comparison.sites.iter().map(|row| compared(row.key.0, Some(row.key.1.into()), &row.totals))
}

fn compared<'a>(
    function: &'a str,
    place: Option<PlaceFields<'a>>,
    totals: &[CallTotals],
) -> ComparedCallsRow<'a> {
    ComparedCallsRow { function, place, runs: totals.iter().map(|&totals| totals.into()).collect() }
}
