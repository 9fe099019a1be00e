//! OTF2's C library, version 3, behind a safe reader and writer. It is loaded when it is needed, so rankscope runs
//! without it.
//!
//! ```no_run
//! use rankscope_otf2::{Otf2Library, Otf2Trace};
//!
//! let trace = Otf2Trace::open(Otf2Library::load()?, "scorep/traces.otf2".as_ref())?;
//! let mut events = trace.events(trace.definitions.locations[0].id)?;
//! while let Some(event) = events.next_event()? {
//!     println!("{} {:?}", event.time, event.record);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod constants;
mod definitions;
mod library;
mod reader;
mod writer;

pub use definitions::{Otf2Definitions, Otf2Group, Otf2Location, Otf2Region};
pub use library::{MissingOtf2, Otf2Library};
pub use reader::{Otf2Event, Otf2EventReader, Otf2Record, Otf2Trace};
pub use writer::{Otf2Archive, Otf2DefinitionWriter, Otf2EventWriter};
