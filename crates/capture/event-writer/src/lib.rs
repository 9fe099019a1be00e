//! The rules by which MPI calls become a run's events. The recorder and the simulator both follow them, so a program
//! has the same sites, communicators, polls and marks whichever wrote its run. Each keeps its own storage: the
//! recorder's must be valid at every instruction, and the simulator's holds all ranks.
//!
//! ```
//! use rankscope_event_writer::PollRun;
//! use rankscope_format::{Nanos, Op, SiteId};
//!
//! let run = PollRun::default();
//! run.add(SiteId(3), 10, 12);
//! run.add(SiteId(3), 20, 25);
//! assert_eq!(run.span(), (SiteId(3), 10, 25));
//! assert!(run.ops().eq([Op::Polls { site: SiteId(3), count: 2, time: Nanos(7) }]));
//! ```

mod comm_keys;
mod endings;
mod marks;
mod polls;
mod sites;

pub use comm_keys::{CommKeys, CommLineage};
pub use endings::{EndingOperation, OperationEnd};
pub use marks::{RegionMarks, label_from_c};
pub use polls::PollRun;
pub use sites::SiteTable;
