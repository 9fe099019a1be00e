//! The arguments of the commands that make a run: where it goes, and how much of its timeline is kept.

use std::path::PathBuf;

use crate::new_run::{NewRun, RunFolderError};
use crate::size;

#[derive(Clone, clap::Args)]
pub struct OutputArgs {
    /// The folder for the run [default: rankscope-1, rankscope-2, ...]
    #[arg(short, long, value_name = "RUN")]
    pub output: Option<PathBuf>,

    /// Replace the run that is already in RUN, once the new one is whole
    #[arg(long, requires = "output")]
    pub force: bool,
}

impl OutputArgs {
    /// Makes the run's folder.
    pub fn create(&self) -> Result<NewRun, RunFolderError> {
        match &self.output {
            Some(run) => NewRun::create(run, self.force),
            None => NewRun::numbered(),
        }
    }
}

#[derive(clap::Args)]
pub struct TimelineArgs {
    /// Keep totals and no timeline
    #[arg(long, conflicts_with = "budget")]
    totals_only: bool,

    /// The size of each rank's timeline and samples; past it, only the totals go on, and samples thin out
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = size::parse)]
    budget: u64,
}

impl TimelineArgs {
    /// The bytes that each rank's timeline may take.
    pub fn budget(&self) -> u64 {
        if self.totals_only { 0 } else { self.budget }
    }
}
