//! Measures a real MPI, and fits the parameters of a platform file to it.
//!
//! [`measure`] runs in two ranks, which open the MPI library themselves, so that no compiler is needed.
//! [`FittedModel::fit`] turns their [`Measurements`] into the terms of SimGrid's network model, and
//! [`platform_file`] writes those out. `docs/calibrating.md` describes the method.
//!
//! ```no_run
//! use rankscope_calibrate::{FittedModel, measure, platform_file};
//!
//! // In each of two ranks. Only rank 0 gets the measurements.
//! if let Some(measurements) = measure(None, std::time::Duration::from_secs(10))? {
//!     print!("{}", platform_file(&measurements, &FittedModel::fit(&measurements), 1024));
//! }
//! # Ok::<(), rankscope_calibrate::Error>(())
//! ```
#![forbid(unsafe_code)]

mod file;
mod measurements;
mod model;
mod probe;
mod terms;

pub use crate::file::platform_file;
pub use crate::measurements::{Measurements, SizeTimings};
pub use crate::model::{FitError, FittedModel};
pub use crate::probe::measure;

/// Why a rank cannot measure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Mpi(#[from] rankscope_mpi_client::MpiLoadError),
    #[error("calibration takes 2 ranks, and {mpi} sees {ranks}{}", if *ranks == 1 {
        "; start 2, or if the launcher belongs to another MPI, name that one's file with --library"
    } else {
        ""
    })]
    Ranks { ranks: usize, mpi: String },
}
