//! Builds and launches MPI programs for rankscope's tests, on each MPI that `scripts/setup` installs.
//!
//! Whatever goes wrong here panics with what it saw. A missing MPI is a failure, not a skip.
//!
//! ```no_run
//! use rankscope_testkit::{Job, Mpi, test_on};
//!
//! test_on!(All: every_send_is_counted);
//! fn every_send_is_counted(mpi: Mpi) {
//!     let report = Job::new(mpi, "ring").record().report();
//!     assert_eq!(report.count(0, "MPI_Sendrecv"), 10);
//! }
//! ```

#![forbid(unsafe_code)]

mod build;
mod cores;
mod job;
mod mpi;
mod paths;
mod process;
mod program;
mod report;
mod run_files;
mod simgrid;

pub use build::Build;
pub use cores::Cores;
pub use job::{FinishedJob, Job, RunningJob};
pub use mpi::Mpi;
pub use paths::{programs, python, rankscope, root, tools};
pub use process::{Output, output, wait_until};
pub use program::{Program, line_of};
pub use report::{Report, TrafficTuple};
pub use run_files::{host_file, split_by_rank};
pub use rustix::process::Signal;
pub use simgrid::Smpirun;
