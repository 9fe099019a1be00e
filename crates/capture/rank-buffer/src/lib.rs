//! What a recorded rank and its flush daemon share, and how it reaches the run.
//!
//! A rank keeps everything that it has not yet written in a [`RankBuffer`]: node-local memory that outlasts
//! the process. Its flush daemon, a process outside the rank's session, maps the same memory, publishes it once
//! a second, and drains it into the rank's file when the rank is dead.
//!
//! ```
//! use rankscope_format::counters::{CounterStore, CounterTable};
//! use rankscope_rank_buffer::{CounterWriter, RankBuffer};
//!
//! let rank_buffer = RankBuffer::create()?;
//! CounterWriter::new(rank_buffer.shared()).add(CounterTable::P2p, 3, [1, 800, 0]);
//! assert_eq!(rank_buffer.shared().progress(false).counters[0].values, [1, 800, 0]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod budget;
mod clock;
mod counters;
mod file;
mod flush_daemon;
mod flush_daemon_handle;
mod listing;
mod live_file;
mod log;
mod mapping;
mod process;
mod sampler_hints;
pub mod settings;
mod shared;
mod spawn;
mod sync;
mod thread_slot;
mod warn;

pub use budget::TimelineBudget;
pub use clock::{TickSource, nanoseconds, ticks_a_nano};
pub use counters::{CounterCell, CounterWriter};
pub use file::{RankFile, file_size_limit, flush};
pub use flush_daemon::{WatchedRank, keep};
pub use flush_daemon_handle::FlushDaemonHandle;
pub use listing::AwaitedWords;
pub use log::UnsealedBlock;
pub use mapping::RankBuffer;
pub use sampler_hints::SamplerHints;
pub use shared::{AtomicMoment, BufferLayout};
pub use spawn::spawn_flush_daemon;
pub use thread_slot::{SavedCall, ThreadSlot};
pub use warn::{note, warn, warn_once};
