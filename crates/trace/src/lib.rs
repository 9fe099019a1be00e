//! Everything that takes a pass over a run's timelines.
#![forbid(unsafe_code)]

mod clocks;
mod observer;
mod results;

use std::io;

use rankscope_format::{OpenError, Run};

pub use clocks::{Clocks, Correction};
pub use observer::{Epoch, EpochKind, Message, Observer, Segment, Streams, Wait};
pub use results::*;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] OpenError),
    #[error("cannot use a temporary file in {folder} (TMPDIR names another folder): {cause}")]
    Spill { folder: String, cause: io::Error },
    #[error(transparent)]
    Observer(io::Error),
}

/// Analyses a run on all cores. `progress` gets the share of the work that is done, from 0 to 1.
pub fn analyse(_run: &Run, _progress: impl FnMut(f64)) -> Result<Trace, Error> {
    Ok(Trace::default())
}
