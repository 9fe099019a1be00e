//! The tables of `diff`.

use std::borrow::Cow;

use rankscope_analysis::compare::{Comparison, per_rank};
use rankscope_format::CallTotals;
use serde::Serialize;

use crate::fields::{EfficiencyFields, PlaceFields, TotalFields};

#[derive(Serialize)]
pub struct ComparedRunRow<'a> {
    pub path: Cow<'a, str>,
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

/// `failed` are the indices of the runs that passed the limit, if one was given.
pub fn runs<'a>(
    comparison: &'a Comparison,
    failed: Option<&'a [usize]>,
) -> impl Iterator<Item = ComparedRunRow<'a>> {
    comparison.runs.iter().enumerate().map(move |(index, analysis)| {
        let scaling = comparison.scaling(index);
        ComparedRunRow {
            path: analysis.run.path.to_string_lossy(),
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
            failed: failed.map(|failed| failed.contains(&index)),
        }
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
