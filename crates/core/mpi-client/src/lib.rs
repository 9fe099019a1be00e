//! The MPI of whichever launcher has started this process. It is loaded at run time, so `calibrate`, `doctor` and a
//! distributed analysis need no compiler.
//!
//! ```no_run
//! let mpi = rankscope_mpi_client::LoadedMpi::init(None)?;
//! println!("rank {} of {} on {}", mpi.rank, mpi.size, mpi.host);
//! mpi.finalize();
//! # Ok::<(), rankscope_mpi_client::MpiLoadError>(())
//! ```

mod library;
mod mpi;

pub use mpi::{LoadedMpi, MAX_MESSAGES, SendStyle};

#[derive(Debug, thiserror::Error)]
pub enum MpiLoadError {
    #[error("cannot load an MPI library ({0}); name its file with --library")]
    NoLibrary(String),
    #[error("the library has no {0}, so it is no MPI library; name the right file with --library")]
    NotMpi(String),
    #[error("the MPI library has none of the three ABIs: Open MPI's, MPICH's and the standard one")]
    UnknownAbi,
}
