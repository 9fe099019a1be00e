//! The heat maps.

use rankscope_analysis::traffic::between_cells;
use rankscope_format::{Run, Traffic, TrafficKind, WorldRank};
use rankscope_report::json::kind_name;
use serde_json::{Value, json};

/// The most cells along a side. More ranks or hosts than that share them.
const SIDE: u32 = 256;

/// A map by rank and one by host, for each kind of traffic that there was.
pub fn maps(run: &Run) -> Value {
    let rank = |rank: WorldRank| Some(rank.0).filter(|&rank| rank < run.world_size);
    let host = |rank| run.rank(rank).map(|rank| rank.host as u32);
    let kinds = [TrafficKind::P2p, TrafficKind::Collective, TrafficKind::Rma];
    let maps = kinds.into_iter().filter_map(|kind| {
        let by_rank = map(run, kind, run.world_size, rank)?;
        Some(json!({ "kind": kind_name(kind), "rank": by_rank, "host": map(run, kind, run.hosts.len() as u32, host) }))
    });
    maps.collect()
}

/// `unit` numbers the ranks or the hosts. Cells are by origin, then by target.
fn map(run: &Run, kind: TrafficKind, units: u32, unit: impl Fn(WorldRank) -> Option<u32>) -> Option<Value> {
    let per_cell = units.div_ceil(SIDE).next_power_of_two();
    let side = units.div_ceil(per_cell) as usize;
    let cells = between_cells(run, kind, side, |rank| Some((unit(rank)? / per_cell) as usize));
    let plane = |value: fn(&Traffic) -> u64| cells.iter().flatten().map(value).collect::<Vec<_>>();
    let (messages, bytes) = (plane(|cell| cell.messages), plane(|cell| (cell.bytes_out + cell.bytes_in).0));
    let is_empty = messages.iter().all(|&count| count == 0);
    (!is_empty).then(
        || json!({ "units": units, "perCell": per_cell, "side": side, "messages": messages, "bytes": bytes }),
    )
}
