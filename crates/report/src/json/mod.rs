//! The JSON of `report` and `diff`. Users' scripts depend on its names: add to them, never rename them.

mod diagnosis;
mod diff;
mod fields;
mod network;
mod object;
mod prediction;
mod regions;
mod totals;
mod trace;

use std::io::{self, Write};

use rankscope_analysis::Analysis;
use rankscope_analysis::traffic::COLLECTIVE_RANKS;
use rankscope_format::MadeBy;
use serde_json::json;

pub use diff::diff;
use object::Object;
pub use prediction::{prediction, sweep};
pub use regions::region;
pub use totals::kind_name;

const SCHEMA: u32 = 1;

/// With `all_traffic`, collective traffic is listed past [`COLLECTIVE_RANKS`].
pub fn report(analysis: &Analysis, all_traffic: bool, out: impl Write) -> io::Result<()> {
    let run = analysis.run;
    let mut object = Object::begin(out)?;
    object.value("schema", SCHEMA)?;
    let made_by = match run.made_by {
        MadeBy::Run => "run",
        MadeBy::Replay => "replay",
        MadeBy::Simulate => "simulate",
    };
    object.value("made_by", made_by)?;
    let prediction = (run.made_by != MadeBy::Run).then(|| {
        let scenario = run.scenario.as_ref();
        json!({ "machine": scenario.map(|it| &it.machine), "options": scenario.map(|it| &it.options) })
    });
    object.value("prediction", prediction)?;
    object.value("command", run.command.as_str())?;
    object.value("mpi", run.mpi.as_str())?;
    object.value("ranks", run.world_size)?;
    object.value("hosts", run.hosts.as_slice())?;
    object.value("complete", run.is_complete())?;
    object.value("duration_s", analysis.profile.duration.seconds())?;
    object.value("efficiency", fields::efficiency(analysis.efficiency))?;
    object.list("notes", run.notes.iter().map(|note| json!(note)))?;
    object.list(
        "damage",
        run.damage.iter().map(|damage| json!({ "file": damage.file, "text": damage.what })),
    )?;
    diagnosis::write(&mut object, analysis)?;
    totals::write(&mut object, analysis, all_traffic || run.world_size <= COLLECTIVE_RANKS)?;
    regions::write(&mut object, analysis)?;
    trace::write(&mut object, analysis)?;
    object.value("network", run.network.as_ref().map(network::profile))?;
    object.end()
}
