//! What a run means: where its time went, who talked to whom, and what to fix first.
//!
//! ```
//! use rankscope_analysis::Analysis;
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2)?;
//! let barrier = writer.site("MPI_Barrier", &[]);
//! writer.push(WorldRank(0), &Event::call(barrier, Nanos(50), Nanos(100), vec![]))?;
//! writer.push(WorldRank(1), &Event::call(barrier, Nanos(100), Nanos(100), vec![]))?;
//! writer.finish()?;
//!
//! let run = Run::open(folder.path())?;
//! let analysis = Analysis::of_totals(&run);
//! assert_eq!(analysis.efficiency.unwrap().load_balance, 0.75);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod efficiency;
mod places;
mod profile;
mod symbols;
pub mod traffic;
pub mod words;

use rankscope_format::Run;

pub use efficiency::Efficiency;
pub use places::{CallPath, Place, Places};
pub use profile::{FunctionTotals, PathTotals, Profile, RankTime, SiteTotals, is_outside_span};
pub use symbols::{open, store_symbols};

/// All that a report tells of one run.
pub struct Analysis<'run> {
    pub run: &'run Run,
    pub places: Places,
    pub profile: Profile,
    pub efficiency: Option<Efficiency>,
}

impl<'run> Analysis<'run> {
    /// What the totals tell. It reads no timeline.
    pub fn of_totals(run: &'run Run) -> Self {
        let places = Places::of(run);
        let profile = Profile::of(run, &places);
        let efficiency = Efficiency::of(run, &profile);
        Self { run, places, profile, efficiency }
    }
}
