//! A run as a web page. `docs/viewing.md` describes it.
//!
//! One pass over the run makes an [`TimelineIndex`]: the report, and each thread's spans in trees of sums. The page
//! draws its timeline from *tiles* that are cut from those trees. A [`PageServer`] gives them on demand, and
//! [`write_page`] embeds as many as fit into one file. The page's own sources are in `page/`.
//!
//! ```
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//! use rankscope_view::{IndexPlan, TimelineIndex, write_page};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1)?;
//! let barrier = writer.site("MPI_Barrier", &[]);
//! writer.push(WorldRank(0), &Event::call(barrier, Nanos(50), Nanos(100), vec![]))?;
//! writer.finish()?;
//!
//! let index = TimelineIndex::build(&Run::open(folder.path())?, IndexPlan::WHOLE, tempfile::tempfile()?, &mut |_| {})?;
//! let mut page = Vec::new();
//! write_page(&index, &mut page)?;
//! assert!(page.starts_with(b"<!doctype html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `span`, `tree`, `lanes` | what a row of the timeline holds, and how that is stored and searched |
//! | `gather`, `classes` | turn the analysis's streams into spans |
//! | `report` | all that the page shows besides the timeline, as JSON |
//! | `index`, `share`, `store` | the index's file, one worker's part of it, and where it is kept |
//! | `summing`, `detail`, `preview` | for a long run: a smaller index, single calls on demand, and a picture before either |
//! | `tile`, `tile_builder`, `tile_cache` | the grid of tiles, cutting them, and those that are cut in advance |
//! | `document`, `excerpt` | the HTML, and the tiles that a one-file page holds |
//! | `source_lines` | the source around each finding |
//! | `server` | HTTP on loopback |
#![forbid(unsafe_code)]

mod classes;
mod detail;
mod document;
mod excerpt;
mod gather;
mod index;
mod lanes;
mod preview;
mod report;
mod server;
mod share;
mod source_lines;
mod span;
mod store;
mod summing;
mod tile;
mod tile_builder;
mod tile_cache;
mod tree;

pub use excerpt::{PageDetail, write_page};
pub use index::{Error, TimelineIndex};
pub use server::{IndexBuilder, PageServer};
pub use share::{IndexPlan, IndexShare};
pub use store::IndexStore;
