//! The program's own regions.

use rankscope_analysis::regions::{RegionTotals, is_partial};
use rankscope_format::Run;
use serde::Serialize;

#[derive(Serialize)]
pub struct RegionRow<'a> {
    pub name: &'a str,
    pub kind: &'static str,
    pub colour: Option<String>,
    pub partial: bool,
    #[serde(flatten)]
    pub sums: RegionFields,
    pub never_begun: u64,
    pub never_ended: u64,
    pub per_rank: Vec<RegionRankRow>,
}

#[derive(Serialize)]
pub struct RegionRankRow {
    pub rank: u32,
    #[serde(flatten)]
    pub sums: RegionFields,
}

#[derive(Serialize)]
pub struct RegionFields {
    pub count: u64,
    pub time_s: f64,
    pub mpi_s: f64,
    pub calls: u64,
    pub bytes: u64,
}

/// In the order of their names.
pub fn regions<'a>(run: &'a Run, all: &'a [RegionTotals]) -> impl Iterator<Item = RegionRow<'a>> {
    let mut sorted: Vec<_> = all.iter().collect();
    sorted.sort_by_key(|totals| &run.regions[totals.region].name);
    sorted.into_iter().map(|totals| region(run, totals))
}

pub fn region<'a>(run: &'a Run, totals: &RegionTotals) -> RegionRow<'a> {
    let region = &run.regions[totals.region];
    let per_rank = totals.ranks.iter().map(|rank| RegionRankRow {
        rank: rank.rank.0,
        sums: RegionFields {
            count: rank.count,
            time_s: rank.time.seconds(),
            mpi_s: rank.mpi.seconds(),
            calls: rank.calls.count,
            bytes: rank.calls.bytes.0,
        },
    });
    RegionRow {
        name: &region.name,
        kind: if region.is_instant { "event" } else { "state" },
        colour: region.colour.map(|colour| format!("#{colour:06x}")),
        partial: run.ranks.len() < run.world_size as usize || run.ranks.iter().any(is_partial),
        sums: RegionFields {
            count: totals.sum(|rank| rank.count),
            time_s: totals.sum(|rank| rank.time).seconds(),
            mpi_s: totals.sum(|rank| rank.mpi).seconds(),
            calls: totals.sum(|rank| rank.calls.count),
            bytes: totals.sum(|rank| rank.calls.bytes).0,
        },
        never_begun: totals.sum(|rank| rank.unbalanced.never_begun),
        never_ended: totals.sum(|rank| rank.unbalanced.never_ended),
        per_rank: per_rank.collect(),
    }
}
