//! The libraries and headers that the build scripts compiled into this program.

pub struct Library {
    pub file_name: &'static str,
    pub contents: &'static [u8],
}

macro_rules! embed {
    ($folder:literal, $file_name:literal) => {
        embed!($folder, $file_name as $file_name)
    };
    ($folder:literal, $source:literal as $file_name:literal) => {
        Library { file_name: $file_name, contents: include_bytes!(concat!(env!($folder), "/", $source)) }
    };
}

pub static RECORDER: Library = embed!("OUT_DIR", "librankscope_record.so");

/// The simulated MPI, the auditor that leads the loader to it, and its entry points for each ABI.
pub static STANDIN: [Library; 5] = [
    embed!("OUT_DIR", "librankscope_standin.so"),
    embed!("STANDIN_FILES", "librankscope_audit.so"),
    embed!("STANDIN_FILES", "libmpi_abi.so.1"),
    embed!("STANDIN_FILES", "libmpi.so.12"),
    embed!("STANDIN_FILES", "libmpi.so.40"),
];

/// What a program is compiled with in place of an MPI's headers.
pub static MPI_HEADERS: [Library; 3] =
    [embed!("STANDIN_FILES", "mpi.h"), embed!("STANDIN_FILES", "mpif.h"), embed!("STANDIN_FILES", "mpi.f90")];

/// One header, under the names by which programs written for SMPI include it.
pub static SMPI_HEADERS: [Library; 3] = [
    embed!("STANDIN_FILES", "smpi.h"),
    embed!("STANDIN_FILES", "smpi.h" as "smpi/smpi.h"),
    embed!("STANDIN_FILES", "smpi.h" as "smpi/mpi.h"),
];

/// The program of `rankscope demo`, and its source.
pub static DEMO: [Library; 2] =
    [embed!("OUT_DIR", "solver"), embed!("CARGO_MANIFEST_DIR", "demo/solver.c" as "solver.c")];
