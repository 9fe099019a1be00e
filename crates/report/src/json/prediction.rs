//! The JSON of `replay`.

use std::io::{self, Write};
use std::path::Path;

use rankscope_replay::Prediction;
use serde_json::{Value, json};

use super::object::Object;
use super::{SCHEMA, fields};

fn fields_of(prediction: &Prediction) -> [(&'static str, Value); 6] {
    let stuck: Vec<_> = prediction.stuck.iter().map(|&(rank, _)| rank).collect();
    [
        ("complete", prediction.is_complete().into()),
        ("duration_s", prediction.duration.seconds().into()),
        ("original_duration_s", prediction.original.map(|time| time.seconds()).into()),
        ("truncated", fields::ranks(&prediction.truncated)),
        ("stuck", fields::ranks(&stuck)),
        ("assumptions", prediction.assumptions.iter().map(|each| each.text()).collect()),
    ]
}

pub fn prediction(prediction: &Prediction, run: &Path, out: impl Write) -> io::Result<()> {
    let mut object = Object::begin(out)?;
    object.value("schema", SCHEMA)?;
    object.value("run", run.to_string_lossy())?;
    fields_of(prediction).into_iter().try_for_each(|(key, value)| object.value(key, value))?;
    object.end()
}

/// Each point is a value of `key`, as it was typed, and its prediction.
pub fn sweep(key: &str, points: &[(&str, Prediction)], out: impl Write) -> io::Result<()> {
    let mut object = Object::begin(out)?;
    object.value("schema", SCHEMA)?;
    object.value("key", key)?;
    let row = |(value, prediction): &(&str, Prediction)| {
        [("value", json!(value))].into_iter().chain(fields_of(prediction)).collect()
    };
    object.list("sweep", points.iter().map(row))?;
    object.end()
}
