//! The libraries and headers that the build scripts compiled into this program.

pub struct EmbeddedFile {
    pub file_name: &'static str,
    pub contents: &'static [u8],
}

macro_rules! embed {
    ($folder:literal, $file_name:literal) => {
        embed!($folder, $file_name as $file_name)
    };
    ($folder:literal, $source:literal as $file_name:literal) => {
        EmbeddedFile { file_name: $file_name, contents: include_bytes!(concat!(env!($folder), "/", $source)) }
    };
}

pub static RECORDER: EmbeddedFile = embed!("OUT_DIR", "librankscope_record.so");

/// The simulated MPI, the auditor that leads the loader to it, and its entry points for each ABI.
pub static MPI_SHIM: [EmbeddedFile; 5] = [
    embed!("OUT_DIR", "librankscope_standin.so"),
    embed!("MPI_SHIM_FILES", "librankscope_audit.so"),
    embed!("MPI_SHIM_FILES", "libmpi_abi.so.1"),
    embed!("MPI_SHIM_FILES", "libmpi.so.12"),
    embed!("MPI_SHIM_FILES", "libmpi.so.40"),
];

/// What a program is compiled with in place of an MPI's headers.
pub static MPI_HEADERS: [EmbeddedFile; 3] = [
    embed!("MPI_SHIM_FILES", "mpi.h"),
    embed!("MPI_SHIM_FILES", "mpif.h"),
    embed!("MPI_SHIM_FILES", "mpi.f90"),
];

/// One header, under the names by which programs written for SMPI include it.
pub static SMPI_HEADERS: [EmbeddedFile; 3] = [
    embed!("MPI_SHIM_FILES", "smpi.h"),
    embed!("MPI_SHIM_FILES", "smpi.h" as "smpi/smpi.h"),
    embed!("MPI_SHIM_FILES", "smpi.h" as "smpi/mpi.h"),
];

/// The program of `rankscope demo`, and its source.
pub static DEMO: [EmbeddedFile; 2] =
    [embed!("OUT_DIR", "solver"), embed!("CARGO_MANIFEST_DIR", "demo/solver.c" as "solver.c")];
