//! Derives everything from the tables of functions and constants: the library's dispatch, a library of thunks for each ABI, and the headers.

mod abi_table;
mod c_header;
mod dispatch;
mod fortran;
mod functions;
#[path = "../src/signature.rs"]
mod signature;
mod symbols;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rankscope_mpi_spec::{Abi, CONSTANTS};

/// The ABIs in the order of the tables' columns, with their names there and their libraries.
/// `loader/audit.c` has the libraries' names too.
const ABIS: [(Abi, &str, &str); 3] = [
    (Abi::Standard, "standard", "libmpi_abi.so.1"),
    (Abi::Mpich, "mpich", "libmpi.so.12"),
    (Abi::OpenMpi, "openmpi", "libmpi.so.40"),
];

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let files = out.join("files");
    println!("cargo::metadata=dir={}", env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    println!("cargo::metadata=files={}", files.display());
    for folder in ["build", "include", "loader"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    let (functions, constants) = (functions::all(), CONSTANTS);
    if env::var_os("CARGO_FEATURE_LIBRARY").is_some() {
        write(&out.join("table.rs"), &dispatch::table(&functions, constants));
        write(&out.join("dispatch.rs"), &dispatch::dispatch(&functions));
    }

    fs::create_dir_all(&files).expect("the target folder is writable");
    write(&files.join("mpi.h"), &c_header::header(&functions, constants));
    fs::copy("include/smpi.h", files.join("smpi.h")).expect("the target folder is writable");
    write(&files.join("mpif.h"), &fortran::header(constants));
    write(&files.join("mpi.f90"), &fortran::modules(&functions, constants));
    for (column, (_, name, library)) in ABIS.into_iter().enumerate() {
        let source = out.join(format!("{name}.s"));
        write(&source, &abi_table::assembly(column, &functions, constants));
        link(&source, &files.join(library));
    }
    link(Path::new("loader/audit.c"), &files.join("librankscope_audit.so"));
}

fn write(path: &Path, contents: &str) {
    fs::write(path, contents).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}

/// Builds a library that depends on none, with the C compiler that rustc links with.
fn link(source: &Path, library: &Path) {
    let compiler = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let status = Command::new(&compiler)
        .args(["-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-O1", "-s"])
        .args(["-Wl,--hash-style=gnu,--eh-frame-hdr,-z,noexecstack,-z,norelro", "-o"])
        .args([library, source])
        .arg(format!("-Wl,-soname,{}", library.file_name().expect("a library has a name").display()))
        .status()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", compiler.display()));
    assert!(status.success(), "cannot build {}", library.display());
}
