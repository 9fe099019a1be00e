//! A run: its events, how they are stored, and its writer and reader. `docs/format.md` describes the bytes.
//!
//! ```
//! use rankscope_format::{Bytes, Event, MadeBy, Nanos, Op, Run, RunWriter, SendMode, WorldRank};
//!
//! let folder = tempfile::tempdir()?;
//! let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2)?;
//! let (comm, site) = (writer.world(), writer.site("MPI_Send", &[]));
//! let (peer, mode) = (WorldRank(1), SendMode::Standard);
//! let send = Op::Send { comm, peer, tag: 7, bytes: Bytes(800), mode, request: None };
//! writer.push(WorldRank(0), &Event::call(site, Nanos(10), Nanos(25), vec![send]))?;
//! writer.finish()?;
//!
//! let run = Run::open(folder.path())?;
//! assert_eq!(run.ranks[0].totals.p2p[&peer].bytes_out, Bytes(800));
//! let mut timeline = run.timeline(&run.ranks[0]);
//! assert_eq!(timeline.next_event()?.unwrap().ops, [send]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod block;
pub mod codec;
mod colours;
pub mod counters;
mod definitions;
mod dropped;
mod event;
mod gap;
mod group;
pub mod layout;
pub mod mpe;
mod nesting;
mod network;
pub mod polling;
pub mod privacy;
mod read;
mod regions;
mod requests;
pub mod samples;
mod scenario;
mod skipped;
mod span;
pub mod stored;
mod symbols;
mod totals;
mod units;
pub mod wire;
mod write;

pub use definitions::{Communicator, Frame, Module, Site};
pub use dropped::DroppedBlocks;
pub use event::{Channel, Event, EventKind, Op};
pub use gap::Gap;
pub use group::Group;
pub use nesting::{Nesting, RegionStep, RegionVisit, Unbalanced};
pub use network::{
    Algorithm, HostSlowdowns, LinkLoad, Matches, Messages, Moved, NetworkProfile, Protocol, Purpose,
};
pub use rankscope_mpi_spec::{
    Action, Category, CollectiveKind, Flow, Function, Property, RmaKind, RmaSyncKind, SendMode,
};
pub use read::{
    Damage, JobSummary, OpenError, Rank, RankState, Run, RunPart, Selection, Timeline, TimelineCheckpoint,
    host_name, orphaned_live_files,
};
pub use regions::{Label, Region, Regions};
pub use requests::OpenRequests;
pub use samples::{RankSamples, Sample, SampledThread, StackNode, ThreadState};
pub use scenario::Scenario;
pub use stored::{Awaited, AwaitedKind, MadeBy, OpenCall, TimelineEnd};
pub use symbols::{Location, Symbols};
pub use totals::{CallTotals, CollectiveRecipients, SizeBin, Totals, Traffic, TrafficKind, VariableTotals};
pub use units::{
    Bytes, CommId, CommRank, GroupId, ModuleId, Nanos, RegionId, RequestId, SiteId, StackId, VariableId,
    WorldRank,
};
pub use write::{RankCheckpoint, RunWriter};
