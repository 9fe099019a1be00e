//! All that the page shows besides the timeline's tiles, as the JSON that `page/report.d.ts` describes.

mod heat_maps;
mod instances;
mod network;
mod outcome;
mod totals;
mod waiting;

use std::io;

use rankscope_analysis::{Analysis, SourcePlace};
use rankscope_format::SiteId;
use rankscope_report::text::{self, Severity};
use serde_json::{Value, json};

use crate::classes::SpanClasses;
use crate::span::ClassSum;
use crate::tile::{BINS, FRAME_RANKS, RANKS, TiledTimeline};
pub use instances::{SiteCalls, ThreadInstance, WorstInstances};

/// The most rows that a table has, besides that of the ranks. They are the costliest.
const ROWS: usize = 2000;

pub fn json(
    analysis: &Analysis,
    classes: &SpanClasses,
    instances: &WorstInstances,
    timeline: Value,
) -> io::Result<String> {
    let Analysis { run, profile, places, efficiency, findings, .. } = analysis;
    let remarks = text::remarks(analysis)
        .into_iter()
        .map(|(gravity, text)| json!({ "grave": gravity == Severity::Bad, "text": text }));
    let findings = findings.iter().map(|finding| {
        Ok(json!({
            "observation": finding.observation,
            "advice": finding.advice,
            "prospect": finding.prospect(),
            "time": finding.cost.0,
            "worst": instances.worst(finding)?.map(|(instance, is_partial)| instance.json(is_partial)),
        }))
    });
    let sites = (0..run.sites.len() as u32).map(|id| {
        let path = places.path(SiteId(id));
        let callers: Vec<_> = path.callers.iter().map(SourcePlace::to_string).collect();
        json!({ "function": path.function, "place": place(&path.place), "callers": callers })
    });
    let waiting = analysis.trace.as_ref().map(|trace| waiting::tables(analysis, trace, instances));
    let report = json!({
        "command": run.command,
        "prediction": text::scenario(run),
        "outcome": outcome::of(analysis),
        "facts": text::facts(analysis),
        "worldSize": run.world_size,
        "hosts": run.hosts,
        "duration": profile.duration.0,
        "recorded": profile.recorded().0,
        "efficiency": efficiency.map(|it| {
            json!({ "parallel": it.parallel, "loadBalance": it.load_balance, "communication": it.communication,
                "serialisation": it.serialisation(), "transfer": it.transfer })
        }),
        "remarks": table(remarks),
        "hang_report": table(text::hang_report_rows(analysis).into_iter().map(|row| json!(row))),
        "findings": findings.collect::<io::Result<Value>>()?,
        "verdict": text::verdict(analysis).map(|(_, text)| text),
        "categories": classes.categories(),
        "paths": sites.collect::<Value>(),
        "ranks": totals::ranks(analysis),
        "regions": totals::regions(analysis),
        "functions": totals::functions(analysis, instances),
        "sites": totals::sites(analysis, instances),
        "sizes": totals::sizes(analysis),
        "traffic": heat_maps::traffic(run),
        "functionMap": heat_maps::functions(analysis),
        "network": run.network.as_ref().map(|network| network::tables(network, profile.duration)),
        "waiting": waiting.transpose()?,
        "timeline": timeline,
    });
    Ok(report.to_string())
}

/// What the page must know of the timeline before it has any tile.
pub fn manifest(analysis: &Analysis, timeline: &TiledTimeline, classes: &SpanClasses) -> io::Result<Value> {
    let lanes =
        timeline.lanes.iter().map(|lane| json!([lane.rank, lane.thread, lane.life.from, lane.life.to]));
    Ok(json!({
        "from": timeline.from,
        "to": timeline.to,
        "home": analysis.trace.as_ref().map(|trace| [trace.coverage.from.0, trace.coverage.run_end.0]),
        "finished": analysis.hang_report.is_none(),
        "top": timeline.top,
        "strides": timeline.strides(),
        "tileBins": BINS,
        "tileRanks": RANKS,
        "frameRanks": FRAME_RANKS,
        "lanes": lanes.collect::<Value>(),
        "classes": classes.names(analysis.run),
        "regions": classes.regions(analysis.run),
        "sums": sums(&timeline.sums(0..timeline.ranks, timeline.from, timeline.to + 1)?),
    }))
}

pub fn sums(sums: &[(u8, ClassSum)]) -> Value {
    let row = |&(track, ClassSum { class, time, count, bytes }): &(u8, ClassSum)| json!({ "track": track, "kind": class, "time": time, "count": count, "bytes": bytes });
    sums.iter().map(row).collect()
}

fn place(place: &SourcePlace) -> Value {
    json!({ "source": place.source(), "code": place.code(), "file": place.file })
}

/// The first rows, and how many there are in all.
fn table(rows: impl ExactSizeIterator<Item = Value>) -> Value {
    json!({ "count": rows.len(), "rows": rows.take(ROWS).collect::<Value>() })
}
