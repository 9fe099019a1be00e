//! The integer constants of the standard ABI, without `MPI_`.

include!(concat!(env!("OUT_DIR"), "/constants.rs"));
