//! All that the page shows besides the timeline's tiles, in the form that [`types`] defines.

mod code;
mod heat_maps;
mod instances;
mod network;
mod outcome;
pub mod tolerance;
mod totals;
pub mod types;
mod waiting;

use std::io;

use rankscope_analysis::{Analysis, SourcePlace};
use rankscope_format::SiteId;
use rankscope_report::text::{self, Severity};

use crate::classes::SpanClasses;
use crate::span::ClassSum;
use crate::tile::{BINS, FRAME_RANKS, RANKS, TiledTimeline};
pub use instances::{SiteCalls, ThreadInstance, WorstInstances};
use types::{
    PageCallPath, PageEfficiency, PageFinding, PageManifest, PagePhase, PagePlace, PageRemark, PageReport,
    PageRows, PageSum,
};

/// The most rows that a table has, besides that of the ranks. They are the costliest.
const ROWS: usize = 2000;

pub fn json(
    analysis: &Analysis,
    classes: &SpanClasses,
    instances: &WorstInstances,
    timeline: Option<PageManifest>,
) -> io::Result<String> {
    let Analysis { run, profile, places, efficiency, findings, .. } = analysis;
    let remarks = text::remarks(analysis)
        .into_iter()
        .map(|(severity, text)| PageRemark { grave: severity == Severity::Bad, text });
    let findings = findings.iter().map(|finding| {
        Ok(PageFinding {
            observation: finding.observation.clone(),
            advice: finding.advice.clone(),
            prospect: finding.prospect(),
            time: finding.cost.0,
            worst: instances.worst(finding)?.map(|(instance, is_partial)| instance.for_page(is_partial)),
        })
    });
    let paths = (0..run.sites.len() as u32).map(|id| {
        let path = places.path(SiteId(id));
        let callers = path.telling_callers().map(SourcePlace::to_string).collect();
        PageCallPath { function: path.function.clone(), place: place(&path.place), callers }
    });
    let waiting = analysis.trace.as_ref().map(|trace| waiting::tables(analysis, trace, instances));
    let has_tolerance = analysis.trace.is_some()
        && run.world_size > 1
        && rankscope_analysis::what_if::has_quick_tolerance(run);
    let report = PageReport {
        tolerance: has_tolerance.then(|| tolerance::of(run).ok().flatten()).flatten(),
        command: run.command.clone(),
        prediction: text::scenario(run),
        outcome: outcome::of(analysis),
        facts: text::facts(analysis),
        world_size: run.world_size,
        hosts: run.hosts.clone(),
        duration: profile.duration.0,
        recorded: profile.recorded().0,
        all_time: profile.all_time().0,
        efficiency: efficiency.map(|it| PageEfficiency {
            parallel: it.parallel,
            load_balance: it.load_balance,
            communication: it.communication,
            serialisation: it.serialisation(),
            transfer: it.transfer,
            threads: it.threads(),
        }),
        phases: phases(analysis),
        efficiency_over_time: analysis.phases.over_time.clone(),
        remarks: table(remarks),
        hang_report: table(text::hang_report_rows(analysis).into_iter()),
        findings: findings.collect::<io::Result<_>>()?,
        verdict: text::verdict(analysis).map(|(_, text)| text),
        categories: classes.categories(),
        paths: paths.collect(),
        ranks: totals::ranks(analysis),
        code: analysis.code.as_ref().map(|profile| code::of(analysis, profile)).transpose()?,
        regions: totals::regions(analysis),
        functions: totals::functions(analysis, instances),
        sites: totals::sites(analysis, instances),
        sizes: totals::sizes(analysis),
        traffic: heat_maps::traffic(run),
        function_map: heat_maps::functions(analysis),
        network: run.network.as_ref().map(|network| network::tables(network, profile.duration)),
        waiting: waiting.transpose()?,
        timeline,
    };
    Ok(serde_json::to_string(&report)?)
}

fn phases(Analysis { phases, places, .. }: &Analysis) -> Vec<PagePhase> {
    let rows = phases.all.iter().zip(1..).map(|(phase, number)| {
        let facts = phase.time_loop.iter().flat_map(|time_loop| text::loop_facts(time_loop, places));
        let facts = facts.map(|fact| format!("{}.", rankscope_analysis::words::capitalised(&fact)));
        PagePhase {
            name: format!("{number} {}", phase.kind),
            from: phase.from.0,
            to: phase.to.0,
            iterations: phase.time_loop.as_ref().map(|it| it.iterations),
            parallel: phase.efficiency.map(|it| it.parallel),
            load_balance: phase.efficiency.map(|it| it.load_balance),
            facts: facts
                .chain(phase.findings.iter().flatten().take(1).map(|it| it.observation.clone()))
                .collect(),
        }
    });
    rows.collect()
}

pub fn manifest(
    analysis: &Analysis,
    timeline: &TiledTimeline,
    classes: &SpanClasses,
) -> io::Result<PageManifest> {
    let coverage = analysis.trace.as_ref().map(|trace| &trace.coverage);
    Ok(PageManifest {
        from: timeline.from,
        to: timeline.to,
        home: coverage.map_or([timeline.from, timeline.to], |coverage| [coverage.from.0, coverage.run_end.0]),
        finished: analysis.hang_report.is_none(),
        preview: false,
        top: timeline.top,
        strides: timeline.strides(),
        tile_bins: BINS,
        tile_ranks: RANKS,
        frame_ranks: FRAME_RANKS,
        lanes: timeline
            .lanes
            .iter()
            .map(|lane| (lane.rank, lane.thread, lane.life.from, lane.life.to))
            .collect(),
        classes: classes.names(analysis.run),
        regions: classes.regions(analysis.run),
        sums: sums(&timeline.sums(0..timeline.ranks, timeline.from, timeline.to + 1)?),
    })
}

pub fn sums(sums: &[(u8, ClassSum)]) -> Vec<PageSum> {
    let row =
        |&(track, ClassSum { class, time, count, bytes })| PageSum { track, kind: class, time, count, bytes };
    sums.iter().map(row).collect()
}

fn place(place: &SourcePlace) -> PagePlace {
    PagePlace { source: place.source(), code: place.code(), file: place.file.clone() }
}

/// The first rows, and how many there are in all.
fn table<Row>(rows: impl ExactSizeIterator<Item = Row>) -> PageRows<Row> {
    PageRows { count: rows.len(), rows: rows.take(ROWS).collect() }
}
