//! The profile of a simulated network.

use rankscope_analysis::network::{busiest, parts};
use rankscope_format::NetworkProfile;
use serde_json::{Value, json};

pub(super) fn profile(network: &NetworkProfile) -> Value {
    let links = busiest(network).into_iter().map(|link| {
        json!({
            "name": link.name,
            "bandwidth": link.bandwidth,
            "messages": link.messages,
            "bytes": link.bytes.0,
            "busy_s": link.busy.map(|busy| busy.seconds()),
        })
    });
    let messages = network.messages.iter().map(|each| {
        let (purpose, algorithm) = parts(each.purpose);
        json!({ "purpose": purpose, "algorithm": algorithm, "messages": each.count, "bytes": each.bytes.0 })
    });
    let matches = network.matches.iter().map(
        |each| json!({ "protocol": each.protocol.name(), "expected": each.expected, "unexpected": each.unexpected }),
    );
    let moved = (1..).zip(&network.moved).map(|(step, moved)| {
        let at = network.interval.seconds() * f64::from(step);
        json!({ "at_s": at, "sent": moved.sent.0, "delivered": moved.delivered.0 })
    });
    json!({
        "links": links.collect::<Value>(),
        "messages": messages.collect::<Value>(),
        "matches": matches.collect::<Value>(),
        "moved": moved.collect::<Value>(),
    })
}
