//! How slow a network the program bears, from that of its own run.

use rankscope_analysis::CallPaths;
use rankscope_analysis::what_if::{OwnNetwork, Tolerance};
use rankscope_format::Run;
use rankscope_replay::{Error, Replay, ReplayInput};
use rankscope_report::text::{self, ToleranceWords};

use super::types::PageTolerance;

/// Takes about twenty replays. `None` if the run does not replay.
pub fn of(run: &Run) -> Result<Option<PageTolerance>, Error> {
    let (own, input, places) = (OwnNetwork::of(run, &mut |_| {})?, ReplayInput::Run(run), CallPaths::of(run));
    let replay = Replay::of(&own.machine);
    let Some(base) =
        Some(replay.play(&input, &mut |_| {})?).filter(|it| it.stuck.is_empty() || !it.truncated.is_empty())
    else {
        return Ok(None);
    };
    let ToleranceWords { rows, sentences } =
        ToleranceWords::of(&Tolerance::of(&replay, &input, &base, Some(&places))?, Some(&places));
    Ok(Some(PageTolerance {
        network: text::own_network(&own),
        titles: ToleranceWords::TITLES.map(String::from),
        rows,
        sentences,
    }))
}
