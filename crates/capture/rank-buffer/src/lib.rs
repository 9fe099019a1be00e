//! What a recorded rank and its flush daemon share, and how it reaches the run.
//!
//! A rank keeps everything that it has not yet written in a [`RankBuffer`]: node-local memory that outlasts
//! the process. Its flush daemon, a process outside the rank's session, maps the same memory, publishes it once
//! a second, and drains it when the rank is dead. All ranks of a host write through one [`HostFile`].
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
mod host_file;
mod joining;
mod kept_file;
mod listing;
mod live_file;
mod log;
mod mapping;
mod process;
mod sampler_hints;
pub mod settings;
mod shared;
mod spawn;
mod spool;
mod sync;
mod thread_slot;
mod untimed_polls;
mod warn;

pub use budget::TimelineBudget;
pub use clock::{TickSource, nanoseconds, ticks_a_nano};
pub use counters::{CounterCell, CounterWriter};
pub use file::RankFile;
pub use flush_daemon::{WatchedRank, keep};
pub use flush_daemon_handle::FlushDaemonHandle;
pub use host_file::HostFile;
pub use listing::AwaitedWords;
pub use log::UnsealedBlock;
pub use mapping::RankBuffer;
pub use sampler_hints::SamplerHints;
pub use shared::{AtomicMoment, BufferLayout};
pub use spawn::spawn_flush_daemon;
pub use thread_slot::{SavedCall, ThreadSlot};
pub use untimed_polls::UntimedPolls;
pub use warn::{note, warn, warn_once};
