//! The simulated network's tables.

use rankscope_analysis::network::{busiest, load, purpose};
use rankscope_format::{Nanos, NetworkProfile};

use super::types::{PageLinkRow, PageMessageRow, PageNetwork};

pub fn tables(network: &NetworkProfile, duration: Nanos) -> PageNetwork {
    let links = busiest(network).into_iter().map(|link| PageLinkRow {
        name: link.name.clone(),
        load: load(link, duration),
        messages: link.messages,
        bytes: link.bytes.0,
        bandwidth: link.bandwidth,
    });
    let messages = network.messages.iter().map(|each| PageMessageRow {
        purpose: purpose(each.purpose),
        count: each.count,
        bytes: each.bytes.0,
    });
    PageNetwork { links: super::table(links), messages: messages.collect() }
}
