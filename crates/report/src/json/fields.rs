//! Groups of keys that several lists share.

use rankscope_analysis::{CallPath, Efficiency, Place};
use rankscope_format::{CallTotals, WorldRank};
use serde_json::{Map, Value, json};

/// One object with the keys of all.
pub(super) fn joined<const N: usize>(parts: [Value; N]) -> Value {
    let keys =
        parts.into_iter().flat_map(|part| if let Value::Object(keys) = part { keys } else { Map::new() });
    Value::Object(keys.collect())
}

pub(super) fn place(place: &Place) -> Value {
    let known = json!({ "caller": place.caller, "file": place.file, "line": place.line });
    match &place.address {
        Some((module, address)) => joined([known, json!({ "module": module, "address": address })]),
        None => known,
    }
}

pub(super) fn site(function: &str, at: &Place) -> Value {
    joined([json!({ "function": function }), place(at)])
}

pub(super) fn path(path: &CallPath) -> Value {
    let mut keys = site(&path.function, &path.place);
    if !path.callers.is_empty() {
        keys["called_from"] = path.callers.iter().map(place).collect();
    }
    keys
}

pub(super) fn totals(totals: CallTotals) -> Value {
    json!({ "count": totals.count, "time_s": totals.time.seconds(), "bytes": totals.bytes.0 })
}

/// Null for a wildcard, and for a process outside the world.
pub(super) fn peer(peer: Option<WorldRank>) -> Value {
    json!(peer.filter(|&peer| peer != WorldRank::OUTSIDE).map(|peer| peer.0))
}

pub(super) fn efficiency(efficiency: Option<Efficiency>) -> Value {
    json!({
        "parallel": efficiency.map(|known| known.parallel),
        "load_balance": efficiency.map(|known| known.load_balance),
        "communication": efficiency.map(|known| known.communication),
        "serialisation": efficiency.and_then(|known| known.serialisation()),
        "transfer": efficiency.and_then(|known| known.transfer),
    })
}

pub(super) fn ranks(ranks: &[WorldRank]) -> Value {
    ranks.iter().map(|rank| rank.0).collect()
}
