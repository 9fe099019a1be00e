//! What a recorded rank and its keeper share, and how it reaches the run.
//!
//! A rank keeps everything that it has not yet written in a [`Spool`]: node-local memory that outlasts
//! the process. Its keeper, a process outside the rank's session, maps the same memory, publishes it once
//! a second, and drains it into the rank's file when the rank is dead.
//!
//! ```
//! use rankscope_format::counters::{Ledger, Table};
//! use rankscope_spool::{Counters, Spool};
//!
//! let spool = Spool::create()?;
//! Counters::new(spool.shared()).add(Table::P2p, 3, [1, 800, 0]);
//! assert_eq!(spool.shared().progress(false).counters[0].values, [1, 800, 0]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod clock;
mod counters;
mod file;
mod keeper;
mod keeper_handle;
mod listing;
mod live_file;
mod log;
mod mapping;
mod process;
pub mod settings;
mod shared;
mod spawn;
mod thread_slot;
mod warn;

pub use clock::Clock;
pub use counters::{CounterCell, Counters};
pub use file::RankFile;
pub use keeper::keep;
pub use keeper_handle::KeeperHandle;
pub use listing::Listing;
pub use log::Log;
pub use mapping::Spool;
pub use shared::{Moment, Shared};
pub use spawn::spawn_keeper;
pub use thread_slot::{SavedCall, ThreadSlot};
pub use warn::{note, warn, warn_once};
