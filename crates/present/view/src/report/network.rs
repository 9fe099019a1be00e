//! The simulated network's tables.

use rankscope_analysis::network::{busiest, load, purpose};
use rankscope_format::{Nanos, NetworkProfile};
use serde_json::{Value, json};

pub fn tables(network: &NetworkProfile, duration: Nanos) -> Value {
    let links = busiest(network).into_iter().map(|link| {
        json!({
            "name": link.name,
            "load": load(link, duration),
            "messages": link.messages,
            "bytes": link.bytes.0,
            "bandwidth": link.bandwidth,
        })
    });
    let messages = network
        .messages
        .iter()
        .map(|each| json!({ "purpose": purpose(each.purpose), "count": each.count, "bytes": each.bytes.0 }));
    json!({ "links": super::table(links), "messages": messages.collect::<Value>() })
}
