//! The generated call of each function's implementation, and the module `mpi`, which has all of `sim-mpi`'s.
#![allow(unused_imports, unused_variables, clippy::let_unit_value, reason = "the code is generated")]

use rankscope_mpi_types::*;

use crate::call::ShimCall;
use crate::callbacks;
use crate::table::MAX_PARAMS;

#[cold]
fn left_out(call: &ShimCall) -> Error {
    let detail = match call.row.name() {
        "MPI::" => "the C++ bindings, which MPI 3 removed, are not supported in a simulation".into(),
        name => format!("{name} is not supported in a simulation"),
    };
    Error::new(ERR_UNSUPPORTED_OPERATION, detail)
}

include!(concat!(env!("OUT_DIR"), "/dispatch.rs"));
