//! The results of an analysis as tables of typed rows. A field's name is its key in `--json`, on which users' scripts
//! depend: add fields, and never rename one. `docs/json.md` says what each means.
//!
//! Times are seconds, and ranks are the world's. A table is an iterator, as some have a row for each pair of ranks.
//!
//! ```
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1)?;
//! let barrier = writer.site("MPI_Barrier", &[]);
//! writer.push(WorldRank(0), &Event::call(barrier, Nanos(50), Nanos(80), vec![]))?;
//! writer.finish()?;
//!
//! let run = Run::open(folder.path())?;
//! let row = rankscope_tables::totals::calls(&run).next().unwrap();
//! assert_eq!((row.function, row.totals.count), ("MPI_Barrier", 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod comparison;
pub mod diagnosis;
pub mod fields;
pub mod prediction;
pub mod regions;
pub mod samples;
pub mod structure;
pub mod timelines;
pub mod totals;
pub mod what_if;
