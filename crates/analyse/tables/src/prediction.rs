//! What a replay or a simulation adds: its scenario, its outcome, and the profile of its network.

use rankscope_analysis::network::{busiest, parts};
use rankscope_format::{Nanos, NetworkProfile, Run};
use rankscope_replay::Prediction;
use serde::Serialize;

use crate::fields::numbers;

#[derive(Serialize)]
pub struct ScenarioFields<'a> {
    pub machine: Option<&'a str>,
    pub options: Option<&'a [String]>,
}

/// `None` for a recorded run.
pub fn scenario(run: &Run) -> Option<ScenarioFields<'_>> {
    let (machine, options) =
        run.scenario.as_ref().map(|it| (it.machine.as_str(), it.options.as_slice())).unzip();
    run.made_by.is_prediction().then_some(ScenarioFields { machine, options })
}

/// A replay's outcome. In a sweep it has the swept value, as it was typed.
#[derive(Serialize)]
pub struct PredictionRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<&'a str>,
    pub complete: bool,
    pub duration_s: f64,
    pub original_duration_s: Option<f64>,
    pub truncated: Vec<u32>,
    pub stuck: Vec<u32>,
    pub assumptions: Vec<&'static str>,
}

pub fn outcome<'a>(value: Option<&'a str>, prediction: &Prediction) -> PredictionRow<'a> {
    PredictionRow {
        value,
        complete: prediction.is_complete(),
        duration_s: prediction.duration.seconds(),
        original_duration_s: prediction.original.map(Nanos::seconds),
        truncated: numbers(&prediction.truncated),
        stuck: prediction.stuck.iter().map(|(rank, _)| rank.0).collect(),
        assumptions: prediction.assumptions.iter().map(|each| each.text()).collect(),
    }
}

#[derive(Serialize)]
pub struct NetworkTables<'a> {
    pub links: Vec<LinkRow<'a>>,
    pub messages: Vec<PurposeRow>,
    pub matches: Vec<ProtocolRow>,
    pub moved: Vec<MovedRow>,
}

#[derive(Serialize)]
pub struct LinkRow<'a> {
    pub name: &'a str,
    pub bandwidth: u64,
    pub messages: u64,
    pub bytes: u64,
    pub busy_s: Option<f64>,
}

#[derive(Serialize)]
pub struct PurposeRow {
    pub purpose: String,
    pub algorithm: Option<&'static str>,
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct ProtocolRow {
    pub protocol: &'static str,
    pub expected: u64,
    pub unexpected: u64,
}

#[derive(Serialize)]
pub struct MovedRow {
    pub at_s: f64,
    pub sent: u64,
    pub delivered: u64,
}

pub fn network(network: &NetworkProfile) -> NetworkTables<'_> {
    let links = busiest(network).into_iter().map(|link| LinkRow {
        name: &link.name,
        bandwidth: link.bandwidth,
        messages: link.messages,
        bytes: link.bytes.0,
        busy_s: link.busy.map(Nanos::seconds),
    });
    let messages = network.messages.iter().map(|each| {
        let (purpose, algorithm) = parts(each.purpose);
        PurposeRow { purpose, algorithm, messages: each.count, bytes: each.bytes.0 }
    });
    let matches = network.matches.iter().map(|each| ProtocolRow {
        protocol: each.protocol.name(),
        expected: each.expected,
        unexpected: each.unexpected,
    });
    let moved = (1..).zip(&network.moved).map(|(step, moved)| MovedRow {
        at_s: network.interval.seconds() * f64::from(step),
        sent: moved.sent.0,
        delivered: moved.delivered.0,
    });
    NetworkTables {
        links: links.collect(),
        messages: messages.collect(),
        matches: matches.collect(),
        moved: moved.collect(),
    }
}
