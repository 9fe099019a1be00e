//! `rankscope export`: each format is read by its own reader, and must count what the run's totals do.

mod monitoring;
mod output;
mod readers;
mod simgrid;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use rankscope_format::Run;
use rankscope_testkit::{Output, Report, output, python, rankscope, root};
use serde_json::{Value, json};

const READ: [&str; 5] = ["otf2", "perfetto", "paje", "csv", "parquet"];

fn export(run: &Path, format: &str, path: &Path) -> Command {
    let mut command = rankscope();
    command.arg("export").arg(run).args(["--to", format, "-o"]).arg(path);
    command
}

#[track_caller]
fn assert_refused(printed: Output, text: &str) {
    assert!(printed.status.code() == Some(2) && printed.stderr.contains(text), "no '{text}' in: {printed}");
}

/// What the readers count in a run's exports, by format, as `tests/read_exports.py` prints it.
struct Exports {
    counts: Value,
    run: Run,
    report: Report,
    /// What the last export said.
    said: String,
}

impl Exports {
    fn of(run: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |format| output(&mut export(run, format, &folder.path().join(format))).expect_success().stderr;
        let [.., said] = READ.map(write);
        let mut reader = Command::new(python());
        reader.arg(root().join("tests/read_exports.py")).arg(folder.path()).args(READ);
        let counts = serde_json::from_str(&output(&mut reader).expect_success().stdout).unwrap();
        Self { counts, run: Run::open(run).unwrap(), report: Report::of(run), said }
    }

    /// Of a run in which every call and message is in the timelines.
    fn checked(run: &Path) -> Self {
        let exports = Self::of(run);
        exports.assert_calls();
        let mut messages = BTreeMap::new();
        for (origin, target, count, bytes, _) in exports.report.traffic("p2p") {
            messages
                .extend([(format!("{origin}>{target}"), count), (format!("{origin}>{target} bytes"), bytes)]);
        }
        exports.assert_messages(json!(messages));
        exports
    }

    fn assert_messages(&self, expected: Value) {
        READ.iter().for_each(|&format| assert_eq!(self.counts[format]["messages"], expected, "in {format}"));
    }

    fn assert_calls(&self) {
        let mut polls = 0;
        for rank in &self.run.ranks {
            let mut expected = BTreeMap::<&str, u64>::new();
            let calls = rank.totals.sites.iter().map(|(site, calls)| {
                let failed = rank.totals.failed_polls.get(site).map_or(0, |failed| failed.count);
                polls += failed;
                (*site, calls.count - failed)
            });
            let open = rank.open_calls.iter().filter(|call| !call.polling).map(|call| (call.site, 1));
            for (site, count) in calls.chain(open).filter(|&(_, count)| count > 0) {
                *expected.entry(&self.run.sites[site.index()].function).or_default() += count;
            }
            for format in READ {
                let mut found =
                    self.counts[format]["names"][rank.rank.to_string()].as_object().unwrap().clone();
                found.retain(|name, _| name.starts_with("MPI"));
                assert_eq!(json!(found), json!(expected), "rank {} in {format}", rank.rank);
            }
        }
        for format in ["otf2", "perfetto", "csv", "parquet"] {
            assert_eq!(self.records(format, "failed polls"), polls, "in {format}");
        }
        let sum =
            |list, key| self.report.rows(list).iter().map(|row| row[key].as_f64().unwrap()).sum::<f64>();
        for format in ["csv", "parquet"] {
            let found =
                ["total calls", "total bytes", "traffic rows"].map(|key| self.records(format, key) as f64);
            assert_eq!(
                found,
                [sum("calls", "count"), sum("calls", "bytes"), self.report.rows("traffic").len() as f64]
            );
            assert_eq!(self.records(format, "waiting") as f64, (sum("waits", "time_s") * 1e9).round());
        }
    }

    fn records(&self, format: &str, kind: &str) -> u64 {
        self.counts[format]["records"][kind].as_u64().unwrap_or(0)
    }

    fn named(&self, format: &str, rank: u32, name: &str) -> u64 {
        self.counts[format]["names"][rank.to_string()][name].as_u64().unwrap_or(0)
    }
}
