//! The program's own regions.

use std::io::{self, Write};

use rankscope_analysis::Analysis;
use rankscope_analysis::regions::{RankInRegion, RegionTotals, is_partial};
use rankscope_analysis::traffic::COLLECTIVE_RANKS;
use rankscope_format::Run;
use serde_json::{Value, json};

use super::object::Object;
use super::{SCHEMA, totals};

pub(super) fn write(
    object: &mut Object<impl Write>,
    Analysis { run, regions, .. }: &Analysis,
) -> io::Result<()> {
    let Some(regions) = regions else { return object.value("regions", Value::Null) };
    let mut sorted: Vec<_> = regions.iter().collect();
    sorted.sort_by_key(|totals| &run.regions[totals.region].name);
    object.list("regions", sorted.into_iter().map(|totals| summary(run, totals)))
}

/// The totals of one region. `analysis` is that of the run narrowed to it.
pub fn region(
    analysis: &Analysis,
    region: &RegionTotals,
    all_traffic: bool,
    out: impl Write,
) -> io::Result<()> {
    let (run, mut object) = (analysis.run, Object::begin(out)?);
    object.value("schema", SCHEMA)?;
    object.value("ranks", run.world_size)?;
    object.value("complete", run.is_complete())?;
    object.value("region", summary(run, region))?;
    totals::calls_and_traffic(&mut object, analysis, all_traffic || run.world_size <= COLLECTIVE_RANKS)?;
    object.end()
}

fn summary(run: &Run, totals: &RegionTotals) -> Value {
    let region = &run.regions[totals.region];
    json!({
        "name": region.name,
        "kind": if region.is_instant { "event" } else { "state" },
        "colour": region.colour.map(|colour| format!("#{colour:06x}")),
        "partial": run.ranks.len() < run.world_size as usize || run.ranks.iter().any(is_partial),
        "count": totals.sum(|rank| rank.count),
        "time_s": totals.sum(|rank| rank.time).seconds(),
        "mpi_s": totals.sum(|rank| rank.mpi).seconds(),
        "calls": totals.sum(|rank| rank.calls.count),
        "bytes": totals.sum(|rank| rank.calls.bytes).0,
        "never_begun": totals.sum(|rank| rank.unbalanced.never_begun),
        "never_ended": totals.sum(|rank| rank.unbalanced.never_ended),
        "per_rank": totals.ranks.iter().map(per_rank).collect::<Value>(),
    })
}

fn per_rank(rank: &RankInRegion) -> Value {
    json!({
        "rank": rank.rank.0,
        "count": rank.count,
        "time_s": rank.time.seconds(),
        "mpi_s": rank.mpi.seconds(),
        "calls": rank.calls.count,
        "bytes": rank.calls.bytes.0,
    })
}
