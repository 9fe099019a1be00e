//! The tables that need no timeline.

use std::io;

use rankscope_analysis::CallPaths;
use rankscope_format::{RankState, SiteId};
use rankscope_tables::totals::{self, traffic_kinds};

use super::TableColumn::{Flag, Number, Text};
use super::{TableWriter, row};
use crate::ExportTask;

pub fn write<T: TableWriter>(task: &ExportTask) -> io::Result<()> {
    [ranks::<T>, sites::<T>, totals::<T>, traffic::<T>].iter().try_for_each(|table| table(task))
}

fn ranks<T: TableWriter>(&ExportTask { run, folder, .. }: &ExportTask) -> io::Result<()> {
    let columns =
        [Number("rank"), Text("host"), Flag("finalized"), Flag("whole_timeline"), Number("paused_ns")];
    let mut table = T::create(folder, "ranks", &columns)?;
    for rank in &run.ranks {
        let (host, finalized) = (run.hosts[rank.host].as_str(), rank.state == RankState::Finalized);
        row!(table; rank.rank, host, finalized, rank.has_whole_timeline(), rank.paused)?;
    }
    table.finish()
}

fn sites<T: TableWriter>(&ExportTask { run, folder, .. }: &ExportTask) -> io::Result<()> {
    let columns = [Number("site"), Text("function"), Text("caller"), Text("file"), Number("line")];
    let (mut table, places) = (T::create(folder, "sites", &columns)?, CallPaths::of(run));
    for site in (0..run.sites.len() as u32).map(SiteId) {
        let (function, place) = (places.path(site).function.as_str(), &places.path(site).place);
        row!(table; site, function, place.code().as_deref(), place.file.as_deref(), place.line)?;
    }
    table.finish()
}

fn totals<T: TableWriter>(&ExportTask { run, folder, .. }: &ExportTask) -> io::Result<()> {
    let columns = [
        Number("rank"),
        Number("site"),
        Text("function"),
        Number("count"),
        Number("time_ns"),
        Number("bytes"),
    ];
    let mut table = T::create(folder, "totals", &columns)?;
    for rank in &run.ranks {
        for (&site, calls) in &rank.totals.sites {
            let function = run.sites[site.index()].function.as_str();
            row!(table; rank.rank, site, function, calls.count, calls.time, calls.bytes)?;
        }
    }
    table.finish()
}

fn traffic<T: TableWriter>(&ExportTask { run, folder, collective_pairs, .. }: &ExportTask) -> io::Result<()> {
    let numbers = ["origin", "target", "messages", "bytes_out", "bytes_in"].map(Number);
    let mut table = T::create(folder, "traffic", &[&[Text("kind")], &numbers[..]].concat())?;
    for rank in &run.ranks {
        for it in traffic_kinds(collective_pairs).flat_map(|kind| totals::traffic(run, rank, kind)) {
            row!(table; it.kind, it.origin, it.target, it.messages, it.bytes_out, it.bytes_in)?;
        }
    }
    table.finish()
}
