//! The JSON of `report`, `diff` and `replay`: which tables each has, under which keys. Users' scripts depend on these
//! names: add to them, never rename them.

mod object;

use std::io::{self, Write};
use std::path::Path;

use crate::text::PredictionExtras;
use object::JsonObjectWriter;
use rankscope_analysis::Analysis;
use rankscope_analysis::compare::Comparison;
use rankscope_analysis::gate::Gate;
use rankscope_analysis::regions::RegionTotals;
use rankscope_analysis::scaling::ScalingFit;
use rankscope_analysis::traffic::COLLECTIVE_RANKS;
use rankscope_format::WorldRank;
use rankscope_replay::Prediction;
use rankscope_tables::fields::{EfficiencyFields, numbers};
use rankscope_tables::{
    comparison, diagnosis, prediction, regions, samples, structure, timelines, totals, what_if,
};
use rankscope_wait_states::WaitAnalysis;

const SCHEMA: u32 = 1;

fn begin<W: Write>(out: W) -> io::Result<JsonObjectWriter<W>> {
    let mut object = JsonObjectWriter::begin(out)?;
    object.value("schema", SCHEMA).map(|()| object)
}

/// With `all_traffic`, collective traffic is listed past [`COLLECTIVE_RANKS`].
pub fn report(analysis: &Analysis, all_traffic: bool, out: impl Write) -> io::Result<()> {
    let (run, mut object) = (analysis.run, begin(out)?);
    object.value("made_by", run.made_by.command())?;
    object.value("prediction", prediction::scenario(run))?;
    object.value("job", run.job)?;
    object.list("jobs", structure::jobs(run))?;
    object.value("part", run.part.as_ref().map(|part| &part.name))?;
    object.value("command", &run.command)?;
    object.value("mpi", &run.mpi)?;
    object.value("ranks", run.world_size)?;
    object.value("hosts", &run.hosts)?;
    object.value("complete", run.is_complete())?;
    object.value("duration_s", analysis.profile.duration.seconds())?;
    object.value("efficiency", EfficiencyFields::from(analysis.efficiency))?;
    object.list("programs", structure::programs(analysis))?;
    object.list("phases", structure::phases(analysis))?;
    object.value("efficiency_over_time", &analysis.phases.over_time)?;
    object.list("notes", &run.notes)?;
    object.list("damage", totals::damage(run))?;

    let hang_report = analysis.hang_report.as_ref();
    object.list("findings", diagnosis::findings(analysis))?;
    object.value("deadlock", numbers(hang_report.map_or(&[], |job| &job.deadlock)))?;
    object.value("suspected_deadlock", numbers(hang_report.map_or(&[], |job| &job.suspected)))?;
    object.list("mismatched_collectives", diagnosis::mismatched_collectives(analysis))?;
    object.list("verdicts", diagnosis::verdicts(analysis))?;
    object.list("waiting", diagnosis::waiting(analysis))?;

    let missing = (0..run.world_size).filter(|&rank| run.rank(WorldRank(rank)).is_none());
    object.value("missing_ranks", Vec::from_iter(missing))?;
    object.list("per_rank", totals::per_rank(analysis))?;
    object.value("sampling", analysis.code.as_ref().map(samples::sampling))?;
    object.list("profile", samples::profile(analysis))?;
    object.list("open_calls", totals::open_calls(analysis))?;
    object.list("variables", totals::variables(run))?;
    calls_and_traffic(&mut object, analysis, all_traffic)?;
    match &analysis.regions {
        Some(all) => object.list("regions", regions::regions(run, all))?,
        None => object.value("regions", ())?,
    }
    from_timelines(&mut object, analysis)?;
    object.value("network", run.network.as_ref().map(prediction::network))?;
    object.end()
}

fn calls_and_traffic(
    object: &mut JsonObjectWriter<impl Write>,
    analysis: &Analysis,
    all_traffic: bool,
) -> io::Result<()> {
    let Analysis { run, profile, .. } = analysis;
    object.list("calls", totals::calls(run))?;
    object.list("sites", totals::sites(profile))?;
    object.list("call_paths", totals::call_paths(analysis))?;
    object.list("sizes", totals::sizes(profile))?;
    let with_collectives = all_traffic || run.world_size <= COLLECTIVE_RANKS;
    object.value("collective_traffic_listed", with_collectives)?;
    let of_kind = |kind| run.ranks.iter().flat_map(move |rank| totals::traffic(run, rank, kind));
    object.list("traffic", totals::traffic_kinds(with_collectives).flat_map(of_kind))
}

/// Without timelines, the lists are empty and the rest is null.
fn from_timelines(object: &mut JsonObjectWriter<impl Write>, analysis: &Analysis) -> io::Result<()> {
    let (places, known, nothing) = (&analysis.places, analysis.trace.as_ref(), WaitAnalysis::default());
    let trace = known.unwrap_or(&nothing);
    let (matching, unmatched) = (&trace.matching, |operation| timelines::unmatched(places, operation));
    object.value("coverage", known.map(timelines::coverage))?;
    object.list("clocks", timelines::clocks(analysis.run, trace))?;
    object.value("clock_violations", known.map(|_| matching.clock_violations))?;
    object.value("matched", known.map(|_| matching.messages))?;
    object.value("unmatched", known.map(|_| matching.unmatched))?;
    object.list("unmatched_messages", matching.unmatched_messages.iter().map(unmatched))?;
    object.value("unmatched_others", known.map(|_| matching.unmatched_others))?;
    object.list("unmatched_other_operations", matching.unmatched_other_operations.iter().map(unmatched))?;
    object.list("waits", timelines::waits(places, trace))?;
    object.list("polling", timelines::polling(places, trace))?;
    object.list("delays", timelines::delays(places, trace))?;
    object.value("unexplained_wait_s", known.map(|_| trace.unexplained.seconds()))?;
    object.value("critical_path_s", known.map(|_| trace.critical_path.length.seconds()))?;
    object.list("critical_path", timelines::critical_path(places, trace))?;
    object.list("critical_path_ranks", timelines::critical_path_ranks(trace))?;
    object.list("queues", timelines::queues(trace))
}

/// One region. `analysis` is that of the run narrowed to its calls, and `stays` that of the time spent in it.
pub fn region(
    analysis: &Analysis,
    stays: &Analysis,
    region: &RegionTotals,
    all_traffic: bool,
    out: impl Write,
) -> io::Result<()> {
    let (run, mut object) = (analysis.run, begin(out)?);
    object.value("ranks", run.world_size)?;
    object.value("complete", run.is_complete())?;
    object.value("region", regions::region(run, region))?;
    calls_and_traffic(&mut object, analysis, all_traffic)?;
    object.value("efficiency", EfficiencyFields::from(stays.efficiency))?;
    object.list("findings", diagnosis::findings(stays))?;
    object.list("profile", samples::profile(stays))?;
    from_timelines(&mut object, stays)?;
    object.end()
}

pub fn diff(
    compared: &Comparison,
    gate: &Gate,
    fit: Option<&Result<ScalingFit, String>>,
    out: impl Write,
) -> io::Result<()> {
    let mut object = begin(out)?;
    object.value("failed", gate.is_set.then_some(!gate.failures.is_empty()))?;
    object.list("failures", gate.failures.iter().map(|(_, sentence)| sentence))?;
    object.list("remarks", &gate.remarks)?;
    object.list("checks", comparison::checks(gate))?;
    object.list("runs", comparison::runs(compared, gate))?;
    object.list("functions", comparison::functions(compared))?;
    object.list("sites", comparison::sites(compared))?;
    object.value("scaling", fit.and_then(|fit| fit.as_ref().ok()).map(what_if::scaling))?;
    object.value("scaling_declined", fit.and_then(|fit| fit.as_ref().err()))?;
    object.end()
}

pub fn prediction(
    predicted: &Prediction,
    extras: &PredictionExtras,
    run: &Path,
    out: impl Write,
) -> io::Result<()> {
    let mut object = begin(out)?;
    object.value("run", run.to_string_lossy())?;
    object.fields(prediction::outcome(None, predicted))?;
    object.value("own_network", extras.own_network.map(what_if::own_network))?;
    object.value("tolerance", extras.tolerance.map(|it| what_if::tolerance(it, extras.places)))?;
    object.end()
}

/// An object with the fields of `value`.
pub fn fields(value: impl serde::Serialize, out: impl Write) -> io::Result<()> {
    let mut object = begin(out)?;
    object.fields(value)?;
    object.end()
}

/// Each point is a value of `key`, as it was typed, and its prediction.
pub fn sweep(key: &str, points: &[(&str, Prediction)], out: impl Write) -> io::Result<()> {
    let mut object = begin(out)?;
    object.value("key", key)?;
    object
        .list("sweep", points.iter().map(|(value, predicted)| prediction::outcome(Some(value), predicted)))?;
    object.end()
}
