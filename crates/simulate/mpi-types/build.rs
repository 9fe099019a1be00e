//! Writes the standard ABI's constants and predefined handles. It also tells the `rankscope` package where this one is,
//! so that it can build the libraries that it embeds.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use rankscope_mpi_spec::{CONSTANTS, KINDS, ParamKind};

fn main() {
    println!("cargo::metadata=dir={}", env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    println!("cargo::rerun-if-changed=build.rs");
    let mut integers = String::new();
    for constant in CONSTANTS.iter().filter(|constant| constant.kind.has_constants()) {
        let width = if constant.kind == ParamKind::Displacement { 64 } else { 32 };
        writeln!(integers, "pub const {}: i{width} = {};", constant.name, constant.standard()).unwrap();
    }
    let mut handles = String::new();
    for kind in KINDS.iter().filter(|kind| kind.is_handle()) {
        // `MPI_COMM_NULL` becomes `Comm::NULL`, and `MPI_2INT` becomes `Datatype::TWO_INT`.
        let prefix = format!("{kind:?}_").to_uppercase();
        let values = CONSTANTS.iter().filter(|constant| constant.kind == *kind).map(|constant| {
            let name = constant.name.trim_start_matches(&prefix);
            let name = name.strip_prefix('2').map_or(name.into(), |rest| format!("TWO_{rest}"));
            format!("{name} = {}, ", constant.standard())
        });
        writeln!(handles, "handles! {{ {} {{ {} }} }}", kind.handle_type(), values.collect::<String>())
            .unwrap();
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for (name, source) in [("constants.rs", integers), ("handles.rs", handles)] {
        fs::write(out.join(name), source).expect("the target folder is writable");
    }
}
