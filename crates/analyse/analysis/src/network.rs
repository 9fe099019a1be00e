//! Reading the profile of a simulated network.

use std::cmp::Reverse;

use rankscope_format::{LinkLoad, Nanos, NetworkProfile, Purpose};

use crate::words::ratio;

/// The links that carried anything, the busiest first.
pub fn busiest(network: &NetworkProfile) -> Vec<&LinkLoad> {
    let mut links: Vec<_> = network.links.iter().collect();
    links.sort_by_key(|link| Reverse((link.busy, link.bytes)));
    links
}

/// The share of the run for which a link's traffic would keep it full. `None` if flows do not compete for it.
pub fn load(link: &LinkLoad, duration: Nanos) -> Option<f64> {
    link.busy.map(|busy| ratio(busy, duration).min(1.0))
}

/// A kind of operation in lower case, and a collective's algorithm.
pub fn parts(purpose: Purpose) -> (String, Option<&'static str>) {
    match purpose {
        Purpose::PointToPoint => ("p2p".into(), None),
        Purpose::Put => ("put".into(), None),
        Purpose::Get => ("get".into(), None),
        Purpose::Control => ("control".into(), None),
        Purpose::Collective(kind, algorithm) => {
            let spaced = format!("{kind:?}").chars().fold(String::new(), |mut name, letter| {
                name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
                name + &letter.to_lowercase().to_string()
            });
            (spaced, Some(algorithm.name()))
        }
    }
}

/// `allreduce (recursive doubling)`.
pub fn purpose(purpose: Purpose) -> String {
    match (purpose, parts(purpose)) {
        (Purpose::PointToPoint, _) => "point to point".into(),
        (_, (kind, None)) => kind,
        (_, (kind, Some(algorithm))) => format!("{kind} ({})", algorithm.replace('_', " ")),
    }
}
