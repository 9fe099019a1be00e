//! Look-ups in the output of `rankscope report --json`.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;

use serde_json::Value;

use crate::paths::rankscope;
use crate::process::output;

/// A row of `traffic`: origin, target, messages, bytes out and bytes in.
pub type TrafficTuple = (u64, u64, u64, u64, u64);

/// A run's report. Index it like the JSON: `report["complete"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Report(Value);

impl Report {
    #[track_caller]
    pub fn of(run: impl AsRef<Path>) -> Report {
        let printed = output(rankscope().arg("report").arg(run.as_ref()).arg("--json")).expect_success();
        Report::parse(&printed.stdout)
    }

    #[track_caller]
    pub fn parse(json: &str) -> Report {
        Report(serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in:\n{json}")))
    }

    /// The rows of one of the report's lists.
    #[track_caller]
    pub fn rows(&self, list: &str) -> &[Value] {
        let Some(rows) = self[list].as_array() else { panic!("the report has no list '{list}'") };
        rows
    }

    /// How often a rank called each function.
    pub fn counts(&self, rank: u64) -> BTreeMap<&str, u64> {
        self.column(rank, "count")
    }

    pub fn count(&self, rank: u64, function: &str) -> u64 {
        self.counts(rank).get(function).copied().unwrap_or(0)
    }

    /// The bytes of each function with which a rank sent or wrote any.
    pub fn bytes_by_function(&self, rank: u64) -> BTreeMap<&str, u64> {
        self.column(rank, "bytes")
    }

    pub fn bytes(&self, rank: u64, function: &str) -> u64 {
        self.bytes_by_function(rank).get(function).copied().unwrap_or(0)
    }

    pub fn seconds(&self, rank: u64, function: &str) -> f64 {
        let rows = self.rows("calls").iter().filter(|row| row["rank"] == rank && row["function"] == function);
        rows.map(|row| row["time_s"].as_f64().expect("a time")).sum()
    }

    /// The sorted rows of one kind: `p2p`, `rma` or `collective`.
    pub fn traffic(&self, kind: &str) -> Vec<TrafficTuple> {
        let rows = self.rows("traffic").iter().filter(|row| row["kind"] == kind);
        let fields = ["origin", "target", "messages", "bytes_out", "bytes_in"];
        rows.map(|row| fields.map(|field| number(row, field)).into()).collect()
    }

    fn column(&self, rank: u64, field: &str) -> BTreeMap<&str, u64> {
        let rows = self.rows("calls").iter().filter(|row| row["rank"] == rank);
        rows.map(|row| (row["function"].as_str().expect("a function's name"), number(row, field)))
            .filter(|&(_, value)| value > 0)
            .collect()
    }
}

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

fn number(row: &Value, field: &str) -> u64 {
    row[field].as_u64().unwrap_or_else(|| panic!("no whole number '{field}' in {row}"))
}
