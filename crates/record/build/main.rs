//! Lists every symbol that the library exports, as one row of the `exports!` macro each.

#[path = "../src/spec.rs"]
#[allow(dead_code, reason = "the library reads what is only printed here")]
mod spec;
mod specs;

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use rankscope_mpi_api::{FUNCTIONS, Function, Meaning};

/// The most arguments that any binding of any function takes.
const MAX_ARGUMENTS: usize = 14;

/// Functions that programs call in their innermost loops get an entry compiled for their signature alone.
/// These take the short way of `habits` when they can.
const HABITUAL: &[&str] =
    &["MPI_Get", "MPI_Irecv", "MPI_Isend", "MPI_Put", "MPI_Send", "MPI_Test", "MPI_Testany", "MPI_Win_flush"];
/// These get their own copy of their handler, which saves a quarter of its instructions.
const SPECIALISED: &[&str] = &["MPI_Iprobe", "MPI_Recv", "MPI_Wait", "MPI_Waitall"];

fn main() {
    println!("cargo::metadata=dir={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build");
    let (mut rows, mut count) = (String::new(), 0);
    for (index, function) in FUNCTIONS.iter().enumerate() {
        let mut export = |name: &str, language: &str, arguments: usize, large: bool| {
            let arguments = if function.has_known_signature { arguments } else { MAX_ARGUMENTS };
            let (entry, hidden) = (arguments.max(6).next_multiple_of(2), name.starts_with(['P', 'p']));
            let specialised =
                language == "c" && !large && [HABITUAL, SPECIALISED].concat().contains(&function.name);
            let handler = if specialised { index.to_string() } else { "ANY".into() };
            writeln!(rows, "{count} {name} {language}_{entry} {handler} {index} {large} {hidden};").unwrap();
            count += 1;
        };
        for prefix in ["", "P"] {
            export(&format!("{prefix}{}", function.name), "c", function.params.len(), false);
            if function.has_large_form {
                export(&format!("{prefix}{}_c", function.name), "c", function.params.len(), true);
            }
        }
        // Fortran adds the error code, and the length of each string.
        let strings = function.params.iter().filter(|param| param.meaning == Meaning::Text).count();
        for name in fortran_names(function) {
            export(&name, "fortran", function.params.len() + 1 + strings, false);
        }
    }
    let out = Path::new(&env::var_os("OUT_DIR").unwrap()).join("exports.rs");
    let (functions, specs) =
        (FUNCTIONS.len(), FUNCTIONS.iter().map(specs::source).collect::<Vec<_>>().join(",\n"));
    let specs = format!("pub static SPECS: [Spec; {functions}] = [\n{specs}];");
    fs::write(out, format!("exports! {{ {count};\n{rows}}}\n{specs}\n")).unwrap();
}

/// The names that compilers give a function's bindings. Those without a trailing underscore are left out:
/// they belong to no current compiler, and big-number libraries have an `mpi_init` of their own.
fn fortran_names(function: &Function) -> Vec<String> {
    if function.name.starts_with("MPI_T_") {
        return Vec::new();
    }
    let has = |meaning| {
        !function.has_known_signature || function.params.iter().any(|param| param.meaning == meaning)
    };
    let base = function.name.to_lowercase();
    let mut classic = vec![format!("{base}_"), format!("{base}__")];
    if function.position("baseptr").is_some() {
        classic.push(format!("{base}_cptr_"));
    }
    let mut modern = Vec::new();
    // MPICH 4.0 drops the X from these extensions in `mpi_f08`.
    modern.extend(base.strip_prefix("mpix_delete_error").map(|rest| format!("mpi_delete_error{rest}_f08_")));
    for binding in ["f08", "f08ts"].into_iter().take(if has(Meaning::Buffer) { 2 } else { 1 }) {
        modern.push(format!("{base}_{binding}_"));
        if function.has_large_form {
            modern.extend([format!("{base}_c_{binding}_"), format!("{base}_{binding}_large_")]);
        }
    }
    // MPICH spells the profiling names of `mpi_f08` its own way.
    let mpich = modern.iter().filter_map(|name| Some(format!("pmpir_{}", name.strip_prefix("mpi_")?)));
    let all = classic.iter().chain(&modern);
    all.clone().cloned().chain(all.map(|name| format!("p{name}"))).chain(mpich).collect()
}
