//! The analysis of a run as terminal text and as JSON. `docs/reports.md` and `docs/json.md` describe both.
//!
//! ```
//! use rankscope_analysis::Analysis;
//! use rankscope_format::{MadeBy, Run, RunWriter};
//! use rankscope_report::text::{self, SummaryLength, TerminalStyle};
//!
//! let folder = tempfile::tempdir()?;
//! RunWriter::create(folder.path(), MadeBy::Simulate, 4)?.finish()?;
//! let run = Run::open(folder.path())?;
//! let summary = text::summary(&Analysis::of_totals(&run), TerminalStyle::plain(80), SummaryLength::Screen);
//! assert!(summary.contains("4 ranks"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod json;
pub mod text;
