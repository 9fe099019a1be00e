//! Everything that takes a pass over a run's timelines: matching, clock alignment, waits, delay costs and
//! the critical path. `docs/analysis.md` defines the results.
//!
//! [`analyse`] returns the sums. Viewers call [`observe`], and exporters [`stream`], with an [`Observer`].
//! That gets the [`ObservedStreams`] that it asks for: every event, message, one-sided epoch, wait and segment of the
//! critical path, on the aligned clock. A stream that is not asked for is never built.
//!
//! ```
//! use rankscope_format::{Bytes, Event, MadeBy, Nanos, Op, Run, RunWriter, SendMode, WorldRank};
//! use rankscope_wait_states::{MatchedMessage, Observer, WaitPattern, ObservedStreams};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2)?;
//! let (comm, tag, bytes, request) = (writer.world(), 7, Bytes(800), None);
//! let send = Op::Send { comm, peer: WorldRank(1), tag, bytes, mode: SendMode::Standard, request };
//! let site = writer.site("MPI_Send", &[]);
//! writer.push(WorldRank(0), &Event::call(site, Nanos(40), Nanos(45), vec![send]))?;
//! let receive = Op::Recv { comm, peer: WorldRank(0), tag, bytes, request };
//! let site = writer.site("MPI_Recv", &[]);
//! writer.push(WorldRank(1), &Event::call(site, Nanos(10), Nanos(50), vec![receive]))?;
//! writer.finish()?;
//!
//! struct Arrows(Vec<(Nanos, Nanos)>);
//! impl Observer for Arrows {
//!     fn streams(&self) -> ObservedStreams {
//!         ObservedStreams { messages: true, ..ObservedStreams::default() }
//!     }
//!     fn message(&mut self, message: &MatchedMessage) -> std::io::Result<()> {
//!         self.0.push((message.send.enter, message.received));
//!         Ok(())
//!     }
//! }
//!
//! let mut arrows = Arrows(Vec::new());
//! let trace = rankscope_wait_states::observe(&Run::open(folder.path())?, &mut arrows)?;
//! assert_eq!(arrows.0, [(Nanos(40), Nanos(50))]);
//! assert_eq!((trace.waits[0].pattern, trace.waits[0].time), (WaitPattern::LateSender, Nanos(30)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Inside
//!
//! | Module | Its job |
//! |---|---|
//! | `passes` | the order of the work, and what goes on side by side |
//! | `forward_pass` | moves through all timelines together, in rounds, with the ranks split into shards |
//! | `rank` | turns one rank's events into notes for the matchers, and their answers into waits |
//! | `matching` | pairs up messages, collectives and epochs |
//! | `pending_calls`, `history` | one thread's undecided calls, and what it did before them |
//! | `delay` | records each wait, one batch of rounds behind the forward pass, then follows the waits backwards |
//! | `workers`, `mailboxes` | what passes between shards, and between the processes that have them |
//! | `rank_sums`, `summary`, `extrapolation` | the results, and estimates for the whole from stretches |
//! | `clocks` | a forward pass of its own beforehand, if the ranks read more than one clock |
#![forbid(unsafe_code)]

mod clocks;
mod delay;
mod extrapolation;
mod forward_pass;
mod history;
mod mailboxes;
mod matching;
mod observer;
mod observer_batch;
mod output;
mod pass_context;
mod passes;
mod pending_calls;
mod predicting_map;
mod rank;
mod rank_sums;
mod results;
mod summary;
#[cfg(test)]
mod tests;
mod workers;

use std::fs::File;
use std::io;

use rankscope_format::{OpenError, Run};

pub use clocks::{ClockAlignment, ClockCorrection};
pub use observer::{
    EpochKind, MatchedMessage, ObservedStreams, Observer, PathSegment, ProgressObserver, RmaEpoch, Wait,
};
pub use rank::lookahead::{ForeseenEnding, Lookahead};
pub use rank_sums::WorkerSums;
pub use results::*;
pub use workers::{ShardLayout, WorkerLink, Workers};

use forward_pass::PassTuning;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] OpenError),
    #[error("cannot use a temporary file in {folder} (TMPDIR names another folder): {cause}")]
    Spill { folder: String, cause: io::Error },
    #[error(transparent)]
    Observer(io::Error),
}

impl Error {
    fn spill(cause: io::Error) -> Self {
        Self::Spill { folder: std::env::temp_dir().display().to_string(), cause }
    }
}

/// Analyses a run on all cores. `progress` gets the share of the work that is done, from 0 to 1.
pub fn analyse(run: &Run, progress: impl FnMut(f64)) -> Result<WaitAnalysis, Error> {
    observe(run, &mut observer::ProgressObserver(progress))
}

/// Like [`analyse`], and has `beside` use the cores that its last step leaves idle. With a `share`, it analyses only stretches
/// that make up so much of the run. The rest is then only read, which is several times as fast.
pub fn analyse_beside(
    run: &Run,
    share: Option<f64>,
    progress: impl FnMut(f64),
    beside: impl FnOnce(&ClockAlignment) + Send,
) -> Result<WaitAnalysis, Error> {
    let (began, ended) = run.span();
    let stretches = share.map(|share| rank::stretches::Stretches::new(ended - began, share));
    passes::analyse(
        run,
        &mut observer::ProgressObserver(progress),
        PassTuning { stretches, ..PassTuning::DEFAULT },
        beside,
    )
}

/// Like [`analyse`], and passes the details to `observer` on the way.
pub fn observe(run: &Run, observer: &mut dyn Observer) -> Result<WaitAnalysis, Error> {
    passes::analyse(run, observer, PassTuning::DEFAULT, |_| {})
}

/// Like [`observe`], for those who need neither the sums nor the critical path. It takes no temporary file.
pub fn stream(run: &Run, observer: &mut dyn Observer) -> Result<(), Error> {
    passes::stream(run, None, observer, PassTuning::DEFAULT)
}

/// Like [`stream`], with the clocks that an earlier pass has aligned.
pub fn stream_aligned(run: &Run, clocks: &ClockAlignment, observer: &mut dyn Observer) -> Result<(), Error> {
    passes::stream(run, Some(clocks), observer, PassTuning::DEFAULT)
}

/// One worker's part of [`observe`]. `share` has the ranks of its [shards](ShardLayout), and its observer gets what
/// belongs to them, apart from the critical path. It writes its records of waits into an empty file.
pub fn observe_share(
    share: &Run,
    workers: Workers,
    observer: &mut dyn Observer,
    records: File,
) -> Result<WorkerSums, Error> {
    let spill = delay::SpillFile::in_file(records, Vec::new());
    let (sums, spill) = passes::sweep((share, workers), observer, PassTuning::DEFAULT, spill)?;
    Ok(WorkerSums { record_ends: spill.into_ends().map_err(Error::spill)?, ..sums })
}

/// The rest of [`observe`], from what each worker has found and written. The observer gets the critical path.
pub fn conclude(
    run: &Run,
    parts: Vec<(WorkerSums, File)>,
    observer: &mut dyn Observer,
) -> Result<WaitAnalysis, Error> {
    let with_spill = |(mut sums, file): (WorkerSums, File)| {
        let ends = std::mem::take(&mut sums.record_ends);
        (sums, delay::SpillFile::in_file(file, ends))
    };
    passes::conclude(run, parts.into_iter().map(with_spill).collect(), observer, PassTuning::DEFAULT)
}

/// Only the first step of [`analyse`], for those who then read the timelines themselves.
pub fn align_clocks(run: &Run, progress: impl FnMut(f64)) -> Result<ClockAlignment, Error> {
    let ranks = pass_context::outline(run, Workers::ALONE);
    Ok(clocks::align((run, Workers::ALONE), &ranks, PassTuning::DEFAULT, progress)?)
}
